"""Checks that a graph has the negatives asked of it, and sets up the native sampler."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._sampler import Sampler
from torchkg_data.errors import DataError
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.index import AnswerIndex
from torchkg_data.kg.triples import COLUMNS, HEAD, RELATION, TAIL

MAX_NEGATIVES = 2**30 - 1


@dataclass(frozen=True)
class SamplerSettings:
    neg_ent: int
    filtered: bool
    seed: int
    order: str
    neg_rel: int = 0
    bernoulli: bool = False
    grouped: bool = False
    # The columns that batches replace on their own, as cross sampling does; none in normal mode.
    sides: tuple[int, ...] = ()


class NegativeSampler:
    """The native sampler over a graph. It pickles as the two, and shares the graph's index."""

    def __init__(
        self, graph: KnowledgeGraph, settings: SamplerSettings, progress: bool = False
    ) -> None:
        graph._require_int32()
        self._arguments = (graph, settings)
        entity_index = relation_index = head_limits = None
        if settings.neg_ent:
            if settings.filtered:
                entity_index = graph._index((HEAD, TAIL), progress=progress)
            if settings.bernoulli and not settings.sides:
                head_limits = _head_limits(graph._index((HEAD, TAIL), progress=progress))
            alone: list[tuple[int, ...]] = [(side,) for side in settings.sides]
            for columns in alone or [(HEAD, TAIL)]:
                _require_replacement(graph, entity_index, columns)
        if settings.neg_rel:
            if settings.filtered:
                relation_index = graph._index((RELATION,), progress=progress)
            _require_replacement(graph, relation_index, (RELATION,))
        self.sample = Sampler(
            graph.train,
            graph.num_entities,
            graph.num_relations,
            entity_index=entity_index and entity_index.arrays(),
            relation_index=relation_index and relation_index.arrays(),
            head_limits=head_limits,
            neg_ent=settings.neg_ent,
            neg_rel=settings.neg_rel,
            seed=settings.seed,
            order=settings.order,
            grouped=settings.grouped,
        ).sample

    def __reduce__(self) -> tuple[Any, ...]:
        return NegativeSampler, self._arguments


def _head_limits(index: AnswerIndex) -> NDArray[np.int32]:
    """For each relation, the largest 31-bit coin that replaces the head.

    With n triples, tph is n / (its distinct heads) and hpt is n / (its distinct tails), so
    tph / (tph + hpt) is tails / (heads + tails). A query for heads is a distinct tail.
    """
    tails, heads = index.queries.astype(np.int64)
    return np.asarray((tails << 31) // np.maximum(heads + tails, 1) - 1, np.int32)


def _require_replacement(
    graph: KnowledgeGraph, index: AnswerIndex | None, columns: tuple[int, ...]
) -> None:
    """Raise DataError for a triple that has no legal replacement in any of `columns`."""
    kind, candidates = (
        ("relation", graph.num_relations)
        if columns == (RELATION,)
        else ("entity", graph.num_entities)
    )
    place = " or ".join(COLUMNS[column] for column in columns)
    if candidates == 1:
        raise DataError(
            f"no negative can replace the {place} of the triple {graph._describe(graph.train[0])}: "
            f"the graph has only one {kind}, so even filtered=False has nothing to draw"
        )
    if index is None or index.largest_group < candidates:
        return
    stuck = np.logical_and.reduce([index.answer_counts(c) == candidates for c in columns])
    if stuck.any():
        raise DataError(
            f"no negative can replace the {place} of the triple "
            f"{graph._describe(graph.train[stuck.argmax()])}: every {kind} there gives a training "
            "triple. Pass filtered=False to allow those as negatives"
        )
