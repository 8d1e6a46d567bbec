"""Keeps batches on the CPU, whatever `torch.set_default_device` has chosen."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.overrides import has_torch_function

T = TypeVar("T")


def call_on_cpu(function: Callable[..., T], *arguments: Any) -> T:
    """Call the function with the CPU as torch's default device."""
    # A default device is a torch function mode, which slows every call of torch. So none is added
    # unless one is active. `torch.get_default_device` would start CUDA, which a fork forbids.
    if not has_torch_function((None,)):
        return function(*arguments)
    with torch.device("cpu"):
        return function(*arguments)
