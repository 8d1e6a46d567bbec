"""Builds the adjacency lists that _native/kg/index/adjacency.hpp describes."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime import huge_pages
from torchkg_data._runtime.progress import progress_bar
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError
from torchkg_data.kg.facts import Facts, Times
from torchkg_data.kg.index._adjacency import place_edges, sort_lists
from torchkg_data.kg.index._grouping import count_ids

_PART = 1 << 22  # An interrupt is noticed between two parts.
_FEW_ENTITIES = 1 << 22  # So many may have an offset each, however few the facts are.


class Adjacency(NamedTuple):
    """Entity e owns `edges[offsets[e]:offsets[e + 1]]`, each (other entity, relation, row).

    If there are `owners`, list i is that of `owners[i]`, and the last is the number of entities.
    """

    offsets: NDArray[np.uint32]
    edges: NDArray[np.uint32]
    times: Times | None  # By row.
    owners: NDArray[np.uint32] | None = None


def build_adjacency(facts: Facts, owner: int, entities: int, *, progress: bool) -> Adjacency:
    """List each fact under the entity in its column `owner`. There must be at least one fact."""
    if entities <= 8 * len(facts) + _FEW_ENTITIES:
        return _for_every_entity(facts, owner, entities, progress)
    triples = facts.triples.copy()
    owners, triples[:, owner] = np.unique(triples[:, owner], return_inverse=True)
    lists = _for_every_entity(Facts(triples, facts.times), owner, len(owners), progress)
    return lists._replace(owners=np.append(owners, entities).astype(np.uint32))


def _for_every_entity(facts: Facts, owner: int, entities: int, progress: bool) -> Adjacency:
    triples = np.ascontiguousarray(facts.triples, np.int32)
    size = len(facts)
    threads = thread_count()
    # A list's end starts at the list's beginning, and moves on as edges are placed.
    offsets = huge_pages.zeros((entities + 2,), np.uint32)
    count_ids(triples, owner, offsets[2:], threads)
    np.cumsum(offsets, out=offsets)
    lists = Adjacency(offsets[:-1], huge_pages.zeros((size, 3), np.uint32), facts.times)
    with progress_bar("listing edges", 2 * size, show=progress, unit="edge") as bar:
        for first in range(0, size, _PART):
            end = min(first + _PART, size)
            place_edges(triples, first, end, owner, offsets[1:-1], lists.edges, threads)
            bar.update(end - first)
        cuts = np.searchsorted(lists.offsets, np.arange(0, size, _PART, dtype=np.uint32))
        for first, end in itertools.pairwise([*cuts.tolist(), entities]):
            sort_lists(lists, first, end, threads)
            bar.update(int(offsets[end] - offsets[first]))
    return lists


@contextlib.contextmanager
def reporting_damage() -> Iterator[None]:
    """Only the lists of a damaged file make the native code raise a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        raise DataError(f"the saved graph is damaged: {error}") from None
