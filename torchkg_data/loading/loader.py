"""A DataLoader that counts the batches it delivers, so that it can checkpoint with workers."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset, default_collate, default_convert

from torchkg_data.loading.ahead import Ahead
from torchkg_data.loading.plan import Plan
from torchkg_data.loading.state import write_state

if TYPE_CHECKING:
    from torchkg_data.loading.dataset import BatchDataset

Batch = TypeVar("Batch")

# The dataset decides these. The values are those that mean "leave it to the dataset".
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


class Loader(DataLoader[Batch]):
    """What `dataset.loader()` returns. It shares the dataset's count of epochs.

    Its workers keep no position. They are sent (plan, epoch, step) and make that batch, which is
    why a state can be resumed with any number of them.
    """

    def __init__(self, dataset: "BatchDataset[Batch]", **options: Any) -> None:
        for name, neutral in _FIXED_OPTIONS.items():
            if options.pop(name, neutral[0]) not in neutral:
                raise ValueError(f"{name} is the dataset's to decide, and no option of its loader")
        if not type(dataset).__iter__.__module__.startswith("torchkg_data."):
            raise TypeError(
                f"loader() would pass over {type(dataset).__name__}.__iter__: change batches with "
                "collate_fn instead, or use a plain DataLoader"
            )
        if not options.get("in_order", True):
            raise ValueError("in_order=False would make the order of the batches a matter of luck")
        if options.get("generator") is None:
            # Without one, every pass would draw from torch's global generator.
            options["generator"] = torch.Generator().manual_seed(dataset.seed)
        super().__init__(dataset, batch_size=None, **options)
        # Lightning announces epochs to `sampler.set_epoch`, and DataLoader forbids setting it.
        self.__dict__["sampler"] = _EpochSetter(dataset)
        self._source = dataset
        self._delivered: tuple[int, int, int] | None = None
        self._workers: _Workers[Batch] | None = None

    def __len__(self) -> int:
        return len(self._source)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        self._delivered = self._source._delivered = None
        return self._pass()

    def _pass(self) -> Iterator[Batch]:
        dataset = self._source
        plan = dataset._plan()
        epoch, start = dataset._clock.begin_pass()
        made = None
        if self.num_workers or self.pin_memory or self.collate_fn is not default_convert:
            if self._workers is None or self._workers.owner != os.getpid():
                self._workers = _Workers(self)
            made = self._workers.make(plan, epoch, start)
        for batch in dataset._deliver(plan, epoch, start, made=made):
            self._delivered = dataset._delivered
            yield batch

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass epoch `epoch`."""
        self._source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, whatever the workers have prefetched."""
        position = self._source._position_after(self._delivered)
        if position is None:
            return self._source.state_dict()
        return write_state(self._source._identity(), position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass continue from `state`."""
        self._source.load_state_dict(state)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_delivered": None, "_workers": None}


def warn_if_batched_again(caller: FrameType) -> None:
    """A plain DataLoader tells its dataset nothing, so this looks at who asks for a pass."""
    if caller.f_globals.get("__name__") != "torch.utils.data._utils.fetch":
        return
    if (
        caller.f_locals.get("auto_collation")
        and caller.f_locals.get("collate_fn") is default_collate
    ):
        warnings.warn(
            "this dataset yields whole batches, which the DataLoader will stack. Give it "
            "batch_size=None, or use dataset.loader()",
            stacklevel=2,
        )


class _EpochSetter:
    def __init__(self, dataset: "BatchDataset[Any]") -> None:
        self.set_epoch = dataset.set_epoch


class _Steps(Dataset[Batch]):
    """The dataset as a map from (plan, epoch, step) to a batch."""

    def __init__(self, dataset: "BatchDataset[Batch]") -> None:
        self.dataset, self.ahead = dataset, Ahead()

    def __getitem__(self, key: tuple[Plan, int, int]) -> Batch:
        return self.dataset._batch(*key, self.ahead)


class _Keys:
    """The keys of the current pass. A DataLoader cannot be given a new sampler."""

    keys: Iterator[tuple[Plan, int, int]]

    def __iter__(self) -> Iterator[tuple[Plan, int, int]]:
        return self.keys


class _Workers(Generic[Batch]):
    """The map-style DataLoader that does a Loader's work in workers, and its pinning."""

    def __init__(self, loader: Loader[Batch]) -> None:
        self.owner = os.getpid()
        self._sampler, self._steps = _Keys(), _Steps(loader._source)
        self._loader = DataLoader(
            self._steps,
            batch_size=None,
            sampler=self._sampler,
            collate_fn=loader.collate_fn,
            **{name: getattr(loader, name) for name in WORKER_OPTIONS},
        )

    def make(self, plan: Plan, epoch: int, start: int) -> Iterator[Batch]:
        if self._loader.num_workers:
            plan = dataclasses.replace(plan, threads=1)
        keys = self._sampler.keys = ((plan, epoch, step) for step in range(start, plan.steps))
        try:
            for batch in self._loader:
                yield batch
                if self._loader.persistent_workers and self._sampler.keys is not keys:
                    raise RuntimeError(
                        "a newer pass has taken over this loader's persistent workers"
                    )
        finally:
            self._steps.ahead = Ahead()
