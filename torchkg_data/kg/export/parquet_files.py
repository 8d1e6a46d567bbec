"""Encodes columns as Parquet, in which every folder holds the columns of its entities."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, ids_and_labels, values_of
from torchkg_data.kg.export.dropping import KEEP_ALL, require_place
from torchkg_data.kg.export.files import File
from torchkg_data.kg.label_columns import FILES


def label_column_files(data: GraphData, path: str) -> dict[str, File]:
    files = dict[str, File]()
    for kind, columns in data.label_columns.items():
        if not all(holds(values.type) for values in columns.values()):
            require_place(path, [f"{kind}_columns"], [], KEEP_ALL)
        if columns:
            data.require_distinct_labels()
            key = "label"
            while key in columns:
                key += "_"
            labels, values = ids_and_labels(data.labels_of(kind))[1], columns.values()
            files[FILES[kind]] = ParquetFile(
                [labels, *((v, None) for v in values)], [key, *columns]
            )
    return files


def holds(kind: Any) -> bool:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    try:
        ParquetWriter(pa.BufferOutputStream(), pa.schema({"values": kind})).close()
    except pa.ArrowException:
        return False
    return True


class ParquetFile(NamedTuple):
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
