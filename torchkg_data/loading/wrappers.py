"""Refuses to run inside the loaders of Accelerate that would lose a dataset's rows.

Accelerate takes an iterable dataset for one stream that is the same in every process, and shares
that stream out. Its dispatcher also cuts every tensor of a batch to the length of the first one.
"""

from collections.abc import Mapping
from typing import Any

import torch

from torchkg_data._runtime.ranks import process_group_place

_FIX = (
    "Leave the loader out of accelerator.prepare, and iterate over dataset.loader() itself. For "
    "the Hugging Face Trainer, import it from torchkg_data.compat.huggingface"
)


def refuse_sharding_twice(world_size: int) -> None:
    if world_size > 1:
        raise RuntimeError(
            f"this dataset already gives each of the {world_size} ranks its own rows. Accelerate "
            f"would share one rank's rows out again, and lose the others. {_FIX}"
        )


def checked_for_dispatch(batch: Any) -> Any:
    """Return the batch, unless the dispatcher would cut one of its tensors in the wrong place."""
    lengths = _lengths(batch)
    alone = (process_group_place() or (0, 1))[1] == 1
    if any(length > lengths[0] if alone else length != lengths[0] for length in lengths):
        raise RuntimeError(
            f"Accelerate cuts a batch by the length of its first tensor, but this batch's tensors "
            f"have the lengths {lengths}. {_FIX}"
        )
    return batch


def _lengths(value: Any) -> list[int]:
    if isinstance(value, (Mapping, list, tuple)):
        parts = value.values() if isinstance(value, Mapping) else value
        return [length for part in parts for length in _lengths(part)]
    return list(value.shape[:1]) if isinstance(value, torch.Tensor) else []
