"""Deals the rows of a dated split into batches, each of which has one time."""

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.loading._order import derived_seed, shuffled_rows


class TimeBatches:
    """Each time fills some batches, and leaves a short one. With no `seed`, time runs forward."""

    def __init__(
        self, kg: KnowledgeGraph, split: str, batch_size: int, drop_last: bool, seed: int | None
    ) -> None:
        assert kg.times is not None
        self._kg, self._split, self._batch_size, self._seed = kg, split, batch_size, seed
        self._drop_last, self._values = drop_last, kg.times
        starts = data_of(kg).time_order(split).starts(np.arange(len(kg.times) + 1))
        self._starts = np.maximum.accumulate(starts)  # Those of a damaged file may not ascend.
        spare = 0 if drop_last else batch_size - 1
        # The batches of time t have the numbers from `_firsts[t]` to before `_firsts[t + 1]`.
        self._firsts = np.append(0, np.cumsum((np.diff(self._starts) + spare) // batch_size))

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def rows(self, epoch: int, position: int, world_size: int) -> Int64s:
        number = position if self._seed is None else self._shuffled(epoch, position, world_size)
        time = int(self._firsts.searchsorted(number, "right")) - 1
        start, end = self._starts[time : time + 2].tolist()
        first = (number - int(self._firsts[time])) * self._batch_size
        count = min(self._batch_size, end - start - first)
        if self._seed is None:
            own = np.arange(first, first + count, dtype=np.int64)
        else:
            own = shuffled_rows(
                derived_seed(self._seed, 2 + time), epoch, end - start, first, count
            )
        return data_of(self._kg).time_order(self._split).rows(start + own)

    def _shuffled(self, epoch: int, position: int, world_size: int) -> int:
        """Shuffle the batches of even steps apart from those of odd steps.

        A step's side is the parity of its epoch and its number, so each batch then takes the two
        sides in turn, from epoch to epoch.
        """
        assert self._seed is not None
        if len(self) < 2 * world_size and self._drop_last:  # Only step 0 is ever taken.
            return int(shuffled_rows(derived_seed(self._seed, 0), epoch, len(self), position, 1)[0])
        step, rank = divmod(position, world_size)
        (pair, is_odd), (pairs, rest) = divmod(step, 2), divmod(len(self), 2 * world_size)
        size = pairs * world_size + min(max(rest - is_odd * world_size, 0), world_size)
        place = shuffled_rows(
            derived_seed(self._seed, is_odd), epoch, size, pair * world_size + rank, 1
        )
        pair, rank = divmod(int(place[0]), world_size)
        return (2 * pair + is_odd) * world_size + rank

    def losses(self, world_size: int) -> DataError | None:
        sizes = np.diff(self._starts)
        lost = np.flatnonzero((sizes > 0) & (sizes < self._batch_size))
        if not len(lost) or sizes.sum() < self._batch_size * world_size:
            return None  # Every dataset refuses an epoch that has too few rows for a step.
        return DataError(
            f"with drop_last=True, no batch would have a fact of the time {self._values[lost[0]]}. "
            f"A batch has one time, and that time has fewer than {self._batch_size:,} facts "
            f"({sizes[lost].sum():,} facts of {len(lost):,} such times in all)",
            Advice("To keep all facts, pass {}", drop_last=False),
            Advice("For whole batches of every time, pass {}", batch_size=int(sizes[lost].min())),
        )
