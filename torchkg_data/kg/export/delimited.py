"""Writes text whose fields are separated by commas or by tabs."""

import csv
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from torchkg_data._io.arrow_text import chunks_of
from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import types_and_names
from torchkg_data.kg.export.columns import Column
from torchkg_data.kg.export.dropping import KEEP_ALL
from torchkg_data.kg.export.files import File, TextFile, as_text, join_fields
from torchkg_data.kg.export.tables import tables_of, write_tables
from torchkg_data.kg.export.text_limits import (
    BETWEEN_QUOTES,
    BETWEEN_TABS,
    LONGEST_CELL,
    require_plain_labels,
    require_plain_values,
)
from torchkg_data.kg.ingest.readers.escapes import escaped, has_formula, marked_header
from torchkg_data.kg.triples import COLUMNS, RELATION
from torchkg_data.vocabulary import from_arrow, to_arrow, to_buffers


def write(data: GraphData, path: str, progress: bool, *, format: str) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    delimiter, inside = (",", BETWEEN_QUOTES) if format == "csv" else ("\t", BETWEEN_TABS)
    tables = tables_of(data, path, format)
    labels = {"entities": data.entities, "relations": data.relations}
    if data.types:
        labels["types"] = data.types.names
        labels["entities"] = from_arrow(types_and_names(data.entities)[1])
    extra = {
        name: [facts.extra[name] for facts in tables.values() if name in facts.extra]
        for name in data.extra["train"]
    }
    texts = [pa.array(list(extra), pa.large_string())]
    texts += [to_arrow(own) for own in labels.values() if to_buffers(own)]
    texts += [own for parts in extra.values() for part in parts for own in chunks_of(part)]
    texts = [own for own in texts if own.type == pa.large_string()]
    # The csv module reads the blocks that have a line end in a field, or a row like the header.
    is_slow = format == "csv" and (
        COLUMNS[RELATION] in data.relations
        or any(pc.match_substring(own, "\n").true_count for own in texts)
    )
    longest = min(csv.field_size_limit(), LONGEST_CELL) if is_slow else LONGEST_CELL
    for kind, own in labels.items():
        require_plain_labels(path, kind, own, inside, longest)
    for name, parts in extra.items():
        require_plain_values(path, name, parts, inside, longest)
    ways = partial(_ways, path, delimiter, any(has_formula(own, delimiter) for own in texts))
    write_tables(data, tables, path, progress, format, ways)


def _ways(
    path: str, delimiter: str, has_formulas: bool, columns: dict[str, Column]
) -> Iterator[File]:
    import pyarrow as pa

    names, values = pa.array(list(columns), pa.large_string()), list(columns.values())
    plain = partial(_lines, delimiter, False)
    # Most readers of tabs expect no header, so there is one only if it is needed.
    if delimiter == "\t" and len(columns) == 3 and not has_formulas:
        yield TextFile(values, plain)
    if _repeats_the_header(values):
        raise DataError(f"{path} cannot hold the triple {COLUMNS}, which is its header", KEEP_ALL)
    if not has_formulas:
        yield TextFile(values, plain, plain([names[at:][:1] for at in range(len(names))]).decode())
    header = marked_header(escaped(names[3:], delimiter).to_pylist(), delimiter)
    yield TextFile(values, partial(_lines, delimiter, True), header)


def _repeats_the_header(columns: list[Column]) -> bool:
    import pyarrow.compute as pc

    found = np.True_
    for (ids, labels), name in zip(columns, COLUMNS, strict=False):
        if labels is None or not to_buffers(labels):
            return False
        if not (is_name := pc.equal(to_arrow(labels), name)).true_count:
            return False
        found = found & np.asarray(is_name)[ids]
    return bool(found.any())


def _lines(delimiter: str, escapes: bool, block: list[Any]) -> bytes:
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    fields = [
        escaped(own, delimiter) if escapes and own.type == pa.large_string() else own
        for own in block
    ]
    if delimiter == "\t":
        return join_fields(delimiter, fields)
    table = pa.table(list(map(as_text, fields)), list(map(str, range(len(fields)))))
    write_csv(table, sink := pa.BufferOutputStream(), WriteOptions(include_header=False))
    return bytes(sink.getvalue())
