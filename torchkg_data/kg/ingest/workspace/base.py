"""The operations whose cost grows with the rows, which each workspace does in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.table import Block, NumberedTable
from torchkg_data.kg.triples import Triples
from torchkg_data.vocabulary import Vocabulary


class LabelEncoder(ABC):
    """Takes blocks of labels, and gives each distinct label a provisional id."""

    labels: list[Any]  # After `finish`, the entities and the relations by id, as Arrow arrays.

    @abstractmethod
    def add(self, split: str, block: Block, types: Sequence[Any]) -> None:
        """Take three columns, and any types of the heads and the tails. Splits come in turn."""

    @abstractmethod
    def finish(self) -> dict[str, Triples]:
        """Return the rows of each split that has any."""

    @abstractmethod
    def sorted_labels(self, of_relations: bool) -> Vocabulary | None:
        """Return the labels, if the provisional ids follow their sorted order already."""

    @abstractmethod
    def split_by_types(self, codes: NDArray[Any], names: Any, needed: bool) -> Any:
        """Make each (type, label) pair an entity of its own, and return each entity's type.

        `codes` has a position in `names` for each head, and then for each tail. If the types are
        not `needed` to find the ids, an encoder that has `sorted_labels` may return None.
        """


class Shelf(Protocol):
    """Keeps Arrow arrays until all have come."""

    def append(self, values: Any, /) -> None: ...
    def arrays(self) -> list[Any]: ...


class Workspace(ABC):
    def __init__(self, progress: bool) -> None:
        self.progress = progress

    @abstractmethod
    def label_encoder(self) -> LabelEncoder: ...

    @abstractmethod
    def shelf(self) -> Shelf: ...

    @abstractmethod
    def join(self, parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Do as `np.concatenate` does."""

    @abstractmethod
    def join_triples(
        self, parts: Iterable[NDArray[Any]], dtype: DTypeLike, most_rows: int | None
    ) -> Triples:
        """Copy arrays [N, 3] end to end, without holding any row twice."""

    @abstractmethod
    def join_values(self, parts: Iterable[Any]) -> Any:
        """Join Arrow arrays in a type that holds them all, or raise one of Arrow's errors."""

    @abstractmethod
    def divided(self, facts: Facts, marks: NDArray[np.bool_]) -> tuple[Facts, Facts]:
        """Return the marked facts, and the others."""

    @abstractmethod
    def sampled(self, tables: list[NumberedTable]) -> list[NumberedTable]:
        """Return the tables, or samples of them, for work that needs memory for each row."""

    @abstractmethod
    def without_repeats(self, graph: GraphData) -> GraphData:
        """Keep the first copy of each training fact, and count the others."""

    @abstractmethod
    def sorted_facts(self, graph: GraphData) -> Iterator[list[NDArray[Any]]]:
        """Yield parts of train's columns of ids and of its row numbers, sorted by all of those.

        A fact that has only one row may be left out.
        """

    @abstractmethod
    def shared_facts(self, graph: GraphData, split: str, others: Sequence[Facts]) -> Facts:
        """Return, in any order and without extra columns, the `others` that a split has too."""
