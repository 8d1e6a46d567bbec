from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Words = NDArray[np.uint32]
_Ids = NDArray[np.int64]
_Lists = tuple[_Words, _Words, _Ids | None, _Words | None, tuple[int, int] | None]  # An Adjacency
_Timeline = tuple[_Words, _Words, _Words, _Words | None]

def place_edges(
    triples: NDArray[np.int32],
    first: int,
    end: int,
    owner: int,
    ends: NDArray[np.uint32],
    edges: NDArray[np.uint32],
    threads: int,
) -> None: ...
def sort_lists(lists: _Lists, first: int, end: int, threads: int) -> None: ...
def date_lists(lists: _Lists, edges: _Words, first: int, end: int, threads: int) -> None: ...
def list_by_relation(timeline: _Timeline, first: int, end: int, threads: int) -> None: ...
def history(
    timelines: Sequence[_Timeline],
    entities: _Ids,
    relations: _Ids | None,
    before: _Ids,
    during: tuple[int, int],
    last: int,
    threads: int,
) -> _Ids: ...
def contains(
    by_head: Sequence[_Lists],
    relations: int,
    triples: NDArray[Any],
    times: _Ids | None,
    threads: int,
) -> NDArray[np.bool_]: ...
def answers(
    splits: Sequence[_Lists],
    entities: _Ids,
    relations: _Ids,
    times: _Ids | None,
    without: _Ids | None,
) -> _Ids: ...
def rows_between(by_head: _Lists, by_tail: _Lists, heads: _Ids, tails: _Ids) -> _Ids: ...
