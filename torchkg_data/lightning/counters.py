"""Reads and corrects Lightning's counts of epochs and batches, which no public property gives.

If a counter changes its meaning, `test_a_run_that_is_stopped_early_goes_on_as_if_unbroken` or
`test_a_batch_whose_step_failed_is_trained_on_after_the_resume` fails.
"""

from lightning.pytorch import Trainer

from torchkg_data.loading.clock import Position


def align_checkpoint(trainer: Trainer, data: Position) -> None:
    """Make the checkpoint that is being loaded resume where the data does.

    Lightning counts an epoch that was stopped early as done, so a run would lose one of its
    `max_epochs`. If `max_steps` is set, it also reopens a finished epoch, and adds a batch to it.
    """
    loop = trainer._checkpoint_connector._loaded_checkpoint.get("loops", {}).get("fit_loop")
    if loop is None:
        return
    epochs, batches = loop["epoch_progress"], loop["epoch_loop.batch_progress"]
    done = epochs["current"]["processed"]
    if done < epochs["current"]["started"]:
        return  # It was saved inside an epoch.
    is_whole = batches["is_last_batch"] and batches["current"]["ready"] <= data.step
    if data.step and data.epoch + 1 == done and not is_whole:
        begun, done, step = done, done - 1, data.step
    elif trainer.max_steps != -1:
        begun, step = done, 0
    else:
        return
    for counts in epochs.values():
        counts.update(ready=begun, started=begun, processed=done, completed=done)
    batches.update(current=dict.fromkeys(batches["current"], step), is_last_batch=False)


def step_is_unfinished(trainer: Trainer) -> bool:
    """Say whether Lightning has fetched a batch and not yet trained on it."""
    batches = trainer.fit_loop.epoch_loop.batch_progress.current
    return batches.ready > batches.processed  # type: ignore[attr-defined,no-any-return]
