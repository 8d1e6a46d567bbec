"""Builds adjacency lists and timelines by one sort each. A sort also finds the repeated facts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.index._adjacency import list_by_relation
from torchkg_data.kg.index.adjacency import Adjacency, Timeline, runs_of
from torchkg_data.kg.index.time_order import TimeOrder, are_in_order, moments_of
from torchkg_data.kg.ingest.workspace.disk._passes import close_gaps, count_marks
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch, Spool
from torchkg_data.kg.ingest.workspace.disk.selecting import selected
from torchkg_data.kg.ingest.workspace.disk.sorting import sorted_ids
from torchkg_data.kg.triples import COLUMNS, HEAD, RELATION, TAIL

Column = tuple[NDArray[Any], int]  # Ids, and a bound on them.


def sorted_facts(
    scratch: Scratch, stage: str, data: GraphData, split: str, owner: int
) -> Iterator[list[Any]]:
    """Yield the owners, relations, other ends, times if there are any, and rows, in that order."""
    facts, (entities, relations) = data.facts(split), data.sizes
    columns = [facts.triples[:, at] for at in (owner, RELATION, TAIL - owner)]
    bounds = [entities, relations, entities]
    if facts.times is not None and data.times is not None:
        columns, bounds = [*columns, facts.times], [*bounds, len(data.times)]
    size = len(facts)
    parts = (
        [*(ids[p] for ids in columns), np.arange(p.start, p.stop, dtype=np.uint32)]
        for p in scratch.parts(size)
    )
    return sorted_ids(scratch, stage, parts, size, [*bounds, size])


def sorted_lists(
    scratch: Scratch,
    data: GraphData,
    split: str,
    owner: int,
    repeats: NDArray[np.uint64] | None = None,
) -> Adjacency:
    """If `repeats` is given, later copies of a fact are left out, and their rows' bits are set."""
    facts, entities = data.facts(split), data.sizes[0]
    in_order = sorted_facts(scratch, f"sorting {split} by {COLUMNS[owner]}", data, split, owner)
    offsets, edges = scratch.zeros((entities + 1,), np.uint32), Spool(scratch)
    for owners, kinds, others, *_, rows in (
        in_order if repeats is None else _distinct(in_order, repeats)
    ):
        edges.append(np.stack([others, kinds, rows], 1, dtype=np.uint32, casting="unsafe"))
        starts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1]))
        offsets[1:][owners[starts]] += np.diff(starts, append=len(owners)).astype(np.uint32)
    for part in scratch.parts(entities):
        offsets[1:][part] = offsets[part.start] + np.cumsum(offsets[1:][part], dtype=np.uint32)
    return Adjacency(offsets, edges.mapped(np.uint32).reshape(-1, 3), facts.times)


def sorted_timeline(scratch: Scratch, data: GraphData, owner: int, offsets: Any) -> Timeline:
    """`offsets` are those of train's adjacency lists, which are as long as the timelines."""
    (entities, relations), train = data.sizes, data.train
    beside = [(train[:, TAIL - owner], entities), (train[:, RELATION], relations)]
    in_order = _by_time(
        scratch, f"timelines by {COLUMNS[owner]}", data, [(train[:, owner], entities)], beside
    )
    edges = scratch.join(
        np.stack([others, kinds, rows, times], 1, dtype=np.uint32, casting="unsafe")
        for _, times, rows, others, kinds in in_order
    )
    timeline = Timeline(offsets, edges, scratch.zeros((len(train),), np.uint32))
    for run in runs_of(offsets):
        list_by_relation(timeline, *run, thread_count())
    return timeline


def time_order(scratch: Scratch, data: GraphData) -> TimeOrder:
    if are_in_order(times := data.time_ids["train"]):
        return TimeOrder.of(times)
    in_order = _by_time(scratch, "sorting train by time", data, [], [])
    return TimeOrder(times, scratch.join(moments_of(rows, own) for own, rows in in_order))


def _by_time(
    scratch: Scratch, stage: str, data: GraphData, first: list[Column], last: list[Column]
) -> Iterator[list[Any]]:
    """Yield train's `first` columns, its times, its rows and its `last` columns, in that order."""
    assert data.times is not None
    size, first = len(data.train), [*first, (data.time_ids["train"], len(data.times))]
    parts = (
        [*(ids[p] for ids, _ in first), np.arange(p.start, p.stop), *(ids[p] for ids, _ in last)]
        for p in scratch.parts(size)
    )
    bounds = [*(bound for _, bound in first), size, *(bound for _, bound in last)]
    return sorted_ids(scratch, stage, parts, size, bounds)


def _distinct(parts: Iterator[list[Any]], repeats: NDArray[np.uint64]) -> Iterator[list[Any]]:
    last = None
    for *fact, rows in parts:
        is_repeat = np.empty(len(rows), bool)
        is_repeat[1:] = np.logical_and.reduce([ids[1:] == ids[:-1] for ids in fact])
        is_repeat[0], last = [ids[0] for ids in fact] == last, [ids[-1] for ids in fact]
        words, bits = np.divmod(rows[is_repeat], np.uint64(64))
        np.bitwise_or.at(repeats, words.astype(np.int64), np.uint64(1) << bits)
        if len(bits) < len(rows):
            yield [ids[~is_repeat] if len(bits) else ids for ids in (*fact, rows)]


def without_repeats(scratch: Scratch, data: GraphData) -> GraphData:
    """Keep the first copy of each training fact. The new graph has its lists by head."""
    marks = scratch.zeros((len(data.train) // 64 + 1, 2), np.uint64)
    lists = sorted_lists(scratch, data, "train", HEAD, marks[:, 0])
    if dropped := len(data.train) - len(lists.edges):
        count_marks(marks)
        for part in scratch.parts(len(lists.edges)):
            close_gaps(lists.edges[part, 2], marks)

        def is_kept(part: slice) -> NDArray[np.bool_]:
            words = marks[part.start // 64 : part.stop // 64 + 1, 0].copy()
            bits = np.unpackbits(words.view(np.uint8), bitorder="little")[part.start % 64 :]
            return np.asarray(bits[: part.stop - part.start] == 0)

        train = selected(scratch, data.facts(), is_kept)
        data = data.with_facts({"train": train}, duplicates=data.duplicates + dropped)
    data.adjacencies["train", HEAD] = lists._replace(times=data.time_ids.get("train"))
    return data
