"""The datasets that give each training triple once an epoch, with its negatives."""

from typing import Any, Literal

from torch import from_numpy

from torchkg_data._arguments import choice, flag, integer
from torchkg_data.kg.batches import Mode
from torchkg_data.kg.graph import KnowledgeGraph, require_graph
from torchkg_data.kg.sampler import MAX_NEGATIVES, NegativeSampler, SamplerSettings
from torchkg_data.kg.triples import HEAD, TAIL
from torchkg_data.loading.dataset import BatchDataset, contract_options
from torchkg_data.loading.plan import Plan

Layout = Literal["flat", "grouped"]


class _SamplingDataset(BatchDataset[Any]):
    """What the two modes share. Batches are FlatBatch or GroupedBatch, by the layout."""

    neg_ent: int
    filtered: bool
    layout: Layout

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        neg_ent: int,
        filtered: bool,
        layout: Layout,
        **contract: Any,
    ) -> None:
        self.kg = require_graph(kg)
        super().__init__(len(kg.train), batch_size, **contract)
        self._declare(
            neg_ent=integer("neg_ent", neg_ent, 0, MAX_NEGATIVES),
            filtered=flag("filtered", filtered),
            layout=choice("layout", layout, ("flat", "grouped")),
        )

    def _prepare(self, progress: bool, **settings: Any) -> None:
        self._sampler = NegativeSampler(
            self.kg,
            SamplerSettings(
                neg_ent=self.neg_ent,
                filtered=self.filtered,
                seed=self.seed,
                order="shuffled" if self.shuffle else "in order",
                grouped=self.layout == "grouped",
                **settings,
            ),
            progress,
        )

    def _mode(self, epoch: int, step: int) -> Mode:
        return "normal"

    def _fingerprint(self) -> str:
        return self.kg._fingerprint()

    def _fill(self, plan: Plan, epoch: int, step: int) -> dict[str, Any]:
        first, count = plan.span(step)
        batch = self._sampler.sample(epoch, first, count, self._mode(epoch, step), plan.threads)
        for key, value in batch.items():
            if key != "mode":
                batch[key] = from_numpy(value)
        return batch


class NormalSamplingDataset(_SamplingDataset):
    """Positives with negatives that each replace the head or the tail, or the relation.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: Positives in a batch, on each rank.
        neg_ent: Negatives of each positive that replace an entity.
        neg_rel: Negatives of each positive that replace the relation. They come last.
        bernoulli: Replace the head with probability tph / (tph + hpt), from the relation's mean
            tails per head and heads per tail, rather than half the time.
        filtered: Draw uniformly from the replacements that give no training triple. Otherwise,
            from everything but the original.
        layout: "flat" for a `FlatBatch`, "grouped" for a `GroupedBatch`.
        threads: At most this many native threads; by default, this process's share of the cores.
        progress: Whether indexing a large graph shows a progress bar.

    The other options are those of every dataset: see docs/determinism.md.

    Example:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3]])
        >>> batch = next(iter(NormalSamplingDataset(kg, 2, neg_ent=5, layout="grouped")))
        >>> batch["positives"].shape, batch["negatives"].shape
        (torch.Size([2, 3]), torch.Size([2, 5, 3]))
    """

    neg_rel: int
    bernoulli: bool

    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        neg_ent: int = 1,
        neg_rel: int = 0,
        bernoulli: bool = False,
        filtered: bool = True,
        layout: Layout = "flat",
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        super().__init__(
            kg,
            batch_size,
            neg_ent=neg_ent,
            filtered=filtered,
            layout=layout,
            **contract_options(locals()),
        )
        self._declare(
            neg_rel=integer("neg_rel", neg_rel, 0, MAX_NEGATIVES),
            bernoulli=flag("bernoulli", bernoulli),
        )
        self._prepare(progress, neg_rel=self.neg_rel, bernoulli=self.bernoulli)


class CrossSamplingDataset(_SamplingDataset):
    """Batches whose negatives all replace the tail, or all the head, in turn.

    Step s of epoch e is a "tail_batch" when e + s is even, and a "head_batch" otherwise. The
    options are those of `NormalSamplingDataset`.

    Example:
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
        layout: Layout = "flat",
        shuffle: bool = True,
        threads: int | None = None,
        seed: int = 0,
        drop_last: bool = False,
        mark_repeats: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        progress: bool = True,
    ) -> None:
        super().__init__(
            kg,
            batch_size,
            neg_ent=neg_ent,
            filtered=filtered,
            layout=layout,
            **contract_options(locals()),
        )
        self._prepare(progress, sides=(TAIL, HEAD))

    def _mode(self, epoch: int, step: int) -> Mode:
        return "head_batch" if (epoch + step) % 2 else "tail_batch"
