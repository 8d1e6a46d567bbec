"""The arrays of a graph, which the pipeline, the samplers and `KnowledgeGraph` all share."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError
from torchkg_data.kg.entity_types import EntityTypes
from torchkg_data.kg.facts import Extra, Facts, Times
from torchkg_data.kg.index.adjacency import Adjacency, Timeline, build_adjacency, build_timeline
from torchkg_data.kg.index.answer_index import AnswerIndex, build_index, id_counts
from torchkg_data.kg.index.time_order import TimeOrder
from torchkg_data.kg.label_columns import KINDS, padded
from torchkg_data.kg.triples import ENTITIES, MAX_IDS, SPLITS, Triples, check_range, read_only
from torchkg_data.vocabulary import Vocabulary, first_repeat

_DAMAGED = "the saved graph is damaged"
# These fields are worked out from the rows, so a graph of other rows begins without them.
_DERIVED = (
    *("indexes", "adjacencies", "timelines", "time_orders", "held_out_parts"),
    *("digests", "mapped_file", "came_from_with_inverses"),
)


@dataclass(eq=False)
class GraphData:
    """The splits and the labels of a graph, with indexes and digests that are made on first use.

    Once a graph is finished, its arrays are read-only. A training fact then has several rows only
    if their extra values differ, and `repeats="keep"` was asked for.
    """

    splits: dict[str, Triples]
    entities: Vocabulary
    relations: Vocabulary
    duplicates: int = 0  # This many repeated training triples were dropped.
    has_inverses: bool = False
    indexes: dict[tuple[int, ...], AnswerIndex] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    ids_checked: bool = True  # The ids of a saved graph are not read until something needs them.
    mapped_file: tuple[str, str] | None = None  # These are the path and the file's fingerprint.
    times: NDArray[Any] | None = None  # The distinct times, in order.
    time_ids: dict[str, Times] = field(default_factory=dict)  # By split, like the next three.
    extra: dict[str, Extra] = field(default_factory=dict)
    negatives: dict[str, Facts] = field(default_factory=dict)
    candidates: dict[str, dict[str, NDArray[np.int32]]] = field(default_factory=dict)  # By side.
    types: EntityTypes | None = None
    literals: int | None = None  # This many statements of RDF were left out.
    documents: Mapping[str, str] | None = None  # See ingest/readers/rdf/blank_nodes.py.
    layout: dict[str, Any] | None = None  # See ingest/layout.py.
    adjacencies: dict[tuple[str, int], Adjacency] = field(default_factory=dict)
    timelines: dict[int, Timeline] = field(default_factory=dict)  # Those of train, by owner.
    time_orders: dict[str, TimeOrder] = field(default_factory=dict)
    # See graph/past.py and inverses.py for these two.
    held_out_parts: dict[tuple[str, ...], tuple["GraphData", NDArray[np.int64]]] = field(
        default_factory=dict
    )
    came_from_with_inverses: bool | None = None
    # The columns of the "entity" and of the "relation", by id.
    label_columns: dict[str, Extra] = field(default_factory=dict)

    def __post_init__(self) -> None:
        absent = np.empty((0, 3), next(iter(self.splits.values())).dtype)
        self.splits = {name: self.splits.get(name, absent) for name in SPLITS}
        if self.times is not None:
            self.time_ids = {
                name: self.time_ids.get(name, np.empty(0, np.int64)) for name in SPLITS
            }
        self.label_columns = {
            kind: padded(self.label_columns.get(kind, {}), len(self.labels_of(kind)))
            for kind in KINDS
        }
        no_rows = {name: values[:0] for name, values in self.extra.get("train", {}).items()}
        self.extra = {name: self.extra.get(name, no_rows) for name in SPLITS}

    def frozen(self) -> "GraphData":
        """Make the arrays that users can reach read-only, and return this object."""
        self.splits = {name: read_only(rows) for name, rows in self.splits.items()}
        self.time_ids = {name: read_only(ids) for name, ids in self.time_ids.items()}
        self.times = None if self.times is None else read_only(self.times)
        self.types = self.types and self.types._replace(ids=read_only(self.types.ids))
        return self

    def facts(self, split: str = "train") -> Facts:
        return Facts(self.splits[split], self.time_ids.get(split), self.extra[split])

    def with_facts(self, facts: Mapping[str, Facts], **changes: Any) -> "GraphData":
        """Return a graph in which some splits, and any fields in `changes`, are replaced."""
        whole = {split: self.facts(split) for split in SPLITS} | dict(facts)
        kept = {
            own.name: getattr(self, own.name) for own in fields(self) if own.name not in _DERIVED
        }
        rows: dict[str, Any] = {
            "splits": {split: own.triples for split, own in whole.items()},
            "time_ids": {split: own.times for split, own in whole.items() if own.times is not None},
            "extra": {split: own.extra for split, own in whole.items() if own.extra},
        }
        return GraphData(**kept | rows | changes)

    def labels_of(self, kind: str) -> Vocabulary:
        return self.entities if kind == "entity" else self.relations

    def with_label_columns(self, columns: dict[str, Extra]) -> "GraphData":
        """Return a graph with the same rows, which shares the indexes of this one."""
        kept = {own.name: getattr(self, own.name) for own in fields(self)}
        kept.update(label_columns=columns, mapped_file=None)
        return GraphData(**kept)

    def label_column(self, kind: str, name: str) -> Any:
        if name not in (columns := self.label_columns[kind]):
            raise KeyError(
                f"the graph has the {kind} columns {list(columns)}, and no {name!r}. Add it with "
                f"with_{kind}_columns"
            )
        if not self.ids_checked:
            _validate(name, columns[name])
        return columns[name]

    @property
    def whole(self) -> "GraphData":
        """The graph of which this is the past, or else this graph."""
        return self

    @property
    def has_columns(self) -> bool:
        """Whether a row has more than its triple: a time, types or an extra column."""
        return self.times is not None or self.types is not None or bool(self.extra["train"])

    @property
    def train(self) -> Triples:
        return self.splits["train"]

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of entities and of relations."""
        return len(self.entities), len(self.relations)

    def require_int32(self) -> None:
        if max(self.sizes) > MAX_IDS:
            raise ValueError(
                f"at most {MAX_IDS:,} entities and relations can be used, and the graph has "
                f"{self.sizes[0]:,} and {self.sizes[1]:,}. Number the ids from 0 without gaps"
            )
        if self.times is not None and len(self.times) > MAX_IDS:
            raise ValueError(f"at most {MAX_IDS:,} distinct times can be used. Round the times")

    def require_distinct_labels(self) -> None:
        for kind, labels in (("entities", self.entities), ("relations", self.relations)):
            if (label := first_repeat(labels)) is not None:
                raise DataError(
                    f"two {kind} have one label, {label!r}, so a table would merge them"
                )

    def checked(self, *splits: str) -> "GraphData":
        """Check the ids of these splits, or of all, and return this object.

        The sampler and the adjacency lists check their own, so they never read a whole mapped file.
        """
        self.require_int32()
        if not self.ids_checked:
            for split in splits or SPLITS:
                for facts in filter(None, (self.facts(split), self.negatives.get(split))):
                    self._check(split, facts)
            if self.types and not 0 <= self.types.ids.min() <= self.types.ids.max() < len(
                self.types.names
            ):
                raise DataError(f"{_DAMAGED}: the id of a type is out of range")
            for columns in () if splits else self.label_columns.values():
                for name, values in columns.items():
                    _validate(name, values)
            self.ids_checked = not splits
        return self

    def _check(self, split: str, facts: Facts) -> None:
        check_range(f"{_DAMAGED}: {split}", facts.triples, *self.sizes)
        count = 0 if self.times is None else len(self.times)
        if facts.times is not None and not 0 <= facts.times.min() <= facts.times.max() < count:
            raise DataError(f"{_DAMAGED}: the id of a time is out of range")
        for name, values in facts.extra.items():
            _validate(name, values)

    def index(self, columns: tuple[int, ...], *, progress: bool) -> AnswerIndex:
        """Return the index of the training triples' answers in `columns`."""
        if columns not in self.indexes:
            train = self.checked().facts()
            self.indexes[columns] = build_index(train, columns, *self.sizes, progress=progress)
        return self.indexes[columns]

    def adjacency(self, split: str, owner: int, *, progress: bool = True) -> Adjacency:
        """Return the facts of a split that has some, listed by their heads or by their tails."""
        if (split, owner) not in self.adjacencies:
            facts, entities = self.checked(split).facts(split), len(self.entities)
            lists = build_adjacency(facts, owner, entities, progress=progress)
            self.adjacencies[split, owner] = lists
        return self.adjacencies[split, owner]

    def lists(self, splits: Sequence[str], owner: int, *, progress: bool = True) -> list[Adjacency]:
        """Return the lists in which the facts and the answers of some splits are looked up."""
        filled = (split for split in splits if len(self.splits[split]))
        return [self.adjacency(split, owner, progress=progress) for split in filled]

    def timeline(self, owner: int, *, progress: bool = True) -> Timeline:
        """Return the dated facts of train, listed by their heads or tails in the order of time."""
        if owner not in self.timelines:
            facts, entities = self.checked("train").facts(), len(self.entities)
            self.timelines[owner] = build_timeline(facts, owner, entities, progress=progress)
        return self.timelines[owner]

    def time_order(self, split: str = "train") -> TimeOrder:
        if split not in self.time_orders:
            self.time_orders[split] = TimeOrder.of(self.checked(split).time_ids[split])
        return self.time_orders[split]

    def degrees(self) -> NDArray[np.int64]:
        """Count how often each entity is a head or a tail in train."""
        return id_counts(self.checked().train, ENTITIES, len(self.entities))

    def digest(self, split: str) -> str:
        if split not in self.digests:
            digest = hashlib.sha256()
            for ids in (self.splits[split].ravel(), self.time_ids.get(split, np.empty(0))):
                # An interrupt is noticed only between two calls, so an array is hashed in parts.
                for at in range(0, len(ids), 1 << 24):
                    digest.update(ids[at : at + (1 << 24)].data)
            self.digests[split] = digest.hexdigest()[:16]
        return self.digests[split]

    def fingerprint(self, split: str = "train") -> str:
        """Describe a split for a checkpoint. Released checkpoints hold this very text."""
        return (
            f"{len(self.splits[split])} triples, {len(self.entities)} entities, "
            f"{len(self.relations)} relations, sha256 {self.digest(split)}"
        )

    def describe(self, triple: Triples) -> str:
        """Show a triple in a message by its ids, and by its labels if it has any."""
        ids = tuple(triple.tolist())
        vocabularies = (self.checked().entities, self.relations, self.entities)
        labels = tuple(map(Vocabulary.label, vocabularies, ids))
        return f"{ids}" if labels == tuple(map(str, ids)) else f"{ids}, that is {labels}"


def _validate(name: str, values: Any) -> None:
    try:
        values.validate(full=True)
    except (ValueError, IndexError) as error:
        raise DataError(f"{_DAMAGED}: the column {name!r} cannot be read ({error})") from None
