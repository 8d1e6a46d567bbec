"""Batches of trials whose structures differ."""

from collections.abc import Sequence
from typing import TypedDict

import torch
from torch import Tensor

from torchkg_data.measurements.table import MeasurementTable, Trial


class MeasurementBatch(TypedDict):
    structure: Tensor  # int64 [B]: positions in the table's `structures`
    names: Tensor  # int64 [B, L]: the structure's names, by the collator's `names`; 0 is padding
    params: Tensor  # [B, P], padded with 0
    mask: Tensor  # bool [B, P]: true at real parameters
    performance: Tensor  # [B]


class MeasurementCollator:
    """A `collate_fn` for a table. Every batch is padded to the table's widest row."""

    def __init__(self, table: MeasurementTable, *, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype
        distinct = sorted({name for structure in table.structures for name in structure})
        self.names = {name: id for id, name in enumerate(distinct, 1)}
        self._ids = {structure: id for id, structure in enumerate(table.structures)}
        longest = max(map(len, table.structures), default=0)
        spelt = [
            [self.names[name] for name in s] + [0] * (longest - len(s)) for s in table.structures
        ]
        self._spelt = torch.tensor(spelt, dtype=torch.int64)
        self._width = int(table._widths.max(initial=1)) - 1

    def __call__(self, trials: Sequence[Trial]) -> MeasurementBatch:
        for structure, params, _ in trials:
            if structure not in self._ids or len(params) > self._width:
                raise ValueError(f"the collator's table has no such trial as one of {structure}")
        ids = torch.tensor([self._ids[trial.structure] for trial in trials], dtype=torch.int64)
        counts = torch.tensor([len(trial.params) for trial in trials])
        rows = [(*t.params, *[0.0] * (self._width - len(t.params)), t.performance) for t in trials]
        numbers = torch.tensor(rows, dtype=self.dtype)
        return {
            "structure": ids,
            "names": self._spelt[ids],
            "params": numbers[:, :-1].contiguous(),
            "mask": torch.arange(self._width) < counts[:, None],
            "performance": numbers[:, -1].contiguous(),
        }
