"""Builds the tables that _native/kg/pools/weights.hpp describes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.entity_types import EntityTypes
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.sampling._pool_tables import alias_table
from torchkg_data.kg.sampling.strategies.inputs import SideTables, StrategyInputs

_RUN = np.dtype([("end", np.int64), ("after", np.uint32), ("each", np.float32)])  # A WeightRun.
_PART = 1 << 16  # Indexing copies its indexes to int64, so it is done in parts.


def build(inputs: StrategyInputs, column: int) -> SideTables:
    members = inputs.members(column)
    weights = _weights(inputs.degrees_by_rank, inputs.degree_power, len(members.ranks))
    runs, marks = _runs_and_marks(members.ranks, weights)
    arrays = _searchable(runs)
    queries = inputs.queries(column, members, (arrays["runs"], marks))
    if inputs.types:
        arrays["types"] = inputs.types.ids
    return queries.tables(
        **arrays,
        marks=marks,
        links=queries.links,
        choices=queries.choices,
        ranges=queries.table,
        pools=members.offsets.astype(np.uint32),
        pool_starts=_weight_before(members.offsets, runs),
        aliases=alias_table(*members, inputs.ids_by_rank, weights, thread_count()),
    )


def build_shared(degrees: Int64s, degree_power: float) -> SideTables:
    """Build the tables for shared negatives, which come from all entities and are not filtered."""
    weights = _weights(degrees, degree_power, len(degrees))
    return SideTables(_searchable(_runs(np.arange(1, len(degrees) + 1), weights)))


def build_shared_by_type(types: EntityTypes, degrees: Int64s, degree_power: float) -> SideTables:
    """Build the tables for shared negatives that have the type of the entity that they replace."""
    ids = np.arange(len(degrees), dtype=np.int32)
    weights = _shared_weights(degrees, degree_power)
    members = np.argsort(types.ids, kind="stable").astype(np.int32)
    # The pool of all entities comes last, and is empty because nothing falls back to it.
    offsets = np.cumsum([0, *np.bincount(types.ids, minlength=len(types.names)), 0], dtype=np.int64)
    aliases = alias_table(members, offsets, ids, weights, thread_count())
    return SideTables({"types": types.ids, "pools": offsets.astype(np.uint32), "aliases": aliases})


def log_probabilities(
    types: EntityTypes | None, degrees: Int64s, degree_power: float
) -> NDArray[np.float32]:
    """Return the log of each entity's chance in one shared draw, from its type or from all."""
    weights = _shared_weights(degrees, degree_power).astype(np.float64)
    totals = np.bincount(types.ids, weights)[types.ids] if types else weights.sum()
    with np.errstate(divide="ignore", invalid="ignore"):  # These entities are never drawn.
        return np.asarray(np.log(weights / totals), np.float32)


def _shared_weights(degrees: Int64s, power: float) -> NDArray[np.float32]:
    return _weights(degrees if power else np.ones_like(degrees), power, len(degrees))


def _weights(degrees: Int64s, power: float, members: int) -> NDArray[np.float32]:
    """Return whole numbers, so small that the weights of `members` members sum below 2**61."""
    heaviest = degrees.max() if power > 0 else degrees[degrees > 0].min()
    weights = np.power(degrees / heaviest, power, np.zeros(len(degrees)), where=degrees > 0)
    # The weights pass through float32, so that the last bit of pow() cannot change a batch.
    scaled = weights.astype(np.float32) * np.float32(2.0 ** (61 - members.bit_length()))
    return np.asarray(np.maximum(np.floor(scaled), degrees > 0), np.float32)


def _runs(afters: Int64s, weights: NDArray[np.float32]) -> NDArray[Any]:
    runs = np.empty(len(afters), _RUN)
    runs["after"], runs["each"] = afters, weights
    np.cumsum(np.diff(afters, prepend=0) * weights.astype(np.int64), out=runs["end"])
    return runs


def _runs_and_marks(
    members: NDArray[np.int32], weights: NDArray[np.float32]
) -> tuple[NDArray[Any], NDArray[np.uint32]]:
    """Return each WeightRun and the RunMarks, where member i weighs `weights[members[i]]`."""
    begins = np.zeros(len(members) + -len(members) % 32, bool)
    for at in range(1, len(members), _PART):
        own = weights.take(members[at - 1 : at + _PART])
        begins[at : at + len(own) - 1] = own[1:] != own[:-1]
    afters = np.append(np.flatnonzero(begins), len(members))
    marks = np.empty((len(begins) // 32, 2), np.uint32)
    marks[:, 0] = np.searchsorted(afters, np.arange(0, len(begins), 32))
    marks[:, 1] = np.packbits(begins, bitorder="little").view(np.uint32)
    return _runs(afters, weights[members[afters - 1]]), marks


def _searchable(runs: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return the runs with their guide, which has the run at each multiple of a power of two."""
    # A finer guide saves steps of the search, so a table that is small anyway gets one.
    total, size = int(runs["end"][-1]), max(len(runs), min(4 * len(runs), 1 << 17))
    shift = max(0, total.bit_length() - size.bit_length())
    # A run is the guide's entry for each multiple below its end that no earlier run has taken.
    counts = np.diff(-(-runs["end"] >> shift), prepend=0)
    counts[-1] += 2
    return {
        "runs": runs.view(np.uint64).reshape(-1, 2),
        "guide": np.repeat(np.arange(len(runs), dtype=np.uint32), counts),
        "guide_shift": np.array([shift], np.uint32),
    }


def _weight_before(members: Int64s, runs: NDArray[Any]) -> Int64s:
    own = runs[np.searchsorted(runs["after"], members.astype(np.uint32))]
    return np.asarray(own["end"] - (own["after"] - members) * own["each"].astype(np.int64))
