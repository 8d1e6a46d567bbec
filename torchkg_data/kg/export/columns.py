"""Lays out a graph's facts as columns of labels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from torchkg_data._io.arrow_text import parts_by_bytes, row_bytes
from torchkg_data.kg.columns import HEAD_TYPE, TAIL_TYPE, TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import types_and_names
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.layout import exported_names
from torchkg_data.kg.triples import COLUMNS
from torchkg_data.vocabulary import Vocabulary, from_arrow, to_arrow, to_buffers

# An array of ids, and the vocabulary whose labels are written for them. With None, it is an
# array of the values themselves.
Column = tuple[Any, Vocabulary | None]

_BLOCK_ROWS = 1 << 18


def values_of(columns: Iterable[Column], rows: slice = slice(None)) -> list[Any]:
    """Return some rows as Arrow arrays."""
    return [_as_arrow(values[rows], labels) for values, labels in columns]


def _as_arrow(values: Any, labels: Vocabulary | None) -> Any:
    import pyarrow as pa

    if labels is None:
        # A built graph's empty split has always given extra columns of Arrow's null type.
        is_arrow = isinstance(values, pa.ChunkedArray) and len(values)
        return values if is_arrow or isinstance(values, pa.Array) else pa.array(values)
    if to_buffers(labels) is None:  # Most of the ids may be unused.
        return pa.array(values).cast(pa.large_string())
    return to_arrow(labels).take(values)


def blocks_of(columns: Sequence[Column]) -> Iterator[list[Any]]:
    """Yield all rows as Arrow arrays, in blocks that are shorter where the labels are long."""
    for start in range(0, len(columns[0][0]) if columns else 0, _BLOCK_ROWS):
        block = [(values[start : start + _BLOCK_ROWS], labels) for values, labels in columns]
        for part in parts_by_bytes(reduce(np.add, (_sizes(*column) for column in block))):
            yield values_of(block, part)


def _sizes(values: Any, labels: Vocabulary | None) -> Any:
    if labels is None or (buffers := to_buffers(labels)) is None:
        return row_bytes(values)
    return buffers[0][1:].take(values) - buffers[0].take(values)


def columns_of(data: GraphData, facts: Facts) -> dict[str, Column]:
    """Return the columns of a table of `facts`, by name. `exported_names` reads them again."""
    heads, relations, tails = facts.triples.T
    entities, others = data.entities, dict[str, Column]()
    if data.times is not None and facts.times is not None:
        others[TIME] = (data.times[facts.times], None)
    if data.types:
        entities = from_arrow(types_and_names(data.entities)[1])
        others[HEAD_TYPE] = (data.types.ids[heads], data.types.names)
        others[TAIL_TYPE] = (data.types.ids[tails], data.types.names)
    for own, name in zip(data.extra["train"], exported_names(data)["extra"], strict=True):
        if own in facts.extra:
            others[name] = (facts.extra[own], None)
    triple = ((heads, entities), (relations, data.relations), (tails, entities))
    return dict(zip(COLUMNS, triple, strict=True)) | others


def ids_and_labels(vocabulary: Vocabulary) -> list[Column]:
    ids = np.arange(len(vocabulary))
    return [(ids, None), (ids, vocabulary)]
