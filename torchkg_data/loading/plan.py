"""The arithmetic of an epoch: which positions each rank takes at each step."""

from dataclasses import dataclass

import torch.distributed


@dataclass(frozen=True, slots=True)
class Plan:
    """One rank's share of an epoch.

    An epoch's rows stand at positions 0 to `size`, in the epoch's order. A step deals the next
    `batch_size * world_size` of them to the ranks, in rank order. The last step deals what is left
    in equal parts, so it may run past `size`: those positions repeat the epoch's first rows.
    """

    size: int
    batch_size: int
    rank: int
    world_size: int
    drop_last: bool
    threads: int

    @property
    def steps(self) -> int:
        full, rest = divmod(self.size, self.batch_size * self.world_size)
        return full + (rest > 0 and not self.drop_last)

    def span(self, step: int) -> tuple[int, int]:
        """This rank's first position at `step`, and its number of rows."""
        start = step * self.batch_size * self.world_size
        count = min(self.batch_size, -((start - self.size) // self.world_size))
        return start + self.rank * count, count


def process_group_place() -> tuple[int, int] | None:
    """This process's rank and world size, if it has joined a process group."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None
