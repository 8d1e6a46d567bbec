"""Trains a model's tables with given settings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from torchkg_data._runtime import huge_pages
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.rows import WeightedRows
from torchkg_data.embeddings.settings import Settings
from torchkg_data.embeddings.steps import NativeStep, TorchStep
from torchkg_data.embeddings.tables import UNTRAINED, Tables
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.sampling.shared import SharedSamplingDataset

_DEGREE_POWER = 0.5
_FALLING_SHARE = 0.7  # The rate falls to 0 over this last part of a run.
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Start:
    """An earlier model, with its id of each entity and relation. A new label has a negative id."""

    tables: Tables
    entities: Int64s
    relations: Int64s


class Training:
    """Makes new tables. Iterating over this object trains them, and yields after each step."""

    def __init__(
        self,
        rows: WeightedRows,
        settings: Settings,
        device: torch.device,
        threads: int,
        start: Start | None = None,
    ) -> None:
        self._rows, self._settings, self._threads = rows, settings, threads
        # Other true answers are not masked. With the mask, the loss is least for a model that only
        # memorises train. Without it, the loss is the answers' likelihood, which ranks better.
        self._dataset = SharedSamplingDataset(
            rows.kg,
            settings.batch_size,
            chunk_size=min(settings.batch_size, settings.negatives),
            neg_ent=settings.negatives,
            degree_power=_DEGREE_POWER,
            filtered=False,
            with_log_q=True,
            with_index=not rows.are_equal,
            seed=settings.seed,
            threads=threads,
            rank=0,
            world_size=1,
        )
        # Adagrad's first step moves every number by the whole rate, which would spoil trained rows.
        # So a run from an earlier model begins with an epoch that only sums squared gradients.
        self._idle_epochs = int(start is not None)
        model, *tensors = _first_tables(rows, settings, start)
        self.tables = Tables(model, *(own.to(device) for own in tensors))

    def __len__(self) -> int:
        return (self._idle_epochs + self._settings.epochs) * len(self._dataset)

    def __iter__(self) -> Iterator[None]:
        settings, rows = self._settings, self._rows
        kind = NativeStep if self.tables.entities.is_cpu else TorchStep
        step = kind(self.tables, settings.regularisation, self._threads)
        left = steps = settings.epochs * len(self._dataset)
        for epoch in range(-self._idle_epochs, settings.epochs):
            for batch in self._dataset:
                rate = settings.rate * min(1, left / steps / _FALLING_SHARE) * (epoch >= 0)
                left -= epoch >= 0
                weights = None if rows.are_equal else rows.weights(batch["index"].numpy())
                if not math.isfinite(loss := step(batch, weights, rate)):
                    raise FloatingPointError(
                        f"the loss is {loss} in epoch {max(epoch, 0) + 1}, so training stopped. "
                        "A model given as start may hold numbers that are too large, or not finite"
                    )
                yield


def _first_tables(rows: WeightedRows, settings: Settings, start: Start | None) -> Tables:
    """An entity or a relation without a triple has a row of zeros, unless `start` trained it."""
    formula, random = FORMULAS[settings.model], np.random.default_rng(settings.seed)
    degrees, counts = rows.totals
    entities = huge_pages.zeros((len(degrees), settings.dimensions), np.float32)
    for at in range(0, len(entities), _ROWS_AT_ONCE):
        part = random.random(dtype=np.float32, out=entities[at : at + _ROWS_AT_ONCE])
        part -= 0.5
        part *= np.float32(formula.spread * 12**0.5) * (degrees[at : at + _ROWS_AT_ONCE, None] > 0)
    relations = formula.new_relations(len(counts), settings.dimensions, random).astype(np.float32)
    relations[np.tile(counts == 0, 2)] = 0
    prior = np.where(
        degrees > 0, formula.degree_prior * np.log(np.maximum(degrees, 1e-6)), UNTRAINED
    )
    tables = Tables(settings.model, *map(torch.from_numpy, (entities, relations, prior)))
    if start:
        _copy_trained_rows(start, tables)
    return tables


def _copy_trained_rows(start: Start, new: Tables) -> None:
    old = start.tables
    for ids in torch.split(torch.from_numpy(np.flatnonzero(start.entities >= 0)), _ROWS_AT_ONCE):
        earlier = torch.from_numpy(start.entities)[ids]
        new.entities[ids] = old.entities[earlier].to(new.entities)
        has_no_triple = new.prior[ids] == UNTRAINED
        new.prior[ids[has_no_triple]] = old.prior[earlier[has_no_triple]].to(new.prior)
    known = np.flatnonzero(start.relations >= 0)
    for side, of_old in zip(new.relations.chunk(2), old.relations.chunk(2), strict=True):
        side[known] = of_old[start.relations[known]].to(side)
