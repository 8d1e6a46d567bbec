"""The base of the sampling datasets, which checks their options and drives the native sampler."""

from typing import TYPE_CHECKING, Any

import numpy as np
from torch import from_numpy
from torch.utils.data import get_worker_info
from typing_extensions import Self, Unpack

from torchkg_data._runtime.arguments import choice, flag, integer, number
from torchkg_data._runtime.options import options_of, unpacks_options
from torchkg_data._sampler import LAYOUTS, STRATEGIES, Run
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import checked_split
from torchkg_data.kg.index.answer_table import SIDES, Int64s
from torchkg_data.kg.sampling import negative_sampler
from torchkg_data.kg.sampling.also_true import at_times_of, facts_to_avoid, joined
from torchkg_data.kg.sampling.dealing import DealtDataset
from torchkg_data.kg.sampling.held_out import HeldOut, answers_in_train, as_train
from torchkg_data.kg.sampling.options import (
    NormalOptions,
)
from torchkg_data.kg.sampling.pools import find_pools
from torchkg_data.kg.triples import ENTITIES, HEAD, RELATION, TAIL
from torchkg_data.loading.options import ThreadedOptions
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.loading.transport.lending import allocator

if TYPE_CHECKING:
    from torchkg_data._sampler import Sampling

_MODES = {HEAD: "head_batch", TAIL: "tail_batch"}
# Sharing a small batch among threads costs as much as it saves, so one job makes a run of such
# batches. Work is counted in negatives, as in batch_filler.hpp.
_RUN_LENGTH, _SMALL_WORK, _POSITIVE_COST = 8, 1 << 15, 16


class SamplingDataset(DealtDataset[Any]):
    """Checks the options of a sampling dataset, and has the native sampler make its batches."""

    neg_ent: int
    neg_rel: int
    bernoulli: bool
    filtered: bool
    layout: str
    degree_power: float
    subsampling: bool
    chunk_size: int
    strategy: str | None
    compact: bool
    with_index: bool
    split: str
    _sides: tuple[int, ...] = (TAIL, HEAD)

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        split: str,
        chunk_size: int = 0,
        has_given: bool = False,
        **options: Unpack[NormalOptions],
    ) -> None:
        self.kg, data, progress = kg, data_of(kg), options["progress"]
        data.require_int32()
        split = checked_split(data, split)
        super().__init__(
            len(data.splits[split]), batch_size, **options_of(ThreadedOptions, options)
        )
        self._declare(
            neg_ent=integer("neg_ent", options["neg_ent"], 0, negative_sampler.MAX_NEGATIVES),
            neg_rel=integer("neg_rel", options["neg_rel"], 0, negative_sampler.MAX_NEGATIVES),
            bernoulli=flag("bernoulli", options["bernoulli"]),
            filtered=flag("filtered", options["filtered"]),
            layout=choice(
                "layout", options["layout"], [name for name in LAYOUTS if name != "shared"]
            ),
        )
        self._declare_unless_off(
            degree_power=number("degree_power", options["degree_power"], -10, 10),
            subsampling=flag("subsampling", options["subsampling"]),
            chunk_size=chunk_size,
            strategy=choice("strategy", options["strategy"], (None, *STRATEGIES)),
            compact=flag("compact", options["compact"]),
            with_index=flag("with_index", options["with_index"]),
        )
        if chunk_size and self.batch_size % chunk_size:
            raise ValueError(f"chunk_size {chunk_size} must divide batch_size {self.batch_size}")
        avoided = facts_to_avoid(data, options["filter_by"])
        if (avoided.facts or avoided.timeless) and not self.filtered:
            raise ValueError("filter_by has no effect with filtered=False")
        pools = None
        if options["pools"] is not None:
            pools = find_pools(kg, options["pools"], data.splits[split], progress, to_train=True)
        self._declare_unless_off(
            pools=pools and pools.digest, filter_by=", ".join(avoided.digests()) or None
        )
        parts = [avoided.facts]
        if avoided.timeless:
            columns = (*ENTITIES, RELATION) if self.neg_rel else ENTITIES
            parts.append(at_times_of(data.checked().facts(split), avoided.timeless, columns))
        self.split = split
        self._held_out: HeldOut | None = None
        if split != "train":
            self._declare(split=split)
            self._held_out = as_train(data, split)
            if self.filtered:
                parts.insert(0, facts_to_avoid(data, ("train", split)).facts)
        also_true = joined(parts)
        settings = negative_sampler.SamplerSettings(
            neg_ent=self.neg_ent or int(has_given),  # Given candidates need the mask too.
            neg_rel=self.neg_rel,
            bernoulli=self.bernoulli,
            filtered=self.filtered,
            seed=self.seed,
            order="shuffled" if self.shuffle else "in order",
            layout="shared" if chunk_size else self.layout,
            strategy=self.strategy,
            sides=self._sides,
            chunk_size=chunk_size,
            degree_power=self.degree_power,
            pools=pools.tables if pools else None,
            by_type=bool(pools and pools.by_type),
            also_true=also_true.triples if also_true else None,
            also_true_times=also_true.times if also_true else None,
            compact=self.compact,
            with_index=self.with_index,
        )
        positives = self._held_out.graph if self._held_out else kg
        self._sampler = negative_sampler.NegativeSampler(positives, settings, progress, kg)
        if self.subsampling and self._held_out:
            self._weights = (1 / np.sqrt(answers_in_train(data, split) + 6.0)).astype(np.float32)
        elif self.subsampling:
            index = data.index(ENTITIES, progress=progress)
            counts = index.answer_counts(HEAD) + 6.0 + index.answer_counts(TAIL)
            self._weights = (1 / np.sqrt(counts)).astype(np.float32)

    def _variant(self, **changes: Any) -> Self:
        return super()._variant(**{k: v for k, v in changes.items() if k != "shuffle"})

    def _declare_unless_off(self, **settings: Any) -> None:
        """Declare settings, but keep those that are off out of the state and the repr."""
        self.__dict__.update(settings)
        self._declare(**{name: value for name, value in settings.items() if value})

    @property
    def num_fallbacks(self) -> dict[str, int]:
        """For "head" and "tail", the number of triples whose pool has no legal member."""
        tables = self._sampler.tables if "pools" in self._settings else {}
        return {side: tables[c].fallbacks if tables else 0 for side, c in SIDES.items()}

    def fingerprint(self) -> str:
        splits = dict.fromkeys([self.split, "train"])
        return "; ".join(map(data_of(self.kg).fingerprint, splits))

    def _prepare(self, key: BatchKey, threads: int | None = None) -> "Sampling":
        (first, count), chosen = key.span(), None
        if self._held_out or self._dealer is not None:
            rows = self._rows(key)
            chosen = self._held_out.rows.take(rows) if self._held_out else rows.astype(np.uint32)
            first, count = first * (1 if self._dealer is None else self.batch_size), len(rows)
        mode = _MODES[self._side(key)] if self._sides else "normal"
        given, threads = self._given_candidates(key), threads or key.plan.threads
        return self._sampler.prepare(
            key.epoch, first, count, mode, threads, chosen, allocator(), given
        )

    def _prepare_run(self, key: BatchKey) -> Run:
        return Run([(own, self._prepare(own, 1)) for own in key.run(_RUN_LENGTH)], key.plan.threads)

    def _finished(self, key: BatchKey, prefetcher: Prefetcher) -> "Sampling":
        work = self.batch_size * (self.neg_ent + self.neg_rel + _POSITIVE_COST)
        is_small = work <= _SMALL_WORK and not self.chunk_size and self._dealer is None
        # In a worker, a run would hold more segments of shared memory than are used again.
        if not is_small or key.plan.threads == 1 or get_worker_info() is not None:
            return prefetcher.finish(self._prepare, key, key.to_prefetch())
        run = prefetcher.finish(self._prepare_run, key, key.to_prefetch(_RUN_LENGTH))
        (_, job), *later = run.jobs
        prefetcher.ready = dict(later)
        return job

    def _side(self, key: BatchKey) -> int:
        return self._sides[(key.epoch + key.step) % len(self._sides)]

    def _given_candidates(self, key: BatchKey) -> Int64s | None:
        """Return each chunk's candidates, with -1 where one is to be drawn."""
        return None

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = (prefetcher.ready.pop(key, None) or self._finished(key, prefetcher)).tensors()
        if self.subsampling:
            batch["weights"] = from_numpy(self._weights.take(self._rows(key)))
        if self._held_out and self.with_index:
            batch["index"] = from_numpy(self._rows(key))
        return batch
