"""The types of the graph datasets' batches, which have B rows with K negatives each."""

from typing import Literal, TypedDict

from torch import Tensor

Mode = Literal["normal", "head_batch", "tail_batch"]


class _CommonKeys(TypedDict, total=False):
    times: Tensor  # int64 [B], on a graph with times: each row's position in kg.times
    repeated: Tensor  # bool [B], with mark_repeats=True


class _PositiveKeys(_CommonKeys, total=False):
    weights: Tensor  # float32 [B], with subsampling=True
    index: Tensor  # int64 [B], with with_index=True: each positive's row in its split


class _SamplingKeys(_PositiveKeys, total=False):
    entity_ids: Tensor  # int64 [U], with compact=True: the other entity ids are positions in it


class FlatBatch(_SamplingKeys):
    """OpenKE's layout. The positives come first. Negative j of positive i is at i + (j + 1) * B."""

    batch_h: Tensor  # int64 [B * (1 + K)]; [B] in a tail_batch
    batch_t: Tensor  # int64 [B * (1 + K)]; [B] in a head_batch
    batch_r: Tensor  # int64 [B * (1 + K)]; [B] in a head_batch or a tail_batch
    batch_y: Tensor  # float32 [B * (1 + K)]: +1 or -1
    mode: Mode


class GroupedBatch(_SamplingKeys):
    """Row i of `negatives` holds the negatives of positive i."""

    positives: Tensor  # int64 [B, 3]
    negatives: Tensor  # int64: triples [B, K, 3] in normal mode, otherwise entities [B, K]
    mode: Mode


class _CorrectionKeys(_SamplingKeys, total=False):
    log_q: Tensor  # float32 [chunks, K], with with_log_q=True: the log of each expected count
    labels: Tensor  # int64 [B], with in_batch: the place of each row's answer among its candidates
    chunk_size: Tensor  # int64 [], with with_log_q=True


class SharedBatch(_CorrectionKeys):
    """Positive i has the candidates `negatives[i // chunk_size]`."""

    positives: Tensor  # int64 [B, 3]
    negatives: Tensor  # int64 [ceil(B / chunk_size), K]: entities
    is_true: Tensor  # bool [B, K]: whether the candidate gives a true triple
    mode: Mode


class _EdgeKeys(TypedDict, total=False):
    edge_times: Tensor  # int64 [E], in the past of a dated graph: positions in kg.times


class Subgraph(_EdgeKeys):
    """Messages flow from `edge_index[0]` to `edge_index[1]`, as in PyTorch Geometric."""

    entity_ids: Tensor  # int64 [U]: each node's entity. The seeds come first
    edge_index: Tensor  # int64 [2, E]: positions in entity_ids
    edge_type: Tensor  # int64 [E]: the relation, plus num_relations for an inverse edge
    edge_ids: Tensor  # int64 [E]: positions in kg.edges(). Held-out facts of a past follow those


class SubgraphBatch(Subgraph, _PositiveKeys):
    """A compact, grouped cross batch. Its own entities are the seeds, in ascending order."""

    positives: Tensor  # int64 [B, 3], whose heads and tails are positions in entity_ids
    negatives: Tensor  # int64 [B, K]: positions in entity_ids
    mode: Mode


class _AnswerKeys(_CommonKeys, total=False):
    answers: Tensor  # int64 [2, M]: pairs of (row, answer), unless dense=True
    labels: Tensor  # float32 [B, num_entities], with dense=True


class OneToManyBatch(_AnswerKeys):
    """Each row is an (entity, relation) query with all its answers in train."""

    entities: Tensor  # int64 [B]
    relations: Tensor  # int64 [B]
    predicts_head: Tensor  # bool [B]


class _SideKeys(_CommonKeys, total=False):
    head_known: Tensor  # int64 [2, M]: pairs of (row, another true head), unless side="tail"
    tail_known: Tensor
    head_pool: Tensor  # bool [B, num_entities], with pools
    tail_pool: Tensor
    head_candidates: Tensor  # int64 [B, C], with candidates
    tail_candidates: Tensor
    official: Tensor  # bool [B], with candidates="official": every candidate is a rival


class LinkPredictionBatch(_SideKeys):
    """Each row is a held-out triple, with the other true answers that ranking must ignore."""

    triples: Tensor  # int64 [B, 3]
