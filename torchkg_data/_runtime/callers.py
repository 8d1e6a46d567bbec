"""The one place that reads other libraries' frames, where they tell a dataset nothing.

A test in test_mistakes.py, test_frameworks.py or text/ fails if one of these checks stops working.
"""

import sys
import traceback
from typing import Any

from torch.utils.data import ConcatDataset, Subset, default_collate


def caller_stacks_batches() -> bool:
    """Say whether a DataLoader with a batch size has called the function that asks."""
    frame = sys._getframe(2)
    if frame.f_globals.get("__name__") != "torch.utils.data._utils.fetch":
        return False
    own = frame.f_locals
    # The Hugging Face Trainer wraps its collator.
    collate = getattr(own.get("collate_fn"), "data_collator", own.get("collate_fn"))
    is_trainers = str(getattr(collate, "__module__", "")).startswith("transformers.data.")
    return bool(own.get("auto_collation")) and (collate is default_collate or is_trainers)


def caller_is_openkes_tester() -> bool:
    """Say whether OpenKE's own Tester has called the function that asks."""
    return str(sys._getframe(2).f_globals.get("__name__")).endswith("openke.config.Tester")


def accelerate_wrappers() -> set[str]:
    """Name the classes of Accelerate that are reading from the caller, to share its data out."""
    if "accelerate.data_loader" not in sys.modules:
        return set()
    owners = {
        type(frame.f_locals.get("self")).__name__
        for frame, _ in traceback.walk_stack(sys._getframe())
        if frame.f_globals.get("__name__") == "accelerate.data_loader"
    }
    return owners & {"DataLoaderDispatcher", "IterableDatasetShard"}


def lightning_is_overfitting() -> bool:
    """Say whether Lightning is rebuilding a loader, to stop its shuffling for `overfit_batches`."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "_resolve_overfit_batches" for frame, _ in frames)


def lightning_fit_loop() -> Any:
    """Return Lightning's training loop, if that is measuring its loaders. Otherwise return None."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "setup_data" and "limits" in (own := frame.f_locals):
            return own["self"] if type(own.get("self")).__name__ == "_FitLoop" else None
    return None


def position_in_concatenation() -> int | None:
    """Return the position that a ConcatDataset was asked for, if one has called the asker."""
    frame, position = sys._getframe(1).f_back, None
    joins, picks = ConcatDataset.__getitem__.__code__, Subset.__getitem__.__code__
    while frame and (frame.f_code is joins or frame.f_code is picks):
        if frame.f_code is joins:
            position = int(frame.f_locals["idx"])
        frame = frame.f_back
    return position
