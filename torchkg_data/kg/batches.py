"""The types of the sampling datasets' batches, for B positives with K negatives each."""

from typing import Literal, TypedDict

from torch import Tensor

Mode = Literal["normal", "head_batch", "tail_batch"]


class _Extras(TypedDict, total=False):
    repeated: Tensor  # bool [B], with mark_repeats=True


class FlatBatch(_Extras):
    """OpenKE's layout: the positives, then negative j of positive i at i + (j + 1) * B."""

    batch_h: Tensor  # int64 [B * (1 + K)]; [B] in a tail_batch
    batch_t: Tensor  # int64 [B * (1 + K)]; [B] in a head_batch
    batch_r: Tensor  # int64 [B * (1 + K)]; [B] in either
    batch_y: Tensor  # float32 [B * (1 + K)]: +1 or -1
    mode: Mode


class GroupedBatch(_Extras):
    """Each positive with its negatives."""

    positives: Tensor  # int64 [B, 3]
    negatives: Tensor  # int64 [B, K, 3] in normal mode, or the entities [B, K]
    mode: Mode
