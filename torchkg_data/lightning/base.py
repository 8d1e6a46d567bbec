"""The base of the datamodules: it makes the loaders, and keeps their state in a checkpoint."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from lightning.pytorch import LightningDataModule

from torchkg_data._runtime.arguments import choice, integer
from torchkg_data._runtime.ranks import process_group_place
from torchkg_data.lightning.counters import align_checkpoint, step_is_unfinished
from torchkg_data.loading.clock import Position
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.loader import WORKER_OPTIONS, Loader
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.transforms import Transform

_LOADER_OPTIONS = (*WORKER_OPTIONS, "collate_fn")
_SPLITS = ("train", "valid", "test", "predict")

# This is one function for the training batches, or a function for each of some splits.
Transforms = Callable[..., Any] | dict[str, Callable[..., Any]] | None


class CommonOptions(BatchOptions, total=False):
    """The options of every datamodule. LightningCLI has a flag for each key of such a TypedDict.

    Attributes:
        progress: Show progress bars while the data is read and prepared.
        collate_fn: As in a DataLoader. It gets each whole batch of every split.
        pin_memory: As in a DataLoader.
        persistent_workers: As in a DataLoader.
        prefetch_factor: As in a DataLoader.
        multiprocessing_context: As in a DataLoader.
    """

    progress: bool
    collate_fn: Callable[..., Any] | None
    pin_memory: bool
    persistent_workers: bool
    prefetch_factor: int | None
    multiprocessing_context: str | None


class DataModule(LightningDataModule):
    """A subclass writes `_dataset`. A DataLoader's options go to the loaders, others to it."""

    def __init__(
        self,
        num_workers: int,
        transform: Transforms,
        options: Mapping[str, Any],
        dataset: Callable[..., Any],
        name: str,
    ) -> None:
        super().__init__()
        self.num_workers = integer("num_workers", num_workers)
        given = transform if isinstance(transform, Mapping) else {"train": transform}
        self._transforms = {
            choice("a key of transform", split, _SPLITS): Transform(own).function
            for split, own in given.items()
            if own is not None
        }
        self._loader_options = {k: v for k, v in options.items() if k in _LOADER_OPTIONS}
        self._options = {k: v for k, v in options.items() if k not in _LOADER_OPTIONS}
        _check_names(name, dataset, self._options)
        self._ready: dict[str, BatchDataset[Any]] = {}
        self._train_loader: Loader[Any] | None = None
        self._resume_from: Mapping[str, Any] | None = None
        # This is a loaded state whose pass has not begun.
        self._restored: Mapping[str, Any] | None = None
        # Lightning's count of epochs is this far ahead of the dataset's count.
        self._epochs_ahead = 0

    def _not_ready(self, **sources: Any) -> dict[str, Any]:
        """Keep each split that is a dataset already, such as a mixture, and return the others."""
        self._ready = {k: own for k, own in sources.items() if isinstance(own, BatchDataset)}
        return {split: None if split in self._ready else own for split, own in sources.items()}

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        """Make the dataset of a split, or of "predict". Return None if the split is absent."""
        raise NotImplementedError

    def _loader(self, split: str, **overrides: Any) -> Loader[Any] | None:
        options = {**self._place(), **self._options, **overrides}
        if (dataset := self._ready.get(split)) is not None:
            place = {name: options[name] for name in ("rank", "world_size") if name in options}
            dataset = dataset._variant(**place, **overrides)
        elif (dataset := self._dataset(split, **options)) is None:
            return None
        if split in self._transforms:
            dataset = dataset.map(self._transforms[split])
        return dataset.loader(num_workers=self.num_workers, **self._loader_options)

    def _place(self) -> dict[str, int]:
        """Ask for the data-parallel rank. Under tensor parallelism, several processes share it."""
        if not self.trainer or not process_group_place() or "world_size" in self._options:
            return {}
        place = self.trainer.distributed_sampler_kwargs
        return {"rank": place["rank"], "world_size": place["num_replicas"]} if place else {}

    def train_dataloader(self) -> Loader[Any]:
        if (loader := self._loader("train")) is None:
            raise ValueError("the datamodule has no training data")
        if self._resume_from is not None:
            loader.load_state_dict(self._resume_from)
        elif self.trainer is not None and not self.trainer.global_step:
            self._epochs_ahead = 0
        vars(loader.sampler)["set_epoch"] = partial(self._announce, loader, bool(self._resume_from))
        self._train_loader, self._restored, self._resume_from = loader, self._resume_from, None
        return loader

    def _announce(self, loader: Loader[Any], resumed: bool, epoch: int) -> None:
        """Pass Lightning's epoch on to the loader."""
        if self._restored is not None:
            # Lightning may have given the loader its own copy, which counts an unfinished step.
            loader.load_state_dict(self._restored)
            self._restored = None
        if resumed and epoch == 0 and self.trainer and not self.trainer.ckpt_path:
            # The user has loaded the state, and Lightning counts from 0.
            self._epochs_ahead = -loader.state_dict()["epoch"]
        loader.set_epoch(epoch - self._epochs_ahead)

    def _held_out_loader(self, split: str) -> Any:
        loader = self._loader(split, shuffle=False, drop_last=False, mark_repeats=True)
        # Lightning skips a loop that has no loaders.
        return [] if loader is None else loader

    def val_dataloader(self) -> Any:
        return self._held_out_loader("valid")

    def test_dataloader(self) -> Any:
        return self._held_out_loader("test")

    def _predict_loader(self) -> Any:
        if not isinstance(loader := self._held_out_loader("predict"), Loader):
            raise ValueError("there is nothing to predict: give the datamodule the option predict")
        return loader

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's state. Lightning always restores a datamodule, but not a loader."""
        state = self._resume_from
        if state is None and self._train_loader is not None:
            state = self._train_loader.state_dict()
            if self.trainer and self._restored:
                state = self._restored
            elif self.trainer and step_is_unfinished(self.trainer):
                steps = len(self._train_loader)
                epoch, step = divmod(max(0, state["epoch"] * steps + state["step"] - 1), steps)
                state = {**state, "epoch": epoch, "step": step}
        return {"train": state, "epochs_ahead": self._epochs_ahead}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Testing from a checkpoint must not move the start of a later fit.
        if self.trainer is None or self.trainer.state.fn in (None, "fit"):
            self._resume_from = state_dict.get("train")
            self._epochs_ahead = state_dict.get("epochs_ahead", 0)
            if self.trainer and (state := self._resume_from):
                place = Position(state["epoch"] + self._epochs_ahead, state["step"])
                align_checkpoint(self.trainer, place)


def _check_names(owner: str, dataset: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Refuse an unknown or missing option now, because the dataset is made much later."""
    parameters = inspect.signature(dataset).parameters
    keywords = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    if unknown := [name for name in options if name not in parameters]:
        raise TypeError(
            f"{owner} has no option {unknown[0]!r}. It takes {', '.join(keywords)}, and the "
            "options of a DataLoader"
        )
    for name, default in keywords.items():
        if default is inspect.Parameter.empty and name not in options:
            raise TypeError(f"{owner} needs the option {name}")
