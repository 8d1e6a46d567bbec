"""What the stage `locate` finds, and the later stages work on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Extra
from torchkg_data.kg.ingest.options import LoadOptions
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import IdTable, Table
from torchkg_data.vocabulary import Vocabulary

Files = dict[str, str]  # The paths of files, by their names within a folder.
GROW = Advice("To give new labels the next ids, pass {}", grow=True)


class ProvenReading(DataError):
    """The input proves that it needs other options. A route that can pass them begins again."""

    @property
    def options(self) -> LoadOptions:
        return cast(LoadOptions, self.advice[0].arguments)


class IdMap(NamedTuple):
    """A numbering of the entities or of the relations."""

    name: str  # Messages use this.
    labels: Vocabulary
    source: Source | None = None  # This is the file that holds the map.
    place: Callable[[int], str] | None = None  # This names the line that has an id.
    unused: Sequence[int] = ()  # The file skips these ids, so their labels are placeholders.


Maps = tuple[IdMap | None, IdMap | None]  # For the entities, and for the relations.


class Folder(NamedTuple):
    """A folder whose files were picked by their names."""

    source: Source
    files: Mapping[str, Files]  # By split.


@dataclass(frozen=True)
class Contents:
    tables: Mapping[str, Sequence[Table]]  # By split.
    options: LoadOptions
    maps: Maps = (None, None)  # These come with the tables.
    # Whether the entities and the relations are ids. If this is None, the option `ids` decides.
    are_ids: tuple[bool, bool] | None = None
    kept: Maps = (None, None)  # The graph must have these ids.
    on_unknown: Advice = GROW  # This is the advice about a label that is not among them.
    earlier_extra: Extra = field(default_factory=dict)  # These columns give their names and types.
    negatives: Sequence["Contents"] = ()  # Each has one table of false triples.
    start: GraphData | None = None  # The rows join this graph.
    may_move_times: bool = False  # That graph's times may get new ids.
    unused_times: Any = None  # The graph has the times of this array too, although no row has.
    are_false: bool = False
    advice: Sequence[Advice] = ()  # Any fault in the tables ends with this.
    folder: Folder | None = None
    beside: Source | None = None  # This folder may have maps that name the rows' numbers.
    has_types: bool = False  # The labels of the map of entities have their types in them.
    candidates: dict[str, dict[str, Any]] = field(default_factory=dict)  # As in `GraphData`.
    saved: Source | None = None  # A saved graph is finished already, and has no tables.

    @property
    def every_table(self) -> list[Table]:
        return [table for own in self.tables.values() for table in own]

    @property
    def has_own_ids(self) -> bool:
        """Whether the graph comes numbered, so that no label of a row has to be looked up."""
        return all(isinstance(table, IdTable) for table in self.every_table)

    @property
    def sources(self) -> list[Source]:
        """The files that are read."""
        own = [table.source for table in self.every_table] + [m.source for m in self.maps if m]
        return [*filter(None, own), *(file for part in self.negatives for file in part.sources)]

    def with_ids_of(self, graph: GraphData) -> "Contents":
        entities = IdMap("the graph's entities", graph.entities)
        return replace(self, kept=(entities, IdMap("the graph's relations", graph.relations)))
