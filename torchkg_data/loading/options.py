"""The options that every dataset takes."""

from typing import Annotated, TypedDict

from torchkg_data._runtime.options import Default


class BatchOptions(TypedDict, total=False):
    """The options of every dataset.

    Attributes:
        shuffle: Give each epoch its own order of rows.
        seed: Fixes the order, and everything else that is drawn at random.
        drop_last: Leave out a last step that is not full. An epoch without any step is refused.
        mark_repeats: Add `repeated` to each batch. This bool tensor [B] is true at the rows that
            are repeated so that all ranks take the same number of steps.
        rank: This process's rank. By default, `torch.distributed` is asked when a pass begins.
        world_size: The number of ranks. Give it together with `rank`.
    """

    shuffle: Annotated[bool, Default(True)]
    seed: Annotated[int, Default(0)]
    drop_last: Annotated[bool, Default(False)]
    mark_repeats: Annotated[bool, Default(False)]
    rank: Annotated[int | None, Default(None)]
    world_size: Annotated[int | None, Default(None)]


class ThreadedOptions(BatchOptions, total=False):
    """The options of a dataset that makes its batches on native threads.

    Attributes:
        threads: The most native threads to use. By default, this process's share of the cores.
    """

    threads: Annotated[int | None, Default(None)]
