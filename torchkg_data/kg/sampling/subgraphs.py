"""The dataset for graph networks: positives, negatives, and the neighbourhood of their entities."""

from typing import Any, Literal

import numpy as np

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.lookups import adds_inverses
from torchkg_data.kg.graph.neighbourhoods import Neighbourhoods, checked_fanouts
from torchkg_data.kg.inverses import has_inverses
from torchkg_data.kg.sampling.base import SamplingDataset, SamplingOptions
from torchkg_data.kg.triples import ENTITIES, RELATION
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher


class SubgraphDataset(SamplingDataset):
    """Compact, grouped cross batches with a subgraph around their entities: see `SubgraphBatch`.

    Every entity of the positives and of the negatives is a seed of `KnowledgeGraph.subgraph`.
    `BatchDataset` explains the options that every dataset has, from `shuffle` to `world_size`.

    Args:
        kg: The graph. Only its training triples are ever edges.
        batch_size: The number of positives in a batch, on each rank.
        fanouts: For each hop, the most incoming edges that a node gets. -1 takes all.
        neg_ent: The number of negatives of each positive.
        hide: The edges to leave out before the draw. "triple" hides the batch's positives and their
            inverses, "pair" every edge between a positive's two entities, and None nothing.
        inverses: Add an edge of type r + num_relations from each tail to its head.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.
        filtered: Never draw a training triple. If False, only the positive itself is avoided.
        filter_by: More triples that no negative may be, as in `NormalSamplingDataset`.
        degree_power: Draw each negative in proportion to its degree in train, raised to this power.
        pools: "type", "train" or a path limits the negatives, as in `NormalSamplingDataset`.
        subsampling: Add `weights` [B], as in `NormalSamplingDataset`.
        with_index: Add `index` [B]: each positive's row in its split.
        progress: Show a progress bar while a large graph is indexed.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
        >>> batch = next(iter(SubgraphDataset(kg, 1, fanouts=[-1, -1], shuffle=False)))
        >>> sorted(batch["edge_ids"].tolist())  # Edges 0 and 2 are the positive and its inverse.
        [1, 3]
    """

    hide: str | None

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        fanouts: list[int] | tuple[int, ...],
        neg_ent: int = 1,
        hide: Literal["triple", "pair"] | None = "triple",
        inverses: bool = True,
        split: str = "train",
        filtered: bool = True,
        filter_by: Any = None,
        degree_power: float = 0.0,
        pools: PathLike | None = None,
        subsampling: bool = False,
        with_index: bool = False,
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        data, fanouts = data_of(kg), checked_fanouts(fanouts)
        hide = choice("hide", hide, ("triple", "pair", None))
        inverses = adds_inverses(data, inverses)
        common = BatchOptions(
            batch_size, shuffle, seed, drop_last, mark_repeats, rank, world_size, threads
        )
        options = SamplingOptions(
            neg_ent=neg_ent,
            filtered=filtered,
            filter_by=filter_by,
            degree_power=degree_power,
            subsampling=subsampling,
            compact=True,
            with_index=with_index,
            progress=progress,
            pools=pools,
            split=split,
        )
        super().__init__(kg, common, options)
        self._declare(fanouts=fanouts, hide=hide, inverses=inverses)
        self._neighbourhoods = Neighbourhoods(list(fanouts), inverses, hide == "pair")
        # After with_inverses, a positive's inverse is another row of train, and must be hidden too.
        self._hides_twins = hide == "triple" and has_inverses(data)
        for owner in ENTITIES:  # Forked workers then share the lists.
            data.adjacency("train", owner, progress=progress)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch, data = super()._make(key, prefetcher), data_of(self.kg)
        hidden = batch["positives"].numpy() if self.hide else None
        times = batch["times"].numpy() if "times" in batch else None
        if self._hides_twins and hidden is not None:
            twins, count = hidden[:, ::-1].copy(), len(data.relations)
            twins[:, RELATION] = (twins[:, RELATION] + count // 2) % count
            hidden, times = np.vstack([hidden, twins]), None if times is None else np.tile(times, 2)
        seeds, place = batch["entity_ids"].numpy(), (self.seed, key.epoch, key.span()[0])
        return batch | self._neighbourhoods.sample(
            data, seeds, place, key.plan.threads, hidden, times
        )
