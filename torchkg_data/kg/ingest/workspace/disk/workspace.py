"""The workspace on the disk. Whatever has a value for each row is made a part at a time."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated, joined_values
from torchkg_data.kg.index._adjacency import contains
from torchkg_data.kg.index.adjacency import Adjacency
from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.ingest.workspace.base import LabelEncoder, Shelf, Workspace
from torchkg_data.kg.ingest.workspace.disk import lists
from torchkg_data.kg.ingest.workspace.disk.answers import entity_index
from torchkg_data.kg.ingest.workspace.disk.encoding import SortingEncoder
from torchkg_data.kg.ingest.workspace.disk.labels import with_order
from torchkg_data.kg.ingest.workspace.disk.samples import sampled_tables
from torchkg_data.kg.ingest.workspace.disk.scratch import ArrowSpool, Scratch
from torchkg_data.kg.ingest.workspace.disk.selecting import selected
from torchkg_data.kg.triples import ENTITIES, HEAD, SPLITS, Triples, in_parts


class DiskWorkspace(Workspace):
    def __init__(self, scratch: Scratch) -> None:
        super().__init__(scratch.progress)
        self._scratch = scratch

    def label_encoder(self) -> LabelEncoder:
        return SortingEncoder(self._scratch)

    def shelf(self) -> Shelf:
        return ArrowSpool(self._scratch)

    def join(self, parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        return self._scratch.join(parts)

    def join_triples(
        self, parts: Iterable[NDArray[Any]], dtype: DTypeLike, most_rows: int | None
    ) -> Triples:
        return self.join(part.astype(dtype, copy=False) for part in parts)

    def join_values(self, parts: Iterable[Any]) -> Any:
        import pyarrow as pa

        chunks = self._scratch.join_values(parts)
        kinds = dict.fromkeys(chunk.type for chunk in chunks)
        kind = joined_values([pa.array([], own) for own in kinds]).type
        if len(kinds) > 1:
            chunks = self._scratch.join_values(chunk.cast(kind) for chunk in chunks)
        return pa.chunked_array(chunks, kind)

    def divided(self, facts: Facts, marks: NDArray[np.bool_]) -> tuple[Facts, Facts]:
        marked = selected(self._scratch, facts, marks.__getitem__)
        return marked, selected(self._scratch, facts, lambda part: ~marks[part])

    def sampled(self, tables: list[NumberedTable]) -> list[NumberedTable]:
        return sampled_tables(self._scratch, tables)

    def without_repeats(self, graph: GraphData) -> GraphData:
        return lists.without_repeats(self._scratch, graph)

    def sorted_facts(self, graph: GraphData) -> Iterator[list[NDArray[Any]]]:
        return lists.sorted_facts(self._scratch, "comparing repeats", graph, "train", HEAD)

    def shared_facts(self, graph: GraphData, split: str, others: Sequence[Facts]) -> Facts:
        found = [graph.facts(split).without_extra().take(np.empty(0, np.int64))]
        for facts in filter(None, others) if len(graph.splits[split]) else ():
            edges = [self._adjacency(graph, split, HEAD)]
            times = itertools.repeat(None) if facts.times is None else in_parts(facts.times)
            for triples, own in zip(in_parts(facts.triples), times, strict=False):
                are_shared = contains(edges, len(graph.relations), triples, own, thread_count())
                found.append(Facts(triples, own).take(are_shared))
        return concatenated(found)

    def add_indexes(self, graph: GraphData) -> None:
        """Give a finished graph each index that would otherwise be built in the memory."""
        for split, owner in itertools.product(SPLITS, ENTITIES):
            if len(graph.splits[split]):
                self._adjacency(graph, split, owner)
        if graph.times is not None:
            graph.time_orders["train"] = lists.time_order(self._scratch, graph)
            for owner in ENTITIES:
                offsets = graph.adjacencies["train", owner].offsets
                graph.timelines[owner] = lists.sorted_timeline(self._scratch, graph, owner, offsets)
        if ENTITIES not in graph.indexes:
            graph.indexes[ENTITIES] = entity_index(self._scratch, graph)
        graph.entities = with_order(self._scratch, graph.entities)

    def _adjacency(self, graph: GraphData, split: str, owner: int) -> Adjacency:
        if (split, owner) not in graph.adjacencies:
            graph.adjacencies[split, owner] = lists.sorted_lists(self._scratch, graph, split, owner)
        return graph.adjacencies[split, owner]
