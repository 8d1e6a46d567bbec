"""Builds the adjacency lists and the timelines that the headers in _native/kg/index describe."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime import huge_pages
from torchkg_data._runtime.progress import ProgressBar, progress_bar
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError
from torchkg_data.kg.facts import Facts, Times
from torchkg_data.kg.index._adjacency import date_lists, list_by_relation, place_edges, sort_lists
from torchkg_data.kg.index._grouping import count_ids

_PART = 1 << 22  # An interrupt is noticed between two parts.
_FEW_ENTITIES = 1 << 22  # So many may have an offset each, however few the facts are.

During = tuple[int, int]  # The first time, and the time after the last.


class Adjacency(NamedTuple):
    """Entity e owns `edges[offsets[e]:offsets[e + 1]]`, each (other entity, relation, row).

    If there are `owners`, list i is that of `owners[i]`, and the last is the number of entities.
    """

    offsets: NDArray[np.uint32]
    edges: NDArray[np.uint32]
    times: Times | None  # By row.
    owners: NDArray[np.uint32] | None = None
    during: During | None = None  # A past's look-ups of facts and answers see only these times.


class Timeline(NamedTuple):
    """Lists like those of `Adjacency`, of (other entity, relation, row, time) in order of time."""

    offsets: NDArray[np.uint32]
    edges: NDArray[np.uint32]
    by_relation: NDArray[np.uint32]  # The positions of each list's edges, by relation first.
    owners: NDArray[np.uint32] | None = None


class MessageGraph(NamedTuple):
    """What a subgraph is drawn from. `lists` has the lists by tail, and then those by head."""

    entities: int
    relations: int
    inverses: bool
    lists: Sequence[Adjacency] | Sequence[Timeline]  # A past has such a pair for each part.
    during: During | None = None


Lists = TypeVar("Lists", Adjacency, Timeline)
Runs = Iterator[tuple[int, int]]  # Each is a first entity, and the entity after the last.


def build_adjacency(facts: Facts, owner: int, entities: int, *, progress: bool) -> Adjacency:
    """List each fact under the entity in its column `owner`. There must be at least one fact."""

    def finish(lists: Adjacency, runs: Runs) -> Adjacency:
        for run in runs:
            sort_lists(lists, *run, thread_count())
        return lists

    return _build(facts, owner, entities, progress, finish)


def build_timeline(facts: Facts, owner: int, entities: int, *, progress: bool) -> Timeline:
    """Do what `build_adjacency` does, for facts with times."""

    def finish(lists: Adjacency, runs: Runs) -> Timeline:
        edges, order = (huge_pages.zeros((len(facts), *more), np.uint32) for more in ([4], []))
        timeline = Timeline(lists.offsets, edges, order)
        for run in runs:
            date_lists(lists, edges, *run, thread_count())
            list_by_relation(timeline, *run, thread_count())
        return timeline

    return _build(facts, owner, entities, progress, finish)


def runs_of(offsets: NDArray[np.uint32]) -> Runs:
    """Cut the entities into runs that have a few million edges each."""
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1], _PART, dtype=np.uint32))
    return itertools.pairwise([*cuts.tolist(), len(offsets) - 1])


def _build(
    facts: Facts,
    owner: int,
    entities: int,
    progress: bool,
    finish: Callable[[Adjacency, Runs], Lists],
) -> Lists:
    """Place the facts in their owners' lists, which `finish` then puts in order."""
    triples, owners, size = np.ascontiguousarray(facts.triples, np.int32), None, len(facts)
    if entities > 8 * size + _FEW_ENTITIES:
        triples = triples.copy()
        used, triples[:, owner] = np.unique(triples[:, owner], return_inverse=True)
        owners, entities = np.append(used, entities).astype(np.uint32), len(used)
    # A list's end starts at the list's beginning, and moves on as edges are placed.
    offsets = huge_pages.zeros((entities + 2,), np.uint32)
    count_ids(triples, owner, offsets[2:], threads := thread_count())
    np.cumsum(offsets, out=offsets)
    lists = Adjacency(offsets[:-1], huge_pages.zeros((size, 3), np.uint32), facts.times)

    def counted_runs(bar: ProgressBar) -> Runs:
        for first, end in runs_of(lists.offsets):
            yield first, end
            bar.update(int(offsets[end] - offsets[first]))

    with progress_bar("listing edges", 2 * size, show=progress, unit="edge") as bar:
        for first in range(0, size, _PART):
            end = min(first + _PART, size)
            place_edges(triples, first, end, owner, offsets[1:-1], lists.edges, threads)
            bar.update(end - first)
        return finish(lists, counted_runs(bar))._replace(owners=owners)


@contextlib.contextmanager
def reporting_damage() -> Iterator[None]:
    """Once the given ids are checked, only the lists of a damaged file cause these errors."""
    try:
        yield
    except (RuntimeError, IndexError) as error:
        raise DataError(f"the saved graph is damaged: {error}") from None
