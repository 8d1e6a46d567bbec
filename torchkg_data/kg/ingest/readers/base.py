"""The classes from which a format derives, and the choice among formats."""

import os
from collections.abc import Mapping
from typing import TypeVar

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.opening import is_web
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import Contents, Maps
from torchkg_data.kg.ingest.options import LoadOptions, options_of_tables
from torchkg_data.kg.ingest.readers.id_maps import find_maps
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Table


class Format:
    """A way to store a graph."""

    description: str  # Messages show these few words beside the format's name.
    suffixes: tuple[str, ...] = ()
    is_fallback = False  # A fallback has no mark of its own, so it is asked after the others.
    has_columns = True  # If not, the options that describe a table are refused.
    is_streamed = True  # If not, reading takes memory for every row.

    def is_named(self, path: str) -> bool:
        return without_codec_suffix(path).lower().endswith(self.suffixes)

    def recognises(self, source: Source) -> bool:
        return source.listing is None and self.is_named(source.path)

    def contents(self, source: Source) -> Contents:
        """Open the tables and read the maps. No table is read to its end."""
        raise NotImplementedError

    def check_options(self, name: str, options: LoadOptions) -> None:
        if not self.has_columns and (unfit := options_of_tables(options)):
            problem = f"{name} is {self.description}, which has no columns to choose"
            raise ValueError(f"{problem}. Leave out the option {unfit[0]}")


class TableFormat(Format):
    """A format whose file is one table of labelled triples. A folder holds one for each split."""

    def open(self, source: Source) -> Table:
        raise NotImplementedError

    def contents(self, source: Source) -> Contents:
        maps: Maps = (None, None)
        if source.options["ids"] and not is_web(source.path):
            maps = find_maps(source.at(os.path.dirname(source.path) or "."))
        return Contents({"train": [self.open(source)]}, source.options, maps)


AnyFormat = TypeVar("AnyFormat", bound=Format)


def recognised(source: Source, formats: Mapping[str, AnyFormat]) -> AnyFormat | None:
    asked = sorted(formats.values(), key=lambda format: format.is_fallback)
    return next((format for format in asked if format.recognises(source)), None)


def open_table(source: Source, formats: Mapping[str, TableFormat]) -> Table:
    """Open one file, in the format of tables that the options name, or else that it is in."""
    if not (format := formats.get(source.options["format"] or "") or recognised(source, formats)):
        raise unknown_format(source, formats)
    format.check_options(source.path, source.options)
    return format.open(source)


def unknown_format(source: Source, formats: Mapping[str, Format]) -> DataError:
    listed = "; ".join(f"{name} ({format.description})" for name, format in formats.items())
    return DataError(
        f"{source.path} is in no known format of graphs: it is {source.foreign_kind}. "
        f"The formats are {listed}",
        Advice("If the file is in one of them, name that one in {}", format=...),
    )
