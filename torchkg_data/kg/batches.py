"""The types of the graph datasets' batches, for B rows with K negatives each."""

from typing import Literal, TypedDict

from torch import Tensor

Mode = Literal["normal", "head_batch", "tail_batch"]


class _Extras(TypedDict, total=False):
    repeated: Tensor  # bool [B], with mark_repeats=True


class _Weights(_Extras, total=False):
    weights: Tensor  # float32 [B], with subsampling=True


class FlatBatch(_Weights):
    """OpenKE's layout: the positives, then negative j of positive i at i + (j + 1) * B."""

    batch_h: Tensor  # int64 [B * (1 + K)]; [B] in a tail_batch
    batch_t: Tensor  # int64 [B * (1 + K)]; [B] in a head_batch
    batch_r: Tensor  # int64 [B * (1 + K)]; [B] in either
    batch_y: Tensor  # float32 [B * (1 + K)]: +1 or -1
    mode: Mode


class GroupedBatch(_Weights):
    """Each positive with its negatives."""

    positives: Tensor  # int64 [B, 3]
    negatives: Tensor  # int64 [B, K, 3] in normal mode, or the entities [B, K]
    mode: Mode


class SharedBatch(_Weights):
    """Positive i has the candidates `negatives[i // chunk_size]`."""

    positives: Tensor  # int64 [B, 3]
    negatives: Tensor  # int64 [ceil(B / chunk_size), K]: entities
    is_true: Tensor  # bool [B, K]: where a candidate gives a true triple
    mode: Mode


class _Answers(_Extras, total=False):
    answers: Tensor  # int64 [2, M]: rows and their answers, unless dense=True
    labels: Tensor  # float32 [B, num_entities], with dense=True


class OneToManyBatch(_Answers):
    entities: Tensor  # int64 [B]
    relations: Tensor  # int64 [B]
    predicts_head: Tensor  # bool [B]


class _Candidates(_Extras, total=False):
    head_pool: Tensor  # bool [B, num_entities], with pools
    tail_pool: Tensor
    head_candidates: Tensor  # int64 [B, C], with candidates
    tail_candidates: Tensor


class LinkPredictionBatch(_Candidates):
    triples: Tensor  # int64 [B, 3]
    head_known: Tensor  # int64 [2, M]: rows, and their other true heads
    tail_known: Tensor
