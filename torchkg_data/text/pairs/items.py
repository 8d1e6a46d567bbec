"""Reads the segments of an item that is given to `PairCollator`, and turns them into ids."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import as_list, is_missing
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.tokens._packing import are_id_lists
from torchkg_data.text.tokens.tokenizer import Tokenizer

BYTES = (bytes, bytearray, memoryview)
_TEXT = (str, *BYTES)
_SEGMENTS = (*_TEXT, list, tuple, range)
IF_TRAINER = (
    "The Hugging Face Trainer drops the columns that the model does not take, unless its "
    "arguments have remove_unused_columns=False"
)


class _MissingKey(KeyError, DataError):
    """An item lacks a segment's key. Unlike a plain KeyError, it shows its message unquoted."""

    __init__, __str__ = DataError.__init__, DataError.__str__


def is_segment(value: Any) -> bool:
    if isinstance(value, _SEGMENTS):
        return True
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return isinstance(value.item(), _TEXT)
    return getattr(value, "ndim", 0) == 1


def field_names(item: Any) -> Any:
    """Return the names in a named tuple or a DataFrame's row. Other items have none."""
    return item.index if hasattr(item, "iloc") else getattr(item, "_fields", ())


def as_mapping(item: Any, keys: Sequence[Any]) -> Any:
    """Turn a named tuple or a DataFrame's row into a dict, if it has one of `keys`.

    The keys of a plain tuple or a list are its positions.
    """
    if type(item) is dict:
        return item
    if type(item) in (tuple, list):
        return dict(enumerate(item)) if int in map(type, keys) else item
    names = field_names(item)
    if any(name in keys for name in names):
        return dict(zip(names, item, strict=True))
    return item


def segments_of(item: Any, keys: Sequence[str], row: int) -> list[Any]:
    if type(item) is tuple and item and is_segment(item[0]):
        return list(item)
    if isinstance(item, (dict, Mapping)):  # The test for a dict is the faster one.
        try:
            return [item[key] for key in keys]
        except KeyError as error:
            problem = f"row {row} lacks {error}, and has {list(item)}. {IF_TRAINER}"
            raise _MissingKey(problem) from None
    if isinstance(item, _TEXT) or is_missing(item):
        return [item]
    parts = as_list(item)
    return parts if parts and (is_segment(parts[0]) or is_missing(parts[0])) else [parts]


def missing_text(row: int, column: object) -> str:
    return f"row {row}: the text in column {column!r} is missing. Give '' for an empty segment"


def as_ids(
    rows: list[list[Any]],
    numbers: Sequence[int],
    columns: Sequence[Any],
    tokenizer: Tokenizer | None,
    with_offsets: bool,
) -> tuple[list[list[Any]], list[list[Any]]]:
    """Turn every segment into a list of ids, with one call of the tokenizer for all texts.

    `numbers` and `columns` name the place of an error. The second result has the characters of each
    segment's tokens, and is empty unless `with_offsets` is set.
    """
    if not with_offsets and are_id_lists(rows):
        return rows, []
    rows = list(map(_checked_segments, rows, numbers, itertools.repeat(columns)))
    texts = [segment for row in rows for segment in row if isinstance(segment, str)]
    if texts and tokenizer is None:
        raise TypeError("segments of text need a tokenizer")
    if with_offsets and len(texts) < sum(map(len, rows)):
        raise TypeError("stride and spans need segments of text, because ids have no characters")
    distinct = list(dict.fromkeys(texts))  # Many items may share a query or a context.
    ids, places = (
        tokenizer.with_offsets(distinct, with_offsets) if texts and tokenizer else ([], [])
    )
    ids_of, places_of = (
        dict(zip(distinct, ids, strict=True)),
        dict(zip(distinct, places, strict=False)),
    )
    found = [[ids_of[s] if isinstance(s, str) else as_list(s) for s in row] for row in rows]
    return found, [[places_of[s] for s in row] for row in rows] if with_offsets else []


def _checked_segments(row: list[Any], number: int, columns: Sequence[Any]) -> list[Any]:
    if not all(map(is_segment, row)):
        at = list(map(is_segment, row)).index(False)
        column = columns[at] if at < len(columns) else at
        if is_missing(row[at]):
            raise DataError(missing_text(number, column))
        problem = (
            f"row {number}: column {column!r} has {row[at]!r:.40}, which is neither text nor ids"
        )
        if columns:
            raise DataError(f"{problem}. Read that column as text")
        advice = f"A label goes in a mapping, under 'label', or else pass label={at}"
        raise TypeError(f"{problem}. {advice}")
    return [segment if type(segment) is str else decoded(segment, number) for segment in row]


def decoded(segment: Any, number: int) -> Any:
    """Turn bytes into text. A record's feature may hold its one text in a list."""
    if getattr(segment, "ndim", 1) == 0:
        segment = segment.item()
    elif not isinstance(segment, _TEXT) and len(segment) == 1:
        [only] = segment
        segment = only if isinstance(only, BYTES) else segment
    try:
        return str(segment, "utf-8") if isinstance(segment, BYTES) else segment
    except UnicodeDecodeError as error:
        problem = f"row {number} has bytes that are not UTF-8, at byte {error.start}"
        advice = Advice("Decode them first, or name the segments with {}", keys=...)
        raise DataError(problem, advice) from None
