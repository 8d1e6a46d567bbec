"""The arithmetic of an epoch: which positions each rank takes at each step."""

from typing import NamedTuple


class Plan(NamedTuple):
    """One rank's share of an epoch.

    An epoch's rows stand at positions 0 to `size`, in the epoch's order. A step deals the next
    `batch_size * world_size` positions to the ranks, in rank order. The last step deals what is
    left in equal parts, so it may run past `size`. Those positions repeat the epoch's first rows.
    """

    size: int
    batch_size: int
    rank: int
    world_size: int
    drop_last: bool
    threads: int
    stride: int = 1  # One of n workers makes every n-th step.

    @property
    def steps(self) -> int:
        full, rest = divmod(self.size, self.batch_size * self.world_size)
        return full + (rest > 0 and not self.drop_last)


class BatchKey(NamedTuple):
    """Names one batch of a dataset. The batch depends on nothing else."""

    plan: Plan
    epoch: int
    step: int

    def span(self) -> tuple[int, int]:
        """Return the batch's first position in the epoch, and its number of rows."""
        size, count, rank, world_size, _, _, _ = self.plan
        start = self.step * count * world_size
        if start + count * world_size > size:
            count = -((start - size) // world_size)
        return start + rank * count, count

    def run(self, length: int) -> "list[BatchKey]":
        """Return this key and those that follow it in the epoch, up to `length` in all."""
        plan, epoch, first = self
        steps = range(first, max(first + 1, plan.steps), plan.stride)[:length]
        return [BatchKey(plan, epoch, step) for step in steps]

    def to_prefetch(self, ahead: int = 1) -> "BatchKey | None":
        """Return a later step's key, if there is such a step and a thread to spare for it."""
        plan, epoch, step = self
        step += ahead * plan.stride
        return BatchKey(plan, epoch, step) if plan.threads > 1 and step < plan.steps else None
