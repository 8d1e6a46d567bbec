"""Reads Parquet files."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add
from typing import Any

from torchkg_data._io.arrow_text import (
    abridged,
    limit_unpacking,
    parts_by_bytes,
    row_bytes,
    unpacked,
)
from torchkg_data._io.compression import CompressionError, decompressed
from torchkg_data._io.opening import is_web, open_binary
from torchkg_data._io.parquet_batches import batches_of, opened
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.values import ValueTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import SHORT_BLOCK, Block, Table


class Parquet(TableFormat):
    description = "a Parquet table"
    suffixes = (".parquet",)

    def recognises(self, source: Source) -> bool:
        # The magic bytes are not enough, because a table of text may start with the label PAR1.
        head = source.head
        return head.startswith(b"PAR1") and (b"\x15" in head[:8] or self.is_named(source.path))

    def open(self, source: Source) -> Table:
        return _ParquetTable(source)


class _ParquetTable(ValueTable):
    def __init__(self, source: Source) -> None:
        super().__init__(source.path, source.roles, source)
        self._is_compressed = source.head != source.raw_head

    def blocks(self, progress: bool) -> Iterator[Block]:
        with self._opened() as (file, parquet):
            schema, asked = parquet.schema_arrow, self.roles.beside.values()
            names = [n for n in schema.names if n in asked or not n.startswith("__index_level_")]
            if self.roles.fitted(names).columns is None:
                # pandas stores a frame's index last, but shows it first.
                index = (schema.pandas_metadata or {}).get("index_columns", [])
                names.sort(key=lambda name: name not in index)
            chosen = [names[at] for at in self.choose(names)]
            first, rows = 0, parquet.metadata.num_rows
            batches = batches_of(file, parquet.metadata, list(dict.fromkeys(chosen)), 1 << 16)
            with progress_bar("reading", rows, show=progress, unit="row") as bar:
                blocks = ([batch[name] for name in chosen] for batch in batches)
                for block in self._in_parts(blocks, chosen):
                    yield self.block_of(list(map(unpacked, block)), first)
                    first += len(block[0])
                    bar.update(len(block[0]))

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        names = [self.names[at] for at in positions]
        with self._opened() as (file, parquet):
            blocks = (
                # Two columns may share a name.
                [abridged(batch.column(batch.schema.names.index(name))) for name in names]
                for batch in batches_of(file, parquet.metadata, names, 8 * SHORT_BLOCK)
            )
            yield from self._in_parts(blocks, names)

    def _in_parts(self, blocks: Iterator[list[Any]], names: list[str]) -> Iterator[list[Any]]:
        """Cut blocks into parts that are safe to unpack, and hold each column to the limit."""
        totals, rows = [0] * len(names), 0
        for block in blocks:
            sizes, rows = list(map(row_bytes, block)), rows + len(block[0])
            for at, name in enumerate(names):
                totals[at] += int(sizes[at].sum())
                limit_unpacking(f"{self.name}: the column {name!r}", totals[at], rows, self._size)
            for part in parts_by_bytes(reduce(add, sizes)):
                yield [values[part] for values in block]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa

        with open_binary(self.name) as file:
            try:
                seekable: Any = file
                if self._is_compressed or is_web(self.name):
                    content = b"".join(decompressed(file.read, allowance=1 << 28))
                    seekable = pa.BufferReader(content)
                seekable.seek(0, os.SEEK_END)
                self._size = seekable.tell()
                yield seekable, opened(seekable)
            except (pa.ArrowException, OSError, CompressionError) as error:
                raise DataError(f"{self.name}: the Parquet file cannot be read ({error})") from None
