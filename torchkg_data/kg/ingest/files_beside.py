"""Reads the files beside a graph's tables that describe its entities and its relations."""

import os
import re
from collections.abc import Iterator

from torchkg_data._io.opening import is_web
from torchkg_data._io.tables import Columns, columns_of
from torchkg_data._io.text import numbered_lines
from torchkg_data.errors import DataError, warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.keyed_tables import by_id, with_columns
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.label_columns import FILES

# KG-BERT's files, with the kind and the column that each gives.
_TEXTS = {
    "entity2text.txt": ("entity", "text"),
    "entity2textlong.txt": ("entity", "long_text"),
    "relation2text.txt": ("relation", "text"),
}
_KGX_NAMES = {"subject", "predicate", "object"}


def with_files_beside(graph: GraphData, contents: Contents) -> GraphData:
    """The triples are right without a file that cannot be joined, so that is only a warning."""
    encoding = contents.options["encoding"]
    for kind, path, column in _files(contents):
        try:
            if column:
                table = _texts(path, column, encoding)
            else:
                table = columns_of(path, path, encoding=encoding, may_end_early=True)
            key = "id" if "id" in table.arrays and not path.endswith(FILES[kind]) else 0
            graph = with_columns(graph, kind, by_id(graph.labels_of(kind), table, key, kind))
        except DataError as error:
            if path.endswith(FILES[kind]):
                raise
            warn(f"{error.problem}. The graph is loaded without this file's columns")
    return graph


def _files(contents: Contents) -> Iterator[tuple[str, str, str | None]]:
    """Yield a kind, a path, and the name of the column if the file has only texts."""
    if contents.folder:
        folder = contents.folder.source
        for name, (kind, column) in _TEXTS.items():
            if path := folder.entry(name):
                yield kind, path, column
        for kind, name in FILES.items():
            if path := folder.entry(name):
                yield kind, path, None
    elif len(tables := contents.every_table) == 1 and {*tables[0].names} >= _KGX_NAMES:
        yield from (("entity", path, None) for path in _kgx_nodes(tables[0].source)[:1])


def _kgx_nodes(edges: Source | None) -> list[str]:
    if not edges or is_web(edges.path):
        return []
    folder, name = os.path.split(edges.path)
    start, found, _ = name.lower().rpartition("edges")
    wanted = re.compile(re.escape(start) + r"nodes\.(tsv|csv|jsonl)(\.gz)?")
    listing = (edges.at(folder or ".").listing or {}) if found else {}
    return [path for own, path in listing.items() if wanted.fullmatch(own.lower())]


def _texts(path: str, column: str, encoding: str | None) -> Columns:
    """Each line is a label, a tab and a text, which may have further tabs and bare quotes."""
    import pyarrow as pa

    lines = [(at, line) for at, line in numbered_lines(path, encoding=encoding) if line.strip()]
    if not lines:
        raise DataError(f"{path} has no rows")
    keys, _, texts = zip(*(line.partition("\t") for _, line in lines), strict=True)
    arrays = {
        name: pa.array([cell.strip() or empty for cell in cells], pa.large_string())
        for name, cells, empty in (("label", keys, ""), (column, texts, None))
    }
    return Columns(path, arrays, lambda row: f"{path}, line {lines[row][0]}")
