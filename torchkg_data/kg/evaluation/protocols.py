"""Asks a model the queries of a split, as link prediction or as a forecast, and ranks them."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, cast

import torch
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, flag
from torchkg_data._runtime.options import unpacks_options
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.kg.evaluation.options import RankingOptions
from torchkg_data.kg.evaluation.queries import LinkPredictionDataset, ListedQueries
from torchkg_data.kg.evaluation.ranking import RankAccumulator, relation_prefixes
from torchkg_data.kg.evaluation.scoring import Score, keyword_of, needs, takes
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.dates import times_of
from torchkg_data.kg.graph.given import checked_split
from torchkg_data.kg.graph.timing import refuse_overlap
from torchkg_data.kg.index.answer_table import SIDES
from torchkg_data.kg.triples import RELATION, SPLITS, TAIL

PastOf = Callable[[int], KnowledgeGraph]  # This returns what the queries of a time may see.
_OF_QUERIES = ("batch_size", "side", "seed", "filtered", "filter_by", "pools", "candidates")


@unpacks_options()
def evaluate_link_prediction(
    score: Score, kg: KnowledgeGraph, split: Any = "test", **options: Unpack[RankingOptions]
) -> dict[str, float]:
    """Return `mrr`, `mean_rank` and each `hits@k`, over the heads and tails of a split.

    Args:
        score: Maps (entities [B], relations [B], the side to predict) to scores [B, num_entities],
            where higher is better. It runs without gradients. On a graph with times, it also gets
            the keyword `times` [B]. If it has a parameter `candidates` and that option is given, it
            gets ids [B, 1 + C], with the true answer first, and returns the scores of only those.
        kg: The graph.
        split: "train", "valid", "test", or ids [N, 3]. On a graph with times, ids are [N, 4].

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1]], test=[[2, 0, 3]])
        >>> evaluate_link_prediction(lambda e, r, side: torch.zeros(len(e), 4), kg)["mean_rank"]
        2.5
    """
    if needs(score, "past"):
        raise TypeError("score needs a past, so pass it to evaluate_forecast")
    return _evaluate(score, kg, split, options)


@unpacks_options()
def evaluate_forecast(
    score: Score,
    kg: KnowledgeGraph,
    split: str = "test",
    steps: Literal["single", "multi"] = "single",
    **options: Unpack[RankingOptions],
) -> dict[str, float]:
    """Return the figures of `evaluate_link_prediction`, for a model that sees only the past.

    Each rank is filtered at its query's own time. Splits that overlap in time are a `DataError`.

    Args:
        score: As in `evaluate_link_prediction`, with the keywords `times` [B] and `past`. The
            queries of a call share one time, and the calls go forward in time. `past` is a graph
            from `KnowledgeGraph.before`, whose train has all the facts that the model may see.
        kg: The graph, which must have times.
        split: "train", "valid" or "test".
        steps: With "single", the past has every fact before the query's time, in any split. With
            "multi", it ends where `split` begins.

    Examples:
        >>> kg = KnowledgeGraph.from_labelled([("a", "met", "b", day) for day in (1, 2)], time=3)
        >>> def count(entities, relations, side, times, past):
        ...     rows, _, answers, _ = past.history(entities, relations, side, times)
        ...     return torch.bincount(2 * rows + answers, minlength=2 * len(times)).view(-1, 2)
        >>> evaluate_forecast(count, kg.split(at=(None, 2)))["mrr"]
        1.0
    """
    times_of(data := data_of(kg), "evaluate_forecast")
    split, steps = checked_split(data, split), choice("steps", steps, ("single", "multi"))
    if (split, steps) == ("train", "multi"):
        raise ValueError("nothing comes before train, so with steps='multi' its past is empty")
    refuse_overlap(data)
    if options["filtered"] and options["filter_by"] is None:
        options["filter_by"] = split  # No other split has a fact at these times.
    splits, start = SPLITS[: SPLITS.index(split) + 1], int(data.time_ids[split].min())
    # The calls of one time get one object, on which a model can key what it has worked out.
    before = functools.lru_cache(1)(lambda time: kg.before(time, splits=splits))
    past_of: PastOf = before if steps == "single" else lambda time: before(start)
    return _evaluate(score, kg, split, options, past_of if takes(score, "past") else None, True)


def _evaluate(
    score: Score,
    kg: KnowledgeGraph,
    split: Any,
    options: RankingOptions,
    past_of: PastOf | None = None,
    by_time: bool = False,
) -> dict[str, float]:
    ranks = RankAccumulator(kg, ks=options["ks"], ties=options["ties"])
    by_side, by_relation = flag("by_side", options["by_side"]), options["by_relation"]
    relation_prefixes(by_relation, kg.relations)  # A wrong value is refused before the work.
    all_ranks, progress = flag("all_ranks", options["all_ranks"]), options["progress"]
    own: dict[str, Any] = {name: value for name, value in options.items() if name in _OF_QUERIES}
    own |= {} if all_ranks else {"rank": 0, "world_size": 1}
    listed = options["candidates"] is not None and keyword_of(score, "candidates")
    kind = ListedQueries if listed else LinkPredictionDataset
    dataset = kind(kg, split, by_time=by_time, progress=progress, **own)
    rank_queries(score, dataset, ranks, options["device"], progress, past_of)
    return ranks.compute(by_side=by_side, by_relation=by_relation, all_ranks=all_ranks)


def rank_queries(
    score: Score,
    dataset: LinkPredictionDataset,
    ranks: RankAccumulator,
    device: Any,
    progress: bool,
    past_of: PastOf | None = None,
) -> None:
    """Score each side of every batch, and give the scores to the accumulator."""
    listed = isinstance(dataset, ListedQueries)
    with torch.no_grad(), progress_bar("ranking", len(dataset), show=progress, unit="batch") as bar:
        for batch in cast(Iterable[Any], dataset):
            triples = batch["triples"]
            for side, column in SIDES.items():
                if f"{side}_known" not in batch:
                    continue
                asked = (triples[:, given] for given in (TAIL - column, RELATION))
                entities, relations = (ids.to(device, copy=True).contiguous() for ids in asked)
                more = {"times": batch["times"].to(device, copy=True)} if "times" in batch else {}
                if past_of:
                    more["past"] = past_of(int(batch["times"][0]))
                if listed:
                    lists = [triples[:, column, None], batch[f"{side}_candidates"]]
                    more["candidates"] = torch.cat(lists, 1).to(device)
                ranks.update(batch, side, score(entities, relations, side, **more), listed=listed)
            bar.update()
