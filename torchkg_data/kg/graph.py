"""A knowledge graph: its triples, its labels, and the indexes that samplers share."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np

from torchkg_data._arguments import choice, flag, integer, seed_value
from torchkg_data._io import opening, pages
from torchkg_data._io.opening import PathLike
from torchkg_data._io.report import Summary
from torchkg_data.errors import DataError
from torchkg_data.kg import preparing, summary
from torchkg_data.kg.files import contents, reading, stored
from torchkg_data.kg.files.dialect import TableOptions
from torchkg_data.kg.files.parts import Parts
from torchkg_data.kg.index import AnswerIndex, build_index, without_repeats
from torchkg_data.kg.labels import Labels
from torchkg_data.kg.triples import (
    ENTITIES,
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
        train, valid, test: Arrays, tensors, lists or tables [N, 3] of integers. They are copied.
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
        if isinstance(train, (str, os.PathLike)):
            raise TypeError(
                "KnowledgeGraph takes triples. To read a file, call KnowledgeGraph.load"
            )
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
        self._adopt(Parts(splits, Labels(entity_count), Labels(relation_count)), progress)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        columns: Sequence[str] | Sequence[int] | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        quoted: bool | None = None,
        skip_rows: int = 0,
        encoding: str | None = None,
        verify: bool = False,
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """Read a saved graph, an OpenKE folder, a table of labelled triples, or a folder of those.

        The layout is detected. Where it cannot be, a DataError names the argument that settles it.

        Args:
            columns: The names or positions of a table's head, relation and tail.
            quoted: Whether a pair of quotes encloses a field, rather than being text.
            skip_rows: Lines to pass over at the top of each table.
            verify: Read all of a saved graph, and check its checksums.
        """
        options = TableOptions(columns, delimiter, header, quoted, skip_rows)
        source = opening.location(path)
        listing = opening.files_in(source)
        if listing is None and stored.is_stored(source, reading.head_of(source)):
            return _open_saved(
                cls, opening.absolute(source), None, flag("verify", verify), progress
            )
        parts = reading.read_parts(source, listing, options, encoding, progress)
        return cls._from_parts(parts, progress=progress)

    @classmethod
    def from_labelled(
        cls,
        train: Any,
        valid: Any = None,
        test: Any = None,
        *,
        columns: Sequence[str] | Sequence[int] | None = None,
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """From rows, arrays, or pandas or Arrow tables of labels. Ids follow their sorted order.

        Example:
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> kg.train.tolist(), list(kg.entities)
            ([[1, 0, 0]], ['France', 'Paris'])
        """
        from torchkg_data.kg.files.numbering import number_labels
        from torchkg_data.kg.files.tables import MemoryTable

        wanted = TableOptions(columns).columns
        tables = {
            split: [MemoryTable(split, [] if table is None else table, wanted)]
            for split, table in zip(SPLITS, (train, valid, test), strict=True)
        }
        return cls._from_parts(number_labels(tables, progress=progress), progress=progress)

    @classmethod
    def _from_parts(cls, parts: Parts, *, progress: bool) -> "KnowledgeGraph":
        """From checked arrays that nobody else changes, without a copy."""
        graph = cls.__new__(cls)
        graph._adopt(parts, progress)
        return graph

    def _adopt(self, parts: Parts, progress: bool) -> None:
        rows = len(parts.splits["train"])
        train = parts.splits["train"] = without_repeats(parts.splits["train"], progress=progress)
        self._become(contents.Contents(parts, {}, {}, rows - len(train), False))

    def _become(self, given: contents.Contents) -> None:
        (splits, self._entities, self._relations), self._indexes, self._digests = given[:3]
        self._duplicates, self._has_inverses = given[3:]
        absent = np.empty((0, 3), splits["train"].dtype)
        self._splits = {name: read_only(splits.get(name, absent)) for name in SPLITS}
        self._mapped: tuple[str, str] | None = None  # the file and its fingerprint
        self._in_range = True

    def _derived(self, parts: Parts, *, has_inverses: bool = False) -> "KnowledgeGraph":
        """From parts whose training triples are distinct."""
        graph = KnowledgeGraph.__new__(KnowledgeGraph)
        graph._become(contents.Contents(parts, {}, {}, self._duplicates, has_inverses))
        return graph

    def _require_sound(self) -> None:
        """A mapped file's ids are checked once something outside the sampler relies on them."""
        self._require_int32()
        if not self._in_range:
            for name, triples in self._splits.items():
                where = f"the saved graph is damaged: {name}"
                check_range(where, triples, self.num_entities, self.num_relations)
            self._in_range = True

    def _parts(self) -> Parts:
        self._require_sound()
        return Parts(dict(self._splits), self._entities, self._relations)

    def split(self, valid: float = 0.1, test: float = 0.1, *, seed: int = 0) -> "KnowledgeGraph":
        """A graph with some training triples held out, and every entity and relation left in train.

        `valid` and `test` are shares, or as integers numbers of triples.
        """
        if self._has_inverses or preparing.names_inverses(self.relations):
            raise ValueError(
                "split before with_inverses: a held-out triple's inverse would leak it"
            )
        self._warn_of_inverses("a held-out triple's inverse will leak it")
        asked = {"valid": valid, "test": test}
        return self._derived(preparing.split(self._parts(), asked, seed_value(seed)))

    def with_inverses(self) -> "KnowledgeGraph":
        """A graph whose train has (t, r + num_relations, h) too, for each (h, r, t) of train."""
        if self._has_inverses:
            raise ValueError("the graph has its inverse relations already")
        self._warn_of_inverses("they are added again")
        return self._derived(preparing.with_inverses(self._parts()), has_inverses=True)

    def _warn_of_inverses(self, harm: str) -> None:
        if preparing.ends_with_inverses(self._parts()):
            warnings.warn(f"half of train is the inverses of the rest, so {harm}", stacklevel=3)

    def save(self, path: PathLike, *, progress: bool = True) -> None:
        """Write one file that `load` memory-maps: triples, labels and the sampler's index."""
        if opening.location(path).lower().endswith((".csv", ".tsv", ".txt", ".parquet")):
            raise ValueError(
                f"save writes a binary file, and {path} is named as a table. Use export"
            )
        parts = self._parts()
        self._index(ENTITIES, progress=progress)
        digests = {split: self._digest(split) for split in SPLITS}
        whole = contents.Contents(
            parts, self._indexes, digests, self._duplicates, self._has_inverses
        )
        contents.save(opening.location(path), whole, progress)

    def export(
        self, path: PathLike, format: Literal["openke", "tsv"], *, progress: bool = True
    ) -> None:
        """Write a new folder that loads with the same ids; or one table, to a .tsv or .txt."""
        from torchkg_data.kg.files.export import export

        choice("format", format, ("openke", "tsv"))
        export(self._parts(), opening.location(path), format, progress)

    def summary(self) -> Summary:
        """Sizes, degrees, kinds of relation and leaks: a dict that prints as tables."""
        parts, index = self._parts(), self._index(ENTITIES, progress=True)
        return Summary(summary.summarise(parts, index, self._duplicates))

    def plot_degrees(self, ax: Any = None) -> Any:
        """How many entities have each degree, on matplotlib axes, which it returns."""
        return summary.plot_degrees(self._parts(), ax)

    def plot_relations(self, ax: Any = None, *, most: int = 20) -> Any:
        """The commonest relations' numbers of triples, on matplotlib axes, which it returns."""
        return summary.plot_relations(self._parts(), ax, integer("most", most, 1))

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

    @property
    def num_unseen_entities(self) -> int:
        """How many entities are in valid or test, but not in train."""
        parts = self._parts()
        return summary.unseen_entities(parts, summary.degrees(parts))

    def _require_int32(self) -> None:
        if max(self.num_entities, self.num_relations) > MAX_IDS:
            raise ValueError(
                f"this takes at most {MAX_IDS:,} entities and relations, and the graph has "
                f"{self.num_entities:,} and {self.num_relations:,}. Number the ids from 0 "
                "without gaps"
            )

    def _index(self, columns: tuple[int, ...], *, progress: bool) -> AnswerIndex:
        """The training triples' index for `columns`, built on first use."""
        if columns not in self._indexes:
            self._indexes[columns] = build_index(
                self._parts().splits["train"],
                columns,
                self.num_entities,
                self.num_relations,
                progress=progress,
            )
        return self._indexes[columns]

    def _digest(self, split: str) -> str:
        if split not in self._digests:
            digest, ids = hashlib.sha256(), self._splits[split].ravel()
            # In parts, between which an interrupt is noticed.
            for at in range(0, len(ids), 1 << 24):
                digest.update(ids[at : at + (1 << 24)].data)
            self._digests[split] = digest.hexdigest()[:16]
        return self._digests[split]

    def _fingerprint(self, split: str = "train") -> str:
        return (
            f"{len(self._splits[split])} triples, {self.num_entities} entities, "
            f"{self.num_relations} relations, sha256 {self._digest(split)}"
        )

    def _describe(self, triple: Triples) -> str:
        """A triple for a message: its ids, and its labels if it has any."""
        self._require_sound()
        head, relation, tail = ids = tuple(triple.tolist())
        labels = (
            self.entities.label(head),
            self.relations.label(relation),
            self.entities.label(tail),
        )
        return f"{ids}" if labels == tuple(map(str, ids)) else f"{ids}, that is {labels}"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self._mapped is None:
            return super().__reduce_ex__(protocol)
        return _open_saved, (type(self), *self._mapped)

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

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _open_saved(
    kind: type[KnowledgeGraph],
    path: str,
    expected: str | None,
    verify: bool = False,
    progress: bool = False,
) -> KnowledgeGraph:
    found, fingerprint = contents.load(path, verify=verify, progress=progress)
    if expected not in (None, fingerprint):
        raise DataError(f"{path} has been replaced by another graph since this one was loaded")
    graph = kind.__new__(kind)
    graph._become(found)
    graph._in_range = False
    graph._mapped = None if opening.is_url(path) else (path, fingerprint)
    return graph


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
