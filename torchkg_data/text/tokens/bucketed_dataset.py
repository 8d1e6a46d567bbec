"""The base of the text datasets, which deals encoded rows into batches of similar length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from torchkg_data._runtime.arguments import integer
from torchkg_data.loading.dataset import Batch, BatchDataset
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.plan import BatchKey, Plan
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.text.tokens import bucketing
from torchkg_data.text.tokens.bucketing import Rows


class BucketedDataset(BatchDataset[Batch]):
    """A subclass encodes its rows, calls `_set_shapes`, and writes `_collated`."""

    max_tokens: int | None
    _packing = bucketing.Packing(pads_counts=False, most_padding=1)

    def __init__(
        self, batch_size: int | None, max_tokens: int | None, options: BatchOptions
    ) -> None:
        if batch_size is None and max_tokens is None:
            raise ValueError("give batch_size or max_tokens")
        super().__init__(0, 1 if batch_size is None else batch_size, **options)
        if max_tokens is not None:
            max_tokens = integer("max_tokens", max_tokens, 1)
        self._declare(batch_size=batch_size and self.batch_size, max_tokens=max_tokens)
        self._digest = ""
        self._cuts: dict[int, list[int]] = {}
        self._order: tuple[Any, Rows, Rows] | None = None

    def _set_shapes(
        self, token_offsets: Rows, sequence_offsets: Rows | None, multiple: int
    ) -> None:
        """A row is one sequence of tokens, or a span of sequences in `sequence_offsets`.

        A batch's width is rounded up to a multiple of `multiple`.
        """
        self._lengths = bucketing.shapes(np.diff(token_offsets), sequence_offsets)
        self._size, self._multiple = len(self._lengths), multiple

    def _collated(self, rows: Rows) -> Any:
        raise NotImplementedError

    def _identity(self) -> dict[str, Any]:
        if self.max_tokens is None:
            return super()._identity()
        identity = {"dataset": self._kind(), "data": self.fingerprint(), **self._settings}
        return {**identity, "world_size": self._plan().world_size}

    def _plan(self) -> Plan:
        """Under a token budget, a row of the plan is a whole batch, and a rank takes one a step."""
        plan = super()._plan()
        if self.max_tokens is None:
            return plan
        batches = len(self._cuts_for(plan.world_size)) - 1
        return plan._replace(size=batches, batch_size=1)

    def _cuts_for(self, world_size: int) -> list[int]:
        if world_size not in self._cuts:
            shapes = bucketing.counts_and_widths(np.sort(self._lengths), self._multiple)
            cuts = bucketing.budget_cuts(
                *shapes, self.max_tokens or 0, self.batch_size, self._packing
            )
            even = cuts if self.drop_last else bucketing.split_for_ranks(cuts, world_size)
            self._cuts[world_size] = even
        return self._cuts[world_size]

    def _epoch_order(self, plan: Plan, epoch: int) -> tuple[Rows, Rows]:
        """Return the order of the rows and, under a token budget, the order of the batches."""
        order, seed = self._order, self.seed if self.shuffle else None
        if order is None or order[0] != (epoch, plan.world_size):
            rows = batches = bucketing.by_length(self._lengths, seed, epoch)
            if self.max_tokens is None:
                size = plan.batch_size * plan.world_size
                rows = bucketing.in_equal_batches(rows, size, seed, epoch)
            else:
                batches = bucketing.batch_order(plan.size, seed, epoch)
            order = self._order = ((epoch, plan.world_size), rows, batches)
        return order[1:]

    def _rows(self, key: BatchKey) -> Rows:
        if not self._settings.get("bucket", True):
            return super()._rows(key)
        plan, (first, count) = key.plan, key.span()
        rows, batches = self._epoch_order(plan, key.epoch)
        if self.max_tokens is not None:
            number, cuts = batches[first % plan.size], self._cuts_for(plan.world_size)
            return rows[cuts[number] : cuts[number + 1]]
        if first + count <= len(rows):
            return rows[first : first + count]
        return rows.take(range(first, first + count), mode="wrap")

    def _repeats(self, key: BatchKey) -> NDArray[np.bool_]:
        if self.max_tokens is None:
            return super()._repeats(key)
        return np.full(len(self._rows(key)), key.span()[0] >= key.plan.size)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch: dict[str, Any] = self._collated(self._rows(key))
        return batch

    def _variant(self, **changes: Any) -> Self:
        other = super()._variant(**changes)
        other._cuts, other._order = {}, None
        return other
