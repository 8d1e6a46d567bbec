"""Ranks the true answers of link prediction queries, and averages the ranks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.ranks import from_every_rank
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.evaluation._counting import count_scores
from torchkg_data.kg.evaluation.options import Ties
from torchkg_data.kg.evaluation.scoring import checked_scores
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import SIDES, Side
from torchkg_data.kg.triples import RELATION
from torchkg_data.vocabulary import Vocabulary, first_repeat

_SHARE_OF_TIES = {"realistic": 0.5, "optimistic": 0.0, "pessimistic": 1.0}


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


def _count_natively(scores: Tensor, truths: Tensor, rows: Any, known: Any) -> Any:
    """Count over all entities in one native pass, and then subtract the true answers."""
    matrix, targets = scores.contiguous().numpy(), truths.contiguous().numpy()
    counts = count_scores(matrix, targets, thread_count()).T
    of_known, of_true = matrix.ravel().take(rows * matrix.shape[1] + known), targets.take(rows)
    counts[0] -= np.bincount(rows[of_known > of_true], minlength=len(matrix))
    counts[1] -= np.bincount(rows[of_known == of_true], minlength=len(matrix)) + 1
    return counts
