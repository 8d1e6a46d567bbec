"""A progress bar that appears only once the work has taken a while."""

import contextlib
import os
import sys
import time
from typing import Any

_DELAY_SECONDS = 1.0


class Progress:
    """A context manager with `advance`. Quick work never imports tqdm or starts its thread."""

    def __init__(self, description: str, total: int | None, *, show: bool, unit: str) -> None:
        self._options = {"desc": description, "total": total, "unit": unit}
        self._show = show
        self._done = 0
        self._started = time.monotonic()
        self._bar: Any = None

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif self._show and time.monotonic() - self._started > _DELAY_SECONDS:
            self._bar = progress_bar(
                initial=self._done, unit_scale=self._options["unit"] == "B", **self._options
            )

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


def progress_bar(**options: Any) -> Any:
    """A tqdm bar for a terminal or a notebook, and none where stderr goes to a file or a pipe."""
    from tqdm.auto import tqdm

    with contextlib.suppress(OSError, ValueError, AttributeError):
        # A container's terminal often has no size, and tqdm would then draw nothing.
        if not all(os.get_terminal_size(sys.stderr.fileno())):
            options |= {"ncols": 79, "nrows": 24}
    return tqdm(leave=False, disable=None, **options)
