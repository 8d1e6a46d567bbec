"""Picks the rows of large tables that the doubts look at."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch
from torchkg_data.kg.ingest.workspace.disk.sorting import sorted_ids
from torchkg_data.kg.triples import MAX_IDS

SAMPLE_ROWS = 1 << 17


def sampled_tables(scratch: Scratch, tables: list[NumberedTable]) -> list[NumberedTable]:
    """Return each table's first rows, random rows, and rows of facts that occur more than once.

    A column that is left out may tell repeated facts apart, and chance would find few of them.
    """
    if (total := sum(len(one.triples) for one in tables)) <= SAMPLE_ROWS:
        return tables
    with_others = [one for one in tables if one.table.left_out]
    repeats, room = _repeated_keys(scratch, with_others), SAMPLE_ROWS
    random, found = np.random.default_rng(0), []
    for one in tables:
        size = len(one.triples)
        rows = [np.arange(min(size, 2)), random.integers(size, size=SAMPLE_ROWS * size // total)]
        for part, keys in _keys(scratch, one) if len(repeats) and one.table.left_out else ():
            own = np.flatnonzero(repeats.take(repeats.searchsorted(keys), mode="clip") == keys)
            rows.append(own[:room] + part.start)
            room -= len(rows[-1])
        found.append(one.at(np.unique(np.concatenate(rows))))
    return found


def _keys(scratch: Scratch, one: NumberedTable) -> Iterator[tuple[slice, NDArray[np.uint64]]]:
    for part in scratch.parts(len(one.triples)):
        yield part, one.at(part).keys(MAX_IDS, MAX_IDS // 3)


def _repeated_keys(scratch: Scratch, tables: list[NumberedTable]) -> NDArray[Any]:
    """Return, in order, the keys of the repeated facts whose rows fill about half of a sample."""
    parts = ([keys] for one in tables for _, keys in _keys(scratch, one))
    total, repeats = sum(len(one.triples) for one in tables), np.empty(0, np.uint64)
    last = repeats
    for [keys] in sorted_ids(scratch, "checking repeats", parts, total, [2**64]):
        keys, last = np.append(last, keys), keys[-1:]
        if len(repeats := np.append(repeats, keys[1:][keys[1:] == keys[:-1]])) > SAMPLE_ROWS // 4:
            break
    return np.unique(repeats[: SAMPLE_ROWS // 4])
