"""The settings of a run, and the rules that size them from a graph."""

import math
from dataclasses import dataclass

import numpy as np

from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.rows import WeightedRows

# The work of a positive is its dimensions times its negatives and this overhead. A budget of work,
# unlike one of time, gives every machine the same model.
_OVERHEAD = 70
_BUDGET, _BUDGET_TRIPLES = 7.5e11, 300_000
_FEWEST_EPOCHS, _AMPLE_EPOCHS, _MOST_EPOCHS = 8, 32, 80


@dataclass(frozen=True)
class Settings:
    """What a model was trained with. A saved model stores these fields by name."""

    model: str
    dimensions: int
    epochs: int
    regularisation: float
    negatives: int
    batch_size: int
    rate: float
    seed: int
    weight: str | None


@dataclass(frozen=True)
class Figures:
    """Filtered MRRs on some validation triples. A saved model stores these fields by name."""

    mrr: float
    counting_mrr: float
    triples: int
    held_out_of_train: bool  # If so, the MRR is that of a trial, which did not train on them.


def sized(
    rows: WeightedRows,
    model: str,
    dimensions: int | None,
    epochs: int | None,
    seed: int,
    weight: str | None,
) -> Settings:
    """Return settings with the most epochs that the budget allows, and the first regulariser."""
    triples, entities = len(rows.kg.train), int(np.count_nonzero(rows.totals[0]))
    degree = 2 * triples / entities
    budget = _BUDGET * math.sqrt(max(1, triples / _BUDGET_TRIPLES))

    def negatives(dimensions: int) -> int:
        wanted = 64 if dimensions <= 32 else 128
        if entities > 8192 and degree > 16:  # A sparse graph gains more from further epochs.
            wanted = min(512, max(wanted, _power_of_two(dimensions)))
        return min(wanted, max(32, _power_of_two(entities)))

    def affordable_epochs(dimensions: int) -> int:
        return int(budget / (triples * dimensions * (negatives(dimensions) + _OVERHEAD)))

    if dimensions is None:
        dimensions = min(512, max(32, _power_of_two(entities + rows.kg.num_relations)))
        while dimensions > 64 and affordable_epochs(dimensions) < _AMPLE_EPOCHS:
            dimensions //= 2
    if epochs is None:
        epochs = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, affordable_epochs(dimensions)))
    # An entity with few triples gets few updates, so each of them must be larger.
    rate = min(0.4, FORMULAS[model].pace * max(0.1, 0.7 / math.sqrt(degree)))
    return Settings(
        model,
        dimensions,
        epochs,
        FORMULAS[model].regularisation,
        negatives(dimensions),
        min(2048, _power_of_two(triples / 128)),
        round(rate, 3),
        seed,
        weight,
    )


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()
