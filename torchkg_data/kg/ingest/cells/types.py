"""Reads the types of the heads and of the tails."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.columns import HEAD_TYPE, TAIL_TYPE
from torchkg_data.kg.entity_types import SEPARATOR
from torchkg_data.kg.ingest.cells.codes import codes_of, refuse_cell
from torchkg_data.kg.ingest.read import Rows


def read_types(rows: Rows) -> tuple[NDArray[np.int32], Any]:
    """Return a code for each head and then for each tail, and the type of each code."""
    import pyarrow.compute as pc

    codes, texts = codes_of(rows, HEAD_TYPE, TAIL_TYPE)
    unfit = np.asarray(pc.match_substring_regex(texts, rf"^$|{SEPARATOR}|:$|\x00"))
    for own, name in zip(np.split(codes, 2), ("head's type", "tail's type"), strict=True):
        if unfit.any() and unfit[own].any():
            problem = f"has {SEPARATOR!r} or a zero byte, or ends in a colon"
            refuse_cell(
                rows, own, texts, unfit, name, f"{problem}, so it cannot be joined to a label"
            )
    return codes, texts
