"""Finds out which keywords a user's score function takes, and checks what it returns."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Score = Callable[..., Any]


def keyword_of(score: Score, name: str) -> inspect.Parameter | None:
    """Return the parameter of that name, if `score` has one that a keyword can fill."""
    try:
        signature = inspect.signature(getattr(score, "forward", score))
    except (TypeError, ValueError):  # A native function may have no signature.
        return None
    found = signature.parameters.get(name)
    return (
        found if found and found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY) else None
    )


def checked_scores(scores: Any, shape: list[int] | None = None) -> Tensor:
    if scores is None:
        raise TypeError("the scores are None: the score function must return them")
    tensor = (
        scores.detach() if isinstance(scores, Tensor) else torch.as_tensor(scores, device="cpu")
    )
    if shape not in (None, list(tensor.shape)):
        raise ValueError(f"the scores must have the shape {shape}, not {list(tensor.shape)}")
    return tensor
