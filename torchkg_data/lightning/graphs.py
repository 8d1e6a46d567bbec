"""The datamodule for knowledge graphs."""

import os
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data.kg.columns import column_names, take_columns
from torchkg_data.kg.evaluation.open_queries import OpenQueryDataset
from torchkg_data.kg.evaluation.options import Ties
from torchkg_data.kg.evaluation.queries import LinkPredictionDataset, default_batch_size
from torchkg_data.kg.evaluation.ranking import RankAccumulator
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import as_array
from torchkg_data.kg.ingest.options import OPTIONS, LoadOptions
from torchkg_data.kg.inverses import has_inverses
from torchkg_data.kg.sampling.datasets import (
    CrossSamplingDataset,
    NormalSamplingDataset,
)
from torchkg_data.kg.sampling.one_to_many import OneToManyDataset
from torchkg_data.kg.sampling.options import (
    NormalOptions,
    OneToManyOptions,
    SubgraphOptions,
)
from torchkg_data.kg.sampling.shared import SharedSamplingDataset
from torchkg_data.kg.sampling.subgraphs import SubgraphDataset
from torchkg_data.kg.triples import SPLITS
from torchkg_data.lightning.base import CommonOptions, DataModule, Transforms
from torchkg_data.lightning.hyperparameters import save_arguments
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.mixing import leaves_of

_DATASETS: dict[str, Callable[..., BatchDataset[Any]]] = {
    "normal": NormalSamplingDataset,
    "cross": CrossSamplingDataset,
    "shared": SharedSamplingDataset,
    "one_to_many": OneToManyDataset,
    "subgraph": SubgraphDataset,
}
_OF_EVALUATION = ("candidates", "eval_side", "eval_filtered", "eval_filter_by", "eval_pools")


class _Options(
    CommonOptions, LoadOptions, NormalOptions, SubgraphOptions, OneToManyOptions, total=False
):
    chunk_size: int | None
    in_batch: bool | Literal["global"]
    hard_negatives: dict[str, Any] | None
    neg_hard: int
    with_log_q: bool
    fanouts: list[int]
    inverses: bool | None  # Its meaning and its default are the datamodule's own.
    candidates: int | Literal["official"] | dict[str, Any] | None
    eval_side: Literal["head", "tail", "both"] | None
    eval_filtered: bool
    eval_filter_by: Any
    eval_pools: str | Path | None
    ks: list[int]
    ties: Ties


class KGDataModule(DataModule):
    """Gives a graph's training batches, and `LinkPredictionDataset`s of its held-out triples.

    Its arguments are saved as hyperparameters. Those that are data or functions must be given again
    to `load_from_checkpoint`.

    Args:
        graph_or_path: A graph, a path for `KnowledgeGraph.load`, or a data frame or an Arrow table
            for `from_labelled`. It is read on first use. A dataset, such as a mixture, is trained
            on with its own settings, and the graph of its first source gives the held-out batches.
        batch_size: The number of positives in a batch, on each rank.
        sampling: "normal", "cross" or "shared" for that sampling dataset, "one_to_many" or
            "subgraph". If subgraphs show only the past, each held-out batch has one time too.
        num_workers: The number of worker processes. The sampler is usually faster without them.
        eval_batch_size: The number of triples in a validation or test batch.
        validation: With "loss", the validation batches are like the training batches.
        predict: The rows of `predict_dataloader`. Pairs of (entity, relation), by label or by id,
            give batches of `index`, `entities` and `relations`. So does a dict of `entities`,
            `relations` and any `times`. A split's name or triples give a `LinkPredictionDataset`.
        transform: A function of (batch, rng) for the training batches, as in `BatchDataset.map`.
            For other batches too, give a dict with the keys "train", "valid", "test" or "predict".
        options: The options of the training dataset, of a DataLoader, and of loading the graph.
            `inverses=True` calls `with_inverses`, unless `SubgraphDataset` takes that option.
            `candidates`, `eval_side`, `eval_filtered`, `eval_filter_by` and `eval_pools` are for
            `LinkPredictionDataset`, and `pools="type"` holds there too. `ks` and `ties` are for
            `rank_accumulator`.
    """

    def __init__(
        self,
        graph_or_path: str | Path | KnowledgeGraph,
        batch_size: int | None = None,
        sampling: Literal["normal", "cross", "shared", "one_to_many", "subgraph"] = "normal",
        num_workers: int = 0,
        *,
        eval_batch_size: int | None = None,
        validation: Literal["ranks", "loss"] = "ranks",
        predict: Any = None,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        self.sampling = choice("sampling", sampling, _DATASETS)
        given: dict[str, Any] = dict(options)

        def taken(names: Collection[str]) -> dict[str, Any]:
            return {n.removeprefix("eval_"): given.pop(n) for n in options if n in names}

        self._load_options = taken(OPTIONS)
        self._eval_options, self._rank_options = taken(_OF_EVALUATION), taken(("ks", "ties"))
        if "split" in given:
            raise TypeError("a datamodule chooses each split. For a loss, pass validation='loss'")
        inverses = False if sampling == "subgraph" else given.pop("inverses", False)
        super().__init__(
            num_workers, transform, given, _DATASETS[sampling], f"sampling={sampling!r}"
        )
        arguments: dict[str, Any] = {"graph_or_path": graph_or_path, "batch_size": batch_size}
        arguments |= {"sampling": sampling, "num_workers": num_workers}
        arguments |= {"eval_batch_size": eval_batch_size, "validation": validation}
        arguments |= {"predict": predict, "transform": transform}
        save_arguments(self, arguments | options)
        if self._not_ready(train=graph_or_path)["train"] is None and self._ready:
            first: Any = leaves_of(self._ready["train"])[0]
            graph_or_path, batch_size = getattr(first, "kg", None), batch_size or first.batch_size  # type: ignore[assignment]
        self.batch_size = integer("batch_size", batch_size, 1)
        self._inverses = flag("inverses", inverses)
        self._validation = choice("validation", validation, ("ranks", "loss"))
        self.eval_batch_size, self._source, self._predict = eval_batch_size, graph_or_path, predict
        if not isinstance(graph_or_path, (str, os.PathLike)) and not column_names(graph_or_path):
            data_of(graph_or_path)  # This refuses anything but a graph.
            if self._load_options:
                raise TypeError(f"{min(self._load_options)} is for loading, and a graph was given")

    @cached_property
    def kg(self) -> KnowledgeGraph:
        """The graph."""
        if not isinstance(kg := self._source, KnowledgeGraph):
            is_table = column_names(kg) and "train" not in column_names(kg)
            read: Any = KnowledgeGraph.from_labelled if is_table else KnowledgeGraph.load
            progress = self._options.get("progress", True)
            kg = cast(KnowledgeGraph, read(kg, progress=progress, **self._load_options))
        return kg.with_inverses() if self._inverses and not has_inverses(data_of(kg)) else kg

    def rank_accumulator(self) -> RankAccumulator:
        """Return a new accumulator for the held-out batches, with the options `ks` and `ties`."""
        return RankAccumulator(self.kg, **self._rank_options)

    def predict_dataloader(self) -> Any:
        return self._predict_loader()

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if split == "train":
            return _DATASETS[self.sampling](self.kg, self.batch_size, **options)
        if self._predict is None if split == "predict" else not len(getattr(self.kg, split)):
            return None
        if split == "valid" and self._validation == "loss":
            # A model that needs whole chunks for training needs them here too.
            options["drop_last"] = self._options.get("drop_last", False)
            for name in ("hard_negatives", "neg_hard"):  # The lists are those of train's rows.
                options.pop(name, None)
            size = self.eval_batch_size or self.batch_size
            return _DATASETS[self.sampling](self.kg, size, split=split, **options)
        shared = {k: v for k, v in options.items() if k in ("rank", "world_size", "progress")}
        rows = _rows_to_predict(self.kg, self._predict) if split == "predict" else split
        if isinstance(rows, dict):
            shared.pop("progress", None)
            size = self.eval_batch_size or default_batch_size(self.kg.num_entities)
            order = {"batch_size": size, "shuffle": False, "mark_repeats": True}
            return OpenQueryDataset(self.kg, **rows, **order, **shared)
        own = dict(self._eval_options)
        if self.sampling == "subgraph" and self.kg.times is not None:
            own["by_time"] = options.get("history", "past") == "past"
        if isinstance(own.get("candidates"), int):
            own["seed"] = options.get("seed", 0)
        elif own.get("candidates") is None and options.get("pools") == "type":
            own.setdefault("pools", "type")
        return LinkPredictionDataset(self.kg, rows, self.eval_batch_size, **own, **shared)


def _rows_to_predict(kg: KnowledgeGraph, given: Any) -> Any:
    """Return a dict of queries, the name of a split, or ids."""
    if isinstance(given, (str, os.PathLike)):
        return given if given in SPLITS else kg.encode(given)
    names = column_names(given)
    if {"entities", "relations"} <= set(names) <= {"entities", "relations", "times"}:
        return {name: given[name] for name in names}
    if len(names) == 2:
        return dict(zip(("entities", "relations"), take_columns(given, (0, 1)), strict=True))
    if not names and len(given) and len(given[0]) == 2:
        return {"entities": [row[0] for row in given], "relations": [row[1] for row in given]}
    return given if not names and as_array(given).dtype.kind in "iu" else kg.encode(given)
