"""Describes a graph in figures."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph.lookups import contains
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.triples import ENTITIES, HEAD, RELATION, counts_of

_KINDS = ("1-1", "1-N", "N-1", "N-N")
_MANY = 1.5  # A side is N if its queries average this many answers (Bordes et al., 2013).
_ROWS = 1 << 20
_TYPES_SHOWN = 20


def unseen_entities(data: GraphData) -> int:
    held_out = np.unique(np.concatenate([data.splits["valid"], data.splits["test"]])[:, ::2])
    if offsets := _offsets(data):
        return int(np.sum(sum(own[held_out + 1] - own[held_out] for own in offsets) == 0))
    return int(np.isin(held_out, degrees(data)[0], invert=True).sum())


def _offsets(data: GraphData) -> list[NDArray[np.uint32]]:
    """Return the offsets of both sides' lists. If a built graph has them, they give its degrees."""
    found = [data.adjacencies.get(("train", owner)) for owner in ENTITIES]
    return [lists.offsets for lists in found if lists] if all(found) else []


def degrees(data: GraphData) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the entities of train and their degrees, in memory that follows train's size."""
    if len(data.entities) > 4 * len(data.train):
        return np.unique(data.train[:, ::2], return_counts=True)
    every = data.degrees()
    return np.flatnonzero(every), every[every > 0]


def _median_and_largest_degree(data: GraphData) -> tuple[float, int]:
    parts: Any = (
        sum(np.diff(own[at : at + _ROWS + 1].astype(np.int64)) for own in _offsets(data))
        for at in range(0, len(data.entities), _ROWS)
    )
    counts = Counter[int]()
    for part in parts if _offsets(data) else [degrees(data)[1]]:
        counts.update(dict(zip(*np.unique(part, return_counts=True), strict=True)))
    counts[0] += (total := len(data.entities)) - counts.total()
    values, sizes = np.array(sorted(counts.items())).T
    middle = values[np.cumsum(sizes).searchsorted([(total - 1) // 2, total // 2], "right")]
    return float(middle.mean()), int(values[-1])


def _leaks(data: GraphData) -> list[int]:
    """Count the test facts that are in train, and those whose reverse is, at the same time."""
    test, times = data.splits["test"], data.time_ids.get("test")
    if ("train", HEAD) in data.adjacencies:
        return [int(contains(data, own, "train", times).sum()) for own in (test, test[:, ::-1])]
    return [int(are_among(Facts(own, times), data.facts()).sum()) for own in (test, test[:, ::-1])]


def summarise(data: GraphData, progress: bool = True) -> dict[str, Any]:
    index = data.checked().index(ENTITIES, progress=progress)
    train = data.train
    uses, leaks = counts_of(train[:, RELATION], len(data.relations)), _leaks(data)
    median, largest = _median_and_largest_degree(data)
    many_heads, many_tails = uses >= _MANY * index.queries
    kinds = np.where(uses > 0, 2 * many_heads + many_tails, -1)
    commonest = [id for id in np.argsort(-uses, kind="stable")[:5] if uses[id]]
    by_kind = {kind: uses[kinds == number] for number, kind in enumerate(_KINDS)}
    return {
        "entities": len(data.entities),
        "relations": len(data.relations),
        **{split: len(triples) for split, triples in data.splits.items()},
        "duplicates_dropped": data.duplicates,
        **_beside_the_triples(data),
        "unseen_entities": unseen_entities(data),
        "test_in_train": leaks[0],
        "test_reversed_in_train": leaks[1],
        "median_degree": median,
        "mean_degree": 2 * len(train) / len(data.entities),
        "largest_degree": largest,
        "relation_kinds": [
            {"kind": kind, "relations": len(counts), "triples": int(counts.sum())}
            for kind, counts in by_kind.items()
        ],
        **_types(data),
        "commonest_relations": [
            {"relation": label, "kind": _KINDS[kinds[id]], "triples": int(uses[id])}
            for id, label in zip(commonest, map(data.relations.label, commonest), strict=True)
        ],
    }


def _beside_the_triples(data: GraphData) -> dict[str, Any]:
    """Return the figures that only some graphs have."""
    found: dict[str, Any] = {
        f"{split}_negatives": len(own) for split, own in data.negatives.items()
    }
    if data.literals is not None:
        found["literals_left_out"] = data.literals
    if data.times is not None:
        first, last = data.times[[0, -1]]
        found |= {"times": len(data.times), "first_time": str(first), "last_time": str(last)}
    if names := list(data.extra["train"]):
        found["extra_columns"] = ", ".join(names)
    for split, sides in data.candidates.items():
        found[f"{split}_candidates"] = sides["tail"].shape[1]
    return found


def _types(data: GraphData) -> dict[str, Any]:
    if data.types is None:
        return {}
    sizes = counts_of(data.types.ids, len(data.types.names))
    largest = np.argsort(-sizes, kind="stable")[:_TYPES_SHOWN]
    listed = [{"type": data.types.names.label(id), "entities": int(sizes[id])} for id in largest]
    return {"types": len(sizes), "largest_types": listed}
