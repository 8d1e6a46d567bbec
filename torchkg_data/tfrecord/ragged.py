"""Holds rows of different lengths."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.arguments import flag, integer


class Ragged(NamedTuple):
    """Rows of different lengths. Row i is `values[offsets[i]:offsets[i + 1]]`.

    Args:
        values: The rows end to end, as a tensor, an object array of bytes, or another `Ragged`.
        offsets: An int64 tensor [B + 1].

    Examples:
        >>> rows = Ragged(torch.tensor([1, 2, 3]), torch.tensor([0, 2, 2, 3]))
        >>> rows.tolist(), rows.padded(-1).tolist()
        ([[1, 2], [], [3]], [[1, 2], [-1, -1], [3, -1]])
    """

    values: Any
    offsets: Tensor

    @property
    def lengths(self) -> Tensor:
        """The length of each row, as an int64 tensor [B]."""
        return self.offsets.diff()

    def tolist(self) -> list[Any]:
        """Return the rows as a list of lists."""
        values = self.values.tolist()
        return [values[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def to(self, device: Any, non_blocking: bool = False) -> "Ragged":
        """Return the rows on a device. Strings stay where they are."""
        values = self.values
        if isinstance(values, (Tensor, Ragged)):
            values = values.to(device=device, non_blocking=non_blocking)
        return type(self)(values, self.offsets.to(device=device, non_blocking=non_blocking))

    def padded(self, value: Any = None, *, length: int | None = None, mask: bool = False) -> Any:
        """Return the rows as one tensor or object array [B, length, ...].

        Args:
            value: Fills the rest of each short row. The default is 0, or b"" for strings.
            length: Longer rows are cut to this. By default, it is the length of the longest row.
            mask: Return a pair, whose second part is a bool tensor that is true at the real values.
                It is [B, length], and has one more axis if the values are `Ragged` too.
        """
        values, lengths, inner = self.values, self.lengths, None
        if isinstance(values, Ragged):
            values, inner = values.padded(value, mask=True)
        if length is None:
            length = int(lengths.max()) if len(lengths) else 0
        steps = torch.arange(integer("length", length), device=lengths.device)
        present = steps < lengths[:, None]
        taken = (self.offsets[:-1, None] + steps)[present]
        shape = (*present.shape, *values.shape[1:])
        if isinstance(values, Tensor):
            filled: Any = values.new_full(shape, value or 0)
            filled[present] = values[taken]
        else:
            filled = np.empty(shape, object)
            filled.fill(value.encode() if isinstance(value, str) else value or b"")
            filled[present.cpu().numpy()] = values[taken.cpu().numpy()]
        if not flag("mask", mask):
            return filled
        if inner is not None:
            present = Ragged(inner, self.offsets).padded(length=length)
        return filled, present


def _new(cls: type[Ragged], values: Any, offsets: Any = None) -> Ragged:
    """Also take `type(rows)(generator)`, by which the Hugging Face Trainer rebuilds any tuple."""
    if offsets is None:
        if not isinstance(values, Iterator):
            raise TypeError(f"a {cls.__name__} takes values and offsets")
        values, offsets = values
        _refuse_joined(values, offsets)
    return tuple.__new__(cls, (values, offsets))


def _refuse_joined(values: Any, offsets: Any) -> None:
    """The Trainer joins and cuts a label's two arrays as if each had one element for each row."""
    if getattr(offsets, "is_meta", False):
        return
    size = len(values.offsets) - 1 if isinstance(values, Ragged) else len(values)
    if (offsets[1:] < offsets[:-1]).any() or offsets[-1] > size:
        raise ValueError(
            "the offsets of a Ragged no longer fit its values, as when a trainer joins the labels "
            "of several batches. Make such a feature a tensor with .padded(), in dataset.map"
        )


# A NamedTuple's body may not define this. A subclass could, but older torch takes one for a leaf.
Ragged.__new__ = staticmethod(_new)  # type: ignore[assignment,method-assign]


class FeatureList(Ragged):
    """A feature of a batch of SequenceExamples. Row i holds the steps of record i.

    Args:
        values: All the steps: [steps, *shape] for a fixed feature, and otherwise a `Ragged`.
        offsets: An int64 tensor [B + 1].
    """

    __slots__ = ()
