"""Refuses a column that was left out, and that marks some triples as false."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import words_of
from torchkg_data.kg.ingest.arrow_text import any_as_text
from torchkg_data.kg.ingest.cells.truth import FALSE, MISSING, NEGATING_WORDS, TRUE, normal_form
from torchkg_data.kg.ingest.doubts.evidence import Column, Evidence
from torchkg_data.kg.ingest.doubts.left_out import (
    QUANTITIES,
    TRUTH_WORDS,
    TYPE_WORDS,
    numbers_rows,
    shown,
    values_of,
)


def check(evidence: Evidence) -> None:
    for name in _starting_with_marks(evidence.left_out):
        _refuse_marks(name, evidence.left_out[name])


def _are_marks(counts: Counter[str]) -> bool:
    """Tell whether cells mark rows as true or false. A few may be stray text, but not numbers."""
    strays = counts.keys() - TRUE - FALSE - MISSING
    has_numbers = any(re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", stray) for stray in strays)
    return not has_numbers and 10 * sum(counts[stray] for stray in strays) <= counts.total()


def _starting_with_marks(columns: dict[Any, Column]) -> Iterator[Any]:
    """Yield the columns whose first rows could mark triples as true or false. Most cannot."""
    for table in dict.fromkeys(column[0][0].table for column in columns.values()):
        block = next(table.other_blocks(table.left_out))
        for at, values in zip(table.left_out, block, strict=True):
            (first, position), *_ = columns[table.names[at]]
            is_first = (first.table, position) == (table, at)
            if is_first and _are_marks(
                Counter(map(normal_form, any_as_text(values[:100]).to_pylist()))
            ):
                yield table.names[at]


def _refuse_marks(name: Any, column: Column) -> None:
    """Refuse a column that holds marks of true and false, of which some are false."""
    import pyarrow.compute as pc

    words, counts, place = words_of(name), Counter[str](), None
    false_marks = TRUE if words & NEGATING_WORDS else FALSE
    for (table, *_), at in column:
        first = 0
        for values in values_of(table, at):
            for cell in values.value_counts().to_pylist():  # These come in the order of the rows.
                counts[mark := normal_form(cell["values"])] += cell["counts"]
                if place is None and mark in false_marks:
                    place = table, first + pc.index(values, cell["values"]).as_py()
            if not _are_marks(counts):
                return
            first += len(values)
    found, false_rows = counts.keys() & (TRUE | FALSE), sum(counts[m] for m in false_marks)
    advice = Advice("If the column means something else, keep it with {}", extra=(name,))
    if not words & (TRUTH_WORDS | NEGATING_WORDS):
        if not str(name).isdecimal():  # Its name says nothing of truth, so the user may vouch.
            if column[0][0].table.wanted:
                return
            advice = Advice(
                "If it means something else, choose the other three with {}", columns=...
            )
        are_bits = found & FALSE <= {"0"}
        is_number = numbers_rows(name) or words & (QUANTITIES | TYPE_WORDS | {"id", "index"})
        if (are_bits and is_number) or not found & TRUE:
            return
    if place is not None:
        raise DataError(
            f"{place[0].place(place[1])}: {shown(name)} holds {sorted(found)}, so it "
            f"seems to mark this row as a false triple ({false_rows:,} in all)",
            Advice("To keep the false rows out of the graph, pass {}", truth=name),
            advice,
        )
