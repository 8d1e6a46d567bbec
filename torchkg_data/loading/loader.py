"""A DataLoader that counts the batches it delivers, so that it can checkpoint with workers."""

import contextlib
import os
import random
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_convert, get_worker_info

from torchkg_data._runtime.callers import lightning_is_overfitting
from torchkg_data._runtime.devices import call_on_cpu
from torchkg_data.loading.clock import Position
from torchkg_data.loading.passes import Pass, PassTracker
from torchkg_data.loading.plan import BatchKey, Plan
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.loading.state import write_state
from torchkg_data.loading.transforms import WORKER_STAGE, generator_for
from torchkg_data.loading.transport.parcels import Packing

Batch = TypeVar("Batch")

# The dataset decides these options. The values listed here leave the decision to the dataset.
_FIXED_OPTIONS = {
    "batch_size": (None,),
    "shuffle": (None, False),
    "sampler": (None,),
    "batch_sampler": (None,),
    "drop_last": (False,),
}
WORKER_OPTIONS = (
    "num_workers",
    "pin_memory",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "generator",
    "prefetch_factor",
    "persistent_workers",
)
_END = object()


class _Source(Protocol):
    """What a loader needs from a `BatchDataset`."""

    seed: int
    _passes: PassTracker

    def __len__(self) -> int: ...
    def set_epoch(self, epoch: int) -> None: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...
    def _announce_epoch(self, epoch: int) -> None: ...
    def _checked_plan(self) -> Plan: ...
    def _identity(self) -> dict[str, Any]: ...
    def _runs_user_code(self) -> bool: ...
    def _batch(self, key: BatchKey, prefetcher: Prefetcher) -> Any: ...
    def _batches(self, current: Pass) -> Iterator[Any]: ...


class Loader(DataLoader[Batch]):
    """The DataLoader that `dataset.loader()` returns. It shares the dataset's count of epochs.

    Its workers keep no position. Each worker is sent the key of a batch and makes that batch, so a
    state can be resumed with any number of workers.
    """

    def __init__(self, dataset: _Source, **options: Any) -> None:
        for name, neutral in _FIXED_OPTIONS.items():
            if options.pop(name, neutral[0]) not in neutral:
                raise ValueError(f"{name} is not an option of the loader: the dataset decides it")
        if not options.get("in_order", True):
            raise ValueError("in_order=False would make the order of the batches a matter of luck")
        self._overfits = lightning_is_overfitting()
        self._seeds_workers = options.get("generator") is None
        if self._seeds_workers:
            # Without its own generator, every pass would draw from torch's global one.
            options["generator"] = torch.Generator().manual_seed(dataset.seed)
        super().__init__(dataset, batch_size=None, **options)  # type: ignore[arg-type]
        # Lightning announces epochs to `sampler.set_epoch`, and DataLoader forbids setting it.
        self.__dict__["sampler"] = _EpochSetter(dataset)
        self._source = dataset
        self._latest: Pass | None = None
        self._workers: _Workers | None = None

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        self._latest = self._source._passes.latest = None
        return self._run()

    def _run(self) -> Iterator[Batch]:
        dataset = self._source
        if self._overfits:
            dataset._passes.move_to(Position(0, 0), own_step=False)
        current = self._latest = dataset._passes.begin(dataset._checked_plan())
        if self.num_workers or self.pin_memory:
            if self._workers is None or self._workers.owner != os.getpid():
                self._workers = _Workers(self)
            if self._seeds_workers and self.generator is not None:
                first = BatchKey(current.plan, current.epoch, current.step)
                self.generator.manual_seed(_worker_seed(dataset, first))
            batches = self._workers.batches(current)
        else:
            batches = dataset._batches(current)
            if _runs_user_code(self):
                batches = (call_on_cpu(self.collate_fn, batch) for batch in batches)
        for batch in dataset._passes.deliver(current, batches):
            self._latest = current
            yield batch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass epoch `epoch`."""
        self._source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch delivered, whatever has been prefetched."""
        position = self._source._passes.position_in(self._latest)
        if position is None:
            return self._source.state_dict()
        return write_state(self._source._identity(), position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state` in the next pass."""
        self._source.load_state_dict(state)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_latest": None, "_workers": None}


def _runs_user_code(loader: Loader[Any]) -> bool:
    """If not, nothing draws from a global generator, and default_convert has nothing to change."""
    return loader.collate_fn is not default_convert or loader._source._runs_user_code()


class _EpochSetter:
    def __init__(self, dataset: _Source) -> None:
        self.set_epoch = dataset._announce_epoch


class _BatchesByKey(Dataset[Any]):
    """A dataset seen as a map from a key to its batch."""

    def __init__(self, dataset: _Source, seeds_globals: bool) -> None:
        self.dataset, self.prefetcher, self.seeds_globals = dataset, Prefetcher(), seeds_globals

    def __getitem__(self, key: BatchKey) -> Any:
        if self.seeds_globals and get_worker_info() is not None:
            # A collate function that uses a global generator then resumes exactly too.
            seed = _worker_seed(self.dataset, key)
            random.seed(seed)
            np.random.seed(divmod(seed, 2**32))
            torch.default_generator.manual_seed(seed)
        return self.dataset._batch(key, self.prefetcher)


def _worker_seed(dataset: _Source, key: BatchKey) -> int:
    return int(generator_for(dataset.seed, key, WORKER_STAGE).integers(2**63))


class _Workers:
    """A map-style DataLoader that runs a Loader's workers, and pins its batches."""

    def __init__(self, loader: Loader[Any]) -> None:
        self.owner = os.getpid()
        user_code = _runs_user_code(loader)
        # A user's worker_init_fn may have seeded the workers, and its seeds must then stand.
        seeds_globals = user_code and loader._seeds_workers and loader.worker_init_fn is None
        self._by_key, self._sampler = _BatchesByKey(loader._source, seeds_globals), _KeySampler()
        self._options = {name: getattr(loader, name) for name in (*WORKER_OPTIONS, "collate_fn")}
        if loader.num_workers:
            self._options["collate_fn"] = Packing(loader.collate_fn if user_code else None)
        self._loader: DataLoader[Any] | None = None

    def _start(self) -> Iterator[Any]:
        if self._loader is not None:
            with contextlib.suppress(RuntimeError):  # A persistent worker may have died since.
                return iter(self._loader)
        self._loader = DataLoader(self._by_key, None, sampler=self._sampler, **self._options)
        return iter(self._loader)

    def batches(self, current: Pass) -> Iterator[Any]:
        if workers := self._options["num_workers"]:
            threads = max(1, current.plan.threads // workers)
            current.plan = current.plan._replace(threads=threads, stride=workers)
        keys = self._sampler.keys = current.remaining()
        try:
            # A DataLoader draws its seed on the default device, and forked workers inherit that.
            batches = call_on_cpu(self._start)
            while (batch := call_on_cpu(next, batches, _END)) is not _END:
                yield batch
                if self._options["persistent_workers"] and self._sampler.keys is not keys:
                    raise RuntimeError("a newer pass has taken over this loader's workers")
        except (Exception, KeyboardInterrupt) as error:
            # The workers may be broken, so the next pass starts new ones.
            self._loader, batches = None, iter(())
            if workers:
                # torch's frames would keep the workers alive until a garbage collection, which
                # then stalls for five seconds.
                traceback.clear_frames(error.__traceback__)
            raise
        finally:
            self._by_key.prefetcher = Prefetcher()


class _KeySampler:
    """Yields the keys of the current pass, because a DataLoader cannot be given a new sampler."""

    keys: Iterator[BatchKey]

    def __iter__(self) -> Iterator[BatchKey]:
        return self.keys
