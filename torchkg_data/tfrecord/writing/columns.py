"""Turns what a user writes into flat, typed columns for the encoder."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchkg_data.errors import DataError
from torchkg_data.tfrecord.feature_types import FLOAT32, INT64, KINDS, NO_KIND, STRING
from torchkg_data.tfrecord.ragged import FeatureList, Ragged

_NATIVE_KINDS = {np.dtype(np.int64): INT64, np.dtype(np.float32): FLOAT32}
_EXACT_IN_FLOAT32 = 2**24  # Every whole number up to this is a float32.
_STRINGS = (str, bytes, bytearray, memoryview)


class Column(NamedTuple):
    """One feature of a batch. A cell holds its values in one record, or in one sequence step."""

    name: str
    kind: int
    values: Any
    cells: int
    cell_offsets: Any = None  # None if all cells have the same length.
    step_offsets: Any = None  # None unless the feature is a sequence.
    missing: bytes | None = None  # 1 for each cell that has no kind, and so reads as the default.

    @property
    def rows(self) -> int:
        return self.cells if self.step_offsets is None else len(self.step_offsets) - 1


def one_cell(name: str, value: Any) -> Column:
    return Column(name, *_typed(name, _flat(name, value)), 1)


def one_sequence(name: str, steps: Any) -> Column:
    cells = _steps(name, steps)
    return cells._replace(step_offsets=[0, cells.cells])


def _steps(name: str, steps: Any) -> Column:
    cells = column(name, steps)
    if cells.step_offsets is not None:
        raise TypeError(
            f"the steps of the feature {name!r} have steps of their own. Pass a batch's "
            "FeatureList directly to write_batch"
        )
    return cells


def column(name: str, rows: Any) -> Column:
    """Return the column of an array [B, ...], a Ragged, a FeatureList, or a list of B values."""
    if type(rows) is not np.ndarray and isinstance(rows, torch.Tensor):
        rows = _array(name, rows)
    if type(rows) is np.ndarray and rows.ndim:
        if (kind := _NATIVE_KINDS.get(rows.dtype)) and rows.flags.aligned:
            return Column(name, kind, rows.ravel(), len(rows))
        if rows.ndim > 1:
            return Column(name, *_typed(name, rows.ravel()), len(rows))
    if isinstance(rows, Ragged):
        offsets = _array(name, rows.offsets)
        if offsets.ndim != 1 or not len(offsets) or offsets.dtype.kind not in "iu":
            raise DataError(f"the offsets of the feature {name!r} must be a list of integers")
        if isinstance(rows, FeatureList) or isinstance(rows.values, Ragged):
            return _steps(name, rows.values)._replace(step_offsets=offsets)
        cell = one_cell(name, rows.values)
        if np.ndim(rows.values) > 1:
            offsets = offsets * (len(cell.values) // max(1, len(rows.values)))
        return cell._replace(cells=len(offsets) - 1, cell_offsets=offsets)
    if hasattr(rows, "__array__"):
        rows = _array(name, rows)
        if rows.ndim > 1 or (rows.ndim and rows.dtype != object):
            return one_cell(name, rows)._replace(cells=len(rows))
        rows = rows.tolist()
    if not isinstance(rows, Sequence) or isinstance(rows, _STRINGS):
        raise TypeError(f"the feature {name!r} needs a value for each row, not {rows!r:.40}")
    if not any(map(_is_container, set(map(type, rows)))):
        return Column(name, *_typed(name, rows), len(rows))
    cells = [_flat(name, row) for row in rows]
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int64)
    if all(isinstance(cell, np.ndarray) and cell.dtype == cells[0].dtype for cell in cells):
        return Column(name, *_typed(name, np.concatenate(cells)), len(cells), offsets)
    values, missing = [v for cell in cells for v in cell], bytes(row is None for row in rows)
    return Column(name, *_typed(name, values), len(cells), offsets, None, missing)


def _array(name: str, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        # NumPy has no bfloat16 or float8.
        narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if narrow else value).numpy(force=True)
    if np.ma.is_masked(value):
        return np.where(value.mask, np.array(None), value.data.astype(object))
    if isinstance(getattr(value, "dtype", None), np.dtype):
        return np.asarray(value)
    if hasattr(type(value), "columns"):
        raise TypeError(f"the feature {name!r} is a table: give each of its columns a name")
    if any(hasattr(value, mark) for mark in ("isna", "__arrow_c_array__", "__arrow_c_stream__")):
        return _through_arrow(name, value)
    return np.asarray(value)


def _through_arrow(name: str, value: Any) -> Any:
    """Convert a column with its missing values as None. NumPy would make its integers floats."""
    import pyarrow as pa

    if hasattr(value, "isna"):
        try:
            value = pa.array(value)
        except (pa.ArrowException, TypeError):  # Arrow lacks some pandas types, such as Sparse.
            return np.where(value.isna(), np.array(None), value.to_numpy(object))
    streams = hasattr(value, "__arrow_c_stream__")
    whole = part = pa.chunked_array(value if streams else [pa.array(value)])
    if getattr(whole.type, "extension_name", "").startswith("pandas."):
        raise _unsupported(name, whole.type)
    # These two types keep their missing values in a child array, which null_count leaves out.
    encodings = (pa.DictionaryType, pa.RunEndEncodedType)
    while not part.null_count and not isinstance(part.type, encodings):
        if not hasattr(part.type, "value_field"):
            return whole.to_numpy()
        part = pa.chunked_array([chunk.flatten() for chunk in part.chunks], part.type.value_type)
    return np.fromiter(whole.to_pylist(), object, len(whole))


def _is_container(kind: type) -> bool:
    """Return whether an object of this type may stand for no values, or for several."""
    if issubclass(kind, (*_STRINGS, np.generic)):
        return False
    return kind is type(None) or issubclass(kind, Sequence) or hasattr(kind, "__array__")


def _flat(name: str, value: Any) -> Any:
    """Return one cell's values as a flat array or list."""
    if not _is_container(type(value)):
        return [value]
    if value is None:
        return []
    if isinstance(value, Ragged):
        raise TypeError(
            f"the feature {name!r} has a whole batch where one row belongs. Pass the batch "
            "to write_batch, or take a row from .tolist()"
        )
    if hasattr(value, "__array__"):
        return _array(name, value).ravel()
    if not any(map(_is_container, set(map(type, value)))):
        return value
    parts = [_flat(name, item) for item in value]
    if len(set(map(len, parts))) > 1 or any(item is None for item in value):
        raise DataError(
            f"the feature {name!r} mixes lists of different lengths, or holds None. The steps of "
            "a SequenceExample go in `sequences`"
        )
    return [item for part in parts for item in part]


def _typed(name: str, values: Any) -> tuple[int, Any]:
    """Return the kind of flat values, and the values in the form that the encoder takes."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        kind = FLOAT32 if values.dtype.kind == "f" else INT64
    else:
        is_array = isinstance(values, np.ndarray)
        if is_array and values.dtype.kind not in "OSUT":
            raise _unsupported(name, values.dtype)
        values = values.tolist() if is_array else values
        types = set(map(type, values))
        if types == {bytes}:
            return STRING, values
        kinds = {_kind_of(name, kind) for kind in types}
        if len(kinds) > 1:
            mixed = " and ".join(KINDS[kind] for kind in sorted(kinds))
            raise DataError(f"the feature {name!r} mixes {mixed} values: convert them to one type")
        kind = kinds.pop() if kinds else STRING if is_array else NO_KIND
    try:
        if kind == STRING:
            return kind, [v.encode() if isinstance(v, str) else bytes(v) for v in values]
        if kind == FLOAT32:
            with np.errstate(over="raise"):
                rounded = np.require(values, np.float32, ["C", "A", "E"])
            _refuse_changed_integers(name, values, rounded)
            return kind, rounded
        if not isinstance(values, np.ndarray):
            return kind, np.fromiter(map(int, values), np.int64, len(values))
        if values.dtype.kind == "u" and values.max(initial=0).item() >= 2**63:
            raise OverflowError
        return kind, np.require(values, np.int64, ["C", "A", "E"])
    except OverflowError:
        raise DataError(f"the feature {name!r} has an integer beyond 64 signed bits") from None
    except FloatingPointError:
        raise DataError(f"the feature {name!r} has a number too large for float32") from None
    except UnicodeEncodeError as error:
        raise DataError(f"the feature {name!r} has text that is not Unicode: {error}") from None


def _refuse_changed_integers(name: str, values: Any, rounded: Any) -> None:
    """Refuse a whole number, such as an id or a time, that int64 would keep and float32 changes."""
    if not isinstance(values, np.ndarray):
        if max(map(math.fabs, values)) < _EXACT_IN_FLOAT32:
            return
    elif values.itemsize <= 4 or np.abs(rounded).max(initial=0) < _EXACT_IN_FLOAT32:
        return
    exact = np.asarray(values)
    changed = (exact != rounded) & (exact == np.floor(exact)) & (np.abs(exact) < np.float64(2**63))
    if changed.any():
        at = changed.argmax()
        raise DataError(
            f"the feature {name!r} has the whole number {int(exact[at])}, which float32 would "
            f"change to {int(rounded[at])}. To keep it, convert the feature to int64. To have it "
            "rounded, convert the feature to float32"
        )


def _kind_of(name: str, given: type) -> int:
    if issubclass(given, _STRINGS):
        return STRING
    if issubclass(given, (float, np.floating)):
        return FLOAT32
    if issubclass(given, (int, np.integer, np.bool_)):
        return INT64
    raise _unsupported(name, given.__name__)


def _unsupported(name: str, dtype: object) -> TypeError:
    return TypeError(f"the feature {name!r} holds {dtype} values, which TFRecord cannot store")
