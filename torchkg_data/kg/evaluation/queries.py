"""Batches of held-out triples, with the entities that each one is ranked against."""

import functools
import hashlib
import numbers
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from typing_extensions import Unpack

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import unpacks_options
from torchkg_data.kg.batches import LinkPredictionBatch
from torchkg_data.kg.evaluation._counting import draw_rivals
from torchkg_data.kg.evaluation.answer_pools import pool_mask
from torchkg_data.kg.evaluation.candidates import checked_lists
from torchkg_data.kg.evaluation.filtering import KnownFacts
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph import KnowledgeGraph, data_of, graph_of
from torchkg_data.kg.graph.dates import times_of
from torchkg_data.kg.graph.given import as_facts, checked_split, digest_of
from torchkg_data.kg.index.answer_table import SIDES, Int64s, Side
from torchkg_data.kg.sampling.dealing import DealtDataset
from torchkg_data.kg.sampling.pools import find_pools
from torchkg_data.kg.sampling.time_batches import TimeBatches
from torchkg_data.kg.triples import RELATION, SPLITS, TAIL
from torchkg_data.loading.options import BatchOptions


class LinkPredictionDataset(DealtDataset[LinkPredictionBatch]):
    """The triples of a split, as queries for their heads and tails. `RankAccumulator` ranks them.

    Here `shuffle` is off by default. `mark_repeats` is on, so that each query counts once however
    many ranks there are. On a graph with times, a batch has `times`, and only the answers that are
    true at a row's own time are filtered.

    Args:
        kg: The graph.
        split: "train", "valid", "test", or ids [N, 3]. On a graph with times, ids are [N, 4].
        batch_size: The number of triples in a batch. By default, a side has about 2**20 scores.
        side: The end to predict: "head", "tail" or "both". By default it is both, unless
            `candidates` has lists for only one.
        filtered: Leave the other true answers of all splits, and of `split`, out of each ranking.
        filter_by: The facts to leave out instead of those: names of splits, ids, or a list such as
            `["train", ids]`. On a graph with times, ids [N, 3] hold at every time, and ids [N, 4]
            at one.
        pools: Rank only among some entities. Give "type" for those of the true answer's type,
            "train" for those that train has on that side of the relation, or the path of OpenKE's
            type_constrain.txt.
        candidates: Rank only against fixed lists, `{"head": [N, C], "tail": [N, C]}`, with a row
            for each triple of the split. OGB's keys `head_neg` and `tail_neg` serve too.
            "official" takes the lists that came with an OGB graph, and filters none of them.
            A number C draws C distinct, filtered rivals for each query, which `seed` fixes. If
            fewer are left, the true answer fills the list.
        by_time: Give each batch one time, so that one `kg.before` is the past of all its rows.
            Unless they are shuffled, the batches go forward in time.
        progress: Show a progress bar while a large graph's answers are gathered.
    """

    _sides: tuple[Side, ...]
    _lists: dict[Side, Any]

    @unpacks_options(shuffle=False, mark_repeats=True)
    def __init__(
        self,
        kg: KnowledgeGraph,
        split: Any = "test",
        batch_size: int | None = None,
        *,
        side: Literal["head", "tail", "both"] | None = None,
        filtered: bool = True,
        filter_by: Any = None,
        pools: PathLike | None = None,
        candidates: Mapping[str, Any] | str | int | None = None,
        by_time: bool = False,
        progress: bool = True,
        **options: Unpack[BatchOptions],
    ) -> None:
        self.kg, data = kg, data_of(kg)
        self._given: Facts | None = None
        if isinstance(split, str):
            self._split = checked_split(data, split)
            data.checked(self._split)
        else:
            self._split, self._given = "triples", as_facts(data, "split", split)
        if not len(triples := self._facts().triples):
            raise ValueError("split has no triples")
        if pools is not None and candidates is not None:
            raise ValueError("give pools or candidates, not both")
        super().__init__(len(triples), 1 if batch_size is None else batch_size, **options)
        self._pools, self._pools_digest, self._by_type = None, "", False
        if pools is not None:
            self._pools, self._pools_digest, self._by_type = find_pools(kg, pools, triples)
        self._read_candidates(candidates, side)
        if batch_size is None:
            self._declare(batch_size=default_batch_size(self._scores_per_query()))
        filtered = flag("filtered", filtered) and not self._official
        self._declare(split=self._split, filtered=filtered)
        self._filter = KnownFacts.named(data, filter_by, self._given) if filtered else KnownFacts()
        if filter_by is not None:
            if not filtered:
                raise ValueError(
                    "filter_by has no effect with filtered=False or official candidates"
                )
            self._declare(filter_by=str(self._filter))
        for own in self._sides:  # Forked workers then share the lists.
            self._filter.lists(data, SIDES[own], progress)
        if flag("by_time", by_time):
            times_of(data, "by_time")
            self._declare(by_time=True)
            rows = (kg, self._split)
            if self._given is not None:
                rows = (graph_of(data.with_facts({"test": self._given})), "test")
            order = self.seed if self.shuffle else None
            batches = TimeBatches(*rows, self.batch_size, self.drop_last, order)
            self._deal_by(batches, is_training=False)

    def _read_candidates(self, candidates: Any, side: Any) -> None:
        self._lists, self._sampled = {}, 0
        self._official = isinstance(candidates, str) and candidates == "official"
        if self._official and not (candidates := data_of(self.kg).candidates.get(self._split)):
            raise ValueError(
                f"the graph has no official candidates for {self._split}. OGB's graphs do"
            )
        if isinstance(candidates, numbers.Integral):
            self._sampled = integer("candidates", candidates, 1)
            self._declare(candidates=self._sampled)
        elif candidates is not None:
            self._lists = checked_lists(candidates, self._facts().triples, self.kg.num_entities)
        if (side := choice("side", side, (*SIDES, "both", None))) is None:
            self._sides = tuple(self._lists or SIDES)
        else:
            self._sides = tuple(own for own in SIDES if side in (own, "both"))
        if self._lists and (missing := set(self._sides) - set(self._lists)):
            raise ValueError(f"side={side!r} needs candidates for the {missing.pop()} too")
        if len(self._sides) == 1:
            self._declare(side=self._sides[0])

    def _scores_per_query(self) -> int:
        return self.kg.num_entities

    def _facts(self) -> Facts:
        return data_of(self.kg).facts(self._split) if self._given is None else self._given

    @functools.cached_property
    def _limits(self) -> str:
        """The part of the fingerprint that identifies the pools or the candidates."""
        listed = hashlib.sha256()
        for ids in self._lists.values():
            listed.update(ids.ravel().data)
        limits = listed.hexdigest()[:16] if self._lists else self._pools_digest
        return f", candidates {limits}" if limits else ""

    def fingerprint(self) -> str:
        splits = sorted(SPLITS, key=self._split.__ne__)
        given = (
            [] if self._given is None else [f"{len(self._given)} triples, {digest_of(self._given)}"]
        )
        return "; ".join([*given, *map(data_of(self.kg).fingerprint, splits)]) + self._limits

    def make_batch(self, rows: Int64s, rng: "np.random.Generator") -> Any:
        facts, data = self._facts(), data_of(self.kg)
        triples = facts.triples.take(rows, 0).astype(np.int64)
        batch, columns = dict[str, Any](triples=triples), triples.T.copy()
        if facts.times is not None:
            batch["times"] = facts.times.take(rows)
        if self._official:
            batch["official"] = np.ones(len(rows), bool)
        for side in self._sides:
            column = SIDES[side]
            query = columns[TAIL - column], columns[RELATION], batch.get("times")
            answers = columns[column]
            known = batch[f"{side}_known"] = self._filter.answers(data, column, *query, answers)
            if self._sampled:
                keys, sizes = 2 * rows + (column == TAIL), (len(data.entities), self._sampled)
                batch[f"{side}_candidates"] = draw_rivals(self.seed, keys, answers, known, *sizes)
            if self._by_type and data.types:
                batch[f"{side}_pool"] = data.types.ids[triples[:, column], None] == data.types.ids
            elif self._pools:
                batch[f"{side}_pool"] = pool_mask(
                    self._pools[column], triples[:, RELATION], len(data.entities)
                )
            if side in self._lists:
                batch[f"{side}_candidates"] = self._lists[side][rows].astype(np.int64)
        return {key: torch.from_numpy(value) for key, value in batch.items()}


class ListedQueries(LinkPredictionDataset):
    """Queries for a model that scores only the true answer and its candidates."""

    def _scores_per_query(self) -> int:
        return 1 + (self._sampled or max(self._lists[side].shape[1] for side in self._sides))


def default_batch_size(scores_per_query: int) -> int:
    return min(1024, max(1, 2**20 // scores_per_query))
