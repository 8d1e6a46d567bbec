"""The datasets that give each training triple once an epoch, with its negatives."""

from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from torch import full

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import integer
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.sampling.base import SamplingDataset, SamplingOptions
from torchkg_data.kg.sampling.typed_chunks import TypedChunks
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.plan import BatchKey, Plan
from torchkg_data.loading.prefetching import Prefetcher

if TYPE_CHECKING:
    from torchkg_data._sampler import Sampling


class NormalSamplingDataset(SamplingDataset):
    """Batches of positives whose negatives each replace the head, the tail or the relation.

    `BatchDataset` explains the options that every dataset has, from `shuffle` to `world_size`.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        neg_ent: The number of each positive's negatives that replace an entity.
        neg_rel: The number of each positive's negatives that replace the relation. They come last.
        bernoulli: Replace the head with probability tph / (tph + hpt) instead of 1 / 2. These are
            the relation's mean tails per head and mean heads per tail.
        filtered: Never draw a training triple. If False, only the positive itself is avoided.
        layout: "flat" for a `FlatBatch`, or "grouped" for a `GroupedBatch`.
        filter_by: More triples that no negative may be: "valid", ("valid", "test"), or [N, 3] ids.
            On a graph with times, ids are [N, 4].
        degree_power: Draw each entity in proportion to its degree in train, raised to this power.
        pools: "type" draws among the entities of the replaced one's type. "train" draws among those
            that train has on that side of the relation. The path of OpenKE's type_constrain.txt
            does the like, but leaks the test triples. A triple whose pool has no legal member draws
            from all entities, and is counted in `num_fallbacks`.
        strategy: "uniform", "pooled" or "weighted". By default `pools` and `degree_power` decide.
        subsampling: Add `weights` [B]: 1 / sqrt(n(h, r) + n(r, t) + 6), from the counts in train.
        compact: Add `entity_ids` [U]: each entity of the batch once, in ascending order. Every
            other entity id in the batch is then a position in `entity_ids`.
        with_index: Add `index` [B]: each positive's row in its split.
        split: The split whose triples are the positives. With "valid" or "test", no negative is in
            that split either, while degrees, pools and counts are still those of train.
        progress: Show a progress bar while a large graph is indexed.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3]])
        >>> batch = next(iter(NormalSamplingDataset(kg, 2, neg_ent=5, layout="grouped")))
        >>> batch["positives"].shape, batch["negatives"].shape
        (torch.Size([2, 3]), torch.Size([2, 5, 3]))
    """

    _sides = ()

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        neg_ent: int = 1,
        neg_rel: int = 0,
        bernoulli: bool = False,
        filtered: bool = True,
        layout: str = "flat",
        filter_by: Any = None,
        degree_power: float = 0.0,
        pools: PathLike | None = None,
        strategy: str | None = None,
        subsampling: bool = False,
        compact: bool = False,
        with_index: bool = False,
        split: str = "train",
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        common = BatchOptions(
            batch_size, shuffle, seed, drop_last, mark_repeats, rank, world_size, threads
        )
        options = SamplingOptions(
            neg_ent=neg_ent,
            filtered=filtered,
            filter_by=filter_by,
            degree_power=degree_power,
            subsampling=subsampling,
            compact=compact,
            with_index=with_index,
            progress=progress,
            layout=layout,
            pools=pools,
            strategy=strategy,
            neg_rel=neg_rel,
            bernoulli=bernoulli,
            split=split,
        )
        super().__init__(kg, common, options)


class CrossSamplingDataset(SamplingDataset):
    """Batches whose negatives all replace the tail, or all the head, in turn.

    Step s of epoch e is a "tail_batch" when e + s is even, and a "head_batch" otherwise.
    `BatchDataset` explains the options that every dataset has, from `shuffle` to `world_size`.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        neg_ent: The number of negatives of each positive.
        filtered: Never draw a training triple. If False, only the positive itself is avoided.
        layout: "flat" for a `FlatBatch`, or "grouped" for a `GroupedBatch`.
        filter_by: More triples that no negative may be: "valid", ("valid", "test"), or [N, 3] ids.
            On a graph with times, ids are [N, 4].
        degree_power: Draw each entity in proportion to its degree in train, raised to this power.
        pools: "type", "train" or a path limits the entities, as in `NormalSamplingDataset`.
        strategy: "uniform", "pooled" or "weighted". By default `pools` and `degree_power` decide.
        subsampling: Add `weights` [B]: 1 / sqrt(n(h, r) + n(r, t) + 6), from the counts in train.
        compact: Add `entity_ids` [U]: each entity of the batch once, in ascending order. Every
            other entity id in the batch is then a position in `entity_ids`.
        with_index: Add `index` [B]: each positive's row in its split.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.
        progress: Show a progress bar while a large graph is indexed.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3]])
        >>> [batch["mode"] for batch in CrossSamplingDataset(kg, 1)]
        ['tail_batch', 'head_batch', 'tail_batch']
    """

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        neg_ent: int = 1,
        filtered: bool = True,
        layout: str = "flat",
        filter_by: Any = None,
        degree_power: float = 0.0,
        pools: PathLike | None = None,
        strategy: str | None = None,
        subsampling: bool = False,
        compact: bool = False,
        with_index: bool = False,
        split: str = "train",
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        common = BatchOptions(
            batch_size, shuffle, seed, drop_last, mark_repeats, rank, world_size, threads
        )
        options = SamplingOptions(
            neg_ent,
            filtered,
            filter_by,
            degree_power,
            subsampling,
            compact,
            with_index,
            progress,
            layout,
            pools,
            strategy,
            split=split,
        )
        super().__init__(kg, common, options)


class SharedSamplingDataset(SamplingDataset):
    """Batches in which each chunk of positives shares one set of candidates: see `SharedBatch`.

    The sides alternate as in `CrossSamplingDataset`.
    `BatchDataset` explains the options that every dataset has, from `shuffle` to `world_size`.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        chunk_size: The number of positives in a chunk. It must divide `batch_size`. An epoch's last
            chunk may be short, unless `drop_last` is set.
        neg_ent: The number of candidates of each chunk.
        filtered: Mark every training triple in `is_true`. If False, mark only the positive itself.
        filter_by: More triples for `is_true` to mark: "valid", ("valid", "test"), or [N, 3] ids.
            On a graph with times, ids are [N, 4].
        degree_power: Draw each entity in proportion to its degree in train, raised to this power.
        pools: With "type", a chunk's positives have one type at each end, and its candidates have
            the replaced end's type. Each pair of types may then leave a short chunk, which ends a
            batch, unless `drop_last` is set.
        subsampling: Add `weights` [B]: 1 / sqrt(n(h, r) + n(r, t) + 6), from the counts in train.
        compact: Add `entity_ids` [U]: each entity of the batch once, in ascending order. Every
            other entity id in the batch is then a position in `entity_ids`.
        with_index: Add `index` [B]: each positive's row in its split.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.
        progress: Show a progress bar while a large graph is indexed.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3], [3, 1, 0]])
        >>> batch = next(iter(SharedSamplingDataset(kg, 4, chunk_size=2, neg_ent=5)))
        >>> batch["negatives"].shape, batch["is_true"].shape
        (torch.Size([2, 5]), torch.Size([4, 5]))
    """

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        chunk_size: int,
        neg_ent: int = 1,
        filtered: bool = True,
        filter_by: Any = None,
        degree_power: float = 0.0,
        pools: str | None = None,
        subsampling: bool = False,
        compact: bool = False,
        with_index: bool = False,
        split: str = "train",
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        chunk_size = integer("chunk_size", chunk_size, 1)
        if pools is not None and not (isinstance(pools, str) and pools == "type"):
            problem = "a chunk has many relations, so its pools must be 'type' or None"
            raise ValueError(f"{problem}, not {pools!r}")
        common = BatchOptions(
            batch_size, shuffle, seed, drop_last, mark_repeats, rank, world_size, threads
        )
        options = SamplingOptions(
            neg_ent,
            filtered,
            filter_by,
            degree_power,
            subsampling,
            compact,
            with_index,
            progress,
            pools=pools,
            chunk_size=chunk_size,
            split=split,
        )
        super().__init__(kg, common, options)
        self._chunks: TypedChunks | None = None
        if pools and (types := data_of(kg).types):
            sizes, order = (self.batch_size, chunk_size), self.seed if self.shuffle else None
            self._chunks = TypedChunks(
                getattr(kg, self.split), types, *sizes, self.drop_last, order
            )

    def _plan(self) -> Plan:
        plan = super()._plan()
        # Batches of typed chunks differ in length, so the ranks are dealt whole batches.
        return plan if self._chunks is None else plan._replace(size=len(self._chunks), batch_size=1)

    def _identity(self) -> dict[str, Any]:
        own = {} if self._chunks is None else {"batch_size": self.batch_size}
        return super()._identity() | own

    def _rows(self, key: BatchKey) -> NDArray[Any]:
        if self._chunks is None:
            return super()._rows(key)
        return self._chunks.rows(key.epoch, key.span()[0])

    def _prepare(self, key: BatchKey) -> "Sampling":
        if self._chunks is None:
            return super()._prepare(key)
        rows = self._rows(key)
        return self._prepare_rows(key, key.span()[0] * self.batch_size, len(rows), rows)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = super()._make(key, prefetcher)
        if self._chunks is not None and self.mark_repeats:
            batch["repeated"] = full([len(batch["positives"])], key.span()[0] >= key.plan.size)
        return batch
