"""Reads Parquet files."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from torchkg_data._io.compression import CompressionError, decompressed
from torchkg_data._io.opening import is_web, open_binary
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
        with self._opened() as parquet:
            schema = parquet.schema_arrow
            names = [name for name in schema.names if not name.startswith("__index_level_")]
            if self.roles.fitted(names).columns is None:
                # pandas stores a frame's index last, but shows it first.
                index = (schema.pandas_metadata or {}).get("index_columns", [])
                names.sort(key=lambda name: name not in index)
            chosen = [names[at] for at in self.choose(names)]
            first, rows = 0, parquet.metadata.num_rows
            with progress_bar("reading", rows, show=progress, unit="row") as bar:
                for batch in parquet.iter_batches(1 << 16, columns=list(dict.fromkeys(chosen))):
                    yield self.block_of([batch[name] for name in chosen], first)
                    first += len(batch)
                    bar.update(len(batch))

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        names = [self.names[at] for at in positions]
        with self._opened() as parquet:
            for batch in parquet.iter_batches(8 * SHORT_BLOCK, columns=names):
                # Two columns may share a name.
                yield [batch.column(batch.schema.names.index(name)) for name in names]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet

        with open_binary(self.name) as file:
            try:
                seekable: Any = file
                if self._is_compressed or is_web(self.name):
                    content = b"".join(decompressed(file.read, allowance=1 << 28))
                    seekable = pa.BufferReader(content)
                # By default, pyarrow would hold whole columns of the file in the memory.
                yield pyarrow.parquet.ParquetFile(seekable, buffer_size=1 << 22, pre_buffer=False)
            except (pa.ArrowException, OSError, CompressionError) as error:
                raise DataError(f"{self.name}: the Parquet file cannot be read ({error})") from None
