"""Describes a graph in figures and in plots."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._extras import require
from torchkg_data.kg.files.parts import Parts
from torchkg_data.kg.index import AnswerIndex
from torchkg_data.kg.triples import RELATION, Triples

_KINDS = ("1-1", "1-N", "N-1", "N-N")
_MANY = 1.5  # answers to a query on average, after Bordes et al., 2013
_ROWS = 1 << 22


def counts_of(ids: Triples, size: int) -> NDArray[np.int64]:
    """In parts, since bincount copies its input to int64."""
    parts = (ids[at : at + _ROWS].ravel() for at in range(0, len(ids), _ROWS))
    return sum((np.bincount(part, minlength=size) for part in parts), np.zeros(size, np.int64))


def degrees(parts: Parts) -> NDArray[np.int64]:
    return counts_of(parts.splits["train"][:, ::2], len(parts.entities))


def unseen_entities(parts: Parts, degree: NDArray[np.int64]) -> int:
    held_out = np.concatenate([parts.splits["valid"], parts.splits["test"]])[:, ::2]
    return int((degree[np.unique(held_out)] == 0).sum())


def summarise(parts: Parts, index: AnswerIndex, duplicates: int) -> dict[str, Any]:
    train, test = parts.splits["train"], parts.splits["test"]
    uses, degree = counts_of(train[:, RELATION], len(parts.relations)), degrees(parts)
    many_heads, many_tails = uses >= _MANY * index.queries
    kinds = np.where(uses > 0, 2 * many_heads + many_tails, -1)
    return {
        "entities": len(parts.entities),
        "relations": len(parts.relations),
        **{split: len(triples) for split, triples in parts.splits.items()},
        "duplicates_dropped": duplicates,
        "unseen_entities": unseen_entities(parts, degree),
        "test_in_train": _count_among(test, train),
        "test_reversed_in_train": _count_among(test[:, ::-1], train),
        "median_degree": float(np.median(degree)),
        "mean_degree": float(degree.mean()),
        "largest_degree": int(degree.max()),
        "relation_kinds": [
            {
                "kind": kind,
                "relations": int((kinds == n).sum()),
                "triples": int(uses[kinds == n].sum()),
            }
            for n, kind in enumerate(_KINDS)
        ],
        "commonest_relations": [
            {
                "relation": parts.relations.label(id),
                "kind": _KINDS[kinds[id]],
                "triples": int(uses[id]),
            }
            for id in np.argsort(-uses, kind="stable")[:5]
            if uses[id]
        ],
    }


def _count_among(triples: Triples, others: Triples) -> int:
    """Hashes narrow `others` down to the few that are then compared."""
    weights = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
    shift = np.uint64(64 - min(28, len(triples).bit_length() + 6))
    wanted = np.zeros(1 << 64 - int(shift), bool)
    wanted[triples.astype(np.uint64) @ weights >> shift] = True
    near: set[tuple[int, ...]] = set()
    for at in range(0, len(others) if len(triples) else 0, _ROWS):
        part = others[at : at + _ROWS]
        near.update(map(tuple, part[wanted[part.astype(np.uint64) @ weights >> shift]].tolist()))
    return sum(tuple(triple) in near for triple in triples.tolist())


def _axes(given: Any) -> Any:
    return given or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def plot_degrees(parts: Parts, given: Any) -> Any:
    axes, degree = _axes(given), degrees(parts)
    axes.loglog(*np.unique(degree[degree > 0], return_counts=True), ".")
    axes.set(xlabel="degree in train", ylabel="entities")
    return axes


def plot_relations(parts: Parts, given: Any, most: int) -> Any:
    axes, uses = _axes(given), counts_of(parts.splits["train"][:, RELATION], len(parts.relations))
    ids = np.argsort(-uses, kind="stable")[:most][::-1]
    labels = [
        text if len(text) <= 40 else "..." + text[-37:] for text in map(parts.relations.label, ids)
    ]
    axes.barh(range(len(ids)), uses[ids])
    axes.set_yticks(range(len(ids)), labels, parse_math=False)
    axes.set(xlabel="training triples")
    return axes
