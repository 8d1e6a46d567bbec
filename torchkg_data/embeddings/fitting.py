"""Trains a model on a graph, and chooses whatever the caller has left open."""

import math
from dataclasses import replace
from typing import Literal

import torch

from torchkg_data._runtime.arguments import choice, flag, integer, number, seed_value
from torchkg_data._runtime.devices import call_on_cpu
from torchkg_data._runtime.progress import progress_bar, with_progress
from torchkg_data._runtime.threads import thread_count
from torchkg_data.embeddings.choosing import chosen
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.model import Embeddings, tables_of
from torchkg_data.embeddings.rows import WeightedRows
from torchkg_data.embeddings.settings import Figures, Settings, sized
from torchkg_data.embeddings.starting import matched
from torchkg_data.embeddings.tables import Tables
from torchkg_data.embeddings.training import Start, Training
from torchkg_data.embeddings.validation import FEWEST_TRIPLES, Validation
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.graph import KnowledgeGraph, data_of


def fit(
    kg: KnowledgeGraph,
    model: Literal["complex", "distmult", "translation"] | None = None,
    *,
    dimensions: int | None = None,
    epochs: int | None = None,
    regularisation: float | None = None,
    weight: str | int | None = None,
    start: Embeddings | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    threads: int | None = None,
    progress: bool = True,
) -> Embeddings:
    """Train embeddings of a graph's entities and relations, and return the model.

    What you leave open is chosen from the graph's size and by trials on its valid split. A graph
    without one has some triples held out for the trials, and the model then trains on all of
    train. The test split has no part in either.

    Args:
        kg: The graph.
        model: "complex", "distmult" or "translation". The default is ComplEx, or the model of
            `start`.
        dimensions: The number of floats in an entity's vector. ComplEx needs an even number.
        epochs: The number of passes. A pass asks each triple for its head or for its tail.
        regularisation: The weight of the model's regulariser.
        weight: An extra column, such as a confidence, that weighs each triple in the loss.
        start: An earlier model to go on from. Its vectors are matched by label, and it is left
            unchanged. Its dimensions hold, and its regulariser and its `weight` are the defaults.
        seed: Fixes the weights, whatever the number of threads.
        device: Where to train. Any device but the CPU runs plain torch operations.
        threads: The most native threads to use. By default, this process's share of the cores.
        progress: Show a progress bar if the work takes a while.

    Examples:
        >>> rows = [("Paris", "in", "France"), ("Lyon", "in", "France"), ("Rome", "in", "Italy")]
        >>> model = fit(KnowledgeGraph.from_labelled(rows))
        >>> model.predict(head="Rome", relation="in", k=1, filter_by=[])["tail"].to_pylist()
        ['Italy']
    """
    data, device, progress = data_of(kg), torch.device(device), flag("progress", progress)
    threads = thread_count(None if threads is None else integer("threads", threads, 1))
    dimensions = None if dimensions is None else integer("dimensions", dimensions, 1, 2**16)
    epochs = None if epochs is None else integer("epochs", epochs, 1)
    if regularisation is not None:
        regularisation = number("regularisation", regularisation, 0, 1000)
    name = choice("model", "complex" if model is None else model, FORMULAS)
    if start is not None:
        earlier = _settings_of(start, model=model, dimensions=dimensions)
        name, dimensions = earlier.model, earlier.dimensions
        regularisation = earlier.regularisation if regularisation is None else regularisation
        if weight is None and (weight := earlier.weight) and weight not in data.extra["train"]:
            raise DataError(
                f"start was weighted by {weight!r}, but the graph has no such column",
                Advice("To keep that column, load the graph with {}", extra=(weight,)),
                Advice("To weigh by another column, pass {}", weight=...),
            )
    if dimensions and dimensions % FORMULAS[name].parts:
        raise ValueError(f"dimensions must be even for ComplEx, not {dimensions}")
    torch.empty(0, device=device)  # A device that is absent is refused before any work.

    rows = WeightedRows.of(kg, weight)
    column = None if weight is None else str(weight)
    settings = sized(rows, name, dimensions, epochs, seed_value(seed), column)
    if regularisation is not None:
        settings = replace(settings, regularisation=regularisation)
    if start is not None and epochs is None:
        settings = replace(settings, epochs=math.ceil(settings.epochs / 2))
    fitting, begun, retired = _Fitting(rows, device, threads, progress), None, data.train[:0].copy()
    if start is not None:
        begun, retired = matched(tables_of(start), data_of(start.kg), start.retired, data)
    is_open = regularisation is None, epochs is None and start is None
    with torch.inference_mode(False):
        return Embeddings(kg, *call_on_cpu(fitting.run, settings, begun, *is_open), retired)


def _settings_of(start: object, **given: object) -> Settings:
    if not isinstance(start, Embeddings):
        raise TypeError(
            f"start must be a model from fit or from Embeddings.load, not {type(start).__name__}"
        )
    for name, value in given.items():
        if value not in (None, own := getattr(start.settings, name)):
            raise ValueError(f"{name}={value!r} was given, but start has {name}={own!r}")
    return start.settings


class _Fitting:
    """Runs the trials, and then the training. Only one run's tables are in the memory at a time."""

    def __init__(
        self, rows: WeightedRows, device: torch.device, threads: int, progress: bool
    ) -> None:
        self._rows, self._device, self._threads, self._progress = rows, device, threads, progress

    def run(
        self, settings: Settings, start: Start | None, regularisation: bool, epochs: bool
    ) -> tuple[Tables, Settings, Figures | None]:
        """The two flags name the settings that are left to choose."""
        rows, validation, is_open = self._rows, None, regularisation or epochs
        if is_open and len(rows.kg.valid) < FEWEST_TRIPLES:
            validation = Validation.held_out_of_train(rows, settings.seed)
        is_held_out = validation is not None
        if not is_held_out and len(rows.kg.valid):
            validation = Validation.of_valid_split(rows, settings.seed)
        counting_mrr, mrrs = validation.counting_mrr() if validation else 0.0, list[float]()
        if is_open and validation and len(validation.graph.valid) >= FEWEST_TRIPLES:
            with progress_bar("choosing", None, show=self._progress, unit="step") as bar:

                def trial(tried: Settings) -> float:
                    training = Training(validation.rows, tried, self._device, self._threads)
                    for _ in training:
                        bar.update()
                    mrrs.append(validation.mrr(training.tables, self._threads))
                    bar.set_postfix_str(f"{len(mrrs)} trials, best MRR {max(mrrs):.3f}", False)
                    return mrrs[-1]

                triples = len(validation.graph.valid)
                settings = chosen(
                    settings, trial, triples, regularisation=regularisation, epochs=epochs
                )

        training = Training(rows, settings, self._device, self._threads, start)
        for _ in with_progress("training", training, show=self._progress, unit="step"):  # type: ignore[arg-type]
            pass
        figures = None
        if validation:
            mrr = max(mrrs) if is_held_out else validation.mrr(training.tables, self._threads)
            figures = Figures(mrr, counting_mrr, len(validation.graph.valid), is_held_out)
        return training.tables, settings, figures
