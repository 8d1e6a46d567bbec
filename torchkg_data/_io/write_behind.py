"""Lets a second thread compress and write, while the caller makes what comes next."""

import contextlib
import os
import weakref
from collections.abc import Callable

from torchkg_data._io.background import Background

_CHUNK_BYTES = 1 << 21


class WriteBehind:
    """Passes data on to `write` in order, a chunk at a time. One chunk at most is under way.

    What `write` raises comes out of a later `add`, or of `flush`. One thread at a time may call.
    """

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._waiting: list[bytes] = []
        self._size = 0
        self._background = Background()
        weakref.finalize(self, _write_rest, write, self._waiting, os.getpid())

    def add(self, data: bytes) -> None:
        self._waiting.append(data)
        self._size += len(data)
        if self._size >= _CHUNK_BYTES:
            self._background.wait()
            parts = self._take()
            # It holds `self`, so that the finaliser cannot come before it.
            self._background.start(lambda: self._write(b"".join(parts)))

    def flush(self) -> None:
        self._background.wait()
        self._write(b"".join(self._take()))

    def abandon(self) -> None:
        self._take()
        with contextlib.suppress(Exception):
            self._background.wait()

    def _take(self) -> list[bytes]:
        parts, self._waiting[:], self._size = self._waiting[:], [], 0
        return parts


def _write_rest(write: Callable[[bytes], None], waiting: list[bytes], owner: int) -> None:
    """For an owner that has not flushed. It still may, from a finaliser of its own."""
    if waiting and os.getpid() == owner:
        rest, waiting[:] = b"".join(waiting), []
        write(rest)
