"""The base of every dataset: it turns a pure function of (epoch, step) into passes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from torchkg_data._arguments import flag, integer, seed_value
from torchkg_data._threads import thread_count
from torchkg_data.loading._order import shuffled_rows
from torchkg_data.loading.ahead import Ahead, SomeJob
from torchkg_data.loading.clock import EpochClock, Position
from torchkg_data.loading.loader import Loader, warn_if_batched_again
from torchkg_data.loading.plan import Plan, process_group_place
from torchkg_data.loading.state import MAX_EPOCH, read_state, write_state

Batch = TypeVar("Batch")

MAX_ROWS = 2**32 - 1


class BatchDataset(IterableDataset[Batch]):
    """An iterable of whole batches that keeps the contract in docs/determinism.md.

    A subclass gives `_fingerprint` and `_fill`, and passes its own settings to `_declare`.
    """

    batch_size: int
    seed: int
    shuffle: bool
    drop_last: bool
    mark_repeats: bool
    threads: int | None

    def __init__(
        self,
        size: int,
        batch_size: int,
        *,
        seed: int,
        shuffle: bool,
        drop_last: bool,
        mark_repeats: bool,
        rank: int | None,
        world_size: int | None,
        threads: int | None = None,
    ) -> None:
        self._size = integer("the number of rows", size, 0, MAX_ROWS)
        self._settings: dict[str, Any] = {}
        self._declare(
            batch_size=integer("batch_size", batch_size, 1),
            seed=seed_value(seed),
            shuffle=flag("shuffle", shuffle),
            drop_last=flag("drop_last", drop_last),
        )
        self.mark_repeats = flag("mark_repeats", mark_repeats)
        self.threads = None if threads is None else integer("threads", threads, 1)
        self._given_place = _checked_place(rank, world_size)
        self._parent_place: tuple[int, int] | None = None
        self._clock = EpochClock()
        # After the batch last handed out in this process: the clock's moves, the epoch, the step.
        self._delivered: tuple[int, int, int] | None = None
        # In a worker: where it was told to start, and whether that step is its own or the pass's.
        self._told: tuple[Position, bool] | None = None

    # What a subclass gives and uses.

    def _fingerprint(self) -> str:
        """A short text that differs for other data, and is the same on every machine."""
        raise NotImplementedError

    def _fill(self, plan: Plan, epoch: int, step: int, ahead: Ahead) -> dict[str, Any]:
        """The batch at `plan.span(step)`, which must depend on nothing but those and the epoch.

        `ahead` belongs to the pass, and is for `_finish`.
        """
        raise NotImplementedError

    @staticmethod
    def _finish(
        ahead: Ahead,
        prepare: Callable[[Plan, int, int], SomeJob],
        plan: Plan,
        epoch: int,
        step: int,
    ) -> SomeJob:
        """This step's job, done. If there are threads to spare, they begin the next step's."""
        more = plan.threads > 1 and step + 1 < plan.steps
        return ahead.finish(prepare, (plan, epoch, step), (plan, epoch, step + 1) if more else None)

    def _declare(self, **settings: Any) -> None:
        """Make JSON-safe settings read-only attributes, which a loaded state must agree with."""
        self.__dict__.update(settings)
        self._settings.update(settings)

    def _rows(self, epoch: int, first: int, count: int) -> NDArray[np.int64]:
        """The rows at `count` positions from `first` of an epoch."""
        if self.shuffle:
            return shuffled_rows(self.seed, epoch, self._size, first, count)
        return np.arange(first, first + count, dtype=np.int64) % self._size

    def _plan(self) -> Plan:
        inherited = self._parent_place if get_worker_info() is not None else None
        rank, world_size = self._given_place or process_group_place() or inherited or (0, 1)
        threads = thread_count(self.threads)
        return Plan(self._size, self.batch_size, rank, world_size, self.drop_last, threads)

    def _identity(self) -> dict[str, Any]:
        """What a position is valid for. Only the global batch size counts, so ranks may change."""
        identity = {"dataset": self._kind(), "data": self._fingerprint(), **self._settings}
        identity["global_batch_size"] = identity.pop("batch_size") * self._plan().world_size
        return identity

    def _kind(self) -> str:
        """The name of our own class, so that a state also serves a user's subclass of it."""
        return next(c for c in type(self).__mro__ if c.__module__.startswith("torchkg_")).__name__

    def _batch(self, plan: Plan, epoch: int, step: int, ahead: Ahead) -> Batch:
        batch = self._fill(plan, epoch, step, ahead)
        if self.mark_repeats and "repeated" not in batch:
            first, count = plan.span(step)
            batch["repeated"] = torch.from_numpy(np.arange(first, first + count) >= self._size)
        return cast(Batch, batch)

    # Passes.

    def __len__(self) -> int:
        """The number of batches that this rank takes in every whole epoch."""
        return self._plan().steps

    def __iter__(self) -> Iterator[Batch]:
        warn_if_batched_again(sys._getframe(1))
        self._delivered = None
        worker = get_worker_info()
        if worker is None:
            return self._own_pass()
        told, own_step = self._told or (None, False)
        self._told = None
        epoch, step = self._clock.join_pass(worker.id, told)
        # A DataLoader asks its workers in turn, so dealing the steps in turn keeps their order.
        step += 0 if own_step else worker.id
        self._delivered = (0, epoch, step)
        return self._deliver(self._plan(), epoch, step, worker.num_workers)

    def _own_pass(self) -> Iterator[Batch]:
        # A generator, so the epoch is taken at the first batch: Lightning sets it after iter().
        yield from self._deliver(self._plan(), *self._clock.begin_pass())

    def _deliver(
        self,
        plan: Plan,
        epoch: int,
        start: int,
        stride: int = 1,
        made: Iterable[Batch] | None = None,
    ) -> Iterator[Batch]:
        """Hands out an epoch's batches, from `made` if workers make them, and keeps count."""
        steps = range(start, plan.steps, stride)
        if made is None:
            ahead = Ahead()
            made = (self._batch(plan, epoch, step, ahead) for step in steps)
        for step, batch in zip(steps, made, strict=True):
            self._delivered = (self._clock.moves, epoch, step + stride)
            yield batch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass epoch `epoch`. A state loaded for that epoch keeps its position."""
        position = Position(integer("epoch", epoch, 0, MAX_EPOCH), 0)
        pending = self._told[0] if self._told else self._clock.peek()
        if pending.epoch != position.epoch:
            self._move_to(position, own_step=False)
        else:
            self._move_to(pending, own_step=bool(self._told and self._told[1]))

    def _move_to(self, position: Position, *, own_step: bool) -> None:
        self._delivered = None
        if get_worker_info() is None:
            self._clock.move_to(position)
        else:
            self._told = (position, own_step)

    def loader(self, **options: Any) -> Loader[Batch]:
        """A DataLoader over this dataset that can checkpoint. It takes DataLoader's options."""
        return Loader(self, **options)

    # Checkpoints.

    def state_dict(self) -> dict[str, Any]:
        """A small JSON-safe dict from which `load_state_dict` continues with the next batch."""
        if get_worker_info() is not None and self._delivered:
            # torchdata's StatefulDataLoader keeps one state for each worker.
            position = Position(*self._delivered[1:])
            return {**write_state(self._identity(), position), "of_one_worker": True}
        if self._clock.in_workers:
            raise RuntimeError(
                "the dataset cannot know its position, because a plain DataLoader's workers hold "
                "it. Iterate over dataset.loader(num_workers=...), and save that loader's state"
            )
        position = self._position_after(self._delivered) or self._clock.peek()
        return write_state(self._identity(), position)

    def _position_after(self, delivered: tuple[int, int, int] | None) -> Position | None:
        """The position within a pass that is under way, unless it has ended or been overruled."""
        if delivered is None or delivered[0] != self._clock.moves or delivered[2] >= len(self):
            return None
        return Position(*delivered[1:])

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass continue from `state`. Raises ValueError if it is another's."""
        position = read_state(state, self._identity())
        own_step = bool(state.get("of_one_worker"))
        if own_step and get_worker_info() is None:
            raise ValueError(
                "the state is that of one worker: load it through a StatefulDataLoader with the "
                "number of workers that it was saved with"
            )
        if not own_step and position.step >= max(1, len(self)):
            raise ValueError(f"the state's step is {position.step}, but an epoch has {len(self)}")
        self._move_to(position, own_step=own_step)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group, so the rank travels with the dataset.
        place = process_group_place() or self._parent_place
        return {**self.__dict__, "_parent_place": place, "_delivered": None}

    def __copy__(self) -> "BatchDataset[Batch]":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__getstate__(), _clock=EpochClock(*self._clock.peek()))
        return twin

    if not TYPE_CHECKING:  # A type checker would stop reporting misspelt attributes.

        def __setattr__(self, name: str, value: Any) -> None:
            if name[0] != "_" and name in self.__dict__.get("_settings", ()):
                raise AttributeError(f"{name} is fixed when the dataset is made; make another")
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"{type(self).__name__}({self._size:,} rows, {settings})"


def contract_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a subclass's `locals()` that it passes on to BatchDataset."""
    names = ("seed", "shuffle", "drop_last", "mark_repeats", "rank", "world_size", "threads")
    return {name: arguments[name] for name in names if name in arguments}


def _checked_place(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise ValueError("give both rank and world_size, or neither to read torch.distributed")
    world_size = integer("world_size", world_size, 1)
    return integer("rank", 0 if rank is None else rank, 0, world_size - 1), world_size
