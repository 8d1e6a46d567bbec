"""Writes the top of a table and reads it again, since readers go by the first rows of a file."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any

from torchkg_data._io.failures import naming
from torchkg_data.errors import DataError
from torchkg_data.kg.export.columns import blocks_of
from torchkg_data.kg.export.files import File
from torchkg_data.kg.ingest.locate import format_of
from torchkg_data.kg.ingest.options import checked_options
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.source import SAMPLE_LINES, Source


def reads_back(
    target: str, file: File, suffix: str, names: list[str], options: Mapping[str, Any]
) -> bool:
    """Say whether a load with these options finds each of the columns `names`, and the labels."""
    import pyarrow as pa

    top = next(blocks_of([(values[:SAMPLE_LINES], labels) for values, labels in file.columns]))
    with naming(target), tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, f"top{suffix}"), "wb") as out:
            file.write(out.write, iter([top]))
        try:
            source = Source(path, checked_options(options))
            if not isinstance(format := format_of(source), TableFormat):
                return False
            blocks = list((table := format.open(source)).blocks(False))
        except DataError:
            return False
    found = [table.names[at] for at in sorted(table.beside.values())]
    return (table.chosen, found) == ((0, 1, 2), names[3:]) and all(
        pa.chunked_array([block[at] for block in blocks], labels.type) == pa.chunked_array([labels])
        for at, labels in enumerate(top[:3])
    )
