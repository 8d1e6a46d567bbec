"""Doubts rows that have the same triple, and differ in a column that was left out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, warn
from torchkg_data.kg.ingest.doubts.evidence import Column, Evidence
from torchkg_data.kg.ingest.doubts.left_out import (
    coded_text,
    fields_at,
    first_clash,
    numbers_rows,
    shown,
)
from torchkg_data.kg.ingest.table import Table


def check(evidence: Evidence) -> None:
    columns = {
        name: column
        for name, column in evidence.left_out.items()
        if name not in evidence.explained and not numbers_rows(name)
    }
    if columns:
        _warn_of_merging(columns, *map(len, evidence.labels))


def _warn_of_merging(columns: dict[Any, Column], entities: int, relations: int) -> None:
    tables = list({one.table: one for column in columns.values() for one, _ in column}.values())
    keys = {one.table: one.keys(entities, relations) for one in tables}
    ordered = np.sort(np.concatenate(list(keys.values())))
    if not len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        return
    rows = {table: np.flatnonzero(np.isin(own, repeats)) for table, own in keys.items()}
    in_table = {one.table: one.rows_of(rows[one.table]) for one in tables}
    fields = {table: fields_at(table, own) for table, own in in_table.items() if len(own)}
    for name, column in columns.items():
        if not (parts := [(one.table, at) for one, at in column if one.table in fields]):
            continue
        codes, values = coded_text(block for table, at in parts for block in fields[table][at])
        own = np.concatenate([keys[table][rows[table]] for table, _ in parts])
        if (clash := first_clash(own, codes)) is None:
            continue
        first, second = (_place([(t, in_table[t]) for t, _ in parts], at) for at in clash)
        both = " and ".join(repr(values[codes[at]].as_py()[:40]) for at in clash)
        train = [keys[one.table] for one in tables if one.split == "train"] or [ordered[:0]]
        held_out = [keys[one.table] for one in tables if one.split != "train"] or [ordered[:0]]
        train_keys = np.unique(np.concatenate(train))
        merged = sum(map(len, train)) - len(train_keys)
        leaked = np.count_nonzero(np.isin(np.concatenate(held_out), train_keys))
        harms = [f"{merged:,} of {sum(map(len, train)):,} training rows are dropped as duplicates"]
        harms = harms[: bool(merged)] + [f"{leaked:,} held-out triples are in train"] * bool(leaked)
        if tables[0].rows is not None:  # The counts are those of a sample.
            harms = [f"at least {merged:,} training rows are dropped as duplicates"] * bool(merged)
            harms += [f"at least {leaked:,} held-out triples are in train"] * bool(leaked)
        warn(
            f"{second}: this row has the same triple as {first}, but {shown(name)}, which is "
            f"left out, tells them apart ({both}). Without it, "
            f"{' and '.join(harms) or 'held-out triples are repeated'}",
            Advice("If it is the fact's time, pass {}", time=name),
            Advice("If the first row's value will do, pass {}", extra=(name,)),
        )
        return


def _place(parts: list[tuple[Table, NDArray[Any]]], at: int) -> str:
    """Name the row at a position among the chosen rows of several tables."""
    for table, rows in parts:
        if at < len(rows):
            return table.place(int(rows[at]))
        at -= len(rows)
    raise IndexError(at)
