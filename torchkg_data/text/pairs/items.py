"""Finds the segments of an item that is given to `PairCollator`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import as_list, is_missing
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.text.pairs.labels import LABEL_KEYS
from torchkg_data.text.tokens.tokenizer import Tokenizer

NAME_THE_SEGMENTS = Advice("Name the segments with {}", keys=...)

_ID_KEYS = ("id", "idx", "index", "guid", "uid")
_BYTES = (bytes, bytearray, memoryview)
_TEXT = (str, *_BYTES)
_SEGMENTS = (*_TEXT, list, tuple, range)
_IF_TRAINER = (
    "The Hugging Face Trainer drops the columns that the model does not take, unless its "
    "arguments have remove_unused_columns=False"
)


class _MissingKey(KeyError, ValueError):
    """An item lacks a segment's key. Unlike a plain KeyError, it shows its message unquoted."""

    __str__ = ValueError.__str__


def is_segment(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return isinstance(value.item(), _TEXT)
    return isinstance(value, _SEGMENTS) or getattr(value, "ndim", 0) == 1


def field_names(item: Any) -> Any:
    """Return the names in a named tuple or a DataFrame's row. Other items have none."""
    return item.index if hasattr(item, "iloc") else getattr(item, "_fields", ())


def as_mapping(item: Any, keys: Sequence[str] | None) -> Any:
    """Turn a named tuple or a DataFrame's row into a dict, if it has a label or one of `keys`."""
    names = field_names(item)
    if any(name in LABEL_KEYS or name in (keys or ()) for name in names):
        return dict(zip(names, item, strict=True))
    return item


def segments_of(item: Any, keys: Sequence[str] | None) -> list[Any]:
    if isinstance(item, Mapping):
        try:
            return [item[key] for key in keys or ()]
        except KeyError as error:
            raise _MissingKey(
                f"an item lacks {error}, and has {list(item)}. {_IF_TRAINER}"
            ) from None
    if isinstance(item, _TEXT):
        return [item]
    parts = as_list(item)
    return parts if parts and is_segment(parts[0]) else [parts]


def segment_keys(item: Mapping[str, Any]) -> list[str]:
    keys = []
    for key, value in item.items():
        if key in LABEL_KEYS + _ID_KEYS:
            continue
        if is_segment(value):
            keys.append(key)
        elif is_missing(value):
            hint = "Give '' for an empty segment, or name the segments with keys="
            raise ValueError(f"an item's {key!r} is missing. {hint}")
    if not keys:
        raise ValueError(f"an item has no text or ids among its keys {list(item)}. {_IF_TRAINER}")
    if len(keys) > 2 and len(pair := [k for k in keys if not isinstance(item[k], _BYTES)]) == 2:
        problem = f"the segments are taken to be {pair}, and the items' bytes are left out"
        warn(problem, NAME_THE_SEGMENTS)
        keys = pair
    # Taking such a value for a segment would leak a label, or feed the model a mask as text.
    suspect = any(word in str(k).lower() for k in keys for word in ("label", "mask", "type_ids"))
    if suspect or len(keys) > 2:
        raise ValueError(f"say with keys= which of {list(item)} are the segments")
    return keys


def as_ids(
    rows: list[list[Any]],
    tokenizer: Tokenizer | None,
    numbers: Sequence[int] | None = None,
    offsets: list[Any] | None = None,
) -> list[list[Any]]:
    """Turn every segment into a list of ids, with one call of the tokenizer for all texts.

    `numbers` name the rows in an error. `offsets` gets each row's list of its segments' offsets.
    """
    for number, row in zip(numbers or range(len(rows)), rows, strict=True):
        if not all(map(is_segment, row)):
            hint = "A label goes in a mapping, under 'label'"
            raise TypeError(f"item {number} has a segment that is neither text nor ids. {hint}")
        row[:] = (s if type(s) is str else decoded(s, number) for s in row)
    texts = [segment for row in rows for segment in row if isinstance(segment, str)]
    if texts and tokenizer is None:
        raise TypeError("segments of text need a tokenizer")
    if offsets is not None and len(texts) < sum(map(len, rows)):
        raise TypeError("stride and spans need segments of text, because ids have no characters")
    distinct = list(
        dict.fromkeys(texts)
    )  # A query comes with many passages, and a context with many.
    ids, places = (
        tokenizer.with_offsets(distinct, offsets is not None) if texts and tokenizer else ([], [])
    )
    found = dict(zip(distinct, ids, strict=True))
    if offsets is not None:
        of_text = dict(zip(distinct, places, strict=True))
        offsets += ([of_text[segment] for segment in row] for row in rows)
    return [[found[s] if isinstance(s, str) else as_list(s) for s in row] for row in rows]


def decoded(segment: Any, number: int) -> Any:
    """Turn bytes into text. A record's feature may hold its one text in a list."""
    if not is_segment(segment):
        return segment
    if getattr(segment, "ndim", 1) == 0:
        segment = segment.item()
    elif not isinstance(segment, _TEXT) and len(segment) == 1:
        [only] = segment
        segment = only if isinstance(only, _BYTES) else segment
    try:
        return str(segment, "utf-8") if isinstance(segment, _BYTES) else segment
    except UnicodeDecodeError as error:
        problem = f"item {number} has bytes that are not UTF-8, at byte {error.start}"
        advice = Advice("Decode them first, or name the segments with {}", keys=...)
        raise DataError(problem, advice) from None
