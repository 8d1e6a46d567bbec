"""Refuses a column that was left out, and that marks some triples as false."""

import re
from collections import Counter
from typing import Any

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import words_of
from torchkg_data.kg.ingest.cells.truth import FALSE, MISSING, NEGATING_WORDS, TRUE, normal_form
from torchkg_data.kg.ingest.doubts.evidence import Column, Evidence
from torchkg_data.kg.ingest.doubts.left_out import (
    QUANTITIES,
    TRUTH_WORDS,
    TYPE_WORDS,
    numbers_rows,
    shown,
)
from torchkg_data.kg.ingest.doubts.other_tables import split_in
from torchkg_data.kg.ingest.table import Table


def check(evidence: Evidence) -> None:
    """Each table is read once more, and only for as long as a column may hold marks."""
    counts: dict[Any, Counter[str]] = {
        name: Counter() for name, column in evidence.left_out.items() if _may_mark(name, column)
    }
    places: dict[Any, tuple[Table, int]] = {}
    for table in (one.table for one in evidence.tables if counts):
        positions, first = [at for at in table.left_out if table.names[at] in counts], 0
        for block in table.other_blocks(positions) if positions else ():
            for at, values in zip(positions, block, strict=True):
                if (name := table.names[at]) not in counts:
                    continue
                row = _count(values, counts[name], _false_marks(name))
                if not _are_marks(counts[name]):
                    del counts[name]
                elif row is not None:
                    places.setdefault(name, (table, first + row))
            if all(table.names[at] not in counts for at in positions):
                break
            first += len(block[0])
    for name in (name for name in counts if name in places):
        _refuse(name, counts[name], *places[name])


def _says_truth(name: Any) -> bool:
    return bool(words_of(name) & (TRUTH_WORDS | NEGATING_WORDS))


def _may_mark(name: Any, column: Column) -> bool:
    """If a column's name says nothing of truth, choosing the other three vouches for it."""
    return _says_truth(name) or str(name).isdecimal() or not column[0][0].table.wanted


def _false_marks(name: Any) -> set[str]:
    return TRUE if words_of(name) & NEGATING_WORDS else FALSE


def _count(values: Any, counts: Counter[str], false_marks: set[str]) -> int | None:
    """Add a block's cells to the counts, and return its first false row."""
    import pyarrow.compute as pc

    top = Counter(map(normal_form, any_as_text(values[:100]).to_pylist()))
    if not counts and not _are_marks(top):  # The first cells rule out most columns.
        counts.update(top)
        return None
    values, row = any_as_text(values), None
    for cell in values.value_counts().to_pylist():  # These come in the order of the rows.
        counts[mark := normal_form(cell["values"])] += cell["counts"]
        if row is None and mark in false_marks:
            row = pc.index(values, cell["values"]).as_py()
    return row


def _are_marks(counts: Counter[str]) -> bool:
    """Tell whether cells mark rows as true or false. A few may be stray text, but not numbers."""
    strays = counts.keys() - TRUE - FALSE - MISSING
    has_numbers = any(re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", stray) for stray in strays)
    return not has_numbers and 10 * sum(counts[stray] for stray in strays) <= counts.total()


def _refuse(name: Any, counts: Counter[str], table: Table, row: int) -> None:
    found = counts.keys() & (TRUE | FALSE)
    advice = Advice("If the column means something else, keep it with {}", extra=(name,))
    if any(map(split_in, words_of(name))):
        raise DataError(
            f"{table.name}: {shown(name)} seems to mark a split, but all rows would be in train",
            Advice("Give the table one column that holds train, valid and test"),
            advice,
        )
    if not _says_truth(name):
        if not str(name).isdecimal():
            advice = Advice(
                "If it means something else, choose the other three with {}", columns=...
            )
        is_number = numbers_rows(name) or words_of(name) & (
            QUANTITIES | TYPE_WORDS | {"id", "index"}
        )
        if (found & FALSE <= {"0"} and is_number) or not found & TRUE:
            return
    raise DataError(
        f"{table.place(row)}: {shown(name)} holds {sorted(found)}, so it seems to mark this row "
        f"as a false triple ({sum(counts[mark] for mark in _false_marks(name)):,} in all)",
        Advice("To keep the false rows out of the graph, pass {}", truth=name),
        advice,
    )
