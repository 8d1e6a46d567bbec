"""Brings each rank's part of a metric to all of them."""

from typing import Any, TypeVar

import torch.distributed

from torchkg_data.loading.plan import process_group_place

T = TypeVar("T")


def from_every_rank(own: T) -> list[T]:
    """In rank order. Within a process group, every rank must call it."""
    place = process_group_place()
    if place is None:
        return [own]
    parts: list[Any] = [None] * place[1]
    torch.distributed.all_gather_object(parts, own)
    return parts
