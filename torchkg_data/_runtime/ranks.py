"""Asks torch.distributed about the ranks."""

import weakref
from typing import Any, TypeVar

import torch.distributed

T = TypeVar("T")

_gloo_groups: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


def process_group_place() -> tuple[int, int] | None:
    """Return this process's rank and the world size, if it has joined a process group."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def from_every_rank(own: T) -> list[T]:
    """Gather one value from each rank, in rank order. Every rank of a group must call this."""
    place = process_group_place()
    if place is None:
        return [own]
    parts: list[Any] = [None] * place[1]
    # Gloo writes the results on its own threads, which may not change inference tensors.
    with torch.inference_mode(False):
        torch.distributed.all_gather_object(parts, own, _group_for_objects())
    return parts


def _group_for_objects() -> Any:
    """Return a group of all ranks that works on the CPU. None stands for the default group.

    NCCL would send objects through `torch.cuda.current_device()`. That is GPU 0 on every rank
    unless the program has set it, and the ranks then fail or hang.
    """
    if "cpu:" in torch.distributed.get_backend_config():
        return None
    if (world := torch.distributed.group.WORLD) not in _gloo_groups:
        _gloo_groups[world] = torch.distributed.new_group(backend="gloo")
    return _gloo_groups[world]
