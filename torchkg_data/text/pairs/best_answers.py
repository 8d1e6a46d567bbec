"""Turns a reader's logits for the windows of each row back into the text of its best answer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchkg_data.loading.row_order import InRowOrder
from torchkg_data.text.pairs.encoding import EncodedPairs
from torchkg_data.text.pairs.padding import pack
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens.bucketing import Rows

_PADDING = -100  # The Hugging Face Trainer fills up the logits of its narrower batches with this.


def by_batch(name: str, logits: Any, batches: Sequence[Rows]) -> Iterator[Tensor]:
    """Cut the logits of a pass into those of its batches."""
    count = sum(map(len, batches))
    if isinstance(logits, (list, tuple)) and len(logits) and np.ndim(logits[0]) == 2:
        sizes = [len(own) for own in logits]
        if sizes != [len(rows) for rows in batches]:
            raise ValueError(f"{name} has batches of {sizes[:9]} rows, unlike an unshuffled pass")
        return map(torch.as_tensor, logits)
    if len(logits) != count:
        raise ValueError(f"{name} has {len(logits):,} rows, but there are {count:,} windows")
    if isinstance(logits, InRowOrder):
        return (torch.as_tensor(logits[rows]) for rows in batches)
    ends = np.cumsum([len(rows) for rows in batches])
    parts = (logits[end - len(rows) : end] for end, rows in zip(ends, batches, strict=True))
    if isinstance(logits, (list, tuple)):  # Each row is as wide as its own batch.
        return (torch.stack(list(map(torch.as_tensor, own))) for own in parts)
    return map(torch.as_tensor, parts)


def best_texts(
    spec: PairSpec,
    encoded: EncodedPairs,
    windows: Iterator[tuple[Rows, Tensor, Tensor]],
    longest: int,
    allow_empty: bool,
) -> dict[int, str]:
    """Return the best span of each item that has a window."""
    best, nulls = dict[int, tuple[float, int, int]](), dict[int, float]()
    for rows, *logits in windows:
        batch = pack(spec, encoded, rows)
        inside, items = batch["context_mask"], encoded.sequences.items[rows].tolist()
        starts, ends = (own.detach().cpu().float()[:, : inside.shape[1]] for own in logits)
        if (
            starts.shape != inside.shape
            or ends.shape != inside.shape
            or (starts[inside] == _PADDING).any()
        ):
            raise ValueError("the logits do not fit the windows. Give those of an unshuffled pass")
        if (starts + ends)[inside].isnan().any():
            raise ValueError(f"a logit is NaN, in the batch that begins with row {items[0]}")
        is_special = (batch["p_mask"] > 0) & (batch["attention_mask"] > 0)
        empty = (starts + ends).gather(1, is_special.byte().argmax(1, keepdim=True))[:, 0].tolist()
        starts, ends = (own.masked_fill(~inside, -torch.inf) for own in (starts, ends))
        reach = min(longest, inside.shape[1])
        later = torch.nn.functional.pad(ends, (0, reach - 1), value=-torch.inf).unfold(1, reach, 1)
        scores, places = (starts[..., None] + later).flatten(1).max(1)
        firsts, every = places // reach, torch.arange(len(rows))
        spans = (
            batch["offsets"][every, firsts, 0],
            batch["offsets"][every, firsts + places % reach, 1],
        )
        found = zip(scores.tolist(), *(own.tolist() for own in spans), strict=True)
        for item, span, null in zip(items, found, empty, strict=True):
            best[item] = max(best.get(item, span), span)
            nulls[item] = min(nulls.get(item, null), null)
    return {
        item: encoded.contexts[item].as_py()[first:end]
        for item, (score, first, end) in best.items()
        if score > (nulls[item] if allow_empty else -np.inf)
    }
