"""Writes Parquet files."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, values_of
from torchkg_data.kg.export.dropping import KEEP_ALL, require_place
from torchkg_data.kg.export.files import File
from torchkg_data.kg.export.tables import tables_of, write_tables


def write(data: GraphData, path: str, progress: bool) -> None:
    tables = tables_of(data, path, "parquet")
    unfit = [name for name, values in data.extra["train"].items() if not _holds(values.type)]
    require_place(path, [], unfit, KEEP_ALL)
    write_tables(data, tables, path, progress, "parquet", _ways)


def _holds(kind: Any) -> bool:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    try:
        ParquetWriter(pa.BufferOutputStream(), pa.schema({"values": kind})).close()
    except pa.ArrowException:
        return False
    return True


def _ways(columns: dict[str, Column]) -> list[File]:
    return [_ParquetFile(list(columns.values()), list(columns))]


class _ParquetFile(NamedTuple):
    columns: list[Column]
    names: list[str]

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter

        schema = pa.table(values_of(self.columns, slice(1)), self.names).schema
        sink = pa.PythonFile(SimpleNamespace(write=put, closed=False), "w")
        with ParquetWriter(sink, schema) as writer:
            for block in blocks:
                writer.write_table(pa.table(block, self.names))
