"""A knowledge graph: its triples, its labels, and the indexes that samplers share."""

import hashlib
import os
from typing import Any

import numpy as np

from torchkg_data._arguments import integer
from torchkg_data._io import pages
from torchkg_data.errors import DataError
from torchkg_data.kg.index import AnswerIndex, build_index, without_repeats
from torchkg_data.kg.labels import Labels
from torchkg_data.kg.openke_files import read_openke_folder
from torchkg_data.kg.triples import (
    MAX_IDS,
    SPLITS,
    Triples,
    as_triples,
    check_range,
    largest_ids,
    read_only,
)


class KnowledgeGraph:
    """Triples of (head, relation, tail) ids, in a training split and optionally two more.

    Args:
        train, valid, test: Arrays, tensors or lists [N, 3] of any integer type. They are copied.
            Repeated training triples are dropped, and counted in `num_duplicates`.
        num_entities, num_relations: By default, one more than the largest id in any split.
        progress: Whether work that takes over a second shows a progress bar.

    Example:
        >>> KnowledgeGraph([[0, 0, 1], [1, 0, 2], [0, 0, 1]])
        KnowledgeGraph(3 entities, 1 relations, train=2, valid=0, test=0, duplicates=1)
    """

    def __init__(
        self,
        train: Any,
        valid: Any = None,
        test: Any = None,
        num_entities: int | None = None,
        num_relations: int | None = None,
        *,
        progress: bool = True,
    ) -> None:
        given = dict(zip(SPLITS, map(as_triples, SPLITS, (train, valid, test)), strict=True))
        if not len(given["train"]):
            raise DataError("there are no training triples")
        heads, relations, tails = zip(*map(largest_ids, given.values()), strict=True)
        entity_count = _id_count("num_entities", num_entities, max(heads + tails))
        relation_count = _id_count("num_relations", num_relations, max(relations))
        for name, triples in given.items():
            check_range(name, triples, entity_count, relation_count)
        dtype: Any = np.int32 if max(heads + relations + tails) <= MAX_IDS else np.int64
        splits = {name: pages.zeros(triples.shape, dtype) for name, triples in given.items()}
        for name, triples in given.items():
            splits[name][:] = triples
        self._adopt(splits, Labels(entity_count), Labels(relation_count), progress)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, encoding: str | None = None, progress: bool = True
    ) -> "KnowledgeGraph":
        """Read an OpenKE folder. Raises DataError, with the file and line, for bad content."""
        parts = read_openke_folder(os.fsdecode(path), encoding=encoding, progress=progress)
        return cls._from_parts(*parts, progress=progress)

    @classmethod
    def _from_parts(
        cls, splits: dict[str, Triples], entities: Labels, relations: Labels, *, progress: bool
    ) -> "KnowledgeGraph":
        """From checked arrays that nobody else holds, without a copy."""
        graph = cls.__new__(cls)
        graph._adopt(splits, entities, relations, progress)
        return graph

    def _adopt(
        self, splits: dict[str, Triples], entities: Labels, relations: Labels, progress: bool
    ) -> None:
        rows = len(splits["train"])
        splits["train"] = without_repeats(splits["train"], progress=progress)
        absent = np.empty((0, 3), splits["train"].dtype)
        self._splits = {name: read_only(splits.get(name, absent)) for name in SPLITS}
        self._entities, self._relations = entities, relations
        self._duplicates = rows - len(self.train)
        self._indexes: dict[tuple[int, ...], AnswerIndex] = {}
        self._digests: dict[str, str] = {}

    def _with_splits(self, **splits: Triples) -> "KnowledgeGraph":
        """The same labels, with some splits replaced by checked arrays."""
        parts = {**self._splits, **splits}
        return KnowledgeGraph._from_parts(parts, self.entities, self.relations, progress=True)

    @property
    def train(self) -> Triples:
        """The distinct training triples, a read-only array [N, 3], in input order."""
        return self._splits["train"]

    @property
    def valid(self) -> Triples:
        """The validation triples as they were given; [0, 3] if there are none."""
        return self._splits["valid"]

    @property
    def test(self) -> Triples:
        """The test triples as they were given; [0, 3] if there are none."""
        return self._splits["test"]

    @property
    def entities(self) -> Labels:
        return self._entities

    @property
    def relations(self) -> Labels:
        return self._relations

    @property
    def num_entities(self) -> int:
        return len(self._entities)

    @property
    def num_relations(self) -> int:
        return len(self._relations)

    @property
    def num_duplicates(self) -> int:
        """How many repeated training triples were dropped."""
        return self._duplicates

    def _require_int32(self) -> None:
        if max(self.num_entities, self.num_relations) > MAX_IDS:
            raise ValueError(
                f"sampling takes at most {MAX_IDS:,} entities and relations, and the graph has "
                f"{self.num_entities:,} and {self.num_relations:,}. Number the ids from 0 "
                "without gaps"
            )

    def _index(self, columns: tuple[int, ...], *, progress: bool) -> AnswerIndex:
        """The training triples' index for `columns`, built on first use."""
        if columns not in self._indexes:
            self._indexes[columns] = build_index(
                self.train, columns, self.num_entities, self.num_relations, progress=progress
            )
        return self._indexes[columns]

    def _fingerprint(self, split: str = "train") -> str:
        if split not in self._digests:
            self._digests[split] = hashlib.sha256(self._splits[split].ravel().data).hexdigest()[:16]
        return (
            f"{len(self._splits[split])} triples, {self.num_entities} entities, "
            f"{self.num_relations} relations, sha256 {self._digests[split]}"
        )

    def _describe(self, triple: Triples) -> str:
        """A triple for a message: its ids, and its labels if it has any."""
        head, relation, tail = ids = tuple(triple.tolist())
        labels = (
            self.entities.label(head),
            self.relations.label(relation),
            self.entities.label(tail),
        )
        return f"{ids}" if labels == tuple(map(str, ids)) else f"{ids}, that is {labels}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._splits = {name: read_only(triples) for name, triples in self._splits.items()}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(triples):,}" for name, triples in self._splits.items())
        duplicates = f", duplicates={self._duplicates:,}" if self._duplicates else ""
        return (
            f"KnowledgeGraph({self.num_entities:,} entities, {self.num_relations:,} relations, "
            f"{sizes}{duplicates})"
        )


def require_graph(kg: object) -> KnowledgeGraph:
    if not isinstance(kg, KnowledgeGraph):
        raise TypeError(
            f"expected a KnowledgeGraph, not {type(kg).__name__}: make one with "
            "KnowledgeGraph(triples) or KnowledgeGraph.load(path)"
        )
    return kg


def _id_count(name: str, given: int | None, largest: int) -> int:
    limit = 2**63 - 1
    return min(max(largest + 1, 1), limit) if given is None else integer(name, given, 1, limit)
