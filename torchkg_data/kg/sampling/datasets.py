"""The datasets that give each training triple once an epoch, with its negatives."""

from typing_extensions import Unpack

from torchkg_data._runtime.options import unpacks_options
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.sampling.base import SamplingDataset
from torchkg_data.kg.sampling.options import (
    CrossOptions,
    NormalOptions,
)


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
