"""Adds reciprocal relations to a graph, and recognises a graph that has them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import integer
from torchkg_data.kg import label_columns
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, Triples
from torchkg_data.vocabulary import Vocabulary, from_buffers, from_list, to_buffers


def names_inverses(relations: Vocabulary) -> bool:
    """Tell whether `with_inverses` may have made these labels."""
    return _named_inverses(relations) is not None


def _named_inverses(relations: Vocabulary) -> NDArray[np.int32] | None:
    """Return the id of each relation's inverse, if the labels pair up as `with_inverses` does."""
    if not to_buffers(relations) or len(relations) % 2:
        return None
    ids = {label: id for id, label in enumerate(relations)}
    # The longest label is an inverse, so it shows the suffix.
    stem, word, padding = max(ids, key=len).rpartition("_inverse")
    if not word or stem not in ids:
        return None
    others = np.full(len(relations), -1, np.int32)
    for label in sorted(ids, key=len):
        if others[id := ids[label]] < 0:
            if (other := ids.get(label + word + padding)) is None:
                return None
            others[id], others[other] = other, id
    return others if others.min() >= 0 else None


def inverses_of(triples: Triples, relations: int) -> Triples:
    inverses: Triples = triples[:, [TAIL, RELATION, HEAD]]
    inverses[:, RELATION] += relations
    return inverses


def inverted(facts: Facts, relations: int) -> Facts:
    return replace(facts, triples=inverses_of(facts.triples, relations))


def forward(facts: Facts, count: int) -> Facts:
    """Turn round the facts whose relation is the inverse of one of the first `count`."""
    is_inverse = facts.triples[:, RELATION] >= count
    return concatenated([facts.take(~is_inverse), inverted(facts.take(is_inverse), -count)])


def in_halves(data: GraphData) -> GraphData:
    """Put a past's inverses after its other facts, which is how files of ids show them."""
    if not data.has_inverses or ends_with_inverses(data):
        return data
    train, count = data.facts(), len(data.relations) // 2
    half = train.take(train.triples[:, RELATION] < count)
    return data.with_facts({"train": concatenated([half, inverted(half, count)])})


def has_inverses(data: GraphData) -> bool:
    """Tell whether relation r + R is the inverse of r, where R is half the number of relations."""
    return data.has_inverses or ends_with_inverses(data)


def ends_with_inverses(data: GraphData) -> bool:
    """Tell whether the second half of train inverts the first. Files of ids have no other sign."""
    train, (count, odd) = data.splits["train"], divmod(len(data.relations), 2)
    first, second = train[: len(train) // 2], train[len(train) // 2 :]
    # The first row is compared alone first, because it settles the question for most graphs.
    if odd or not all(
        np.array_equal(inverses_of(first[:rows], count), second[:rows]) for rows in (1, None)
    ):
        return False
    times = data.time_ids.get("train")
    return times is None or np.array_equal(times[: len(first)], times[len(first) :])


def has_named_inverses(data: GraphData) -> bool:
    """Tell whether each fact has its inverse under `r_inverse`, whatever the ids and the order."""
    if (others := _named_inverses(data.relations)) is None:
        return False
    train = data.checked("train").facts()
    triples = inverses_of(train.triples, 0)
    triples[:, RELATION] = others[triples[:, RELATION]]
    return bool(are_among(Facts(triples, train.times), train).all())


def came_from_with_inverses(data: GraphData) -> bool:
    """Tell inverses that were added from relations such as `rev_knows`, which a user has named."""
    data, relations = data.whole, data.relations
    if data.came_from_with_inverses is None:
        data.came_from_with_inverses = (
            data.has_inverses
            or has_named_inverses(data)
            or (ends_with_inverses(data) and relations == from_buffers(len(relations), None))
        )
    return data.came_from_with_inverses


def added_inverses(data: GraphData, facts: Facts) -> Facts | None:
    """Return the inverse of each fact, if the graph came from `with_inverses`."""
    if not came_from_with_inverses(data):
        return None
    count, triples = len(data.relations), inverses_of(facts.triples, 0)
    others = None if has_inverses(data) else _named_inverses(data.relations)
    relations = triples[:, RELATION]
    triples[:, RELATION] = (relations + count // 2) % count if others is None else others[relations]
    return replace(facts, triples=np.ascontiguousarray(triples))


def with_inverses(data: GraphData) -> GraphData:
    train, count = data.facts(), len(data.relations)
    integer("twice the number of relations", 2 * count)
    relations = from_buffers(2 * count, None)
    if to_buffers(data.relations):
        labels, suffix = list(data.relations), "_inverse"
        while not {label + suffix for label in labels}.isdisjoint(labels):
            suffix += "_"
        relations = from_list(labels + [label + suffix for label in labels])
    both = concatenated([train, inverted(train, count)])
    columns = dict(data.label_columns)
    columns["relation"] = columns["relation"] and label_columns.with_inverses(columns["relation"])
    changes = {"relations": relations, "label_columns": columns}
    return data.with_facts({"train": both}, has_inverses=True, **changes)
