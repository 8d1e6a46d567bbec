"""Spots a label or an id among the values that `PairCollator` has taken for segments."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from torchkg_data.text.pairs.columns import is_list

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_NAME = re.compile(r"(?:[a-z]|doc|gu|uu)?id|idx|index|key|url|uri|path|file|filename")
_LABEL_NAME = re.compile(
    r"(?:author|category|class|date|emotion|genre|intent|label|lang|language|mood|polarity|rating"
    r"|score|sentiment|split|stance|star|tag|timestamp|type|username|y)s?|categories|classes"
)
_TEXT_NAME = re.compile(
    r"anchor|answer|aspect|body|claim|context|doc|document|entity|first|headline|hypothesis|input"
    r"|keyword|lemma|mention|passage|premise|prompt|q|query|question|response|review|second|sent"
    r"|sentence|term|text|title|word"
)
_LABEL_VALUE = re.compile(
    r"pos(?:itive)?|neg(?:ative)?|neutral|(?:not_)?entailment|contradiction|yes|no|true|false|spam|ham",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")
_CHOICE = re.compile(r"\(?[A-J0-9][).]?")
_TIME = re.compile(r".{0,20}(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d|\d:\d\d?:\d\d).{0,20}")
_ENOUGH_ROWS = 256


class Sample:
    """Holds the first rows of some columns, since a small batch is too little to judge them by."""

    def __init__(self, keys: Sequence[Any]) -> None:
        self._keys, self._seen = keys, 0
        self._rows: list[list[Any]] = []
        self._known: set[str] = set()

    @property
    def is_complete(self) -> bool:
        return self._seen >= _ENOUGH_ROWS

    def suspect_after(self, rows: list[list[Any]]) -> Any:
        """Add rows, and return the key of a column that looks like a label or an id, or None."""
        # A row that comes again, in the next epoch, must not pass for a label that repeats.
        sample = self._rows + [
            row for row in rows if not self._known or repr(row) not in self._known
        ]
        key = _suspect_key(dict(zip(self._keys, zip(*sample, strict=True), strict=False)))
        if key is None:
            self._seen += len(rows)
            self._rows = [] if self.is_complete else sample
            self._known.update(map(repr, () if self.is_complete else rows))
        return key


def last_word(key: Any) -> str:
    """The last word says what a value is, as in `question_type`, but `text_a` is a text."""
    words = [word.lower() for word in _WORD.findall(str(key))] or [""]
    return str(words[-2] if len(words) > 1 and len(words[-1]) == 1 else words[-1])


def is_id_name(key: Any) -> bool:
    return bool(_ID_NAME.fullmatch(last_word(key)))


def is_label_name(key: Any) -> bool:
    return bool(_LABEL_NAME.fullmatch(last_word(key)))


def _suspect_key(columns: dict[Any, Sequence[Any]]) -> Any:
    texts = {key: _as_texts(values) for key, values in columns.items()}
    has_prose = any(not own or not all(map(_is_one_word, own)) for own in texts.values())
    for key, own in texts.items():
        if not own:  # A list under a name such as `query_id` may well hold token ids.
            is_suspect = is_label_name(key) or _are_flags(columns[key])
        elif is_label_name(key) or is_id_name(key):
            is_suspect = sum(map(_is_sentence, own)) < len(own) / 4
        elif all(map(_LABEL_VALUE.fullmatch, own)) and (len(set(own)) > 1 or len(own) >= 6):
            is_suspect = True
        elif len(own) >= 4 and all(map(_CHOICE.fullmatch, own)):
            is_suspect = has_prose
        elif key == 2 and all(_NUMBER.fullmatch(t) or _LABEL_VALUE.fullmatch(t) for t in own):
            is_suspect = True  # Few rows have a third segment, so one such row is evidence enough.
        elif key == 0 and not all(map(_NUMBER.fullmatch, own)):
            is_suspect = False  # A tuple starts with its query, which may be short and may repeat.
        else:
            is_suspect = has_prose and not _TEXT_NAME.fullmatch(last_word(key)) and _are_codes(own)
        if is_suspect:
            return key
    return None


def _as_texts(values: Sequence[Any]) -> list[str]:
    """Return the values as texts, or an empty list if any of them holds ids."""
    texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
    return texts if all(isinstance(text, str) for text in texts) else []


def _are_flags(values: Sequence[Any]) -> bool:
    """Detect multi-hot labels. As token ids, zeros and ones would spell nothing."""
    rows = [list(value) for value in values if is_list(value)]
    return any(len(row) > 1 for row in rows) and all(v in (0, 1) for row in rows for v in row)


def _is_unspaced(text: str) -> bool:
    """Chinese, Japanese and Thai have no spaces between words, so only their length can tell."""
    return any(unicodedata.category(letter) == "Lo" for letter in text) and " " not in text


def _is_one_word(text: str) -> bool:
    return len(text.split()) == 1 and (len(text) <= 3 or not _is_unspaced(text))


def _is_sentence(text: str) -> bool:
    return len(text.split()) > 6 or (len(text) > 12 and _is_unspaced(text))


def _are_codes(texts: Sequence[str]) -> bool:
    """Detect times, ids, which have digits, and classes, which repeat. Others may be text."""
    distinct = len(set(texts))
    if all(_TIME.fullmatch(text) and sum(map(str.isalpha, text)) <= 10 for text in texts):
        return len(texts) > 1
    if all(map(_is_one_word, texts)):
        are_ids = distinct >= 3 and all(any(map(str.isdigit, text)) for text in texts)
        return are_ids or (len(texts) >= 6 and distinct <= len(texts) // 2)
    are_short = all(0 < len(t) <= (30 if 1 < len(t.split()) <= 3 else 20) for t in texts)
    return are_short and 1 < distinct <= len(texts) // 4
