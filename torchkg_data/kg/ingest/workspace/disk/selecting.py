"""Copies some of a split's rows, with all their columns, into new mapped files."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch


def selected(
    scratch: Scratch, facts: Facts, is_kept: Callable[[slice], NDArray[np.bool_]]
) -> Facts:
    """`is_kept` marks the rows to keep, in one part of the rows. There must be at least one row."""
    import pyarrow as pa

    parts = list(scratch.parts(len(facts)))

    def of_array(values: NDArray[Any]) -> NDArray[Any]:
        return scratch.join(values[part].compress(is_kept(part), 0) for part in parts)

    def of_column(values: Any) -> Any:
        kept = (pa.chunked_array(values[part].filter(is_kept(part))) for part in parts)
        chunks = scratch.join_values(chunk for own in kept for chunk in own.chunks)
        return pa.chunked_array(chunks, values.type)

    extra = {name: of_column(values) for name, values in facts.extra.items()}
    return Facts(
        of_array(facts.triples), None if facts.times is None else of_array(facts.times), extra
    )
