"""Keeps a loader that has no datamodule at the epoch and the batch of Lightning's training loop.

Lightning tells a plain DataLoader nothing. It saves the state of `dataset.loader()`, but does not
restore that state if the model has asked for `estimated_stepping_batches`.
"""

from typing import Any

from torch.utils.data import DataLoader

from torchkg_data._runtime.callers import lightning_fit_loop
from torchkg_data.loading.clock import Position
from torchkg_data.loading.passes import PassTracker


def join_fit_loop(dataset: object, passes: PassTracker, steps: int) -> None:
    """If Lightning is setting up a loader of this dataset in the middle of a run, start there.

    Lightning asks for the length just before it starts any workers, so `__len__` calls this.
    """
    if (loop := lightning_fit_loop()) is None or passes.is_chosen():
        return
    # A dataset that has made passes counts on by itself, unless the run goes back to a checkpoint.
    goes_on = passes.clock.peek() != (0, 0) and not loop.trainer.ckpt_path
    if goes_on or (start := _next_batch(loop, steps)) == (0, 0):
        return
    for loader in loop._combined_loader.flattened:
        if isinstance(loader, DataLoader) and loader.dataset is dataset:
            passes.move_to(start, own_step=False)
            # Lightning calls this before each epoch. It may have begun and dropped a pass by then.
            vars(loader.sampler).setdefault("set_epoch", passes.set_epoch)


def _next_batch(loop: Any, steps: int) -> Position:
    # The checkpoint is still loaded if the loop's own counters have not yet been restored from it.
    saved = loop.trainer._checkpoint_connector._loaded_checkpoint.get("loops", {}).get("fit_loop")
    epochs = (saved["epoch_progress"] if saved else loop.epoch_progress.state_dict())["current"]
    batches = (
        saved["epoch_loop.batch_progress"] if saved else loop.epoch_loop.batch_progress.state_dict()
    )
    if epochs["processed"] >= epochs["started"]:
        return Position(epochs["processed"], 0)
    step, fetched = batches["current"]["processed"], batches["current"]["ready"]
    if step >= steps or (batches["is_last_batch"] and step == fetched):
        return Position(epochs["processed"] + 1, 0)
    return Position(epochs["processed"], step)
