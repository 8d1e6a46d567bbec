"""What a reader gives to the pipeline: a table that yields blocks of labels, or of ids."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data.errors import Advice
from torchkg_data.kg.columns import Wanted, choose_columns, find_beside, named_columns, role_of
from torchkg_data.kg.facts import Times
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, Triples

# The heads, relations and tails of some rows, as three `large_string` arrays. The columns of the
# table's `beside` follow, in any form and unchecked.
Block = list[Any]
SHORT_BLOCK = 1024
SETTLE_THE_HEADER = (
    Advice("If it is a header, pass {}", header=True),
    Advice("If it is a triple, pass {}", header=False),
)
NAME_THE_ORDER = Advice("If the columns are not head, relation, tail, pass {}", columns=...)


class Table:
    """A table of labelled triples that is read a block at a time, and can be read again."""

    header: tuple[str, ...] | None = None  # The names of the three columns, once they are known.
    header_in_doubt = False  # The first row is taken for a triple, but may be a header.
    names: Sequence[Any] = range(3)  # The names of all the columns, or else their positions.
    chosen: tuple[int, ...] = (0, 1, 2)  # The positions of the head, relation and tail.
    decimal_mark: str | None = None  # A table has this if all its cells are text, even numbers.
    literals: int | None = None  # This many statements of RDF were left out.
    documents: Mapping[str, str] = {}  # Once RDF is read, this goes into the graph's `documents`.

    def __init__(self, name: str, roles: Roles, source: Source | None = None) -> None:
        self.name, self.roles, self.source = name, roles, source
        self.beside: dict[str | int, int] = {}  # The position of the column in each other role.

    def blocks(self, progress: bool) -> Iterator[Block]:
        raise NotImplementedError

    @property
    def wanted(self) -> Wanted:
        """The columns that were asked for as the head, relation and tail, if any were."""
        return self.roles.columns

    @property
    def is_edge_list(self) -> bool:
        """Whether no column holds relations. A block then has its heads in their place."""
        return self.chosen[HEAD] == self.chosen[RELATION]

    @property
    def order_is_settled(self) -> bool:
        """Whether the option `columns` or the names of the columns gave their roles."""
        roles = list(map(role_of, self.header or (None,) * 3))
        are_named = roles[RELATION] == RELATION or roles[::2] == [HEAD, TAIL]
        return bool(
            self.wanted or self.is_edge_list or are_named or named_columns(self.names, None)
        )

    @property
    def left_out(self) -> list[int]:
        """The positions of the columns that are not read."""
        read = {*self.chosen, *self.beside.values()}
        return [at for at in range(len(self.names)) if at not in read]

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Read the table again, and yield some of the columns that were left out, unchecked.

        The first block should be short, because it is often the only one that is wanted.
        """
        raise NotImplementedError

    def other_text(self, at: int) -> Iterator[Any]:
        """Yield the blocks of one column that was left out, as text."""
        return (any_as_text(block[0]) for block in self.other_blocks([at]))

    def place(self, row: int) -> str:
        """Name a row in a message. Rows count from 0, as they do in pandas."""
        return f"{self.name}, row {row}"

    @property
    def top(self) -> str:
        """The place of a fault that lies in no row."""
        return self.name

    def explain_range(self, triples: Triples, entities: int, relations: int) -> list[Advice]:
        """Say what may have put some of the table's ids out of range."""
        return [] if self.order_is_settled else [NAME_THE_ORDER]

    def choose(self, names: Sequence[Any]) -> tuple[int, ...]:
        """Return the positions of a block's columns, and keep the names."""
        self.roles = self.roles.fitted(names)
        self.beside = find_beside(self.name, names, self.roles.beside, self.wanted)
        taken = self.roles.taken(self.beside)
        chosen = choose_columns(self.name, names, self.header or self.wanted, taken)
        if all(isinstance(names[at], str) for at in chosen):
            self.header = tuple(names[at] for at in chosen)
        self.names, self.chosen = names, chosen
        return (*chosen, *self.beside.values())


class IdTable(Table):
    """A table that holds ids as numbers. A split has one such table."""

    most_rows: int | None = (
        None  # If this bound is known, the blocks need not be kept to be joined.
    )
    dtype: DTypeLike = np.int32  # This type holds every id of the graph.

    def id_blocks(self, progress: bool) -> Iterator[NDArray[Any]]:
        """Yield at least one array [N, 3] of heads, relations and tails, in any range."""
        raise NotImplementedError

    def explain_range(self, triples: Triples, entities: int, relations: int) -> list[Advice]:
        return []


class NumberedTable(NamedTuple):
    """A table that has been read, with the ids of its rows before any repeats are dropped."""

    table: Table
    split: str
    triples: Triples
    times: Times | None = None
    rows: NDArray[Any] | None = None  # If the ids are those of a sample, these are its rows.

    def at(self, rows: Any) -> "NumberedTable":
        """Return a slice, or a sample with these ascending rows."""
        times = None if self.times is None else self.times[rows]
        own = None if isinstance(rows, slice) else rows
        return self._replace(triples=self.triples[rows], times=times, rows=own)

    def rows_of(self, positions: NDArray[Any]) -> NDArray[Any]:
        """Turn positions in `triples` into rows of the table."""
        return positions if self.rows is None else self.rows[positions]

    def keys(self, entities: int, relations: int) -> NDArray[np.uint64]:
        """Return a number for each fact. Beyond 64 bits it wraps, and serves as a hash."""
        head, relation, tail = (
            self.triples[:, at].astype(np.uint64) for at in (HEAD, RELATION, TAIL)
        )
        keys = (head * np.uint64(relations | 1) + relation) * np.uint64(entities | 1) + tail
        if self.times is None:
            return keys
        return keys * np.uint64(0x9E3779B97F4A7C15) + self.times.view(np.uint64)
