"""Stacks the labels and the kept columns of items, and later picks a batch's values from them."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import as_list


class Column(NamedTuple):
    values: Any  # An array, a tensor, or from a cache an Arrow array of objects.
    by_sequence: bool = False  # There is a value for each passage or window, and not for each item.
    dtype: torch.dtype | None = None  # The type of a batch's values, if NumPy lacks it.

    def take(self, at: NDArray[np.int64]) -> Any:
        """Numbers give a tensor, and anything else a list. A Column by sequence ends in a zero."""
        if type(self.values) is not np.ndarray:
            if not isinstance(self.values, torch.Tensor):
                return self.values.take(at).to_pylist()
            return self.values.index_select(0, torch.from_numpy(at).to(self.values.device))
        found = self.values.take(at, 0)
        if self.dtype is not None:
            return torch.from_numpy(found).to(self.dtype)
        return found.tolist() if found.dtype == object else torch.from_numpy(found)


def by_sequence(values: Any) -> Column:
    values = np.asarray(values)
    return Column(np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)]), True)


def label_column(labels: torch.Tensor, is_by_sequence: bool) -> Column:
    try:
        values, dtype = labels.numpy(), None
    except TypeError:
        values, dtype = labels.float().numpy(), labels.dtype
    return (by_sequence if is_by_sequence else Column)(values)._replace(dtype=dtype)


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0


def of_passages(values: Sequence[Any], sizes: Sequence[int] | None) -> list[Any] | None:
    """Return the values end to end, if each item has one for each of its passages."""
    if sizes is None or not all(
        is_list(v) and len(v) == n for v, n in zip(values, sizes, strict=True)
    ):
        return None
    return [one for value in values for one in as_list(value)]


def kept_column(values: list[Any], sizes: Sequence[int] | None) -> Column:
    """Numbers become an array of a type that holds each of them unchanged, if there is one."""
    if values and isinstance(values[0], (np.datetime64, np.timedelta64)):
        return Column(np.fromiter(values, object, len(values)))  # `tolist` may drop their unit.
    is_single = all(str(getattr(value, "dtype", "")).endswith("float32") for value in values)
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    flat = of_passages(values, sizes)
    if flat is not None and (array := _as_numbers(flat, is_single)) is not None:
        return by_sequence(array)
    if (array := _as_numbers(values, is_single)) is not None:
        return Column(array)
    return Column(np.fromiter(values, object, len(values)))


def _as_numbers(values: list[Any], is_single: bool) -> NDArray[Any] | None:
    if len({len(value) if is_list(value) else -1 for value in values}) > 1:
        return None
    flat = [one for value in values for one in (value if is_list(value) else [value])]
    if not all(isinstance(one, numbers.Real) for one in flat):
        return None
    whole = [int(one) for one in flat if isinstance(one, numbers.Integral)]
    if len(whole) < len(flat):
        is_exact = all(abs(one) <= 2**53 for one in whole)
        return np.array(values, np.float32 if is_single else np.float64) if is_exact else None
    if flat and all(isinstance(one, bool) for one in flat):
        return np.array(values, bool)
    return np.array(values, np.int64) if all(abs(one) < 2**63 for one in whole) else None
