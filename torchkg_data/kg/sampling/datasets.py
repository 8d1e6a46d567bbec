"""The datasets that give each training triple once an epoch, with its negatives."""

from typing import Any

import numpy as np
from torch import from_numpy
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import flag, integer
from torchkg_data._runtime.options import unpacks_options
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.options import (
    CrossOptions,
    NormalOptions,
    SharedOptions,
)
from torchkg_data.kg.sampling.strategies.weighted import log_probabilities
from torchkg_data.kg.sampling.typed_chunks import TypedChunks
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher


class NormalSamplingDataset(SamplingDataset):
    """Batches of positives whose negatives each replace the head, the tail or the relation.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        split: The split whose triples are the positives. With "valid" or "test", no negative is in
            that split either, while degrees, pools and counts are still those of train.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3]])
        >>> batch = next(iter(NormalSamplingDataset(kg, 2, neg_ent=5, layout="grouped")))
        >>> batch["positives"].shape, batch["negatives"].shape
        (torch.Size([2, 3]), torch.Size([2, 5, 3]))
    """

    _sides = ()

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        split: str = "train",
        **options: Unpack[NormalOptions],
    ) -> None:
        super().__init__(kg, batch_size, split, **options)


class CrossSamplingDataset(SamplingDataset):
    """Batches whose negatives all replace the tail, or all the head, in turn.

    Step s of epoch e is a "tail_batch" when e + s is even, and a "head_batch" otherwise.

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        split: The split whose triples are the positives, as in `NormalSamplingDataset`.

    Examples:
        >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2], [2, 1, 3]])
        >>> [batch["mode"] for batch in CrossSamplingDataset(kg, 1)]
        ['tail_batch', 'head_batch', 'tail_batch']
    """

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        split: str = "train",
        **options: Unpack[CrossOptions],
    ) -> None:
        super().__init__(kg, batch_size, split, **options)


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

    Args:
        kg: The graph. An epoch holds each of its training triples once.
        batch_size: The number of positives in a batch, on each rank.
        chunk_size: The number of positives in a chunk. It must divide `batch_size`. An epoch's last
            chunk may be short, unless `drop_last` is set.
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

    @unpacks_options()
    def __init__(
        self,
        kg: KnowledgeGraph,
        batch_size: int,
        *,
        chunk_size: int,
        with_log_q: bool = False,
        split: str = "train",
        **options: Unpack[SharedOptions],
    ) -> None:
        chunk_size, pools = integer("chunk_size", chunk_size, 1), options["pools"]
        if pools is not None and not (isinstance(pools, str) and pools == "type"):
            problem = "a chunk has many relations, so its pools must be 'type' or None"
            raise ValueError(f"{problem}, not {pools!r}")
        super().__init__(kg, batch_size, split, chunk_size, layout="grouped", **options)
        self._declare_unless_off(with_log_q=flag("with_log_q", with_log_q))
        types = data_of(kg).types if pools else None
        if self.with_log_q:
            self._log_q = log_probabilities(types, data_of(kg).degrees(), self.degree_power)
            self._log_q += np.log(max(self.neg_ent, 1))
        if types:
            sizes, order = (self.batch_size, chunk_size), self.seed if self.shuffle else None
            chunks = TypedChunks(getattr(kg, self.split), types, *sizes, self.drop_last, order)
            self._deal_by(chunks, is_training=self.split == "train")

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = super()._make(key, prefetcher)
        if self.with_log_q:
            ids = batch["negatives"].numpy()
            ids = batch["entity_ids"].numpy().take(ids) if self.compact else ids
            batch["log_q"] = from_numpy(self._log_q.take(ids))
            # The shapes do not tell this size, since the last chunk may be short.
            batch["chunk_size"] = from_numpy(np.array(self.chunk_size, np.int64))
        return batch
