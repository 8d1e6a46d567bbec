"""Writes a graph for other programs. Each format has a module, and a reader of the same name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torchkg_data._runtime.arguments import choice
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export import delimited, openke, parquet, saved
from torchkg_data.kg.export.dropping import dropping
from torchkg_data.kg.ingest.readers import FORMATS, TABLE_FORMATS
from torchkg_data.kg.inverses import in_halves

# A writer takes the graph, the path, and whether to show progress.
WRITERS: dict[str, Callable[[GraphData, str, bool], None]] = {
    "saved": saved.write,
    "openke": openke.write,
    "parquet": parquet.write,
    "csv": partial(delimited.write, format="csv"),
    "tsv": partial(delimited.write, format="tsv"),
}


def write(
    data: GraphData, path: str, format: str | None, progress: bool, drop: Any = ()
) -> GraphData:
    """Write the graph without the parts in `drop`, and return what was written."""
    writer = WRITERS[checked_format(path, format)]
    if not len(data.train):
        raise ValueError(f"the graph has no training triples, so {path} could not be loaded")
    with dropping(data if format == "saved" else in_halves(data), drop) as rest:
        writer(rest, path, progress)
    return rest


def format_named_by(path: str) -> str | None:
    """Return the name of the format whose suffix `path` has."""
    return next((name for name, format in FORMATS.items() if format.is_named(path)), None)


def checked_format(path: str, name: str | None) -> str:
    """Return `name`, unless it has no writer or the suffix of `path` promises another format."""
    name, promised = choice("format", name or "", WRITERS), format_named_by(path)
    if promised in TABLE_FORMATS and promised in WRITERS and promised != name:
        if name == "saved" and path.lower().endswith(FORMATS[promised].suffixes):
            raise ValueError(f"a saved graph is binary, but {path} is named as a table. Use export")
        if name in TABLE_FORMATS:
            suffix = FORMATS[name].suffixes[-1]
            raise ValueError(f"{path} is named as another format: name a folder or a {suffix}")
    return name
