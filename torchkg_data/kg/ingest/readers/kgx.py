"""Reads the edges of a KGX graph, from a table or from lines of JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.delimited import DelimitedTable
from torchkg_data.kg.ingest.readers.lines import RowTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Table

_TRIPLE = ("subject", "predicate", "object")
_QUALIFIERS = "qualifiers"  # This column has all of an edge's qualifiers that no option names.
_EDGE_FILE = re.compile(r"([^._].*[_.-])?edges\.(tsv|csv|jsonl)(\.gz)?")


class KGXEdges(TableFormat):
    description = "KGX's edges, as a table or as lines of JSON"

    def recognises(self, source: Source) -> bool:
        if source.listing is not None:
            return any(self.recognises(file) for file in _edge_files(source))
        if source.first_statement.startswith("{"):
            return all(f'"{key}"' in source.first_statement for key in _TRIPLE)
        has_names = {*_TRIPLE} <= {*re.split('[\t,"]', source.first_statement)}
        return has_names and b"biolink:" in source.head and not source.options["columns"]

    def contents(self, source: Source) -> Contents:
        if len(files := [source] if source.listing is None else _edge_files(source)) != 1:
            raise DataError(f"{source.path} has {len(files)} files of edges. Load one of them")
        return super().contents(files[0])

    def open(self, source: Source) -> Table:
        if source.first_statement.startswith("{"):
            return RowTable(source, lambda bar: _edges(source, bar))
        return _EdgeTable(source)


class _EdgeTable(DelimitedTable):
    @property
    def left_out(self) -> list[int]:
        """Only a qualifier changes what an edge means. The other columns say who states it."""
        return [at for at in super().left_out if "qualifie" in str(self.names[at])]


def _edge_files(folder: Source) -> list[Source]:
    files = (folder.listing or {}).items()
    return [folder.at(at) for name, at in files if _EDGE_FILE.fullmatch(name.lower())]


def _edges(source: Source, progress: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Give every edge the same keys, because an edge in JSON has only the keys that it needs."""
    roles = source.roles.fitted([*_TRIPLE, *re.findall(r'"([^"]+)"\s*:', source.first_statement)])
    asked = [str(key) for key in (*(roles.columns or ()), *roles.beside.values())]
    keys, unseen = dict.fromkeys([*_TRIPLE, "negated", *asked]), set(asked)
    unseen -= {_QUALIFIERS, *(str(roles.beside.get(role)) for role in roles.optional)}
    named = keys.keys() - {_QUALIFIERS}
    for number, line in source.lines(progress):
        try:
            if not line.strip():
                continue
            edge = json.loads(line)
            unseen -= edge.keys()
        except (ValueError, AttributeError, RecursionError):
            problem = f"{excerpt(line)} is no JSON object"
            raise DataError(f"{source.path}, line {number}: {problem}") from None
        qualifiers = sorted((k, v) for k, v in edge.items() if "qualifie" in k and k not in named)
        yield number, {key: edge.get(key) for key in keys} | {_QUALIFIERS: str(qualifiers or "")}
    if unseen:
        raise DataError(f"{source.path}: no edge has the key {min(unseen)!r}")
