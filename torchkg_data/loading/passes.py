"""Tracks the passes over a dataset: where the next one starts, and how far each has come."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from torch.utils.data import get_worker_info

from torchkg_data.loading.clock import EpochClock, Position
from torchkg_data.loading.plan import BatchKey, Plan

Batch = TypeVar("Batch")


@dataclass(slots=True)
class Pass:
    """The state of one iteration over one epoch. `step` is the next step to hand out."""

    plan: Plan
    epoch: int
    step: int
    stride: int = 1  # A plain DataLoader's worker takes every n-th step.
    moves: int = 0  # This is the clock's count of moves when the pass last advanced.

    def remaining(self) -> Iterator[BatchKey]:
        plan, epoch = self.plan, self.epoch
        return (BatchKey(plan, epoch, step) for step in range(self.step, plan.steps, self.stride))


class PassTracker:
    """Starts the passes of one copy of a dataset, and remembers the latest for checkpoints."""

    def __init__(self, clock: EpochClock) -> None:
        self.clock = clock
        self.latest: Pass | None = None
        # A worker may be given its own start. The flag says that the step is this worker's step,
        # and not the first step of the whole pass.
        self._worker_start: tuple[Position, bool] | None = None
        self._chosen: Position | None = None  # This is the start that the user last asked for.
        self._announced, self._offset = -1, 0

    def begin(self, plan: Plan) -> Pass:
        """Take the next epoch, for a pass that this process drives."""
        # The pass is recorded before the clock moves on, because a signal handler may save a state.
        current = self.latest = Pass(plan, *self.clock.peek(), moves=self.clock.moves)
        current.epoch, current.step = self.clock.begin_pass()
        return current

    def join(self, plan: Plan, worker: int, workers: int) -> Pass:
        """Return this worker's share of the pass that a plain DataLoader is beginning."""
        start, own_step = self._worker_start or (None, False)
        self._worker_start = None
        epoch, step = self.clock.join_pass(worker, start)
        # A DataLoader asks its workers in turn, so dealing the steps in turn keeps their order.
        self.latest = Pass(plan, epoch, step if own_step else step + worker, workers)
        return self.latest

    def deliver(self, current: Pass, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Hand out the batches of a pass, and count them."""
        for batch in batches:
            current.step += current.stride
            current.moves, self.latest = self.clock.moves, current
            yield batch

    def position_in(self, current: Pass | None) -> Position | None:
        """Return the position in a pass, unless it has ended or the clock has since been moved."""
        if current is None or current.moves != self.clock.moves:
            return None
        return Position(current.epoch, current.step) if current.step < current.plan.steps else None

    def set_epoch(self, epoch: int) -> None:
        pending, own_step = self._worker_start or (self.clock.peek(), False)
        if pending.epoch != epoch:
            pending, own_step = Position(epoch, 0), False
        self.move_to(pending, own_step=own_step)

    def is_chosen(self) -> bool:
        """Say whether the next pass has been given its start."""
        return self._chosen == self.clock.peek()

    def announce(self, count: int) -> None:
        """Take an epoch from a framework, without losing a start that the user has chosen.

        Fabric and Accelerate announce their own count of passes, which starts at 0 even after a
        resume. If a count only goes on, a chosen start wins, and later epochs follow on from it.
        """
        chosen = self._chosen if self.is_chosen() else None
        goes_on = count in (0, self._announced, self._announced + 1)
        if chosen and goes_on:
            self._offset = chosen.epoch - count
        elif count == 0 or not goes_on:
            self._offset = 0
        self.set_epoch(count + self._offset)
        self._announced, self._chosen = count, chosen if goes_on else None

    def move_to(self, position: Position, *, own_step: bool) -> None:
        self.latest, self._chosen = None, position
        if get_worker_info() is None:
            self.clock.move_to(position)
        else:
            self._worker_start = (position, own_step)

    def __reduce__(self) -> tuple[object, ...]:
        return PassTracker, (self.clock,)
