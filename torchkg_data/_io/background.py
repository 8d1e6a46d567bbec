"""Runs one call at a time on another thread."""

import threading
from collections.abc import Callable


class Background:
    """No thread exists between calls. What a call raises comes out of every later `wait`."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._error: BaseException | None = None

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, call: Callable[[], object]) -> None:
        """Once the last call has ended."""
        self.wait()
        thread = threading.Thread(target=self._run, args=(call,), name="torchkg-data writer")
        try:
            thread.start()
            self._thread = thread
        except RuntimeError:  # at the system's limit on threads, or as Python exits
            self._run(call)

    def wait(self) -> None:
        if self._thread is not None:
            self._thread.join()
        if self._error is not None:
            raise self._error

    def _run(self, call: Callable[[], object]) -> None:
        try:
            call()
        except BaseException as error:
            self._error = error
