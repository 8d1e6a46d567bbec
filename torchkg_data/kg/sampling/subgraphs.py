"""The dataset for graph networks: positives, negatives, and the neighbourhood of their entities."""

from typing import Any

import numpy as np
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, integer
from torchkg_data._runtime.options import options_of, unpacks_options
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.dates import times_of
from torchkg_data.kg.graph.lookups import adds_inverses, rows_between
from torchkg_data.kg.graph.mirror_leaks import mirrors_to_hide
from torchkg_data.kg.graph.neighbourhoods import Neighbourhoods, checked_fanouts, whole_train
from torchkg_data.kg.graph.past import Past
from torchkg_data.kg.index.adjacency import reporting_damage
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.index.time_order import moments_of
from torchkg_data.kg.inverses import forward, has_inverses, inverted
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.options import SamplingOptions, SubgraphOptions
from torchkg_data.kg.sampling.time_batches import TimeBatches
from torchkg_data.kg.triples import HEAD, SPLITS, TAIL
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher

Place = tuple[int, int, int]  # The seed, the epoch, and the position of a batch in that epoch.


class SubgraphDataset(SamplingDataset):
    """Compact, grouped cross batches with a subgraph around their entities: see `SubgraphBatch`.

    Every entity of the positives and of the negatives is a seed of `KnowledgeGraph.subgraph`. On a
    graph with times, a batch's positives share one time, and its edges are all earlier.

    Args:
        kg: The graph. Only its training triples are edges, except in the past of a held-out split.
        batch_size: The number of positives in a batch, on each rank. Each time of a dated graph
            may leave a short batch.
        fanouts: For each hop, the most incoming edges that a node gets. -1 takes all.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`. Its past
            has the earlier facts of this split, and of the splits before it.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
        >>> batch = next(iter(SubgraphDataset(kg, 1, fanouts=[-1, -1], shuffle=False)))
        >>> sorted(batch["edge_ids"].tolist())  # Edges 0 and 2 are the positive and its inverse.
        [1, 3]
    """

    hide: str | None
    inverses: bool
    history: str
    window: int | None

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        fanouts: list[int] | tuple[int, ...],
        split: str = "train",
        **options: Unpack[SubgraphOptions],
    ) -> None:
        data, fanouts, progress = data_of(kg), checked_fanouts(fanouts), options["progress"]
        hide = choice("hide", options["hide"], ("auto", "triple", "pair", None))
        inverses, window = adds_inverses(data, options["inverses"]), options["window"]
        self.history = choice("history", options["history"], ("past", "all"))
        if window is not None and len(times_of(data, "window")) and self.history == "all":
            raise ValueError("window limits the past, so it has no effect with history='all'")
        sampling = options_of(SamplingOptions, options)
        super().__init__(kg, batch_size, split, layout="grouped", compact=True, **sampling)
        shows_past = data.times is not None and self.history == "past"
        self._mirrors = mirrors_to_hide(data) if hide == "auto" and not shows_past else None
        if hide == "auto" and not self._mirrors:  # The batches are the same, so the states are too.
            hide = "triple"
        self._declare(fanouts=fanouts, hide=hide, inverses=inverses)
        self._declare_unless_off(window=None if window is None else integer("window", window, 1))
        self._neighbourhoods = Neighbourhoods(list(fanouts), hide == "pair")
        if shows_past:
            self._show_past(progress)
        else:
            # After with_inverses, a positive's inverse is another row of train, to be hidden too.
            self._hides_twins = hide in ("auto", "triple") and has_inverses(data)
            whole_train(data, inverses, progress=progress)  # Forked workers then share the lists.

    def _show_past(self, progress: bool) -> None:
        data, order = data_of(self.kg), self.seed if self.shuffle else None
        self._declare(history="past")
        batches = TimeBatches(self.kg, self.split, self.batch_size, self.drop_last, order)
        self._deal_by(batches, is_training=self.split == "train")
        past = self._past(0)
        past.message_graph(self.inverses, progress=progress)  # Forked workers then share the lists.
        for part in past.parts() if self.hide == "pair" else ():
            whole_train(part, self.inverses, progress=progress)
        self._held_out_ids = None
        if held_out := past.held_out():
            count = len(data.splits["valid"]) + len(data.splits["test"])
            self._held_out_ids = np.concatenate([held_out[1], held_out[1] + count])

    def _past(self, time: int) -> Past:
        splits = SPLITS[: SPLITS.index(self.split) + 1]
        return Past(data_of(self.kg), splits, 0, time).before(time, self.window)

    def fingerprint(self) -> str:
        sees_valid = self._dealer is not None and self.split == "test"
        return super().fingerprint() + f"; {data_of(self.kg).fingerprint('valid')}" * sees_valid

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = super()._make(key, prefetcher)
        times = batch["times"].numpy() if "times" in batch else None
        positives, seeds = Facts(batch["positives"].numpy(), times), batch["entity_ids"].numpy()
        sample = self._of_train if self._dealer is None else self._of_past
        place = (self.seed, key.epoch, key.span()[0])
        return batch | sample(positives, seeds, place, key.plan.threads)

    def _of_train(self, facts: Facts, seeds: Int64s, place: Place, threads: int) -> dict[str, Any]:
        data = data_of(self.kg)
        count = len(data.relations) // 2
        if self._mirrors:
            facts = forward(facts, count) if self._hides_twins else facts
            facts = concatenated([facts, self._mirrors.of(facts)[0]])
        if self._hides_twins:
            facts = forward(facts, count)
            facts = concatenated([facts, inverted(facts, count)])
        graph, hidden = whole_train(data, self.inverses), facts.triples if self.hide else None
        return self._neighbourhoods.sample(graph, seeds, place, threads, hidden, facts.times)

    def _of_past(self, facts: Facts, seeds: Int64s, place: Place, threads: int) -> dict[str, Any]:
        assert facts.times is not None
        past = self._past(int(facts.times[0]))
        hidden = _between(past, seeds, facts) if self.hide == "pair" else None
        graph = past.message_graph(self.inverses)
        found = self._neighbourhoods.sample(graph, seeds, place, threads, hidden)
        if self._held_out_ids is not None:
            ids, of_train = found["edge_ids"].numpy(), len(self.kg.train) * (1 + self.inverses)
            later = np.flatnonzero(ids >= of_train)
            ids[later] = self._held_out_ids.take(ids[later] - of_train) + of_train
        return found


@reporting_damage()
def _between(past: Past, seeds: Int64s, positives: Facts) -> Int64s:
    """List the facts that join a positive's entities, as subgraphs/hiding.hpp takes them."""
    found = []
    for number, part in enumerate(past.parts()):
        rows = rows_between(
            part, seeds[positives.triples[:, HEAD]], seeds[positives.triples[:, TAIL]]
        )
        ends = seeds.searchsorted(part.train[rows, ::2])
        moments = moments_of(rows, part.time_ids["train"][rows])
        found.append(np.column_stack([ends, np.full(len(rows), number), moments]))
    return np.concatenate(found)
