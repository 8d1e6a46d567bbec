"""Stacks the labels of `PairCollator`'s items into a tensor of the type that a loss takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError, warn

LABEL_KEYS = ("labels", "label")

ALL_OR_NONE = "either every item of a batch has a number as its label, or no item has"
_SETTLE = Advice("For scores, pass {}. For classes, pass torch.int64", label_dtype=torch.float32)


class LabelStacker:
    """Stacks the labels of one batch after another, and warns if their type is not steady.

    Args:
        dtype: The type of the result. By default, int64, or float32 if a label is a float.
        ids: The id of each label that is text.
    """

    def __init__(self, dtype: torch.dtype | None, ids: Mapping[str, int] | None = None) -> None:
        if dtype is not None and not isinstance(dtype, torch.dtype):
            raise TypeError(f"label_dtype must be a dtype such as torch.float32, not {dtype!r}")
        self._dtype, self._ids = dtype, ids
        self._are_floats: set[bool] = set()

    def _numbered(self, label: Any, row: int) -> Any:
        """Replace text by its id, in a label or a list of labels."""
        if isinstance(label, (list, tuple, np.ndarray)) and np.ndim(label):
            return [self._numbered(one, row) for one in label] if self._ids else label
        if is_missing(label) and (label is None or self._ids):
            raise ValueError(f"row {row} has no label, but {ALL_OR_NONE}")
        if not isinstance(label, (str, bytes)):
            return label
        if self._ids is None:
            raise ValueError(
                f"the label {label!r:.60} is text, but a label must be a number. Give the collator "
                "a Vocabulary of the labels, as labels="
            )
        text = label if isinstance(label, str) else label.decode(errors="replace")
        if (id := self._ids.get(text)) is None:
            raise DataError(f"row {row} has the label {text!r:.60}, which is not in labels")
        return id

    def stacked(self, labels: Sequence[Any], rows: Iterable[int], steady: bool = False) -> Tensor:
        """`rows` name the labels in an error. With `steady`, they are those of all the batches."""
        if not set(map(type, labels)) <= {int, bool, float}:
            labels = list(map(self._numbered, labels, rows))
        # Floats are read at full width, so that only the final cast can round them.
        if (kinds := set(map(type, labels))) <= {int, bool, float}:
            are_floats = {kind is float for kind in kinds}
            stacked = torch.tensor(labels, dtype=torch.float64 if float in kinds else torch.int64)
        else:
            tensors = [v if isinstance(v, Tensor) else _as_tensor(v) for v in labels]
            if len(shapes := {tuple(tensor.shape) for tensor in tensors}) > 1:
                raise ValueError(f"the labels of a batch must have one shape, not {sorted(shapes)}")
            are_floats = {tensor.is_floating_point() for tensor in tensors}
            widest = torch.float64 if True in are_floats else torch.int64
            stacked = torch.stack([tensor.to(widest) for tensor in tensors])
        if steady and (missing := stacked.isnan().reshape(len(stacked), -1).any(1)).any():
            raise DataError(f"row {list(rows)[int(missing.byte().argmax())]}: the label is missing")
        if self._dtype is not None:
            return _cast(stacked, self._dtype)
        self._are_floats |= set() if steady else are_floats
        if len(self._are_floats) > 1 and not steady:
            problem = "some labels are integers and some are floats, so batches differ in type"
            warn(problem, _SETTLE)
        return stacked.float() if True in are_floats else stacked


def labels_of(items: Sequence[Any]) -> list[Any]:
    return [
        item[key]
        for item in items
        if isinstance(item, (dict, Mapping))
        and (key := next(filter(item.__contains__, LABEL_KEYS), ""))
    ]


def _as_tensor(label: Any) -> Tensor:
    values = np.asarray(label)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"a label must be a number or a list of numbers, not {label!r:.60}")
    return torch.from_numpy(values.copy())


def _cast(labels: Tensor, dtype: torch.dtype) -> Tensor:
    cast = labels.to(dtype)
    if not dtype.is_floating_point and (changed := cast.to(labels.dtype) != labels).any():
        raise DataError(f"the label {labels[changed][0].item()} does not fit label_dtype={dtype}")
    return cast
