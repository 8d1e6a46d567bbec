"""Finds the true answers that must not count against a model, or be offered as new."""

from typing import Any

import numpy as np

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph.lookups import answers_in
from torchkg_data.kg.index.adjacency import Adjacency, build_adjacency
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.inverses import has_inverses
from torchkg_data.kg.sampling.also_true import FilterBy, read_filter_by
from torchkg_data.kg.triples import SPLITS, TAIL


class KnownFacts:
    """Some splits of a graph, and any facts beside them. The graph keeps the splits' lists.

    If `first_inverse` is R, a fact (h, r, t) also answers the queries of (t, r + R, h).
    """

    def __init__(self, known: FilterBy | None = None, first_inverse: int | None = None) -> None:
        self._known, self._first_inverse = known or FilterBy([]), first_inverse
        self._lists: dict[int, list[Adjacency]] = {}

    @classmethod
    def named(cls, data: GraphData, filter_by: Any, ranked: Facts | None = None) -> "KnownFacts":
        """Read the option `filter_by`. Without it, all splits are known, and so is `ranked`."""
        known = FilterBy(list(SPLITS), ranked)
        if filter_by is not None:
            known = read_filter_by(data, filter_by)
            known = known._replace(splits=sorted(set(known.splits)))
        return cls(known, len(data.relations) // 2 if has_inverses(data) else None)

    def __str__(self) -> str:
        return ", ".join([*self._known.splits, *self._known.digests()])

    def lists(self, data: GraphData, column: int, progress: bool = False) -> list[Adjacency]:
        """Return the lists in which the answers for `column` are looked up."""
        owner, (splits, *others) = TAIL - column, self._known
        if owner not in self._lists:
            self._lists[owner] = [
                build_adjacency(facts, owner, len(data.entities), progress=progress)
                for facts in others
                if facts
            ]
        found = data.lists(splits, owner, progress=progress)
        # The answers of train are the most, and merging them last copies them only once.
        return sorted(found + self._lists[owner], key=lambda lists: len(lists.edges))

    def answers(
        self,
        data: GraphData,
        column: int,
        entities: Int64s,
        relations: Int64s,
        times: Int64s | None = None,
        without: Int64s | None = None,
    ) -> Int64s:
        """Return [2, M]: (row, answer)."""
        asked, parts = [(column, relations)], []
        if self._first_inverse and (is_inverse := relations >= self._first_inverse).any():
            # The other rows ask for a relation that no fact has.
            forward = np.where(is_inverse, relations - self._first_inverse, len(data.relations))
            asked.append((TAIL - column, forward))
        for side, kinds in asked:
            lists = self.lists(data, side)
            if times is not None and self._known.timeless:
                timeless = [own for own in lists if own.times is None]
                parts.append(answers_in(timeless, entities, kinds, None, without))
                lists = [own for own in lists if own.times is not None]
            parts.append(answers_in(lists, entities, kinds, times, without))
        if len(parts) == 1:
            return parts[0]
        rows, answers = np.concatenate(parts, 1)
        return np.stack(np.divmod(np.unique(rows << 32 | answers), 1 << 32))
