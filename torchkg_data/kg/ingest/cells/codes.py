"""Turns columns that have few distinct cells into codes, and places a cell that is refused."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.ingest.table import SETTLE_THE_HEADER, Table


def codes_of(rows: Rows, *roles: str) -> tuple[NDArray[np.int32], Any]:
    """Return a code for each row in each role, one role after the other, and each code's text."""
    import pyarrow as pa

    blocks = [
        block for role in roles for one in rows.tables for block in rows.cells[role][one.table]
    ]
    encoded = pa.chunked_array([block.dictionary for block in blocks]).dictionary_encode()
    pairs = zip(encoded.chunks, blocks, strict=True)
    codes = (own.indices.to_numpy().take(block.indices.to_numpy()) for own, block in pairs)
    return rows.work.join(codes), encoded.chunks[-1].dictionary


def refuse_cell(
    rows: Rows, codes: Any, texts: Any, marked: Any, name: str, problem: str, *advice: Advice
) -> NoReturn:
    row = int(np.argmax(marked[codes]))
    raise cell_error(*rows.locate(row), name, texts[codes[row]].as_py(), problem, *advice)


def cell_error(
    table: Table, row: int, name: str, text: str, problem: str, *advice: Advice
) -> DataError:
    if not text:
        return DataError(f"{table.place(row)}: the {name} is missing")
    header = SETTLE_THE_HEADER[:1] if table.header_in_doubt and not row else ()
    return DataError(f"{table.place(row)}: the {name} {excerpt(text)} {problem}", *header, *advice)
