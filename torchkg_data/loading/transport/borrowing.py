"""The parent's side: it keeps its workers' segments mapped, and gives each back after use."""

import multiprocessing
import os
import weakref

import numpy as np
from numpy.typing import NDArray

from torchkg_data.loading.transport.lending import Lender, Loan
from torchkg_data.loading.transport.segment import Segment

_mapped: dict[Lender, dict[int, Segment]] = {}
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_count_fork)


def borrow(loan: Loan) -> list[NDArray[np.uint8]]:
    """Return a loan's buffers. A segment goes back once nothing refers to any buffer in it."""
    worker = loan.lender
    is_own_worker = _watch(worker)
    known = _mapped.get(worker, {}) | {segment.number: segment for segment in loan.new}
    if is_own_worker:
        _mapped[worker] = {number: known[number] for number in loan.pool if number in known}
    views = {}
    for number in {number for number, _, _ in loan.places}:
        if number not in known:
            raise RuntimeError(
                "a worker's batch has reached a process that is not the worker's parent. To send a "
                "batch elsewhere from inside a worker, send dict(batch)"
            )
        views[number] = known[number].view()
        if is_own_worker:
            weakref.finalize(views[number], _give_back, known[number], _forks).atexit = False
    return [views[number][offset : offset + size] for number, offset, size in loan.places]


def _give_back(segment: Segment, forks: int) -> None:
    # After a fork two processes hold the batch, and neither knows when the other is done with it.
    if forks == _forks:
        segment.give_back()


def _watch(worker: Lender) -> bool:
    """Unmap a worker's segments when the DataLoader drops the worker, and say if it is a child."""
    if worker not in _mapped:
        for child in multiprocessing.active_children():
            if child.pid == worker[0]:
                _mapped[worker] = {}
                weakref.finalize(child, _mapped.pop, worker, None)
    return worker in _mapped
