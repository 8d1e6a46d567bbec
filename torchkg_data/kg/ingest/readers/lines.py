"""The base of the formats of text whose rows are parsed in Python."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.values import ValueTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import SHORT_BLOCK, Block, Table


class LineFormat(TableFormat):
    """A table with one triple on each line of text. A subclass needs no knowledge of Arrow."""

    def parse_line(self, line: str) -> Any:
        """Return a list of labels, a dict from column name to label, or None to skip the line.

        A ValueError or a LookupError becomes a DataError that names the file and the line.
        """
        raise NotImplementedError

    def rows(self, source: Source, progress: bool) -> Iterator[tuple[int, Any]]:
        """Yield each row with the number of its line. Override this if a row may span lines."""
        for number, line in source.lines(progress):
            try:
                row = self.parse_line(line) if line.strip() else None
            except (ValueError, LookupError) as error:
                problem = f"{excerpt(line)} is not valid {self.description} ({error})"
                raise DataError(f"{source.path}, line {number}: {problem}") from None
            if row is not None:
                yield number, row

    def open(self, source: Source) -> Table:
        return RowTable(source, lambda bar: self.rows(source, bar))


class RowTable(ValueTable):
    """A text file. `rows(progress)` yields each of its rows with the number of its line."""

    def __init__(self, source: Source, rows: Callable[[bool], Iterator[Any]]) -> None:
        super().__init__(source.path, source.roles, source)
        self._rows = rows

    def blocks(self, progress: bool) -> Iterator[Block]:
        rows, first = (row for _, row in self._rows(progress)), 0
        while part := list(itertools.islice(rows, 1 << 16)):
            yield self.block_of(self.columns_of(part, first), first)
            first += len(part)

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        rows = (row for _, row in self._rows(False))
        while part := list(itertools.islice(rows, SHORT_BLOCK)):
            yield self.fields_of(part, positions)

    def place(self, row: int) -> str:
        return f"{self.name}, line {next(itertools.islice(self._rows(False), row, None))[0]}"
