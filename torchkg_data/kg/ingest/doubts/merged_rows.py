"""Refuses rows that have the same triple, and differ in a column that was left out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.left_out import (
    coded_text,
    fields_at,
    first_clash,
    numbers_rows,
    shown,
)
from torchkg_data.kg.ingest.table import Table


def check(evidence: Evidence) -> None:
    repeats = evidence.contents.options["repeats"]
    if repeats in ("first", "last"):
        return
    columns = {name: own for name, own in evidence.left_out.items() if not numbers_rows(name)}
    tables = list({one.table: one for column in columns.values() for one, _ in column}.values())
    if not tables:
        return
    keys = {one.table: one.keys(*map(len, evidence.labels)) for one in tables}
    ordered = np.sort(np.concatenate(list(keys.values())))
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return
    # Held-out rows are all kept, so only a fact that train has can lose a row, or leak.
    in_train = [keys[one.table] for one in tables if one.split == "train"]
    if not in_train or not len(repeated := repeated[np.isin(repeated, np.concatenate(in_train))]):
        return
    rows = {table: np.flatnonzero(np.isin(own, repeated)) for table, own in keys.items()}
    in_table = {one.table: one.rows_of(rows[one.table]) for one in tables if len(rows[one.table])}
    fields = {
        table: fields_at(table, own, [*table.left_out, *_extra(table)])
        for table, own in in_table.items()
    }
    for name, column in columns.items():
        if not (parts := [(one.table, at) for one, at in column if one.table in fields]):
            continue
        codes, values = coded_text(block for table, at in parts for block in fields[table][at])
        facts = np.concatenate([keys[table][rows[table]] for table, _ in parts])
        # Rows that an extra column tells apart are not merged.
        for kept in zip(*(_extra(table) for table, _ in parts), strict=False):
            blocks = (
                b for (table, _), at in zip(parts, kept, strict=True) for b in fields[table][at]
            )
            facts = facts * np.uint64(0x9E3779B97F4A7C15) + coded_text(blocks)[0].astype(np.uint64)
        if (clash := first_clash(facts, codes)) is None:
            continue
        first, second = (_place([(t, in_table[t]) for t, _ in parts], at) for at in clash)
        both = " and ".join(repr(values[codes[at]].as_py()[:40]) for at in clash)
        table = parts[0][0]
        extra = (*(table.names[at] for at in _extra(table)), name)
        advice = [
            Advice("If it is the fact's time, pass {}", time=name),
            Advice("To keep it, with all the rows, pass {} and {}", extra=extra, repeats="keep"),
            Advice("To keep one row of each fact without it, pass {}", repeats="first"),
        ]
        raise DataError(
            f"{second}: this row has the same triple as {first}, but {shown(name)}, which is "
            f"left out, tells them apart ({both})",
            *advice[TIME in table.beside or not both[1].isdecimal() :],
        )


def _extra(table: Table) -> list[int]:
    return [at for role, at in table.beside.items() if isinstance(role, int)]


def _place(parts: list[tuple[Table, NDArray[Any]]], at: int) -> str:
    """Name the row at a position among the chosen rows of several tables."""
    for table, rows in parts:
        if at < len(rows):
            return table.place(int(rows[at]))
        at -= len(rows)
    raise IndexError(at)
