"""Finds out which keywords a user's score function takes, and checks what it returns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

Score = Callable[..., Any]


def _parameters(score: Score) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(getattr(score, "forward", score)).parameters
    except (TypeError, ValueError):  # A native function may have no signature.
        return {}


def keyword_of(score: Score, name: str) -> inspect.Parameter | None:
    """Return the parameter of that name, if `score` has one that a keyword can fill."""
    found = _parameters(score).get(name)
    return (
        found if found and found.kind in (found.POSITIONAL_OR_KEYWORD, found.KEYWORD_ONLY) else None
    )


def needs(score: Score, name: str) -> bool:
    return (found := keyword_of(score, name)) is not None and found.default is found.empty


def takes(score: Score, name: str) -> bool:
    """Say whether a keyword of that name may reach `score`, perhaps among its `**keywords`."""
    kinds = [parameter.kind for parameter in _parameters(score).values()]
    return not kinds or inspect.Parameter.VAR_KEYWORD in kinds or bool(keyword_of(score, name))


def checked_scores(scores: Any, shape: list[int] | None = None) -> Tensor:
    if scores is None:
        raise TypeError("the scores are None: the score function must return them")
    tensor = (
        scores.detach() if isinstance(scores, Tensor) else torch.as_tensor(scores, device="cpu")
    )
    if shape not in (None, list(tensor.shape)):
        raise ValueError(f"the scores must have the shape {shape}, not {list(tensor.shape)}")
    return tensor
