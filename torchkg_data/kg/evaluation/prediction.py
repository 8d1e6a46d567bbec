"""Asks a trained model for the best answers that the graph does not have yet."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.progress import with_progress
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.evaluation.answer_pools import AnswerPools
from torchkg_data.kg.evaluation.filtering import KnownFacts
from torchkg_data.kg.evaluation.queries import default_batch_size
from torchkg_data.kg.evaluation.scoring import checked_scores, keyword_of, needs
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import as_array
from torchkg_data.kg.graph.lookups import Queries, checked_queries
from torchkg_data.kg.index.answer_table import SIDES, Int64s, Side
from torchkg_data.kg.triples import SPLITS
from torchkg_data.vocabulary import Vocabulary


def predict(
    score: Callable[..., Any],
    kg: KnowledgeGraph,
    entities: Any,
    relations: Any,
    side: Side,
    k: int = 10,
    filtered: bool = True,
    *,
    times: Any = None,
    filter_by: Any = None,
    pools: PathLike | None = None,
    device: torch.device | str | None = None,
    batch_size: int | None = None,
    progress: bool = True,
) -> tuple[Tensor, Tensor]:
    """Return the ids [B, k] and the scores [B, k] of each query's best answers, in order.

    Both are on the device of the scores. An entity whose score is -inf is no answer. If a query has
    fewer than k answers left, its ids end in -1, and its scores in -inf.

    Args:
        score: The function that `evaluate_link_prediction` or `evaluate_forecast` takes. If it has
            a parameter `past`, it gets the facts of all splits before its queries' one time.
        kg: The graph.
        entities: The entity that each query gives. Text is a label, and an integer is an id.
        relations: The relation of each query, or one relation for all.
        side: The end to predict: "head" or "tail".
        k: The number of answers.
        filtered: Leave out the answers that are true in any split.
        times: On a graph with times, each query's date or position in `kg.times`, or one for all.
            For a date, `score` gets the number of earlier times, so any date after the last one is
            `len(kg.times)`. Only the answers of a query's own time are left out. Without `times`,
            those of every time are, and `score` gets no `times` either.
        filter_by: The facts to leave out instead, as in `LinkPredictionDataset`.
        pools: Predict only among some entities. "type" keeps to the types that train has on that
            side of the relation. "train" keeps to the entities that it has there, and the path of
            OpenKE's type_constrain.txt to those that the file lists.
        device: The device of the ids that `score` gets. By default, it is that of `entities` if
            that is a tensor, and otherwise the CPU.
        batch_size: The number of queries in one call. By default, a call has about 2**20 scores.
        progress: Show a progress bar if the work takes a while.

    Examples:
        >>> kg = KnowledgeGraph.from_labelled([("a", "likes", "c"), ("b", "likes", "a")])
        >>> predict(lambda e, r, side: torch.tensor([[0.1, 0.2, 0.3]]), kg, "a", "likes", "tail", 3)
        (tensor([[ 1,  0, -1]]), tensor([[0.2000, 0.1000,   -inf]]))
    """
    data, side, k = data_of(kg), choice("side", side, SIDES), integer("k", k, 1)
    if not flag("filtered", filtered) and filter_by is not None:
        raise ValueError("filter_by has no effect with filtered=False")
    known = KnownFacts.named(data, filter_by) if filtered else KnownFacts()
    queries = queries_of(data, entities, relations, times)
    if data.times is not None and times is None and (needs(score, "times") or needs(score, "past")):
        raise ValueError(
            "score needs times, so pass times: dates, or positions in kg.times. To leave out the "
            "answers of every time, also pass "
            "filter_by=np.concatenate([kg.train, kg.valid, kg.test])"
        )
    size, count = len(queries.entities), len(data.entities)
    step = integer("batch_size", default_batch_size(count) if batch_size is None else batch_size, 1)
    if device is None:
        device = entities.device if isinstance(entities, Tensor) else "cpu"
    known.lists(data, SIDES[side], progress)
    allowed = None if pools is None else AnswerPools(kg, pools, queries.relations, progress)
    # The results go into two tensors that are made once. Small ones would fragment the heap.
    ids = torch.empty(0, k, dtype=torch.int64, device=device)
    best = torch.empty(0, k, device=device)
    when = queries.times if keyword_of(score, "past") else None
    past_of = functools.lru_cache(1)(lambda time: kg.before(time, splits=SPLITS))
    for rows in with_progress("predicting", _calls(size, step, when), show=progress, unit="batch"):
        own, more = queries.take(rows), dict[str, Any]()
        given, relation = (torch.tensor(part, device=device) for part in own[:2])
        if own.times is not None:
            more["times"] = torch.tensor(own.times, device=device)
        if when is not None:
            more["past"] = past_of(int(when[rows[0]]))
        with torch.no_grad():
            scores = score(given, relation, side, **more)
        scores = checked_scores(scores, [len(given), count])
        scores = scores if scores.is_floating_point() else scores.double()
        if (nans := scores.amax(1).isnan()).any():
            raise ValueError(f"a score is NaN, for query {rows[int(nans.byte().argmax())]}")
        if not len(ids):
            ids, best = ids.new_full([size, k], -1, device=scores.device), scores.new_empty(size, k)
        pairs = known.answers(data, SIDES[side], own.entities, own.relations, own.own_times)
        if allowed:
            outside = torch.from_numpy(~allowed.mask(SIDES[side], own.entities, own.relations))
            scores = scores.masked_fill(outside.to(scores.device), -torch.inf)
        pairs_there, rows_there = (torch.from_numpy(a).to(scores.device) for a in (pairs, rows))
        _keep_best(scores, pairs_there, rows_there, ids, best)
        del scores  # The next call may need this memory.
    return ids, best


def _calls(size: int, step: int, times: Int64s | None) -> list[Int64s]:
    """Deal the queries to calls. If `times` are given, the queries of a call share one."""
    groups = [np.arange(size)]
    if times is not None:
        order = np.argsort(times, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(times[order])) + 1)
    return [rows[at : at + step] for rows in groups for at in range(0, len(rows), step)]


def _keep_best(scores: Tensor, known: Tensor, rows: Tensor, ids: Tensor, best: Tensor) -> None:
    ranked = scores.clone(memory_format=torch.contiguous_format)
    ranked[known[0], known[1]] = -torch.inf
    top = ranked.topk(min(ids.shape[1], scores.shape[1]))
    width = top.indices.shape[1]
    ids[rows, :width] = top.indices.masked_fill(top.values == -torch.inf, -1)
    best[rows, :width], best[rows, width:] = top.values, -torch.inf


def queries_of(data: GraphData, entities: Any, relations: Any, times: Any) -> Queries:
    """Check queries whose entities and relations may be labels."""
    return checked_queries(
        data, _ids(data.entities, entities), _ids(data.relations, relations), times
    )


def _ids(vocabulary: Vocabulary, given: Any) -> Any:
    values = as_array(given)
    if values.dtype == object and all(isinstance(value, int) for value in values.flat):
        return values.tolist()
    return vocabulary.ids(given) if values.dtype.kind in "OSTU" else values
