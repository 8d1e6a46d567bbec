"""The second stage: collects the blocks of all tables in arrays, within the workspace.

A label gets a provisional id here, which `number` replaces.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import any_as_text, as_arrow
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import EDGE, HEAD_TYPE, NAME_THE_COLUMNS, TAIL_TYPE, id_space
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.table import Block, IdTable, NumberedTable, Table
from torchkg_data.kg.ingest.workspace.base import LabelEncoder, Shelf, Workspace
from torchkg_data.kg.triples import ENTITIES, MAX_TRIPLES, RELATION, Triples, in_parts

Tables = Mapping[str, Sequence[Table]]


@dataclass
class Rows:
    """The rows of some tables. A row's number runs on from table to table, and split to split."""

    work: Workspace
    tables: list[NumberedTable]  # Each has rows, and its triples are a view of its split's.
    splits: dict[str, Triples]
    encoder: LabelEncoder | None = None  # This has the labels, unless the tables held ids.
    # For each role, each table's blocks of that column. An extra column is plain Arrow. Any other
    # has few distinct cells, and is dictionary-encoded text.
    cells: dict[str | int, dict[Table, list[Any]]] = field(default_factory=dict)

    def locate(self, row: int) -> tuple[Table, int]:
        for one in self.tables:
            if row < len(one.triples):
                return one.table, row
            row -= len(one.triples)
        raise IndexError(row)

    def first_with(self, marked: NDArray[np.bool_], of_relations: bool) -> tuple[Table, int, int]:
        """Return the table and the row of the first marked entity or relation, and its id."""
        for one in self.tables:
            first = 0
            for part in in_parts(one.triples):
                ids = part[:, [RELATION] if of_relations else ENTITIES]
                if (found := marked[ids]).any():
                    row, column = divmod(int(found.argmax()), ids.shape[1])
                    return one.table, first + row, int(ids[row, column])
                first += len(part)
        raise LookupError("no row has a marked id")

    def by_split(self, values: Any) -> dict[str, Any]:
        """Cut an array that has a value for each row."""
        ends = itertools.accumulate(map(len, self.splits.values()))
        pairs = zip(self.splits.items(), ends, strict=True)
        return {split: values[end - len(triples) : end] for (split, triples), end in pairs}

    def renumber(self, ids: NDArray[Any], of_relations: bool) -> None:
        """Replace each entity or relation i by `ids[i]`."""
        ids = ids.astype(np.int32)
        for part in itertools.chain(*map(in_parts, self.splits.values())):
            for column in [RELATION] if of_relations else ENTITIES:
                part[:, column] = ids.take(part[:, column])


def read(contents: Contents, work: Workspace) -> Rows:
    return (_read_ids if contents.has_own_ids else _read_labels)(contents.tables, work)


def _read_ids(tables: Tables, work: Workspace) -> Rows:
    splits, sizes = {}, {}
    for split, [table] in cast(Mapping[str, Sequence[IdTable]], tables).items():
        blocks = table.id_blocks(work.progress)
        splits[split] = work.join_triples(blocks, table.dtype, table.most_rows)
        sizes[cast(Table, table)] = _checked_size(split, len(splits[split]))
    return Rows(work, _numbered(tables, sizes, splits), splits)


def _read_labels(tables: Tables, work: Workspace) -> Rows:
    encoder, sizes = work.label_encoder(), defaultdict[Table, int](int)
    shelves: dict[str | int, Shelf] = defaultdict(work.shelf)
    owners: dict[str | int, list[Table]] = defaultdict(list)  # The table of each shelved block.
    for split, table, block in _blocks(tables, work.progress):
        cells = zip(table.beside, block[3:], strict=True)
        kept = {role: _kept_cells(role, values, table) for role, values in cells}
        for role, values in kept.items():
            shelves[role].append(values)
            owners[role].append(table)
        encoder.add(
            split, block[:3], [kept[role] for role in (HEAD_TYPE, TAIL_TYPE) if role in kept]
        )
        sizes[table] += len(block[0])
    for split, own in tables.items():
        _checked_size(split, sum(sizes[table] for table in own))
    splits = {split: np.empty((0, 3), np.int32) for split in tables} | encoder.finish()
    rows = Rows(work, _numbered(tables, sizes, splits), splits, encoder)
    for role, shelf in shelves.items():
        for table, values in zip(owners[role], shelf.arrays(), strict=True):
            rows.cells.setdefault(role, {}).setdefault(table, []).append(values)
    return rows


def _blocks(tables: Tables, progress: bool) -> Iterator[tuple[str, Table, Block]]:
    """Yield the blocks that have rows. Tables that have the same names must have one order."""
    first_with: dict[frozenset[str], Table] = {}
    for split, table in ((split, table) for split, own in tables.items() for table in own):
        for block in table.blocks(progress):
            if not len(block[0]):
                continue
            other = first_with.setdefault(frozenset(table.header), table) if table.header else table
            if other.header != table.header:
                problem = f"{table.name} has the columns {table.header}, but {other.name} has"
                raise DataError(f"{problem} them in the order {other.header}", NAME_THE_COLUMNS)
            yield split, table, _with_implied_columns(table, block)


def _with_implied_columns(table: Table, block: Block) -> Block:
    """Put in an edge list's relation, and the types that the names of the ends' columns give."""
    import pyarrow as pa

    implied = {RELATION: EDGE} if table.is_edge_list else {}
    for number, (role, at) in enumerate(table.beside.items(), 3):
        if role in (HEAD_TYPE, TAIL_TYPE) and at in table.chosen:
            if not isinstance(name := table.names[at], str):
                raise DataError(f"{table.name}: column {at} has no name to give as its type")
            implied[number] = id_space(name) or name.strip(": ")
    return [
        pa.repeat(pa.scalar(implied[at], pa.large_string()), len(block[0]))
        if at in implied
        else own
        for at, own in enumerate(block)
    ]


def _checked_size(split: str, size: int) -> int:
    if size > MAX_TRIPLES:
        raise DataError(f"{split} has {size:,} rows, and a split can have {MAX_TRIPLES:,}")
    return size


def _numbered(
    tables: Tables, sizes: Mapping[Table, int], splits: Mapping[str, Triples]
) -> list[NumberedTable]:
    return [
        NumberedTable(table, split, splits[split][end - sizes[table] : end])
        for split, own in tables.items()
        for table, end in zip(own, itertools.accumulate(map(sizes.__getitem__, own)), strict=True)
        if sizes[table]
    ]


def _kept_cells(role: str | int, values: Any, table: Table) -> Any:
    import pyarrow as pa

    array = as_arrow(values, f"{table.name}: the column {table.names[table.beside[role]]!r}")
    if isinstance(role, int):
        if array is None:
            problem = "has values of several types. Make them all numbers, or all text"
            raise DataError(
                f"{table.name}: the column {table.names[table.beside[role]]!r} {problem}"
            )
        return array
    if array is None or pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        array = any_as_text(values)
    # Only the distinct cells are turned into text.
    encoded = array.dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary
    if pa.types.is_floating(distinct.type):  # Arrow would write a large whole number as 1e+15.
        distinct = ["" if v is None or v != v else f"{v:.17g}" for v in distinct.to_pylist()]
    return pa.DictionaryArray.from_arrays(encoded.indices, any_as_text(distinct))
