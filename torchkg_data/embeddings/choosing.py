"""Chooses the regulariser and the number of epochs by short trials of a smaller model."""

import math
from collections.abc import Callable
from dataclasses import replace

from torchkg_data.embeddings.settings import Settings

Trial = Callable[[Settings], float]  # It trains a model, and returns its validation MRR.

_TRIAL_SIZE = 128  # A trial has at most this many dimensions and negatives.
_RUNGS = range(-8, 5)  # The regulariser is the first one times 2 to the power of a rung.
# A run of few epochs has not converged, so it does best with a weaker regulariser than a long run.
_CONVERGED_EPOCHS, _GROWTH = 32, 0.3


def chosen(
    full: Settings, trial: Trial, triples: int, *, regularisation: bool, epochs: bool
) -> Settings:
    """Choose what the flags name, by ranks of so many triples. `full` has the most epochs."""
    small = replace(
        full,
        dimensions=min(full.dimensions, _TRIAL_SIZE),
        negatives=min(full.negatives, _TRIAL_SIZE),
        epochs=math.ceil(full.epochs / 4),
    )

    def fitted(settings: Settings) -> Settings:
        growth = min(settings.epochs, _CONVERGED_EPOCHS) / min(small.epochs, _CONVERGED_EPOCHS)
        strength = float(f"{small.regularisation * growth**_GROWTH:.2g}")
        return replace(settings, regularisation=strength) if regularisation else settings

    if regularisation:
        strength, mrr = _peak(lambda value: trial(replace(small, regularisation=value)), full)
        small = replace(small, regularisation=strength)
    else:
        mrr = trial(small)
    chance = 0.2 / math.sqrt(triples)  # Two runs that are equally good differ by about this MRR.
    if epochs and trial(fitted(replace(small, epochs=2 * small.epochs))) < mrr - chance:
        full = replace(full, epochs=small.epochs)
    return fitted(full)


def _peak(mrr_of: Callable[[float], float], first: Settings) -> tuple[float, float]:
    """Climb a ladder until both neighbours are worse. Return the peak, and its MRR."""
    mrrs, best = {0: mrr_of(first.regularisation)}, 0
    for step in (-1, 1):
        while best + step in _RUNGS and best + step not in mrrs:
            mrrs[best + step] = mrr_of(first.regularisation * 2 ** (best + step))
            # A tie goes down, since every regulariser that makes all vectors 0 has the same MRR.
            if (mrrs[best + step], -step) > (mrrs[best], 0):
                best += step
    below, top, above = (mrrs.get(best + step, mrrs[best]) for step in (-1, 0, 1))
    bend = 2 * top - below - above
    vertex = (above - below) / (2 * bend) if bend else 0.0  # This is that of a parabola.
    return first.regularisation * 2 ** (best + vertex), top + bend * vertex**2 / 2
