"""Refuses a trial that a worker process records where its parent will never see it."""

import multiprocessing
import os
from typing import Any

from torchkg_data.errors import Advice, DataError


def _process() -> tuple[int, bool]:
    # A spawned worker runs a script's top level again before it learns that it has a parent.
    return os.getpid(), multiprocessing.parent_process() is None


class Owner:
    """The process in whose memory a collector keeps its trials."""

    def __init__(self, process: tuple[int, bool] | None = None) -> None:
        # A collector that a later run restores from a pickle belongs to that run.
        self._process = process if process and multiprocessing.parent_process() else _process()

    def refuse_elsewhere(self, advice: Advice) -> None:
        """Raise a DataError in any other process."""
        if _process() != self._process:
            problem = (
                "another process made this collector, which has no log, and will not see the "
                "trials that this process records in its copy"
            )
            raise DataError(problem, advice)

    def __reduce__(self) -> tuple[Any, ...]:
        return Owner, (self._process,)
