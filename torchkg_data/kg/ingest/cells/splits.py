"""Reads a column that says which split each row belongs to."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data.errors import Advice
from torchkg_data.kg.columns import words_of
from torchkg_data.kg.ingest.cells.codes import cell_error
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.ingest.table import NumberedTable, Table
from torchkg_data.kg.triples import SPLIT_WORDS, in_parts

_NAMES = {"split", "set", "subset", "partition", "fold", "stage"}
_WORDS = [re.compile(f"({words})([_ -]?set)?", re.IGNORECASE) for words in SPLIT_WORDS.values()]
_ROLE = "split"


def read_splits(rows: Rows, grows: bool) -> NDArray[np.int8] | None:
    """Return a position in `SPLITS` for each row of train's tables, if a column holds some out.

    A table without any training row is the whole of a new graph, unless a graph `grows` by it.
    """
    tables = [one for one in rows.tables if one.split == "train"]
    columns = {one.table: at for one in tables if (at := _column(one.table)) is not None}
    if not columns:
        return None
    codes = rows.work.join(part for one in tables for part in _codes(one, columns.get(one.table)))
    found = {code for part in in_parts(codes) for code in np.flatnonzero(np.bincount(part + 1)) - 1}
    if -1 in found:
        table, row = rows.locate(int(codes.argmin()))
        name, cells = table.names[columns[table]], table.other_text(columns[table])
        # A column such as `stage` may have the value "test" and mean something else.
        if (0 in found and max(found) > 0) or ("split" in words_of(name) and _vary(columns)):
            text = next(itertools.islice(itertools.chain.from_iterable(cells), row, None)).as_py()
            keep = Advice("If the column gives no splits, keep it with {}", extra=(name,))
            raise cell_error(table, row, _ROLE, text, "is none of train, valid and test", keep)
        return None
    if found == {0} or not (grows or 0 in found):
        return None
    for table, at in columns.items():
        table.beside[_ROLE] = at
    return codes


def _column(table: Table) -> int | None:
    """Find the column by its first cells, or else by its name."""
    if not (positions := table.left_out):
        return None
    named = [at for at in positions if words_of(table.names[at]) & _NAMES]
    firsts = (
        any_as_text(values[:100]).to_pylist() for values in next(table.other_blocks(positions))
    )
    marked = [
        at for at, cells in zip(positions, firsts, strict=True) if -1 not in map(_code, cells)
    ]
    return next(iter([at for at in marked if at in named] or marked or named), None)


def _vary(columns: dict[Table, int]) -> bool:
    blocks = (cells for table, at in columns.items() for cells in table.other_text(at))
    return len({cell for cells in blocks for cell in cells.unique().to_pylist()}) > 1


def _code(cell: str) -> int:
    return next((code for code, word in enumerate(_WORDS) if word.fullmatch(cell.strip())), -1)


def _codes(one: NumberedTable, at: int | None) -> Iterator[NDArray[np.int8]]:
    if at is None:
        yield from (np.zeros(len(part), np.int8) for part in in_parts(one.triples))
        return
    for cells in one.table.other_text(at):
        encoded = cells.dictionary_encode()
        codes = np.array(list(map(_code, encoded.dictionary.to_pylist())), np.int8)
        yield codes[encoded.indices.to_numpy()]
