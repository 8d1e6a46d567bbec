"""Marks the entities that may answer a query, under the option `pools`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.facts import parts_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import AnswerTable, Int64s
from torchkg_data.kg.sampling.pools import find_pools
from torchkg_data.kg.triples import ENTITIES, RELATION, TAIL


def pool_mask(pool: AnswerTable, keys: Int64s, width: int) -> NDArray[np.bool_]:
    """Return [B, width], which marks the members of each key's pool."""
    has_pool = np.isin(keys, pool.keys)
    # A key without a pool gets everything. With no rivals, every rank would be 1.
    mask = np.repeat(~has_pool[:, None], width, 1)
    listed = np.flatnonzero(has_pool)
    rows, ids = pool.lookup(np.searchsorted(pool.keys, keys[listed]))
    mask[listed[rows], ids] = True
    return mask


class AnswerPools:
    """The pools of queries about some relations, whose true answers are not known.

    With "type", an answer has a type that train joins to the given entity's type by that relation.
    If train has no such type, any type on the answer's side of the relation serves.
    """

    def __init__(self, kg: KnowledgeGraph, source: Any, relations: Int64s, progress: bool) -> None:
        data, asked = data_of(kg), np.unique(relations)
        self._pools, _, by_type = find_pools(kg, source, np.outer(asked, [0, 1, 0]), progress)
        self._entities, self._types = len(data.entities), data.types if by_type else None
        if types := self._types:
            ends: dict[int, list[Int64s]] = {column: [] for column in ENTITIES}
            for part in parts_of([data.facts()]):
                rows = part.triples[np.isin(part.triples[:, RELATION], asked)]
                for column, found in ends.items():
                    keys = self._keys(rows[:, TAIL - column], rows[:, RELATION].astype(np.int64))
                    table = AnswerTable.of(keys, types.ids[rows[:, column]])
                    found.append(np.stack([table.keys[table.owners()], table.values]))
            pairs = {column: np.concatenate(found, 1) for column, found in ends.items()}
            self._by_given = {c: AnswerTable.of(*own) for c, own in pairs.items()}
            self._pools = {c: AnswerTable.of(own[0] >> 32, own[1]) for c, own in pairs.items()}

    def _keys(self, given: NDArray[Any], relations: Int64s) -> Int64s:
        assert self._types
        return np.asarray(relations << 32 | self._types.ids[given])

    def has_type(self, column: int, entities: Int64s, relations: Int64s) -> NDArray[np.bool_]:
        """Say whether train has each entity's type in `column` of its relation."""
        return np.isin(self._keys(entities, relations), self._by_given[TAIL - column].keys)

    def mask(self, column: int, given: Int64s | None, relations: Int64s) -> NDArray[np.bool_]:
        """Return [B, entities], which marks each query's possible answers in `column`."""
        if not self._types:
            return pool_mask(self._pools[column], relations, self._entities)
        allowed = pool_mask(self._pools[column], relations, count := len(self._types.names))
        if given is not None:
            allowed &= pool_mask(self._by_given[column], self._keys(given, relations), count)
        return allowed.take(self._types.ids, 1)
