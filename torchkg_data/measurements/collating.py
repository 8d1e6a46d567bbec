"""Pads trials of different structures into one batch."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from torchkg_data.errors import Advice, DataError
from torchkg_data.measurements.rows import checked_numbers, checked_structure
from torchkg_data.measurements.table import MeasurementTable, encoder_of
from torchkg_data.measurements.trials import Trial


class MeasurementBatch(TypedDict):
    """A batch of B trials, for structures of at most L names and P parameters."""

    structure: Tensor  # int64 [B]: positions in the table's `structures`, or its length if new
    names: Tensor  # int64 [B, L]: ids from the collator's `names`, padded with 0
    params: Tensor  # [B, P], padded with 0
    mask: Tensor  # bool [B, P]: true at real parameters
    performance: Tensor  # [B]


class MeasurementCollator:
    """A `collate_fn` that turns trials into a `MeasurementBatch`. `names` maps a name to its id.

    Args:
        table: The source of the trials. Every batch is padded to this table's widest row.
        dtype: The type of `params` and `performance`.
    """

    def __init__(self, table: MeasurementTable, *, dtype: torch.dtype = torch.float32) -> None:
        self.dtype, self._encoder = dtype, encoder_of(table)
        self.names = dict(self._encoder.numbering.names)
        self._longest = max(map(len, table.structures), default=0)

    def __call__(self, trials: Sequence[Any]) -> MeasurementBatch:
        """Take `Trial`s, or candidates as pairs (structure, params), whose performance is NaN."""
        trials = [own if isinstance(own, Trial) else _candidate(*own) for own in trials]
        ids = [self._encoder.id_of(trial.structure, len(trial.params)) for trial in trials]
        distinct = {names: at for at, names in enumerate({tuple(t.structure): 0 for t in trials})}
        longest, width = max([self._longest, *map(len, distinct)]), self._encoder.most_params
        spelt = [
            [self.names[n] for n in names] + [0] * (longest - len(names)) for names in distinct
        ]
        counts = np.array([len(trial.params) for trial in trials])
        rows = [(*t.params, *[0.0] * (width - len(t.params)), t.performance) for t in trials]
        numbers = torch.tensor(rows, dtype=self.dtype, device="cpu")
        if (overflows := numbers.isinf()).any():
            row, column = overflows.nonzero()[0].tolist()
            problem = f"{rows[row][column]} in {trials[row]} is too large for {self.dtype}"
            raise DataError(problem, Advice("Give the collator {}", dtype=torch.float64))
        names = np.array(spelt, np.int64)[[distinct[tuple(trial.structure)] for trial in trials]]
        return {
            "structure": torch.from_numpy(np.array(ids, np.int64)),
            "names": torch.from_numpy(names),
            "params": numbers[:, :-1].contiguous(),
            "mask": torch.from_numpy(np.arange(width) < counts[:, None]),
            "performance": numbers[:, -1].contiguous(),
        }


def _candidate(structure: Any, params: Any, performance: float = math.nan) -> Trial:
    return Trial(checked_structure(structure), checked_numbers(params), performance)
