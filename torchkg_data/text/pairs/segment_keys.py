"""Decides which keys of the items hold their segments, and which segment is the context."""

import difflib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.items import (
    BYTES,
    IF_TRAINER,
    field_names,
    is_segment,
    missing_text,
    segments_of,
)
from torchkg_data.text.pairs.spec import LABEL_KEYS, PairSpec
from torchkg_data.text.pairs.suspects import Sample, is_id_name, is_label_name, last_word

_NAME_THE_SEGMENTS = Advice("Name the segments with {}", keys=...)
_NAME_THE_COLUMNS = Advice(
    "Name the segments with {}, and the label's column with {}", keys=..., label=...
)
_ID_KEYS = ("id", "idx", "index", "guid", "uid")
_QUERY_NAMES = ("question", "query", "q")
_CONTEXT_NAMES = ("context", "passage", "paragraph", "document", "doc", "article", "story")
_SQUAD_TEXTS = {"title", "context", "question"}


def telling_keys(spec: PairSpec) -> tuple[str, ...]:
    """Return the keys for whose sake a named tuple or a frame's row is read as a mapping."""
    roles = _QUERY_NAMES + _CONTEXT_NAMES if _cuts_one_segment(spec) else ()
    return (*(spec.keys or ()), *spec.named, *spec.label_keys, *roles)


def context_among(keys: Sequence[str]) -> int:
    """Return the place of the segment that is cut into windows: the last that is no question."""
    return -2 if len(keys) > 1 and _is_query(keys[-1]) and not _is_query(keys[-2]) else -1


class SegmentKeys:
    """Finds the keys for one batch after another, and refuses batches that disagree."""

    def __init__(self, spec: PairSpec) -> None:
        self._spec = spec
        self._no_segments = {*spec.named, *spec.label_keys, *LABEL_KEYS, *_ID_KEYS}
        self._latest: list[str] = []
        self._orders: dict[frozenset[str], list[str]] = {}
        self._samples: dict[tuple[Any, ...], Sample] = {}
        self._number_keys: set[str] = set()  # A value that is missing there is no missing text.

    def of(self, items: Sequence[Any], first: int) -> Sequence[str]:
        """Return the keys that were given, or else find them. Only mappings have keys.

        `first` is the row of the first item. Unless it is 0, the items go on from the last ones.
        """
        spec = self._spec
        keys: Sequence[str] = spec.keys or ()
        if items and not keys:
            keys = self.chosen(items, first)
            self._refuse_suspects(items, first, self._samples)
        if spec.label is not None and items and isinstance(items[0], Mapping):
            self._refuse_misnamed_label(items[0], keys, first)
        return keys

    def refuse_suspects_in(self, items: Sequence[Any]) -> None:
        """Judge the latest keys afresh, by items from all over their table."""
        if not self._spec.keys:
            self._refuse_suspects(items, 0, {})

    def chosen(self, items: Sequence[Any], first: int) -> list[str]:
        """Find the keys, without judging whether they hold labels."""
        mappings = {
            n: one for n, one in enumerate(items, first) if isinstance(one, (dict, Mapping))
        }
        keys = self._shared_keys(mappings, self._latest if first else []) if mappings else []
        self._latest = keys
        if self._spec.group is not None:
            return [*keys, self._spec.group]
        if self._spec.has_offsets and not mappings and items:
            self._refuse_long_query(items, _names_of(items[0]))
        return self._query_first(keys, items) if _cuts_one_segment(self._spec) else keys

    def _shared_keys(self, items: dict[int, Mapping[str, Any]], earlier: list[str]) -> list[str]:
        """Return the keys of the segments, which every row must have. `items` is by row."""
        own, gaps = {}, dict[str, int]()
        for row, item in items.items():
            own[row] = self._keys_of(item, row, gaps)
        # The usual keys are expected, so that an error names the odd row even if that is the first.
        usual = Counter(map(frozenset, own.values())).most_common(1)[0][0]
        keys = earlier or next(found for found in own.values() if usual == {*found})
        texts = {key for found in (keys, *own.values()) for key in found}
        for key, row in gaps.items():
            if key in texts or key not in self._number_keys:
                advice = Advice("If that column is no segment, leave it out of {}", keys=...)
                raise DataError(missing_text(row, key), advice)
        for row, found in own.items():
            if not found:
                problem = f"row {row} has no text or ids among its keys {list(items[row])}"
                raise DataError(f"{problem}. {IF_TRAINER}")
            if found != keys and {*found} != {*keys}:
                problem = f"one item has the segments {keys}, but row {row} has {found}"
                raise DataError(problem, _NAME_THE_SEGMENTS)
        if self._orders.setdefault(frozenset(keys), keys) != keys:
            advice = Advice("Give the order with {}", keys=...)
            raise DataError(f"the items have {keys} in both orders", advice)
        # Taking such a value for a segment would leak a label, or feed the model a mask as text.
        words = ("label", "mask", "type_ids")
        if len(keys) > 2 or any(word in str(key).lower() for key in keys for word in words):
            raise DataError(f"not all of {keys} may be meant as segments", _NAME_THE_COLUMNS)
        return keys

    def _keys_of(self, item: Mapping[str, Any], row: int, gaps: dict[str, int]) -> list[str]:
        """Return the keys of one item's segments, and note the first row that misses each value."""
        keys = []
        for key, value in item.items():
            if key in self._no_segments:
                continue
            if is_segment(value):
                keys.append(key)
            elif is_missing(value):
                gaps.setdefault(key, row)
            else:
                self._number_keys.add(key)
        if len(keys) <= 2:
            return keys
        if self._spec.has_offsets and {*keys} == _SQUAD_TEXTS:
            return [key for key in keys if key != "title"]
        return [key for key in keys if not _is_binary(item[key])]

    def _refuse_suspects(
        self, items: Sequence[Any], first: int, samples: dict[Any, Sample]
    ) -> None:
        """Refuse a segment that the collator chose, if it looks like a label or an id."""
        keys = self._latest
        names = tuple(keys if isinstance(items[0], Mapping) else _names_of(items[0]))
        if len(names) + (self._spec.group is not None) < 2:
            return  # A single text can only be the input.
        if (sample := samples.setdefault(names, Sample(names))).is_complete:
            return
        rows = (segments_of(item, keys, row) for row, item in enumerate(items, first))
        if (key := sample.suspect_after([row for row in rows if len(row) == len(names)])) is None:
            return
        problem = (
            f"{_shown(key)} looks like a label or an id, and would be part of the model's input"
        )
        if isinstance(key, int):
            others = [name for name in names if name != key]
            label = Advice("If it is the label, pass {} and {}", keys=others, label=key)
            raise DataError(problem, label, Advice("If it is text, pass {}", keys=list(names)))
        raise DataError(problem, _NAME_THE_COLUMNS)

    def _query_first(self, keys: list[str], items: Sequence[Any]) -> list[str]:
        """Order two segments for a reader or a reranker, which takes the query first."""
        if len(keys) != 2 or _is_query(keys[0]) or last_word(keys[1]) in _CONTEXT_NAMES:
            return keys
        if _is_query(keys[1]):
            return keys[::-1]
        if self._spec.has_offsets:
            if last_word(keys[0]) in _CONTEXT_NAMES:
                return keys[::-1]
            self._refuse_long_query(items, keys)
        return keys

    def _refuse_long_query(self, items: Sequence[Any], keys: Sequence[Any]) -> None:
        if len(keys) != 2 or self._spec.spans is not None:
            return
        rows = [own for item in items if len(own := segments_of(item, keys, 0)) == 2]
        first, last = (sum(len(row[at]) for row in rows if is_segment(row[at])) for at in (0, 1))
        if first > max(3 * last, 200 * len(rows)):
            raise DataError(
                f"{_shown(keys[1])} would be the context, but {_shown(keys[0])} is far longer",
                Advice("If that is the context, pass {}", keys=[keys[1], keys[0]]),
                Advice("If it is not, pass {}", keys=list(keys)),
            )

    def _refuse_misnamed_label(
        self, item: Mapping[str, Any], keys: Sequence[str], row: int
    ) -> None:
        """An item may lack its label, unless it has another value that could be the one meant."""
        if (label := self._spec.label) in item:
            return
        suspects = []
        for key, value in item.items():
            if key in keys or key in self._spec.named or is_id_name(key):
                continue
            is_alike = difflib.get_close_matches(str(label).lower(), [str(key).lower()])
            if is_alike or is_label_name(key) or not is_segment(value):
                suspects.append(key)
        if suspects:
            by_name = {str(key): key for key in suspects}
            [nearest] = difflib.get_close_matches(str(label), by_name, 1, 0)
            raise DataError(
                f"row {row} has no {label!r}, but it has {by_name[nearest]!r}",
                Advice("Correct {}, or leave it out for rows without labels", label=...),
            )


def _names_of(item: Any) -> list[Any]:
    """Return the names of a row's fields, or else its positions, unless it holds only ids."""
    segments = segments_of(item, (), 0)
    has_text = any(isinstance(segment, (str, *BYTES)) for segment in segments)
    return list(field_names(item)) or list(range(len(segments) * has_text))


def _shown(key: Any) -> str:
    return f"column {key}" if isinstance(key, int) else repr(key)


def _cuts_one_segment(spec: PairSpec) -> bool:
    return spec.has_offsets or spec.truncation != "equal"


def _is_query(key: Any) -> bool:
    return last_word(str(key).removesuffix("_text").removesuffix("_ids")) in _QUERY_NAMES


def _is_binary(value: Any) -> bool:
    """Detect bytes that cannot be text, such as those of an image."""
    return isinstance(value, BYTES) and str(value, "utf-8", "ignore").encode() != value
