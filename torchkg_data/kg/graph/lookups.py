"""Answers questions about a graph's facts and edges from its adjacency lists."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import choice, flag
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.graph import given
from torchkg_data.kg.graph.dates import dates
from torchkg_data.kg.index import _adjacency
from torchkg_data.kg.index.adjacency import Adjacency, reporting_damage
from torchkg_data.kg.index.answer_table import SIDES, Int64s, Side
from torchkg_data.kg.inverses import came_from_with_inverses
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, check_range

_PAIRS = 1024  # An interrupt is noticed after this many pairs.


def contains(data: GraphData, triples: Any, splits: Any, times: Any) -> NDArray[np.bool_]:
    ids = given.integers("triples", triples)
    ids = ids.reshape(0, 3) if ids.shape == (0,) else ids
    if data.times is not None and times is None and ids.shape[-1:] == (4,):
        ids, times = ids[..., :3], ids[..., 3]
    if ids.shape[-1:] != (3,):
        raise ValueError(f"triples must have the shape [..., 3], not {list(ids.shape)}")
    shape = ids.shape[:-1]
    if times is not None:
        times = given.as_array(times)
        # A time for each positive serves all of its negatives.
        if times.shape != shape[: times.ndim]:
            raise ValueError(
                f"times has the shape {list(times.shape)}, but triples {list(ids.shape)}"
            )
        times = dates(data, "times", times.ravel()).own.repeat(
            np.prod(shape[times.ndim :], dtype=int)
        )
    rows = np.ascontiguousarray(ids, np.int32 if ids.dtype == np.int32 else np.int64).reshape(-1, 3)
    if not (lists := data.lists(given.splits_named(splits), HEAD)):
        check_range("triples", ids.reshape(-1, 3), *data.sizes)
    try:
        found = _adjacency.contains(lists, len(data.relations), rows, times, thread_count())
    except IndexError:
        check_range("triples", ids.reshape(-1, 3), *data.sizes)  # This names the row.
        raise
    return found.reshape(shape)


class Queries(NamedTuple):
    """Each is an array [B]. The last two are those of `Dates`."""

    entities: Int64s
    relations: Int64s
    times: Int64s | None = None
    own_times: Int64s | None = None

    def take(self, rows: Any) -> "Queries":
        return Queries(*(ids[rows] for ids in self if ids is not None))


def checked_queries(data: GraphData, entities: Any, relations: Any, times: Any) -> Queries:
    lists = {
        "entities": given.ids_below("entities", entities, len(data.entities)),
        "relations": given.ids_below("relations", relations, len(data.relations)),
    }
    if times is None:
        return Queries(*given.same_length(**lists))
    positions, own = dates(data, "times", times)
    found = given.same_length(**lists, times=positions)
    return Queries(found[0], found[1], found[2], own.repeat(len(found[2]) // max(len(own), 1)))


def answers(
    data: GraphData, entities: Any, relations: Any, side: Side, splits: Any, times: Any
) -> Int64s:
    lists = data.lists(given.splits_named(splits), TAIL - SIDES[choice("side", side, SIDES)])
    queries = checked_queries(data, entities, relations, times)
    return answers_in(lists, queries.entities, queries.relations, queries.own_times)


def answers_in(
    lists: list[Adjacency],
    entities: Int64s,
    relations: Int64s,
    times: Int64s | None = None,
    without: Int64s | None = None,
) -> Int64s:
    with reporting_damage():
        return _adjacency.answers(lists, entities, relations, times, without)


def adds_inverses(data: GraphData, inverses: Any) -> bool:
    if inverses is None:
        return not came_from_with_inverses(data)
    if (wanted := flag("inverses", inverses)) and data.has_inverses:
        problem = "the graph has its inverse relations already, so every edge would come twice"
        raise DataError(problem, Advice("Pass {}", inverses=False))
    return wanted


def edges(data: GraphData, inverses: bool) -> tuple[torch.Tensor, torch.Tensor]:
    train, size = data.checked().train, len(data.train)
    index = np.empty((2, size * (1 + inverses)), np.int64)
    types = np.empty(index.shape[1], np.int64)
    index[:, :size], types[:size] = train[:, ::2].T, train[:, RELATION]
    if len(types) > size:
        index[:, size:], types[size:] = index[::-1, :size], types[:size] + len(data.relations)
    return torch.from_numpy(index), torch.from_numpy(types)


def edges_between(data: GraphData, heads: Any, tails: Any, inverses: bool) -> Int64s:
    ends = given.same_length(
        heads=given.ids_below("heads", heads, len(data.entities)),
        tails=given.ids_below("tails", tails, len(data.entities)),
    )
    rows = rows_between(data, *ends) if len(data.train) else np.empty(0, np.int64)
    return np.append(rows, rows + len(data.train)) if inverses else rows


def rows_between(data: GraphData, *ends: Int64s) -> Int64s:
    """Return the ascending rows of train that join any of the pairs, in either direction."""
    lists = data.adjacency("train", HEAD), data.adjacency("train", TAIL)
    # One pair may have very many edges, so it is looked up once, however often it is given.
    pairs = np.sort(np.minimum(*ends) << 32 | np.maximum(*ends))
    pairs = np.concatenate([pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]]])
    parts = (pairs[at : at + _PAIRS] for at in range(0, len(pairs) or 1, _PAIRS))
    found = [_adjacency.rows_between(*lists, part >> 32, part & 0xFFFFFFFF) for part in parts]
    return np.sort(np.concatenate(found)) if len(found) > 1 else found[0]
