"""Finds the best tree of each sentence, from a parser's scores of all its arcs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.extras import require

_RULED_OUT = -1e7  # This stands in for -inf, and leaves a float64 its precision.


def best_trees(arc_scores: Tensor, batch: Mapping[str, Any]) -> Tensor:
    """Return the heads [B, W + 1] of each sentence's best tree that has one root.

    They are on the device of the scores, and are 0 in the root's column and in the padding.

    Args:
        arc_scores: [B, W + 1, W + 1]. `arc_scores[b, word, head]` is the score of that head for
            that word. The scores of the padding are not read, and -inf rules an arc out.
        batch: The `DependencyBatch` that was scored.
    """
    solve = require("ufal.chu_liu_edmonds", "text").chu_liu_edmonds
    arc_scores, mask = torch.as_tensor(arc_scores), batch["word_mask"]
    if arc_scores.shape != (shape := (*mask.shape, mask.shape[1])):
        raise ValueError(f"arc_scores must be {list(shape)}, not {list(arc_scores.shape)}")
    scores, heads = arc_scores.detach().cpu().double().numpy(), np.zeros(mask.shape, np.int64)
    for row, size in enumerate((mask.sum(1) + 1).tolist()):
        own = scores[row, :size, :size].copy()
        own[0] = 0
        np.fill_diagonal(own, -np.inf)
        if not (own < np.inf).all():
            raise ValueError(f"a score of row {row} is NaN or +inf")
        own = np.nan_to_num(own, neginf=-1e300)
        own = np.maximum(own - own.max(1, keepdims=True), _RULED_OUT)
        if (found := solve(own)[0][1:]).count(0) > 1:
            own[:, 0] += (
                _RULED_OUT * size
            )  # Every tree pays this once, and none can afford it twice.
            found = solve(own)[0][1:]
        heads[row, 1:size] = found
    return torch.from_numpy(heads).to(arc_scores.device)
