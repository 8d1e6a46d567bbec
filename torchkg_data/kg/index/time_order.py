"""Puts the rows of a split in the order of time, without moving them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.facts import Facts, Times
from torchkg_data.kg.index.answer_table import Int64s

_PART = 1 << 20
_ROW_BITS = 32


class TimeOrder(NamedTuple):
    """A row's position is its place in the order of time. Rows of one time keep their order."""

    times: Times  # By row.
    moments: Int64s  # By position. It is empty if every row is at its own position.

    @classmethod
    def of(cls, times: Times) -> "TimeOrder":
        if are_in_order(times):
            return cls(times, np.empty(0, np.int64))
        moments = moments_of(np.arange(len(times)), times)
        moments.sort()
        return cls(times, moments)

    def starts(self, times: Any) -> Int64s:
        """Return the number of rows before each time."""
        times = np.asarray(times, np.int64)
        if len(self.moments):
            return np.asarray(self.moments.searchsorted(times << _ROW_BITS))
        return np.asarray(self.times.searchsorted(times))

    def rows(self, positions: Int64s) -> Int64s:
        if not len(self.moments):
            return positions
        # The moments may come from a damaged file, so the rows are bounded.
        rows: Int64s = self.moments.take(positions) & 2**_ROW_BITS - 1
        return rows.clip(max=len(self.times) - 1)

    def positions(self, rows: Int64s, times: Times) -> Int64s:
        return self.moments.searchsorted(moments_of(rows, times)) if len(self.moments) else rows

    def during(self, facts: Facts, since: int, until: int) -> Facts:
        """Return the facts of some times, in order. They are views, unless rows must move."""
        first, end = self.starts([since, until]).tolist()
        if len(self.moments):
            return facts.take(self.rows(np.arange(first, end)))
        extra = {name: values[first:end] for name, values in facts.extra.items()}
        return Facts(facts.triples[first:end], self.times[first:end], extra)


def are_in_order(times: Times) -> bool:
    parts = (times[at : at + _PART + 1] for at in range(0, len(times), _PART))
    return all((part[:-1] <= part[1:]).all() for part in parts)


def moments_of(rows: NDArray[Any], times: NDArray[Any]) -> Int64s:
    """Return one number for each row, which sorts by time and then by row."""
    return np.asarray(times.astype(np.int64) << _ROW_BITS | rows.astype(np.int64, copy=False))
