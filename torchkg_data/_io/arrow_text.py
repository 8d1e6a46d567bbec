"""Converts a column of any library, or a list, to Arrow, and measures its text."""

import contextlib
import itertools
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.compression import max_inflation
from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import DataError

PART_BYTES = 1 << 24
SHORT_BYTES = 256  # Text up to this length is unpacked without a second thought.
_FREE_BYTES, _FREE_ROW_BYTES = 1 << 26, 1 << 11


def chunks_of(values: Any) -> list[Any]:
    """List the arrays with rows that make up an Arrow column."""
    return [own for own in getattr(values, "chunks", [values]) if len(own)]


def row_bytes(values: Any) -> NDArray[np.int64]:
    """Return the size of each row of an array once it is unpacked."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if isinstance(values, pa.ChunkedArray):
        return np.concatenate([np.empty(0, np.int64), *map(row_bytes, values.chunks)])
    kind = str(getattr(values, "type", "")).removeprefix("large_")
    if isinstance(values, pa.DictionaryArray) and len(values.dictionary):
        sizes = pa.array(row_bytes(values.dictionary)).take(values.indices)
    elif kind in ("string", "binary"):
        sizes = pc.binary_length(values)
    elif kind in ("string_view", "binary_view"):  # A view has 16 bytes, and starts with its length.
        views = np.frombuffer(values.buffers()[1] or b"", np.int32)
        return views[4 * values.offset :: 4][: len(values)].astype(np.int64)
    else:
        return np.full(len(values), _total_bytes(values) // max(len(values), 1), np.int64)
    return np.asarray(sizes.fill_null(0), np.int64)


def _total_bytes(values: Any) -> int:
    """Measure numbers, or nested values, whose rows are taken to be of one size."""
    import pyarrow as pa

    if isinstance(values, pa.MapArray):
        inner = [values.keys, values.items]
    elif isinstance(values, pa.Array) and hasattr(values, "flatten"):
        inner = values.flatten() if isinstance(values, pa.StructArray) else [values.flatten()]
    else:
        return int(values.nbytes)
    return sum(int(row_bytes(own).sum()) for own in inner)


def limit_unpacking(column: str, size: int, rows: int, stored: int) -> None:
    """Refuse a column whose first `rows` have `size` bytes, from far fewer `stored` bytes."""
    if size > _FREE_BYTES + _FREE_ROW_BYTES * rows + max_inflation() * stored:
        raise DataError(
            f"{column} repeats long values: {rows:,} rows unpack to {size:,} bytes, which is over "
            f"{_FREE_ROW_BYTES:,} bytes a row, and over {max_inflation():g} times the stored size. "
            "If that is intended, raise TORCHKG_DATA_MAX_INFLATION"
        )


def is_packed(values: Any) -> bool:
    """Say whether rows of an Arrow column may share their text."""
    return "dictionary<" in str(values.type) or "_view" in str(values.type)


def parts_by_bytes(sizes: NDArray[np.int64], most: int = PART_BYTES) -> list[slice]:
    """Cut rows of these sizes into parts. A part exceeds `most` by less than one of its rows."""
    if (total := int(sizes.sum())) <= most:
        return [slice(0, len(sizes))]
    cuts = np.cumsum(sizes).searchsorted(np.arange(most, total, most), "right")
    return list(
        itertools.starmap(slice, itertools.pairwise(sorted({0, *cuts.tolist(), len(sizes)})))
    )


def plain_array(values: Any, column: str = "a column") -> Any:
    """Return an Arrow column as one array without a dictionary, whose text may exceed 2 GiB."""
    if is_packed(values):
        size = int(row_bytes(values).sum())
        limit_unpacking(column, size, len(values), values.get_total_buffer_size())
    return unpacked(values)


def unpacked(values: Any) -> Any:
    """Do as `plain_array` does, for a column whose size has been checked."""
    import pyarrow as pa

    if isinstance(values, pa.ChunkedArray):
        chunks = list(map(unpacked, values.chunks or [pa.array([])]))
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if pa.types.is_dictionary(values.type):
        return unpacked(values.dictionary).take(values.indices)
    kind = str(values.type).removesuffix("_view")
    if kind not in ("string", "binary"):
        return values
    large = pa.type_for_alias(f"large_{kind}")
    try:
        return values.cast(large)
    except pa.ArrowNotImplementedError:  # pyarrow 17 cannot cast a view.
        return pa.array(values.to_pylist(), large)


def as_arrow(values: Any, column: str = "a column") -> Any:
    """Return a column as one Arrow array, or None if its values have no type in common."""
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException):
        return None if (array := _converted(values)) is None else plain_array(array, column)
    return None


def _converted(values: Any) -> Any:
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        if hasattr(values, "to_arrow"):
            return pa.chunked_array(values) if _has_long_views(values) else values.to_arrow()
        if isinstance(values, (pa.Array, pa.ChunkedArray)):
            return values
        values = values.numpy(force=True) if hasattr(values, "detach") else values
        return pa.array(values, from_pandas=True)
    return None


def any_as_text(values: Any, rows: Any = None) -> Any:
    """Convert a column of any type, or some `rows` of it, to text. A missing value is empty."""
    import pyarrow as pa

    if (array := as_arrow(values)) is not None:
        with contextlib.suppress(pa.ArrowException):
            array = array if rows is None else array.take(rows)
            return array.cast(pa.large_string()).fill_null("")
    items = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    items = items if rows is None else [items[row] for row in rows]
    texts = [b"" if is_missing(v) else str(v).encode(errors="backslashreplace") for v in items]
    return pa.array(texts, pa.large_string())


def packed(values: Any) -> Any:
    """Convert a column of pandas or polars to Arrow, without a copy, if its rows share text."""
    is_category = str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))
    is_shared = is_category or _has_long_views(values)
    return array if is_shared and (array := _converted(values)) is not None else values


def _has_long_views(values: Any) -> bool:
    """Rows of text in polars may share their bytes, and its `to_arrow` would copy them for each."""
    is_text = hasattr(values, "to_arrow") and str(getattr(values, "dtype", "")) == "String"
    return is_text and bool((values.str.len_bytes().mean() or 0) > _FREE_ROW_BYTES)


def abridged(values: Any) -> Any:
    """Make a column that is only compared with itself cheap to unpack, whatever its library.

    Long text becomes its start and its digest, so equal cells stay equal, and others differ.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    values = packed(values)
    if isinstance(values, pa.ChunkedArray) and values.num_chunks and is_packed(values):
        return pa.chunked_array(list(map(abridged, values.chunks)))
    if isinstance(values, pa.DictionaryArray):
        return abridged(unpacked(values.dictionary)).take(values.indices)
    if not isinstance(values, pa.Array) or not str(values.type).endswith(("string", "binary")):
        return values
    values = unpacked(values)
    if not (is_long := row_bytes(values) > SHORT_BYTES).any():
        return values
    texts = values.filter(is_long).cast(pa.large_binary()).to_pylist()
    short = [f"{own[:60].decode(errors='ignore')}... {sha256(own).hexdigest()}" for own in texts]
    return pc.replace_with_mask(values, is_long, pa.array(short, values.type))
