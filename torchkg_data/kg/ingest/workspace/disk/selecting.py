"""Copies some of a split's rows, with all their columns, into new mapped files."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import chunks_of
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
        return pa.chunked_array(scratch.join_values(kept_of(values)), values.type)

    def kept_of(values: Any) -> Iterator[Any]:
        """A chunk is a block of the source, so its size is bounded even if its text is long."""
        for part in parts:
            marks = is_kept(part)
            for chunk in chunks_of(values[part]):
                if len(kept := chunk.filter(marks[: len(chunk)])):
                    yield kept
                marks = marks[len(chunk) :]

    extra = {name: of_column(values) for name, values in facts.extra.items()}
    return Facts(
        of_array(facts.triples), None if facts.times is None else of_array(facts.times), extra
    )
