"""Builds the tables for drawing from pools and by degree, which _native/weighted.hpp explains."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io import pages
from torchkg_data.kg import summary
from torchkg_data.kg._aliases import alias_table
from torchkg_data.kg.answers import Int64s, Table, query_keys
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.triples import RELATION, Triples

_NOWHERE = 2  # of PoolChoice


class Line(NamedTuple):
    """Pools end to end. The last holds all entities."""

    members: NDArray[np.int32]
    ends: Int64s | None
    guide: NDArray[np.int32] | None
    guide_shift: int


class WeightedColumn(NamedTuple):
    line: Line
    pools: NDArray[np.uint32]
    aliases: NDArray[np.uint32] | None
    choices: NDArray[np.uint8]
    rows: Int64s  # [triples, 2], each a WeightedRow. Column 1 is the legal weight
    stretches: Int64s  # [S, 2]: start, shift
    fallbacks: int  # the triples whose pool has no legal member


def lay_out(members: NDArray[Any], degrees: Int64s, degree_power: float) -> Line:
    members = members.astype(np.int32)
    if not degree_power:
        return Line(members, None, None, 0)
    heaviest = degrees.max() if degree_power > 0 else degrees[degrees > 0].min()
    weights = np.power(degrees / heaviest, degree_power, np.zeros(len(degrees)), where=degrees > 0)
    # Rounded, so that the last bit of a platform's pow() cannot change a batch.
    scale = 2.0 ** (61 - len(members).bit_length())
    lengths = (weights.astype(np.float32).astype(np.float64) * scale).astype(np.int64)
    ends = np.cumsum(np.maximum(lengths, degrees > 0)[members])
    shift = max(0, int(ends[-1]).bit_length() - len(members).bit_length() - 1)
    marks = np.arange((ends[-1] >> shift) + 2) << shift
    guide = np.minimum(np.searchsorted(ends, marks, "right"), len(members) - 1)
    return Line(members, ends, guide.astype(np.int32), shift)


def weighted_column(
    kg: KnowledgeGraph, column: int, known: Triples | None, pool: Table | None, degree_power: float
) -> WeightedColumn:
    """`known` are the triples to avoid; with None, each triple avoids only itself."""
    entities, relations = kg.num_entities, kg.num_relations
    # Within a pool, entities stand by their place in `order`. Those of high degree are most of the
    # answers, and where answers are neighbours there is no stretch between them to search.
    degrees = summary.degrees(kg._parts())
    order = np.argsort(-degrees, kind="stable")
    place_of = np.argsort(order).astype(np.int32)
    if known is None:
        keys = np.arange(len(kg.train)) * relations + kg.train[:, RELATION]
        answers = Table(keys, np.arange(len(keys) + 1), place_of[kg.train[:, column]])
    else:
        keys = query_keys(kg.train, column, relations)
        answers = Table.of(query_keys(known, column, relations), place_of[known[:, column]])
    pool = pool or Table.of(np.zeros(0, np.int64), np.zeros(0, np.int64))
    pool = Table.of(pool.keys[pool.owners()], place_of[pool.values])
    members: Int64s = np.append(pool.values, np.arange(entities))
    line = lay_out(order[members], degrees, degree_power)
    # Pool number `relations` is that of all entities. A member's code orders it on the line.
    pool_of_member = np.append(pool.keys[pool.owners()], np.full(entities, relations))
    codes = pool_of_member * entities + members
    bounds = np.append(0, np.arange(1, len(codes) + 1) if line.ends is None else line.ends)
    owners = answers.owners()

    def cut(pools: Int64s) -> tuple[Int64s, Int64s, Int64s, Int64s]:
        """Each query's start and legal length; each answer's start, and the lengths before it."""
        starts = bounds[np.searchsorted(codes, pools * entities)]
        wanted = pools[owners] * entities + answers.values
        at = np.searchsorted(codes, wanted)
        lengths = np.where(codes[at] == wanted, bounds[at + 1] - bounds[at], 0)
        # The running sum may wrap around. The differences within a query cannot.
        running = np.append(0, np.cumsum(lengths))
        whole = bounds[np.searchsorted(codes, (pools + 1) * entities)] - starts
        return starts, whole - np.diff(running[answers.offsets]), bounds[at], running

    pools = answers.keys % relations
    falls_back = cut(pools)[1] == 0 if len(pool.values) else np.ones(len(pools), bool)
    pools = np.where(falls_back, relations, pools)
    starts, legal, places, running = cut(pools)
    before = running[answers.offsets[:-1]][owners]
    firsts = answers.offsets[:-1] + np.arange(len(pools))
    after_answers = np.arange(len(owners)) + owners + 1
    every = np.zeros((len(owners) + len(pools), 2), np.int64)
    every[firsts, 1] = starts
    every[after_answers, 0] = places - starts[owners] - (running[:-1] - before)
    every[after_answers, 1] = starts[owners] + (running[1:] - before)
    ends = np.roll(every[:, 0], -1)
    ends[np.append(firsts[1:], 0) - 1] = legal
    kept = ends > every[:, 0]
    # One more, so that a query with no stretch has something to point at.
    stretches = pages.zeros((int(kept.sum()) + 1, 2), np.int64)
    stretches[:-1] = every[kept]
    firsts = np.append(0, np.cumsum(kept))[np.append(firsts, len(kept))]
    queries = np.searchsorted(answers.keys, keys)
    rows = pages.zeros((len(keys), 2), np.int64)
    rows[:] = np.stack([firsts[:-1] | np.maximum(np.diff(firsts), 1) << 32, legal], 1)[queries]
    choices = np.where(legal > 0, falls_back, _NOWHERE).astype(np.uint8)[queries]
    pool_starts = np.searchsorted(pool_of_member, np.arange(relations + 2))
    aliases = alias_table(line.members, np.diff(bounds), pool_starts) if degree_power else None
    fallbacks = int(falls_back[queries].sum())
    return WeightedColumn(
        line, pool_starts.astype(np.uint32), aliases, choices, rows, stretches, fallbacks
    )
