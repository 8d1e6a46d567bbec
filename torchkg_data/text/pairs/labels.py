"""Stacks the labels of `PairCollator`'s items into a tensor of the type that a loss takes."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Subset, get_worker_info

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.spec import PairSpec

# A text with leading zeros, such as "007", is a code and no number.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,17})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_IF_SCORES = Advice("For scores, pass {}. For classes, pass torch.int64", label_dtype=torch.float32)


class LabelStacker:
    """Stacks the labels of one batch after another, all in one type."""

    def __init__(self, spec: PairSpec) -> None:
        dtype, ids = spec.label_dtype, spec.labels or {}
        if dtype is not None and not isinstance(dtype, torch.dtype):
            raise TypeError(f"label_dtype must be a dtype such as torch.float32, not {dtype!r}")
        self._dtype, self._ids, self._keys = dtype, spec.labels, spec.label_keys
        # The ids of the classes whose names are numbers.
        self._by_number = {n: id for name, id in ids.items() if (n := _value_of(name)) is not None}
        moved, taken = {n for n, id in self._by_number.items() if n != id}, set(ids.values())
        self._renumbers = bool(moved)
        # If one class's name is another's id, the labels cannot be a mixture of names and ids.
        self._plain_ids = set() if moved & taken else taken
        self._earlier: torch.dtype | None = None  # The type of the earlier batches.

    def _numbered(self, label: Any, row: int) -> Any:
        """Replace a name by its id, and other text by its number, in one label or a list."""
        if self._renumbers and hasattr(label, "tolist"):
            label = label.tolist()
        if isinstance(label, (list, tuple)) or (isinstance(label, np.ndarray) and label.ndim):
            is_numeric = isinstance(label, np.ndarray) and label.dtype.kind in "biuf"
            return label if is_numeric else [self._numbered(one, row) for one in label]
        text = text_of(label)
        if text is not None and self._ids and text in self._ids:
            return self._ids[text]
        if is_missing(label) or (text is not None and not text.strip()):
            raise DataError(f"row {row}: the label is missing")
        if text is None:
            is_number = isinstance(label, (int, float))
            return self._id_of_number(label, row) if self._renumbers and is_number else label
        if self._ids is not None:
            if (number := number_in(text)) is not None and number in self._by_number:
                return self._by_number[number]
            raise DataError(f"row {row} has the label {text!r:.60}, which is not in labels")
        if (number := number_in(text)) is None:
            problem = f"row {row}: the label {label!r:.60} is text, but a label must be a number"
            raise DataError(problem, Advice("If it is a class, list the classes in {}", labels=...))
        return number

    def _id_of_number(self, label: float, row: int) -> float:
        if label in self._by_number:
            return self._by_number[label]
        if label < 0 or label in self._plain_ids:  # A negative label marks a row that has none.
            return label
        raise DataError(
            f"row {row} has the label {label}, which is not among the numbers that name classes",
            Advice("Add it to {}, or leave that out if the labels are ids already", labels=...),
        )

    def stacked(self, labels: Sequence[Any], rows: Sequence[int], is_all: bool) -> Tensor:
        """`rows` name the labels in an error. With `is_all`, they are those of all the batches."""
        if self._renumbers or not set(map(type, labels)) <= {int, bool, float}:
            labels = list(map(self._numbered, labels, rows))
        # Floats are read at full width, so that only the final cast can round them.
        if (kinds := set(map(type, labels))) <= {int, bool, float}:
            widest = torch.float64 if float in kinds else torch.int64
            stacked = torch.tensor(labels, dtype=widest, device="cpu")
        else:
            tensors = list(map(_as_tensor, labels, rows))
            for row, tensor in zip(rows, tensors, strict=True):
                if tensor.shape != tensors[0].shape:
                    shapes = f"{list(tensor.shape)}, after {list(tensors[0].shape)}"
                    raise DataError(f"row {row}: labels must have one shape, not {shapes}")
            has_floats = any(tensor.is_floating_point() for tensor in tensors)
            widest = torch.float64 if has_floats else torch.int64
            stacked = torch.stack([tensor.to(widest) for tensor in tensors])
        dtype = self._dtype or (torch.float32 if widest == torch.float64 else widest)
        if self._dtype is None and not is_all:
            dtype = self._steady(dtype)
        return stacked if dtype == widest == torch.int64 else _cast(stacked, dtype, rows)

    def _steady(self, dtype: torch.dtype) -> torch.dtype:
        """Return the type of the first batch, which later integers can take, but floats cannot."""
        if self._earlier is None:
            has_floats = dtype == torch.int64 and not self._ids and _worker_has_floats(self._keys)
            self._earlier = torch.float32 if has_floats else dtype
        if self._earlier == torch.int64 != dtype:
            problem = "this batch has floats as labels, but those of earlier batches were int64"
            raise DataError(problem, _IF_SCORES)
        return self._earlier


def _worker_has_floats(keys: Sequence[str]) -> bool:
    """A worker never sees the others' batches, so it looks at its rows, if they are a list."""
    rows: Any = getattr(get_worker_info(), "dataset", None)
    while isinstance(rows, Subset):
        rows = rows.dataset
    items = rows if isinstance(rows, (list, tuple)) else ()
    return any(
        _is_float(item[key]) for key in keys for item in items if type(item) is dict and key in item
    )


def _is_float(label: Any) -> bool:
    if isinstance(label, (list, tuple)):
        return any(map(_is_float, label))
    return isinstance(number_in(label) if isinstance(label, str) else label, (float, np.floating))


def _value_of(name: Any) -> Any:
    """Return the number that a reader of tables would make of a class's name, or None."""
    if not isinstance(name, str):
        return name if isinstance(name, (int, float, np.number)) else None
    return int(name) if name.isdecimal() else number_in(name)


def text_of(label: Any) -> str | None:
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return label if isinstance(label, str) else None


def number_in(text: str) -> int | float | None:
    """Return the number that a text spells, if it spells one."""
    if (found := _NUMBER.fullmatch(text.strip())) is None:
        return None
    return float(text) if any(found.groups()) else int(text)


def labels_of(items: Sequence[Any], keys: Sequence[str], first: int) -> dict[int, Any]:
    """Return the label of each row that has one of these keys. `first` is the first item's row."""
    found: dict[int, Any] = {}
    for key in keys:
        own = {
            row: item[key]
            for row, item in enumerate(items, first)
            if isinstance(item, (dict, Mapping)) and key in item
        }
        for row in sorted(own.keys() & found.keys()):
            if text_of(own[row]) is None and not np.array_equal(own[row], found[row]):
                advice = Advice("Name the right one with {}", label=...)
                raise DataError(f"row {row} has {keys[0]!r} and {key!r}, which differ", advice)
        found = own | found
    return found


def _as_tensor(label: Any, row: int) -> Tensor:
    if isinstance(label, Tensor):
        return label
    if (values := np.asarray(label)).dtype.kind not in "biuf":
        problem = f"a label must be a number or a list of numbers, not {label!r:.60}"
        raise DataError(f"row {row}: {problem}")
    return torch.from_numpy(values.copy())


def _cast(labels: Tensor, dtype: torch.dtype, rows: Sequence[int]) -> Tensor:
    """Floats may be rounded, but no label may be missing, overflow, or be rounded to a class."""
    cast = labels.to(dtype)
    wrong = cast.to(labels.dtype) != labels
    if dtype.is_floating_point:
        wrong &= ~cast.isfinite()
    if wrong.any():
        row, label = rows[int(wrong.nonzero()[0, 0])], labels[wrong][0].item()
        cause = "is missing" if math.isnan(label) else f"{label} does not fit label_dtype={dtype}"
        raise DataError(f"row {row}: the label {cause}")
    return cast
