"""Writes text whose fields are separated by commas or by tabs."""

import contextlib
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, require_plain_labels, values_of
from torchkg_data.kg.export.files import File, TextFile, join_fields
from torchkg_data.kg.export.tables import write_tables
from torchkg_data.kg.ingest.options import DEFAULTS
from torchkg_data.kg.ingest.readers.delimited import DelimitedText, TabSeparatedText
from torchkg_data.kg.ingest.readers.dialect import detect
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import SAMPLE_LINES


def write_csv(data: GraphData, path: str, progress: bool) -> None:
    require_plain_labels(data, r"\r")  # Reading turns this character into a line feed.
    write_tables(data, path, progress, DelimitedText(), _csv_file)


def write_tsv(data: GraphData, path: str, progress: bool) -> None:
    require_plain_labels(data)
    write_tables(data, path, progress, TabSeparatedText(), _tsv_file)


def _csv_file(columns: dict[str, Column]) -> File:
    import pyarrow as pa

    names = [pa.array([name], pa.large_string()) for name in columns]
    return TextFile(list(columns.values()), _with_commas, _with_commas(names).decode())


def _tsv_file(columns: dict[str, Column]) -> File:
    """Most readers expect no header, so add one only if `detect` would go wrong without it."""
    import pyarrow as pa

    file = TextFile(list(columns.values()), _with_tabs)
    rows = file.lines(values_of(file.columns, slice(SAMPLE_LINES))).decode()
    names = _with_tabs([pa.array([name], pa.large_string()) for name in columns]).decode()
    for header in ("", names):
        sample = list(enumerate((header + rows).split("\n")[:-1], 1))[:SAMPLE_LINES]
        with contextlib.suppress(DataError):
            found = detect("", sample, DEFAULTS, Roles())
            if found[:5] == ("\t", False, len(columns), (0, 1, 2), 1 + bool(header)):
                return file._replace(first_line=header)
    raise DataError("tsv cannot hold these labels: their quotes would read as a spreadsheet's")


def _with_tabs(fields: list[Any]) -> bytes:
    import pyarrow.compute as pc

    for values in fields[3:] or fields[:1]:
        if unfit := values.filter(pc.match_substring_regex(values, r"[\t\n\r]")):
            raise DataError(f"tsv cannot hold {excerpt(unfit[0].as_py())}, but csv and parquet can")
    return join_fields("\t", fields)


def _with_commas(fields: list[Any]) -> bytes:
    import pyarrow as pa
    from pyarrow import csv

    table = pa.table(fields, list(map(str, range(len(fields)))))
    csv.write_csv(table, sink := pa.BufferOutputStream(), csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue())
