"""The workspace of every load but `KnowledgeGraph.build`: plain arrays in the memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data._runtime import huge_pages
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated, joined_values, pair_ids
from torchkg_data.kg.index.answer_index import mark_repeats, without_repeats
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest.table import Block, NumberedTable
from torchkg_data.kg.ingest.workspace.base import LabelEncoder, Shelf, Workspace
from torchkg_data.kg.triples import ENTITIES, RELATION, Triples, first_rows, joined
from torchkg_data.vocabulary import Vocabulary

_GROUP_ROWS, _GROUP_BYTES = 1 << 21, 1 << 27


class MemoryWorkspace(Workspace):
    def label_encoder(self) -> LabelEncoder:
        return HashingEncoder()

    def shelf(self) -> Shelf:
        return _ListShelf()

    def join(self, parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(list(parts))

    def join_triples(
        self, parts: Iterable[NDArray[Any]], dtype: DTypeLike, most_rows: int | None
    ) -> Triples:
        if most_rows is None:
            return joined(list(parts))
        whole, rows = huge_pages.zeros((most_rows, 3), dtype), 0  # Untouched pages cost nothing.
        for part in parts:
            whole[rows : rows + len(part)] = part
            rows += len(part)
        return whole if rows == most_rows else first_rows(whole, rows)

    def join_values(self, parts: Iterable[Any]) -> Any:
        return joined_values(list(parts))

    def divided(self, facts: Facts, marks: NDArray[np.bool_]) -> tuple[Facts, Facts]:
        return facts.take(marks), facts.take(~marks)

    def sampled(self, tables: list[NumberedTable]) -> list[NumberedTable]:
        return tables

    def without_repeats(self, graph: GraphData) -> GraphData:
        distinct = without_repeats(graph.facts(), progress=self.progress)
        duplicates = graph.duplicates + len(graph.train) - len(distinct)
        return graph.with_facts({"train": distinct}, duplicates=duplicates)

    def sorted_facts(self, graph: GraphData) -> Iterator[list[NDArray[Any]]]:
        facts = graph.facts().without_extra()
        later = facts.take(mark_repeats(facts, progress=False).view(bool))
        own = facts.take(rows := np.flatnonzero(are_among(facts, later)))
        columns = [*own.triples.T, *([] if own.times is None else [own.times]), rows]
        order = np.lexsort(columns[::-1])
        yield [ids[order] for ids in columns]

    def shared_facts(self, graph: GraphData, split: str, others: Sequence[Facts]) -> Facts:
        facts = graph.facts(split).without_extra()
        if not any(others):
            return facts.take(np.empty(0, np.int64))
        return facts.take(are_among(facts, concatenated([own.without_extra() for own in others])))


class _ListShelf(list[Any]):
    def arrays(self) -> list[Any]:
        return self


class HashingEncoder(LabelEncoder):
    """Numbers the labels in the order in which they first come, a group of blocks at a time."""

    def __init__(self) -> None:
        import pyarrow as pa

        self.labels = [pa.array([], pa.large_string())] * 2
        self._parts: dict[str, list[NDArray[np.int32]]] = defaultdict(list)
        self._split, self._group, self._rows, self._bytes = "", list[Block](), 0, 0

    def add(self, split: str, block: Block, types: Sequence[Any]) -> None:
        if split != self._split:
            self._encode_group()
        self._split, self._rows = split, self._rows + len(block[0])
        self._group.append(block)
        self._bytes += sum(labels.nbytes for labels in block)
        # Every group hashes the known labels again, so it must outnumber them.
        is_heavy = self._bytes >= max(_GROUP_BYTES, 4 * self.labels[0].nbytes)
        if is_heavy or self._rows >= max(_GROUP_ROWS, len(self.labels[0])):
            self._encode_group()

    def _encode_group(self) -> None:
        import pyarrow as pa

        if not self._group:
            return
        triples = np.empty((self._rows, 3), np.int32)
        for kind, columns in enumerate((ENTITIES, (RELATION,))):
            chunks = [block[column] for column in columns for block in self._group]
            encoded = pa.chunked_array([self.labels[kind], *chunks]).dictionary_encode()
            ids = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
            triples[:, columns] = ids[len(self.labels[kind]) :].reshape(len(columns), -1).T
            self.labels[kind] = encoded.chunks[-1].dictionary
        self._parts[self._split].append(triples)
        self._group, self._rows, self._bytes = [], 0, 0

    def finish(self) -> dict[str, Triples]:
        self._encode_group()
        self._splits: dict[str, Triples] = {s: joined(parts) for s, parts in self._parts.items()}
        return self._splits

    def sorted_labels(self, of_relations: bool) -> Vocabulary | None:
        return None

    def split_by_types(self, codes: NDArray[Any], names: Any, needed: bool) -> Any:
        ends = [triples[:, column] for column in ENTITIES for triples in self._splits.values()]
        labels, types = np.concatenate(ends), np.empty(len(self.labels[0]), np.int32)
        types[labels] = codes
        if np.array_equal(types.take(labels), codes):  # No label has two types.
            return names.take(types)
        ids, labels, types = pair_ids(labels, codes)
        for end, own in zip(ends, np.split(ids, np.cumsum(list(map(len, ends)))), strict=False):
            end[:] = own
        self.labels[0] = self.labels[0].take(labels)
        return names.take(types)
