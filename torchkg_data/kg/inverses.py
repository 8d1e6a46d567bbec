"""Adds reciprocal relations to a graph, and recognises a graph that has them."""

from dataclasses import replace

import numpy as np

from torchkg_data._runtime.arguments import integer
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, Triples
from torchkg_data.vocabulary import Vocabulary, from_buffers, from_list, to_buffers


def names_inverses(relations: Vocabulary) -> bool:
    """Tell whether `with_inverses` made these labels. An exported table has no other sign of it."""
    labels = set(relations) if to_buffers(relations) else set()
    inverses = sum(
        label.rstrip("_").removesuffix("_inverse") in labels
        for label in labels
        if "_inverse" in label
    )
    return 0 < len(labels) <= 2 * inverses


def inverses_of(triples: Triples, relations: int) -> Triples:
    inverses: Triples = triples[:, [TAIL, RELATION, HEAD]]
    inverses[:, RELATION] += relations
    return inverses


def inverted(facts: Facts, relations: int) -> Facts:
    return replace(facts, triples=inverses_of(facts.triples, relations))


def has_inverses(data: GraphData) -> bool:
    """Tell whether relation r + R is the inverse of r, where R is half the number of relations."""
    return data.has_inverses or ends_with_inverses(data)


def ends_with_inverses(data: GraphData) -> bool:
    """Tell whether the second half of train inverts the first. Files of ids have no other sign."""
    train, (count, odd) = data.splits["train"], divmod(len(data.relations), 2)
    first, second = train[: len(train) // 2], train[len(train) // 2 :]
    # The first row is compared alone first, because it settles the question for most graphs.
    return not odd and all(
        np.array_equal(inverses_of(first[:rows], count), second[:rows]) for rows in (1, None)
    )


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
    return data.with_facts({"train": both}, relations=relations, has_inverses=True)
