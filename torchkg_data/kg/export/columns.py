"""Lays out a graph's facts as columns of labels, and says what a format cannot hold."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from torchkg_data.errors import DataError, warn
from torchkg_data.kg.columns import HEAD_TYPE, TAIL_TYPE, TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import types_and_names
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.layout import exported_names
from torchkg_data.kg.triples import COLUMNS
from torchkg_data.vocabulary import Vocabulary, from_arrow, to_arrow

# An array of ids, and the vocabulary whose labels are written for them. With None, it is an
# array of the values themselves.
Column = tuple[Any, Vocabulary | None]


def values_of(columns: Iterable[Column], rows: slice = slice(None)) -> list[Any]:
    """Return some rows as Arrow arrays."""
    return [
        to_arrow(labels).take(values[rows]) if labels else _as_arrow(values[rows])
        for values, labels in columns
    ]


def _as_arrow(values: Any) -> Any:
    import pyarrow as pa

    return values if isinstance(values, pa.Array) else pa.array(values)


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


def require_plain_labels(data: GraphData, inside: str = r"\t\n\r") -> None:
    """Refuse a label that would not read back unchanged, as one with a character of `inside`."""
    import pyarrow.compute as pc

    for kind, labels in (("entities", data.entities), ("relations", data.relations)):
        unfit = pc.match_substring_regex(to_arrow(labels), rf"[{inside}]|^[ \x{{feff}}]| $|^$")
        if (id := pc.index(unfit, True).as_py()) >= 0:
            raise DataError(
                f"these files cannot hold the label {labels.label(id)!r} (id {id} of the {kind}): "
                "it is empty, or has a tab, a line end or an outer space. kg.save holds any label"
            )


def warn_of_omissions(data: GraphData, path: str, keeps_columns: bool) -> None:
    left_out = [] if keeps_columns else [f"the column {name!r}" for name in data.extra["train"]]
    if left_out := left_out + ["the official candidates"] * bool(data.candidates):
        warn(f"{path} has no place for {' or '.join(left_out)}. kg.save keeps everything")
