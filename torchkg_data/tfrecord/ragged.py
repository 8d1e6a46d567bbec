"""Rows of different lengths."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor


class Ragged(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`.

    Example:
        >>> rows = Ragged(torch.tensor([1, 2, 3]), torch.tensor([0, 2, 2, 3]))
        >>> rows.tolist(), rows.padded(-1).tolist()
        ([[1, 2], [], [3]], [[1, 2], [-1, -1], [3, -1]])
    """

    values: Any  # a tensor, an object array of bytes, or a Ragged
    offsets: Tensor  # int64 [B + 1]

    @property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    def tolist(self) -> list[Any]:
        values = self.values.tolist()
        return [values[start:end] for start, end in itertools.pairwise(self.offsets.tolist())]

    def padded(self, value: Any = None) -> Any:
        """The rows as [B, longest, ...], filled up with `value`: by default 0, or b""."""
        values = self.values.padded(value) if isinstance(self.values, Ragged) else self.values
        lengths = self.lengths
        longest = int(lengths.max()) if len(lengths) else 0
        present = torch.arange(longest, device=lengths.device) < lengths[:, None]
        shape = (*present.shape, *values.shape[1:])
        if isinstance(values, Tensor):
            tensor = values.new_full(shape, value or 0)
            tensor[present] = values
            return tensor
        array = np.empty(shape, object)
        array.fill(value.encode() if isinstance(value, str) else value or b"")
        array[present.cpu().numpy()] = values
        return array


class FeatureList(Ragged):
    """A SequenceExample's feature: row i is record i's steps.

    The `values` of a fixed feature are [steps, *shape]; those of a variable one are a Ragged.
    """

    __slots__ = ()
