"""The base class of every dataset."""

import copy
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info
from typing_extensions import Self, Unpack

from torchkg_data._runtime.arguments import flag, integer, seed_value
from torchkg_data._runtime.callers import accelerate_wrappers, caller_stacks_batches
from torchkg_data._runtime.devices import call_on_cpu
from torchkg_data._runtime.options import unpacks_options
from torchkg_data._runtime.ranks import process_group_place
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import Advice, DataError
from torchkg_data.loading import wrappers
from torchkg_data.loading._order import shuffled_rows
from torchkg_data.loading.clock import EpochClock, Position
from torchkg_data.loading.fit_loop import join_fit_loop
from torchkg_data.loading.loader import Loader
from torchkg_data.loading.options import ThreadedOptions
from torchkg_data.loading.passes import Pass, PassTracker
from torchkg_data.loading.plan import BatchKey, Plan
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.loading.state import MAX_EPOCH, read_state, write_state
from torchkg_data.loading.transforms import BatchFunction, Transform, generator_for
from torchkg_data.loading.transport.parcels import packed_on_sending

Batch = TypeVar("Batch")

MAX_ROWS = 2**32 - 1


class BatchDataset(IterableDataset[Batch]):
    """A dataset of whole batches, with shuffling, workers, ranks and exact resuming.

    A subclass passes its number of rows to this constructor, and writes `make_batch`. Each pass
    over the dataset is the next epoch, and `len` is the number of batches that a rank takes in it.

    Args:
        size: The number of rows. An epoch holds each row once.
        batch_size: The number of rows in a batch, on each rank.

    Examples:
        >>> class Squares(BatchDataset):
        ...     def make_batch(self, rows, rng):
        ...         return {"x": torch.from_numpy(rows) ** 2}
        >>> [batch["x"].tolist() for batch in Squares(5, 3, shuffle=False)]
        [[0, 1, 4], [9, 16]]
    """

    batch_size: int
    seed: int
    shuffle: bool
    drop_last: bool

    @unpacks_options()
    def __init__(self, size: int, batch_size: int, **options: Unpack[ThreadedOptions]) -> None:
        self._size = integer("the number of rows", size, 0, MAX_ROWS)
        self._settings: dict[str, Any] = {}
        self._declare(
            batch_size=integer("batch_size", batch_size, 1),
            seed=seed_value(options["seed"]),
            shuffle=flag("shuffle", options["shuffle"]),
            drop_last=flag("drop_last", options["drop_last"]),
        )
        self.mark_repeats = flag("mark_repeats", options["mark_repeats"])
        threads = options["threads"]
        self.threads = None if threads is None else integer("threads", threads, 1)
        self._given_place = _checked_place(options["rank"], options["world_size"])
        self._parent_place: tuple[int, int] | None = None
        self._passes = PassTracker(EpochClock())
        self._transforms: tuple[Transform, ...] = ()

    def make_batch(self, rows: NDArray[np.int64], rng: "np.random.Generator") -> Batch:
        """Return the batch of these rows. A subclass writes this method.

        Args:
            rows: The numbers of the batch's rows, as an int64 array.
            rng: A generator that the seed, the epoch, the step and the rank fix. Draw from no other
                source, and keep no state between calls, so that a run can resume exactly.
        """
        raise NotImplementedError(f"{type(self).__name__} must define make_batch(rows, rng)")

    def fingerprint(self) -> str:
        """Return a short text that identifies the data. A state from other data is refused.

        By default the text holds only the number of rows, so a subclass may want to add a digest.
        """
        return f"{self._size} rows"

    def map(self, function: BatchFunction) -> "BatchDataset[Any]":
        """Return a copy of this dataset whose batches are `function(batch, rng)`.

        Args:
            function: It runs in the workers, if there are any. Its `rng` is a NumPy generator that
                the seed, the epoch, the step and the rank fix.
        """
        mapped = copy.copy(self)
        mapped._transforms += (Transform(function),)
        return mapped

    def loader(self, **options: Any) -> Loader[Batch]:
        """Return a DataLoader over this dataset that has `state_dict` and `load_state_dict`.

        Args:
            options: Those of a DataLoader, such as `num_workers`. The dataset decides the batches.
        """
        if type(self).__iter__ is not BatchDataset.__iter__:
            raise TypeError(
                f"loader() would bypass {type(self).__name__}.__iter__. Change the batches with "
                "dataset.map or collate_fn instead, or use a plain DataLoader"
            )
        return Loader(self, **options)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass epoch `epoch`. A state loaded for that epoch keeps its position."""
        if accelerate_wrappers():
            # Every rank gets here, so all ranks stop together.
            wrappers.refuse_sharding_twice(self._plan().world_size)
            self._announce_epoch(epoch)
        else:
            self._passes.set_epoch(integer("epoch", epoch, 0, MAX_EPOCH))

    def _announce_epoch(self, epoch: int) -> None:
        self._passes.announce(integer("epoch", epoch, 0, MAX_EPOCH))

    def state_dict(self) -> dict[str, Any]:
        """Return a small JSON-safe dict, from which a run continues with the next batch."""
        latest = self._passes.latest
        if latest and get_worker_info() is not None:
            # torchdata's StatefulDataLoader keeps one state for each worker.
            position = Position(latest.epoch, latest.step)
            return {**write_state(self._identity(), position), "of_one_worker": True}
        if self._passes.clock.in_workers:
            raise RuntimeError(
                "the dataset cannot know its position, because a plain DataLoader's workers hold "
                "it. Iterate over dataset.loader(num_workers=...), and save that loader's state"
            )
        position = self._passes.position_in(latest) or self._passes.clock.peek()
        return write_state(self._identity(), position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state` in the next pass. Other data or settings raise a ValueError."""
        position = read_state(state, self._identity())
        own_step = bool(state.get("of_one_worker"))
        if own_step and get_worker_info() is None:
            raise ValueError(
                "the state is that of one worker: load it through a StatefulDataLoader with the "
                "number of workers that it was saved with"
            )
        if not own_step and position.step >= max(1, steps := self._checked_plan().steps):
            raise ValueError(f"the state's step is {position.step}, but an epoch has {steps}")
        self._passes.move_to(position, own_step=own_step)

    def __len__(self) -> int:
        steps = self._checked_plan().steps
        join_fit_loop(self, self._passes, steps)
        return steps

    def __iter__(self) -> Iterator[Batch]:
        if readers := accelerate_wrappers():
            wrappers.refuse_sharding_twice(self._plan().world_size)
        if caller_stacks_batches():
            raise ValueError(
                "this dataset yields whole batches, which the DataLoader would stack. Give the "
                "DataLoader batch_size=None, or use dataset.loader(). For the Hugging Face "
                "Trainer, import it from torchkg_data.compat.huggingface"
            )
        self._passes.latest, worker = None, get_worker_info()
        # A worker joins its pass at once, because torchdata asks for its state right after iter().
        place = None if worker is None else (worker.id, worker.num_workers)
        batches = self._run(self._passes.join(self._checked_plan(), *place) if place else None)
        if place:
            batches = map(packed_on_sending, batches)
        dispatched = "DataLoaderDispatcher" in readers
        return map(wrappers.checked_for_dispatch, batches) if dispatched else batches

    def _run(self, joined: Pass | None) -> Iterator[Batch]:
        # A generator takes its epoch at the first batch. Lightning sets the epoch after iter().
        current = joined or self._passes.begin(self._checked_plan())
        yield from self._passes.deliver(current, self._batches(current))

    def _batches(self, current: Pass) -> Iterator[Batch]:
        prefetcher = Prefetcher()
        return (self._batch(key, prefetcher) for key in current.remaining())

    def _batch(self, key: BatchKey, prefetcher: Prefetcher) -> Batch:
        return call_on_cpu(self._finished_batch, key, prefetcher)

    def _finished_batch(self, key: BatchKey, prefetcher: Prefetcher) -> Batch:
        batch = self._make(key, prefetcher)
        if batch is None or (self.mark_repeats and not isinstance(batch, dict)):
            wanted = "a dict, for mark_repeats=True" if self.mark_repeats else "the batch"
            raise TypeError(f"make_batch must return {wanted}, not {type(batch).__name__}")
        if self.mark_repeats and "repeated" not in batch:
            batch["repeated"] = torch.from_numpy(self._repeats(key))
        for stage, transform in enumerate(self._transforms, 1):
            batch = transform(batch, generator_for(self.seed, key, stage))
        return cast(Batch, batch)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> Any:
        """A built-in dataset overrides this if it picks its own rows or prefetches natively."""
        # A generator takes as long to seed as a small batch takes to make. Built-ins need none.
        built_in = str(self.make_batch.__module__).startswith("torchkg_data.")
        rng: Any = None if built_in else generator_for(self.seed, key, 0)
        return self.make_batch(self._rows(key), rng)

    def _repeats(self, key: BatchKey) -> NDArray[np.bool_]:
        first, count = key.span()
        return np.arange(count) >= min(self._size - first, count)

    def _label_ids(self) -> Mapping[str, Mapping[str, int]]:
        """Return the id of each label, by a batch's key, if a mixture's sources must share them."""
        return {}

    def _runs_user_code(self) -> bool:
        return bool(self._transforms) or not type(self).__module__.startswith("torchkg_data.")

    def _rows(self, key: BatchKey) -> NDArray[np.int64]:
        first, count = key.span()
        if self.shuffle:
            return shuffled_rows(self.seed, key.epoch, self._size, first, count)
        return np.arange(first, first + count, dtype=np.int64) % self._size

    def _plan(self) -> Plan:
        inherited = self._parent_place if get_worker_info() is not None else None
        rank, world_size = self._given_place or process_group_place() or inherited or (0, 1)
        threads = thread_count(self.threads)
        return Plan(self._size, self.batch_size, rank, world_size, self.drop_last, threads)

    def _checked_plan(self) -> Plan:
        plan = self._plan()
        if (plan.size or self._size) and not plan.steps:
            raise DataError(
                f"every epoch is empty: with drop_last=True, {self._size:,} rows do not fill one "
                f"step on {plan.world_size} rank(s)",
                Advice("Use smaller batches, or pass {}", drop_last=False),
            )
        return plan

    def _variant(self, **changes: Any) -> Self:
        """Return a copy that shares the data, with other ranks or other settings of `BatchOptions`.

        A dataset whose native sampler has fixed its order keeps that order.
        """
        other = copy.copy(self)
        other._settings = dict(self._settings)
        if "world_size" in changes:
            other._given_place = _checked_place(
                changes.pop("rank", None), changes.pop("world_size")
            )
        other.mark_repeats = changes.pop("mark_repeats", self.mark_repeats)
        other._declare(**changes)
        return other

    def _declare(self, **settings: Any) -> None:
        """Make JSON-safe settings read-only attributes, which a loaded state must agree with."""
        self.__dict__.update(settings)
        self._settings.update(settings)

    def _identity(self) -> dict[str, Any]:
        """Return what a state is valid for. The ranks may change at one global batch size."""
        identity = {"dataset": self._kind(), "data": self.fingerprint(), **self._settings}
        identity["global_batch_size"] = identity.pop("batch_size") * self._plan().world_size
        return identity

    def _kind(self) -> str:
        """Name the class that makes the batches, so that a state also serves its subclasses."""
        kinds = [kind for kind in type(self).__mro__ if issubclass(kind, BatchDataset)][:-1]
        built_in = [kind for kind in kinds if kind.__module__.startswith("torchkg_data.")]
        own = [kind for kind in kinds if "make_batch" in vars(kind)]
        return [*built_in, *own, type(self)][0].__name__

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.make_batch is not BatchDataset.make_batch and cls._make is not BatchDataset._make:
            raise TypeError(
                f"{cls.__name__}.make_batch is never called, because its base class makes the "
                "batches in another way. Change batches with dataset.map"
            )

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group, so the rank travels with the dataset.
        return {**self.__dict__, "_parent_place": process_group_place() or self._parent_place}

    def __copy__(self) -> "BatchDataset[Batch]":
        twin, clock = object.__new__(type(self)), EpochClock(*self._passes.clock.peek())
        twin.__dict__.update(BatchDataset.__getstate__(self), _passes=PassTracker(clock))
        return twin

    if not TYPE_CHECKING:  # A type checker would stop reporting misspelt attributes.

        def __setattr__(self, name: str, value: Any) -> None:
            if name in self.__dict__.get("_settings", ()) and value != self._settings[name]:
                raise AttributeError(f"{name} is fixed when a dataset is made: make a new dataset")
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        maps = "".join(f".map({transform.name})" for transform in self._transforms)
        return f"{type(self).__name__}({self._size:,} rows, {settings}){maps}"


def _checked_place(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise ValueError("give both rank and world_size, or neither to read torch.distributed")
    world_size = integer("world_size", world_size, 1)
    return integer("rank", 0 if rank is None else rank, 0, world_size - 1), world_size
