"""Describes a graph in figures."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph.lookups import contains
from torchkg_data.kg.index.adjacency import build_adjacency
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.triples import ENTITIES, HEAD, RELATION, SPLITS, TAIL, counts_of
from torchkg_data.vocabulary import from_list

_KINDS = ("1-1", "1-N", "N-1", "N-N")
_MANY = 1.5  # A side is N if its queries average this many answers (Bordes et al., 2013).
_AT_ONE_TIME = "_at_one_time"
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
    offsets = [lists.offsets for lists in found if lists and lists.owners is None]
    return offsets if len(offsets) == len(found) else []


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


def _leaks(data: GraphData) -> dict[str, int]:
    """Count the rows of test whose triple is in train, and those whose reversed triple is."""
    test, found = data.splits["test"], {}
    when = {"": None} if data.times is None else {"": None, _AT_ONE_TIME: data.time_ids["test"]}
    for name, own in {"test_in_train": test, "test_reversed_in_train": test[:, ::-1]}.items():
        for suffix, times in when.items():
            if ("train", HEAD) in data.adjacencies:
                marks = contains(data, own, "train", times)
            else:
                train = Facts(data.train) if times is None else data.facts()
                marks = are_among(Facts(own, times), train)
            found[name + suffix] = int(marks.sum())
    return found


def _distinct_counts(data: GraphData, owner: int, progress: bool) -> NDArray[np.int64]:
    """Return [3, relations]: the distinct queries that give `owner`, the triples and the facts."""
    entities, relations = data.sizes
    lists = data.adjacencies.get(("train", owner))
    lists = lists or build_adjacency(data.facts(), owner, entities, progress=progress)
    counts = np.zeros((3, relations), np.int64)
    for start in range(0, len(lists.edges), _ROWS):
        # The lists are sorted, so each edge is compared with the one before it. Edge -1 gets an
        # owner that no other edge has.
        at = np.arange(start - 1, min(start + _ROWS, len(lists.edges)))
        others, kinds, rows = lists.edges[at].T
        kinds = np.minimum(kinds, relations)  # The lists may come from a damaged file.
        owners = lists.offsets.searchsorted((at + 1).astype(np.uint32), "left")
        is_new = owners[1:] != owners[:-1]
        times = np.zeros_like(rows) if lists.times is None else lists.times.take(rows, mode="clip")
        for own, values in zip(counts, (kinds, others, times), strict=True):
            is_new |= values[1:] != values[:-1]
            own += np.bincount(kinds[1:][is_new], minlength=relations)[:relations]
    return counts


def _kinds(uses: NDArray[Any], queries: NDArray[Any]) -> NDArray[Any]:
    """Return each relation's position in _KINDS, from its queries for heads and for tails."""
    many_heads, many_tails = uses >= _MANY * queries
    return np.where(uses > 0, 2 * many_heads + many_tails, -1)


def _by_kind(kinds: NDArray[Any], uses: NDArray[Any], unit: str) -> list[dict[str, Any]]:
    own = {kind: uses[kinds == number] for number, kind in enumerate(_KINDS)}
    return [{"kind": k, "relations": len(n), unit: int(n.sum())} for k, n in own.items()]


def _with_used_relations(data: GraphData) -> GraphData:
    """Number the relations that have triples from 0, so that a table for them is short."""
    splits = {name: replace(data.facts(name), triples=data.splits[name].copy()) for name in SPLITS}
    used = np.unique(np.concatenate([rows[:, RELATION] for rows in data.splits.values()]))
    for facts in splits.values():
        facts.triples[:, RELATION] = used.searchsorted(facts.triples[:, RELATION])
    relations = from_list(data.relations.labels(used).tolist())
    return data.with_facts(splits, relations=relations, label_columns={})


def summarise(data: GraphData, progress: bool = True) -> dict[str, Any]:
    return _of_triples(data, progress) | {
        f"{kind}_columns": [
            {"column": name, "type": str(values.type), "missing": values.null_count}
            for name, values in columns.items()
        ]
        for kind, columns in data.label_columns.items()
        if columns
    }


def _of_triples(data: GraphData, progress: bool) -> dict[str, Any]:
    if len(data.relations) > _ROWS + sum(map(len, data.checked().splits.values())):
        return _of_triples(_with_used_relations(data), progress) | {
            "relations": len(data.relations)
        }
    train, distinct, at_one_time = data.checked().train, {}, {}
    if data.times is None and not data.extra["train"]:  # Each row is then another triple.
        uses = counts_of(train[:, RELATION], len(data.relations))
        kinds = _kinds(uses, data.index(ENTITIES, progress=progress).queries)
    else:
        for_heads, _, _ = _distinct_counts(data, TAIL, progress)
        for_tails, uses, facts = _distinct_counts(data, HEAD, progress)
        kinds = _kinds(uses, np.stack([for_heads, for_tails]))
        if data.times is not None or uses.sum() < len(train):
            distinct["distinct_train_triples"] = int(uses.sum())
        if data.times is not None:
            dated = _kinds(facts, data.index(ENTITIES, progress=progress).queries)
            at_one_time["relation_kinds" + _AT_ONE_TIME] = _by_kind(dated, facts, "facts")
    median, largest = _median_and_largest_degree(data)
    commonest = [id for id in np.argsort(-uses, kind="stable")[:5] if uses[id]]
    return {
        "entities": len(data.entities),
        "relations": len(data.relations),
        **{split: len(triples) for split, triples in data.splits.items()},
        **distinct,
        "duplicates_dropped": data.duplicates,
        **_beside_the_triples(data),
        "unseen_entities": unseen_entities(data),
        **_leaks(data),
        "median_degree": median,
        "mean_degree": 2 * len(train) / len(data.entities),
        "largest_degree": largest,
        "relation_kinds": _by_kind(kinds, uses, "triples"),
        **at_one_time,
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
