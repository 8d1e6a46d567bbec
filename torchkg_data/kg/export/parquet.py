"""Writes Parquet files."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, values_of
from torchkg_data.kg.export.files import File
from torchkg_data.kg.export.tables import write_tables
from torchkg_data.kg.ingest.readers.parquet import Parquet


def write(data: GraphData, path: str, progress: bool) -> None:
    write_tables(data, path, progress, Parquet(), _file_of)


def _file_of(columns: dict[str, Column]) -> File:
    return _ParquetFile(list(columns.values()), list(columns))


class _ParquetFile(NamedTuple):
    columns: list[Column]
    names: list[str]

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        schema = pa.table(values_of(self.columns, slice(0)), self.names).schema
        sink = pa.PythonFile(SimpleNamespace(write=put, closed=False), "w")
        with ParquetWriter(sink, schema) as writer:
            for block in blocks:
                writer.write_table(pa.table(block, self.names))
