"""Reads the marks by which a table says that a triple is true or false."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice
from torchkg_data.kg.columns import TRUTH, words_of
from torchkg_data.kg.ingest.cells.codes import cell_error
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.ingest.table import NumberedTable, Table
from torchkg_data.kg.triples import in_parts

TRUE = {"1", "true", "t", "yes", "y", "pos", "positive", "+", "correct"}
FALSE = {"0", "-1", "false", "f", "no", "n", "not", "neg", "negative", "-", "incorrect"}
MISSING = {"", "nan", "na", "n/a", "null", "none"}
# In a column with such a word in its name, a true mark is on a false triple.
NEGATING_WORDS = {"negated", "negative", "neg", "false", "corrupted", "fake"}


def read_truth(rows: Rows) -> NDArray[np.bool_]:
    """Say whether each row is true. A table without the column has only true rows."""
    return rows.work.join(part for one in rows.tables for part in _marks_of(one, rows.cells[TRUTH]))


def _marks_of(one: NumberedTable, cells: dict[Table, list[Any]]) -> Iterator[NDArray[np.bool_]]:
    table, first = one.table, 0
    if table not in cells:
        yield from (np.ones(len(part), bool) for part in in_parts(one.triples))
    for block in cells.get(table, ()):
        name, codes = table.names[table.beside[TRUTH]], block.indices.to_numpy()
        meanings = [truth_of(text, name) for text in block.dictionary.to_pylist()]
        if None in meanings:
            row = int(np.argmax(np.array([meaning is None for meaning in meanings])[codes]))
            problem = "is not 1 or true, and not 0, -1 or false"
            keep = Advice("If the column is a confidence, name it in {} instead", extra=...)
            raise cell_error(table, first + row, "truth", block[row].as_py(), problem, keep)
        yield np.array(meanings)[codes]
        first += len(codes)


def normal_form(text: str) -> str:
    """Spell a cell in one way, so that 1.0 is 1, and each way of writing minus one is -1."""
    text = re.sub(r"^(?:\((.+)\)|(.+)-|\u2212(.+))$", r"-\1\2\3", text.strip().lower())
    with contextlib.suppress(ValueError):
        return f"{float(text.replace(',', '.')) + 0.0:.15g}"
    return text


def truth_of(text: str, column: Any) -> bool | None:
    """Say whether a cell of the named column makes its triple true. None means it is no mark."""
    mark, words = normal_form(text), words_of(column)
    # A name such as `true_or_false` says both, and so negates nothing.
    negates = bool(words & NEGATING_WORDS) and not words & TRUE
    if mark in TRUE | FALSE:
        return (mark in TRUE) != negates
    return True if negates and mark in MISSING else None
