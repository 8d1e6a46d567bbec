"""Converts a column of any library, or a list, to Arrow."""

import contextlib
from typing import Any

from torchkg_data._runtime.arguments import is_missing


def plain_array(values: Any) -> Any:
    """Return an Arrow column as one array without a dictionary, whose text may exceed 2 GiB."""
    import pyarrow as pa

    if isinstance(values, pa.ChunkedArray):
        chunks = list(map(plain_array, values.chunks or [pa.array([])]))
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    if pa.types.is_dictionary(values.type):
        return plain_array(values.dictionary).take(values.indices)
    kind = str(values.type).removesuffix("_view")
    if kind not in ("string", "binary"):
        return values
    large = pa.type_for_alias(f"large_{kind}")
    try:
        return values.cast(large)
    except pa.ArrowNotImplementedError:  # pyarrow 17 cannot cast a view.
        return pa.array(values.to_pylist(), large)


def as_arrow(values: Any) -> Any:
    """Return a column as one Arrow array, or None if its values have no type in common."""
    import pyarrow as pa

    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        if hasattr(values, "to_arrow"):
            values = values.to_arrow()
        elif not isinstance(values, (pa.Array, pa.ChunkedArray)):
            values = values.numpy(force=True) if hasattr(values, "detach") else values
            values = pa.array(values, from_pandas=True)
        return plain_array(values)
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
