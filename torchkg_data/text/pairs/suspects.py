"""Spots a label or an id among the values that `PairCollator` has taken for segments."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_NAME = re.compile(r"(?:[a-z]|doc|gu|uu)?id|idx|index|key|url|uri|path|file|filename")
_LABEL_NAME = re.compile(
    r"(?:category|class|emotion|genre|intent|lang|language|polarity|rating|score|sentiment|split"
    r"|stance|star|tag|y)s?|categories|classes"
)
_TEXT_NAME = re.compile(
    r"answer|body|claim|context|doc|document|first|headline|hypothesis|input|passage|premise"
    r"|prompt|q|query|question|response|review|second|sent|sentence|text|title|word"
)
_LABEL_VALUE = re.compile(
    r"pos(?:itive)?|neg(?:ative)?|neutral|(?:not_)?entailment|contradiction|yes|no|true|false",
    re.IGNORECASE,
)


def suspect_key(segments: Mapping[Any, Sequence[Any]]) -> Any:
    """Return the key of a segment that looks like a label or an id, or None if there is none.

    Args:
        segments: For each key, the values that the items of one batch have.
    """
    texts = {key: _as_texts(values) for key, values in segments.items()}
    has_prose = any(not own or not all(map(_is_one_word, own)) for own in texts.values())
    for key, own in texts.items():
        # The last word says what the value is, as in `question_type`, but `text_a` is a text.
        words = [word.lower() for word in _WORD.findall(str(key))] or [""]
        name = words[-2] if len(words) > 1 and len(words[-1]) == 1 else words[-1]
        # A list under a name such as `query_id` may well hold token ids.
        if _LABEL_NAME.fullmatch(name) or (own and _ID_NAME.fullmatch(name)):
            return key
        if own:
            are_codes = not _TEXT_NAME.fullmatch(name) and _are_codes(own, has_prose)
            is_suspect = are_codes or all(map(_LABEL_VALUE.fullmatch, own))
        else:
            is_suspect = _are_flags(segments[key])
        if is_suspect and len(texts) > 1:
            return key
    return None


def _as_texts(values: Sequence[Any]) -> list[str]:
    """Return the values as texts, or an empty list if any of them holds ids."""
    texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
    return texts if all(isinstance(text, str) for text in texts) else []


def _are_flags(values: Sequence[Any]) -> bool:
    """Detect multi-hot labels. As token ids, zeros and ones would spell nothing."""
    rows = [list(value) for value in values if hasattr(value, "__iter__")]
    return any(len(row) > 1 for row in rows) and all(v in (0, 1) for row in rows for v in row)


def _is_one_word(text: str) -> bool:
    # Chinese, Japanese and Thai have no spaces between words, so only their length can tell.
    is_unspaced = any(unicodedata.category(letter) == "Lo" for letter in text)
    return len(text.split()) == 1 and (len(text) <= 3 or not is_unspaced)


def _are_codes(texts: Sequence[str], has_prose: bool) -> bool:
    """Detect single words beside prose, or a few short phrases that the items repeat."""
    if all(map(_is_one_word, texts)):
        return has_prose or all(any(map(str.isdigit, text)) for text in texts)
    return all(0 < len(text) <= 20 for text in texts) and 1 < len(set(texts)) <= len(texts) // 4
