"""The softmax loss over shared negatives, for queries that any PyTorch code has computed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from torchkg_data.embeddings import _step


def sampled_softmax(
    queries: Tensor, rows: Tensor, batch: Mapping[str, Any], weights: Tensor | None = None
) -> Tensor:
    """Return the mean cross-entropy of each query's answer against its chunk's candidates.

    A score is the dot product of a query and a row. A candidate that `is_true` marks is left out.
    The others have `log_q` subtracted, so that their sum estimates the sum over all entities.
    For float32 on the CPU, one native call computes the loss and both gradients.

    Args:
        queries: [B, D]. They ask for tails in a "tail_batch", and for heads in a "head_batch".
        rows: [U, D], the vectors of `batch["entity_ids"]`. If the batch is not compact, these are
            the vectors of all entities.
        batch: A batch of `SharedSamplingDataset` with `with_log_q=True`.
        weights: [B], each query's weight in the mean. The default is the batch's `weights`, if any.

    Examples:
        >>> import torchkg_data as tkd
        >>> kg = tkd.KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
        >>> dataset = tkd.SharedSamplingDataset(kg, 2, chunk_size=2, neg_ent=999, with_log_q=True)
        >>> loss = sampled_softmax(torch.zeros(2, 8), torch.zeros(3, 8), next(iter(dataset)))
        >>> round(loss.exp().item())  # Each of the three entities is as likely as the others.
        3
    """
    _check_shapes(queries, rows, batch)
    weights = batch.get("weights") if weights is None else torch.as_tensor(weights)
    if weights is not None:
        if weights.shape != queries.shape[:1]:
            raise ValueError(f"weights must be [{len(queries)}], not {list(weights.shape)}")
        if weights.is_cpu and weights.min() < 0:
            raise ValueError(f"weights must be at least 0, but one is {weights.min()}")
        weights = weights.to(queries.device, torch.promote_types(queries.dtype, torch.float32))
        weights = weights / weights.sum().clamp(min=torch.finfo(weights.dtype).tiny)
    if is_native(queries, rows) and (weights is None or not weights.requires_grad):
        wanted = torch.is_grad_enabled() and (queries.requires_grad or rows.requires_grad)
        return _NativeSoftmax.apply(queries, rows, batch, weights, wanted)  # type: ignore[no-untyped-call, no-any-return]
    answers = batch["positives"][:, 0 if batch["mode"] == "head_batch" else 2].to(rows.device)
    own = (queries * rows.index_select(0, answers)).sum(1, keepdim=True)
    candidates = torch.nn.functional.embedding(batch["negatives"].to(rows.device), rows)
    losses = row_losses(queries, own, candidates, 0.0, batch)
    return losses.mean() if weights is None else (weights * losses).sum()


def is_native(*tensors: Tensor) -> bool:
    """Say whether the native kernels can read these tensors."""
    return all(own.is_cpu and own.dtype == torch.float32 for own in tensors)


def row_losses(
    queries: Tensor, own: Tensor, candidates: Tensor, bias: Tensor | float, batch: Mapping[str, Any]
) -> Tensor:
    """Return each row's loss [B], in plain torch.

    `own` has the scores that a row does not share, with its answer's first. `candidates` is
    [chunks, K, D], and `bias` [chunks, K] is added to their scores.
    """
    size, chunks = len(queries), len(candidates)
    padded = torch.nn.functional.pad(queries, (0, 0, 0, chunks * chunk_size_of(batch) - size))
    scores = padded.view(chunks, -1, queries.shape[1]) @ candidates.mT
    scores = (scores + (bias - batch["log_q"].to(scores.device))[:, None]).flatten(0, 1)[:size]
    scores = scores.masked_fill(batch["is_true"].to(scores.device), -torch.inf)
    return -torch.cat([own, scores], 1).log_softmax(1)[:, 0]


def chunk_size_of(batch: Mapping[str, Any]) -> int:
    """A batch that was made by hand may leave the size out, if all of its chunks are whole."""
    size, rest = divmod(len(batch["positives"]), len(batch["negatives"]))
    if rest and "chunk_size" not in batch:
        raise ValueError("the batch's last chunk is short, so it needs its key 'chunk_size'")
    return int(batch.get("chunk_size", size))


def native_batch(batch: Mapping[str, Any], weights: NDArray[np.float32] | None) -> _step.Batch:
    positives, negatives, is_true, log_q = (
        batch[key].contiguous().numpy() for key in ("positives", "negatives", "is_true", "log_q")
    )
    return _step.Batch(
        positives,
        negatives,
        is_true.view(np.uint8),
        log_q.astype(np.float32, copy=False),
        weights,
        chunk_size_of(batch),
        batch["mode"] == "head_batch",
    )


def _check_shapes(queries: Tensor, rows: Tensor, batch: Mapping[str, Any]) -> None:
    if "log_q" not in batch:
        raise ValueError(
            "the batch has no log_q, which corrects for the sampling. Make it with "
            "SharedSamplingDataset(..., with_log_q=True)"
        )
    if not batch["negatives"].shape[1]:
        raise ValueError("the batch has no candidates: pass neg_ent=1 or more")
    size = len(batch["positives"])
    if queries.ndim != 2 or rows.ndim != 2 or queries.shape != (size, rows.shape[1]):
        shapes = f"{list(queries.shape)} and {list(rows.shape)}"
        raise ValueError(f"queries must be [{size}, D] and rows [U, D], but they are {shapes}")
    if "entity_ids" in batch and len(rows) != len(batch["entity_ids"]):
        raise ValueError(
            f"the batch is compact, so rows must hold the {len(batch['entity_ids']):,} vectors of "
            f"its entity_ids, and not {len(rows):,}"
        )


class _NativeSoftmax(torch.autograd.Function):
    """The gradients are made with the loss, while the scores are still in the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        rows: Tensor,
        batch: Mapping[str, Any],
        weights: Tensor | None,
        with_gradients: bool,
    ) -> Tensor:
        inputs = [own.contiguous() for own in (queries, rows)]
        gradients = [torch.empty_like(own) for own in inputs if with_gradients]
        loss = _step.softmax_loss(
            inputs[0].numpy(force=True),
            inputs[1].numpy(force=True),
            native_batch(batch, None if weights is None else weights.numpy()),
            1 / len(queries) if weights is None else 1,
            [own.numpy() for own in gradients],
            torch.get_num_threads(),
        )
        ctx.save_for_backward(*gradients)
        return queries.new_tensor(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.saved_tensors
        if factor.item() != 1:
            gradients = [factor * own for own in gradients]
        return *gradients, None, None, None
