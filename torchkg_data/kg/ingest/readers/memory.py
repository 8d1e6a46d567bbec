"""Reads a table of labels that is in the memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from torchkg_data._io.arrow_text import abridged
from torchkg_data._runtime.arguments import as_list
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import column_names, take_columns
from torchkg_data.kg.ingest.readers.values import ValueTable
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.table import SHORT_BLOCK, Block


class MemoryTable(ValueTable):
    """Rows, an array [N, C], a dict of columns, or a pandas, polars or Arrow table."""

    def __init__(self, name: str, roles: Roles, table: Any) -> None:
        import pyarrow as pa

        super().__init__(name, roles)
        if isinstance(table, (str, bytes)) or hasattr(table, "__fspath__"):
            raise TypeError(f"{name} must be a table. For a file, use KnowledgeGraph.load")
        is_frame = hasattr(table, "iloc") or hasattr(table, "get_column")  # pandas or polars
        if hasattr(table, "__arrow_c_stream__") and not is_frame:
            table = pa.table(table)
        self._take: Callable[[Sequence[int]], list[Any]]
        if names := column_names(table):
            self._take = partial(take_columns, table)
            self._columns = self._take(self.choose(names))
        elif isinstance(table, np.ndarray) and table.ndim == 2:
            self._take = lambda positions: [table[:, at] for at in positions]
            self._columns = self._take(self.choose(range(table.shape[1])))
        else:
            rows = as_list(table)
            if rows and hasattr(rows[0], "iloc"):
                rows = [row.to_dict() for row in rows]
            self._take, self._columns = partial(self.fields_of, rows), self.columns_of(rows)
        if any(isinstance(v, (str, bytes)) or not hasattr(v, "__len__") for v in self._columns):
            raise TypeError(f"{name}: each column must be a list of labels")
        if len(set(map(len, self._columns))) > 1:
            raise DataError(f"{name}: the columns differ in length")

    def blocks(self, progress: bool) -> Iterator[Block]:
        yield self.block_of(self._columns)

    @property
    def has_integers(self) -> bool:
        """Whether the first head was given as an integer, and not as text."""
        first: Any = next(iter(self._columns[0]), None)
        return hasattr(first.as_py() if hasattr(first, "as_py") else first, "__index__")

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        rows = len(self._columns[0])

        def rows_of(values: Any) -> Any:
            # A dict may also hold a setting, or a matrix such as OGB's negatives.
            is_list = hasattr(values, "__getitem__") and not isinstance(values, (str, Mapping))
            is_column = is_list and getattr(values, "ndim", 1) == 1 and len(values) == rows
            return getattr(values, "iloc", values) if is_column else [None] * rows

        columns = list(map(rows_of, self._take(positions)))
        for part in (slice(SHORT_BLOCK), slice(SHORT_BLOCK, None))[: 1 + (rows > SHORT_BLOCK)]:
            yield [abridged(values[part]) for values in columns]
