"""Writes Parquet files."""

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column
from torchkg_data.kg.export.dropping import KEEP_ALL, require_place
from torchkg_data.kg.export.files import File
from torchkg_data.kg.export.parquet_files import ParquetFile, holds
from torchkg_data.kg.export.tables import tables_of, write_tables


def write(data: GraphData, path: str, progress: bool) -> None:
    tables = tables_of(data, path, "parquet")
    unfit = [name for name, values in data.extra["train"].items() if not holds(values.type)]
    require_place(path, [], unfit, KEEP_ALL)
    write_tables(data, tables, path, progress, "parquet", _ways)


def _ways(columns: dict[str, Column]) -> list[File]:
    return [ParquetFile(list(columns.values()), list(columns))]
