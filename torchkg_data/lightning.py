"""Datamodules that shard, change epochs and resume with no work from the user."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, TypedDict

from torchkg_data._arguments import choice, integer
from torchkg_data._extras import require
from torchkg_data.kg.graph import KnowledgeGraph, require_graph
from torchkg_data.kg.one_to_many import OneToManyDataset
from torchkg_data.kg.queries import LinkPredictionDataset
from torchkg_data.kg.sampling import (
    CrossSamplingDataset,
    Layout,
    NormalSamplingDataset,
    SharedSamplingDataset,
)
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.loader import WORKER_OPTIONS, Loader
from torchkg_data.text.dataset import DependencyDataset
from torchkg_data.text.dependency import DependencyCollator
from torchkg_data.text.treebank import Treebank
from torchkg_data.tfrecord.config import get_feature_description
from torchkg_data.tfrecord.dataset import TFRecordDataset
from torchkg_data.tfrecord.schema import Feature, Schema

require("lightning", "lightning")

from lightning.pytorch import LightningDataModule  # noqa: E402
from typing_extensions import Unpack  # noqa: E402

_SAMPLING: dict[str, Callable[..., BatchDataset[Any]]] = {
    "normal": NormalSamplingDataset,
    "cross": CrossSamplingDataset,
    "shared": SharedSamplingDataset,
    "one_to_many": OneToManyDataset,
}


class _Options(TypedDict, total=False):
    """Spelt out, here and below, because LightningCLI makes a flag of each."""

    seed: int
    shuffle: bool
    drop_last: bool
    mark_repeats: bool
    progress: bool
    pin_memory: bool
    persistent_workers: bool
    prefetch_factor: int | None
    multiprocessing_context: str | None


class _DataModule(LightningDataModule):
    """The base of our datamodules. A subclass gives `_dataset`.

    Options that a DataLoader takes go to the loaders, and the others to the datasets.
    """

    def __init__(
        self, num_workers: int, options: Mapping[str, Any], dataset: Callable[..., Any]
    ) -> None:
        super().__init__()
        self.num_workers = integer("num_workers", num_workers)
        self._loader_options = {k: v for k, v in options.items() if k in WORKER_OPTIONS}
        self._options = {k: v for k, v in options.items() if k not in WORKER_OPTIONS}
        # The datasets are made much later, so a misspelt option is looked for now.
        inspect.signature(dataset).bind_partial(**self._options)
        self._train_loader: Loader[Any] | None = None
        self._resume_from: Mapping[str, Any] | None = None
        # How many epochs Lightning's count is ahead of the data's.
        self._epochs_ahead = 0

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        """The dataset of "train", "valid" or "test", or None if there is no such split."""
        raise NotImplementedError

    def _loader(self, dataset: BatchDataset[Any]) -> Loader[Any]:
        return dataset.loader(num_workers=self.num_workers, **self._loader_options)

    def train_dataloader(self) -> Loader[Any]:
        dataset = self._dataset("train", **self._options)
        if dataset is None:
            raise ValueError("the datamodule has no training data")
        loader = self._loader(dataset)
        if self._resume_from is not None:
            loader.load_state_dict(self._resume_from)
        elif self.trainer is not None and not self.trainer.global_step:
            self._epochs_ahead = 0
        vars(loader.sampler)["set_epoch"] = partial(self._announce, loader, bool(self._resume_from))
        self._train_loader, self._resume_from = loader, None
        return loader

    def _announce(self, loader: Loader[Any], resumed: bool, epoch: int) -> None:
        """After a stop by `max_steps`, Lightning resumes with an epoch's end in the wrong place.

        It counts the unfinished epoch as done, or adds a batch to the finished one. Either way the
        data goes on from where it is.
        """
        if resumed and self.trainer:
            state, length = loader.state_dict(), self.trainer.num_training_batches
            batches = self.trainer.fit_loop.epoch_loop.batch_progress
            cut_short = not batches.is_last_batch or batches.current.ready > length
            passed_over = state["epoch"] + 1 == epoch - self._epochs_ahead
            if cut_short and passed_over and 0 < state["step"] < length:
                self._epochs_ahead += 1
                loader.load_state_dict(state)
                if self.trainer.max_epochs not in (None, -1):
                    warnings.warn(
                        "Lightning counts the epoch that max_steps cut short as done, and its rest "
                        "as another. Raise max_epochs by one to train as long as an unbroken run",
                        stacklevel=2,
                    )
        loader.set_epoch(epoch - self._epochs_ahead)

    def _held_out_loader(self, split: str) -> Any:
        whole = {"shuffle": False, "drop_last": False, "mark_repeats": True}
        dataset = self._dataset(split, **{**self._options, **whole})
        # Lightning skips a loop that has no loaders.
        return [] if dataset is None else self._loader(dataset)

    def val_dataloader(self) -> Any:
        return self._held_out_loader("valid")

    def test_dataloader(self) -> Any:
        return self._held_out_loader("test")

    def state_dict(self) -> dict[str, Any]:
        """Lightning does not always restore a loader's state, but always a datamodule's."""
        state = self._resume_from
        if state is None and self._train_loader is not None:
            state = self._train_loader.state_dict()
        return {"train": state, "epochs_ahead": self._epochs_ahead}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Testing from a checkpoint must not move the start of a later fit.
        if self.trainer is None or self.trainer.state.fn in (None, "fit"):
            self._resume_from = state_dict.get("train")
            self._epochs_ahead = state_dict.get("epochs_ahead", 0)


class _KGOptions(_Options, total=False):
    threads: int | None
    neg_ent: int
    neg_rel: int
    bernoulli: bool
    filtered: bool
    layout: Layout
    filter_by: Any
    degree_power: float
    pools: str | Path | None
    subsampling: bool
    chunk_size: int
    side: Literal["head", "tail", "both"]
    dense: bool
    label_smoothing: float


class KGDataModule(_DataModule):
    """A graph's training batches, and `LinkPredictionDataset`s of its valid and test triples.

    Args:
        graph_or_path: A graph, or a path for `KnowledgeGraph.load`, which is read on first use.
        batch_size: Positives in a batch, on each rank.
        sampling: "normal", "cross" or "shared" for that sampling dataset, or "one_to_many".
        num_workers: Worker processes. The sampler is usually faster without them.
        eval_batch_size: Triples in a batch of valid or test.
        options: Those of the training dataset, and of a DataLoader.
    """

    def __init__(
        self,
        graph_or_path: str | Path | KnowledgeGraph,
        batch_size: int,
        sampling: Literal["normal", "cross", "shared", "one_to_many"] = "normal",
        num_workers: int = 0,
        *,
        eval_batch_size: int | None = None,
        **options: Unpack[_KGOptions],
    ) -> None:
        self.sampling = choice("sampling", sampling, _SAMPLING)
        super().__init__(num_workers, options, _SAMPLING[sampling])
        self.batch_size = integer("batch_size", batch_size, 1)
        self.eval_batch_size = eval_batch_size
        is_path = isinstance(graph_or_path, str) or hasattr(graph_or_path, "__fspath__")
        self._source = graph_or_path if is_path else require_graph(graph_or_path)

    @cached_property
    def kg(self) -> KnowledgeGraph:
        if isinstance(self._source, KnowledgeGraph):
            return self._source
        return KnowledgeGraph.load(self._source, progress=self._options.get("progress", True))

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if split == "train":
            return _SAMPLING[self.sampling](self.kg, self.batch_size, **options)
        if not len(getattr(self.kg, split)):
            return None
        return LinkPredictionDataset(self.kg, split, self.eval_batch_size)


class _TFRecordOptions(_Options, total=False):
    sequence_schema: Mapping[str, Feature] | None
    threads: int | None
    raw: bool
    on_error: Literal["raise", "skip"]
    max_record_bytes: int


_Paths = str | Path | list[str | Path]


class TFRecordDataModule(_DataModule):
    """TFRecord files, with one schema for all the splits. Training is shuffled by default.

    Args:
        train, valid, test: Anything that `TFRecordDataset` takes as its paths.
        schema: Features by name, a feature config or its path, or None to infer them from `train`.
        batch_size: Records in a batch, on each rank.
        options: Those of the dataset, and of a DataLoader.
    """

    def __init__(
        self,
        train: _Paths,
        schema: str | Path | Mapping[str, Any] | None,
        batch_size: int,
        *,
        valid: _Paths | None = None,
        test: _Paths | None = None,
        num_workers: int = 0,
        **options: Unpack[_TFRecordOptions],
    ) -> None:
        super().__init__(num_workers, {"shuffle": True, **options}, TFRecordDataset)
        self.batch_size = integer("batch_size", batch_size, 1)
        self._paths = {"train": train, "valid": valid, "test": test}
        self._schema = None if schema is None else _schema_of(schema)

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if self._paths[split] is None:
            return None
        if self._schema is None and not (options.get("raw") or options.get("sequence_schema")):
            train = TFRecordDataset(self._paths["train"], None, self.batch_size, **options)
            self._schema, self._options["sequence_schema"] = train.schema, train.sequence_schema
            options["sequence_schema"] = train.sequence_schema
            if split == "train":
                return train
        return TFRecordDataset(self._paths[split], self._schema, self.batch_size, **options)


def _schema_of(given: str | Path | Mapping[str, Any]) -> Schema:
    if isinstance(given, Mapping) and not any(isinstance(v, Mapping) for v in given.values()):
        return Schema(given)
    return get_feature_description(given)


class _CollatorOptions(TypedDict, total=False):
    max_length: int | None
    too_long: Literal["raise", "drop"]
    pad_to_multiple_of: int | None
    punct_mask: bool


class _TreebankOptions(_Options, _CollatorOptions, total=False):
    pass


class TreebankDataModule(_DataModule):
    """Dependency batches. `rels` has the relations of all the splits.

    Args:
        train, valid, test: Treebanks, or paths for `Treebank.load`, which are read on first use.
        tokenizer: A tokenizer, or a name for `AutoTokenizer.from_pretrained`.
        options: Those of `DependencyDataset`, of `DependencyCollator`, and of a DataLoader.
    """

    def __init__(
        self,
        train: str | Path | Treebank,
        tokenizer: Any,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        valid: str | Path | Treebank | None = None,
        test: str | Path | Treebank | None = None,
        num_workers: int = 0,
        **options: Unpack[_TreebankOptions],
    ) -> None:
        if batch_size is None and max_tokens is None:
            raise ValueError("give batch_size or max_tokens")
        rest: dict[str, Any] = dict(options)
        collating = {key: rest.pop(key) for key in _CollatorOptions.__annotations__ if key in rest}
        super().__init__(num_workers, rest, DependencyDataset)
        self.batch_size, self.max_tokens = batch_size, max_tokens
        self._sources = {"train": train, "valid": valid, "test": test}
        self._tokenizer, self._collating = tokenizer, collating

    @cached_property
    def banks(self) -> dict[str, Treebank]:
        """The splits that were given, under "train", "valid" and "test"."""
        progress = self._options.get("progress", True)
        return {
            split: source
            if isinstance(source, Treebank)
            else Treebank.load(source, progress=progress)
            for split, source in self._sources.items()
            if source is not None
        }

    @cached_property
    def rels(self) -> dict[str, int]:
        labels = sorted({rel for bank in self.banks.values() for rel in bank.rels})
        return {rel: id for id, rel in enumerate(labels)}

    @cached_property
    def _collator(self) -> DependencyCollator:
        tokenizer = self._tokenizer
        if isinstance(tokenizer, str | Path):
            tokenizer = require("transformers", "text").AutoTokenizer.from_pretrained(tokenizer)
        return DependencyCollator(tokenizer, self.rels, **self._collating)

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if split not in self.banks:
            return None
        sizes = (self.batch_size, self.max_tokens)
        return DependencyDataset(self.banks[split], self._collator, *sizes, **options)
