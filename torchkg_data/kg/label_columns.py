"""The columns that have a value for each entity, or for each relation, by id."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.facts import Extra, joined_values

KINDS = ("entity", "relation")
# An exported folder keeps the columns of each kind in a file of this name, with the labels first.
FILES = {kind: f"{kind}_columns.parquet" for kind in KINDS}


def padded(columns: Extra, size: int) -> Extra:
    """Give a null to each id that is newer than the columns."""
    if all(len(values) == size for values in columns.values()):
        return columns
    import pyarrow as pa

    return {
        name: pa.concat_arrays([values, pa.nulls(size - len(values), values.type)])
        for name, values in columns.items()
    }


def moved(columns: Extra, ids: NDArray[Any], size: int) -> Extra:
    """Put row i at `ids[i]`. An id that no row has gets a null."""
    import pyarrow as pa

    rows = np.full(size, -1)
    rows[ids] = np.arange(len(ids))
    return {name: values.take(pa.array(rows, mask=rows < 0)) for name, values in columns.items()}


def overlaid(old: Any, new: Any) -> Any:
    """Return `new`, with the values of `old` where it has none."""
    size = len(new)
    return joined_values([new, old]).take(np.arange(size) + size * np.asarray(new.is_null()))


def with_inverses(columns: Extra) -> Extra:
    """An inverse has its relation's values. Its text must differ, or a model would confuse them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def inverted(values: Any) -> Any:
        is_text = values.type == pa.large_string()
        return pc.binary_replace_slice(values, 0, 0, "inverse ") if is_text else values

    return {name: pa.concat_arrays([own, inverted(own)]) for name, own in columns.items()}


def as_vectors(values: Any) -> Any:
    """Give lists of numbers a fixed size if they all have one. Return other values as they are."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = values.type
    if not (pa.types.is_list(kind) or pa.types.is_large_list(kind)) or not _is_number(
        kind.value_type
    ):
        return values
    least, most = pc.min_max(pc.list_value_length(values)).as_py().values()
    return values.cast(pa.list_(kind.value_type, most)) if least == most and most else values


def _is_number(kind: Any) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def as_numpy(values: Any) -> NDArray[Any]:
    """Vectors are [N, D]. A missing number is NaN, and any other missing value is None.

    Whole numbers that a float would round are Python's, so there a missing one is None too.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    has_gaps = pa.types.is_integer(values.type) and 0 < values.null_count < len(values)
    if has_gaps and max(map(abs, pc.min_max(values).as_py().values())) > 2**53:
        return np.array(values.to_pylist(), object)
    if not isinstance(values, pa.FixedSizeListArray) or not _is_number(values.type.value_type):
        return np.asarray(values.to_numpy(zero_copy_only=False))
    flat = values.flatten().to_numpy(zero_copy_only=False)
    present = flat.reshape(len(values) - values.null_count, values.type.list_size)
    if not values.null_count:
        return np.asarray(present)
    kind = present.dtype if present.dtype.kind == "f" else np.float64
    every = np.full((len(values), present.shape[1]), np.nan, kind)
    every[np.asarray(values.is_valid())] = present
    return every
