"""Doubts a column such as `split` that marks some of the training rows as held out."""

import re
from typing import Any

from torchkg_data.errors import warn
from torchkg_data.kg.columns import words_of
from torchkg_data.kg.ingest.doubts.evidence import Column, Evidence
from torchkg_data.kg.ingest.doubts.left_out import shown, values_of
from torchkg_data.kg.triples import SPLIT_WORDS

_HELD_OUT = re.compile(f"{SPLIT_WORDS['valid']}|{SPLIT_WORDS['test']}")


def check(evidence: Evidence) -> None:
    evidence.explained |= {
        n for n, column in evidence.left_out.items() if _warn_of_splits(n, column)
    }


def _warn_of_splits(name: Any, column: Column) -> bool:
    if not words_of(name) & {"split", "set", "subset", "partition", "fold", "stage"}:
        return False
    for table, at in ((one.table, at) for one, at in column if one.split == "train"):
        cells = {
            cell.lower() for block in values_of(table, at) for cell in block.unique().to_pylist()
        }
        if held_out := sorted(filter(_HELD_OUT.fullmatch, cells)):
            warn(
                f"{table.name}: {shown(name)} marks rows as {held_out[0]!r}, but every row is "
                "loaded into train. Give each split as a table of its own, or remove the column"
            )
            return True
    return False
