"""Evaluates a model by how well it tells true triples from false ones."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import integer, seed_value
from torchkg_data._runtime.progress import with_progress
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.evaluation.ranking import relation_prefixes
from torchkg_data.kg.evaluation.scoring import checked_scores
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import as_facts, checked_split
from torchkg_data.kg.sampling.datasets import NormalSamplingDataset
from torchkg_data.kg.triples import RELATION, SPLITS


class _Scored(NamedTuple):
    scores: NDArray[np.float64]
    are_true: NDArray[np.bool_]
    relations: NDArray[Any]

    def by_relation(self) -> dict[int, "_Scored"]:
        order = np.argsort(self.relations, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(self.relations[order])) + 1)
        return {int(self.relations[at[0]]): _Scored._make(own[at] for own in self) for at in parts}


def evaluate_triple_classification(
    score_triples: Callable[..., Any],
    kg: KnowledgeGraph,
    valid_negatives: Any = None,
    test_negatives: Any = None,
    *,
    seed: int = 0,
    by_relation: bool | Literal["label"] = False,
    device: torch.device | str | None = None,
    batch_size: int = 8192,
    progress: bool = True,
) -> dict[str, float]:
    """Return the `accuracy`, `f1` and `auc` on the test split, with thresholds from validation.

    A triple counts as true if its score reaches its relation's threshold, which is the one with the
    best accuracy on the validation split. A relation that is not in that split gets the best
    threshold for all relations together. The AUC is that of the raw scores.

    Args:
        score_triples: Maps int64 triples [B, 3] to scores [B], where higher is truer. It runs
            without gradients. On a graph with times, it also gets the keyword `times` [B].
        kg: The graph.
        valid_negatives: False triples [N, 3], or [N, 4] on a graph with times. The default is
            `kg.negatives("valid")`. If those are empty, each triple of the split gets one negative,
            which replaces its head or its tail and is in no split. A false triple that a split has
            is a `DataError`.
        test_negatives: The same for the test split.
        seed: Fixes the negatives that are drawn.
        by_relation: Add figures such as "relation/3/accuracy", with each relation's "count" and
            "threshold". With "label", the keys have labels in place of ids.
        device: The device of the triples that `score_triples` gets. By default, it is the CPU.
        batch_size: The number of triples in one call.
        progress: Show a progress bar if the work takes a while.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 0]], [[1, 0, 1]], [[2, 0, 2]])
        >>> evaluate_triple_classification(lambda triples: triples[:, 0] == triples[:, 2], kg)
        {'accuracy': 1.0, 'f1': 1.0, 'auc': 1.0}
    """
    data, batch_size = data_of(kg).checked(*SPLITS[1:]), integer("batch_size", batch_size, 1)
    prefix_of = relation_prefixes(by_relation, data.relations)
    sets = []
    for split in SPLITS:
        checked_split(data, split)
    for number, (split, given) in enumerate((("valid", valid_negatives), ("test", test_negatives))):
        true = Facts(data.splits[split], data.time_ids.get(split))
        false = _negatives(kg, split, given, (2 * seed_value(seed) + number) % 2**64, progress)
        sets.append((concatenated([true, Facts(false.triples, false.times)]), len(true)))
    valid, test = (
        _Scored(
            _scores(score_triples, facts, device, batch_size, progress),
            np.arange(len(facts)) < true_count,
            facts.triples[:, RELATION],
        )
        for facts, true_count in sets
    )
    overall = _best_threshold(valid, float(np.sort(valid.scores)[len(valid.scores) // 2]))
    thresholds = np.full(len(data.relations), overall)
    for relation, own in valid.by_relation().items():
        thresholds[relation] = _best_threshold(own, overall)
    figures = _figures(test, thresholds)
    for relation, own in test.by_relation().items() if prefix_of else ():
        more = {"count": float(len(own.scores)), "threshold": float(thresholds[relation])}
        prefix = prefix_of(relation) if prefix_of else ""
        figures |= {
            prefix + name: value for name, value in (_figures(own, thresholds) | more).items()
        }
    return figures


def _negatives(kg: KnowledgeGraph, split: str, given: Any, seed: int, progress: bool) -> Facts:
    data, name = data_of(kg), f"{split}_negatives"
    if given is not None:
        if not (false := as_facts(data, name, given)):
            raise ValueError(f"{name} is empty. Leave it out to have negatives drawn")
        return _checked_false(kg, false, name, name)
    if own := data.negatives.get(split):
        return _checked_false(kg, own, f"kg.negatives({split!r})", name)
    size, options = len(data.splits[split]), {"rank": 0, "world_size": 1, "progress": progress}
    settings: dict[str, Any] = {"layout": "grouped", "shuffle": False, "seed": seed, **options}
    [batch] = NormalSamplingDataset(kg, size, split=split, filter_by=SPLITS[1:], **settings)
    return Facts(batch["negatives"][:, 0].numpy(), data.time_ids.get(split))


def _checked_false(kg: KnowledgeGraph, false: Facts, place: str, argument: str) -> Facts:
    if len(true := np.flatnonzero(kg.contains(false.triples, SPLITS, times=false.times))):
        triple = data_of(kg).describe(false.triples[true[0]])
        sound = f"rows[~kg.contains(rows, {SPLITS})]"
        raise DataError(
            f"{place}, row {true[0]}: the triple {triple} is true ({len(true):,} in all), so a "
            "right answer would count as wrong",
            Advice("Remove such rows from their source, or pass {}" + sound, **{argument: ...}),
        )
    return false


def _scores(
    score: Any, facts: Facts, device: Any, size: int, progress: bool
) -> NDArray[np.float64]:
    found, device = np.empty(len(facts)), "cpu" if device is None else device
    for at in with_progress("scoring", range(0, len(facts), size), show=progress, unit="batch"):
        triples = torch.tensor(facts.triples[at : at + size], dtype=torch.int64, device=device)
        times = {} if facts.times is None else {"times": facts.times[at : at + size]}
        with torch.no_grad():
            scores = score(triples, **{k: torch.tensor(v, device=device) for k, v in times.items()})
        found[at : at + size] = checked_scores(scores, [len(triples)]).cpu().double().numpy()
    if (nans := np.isnan(found)).any():
        triple = tuple(facts.triples[nans.argmax()].tolist())
        raise ValueError(f"a score is NaN, for the triple {triple}")
    return found


def _best_threshold(scored: _Scored, preferred: float) -> float:
    """Cut midway between two scores. Among the best cuts, take the nearest to `preferred`."""
    values, places = np.unique(scored.scores, return_inverse=True)
    # Cut i calls the i lowest values false.
    gains = np.cumsum([0, *np.bincount(places, np.where(scored.are_true, -1, 1))])
    with np.errstate(invalid="ignore", over="ignore"):
        middles = values[:-1] / 2 + values[1:] / 2
        middles = np.where(middles > values[:-1], middles, values[1:])
        # The step past the highest score is one that narrower floats can tell too.
        above_all = max(
            preferred, values[-1] + (np.abs(values[np.isfinite(values)]).max(initial=0) / 64 or 1)
        )
        cuts = np.array([min(preferred, values[0]), *middles, above_all])[gains == gains.max()]
        return float(cuts[np.nan_to_num(abs(cuts - preferred)).argmin()])


def _figures(scored: _Scored, thresholds: NDArray[np.float64]) -> dict[str, float]:
    """Leave out F1 and AUC where they are not defined."""
    true, said_true = scored.are_true, scored.scores >= thresholds[scored.relations]
    figures = {"accuracy": np.mean(true == said_true)}
    if total := true.sum() + said_true.sum():
        figures["f1"] = 2 * np.sum(true & said_true) / total
    if true.any() and not true.all():
        false = np.sort(scored.scores[~true])
        below = [np.searchsorted(false, scored.scores[true], side) for side in ("left", "right")]
        figures["auc"] = np.mean(below) / len(false)
    return {name: float(value) for name, value in figures.items()}
