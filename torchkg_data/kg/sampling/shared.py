"""The dataset whose positives share their negatives, chunk by chunk."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import from_numpy
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import unpacks_options
from torchkg_data._sampler import draw_listed
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.given_candidates import (
    by_chunk,
    checked_count,
    checked_lists,
    digest_of,
)
from torchkg_data.kg.sampling.options import (
    SharedOptions,
)
from torchkg_data.kg.sampling.strategies.weighted import log_probabilities
from torchkg_data.kg.sampling.typed_chunks import TypedChunks
from torchkg_data.kg.triples import ENTITIES
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher


class SharedSamplingDataset(SamplingDataset):
    """Batches in which each chunk of positives shares one set of candidates: see `SharedBatch`.

    The sides alternate as in `CrossSamplingDataset`. Four options have their own meaning here.

    - `neg_ent` is the number of candidates of each chunk.
    - `filtered` marks every training triple in `is_true`. If False, only the positive is marked.
    - `filter_by` gives more triples for `is_true` to mark.
    - `pools` can only be "type". A chunk's positives then have one type at each end, and its
      candidates have the replaced end's type. Each pair of types may leave a short chunk, which
      ends a batch, unless `drop_last` is set. If `drop_last` would leave a pair of types out of
      training altogether, that is a `DataError`.

    A chunk's candidates are any answers from `in_batch`, then `neg_hard` for each of its positives,
    and then `neg_ent` that are drawn. A place that a short chunk or list leaves empty is drawn too.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        chunk_size: The number of positives in a chunk. It must divide `batch_size`, which is its
            default. An epoch's last chunk may be short, unless `drop_last` is set.
        in_batch: With True, the answers of a chunk's positives are candidates. With "global", those
            of every rank's rows are, in rank order. `labels` [B] is then the place of each row's
            own answer, which `is_true` marks too.
        hard_negatives: Lists of entities, `{"head": [N, C], "tail": [N, C]}`, with a row for each
            triple of the split. -1 pads a list, as in the result of `predict`.
        neg_hard: The number of candidates that each positive draws from its list, anew each epoch.
        with_log_q: Add what `sampled_softmax` needs: `log_q` [chunks, K], the log of the number of
            times that each candidate is expected in its chunk, and `chunk_size`.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3], [3, 1, 0]])
        >>> batch = next(iter(SharedSamplingDataset(kg, 4, chunk_size=2, neg_ent=5)))
        >>> batch["negatives"].shape, batch["is_true"].shape
        (torch.Size([2, 5]), torch.Size([4, 5]))
    """

    with_log_q: bool
    in_batch: bool | str
    neg_hard: int

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        chunk_size: int | None = None,
        in_batch: bool | Literal["global"] = False,
        hard_negatives: Mapping[str, Any] | None = None,
        neg_hard: int = 0,
        with_log_q: bool = False,
        split: str = "train",
        **options: Unpack[SharedOptions],
    ) -> None:
        chunk_size = integer("batch_size", batch_size, 1) if chunk_size is None else chunk_size
        chunk_size, pools = integer("chunk_size", chunk_size, 1), options["pools"]
        in_batch = choice("in_batch", in_batch, (False, True, "global"))
        neg_hard = checked_count(neg_hard, hard_negatives)
        if with_log_q and (neg_hard or (in_batch and pools)):
            raise ValueError(
                "log_q has one value for all rows of a chunk, so it cannot correct for hard "
                "negatives, or for in_batch with pools. Leave out with_log_q"
            )
        if pools is not None and not (isinstance(pools, str) and pools == "type"):
            problem = "a chunk has many relations, so its pools must be 'type' or None"
            raise ValueError(f"{problem}, not {pools!r}")
        has_given = bool(in_batch or neg_hard)
        super().__init__(kg, batch_size, split, chunk_size, has_given, layout="grouped", **options)
        types, triples = data_of(kg).types if pools else None, getattr(kg, self.split)
        if has_given:
            data_of(kg).checked(self.split)
        self._lists = {}
        if neg_hard:
            self._lists = checked_lists(hard_negatives, triples, kg.num_entities, types)
        self._declare_unless_off(
            with_log_q=flag("with_log_q", with_log_q),
            in_batch=in_batch,
            neg_hard=neg_hard,
            hard_negatives=digest_of(self._lists) if neg_hard else None,
        )
        if self.with_log_q:
            self._log_q = log_probabilities(types, data_of(kg).degrees(), self.degree_power)
            self._log_q += 0 if in_batch else np.log(max(self.neg_ent, 1))
        if self.with_log_q and in_batch:
            count = kg.num_entities
            self._shares = {
                c: np.bincount(triples[:, c], None, count) / len(triples) for c in ENTITIES
            }
        if types:
            sizes, order = (self.batch_size, chunk_size), self.seed if self.shuffle else None
            chunks = TypedChunks(triples, types, *sizes, self.drop_last, order)
            self._deal_by(chunks, is_training=self.split == "train")

    def _rows_by_rank(self, key: BatchKey) -> list[Int64s]:
        """A batch is a function of its key, so each rank can work out the rows of the others."""
        ranks = range(key.plan.world_size)
        return [self._rows(key._replace(plan=key.plan._replace(rank=rank))) for rank in ranks]

    def _given_candidates(self, key: BatchKey) -> Int64s | None:
        if not (self.in_batch or self.neg_hard):
            return None
        rows, column, size = self._rows(key), self._side(key), self.chunk_size
        answers, chunks = getattr(self.kg, self.split)[:, column], -(-len(rows) // size)
        parts = [np.full((chunks, self.neg_ent), -1)]
        if self.neg_hard:
            drawn = draw_listed(
                self.seed, key.epoch, self._lists[column], rows, rows, self.neg_hard
            )
            parts.insert(0, by_chunk(drawn, size))
        if self.in_batch == "global":
            parts.insert(0, np.tile(answers[np.concatenate(self._rows_by_rank(key))], (chunks, 1)))
        elif self.in_batch:
            parts.insert(0, by_chunk(answers[rows], size))
        return np.concatenate(parts, 1, dtype=np.int64)

    def _expected(self, key: BatchKey, ids: Int64s) -> NDArray[np.float32]:
        """Return `log_q` for candidates of which some are answers, and the others are drawn."""
        given = self._given_candidates(key)
        assert given is not None
        answers = np.count_nonzero(given >= 0, 1)[:, None]
        counts = answers * self._shares[self._side(key)].take(ids)
        counts += (ids.shape[1] - answers) * np.exp(self._log_q.take(ids))
        return np.asarray(np.log(counts, dtype=np.float32))

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = super()._make(key, prefetcher)
        if self.in_batch:
            labels = np.arange(len(batch["positives"]), dtype=np.int64)
            if self.in_batch == "global":
                labels += sum(map(len, self._rows_by_rank(key)[: key.plan.rank]))
            else:
                labels %= self.chunk_size
            batch["labels"] = from_numpy(labels)
        if self.with_log_q:
            ids = batch["negatives"].numpy()
            ids = batch["entity_ids"].numpy().take(ids) if self.compact else ids
            batch["log_q"] = from_numpy(
                self._expected(key, ids) if self.in_batch else self._log_q.take(ids)
            )
            # The shapes do not tell this size, since the last chunk may be short.
            batch["chunk_size"] = from_numpy(np.array(self.chunk_size, np.int64))
        return batch
