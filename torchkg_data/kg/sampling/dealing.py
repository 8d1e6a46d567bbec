"""Lets a dataset hand out whole batches, whose rows belong together and differ in number."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError, warn
from torchkg_data.loading.dataset import Batch, BatchDataset
from torchkg_data.loading.plan import BatchKey, Plan


class Dealer(Protocol):
    def __len__(self) -> int:
        """Return the number of batches in an epoch."""

    def rows(self, epoch: int, position: int, world_size: int) -> NDArray[Any]:
        """Return the rows of the batch at a position in an epoch."""

    def losses(self, world_size: int) -> DataError | None:
        """Describe the rows that `drop_last` leaves out of every epoch, if there are any."""


class DealtDataset(BatchDataset[Batch]):
    """Once it has a dealer, each rank takes one whole batch at a step."""

    _dealer: Dealer | None = None
    _must_lose_nothing = True

    def _deal_by(self, dealer: Dealer, *, is_training: bool) -> None:
        self._dealer, self._must_lose_nothing = dealer, is_training
        # A validation loss over whole batches is still right for the triples that it covers.
        if losses := self._losses():
            if is_training:
                raise losses
            warn(losses.problem, *losses.advice)

    def _losses(self) -> DataError | None:
        if self._dealer is None or not self.drop_last:
            return None
        return self._dealer.losses(self._plan().world_size)

    def _checked_plan(self) -> Plan:
        # The process may have joined its group after the dataset was made.
        if self._must_lose_nothing and (losses := self._losses()):
            raise losses
        return super()._checked_plan()

    def _plan(self) -> Plan:
        plan = super()._plan()
        return plan if self._dealer is None else plan._replace(size=len(self._dealer), batch_size=1)

    def _identity(self) -> dict[str, Any]:
        own = {} if self._dealer is None else {"batch_size": self.batch_size}
        return super()._identity() | own

    def _rows(self, key: BatchKey) -> NDArray[Any]:
        if self._dealer is None:
            return super()._rows(key)
        laps, position = divmod(key.span()[0], key.plan.size)
        # A rank whose position is past the end must still take a step, so it repeats one row.
        rows = self._dealer.rows(key.epoch, position, key.plan.world_size)[: 1 if laps else None]
        return rows.astype(np.int64, copy=False)

    def _repeats(self, key: BatchKey) -> NDArray[np.bool_]:
        if self._dealer is None:
            return super()._repeats(key)
        return np.full(len(self._rows(key)), key.span()[0] >= key.plan.size)
