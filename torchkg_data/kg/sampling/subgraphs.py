"""The dataset for graph networks: positives, negatives, and the neighbourhood of their entities."""

from typing import Any

from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice
from torchkg_data._runtime.options import options_of, unpacks_options
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.lookups import adds_inverses
from torchkg_data.kg.graph.mirror_leaks import mirrors_to_hide
from torchkg_data.kg.graph.neighbourhoods import Neighbourhoods, checked_fanouts
from torchkg_data.kg.inverses import came_from_with_inverses, forward, has_inverses, inverted
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.options import (
    SamplingOptions,
    SubgraphOptions,
)
from torchkg_data.kg.triples import ENTITIES
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher


class SubgraphDataset(SamplingDataset):
    """Compact, grouped cross batches with a subgraph around their entities: see `SubgraphBatch`.

    Every entity of the positives and of the negatives is a seed of `KnowledgeGraph.subgraph`.

    Args:
        kg: The graph. Only its training triples are ever edges.
        batch_size: The number of positives in a batch, on each rank.
        fanouts: For each hop, the most incoming edges that a node gets. -1 takes all.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
        >>> batch = next(iter(SubgraphDataset(kg, 1, fanouts=[-1, -1], shuffle=False)))
        >>> sorted(batch["edge_ids"].tolist())  # Edges 0 and 2 are the positive and its inverse.
        [1, 3]
    """

    hide: str | None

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
        data, fanouts = data_of(kg), checked_fanouts(fanouts)
        hide = choice("hide", options["hide"], ("auto", "triple", "pair", None))
        inverses = adds_inverses(data, options["inverses"], came_from_with_inverses(data))
        sampling = options_of(SamplingOptions, options)
        super().__init__(kg, batch_size, split, layout="grouped", compact=True, **sampling)
        self._mirrors = mirrors_to_hide(data) if hide == "auto" else None
        if hide == "auto" and not self._mirrors:  # The batches are the same, so the states are too.
            hide = "triple"
        self._declare(fanouts=fanouts, hide=hide, inverses=inverses)
        self._neighbourhoods = Neighbourhoods(list(fanouts), inverses, hide == "pair")
        # After with_inverses, a positive's inverse is another row of train, and must be hidden too.
        self._hides_twins = hide in ("auto", "triple") and has_inverses(data)
        for owner in ENTITIES:  # Forked workers then share the lists.
            data.adjacency("train", owner, progress=options["progress"])

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch, data = super()._make(key, prefetcher), data_of(self.kg)
        times = batch["times"].numpy() if "times" in batch else None
        facts, count = Facts(batch["positives"].numpy(), times), len(data.relations) // 2
        if self._mirrors:
            facts = forward(facts, count) if self._hides_twins else facts
            facts = concatenated([facts, self._mirrors.of(facts)[0]])
        if self._hides_twins:
            facts = forward(facts, count)
            facts = concatenated([facts, inverted(facts, count)])
        hidden = facts.triples if self.hide else None
        seeds, place = batch["entity_ids"].numpy(), (self.seed, key.epoch, key.span()[0])
        return batch | self._neighbourhoods.sample(
            data, seeds, place, key.plan.threads, hidden, facts.times
        )
