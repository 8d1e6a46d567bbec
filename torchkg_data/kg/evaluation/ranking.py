"""Ranks the true answers of link prediction queries, and averages the ranks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np
import torch
from torch import Tensor

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.progress import progress_bar
from torchkg_data._runtime.ranks import from_every_rank
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.evaluation._counting import count_scores
from torchkg_data.kg.evaluation.queries import LinkPredictionDataset, ListedQueries
from torchkg_data.kg.evaluation.scoring import Score, checked_scores, keyword_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import SIDES, Side
from torchkg_data.kg.triples import RELATION, TAIL
from torchkg_data.vocabulary import Vocabulary, first_repeat

Ties = Literal["realistic", "optimistic", "pessimistic"]

_SHARE_OF_TIES = {"realistic": 0.5, "optimistic": 0.0, "pessimistic": 1.0}


def evaluate_link_prediction(
    score: Score,
    kg: KnowledgeGraph,
    split: Any = "test",
    *,
    ks: Sequence[int] = (1, 3, 10),
    side: Literal["head", "tail", "both"] | None = None,
    ties: Ties = "realistic",
    device: torch.device | str | None = None,
    batch_size: int | None = None,
    filtered: bool = True,
    filter_by: Any = None,
    pools: PathLike | None = None,
    candidates: Mapping[str, Any] | str | int | None = None,
    seed: int = 0,
    by_side: bool = False,
    by_relation: bool | Literal["label"] = False,
    all_ranks: bool = True,
    progress: bool = True,
) -> dict[str, float]:
    """Return `mrr`, `mean_rank` and each `hits@k`, over the heads and tails of a split.

    Args:
        score: Maps (entities [B], relations [B], the side to predict) to scores [B, num_entities],
            where higher is better. It runs without gradients. On a graph with times, it also gets
            the keyword `times` [B]. If it has a parameter `candidates` and that option is given, it
            gets ids [B, 1 + C], with the true answer first, and returns the scores of only those.
        kg: The graph.
        split: "train", "valid", "test", or ids [N, 3]. On a graph with times, ids are [N, 4].
        ks: The values of k.
        side: The end to predict, as in `LinkPredictionDataset`. By default it is both.
        ties: How to rank the true answer among equal scores, as in `RankAccumulator`.
        device: The device of the int64 ids that `score` gets. By default, it is the CPU.
        batch_size: The number of queries in one call. By default, a call has about 2**20 scores.
        filtered: Leave the other true answers of all splits out of each ranking.
        filter_by: The facts to leave out instead, as in `LinkPredictionDataset`.
        pools: Rank only within a type or a relation's pool, as in `LinkPredictionDataset`.
        candidates: Rank only against fixed lists, or against this many drawn entities, as in
            `LinkPredictionDataset`.
        seed: Fixes the candidates that are drawn.
        by_side: Add figures such as "head/mrr".
        by_relation: Add figures such as "relation/3/mrr", as in `RankAccumulator.compute`.
        all_ranks: Share the work among a process group. Every rank must then make the call.
        progress: Show a progress bar if the work takes a while.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1]], test=[[2, 0, 3]])
        >>> evaluate_link_prediction(lambda e, r, side: torch.zeros(len(e), 4), kg)["mean_rank"]
        2.5
    """
    ranks = RankAccumulator(kg, ks=ks, ties=ties)
    by_side = flag("by_side", by_side)
    relation_prefixes(by_relation, kg.relations)  # A wrong value is refused before the work.
    rank, world_size = (None, None) if flag("all_ranks", all_ranks) else (0, 1)
    listed = candidates is not None and keyword_of(score, "candidates")
    dataset = (ListedQueries if listed else LinkPredictionDataset)(
        kg,
        split,
        batch_size,
        side=side,
        seed=seed,
        filtered=filtered,
        filter_by=filter_by,
        pools=pools,
        candidates=candidates,
        rank=rank,
        world_size=world_size,
        progress=progress,
    )
    rank_queries(score, dataset, ranks, device, progress)
    return ranks.compute(by_side=by_side, by_relation=by_relation, all_ranks=all_ranks)


class RankAccumulator:
    """Ranks the batches of a `LinkPredictionDataset`. Rows marked as `repeated` do not count.

    Args:
        kg: The graph that the batches come from.
        ks: The values of k for which `hits@k` is counted.
        ties: Among equal scores, "optimistic" gives the true answer the best rank, "pessimistic"
            gives it the worst, and "realistic" gives it the mean of those two.
    """

    ks: tuple[int, ...]

    def __init__(
        self, kg: KnowledgeGraph, *, ks: Sequence[int] = (1, 3, 10), ties: Ties = "realistic"
    ) -> None:
        self.ks = tuple(
            dict.fromkeys(integer("a k in ks", k, 1) for k in (ks if np.ndim(ks) else [ks]))
        )
        self.ties = choice("ties", ties, _SHARE_OF_TIES)
        self._entities, self._relations = data_of(kg).sizes
        self._labels = kg.relations
        self.reset()

    def reset(self) -> None:
        """Forget all ranks."""
        # Each side and relation has the sum of each metric, and then the number of its queries.
        self._sums = np.zeros((len(SIDES), self._relations, len(self.ks) + 3))

    def update(
        self, batch: Mapping[str, Any], side: Side, scores: Any, *, listed: bool = False
    ) -> Tensor:
        """Add the queries of one side of a batch, and return their ranks [B].

        Args:
            batch: A batch of a `LinkPredictionDataset`.
            side: The end that was predicted: "head" or "tail".
            scores: The scores [B, num_entities], where higher is better.
            listed: The scores are [B, 1 + C] instead: the true answer's, then its candidates'.
        """
        column = SIDES[choice("side", side, SIDES)]
        if f"{side}_known" not in batch:
            raise ValueError(f"the batch has no queries for the {side}: see the dataset's side")
        scores = checked_scores(scores)
        query = {
            key.removeprefix(f"{side}_"): value.to(scores.device)
            for key, value in batch.items()
            if key in ("triples", "official") or key.startswith(f"{side}_")
        }
        if listed and "candidates" not in query:
            raise ValueError("listed scores need a dataset with candidates")
        answers = query["triples"][:, column]
        shape = [len(answers), 1 + query["candidates"].shape[1] if listed else self._entities]
        above, equal, nans = self._count(query, answers, checked_scores(scores, shape), listed)
        triples = batch["triples"].cpu().numpy()
        if nans.any():
            triple = tuple(triples[nans.argmax()].tolist())
            raise ValueError(f"a score is NaN, for the {side} of the triple {triple}")
        ranks = 1 + above + _SHARE_OF_TIES[self.ties] * equal
        figures = np.stack([1 / ranks, ranks, *(ranks <= k for k in self.ks), ranks > 0], 1)
        if "repeated" in batch:
            figures[batch["repeated"].cpu().numpy()] = 0
        np.add.at(self._sums[list(SIDES).index(side)], triples[:, RELATION], figures)
        return torch.from_numpy(ranks)

    def _count(self, query: dict[str, Any], answers: Tensor, scores: Tensor, listed: bool) -> Any:
        """Return an array [3, B]: the rivals above the true answer, those equal to it, and NaNs."""
        every_row = torch.arange(len(scores), device=scores.device)
        truths = scores[:, 0] if listed else scores[every_row, answers]
        rivals, (rows, known) = scores, query["known"]
        if "candidates" in query:
            ids = query["candidates"]
            counted = torch.ones_like(ids, dtype=torch.bool)
            if "official" not in query:
                codes = every_row[:, None] * self._entities + ids
                is_known = torch.isin(codes, rows * self._entities + known)
                counted = (ids != answers[:, None]) & ~is_known
            rivals = scores[:, 1:] if listed else scores.gather(1, ids)
        elif "pool" in query or not scores.is_cpu or scores.dtype != torch.float32:
            pool = query.get("pool")
            counted = torch.ones_like(scores, dtype=torch.bool) if pool is None else pool.clone()
            counted[rows, known] = counted[every_row, answers] = False
        else:
            return _count_natively(scores, truths, rows.numpy(), known.numpy())
        masks = (counted & (rivals > truths[:, None]), counted & (rivals == truths[:, None]))
        return torch.stack([mask.sum(1) for mask in (*masks, scores.isnan())]).cpu().numpy()

    def compute(
        self,
        *,
        by_side: bool = False,
        by_relation: bool | Literal["label"] = False,
        all_ranks: bool = True,
    ) -> dict[str, float]:
        """Return `mrr`, `mean_rank` and each `hits@k`.

        Args:
            by_side: Add figures such as "head/mrr".
            by_relation: Add figures such as "relation/3/mrr", by relation id, with the number of
                queries in "relation/3/count". With "label", the keys have labels in place of ids.
            all_ranks: Sum over a process group. Every rank must then make the call.
        """
        sums = np.sum(from_every_rank(self._sums) if all_ranks else [self._sums], 0)
        if not sums.any():
            raise ValueError("no query has been ranked")
        figures = self._means("", sums.sum((0, 1)))
        for side, own in zip(SIDES, sums.sum(1), strict=True) if by_side else ():
            figures |= self._means(f"{side}/", own)
        if prefix_of := relation_prefixes(by_relation, self._labels):
            for id in np.flatnonzero(sums[..., -1].sum(0)).tolist():
                own, prefix = sums[:, id].sum(0), prefix_of(id)
                figures |= self._means(prefix, own) | {f"{prefix}count": float(own[-1])}
        return figures

    def _means(self, prefix: str, sums: Any) -> dict[str, float]:
        *totals, queries = sums.tolist()
        pairs = zip(["mrr", "mean_rank", *(f"hits@{k}" for k in self.ks)], totals, strict=True)
        return {prefix + name: total / queries for name, total in pairs if queries}


def relation_prefixes(by_relation: Any, relations: Vocabulary) -> Callable[[int], str] | None:
    """Return the function that begins the keys of a relation's figures, if any are wanted."""
    if not isinstance(by_relation, str):
        return "relation/{}/".format if flag("by_relation", by_relation) else None
    choice("by_relation", by_relation, (True, False, "label"))
    if (label := first_repeat(relations)) is not None:
        raise ValueError(f"two relations have the label {label!r}, so pass by_relation=True")
    return lambda id: f"relation/{relations.label(id)}/"


def rank_queries(
    score: Score,
    dataset: LinkPredictionDataset,
    ranks: RankAccumulator,
    device: Any,
    progress: bool,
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
                if listed:
                    lists = [triples[:, column, None], batch[f"{side}_candidates"]]
                    more["candidates"] = torch.cat(lists, 1).to(device)
                ranks.update(batch, side, score(entities, relations, side, **more), listed=listed)
            bar.update()


def _count_natively(scores: Tensor, truths: Tensor, rows: Any, known: Any) -> Any:
    """Count over all entities in one native pass, and then subtract the true answers."""
    matrix, targets = scores.contiguous().numpy(), truths.contiguous().numpy()
    counts = count_scores(matrix, targets, thread_count()).T
    of_known, of_true = matrix.ravel().take(rows * matrix.shape[1] + known), targets.take(rows)
    counts[0] -= np.bincount(rows[of_known > of_true], minlength=len(matrix))
    counts[1] -= np.bincount(rows[of_known == of_true], minlength=len(matrix)) + 1
    return counts
