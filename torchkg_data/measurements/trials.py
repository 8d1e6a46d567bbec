"""Holds one trial, and the trials of one structure."""

import math
import operator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from torchkg_data._runtime.arguments import flag, integer
from torchkg_data.measurements.rows import Structure

Floats = NDArray[np.float64]


class Trial(NamedTuple):
    """One row of a log: the names of its structure, its parameters and its measured result."""

    structure: Structure
    params: tuple[float, ...]
    performance: float = math.nan  # A candidate has not been measured.


def best_rows(performance: Floats, count: int, lowest: bool) -> list[int]:
    order = np.argsort(performance if flag("lowest", lowest) else -performance, kind="stable")
    return [int(row) for row in order[: integer("count", count)]]


class Trials(Dataset[tuple[Tensor, Tensor]]):
    """The rows that `MeasurementTable.select` gives, as float64 (params [P], performance)."""

    def __init__(self, structure: Structure, numbers: Floats) -> None:
        self.structure, self._numbers = structure, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        row = torch.tensor(self._numbers[operator.index(index)], device="cpu")
        return row[:-1], row[-1]

    def arrays(self) -> tuple[Floats, Floats]:
        """Return X [N, P] and y [N], as scikit-learn takes them."""
        return self._numbers[:, :-1].copy(), self._numbers[:, -1].copy()

    def best(self, count: int = 1, *, lowest: bool = False) -> list[Trial]:
        """Return the best trials. The arguments are those of `MeasurementTable.best`."""
        rows = self._numbers[best_rows(self._numbers[:, -1], count, lowest)].tolist()
        return [Trial(self.structure, tuple(row[:-1]), row[-1]) for row in rows]

    def __repr__(self) -> str:
        return f"Trials({len(self):,} rows of {self._numbers.shape[1] - 1} parameters)"
