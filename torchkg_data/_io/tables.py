"""Turns a table in the memory or in a file into Arrow columns."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from torchkg_data._io.arrow_text import as_arrow, plain_array
from torchkg_data._io.opening import location
from torchkg_data._io.rows import FileRows
from torchkg_data._runtime.arguments import as_list
from torchkg_data.errors import DataError


class Columns(NamedTuple):
    name: str
    arrays: dict[str, Any]  # Columns that have no names are named by their positions.
    place: Callable[[Any], str]  # This names a row in a message.
    delimiter: str | None = None  # If there is one, every cell is text.


def is_path(given: Any) -> bool:
    return isinstance(given, (str, os.PathLike))


def columns_of(name: str, given: Any, unread: str | None = None, **file_options: Any) -> Columns:
    """Take a path, a data frame, an Arrow table, rows, or a dict of columns, rows or single values.

    The column `unread` is left out.
    """
    import pyarrow as pa

    if not is_path(given):
        return _from_memory(name, given, lambda row: f"{name}, row {row}", unread)
    file = FileRows(location(given), **file_options)
    if file.is_parquet:
        tables = list(file.batches())
        return _from_memory(
            file.path, pa.concat_tables(tables) if tables else [], file.place, unread
        )
    numbers, rows = list[int](), list[Any]()
    for number, row in file:
        numbers.append(number)
        rows.append(row)
    is_whole = numbers == [0] and isinstance(rows[0], dict)
    place = file.place if is_whole else lambda row: file.place(numbers[row])
    found = _from_memory(file.path, rows[0] if is_whole else rows, place, unread)
    return found._replace(delimiter=file.delimiter)


def _from_memory(name: str, table: Any, place: Callable[[int], str], unread: str | None) -> Columns:
    import pyarrow as pa

    if hasattr(table, "iloc"):
        has_keys = table.index.name is not None or table.index.dtype.kind not in "iu"
        if table.ndim < 2 and table.name is None and has_keys:
            table = table.rename(1).rename_axis(0)
        table = table.reset_index() if has_keys else table.to_frame() if table.ndim < 2 else table
        pairs = [(key, table.iloc[:, at]) for at, key in enumerate(table.columns)]
    elif hasattr(table, "with_format") or hasattr(table, "__arrow_c_stream__"):
        table = table.with_format("arrow")[:] if hasattr(table, "with_format") else pa.table(table)
        pairs = list(zip(table.column_names, table.columns, strict=True))
    elif isinstance(table, Mapping) and all(isinstance(v, Mapping) for v in table.values()):
        pairs = _transposed(
            [{"_id": None, **row} | {"_id": id} for id, row in table.items()], place
        )
    elif isinstance(table, Mapping):
        is_columns = all(hasattr(v, "__len__") and not isinstance(v, str) for v in table.values())
        pairs = list(table.items()) if is_columns else [(0, [*table]), (1, [*table.values()])]
    else:
        pairs = _transposed(as_list(table), place)
    pairs = [pair for pair in pairs if unread is None or pair[0] != unread]
    arrays = {str(key): _array(f"{name}: the column {key!r}", values) for key, values in pairs}
    if len(arrays) < len(pairs):
        raise DataError(f"{name}: two of the columns {[key for key, _ in pairs]} have one name")
    if len(set(map(len, arrays.values()))) > 1:
        raise DataError(f"{name}: the columns differ in length")
    if not any(map(len, arrays.values())):
        raise DataError(f"{name} has no rows")
    return Columns(name, arrays, place)


def _transposed(rows: list[Any], place: Callable[[int], str]) -> list[tuple[Any, list[Any]]]:
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return [(key, [row.get(key) for row in rows]) for key in keys]
    for at, row in enumerate(rows):
        if not isinstance(row, (list, tuple)) or len(row) != len(rows[0]):
            raise DataError(f"{place(at)}: {row!r:.60} is no row like the table's first")
    names = getattr(rows[0], "_fields", range(len(rows[0])))
    return list(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def from_tensor(values: Any) -> Any:
    if not hasattr(values, "detach"):
        return values
    is_short = values.is_floating_point() and values.element_size() < 4  # NumPy lacks bfloat16.
    return (values.float() if is_short else values).numpy(force=True)


def _array(what: str, values: Any) -> Any:
    import pyarrow as pa

    values = from_tensor(values)
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(values.flatten(), values.shape[1])
    # Arrow would share the memory of an array that its owner may change later.
    if (array := as_arrow(values.copy() if hasattr(values, "copy") else values, what)) is None:
        raise DataError(f"{what} has values of several types, or of a type that Arrow lacks")
    return plain_array(array, what)


def keys_as_text(table: Columns, name: str) -> Any:
    """Return a column of ids or labels, which must be text or whole numbers, as text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = table.arrays[name]
    if keys.null_count:
        row = keys.is_null().index(True).as_py()
        raise DataError(f"{table.place(row)}: the key in the column {name!r} is missing")
    if keys.type != pa.large_string() and not pa.types.is_integer(keys.type):
        raise DataError(f"{table.name}: the keys in {name!r} are {keys.type}, and not text")
    keys = keys.cast(pa.large_string())
    return pc.ascii_trim(keys, " ") if table.delimiter else keys


def last_rows(
    table: Columns, keys: Any, names: list[str], key_at: Callable[[Any], Any] | None = None
) -> Any:
    """Return one row for each distinct key. The rows of a key must agree in these columns."""
    codes = keys.dictionary_encode().indices.to_numpy()
    rows = np.empty(int(codes.max()) + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    repeated = np.flatnonzero(rows[codes] != np.arange(len(codes)))
    for name in names if len(repeated) else ():
        ours, theirs = (table.arrays[name].take(at) for at in (repeated, rows[codes[repeated]]))
        for row, one, other in zip(repeated, ours.to_pylist(), theirs.to_pylist(), strict=True):
            if repr(one) != repr(other):  # NaN is not equal to itself.
                key = key_at(row) if key_at else keys[row].as_py()
                raise DataError(
                    f"{table.place(rows[codes[row]])}: the key {key!r} has "
                    f"{other!r:.60} in the column {name!r}, but {one!r:.60} at {table.place(row)}"
                )
    return rows
