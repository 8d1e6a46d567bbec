"""Datamodules that shard, change epochs and resume with no work from the user."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

from torchkg_data._arguments import choice, integer
from torchkg_data._extras import require
from torchkg_data.kg.graph import KnowledgeGraph, require_graph
from torchkg_data.kg.sampling import CrossSamplingDataset, Layout, NormalSamplingDataset
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.loader import WORKER_OPTIONS, Loader
from torchkg_data.tfrecord.config import get_feature_description
from torchkg_data.tfrecord.dataset import TFRecordDataset
from torchkg_data.tfrecord.schema import Feature

require("lightning", "lightning")

from lightning.pytorch import LightningDataModule  # noqa: E402
from typing_extensions import Unpack  # noqa: E402

_SAMPLING: dict[str, Callable[..., BatchDataset[Any]]] = {
    "normal": NormalSamplingDataset,
    "cross": CrossSamplingDataset,
}


class _Options(TypedDict, total=False):
    """Spelt out, here and below, because LightningCLI makes a flag of each."""

    seed: int
    shuffle: bool
    drop_last: bool
    mark_repeats: bool
    threads: int | None
    progress: bool
    pin_memory: bool
    persistent_workers: bool
    prefetch_factor: int | None
    multiprocessing_context: str | None


class _DataModule(LightningDataModule):
    """The base of our datamodules. A subclass gives `_training_set` and `_held_out_set`.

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

    def _training_set(self, **options: Any) -> BatchDataset[Any]:
        raise NotImplementedError

    def _held_out_set(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        """The dataset of "valid" or "test", or None if there is no such split."""
        return None

    def _loader(self, dataset: BatchDataset[Any]) -> Loader[Any]:
        return dataset.loader(num_workers=self.num_workers, **self._loader_options)

    def train_dataloader(self) -> Loader[Any]:
        loader = self._loader(self._training_set(**self._options))
        if self._resume_from is not None:
            loader.load_state_dict(self._resume_from)
        self._train_loader, self._resume_from = loader, None
        return loader

    def _held_out_loader(self, split: str) -> Any:
        whole = {"shuffle": False, "drop_last": False, "mark_repeats": True}
        dataset = self._held_out_set(split, **{**self._options, **whole})
        # Lightning skips a loop that has no loaders.
        return [] if dataset is None else self._loader(dataset)

    def val_dataloader(self) -> Any:
        return self._held_out_loader("valid")

    def test_dataloader(self) -> Any:
        return self._held_out_loader("test")

    def state_dict(self) -> dict[str, Any]:
        """Lightning does not always restore a loader's state, but always a datamodule's."""
        if self._resume_from is not None:
            return {"train": self._resume_from}
        return {} if self._train_loader is None else {"train": self._train_loader.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # Testing from a checkpoint must not move the start of a later fit.
        if self.trainer is None or self.trainer.state.fn in (None, "fit"):
            self._resume_from = state_dict.get("train")


class _KGOptions(_Options, total=False):
    neg_ent: int
    neg_rel: int
    bernoulli: bool
    filtered: bool
    layout: Layout


class KGDataModule(_DataModule):
    """A graph's training batches.

    Args:
        graph_or_path: A graph, or a path for `KnowledgeGraph.load`, which is read on first use.
        batch_size: Positives in a batch, on each rank.
        sampling: "normal" for a `NormalSamplingDataset`, "cross" for a `CrossSamplingDataset`.
        num_workers: Worker processes. The sampler is usually faster without them.
        options: Those of the dataset, and of a DataLoader.
    """

    def __init__(
        self,
        graph_or_path: str | Path | KnowledgeGraph,
        batch_size: int,
        sampling: Literal["normal", "cross"] = "normal",
        num_workers: int = 0,
        **options: Unpack[_KGOptions],
    ) -> None:
        self.sampling = choice("sampling", sampling, _SAMPLING)
        super().__init__(num_workers, options, _SAMPLING[sampling])
        self.batch_size = integer("batch_size", batch_size, 1)
        is_path = isinstance(graph_or_path, str) or hasattr(graph_or_path, "__fspath__")
        self._source = graph_or_path if is_path else require_graph(graph_or_path)

    @cached_property
    def kg(self) -> KnowledgeGraph:
        if isinstance(self._source, KnowledgeGraph):
            return self._source
        return KnowledgeGraph.load(self._source, progress=self._options.get("progress", True))

    def _training_set(self, **options: Any) -> BatchDataset[Any]:
        return _SAMPLING[self.sampling](self.kg, self.batch_size, **options)


class _TFRecordOptions(_Options, total=False):
    sequence_schema: Mapping[str, Feature] | None
    raw: bool
    on_error: Literal["raise", "skip"]
    max_record_bytes: int


_Paths = str | Path | list[str | Path]


class TFRecordDataModule(_DataModule):
    """TFRecord files, with one schema for all the splits. Training is shuffled by default.

    Args:
        train, valid, test: Anything that `TFRecordDataset` takes as its paths.
        schema: Features by name, the path of a feature config, or None to infer them from `train`.
        batch_size: Records in a batch, on each rank.
        options: Those of the dataset, and of a DataLoader.
    """

    def __init__(
        self,
        train: _Paths,
        schema: str | Path | Mapping[str, Feature] | None,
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
        self._schema = get_feature_description(schema) if isinstance(schema, str | Path) else schema

    def _dataset(self, split: str, **options: Any) -> TFRecordDataset:
        dataset = TFRecordDataset(self._paths[split], self._schema, self.batch_size, **options)
        if self._infers():
            self._schema, self._options["sequence_schema"] = dataset.schema, dataset.sequence_schema
        return dataset

    def _infers(self) -> bool:
        return self._schema is None and not any(map(self._options.get, ["raw", "sequence_schema"]))

    def _training_set(self, **options: Any) -> BatchDataset[Any]:
        return self._dataset("train", **options)

    def _held_out_set(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if self._paths[split] is None:
            return None
        if self._infers():
            options["sequence_schema"] = self._dataset("train", **options).sequence_schema
        return self._dataset(split, **options)
