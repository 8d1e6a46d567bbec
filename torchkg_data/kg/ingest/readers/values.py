"""The base of the tables whose cells come as values of any type, and have to be checked."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torchkg_data._io.arrow_text import packed, plain_array
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.table import Block, Table
from torchkg_data.kg.triples import COLUMNS


class ValueTable(Table):
    def columns_of(self, rows: list[Any], first: int = 0) -> list[Any]:
        """Extract a block's columns from tuples, lists or dicts, of which row 0 is row `first`."""
        if not rows:
            return [[], [], []]
        kind, are_dicts = type(rows[0]), isinstance(rows[0], Mapping)
        for at, row in enumerate(rows, first):
            if at > first and type(row) is kind and len(row) == len(rows[0]):
                continue
            is_row = not isinstance(row, str) and hasattr(row, "__len__") and len(row) >= 2
            if not is_row or isinstance(row, Mapping) != are_dicts:
                raise DataError(f"{self.place(at)}: expected a triple, not {row!r:.60}")
            if len(row) != len(rows[0]) and not are_dicts:
                raise DataError(
                    f"{self.place(at)}: there are {len(row)} fields, not {len(rows[0])}"
                )
        names = list(rows[0]) if are_dicts else getattr(rows[0], "_fields", range(len(rows[0])))
        return self.fields_of(rows, self.choose(names))

    def fields_of(self, rows: list[Any], positions: Sequence[int]) -> list[Any]:
        """Extract columns by position from rows that `columns_of` has checked."""
        if isinstance(rows[0], Mapping):
            return [[row.get(key) for row in rows] for key in (self.names[at] for at in positions)]
        return [[row[at] for row in rows] for at in positions]

    def block_of(self, columns: Sequence[Any], first: int = 0) -> Block:
        """Check a block's labels, which start at row `first`, and convert them to text."""
        labels = [self._text(values, column, first) for column, values in enumerate(columns[:3])]
        return [*labels, *columns[3:]]

    def _text(self, values: Any, column: int, first: int) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        def error(row: int, cause: str) -> DataError:
            return DataError(f"{self.place(first + row)}: the {COLUMNS[column]} {cause}")

        if hasattr(values := packed(values), "to_arrow"):  # This is a column of polars.
            values = values.to_arrow()
        if getattr(getattr(values, "dtype", None), "kind", "O") in "iu":
            values = pa.array(values)
        elif not isinstance(values, (pa.Array, pa.ChunkedArray)):
            values = pa.array(_as_strings(values, error), pa.large_string())
        values = plain_array(values, f"{self.name}: the column of the {COLUMNS[column]}")
        if values.null_count:
            raise error(pc.index(values.is_null(), True).as_py(), "is missing")
        # An integer stands for its digits. A float is refused, because it has lost them.
        kind = str(values.type).removeprefix("large_")
        if len(values) and not (pa.types.is_integer(values.type) or kind in ("string", "binary")):
            raise error(0, f"is a {values.type}, and must be text or an integer")
        try:
            values = values.cast(pa.large_string())
        except pa.ArrowInvalid:
            raise DataError(f"{self.name}: a {COLUMNS[column]} is not UTF-8") from None
        if (empty := pc.index(values, "").as_py()) >= 0:
            raise error(empty, "is empty")
        return values


def _as_strings(values: Any, error: Callable[[int, str], DataError]) -> Any:
    labels = values.tolist() if hasattr(values, "tolist") else values
    if set(map(type, labels)) == {str}:
        return labels
    for row, label in enumerate(labels):
        if isinstance(label, bool) or not isinstance(label, (str, numbers.Integral)):
            hint = ". In pandas, read the table with dtype=str and keep_default_na=False"
            cause = f"is {label!r:.40}, and must be text or an integer"
            raise error(row, cause + hint * isinstance(label, float))
    # str() would give the name of an enum's member, and not its value.
    return [str.__str__(v) if isinstance(v, str) else str(int(v)) for v in labels]
