"""Finds the ids of the labels that a user asks a model about, and suggests near ones."""

import difflib
import numbers
from typing import Any

import numpy as np
from torch import Tensor

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import SEPARATOR, types_and_names
from torchkg_data.kg.graph.given import ids_below
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.vocabulary import Vocabulary, to_arrow

_COMPARED = 500  # difflib compares only this many labels, which share the most pieces.


def is_list(given: Any) -> bool:
    return np.iterable(given) and not isinstance(given, (str, bytes))


def ids_of(data: GraphData, argument: str, given: Any) -> Int64s:
    """Return [N] for one value or a list. Text is a label, and an integer is an id.

    `argument` is "relation", or names an entity. An entity's type may be left out of its label.
    """
    labels = data.relations if argument == "relation" else data.entities
    is_typed = data.types is not None and argument != "relation"
    if convert := getattr(given, "to_pylist", None) or getattr(given, "tolist", None):
        given = convert()
    values = list(given) if is_list(given) else [given]
    values = [value.item() if isinstance(value, Tensor) else value for value in values]
    if odd := [value for value in values if not isinstance(value, (str, numbers.Integral))]:
        raise TypeError(f"{argument} must be labels or ids, but has {odd[0]!r:.80}")
    ids = [
        _id_of(labels, argument, str(value), is_typed) if isinstance(value, str) else value
        for value in values
    ]
    checked = ids_below(argument, ids, len(labels))
    for value, id in zip(values, checked.tolist(), strict=True):
        if not isinstance(value, str) and str(id) in labels and labels.label(id) != str(id):
            raise ValueError(
                f"{argument}={id} is ambiguous, since the graph has the label '{id}' and also the "
                f"id {id}. Pass the label as text: '{id}' or {labels.label(id)!r}"
            )
    return checked


def _id_of(labels: Vocabulary, argument: str, label: str, is_typed: bool) -> int:
    if label in labels:
        return labels.id(label)
    import pyarrow.compute as pc

    names = types_and_names(labels)[1] if is_typed else to_arrow(labels)
    if len(found := np.flatnonzero(pc.equal(names, label))) == 1:
        return int(found[0])
    if len(found):
        raise KeyError(
            f"{argument}={label!r} has several types. Give one of {_listed(labels, found)}"
        )
    near = _nearest(names, label.partition(SEPARATOR)[2] or label if is_typed else label)
    hint = f". Did you mean {_listed(labels, near)}?" if len(near) else ""
    kind = "relation" if argument == "relation" else "entity"
    raise KeyError(f"the graph has no {kind} {label!r}{hint}")


def _nearest(names: Any, wanted: str) -> Int64s:
    """Return the ids of up to three names that are like `wanted`, or that hold it."""
    import pyarrow.compute as pc

    wanted, names = wanted.lower()[:200], pc.utf8_lower(names)
    starts = np.unique(np.linspace(0, max(len(wanted) - 2, 0), 12, dtype=int))
    shared = sum(np.asarray(pc.match_substring(names, wanted[at : at + 2])) for at in starts)
    gaps = np.abs(np.asarray(pc.utf8_length(names)) - len(wanted))
    ids = np.argsort(gaps / (gaps + 8) - shared, kind="stable")[:_COMPARED]
    likeness = np.array(
        [
            max(ratio, 0.6 + ratio / 10) if wanted in name else ratio
            for name in names.take(ids).to_pylist()
            for ratio in [difflib.SequenceMatcher(None, name[:200], wanted).ratio()]
        ]
    )
    best = np.argsort(-likeness, kind="stable")[:3]
    return ids[best[likeness[best] >= max(0.6, likeness.max() - 0.15)]]


def _listed(labels: Vocabulary, ids: Int64s) -> str:
    return " or ".join(map(repr, labels.labels(ids)))
