"""Reads the columns that were left out, and knows their usual names. It holds no doubt itself."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data.kg.columns import words_of
from torchkg_data.kg.ingest.table import Table

TRUTH_WORDS = {"label", "labels", "truth", "true", "y", "class", "target", "correct", "positive"}
TRUTH_WORDS |= {"gold", "qualifier"}  # The Gene Ontology's qualifier may be NOT.
TYPE_WORDS = {"type", "types", "kind", "category", "class", "namespace"}
_ROW_NUMBERS = {"id", "index", "idx", "row", "unnamed", "edge", "key", "uuid", "0"}
# A column of zeros and ones with such a name counts or measures something.
QUANTITIES = {"weight", "count", "time", "timestamp", "ts", "year", "fold", "split", "rank", "n"}
_DETAILS = {"name", "score", "confidence", "date", "source", "head", "tail", "subject", "object"}
# A column whose name has one of these words is not itself the head or the tail.
KNOWN_WORDS = TRUTH_WORDS | TYPE_WORDS | _ROW_NUMBERS | QUANTITIES | _DETAILS


def numbers_rows(name: Any) -> bool:
    """Tell whether a column is named as a row's number is, such as a frame's index."""
    return (
        isinstance(name, str) and name.isascii() and name != "0" and words_of(name) <= _ROW_NUMBERS
    )


def shown(name: Any) -> str:
    return (
        f"the column {name!r}" if not isinstance(name, int) else f"column {name} (counted from 0)"
    )


def fields_at(table: Table, rows: NDArray[Any], positions: list[int]) -> dict[int, list[Any]]:
    """Return some rows of some columns, as blocks of text. `rows` is sorted."""
    fields: dict[int, list[Any]] = {at: [] for at in positions}
    first = 0
    for block in table.other_blocks(positions):
        start, end = np.searchsorted(rows, (first, first + len(block[0])))
        for blocks, values in zip(fields.values(), block, strict=True) if start < end else ():
            blocks.append(any_as_text(values, rows[start:end] - first))
        first += len(block[0])
    return fields


def coded_text(blocks: Iterable[Any]) -> tuple[NDArray[Any], Any]:
    """Return a code for each row of some blocks of text, and the text of each code."""
    import pyarrow as pa

    encoded = pa.chunked_array(list(blocks), pa.large_string()).dictionary_encode()
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    return codes, encoded.chunks[-1].dictionary


def first_clash(keys: NDArray[Any], codes: NDArray[Any]) -> tuple[int, int] | None:
    """Return two rows that have the same key and different codes."""
    order = np.argsort(keys)
    keys, codes = keys[order], codes[order]
    clashes = np.flatnonzero((keys[1:] == keys[:-1]) & (codes[1:] != codes[:-1]))
    if not len(clashes):
        return None
    rows = order[keys == keys[clashes[0]]]
    own = codes[keys == keys[clashes[0]]]
    return int(rows.min()), int(rows[own != own[rows.argmin()]].min())
