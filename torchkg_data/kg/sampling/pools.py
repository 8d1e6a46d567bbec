"""Finds the pools: the entities on each side of each relation, or those of each type."""

import hashlib
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.opening import location
from torchkg_data._runtime.progress import with_progress
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_index import id_counts
from torchkg_data.kg.index.answer_table import AnswerTable, Int64s
from torchkg_data.kg.inverses import has_inverses
from torchkg_data.kg.sampling._pool_tables import entities_by_relation, sort_pools
from torchkg_data.kg.sampling.type_constraints import read_type_constraints
from torchkg_data.kg.triples import COLUMNS, ENTITIES, HEAD, RELATION, SPLITS, TAIL, Triples

Pools = dict[int, AnswerTable]  # HEAD and TAIL each have a table whose keys are relations.


class FoundPools(NamedTuple):
    tables: Pools
    digest: str  # Checkpoints hold this.
    by_type: bool = False  # The keys are types, and not relations.


def find_pools(
    kg: KnowledgeGraph,
    source: Any,
    triples: Triples,
    progress: bool = False,
    *,
    to_train: bool = False,
) -> FoundPools:
    """Return the pools seen in "train", those of each "type", or those in a type_constrain.txt.

    A relation of `triples` that has no pool causes a warning. With `to_train`, a file that
    gives held-out triples away is refused.
    """
    data = data_of(kg).checked()
    entities, relations = data.sizes
    if isinstance(source, str) and source == "type":
        if data.types is None:
            raise ValueError("pools='type' needs a graph with types. Load it with the option types")
        table = AnswerTable.of(data.types.ids.astype(np.int64), np.arange(entities))
        pools = dict.fromkeys(ENTITIES, table)
        return FoundPools(pools, f"type {_digest(pools)}", by_type=True)
    if isinstance(source, str) and source == "train":
        columns = with_progress("finding pools", ENTITIES, show=progress, unit="side")
        pools = {column: _pools_of(data.train, column, data) for column in columns}
    elif isinstance(source, (str, os.PathLike)) and source not in SPLITS:
        listed = read_type_constraints(location(source), entities, relations, progress)
        pools = {column: _table(*listed.pop(column), entities) for column in ENTITIES}
        if to_train:
            _refuse_leak(data, pools, location(source))
    else:
        raise (ValueError if isinstance(source, str) else TypeError)(
            f"pools must be 'train', 'type' or the path of a type_constrain.txt, not {source!r}"
        )
    digest = _digest(pools)
    if source != "train" and has_inverses(data):
        pools = {c: _with_inverses(pools[c], pools[TAIL - c], relations // 2) for c in ENTITIES}
    unserved = id_counts(triples, (RELATION,), relations) > 0
    unserved[np.intersect1d(pools[HEAD].keys, pools[TAIL].keys, assume_unique=True)] = False
    if len(missing := np.flatnonzero(unserved)):
        message = (
            f"{source} gives no pool for {len(missing):,} of the relations, such as "
            f"{kg.relations.label(missing[0])!r}. All entities are candidates for those relations"
        )
        warn(message)
    return FoundPools(pools, digest)


def _refuse_leak(data: GraphData, pools: Pools, path: str) -> None:
    """Refuse pools that add to those of train only the entities of held-out triples.

    Pools that come from a schema also list entities that no triple has in that place.
    """
    held_out = np.concatenate([data.splits["valid"], data.splits["test"]])
    leaked = []
    for column in ENTITIES if len(held_out) else ():
        added = np.setdiff1d(
            _pairs(pools[column]), _pairs(_pools_of(data.train, column, data)), True
        )
        if not np.isin(added, _pairs(_pools_of(held_out, column, data))).all():
            return
        leaked += [(column, int(added[0]), len(added))] if len(added) else []
    if leaked:
        column, pair, _ = leaked[0]
        relation, entity = data.relations.label(pair >> 32), data.entities.label(pair & 0xFFFFFFFF)
        raise DataError(
            f"{path} was made from the held-out triples too, so training with it would leak them. "
            f"It lists {entity!r} as a {COLUMNS[column]} of {relation!r}, which only valid or test "
            f"shows ({sum(count for *_, count in leaked):,} such entries in all)",
            Advice("For the pools of train alone, pass {}", pools="train"),
        )


def _pairs(table: AnswerTable) -> Int64s:
    return np.repeat(table.keys << 32, np.diff(table.offsets)) | table.values


def _pools_of(triples: Triples, column: int, data: GraphData) -> AnswerTable:
    entities, relations = data.sizes
    return _table(*entities_by_relation(triples, column, relations, thread_count()), entities)


def _with_inverses(own: AnswerTable, other: AnswerTable, count: int) -> AnswerTable:
    """Give the inverse r + `count`, unless it is listed itself, the pool of r's other side."""
    keys = other.keys[other.owners()] + count
    added = (keys < 2 * count) & ~np.isin(keys, own.keys)
    keys = np.concatenate([own.keys[own.owners()], keys[added]])
    return AnswerTable.of(keys, np.concatenate([own.values, other.values[added]]))


def _table(ids: NDArray[np.int32], offsets: Int64s, entities: int) -> AnswerTable:
    """Make a table from each relation's ids, which may repeat. This takes both arrays."""
    sort_pools(ids, offsets, entities, thread_count())
    keys = np.flatnonzero(np.diff(offsets)).astype(np.int64)
    return AnswerTable(keys, np.append(offsets[keys], offsets[-1]), ids[: offsets[-1]].copy())


def _digest(pools: Pools) -> str:
    digest = hashlib.sha256()
    for array in (array for table in pools.values() for array in table):
        digest.update(array.data)
    return digest.hexdigest()[:16]
