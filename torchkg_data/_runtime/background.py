"""Runs an iterator that releases the GIL on a thread of its own, a few items ahead."""

import contextlib
import threading
from collections.abc import Generator
from queue import SimpleQueue

_AHEAD = 2


def in_background(chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    """Yield the same chunks, and raise any error in its turn. Closing this ends the thread."""
    asks, answers = SimpleQueue[bool](), SimpleQueue[bytes | Exception | None]()

    def work() -> None:
        with contextlib.closing(chunks):
            while asks.get():
                try:
                    answers.put(next(chunks, None))
                except Exception as error:
                    answers.put(error)

    try:
        # An executor would refuse work once the main thread has ended, although others read on.
        threading.Thread(target=work, daemon=True).start()
        for _ in range(_AHEAD):
            asks.put(True)
        while (answer := answers.get()) is not None:
            if isinstance(answer, Exception):
                raise answer
            asks.put(True)
            yield answer
    finally:
        asks.put(False)
