"""The past of a dated graph: the facts of some splits, within a span of times.

A past has at most two parts, each a graph with its own timelines. The first is the whole graph, of
which train counts. The second has the held-out facts. No past copies a part.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import choice, integer
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph import given
from torchkg_data.kg.graph.dates import dates, times_of
from torchkg_data.kg.graph.reshaping import held_out_as_train
from torchkg_data.kg.index import _adjacency
from torchkg_data.kg.index.adjacency import Adjacency, MessageGraph, reporting_damage
from torchkg_data.kg.index.answer_table import SIDES, Int64s, Side
from torchkg_data.kg.inverses import came_from_with_inverses, has_inverses
from torchkg_data.kg.triples import HEAD, SPLITS, TAIL, read_only


@dataclass(frozen=True)
class Past:
    """Making this does no work. It holds the times from `since` to before `until`."""

    whole: GraphData
    splits: tuple[str, ...]
    since: int
    until: int

    def before(self, time: int, window: int | None = None) -> "Past":
        until = min(self.until, time)
        since = self.since if window is None else max(self.since, time - window)
        return Past(self.whole, self.splits, min(since, until), until)

    def parts(self) -> list[GraphData]:
        """Return the graphs whose training facts make up this past. None of them is empty."""
        parts = [self.whole] * ("train" in self.splits)
        if held_out := self.held_out():
            parts.append(held_out[0])
        return [part for part in parts if len(part.train)]

    def held_out(self) -> tuple[GraphData, Int64s] | None:
        """Return any second part, and the place that `held_out_as_train` gives each of its rows."""
        if not any(name != "train" and len(self.whole.splits[name]) for name in self.splits):
            return None
        if self.splits not in self.whole.held_out_parts:
            self.whole.held_out_parts[self.splits] = held_out_as_train(self.whole, self.splits)
        return self.whole.held_out_parts[self.splits]

    def facts(self) -> Facts:
        found = [
            part.time_order().during(part.facts(), self.since, self.until) for part in self.parts()
        ]
        found = list(filter(None, found)) or [self.whole.facts().take(np.empty(0, np.int64))]
        return found[0] if len(found) == 1 else concatenated(found)

    def message_graph(self, inverses: bool, *, progress: bool = True) -> MessageGraph:
        lists = [
            p.timeline(owner, progress=progress) for p in self.parts() for owner in (TAIL, HEAD)
        ]
        return MessageGraph(*self.whole.sizes, inverses, lists, (self.since, self.until))

    def edge_positions(self, ids: Int64s, times: Int64s, inverses: bool) -> Int64s:
        """Turn the native ids of edges into positions in the edges of `facts`."""
        orders, found = [part.time_order() for part in self.parts()], np.empty_like(ids)
        bounds = [order.starts([self.since, self.until]).tolist() for order in orders]
        total, first_id, earlier = sum(end - first for first, end in bounds), 0, 0
        for order, (first, end) in zip(orders, bounds, strict=True):
            for is_inverse in range(1 + inverses):
                own = np.flatnonzero((ids >= first_id) & (ids < first_id + len(order.times)))
                positions = order.positions(ids[own] - first_id, times[own])
                found[own] = positions + (earlier - first + total * is_inverse)
                first_id += len(order.times)
            earlier += end - first
        return found


class PastData(GraphData):
    """A graph whose train is a past. Its look-ups use the whole graph's lists.

    Its rows are gathered only if something asks for them.
    """

    def __init__(self, past: Past) -> None:
        self.past, whole = past, past.whole
        self.entities, self.relations, self.times = whole.entities, whole.relations, whole.times
        self.types, self.layout, self.documents = whole.types, whole.layout, whole.documents
        self.indexes, self.adjacencies, self.timelines, self.time_orders = {}, {}, {}, {}
        self.digests, self.candidates, self.held_out_parts = {}, {}, {}
        self.ids_checked, self.label_columns = whole.ids_checked, whole.label_columns

    @cached_property
    def _rows(self) -> GraphData:
        facts, (whole, splits, since, until) = self.past.facts(), vars(self.past).values()
        false = [whole.negatives[name] for name in splits if name in whole.negatives]
        false = [own.take((since <= own.times) & (own.times < until)) for own in false]
        none = facts.take(np.empty(0, np.int64))
        return GraphData({"train": facts.triples}, *(self.entities, self.relations)).with_facts(
            {"train": facts, "valid": none, "test": none},
            times=self.times,
            negatives={"train": concatenated(false)} if any(false) else {},
        )

    @cached_property
    def splits(self) -> Any:  # type: ignore[override]
        return {name: read_only(rows) for name, rows in self._rows.splits.items()}

    @cached_property
    def time_ids(self) -> Any:  # type: ignore[override]
        return {name: read_only(ids) for name, ids in self._rows.time_ids.items()}

    @cached_property
    def extra(self) -> Any:  # type: ignore[override]
        return self._rows.extra

    @cached_property
    def negatives(self) -> Any:  # type: ignore[override]
        return self._rows.negatives

    @cached_property
    def has_inverses(self) -> bool:  # type: ignore[override]
        return came_from_with_inverses(self.whole) and has_inverses(self.whole)

    @property
    def whole(self) -> GraphData:
        return self.past.whole

    def frozen(self) -> GraphData:
        return self

    def lists(self, splits: Sequence[str], owner: int, *, progress: bool = True) -> list[Adjacency]:
        during, parts = (self.past.since, self.past.until), self.past.parts()
        found = (part.adjacency("train", owner, progress=progress) for part in parts)
        return [own._replace(during=during) for own in found] if "train" in splits else []

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the past alone."""
        return GraphData, tuple(getattr(self, field.name) for field in fields(self))


def past_of(data: GraphData, name: str, splits: Any) -> Past:
    """Return all times of some splits. For a graph from `before`, that is its own past."""
    count, names = len(times_of(data, name)), given.splits_named(splits)
    if isinstance(data, PastData):
        return data.past if "train" in names else replace(data.past, splits=())
    return Past(data, tuple(split for split in SPLITS if split in names), 0, count)


def history(
    data: GraphData, entities: Any, relations: Any, side: Side, before: Any, last: Any, splits: Any
) -> Int64s:
    past, owner = past_of(data, "history", splits), TAIL - SIDES[choice("side", side, SIDES)]
    asked = {"entities": given.ids_below("entities", entities, len(data.entities))}
    asked["before"] = dates(data, "before", before).positions
    if relations is not None:
        asked["relations"] = given.ids_below("relations", relations, len(data.relations))
    entities, before, relations = [*given.same_length(**asked), None][:3]
    most = 2**63 if last is None else integer("last", last, 0, 2**63)
    lists, during = [part.timeline(owner) for part in past.parts()], (past.since, past.until)
    with reporting_damage():
        return _adjacency.history(lists, entities, relations, before, during, most, thread_count())
