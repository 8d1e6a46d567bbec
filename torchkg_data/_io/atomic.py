"""Writes under a temporary name, so that the final name never holds half a file."""

import contextlib
import os
import secrets
import warnings
import weakref
from typing import BinaryIO

from torchkg_data._io.opening import absolute, file_system, is_url


def draft_name(path: str) -> str:
    """A hidden name beside `path`, which readers of the folder pass over."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:50]}.{secrets.token_hex(4)}.tmp")


class AtomicFile:
    """Takes `write`s, and then `commit` or `discard`. A `with` block commits unless it raises."""

    def __init__(self, path: str) -> None:
        self._system = None
        if is_url(path):
            self._system, self._path = file_system(absolute(path))
            self._draft = draft_name(self._path).replace("\\", "/")
            self._file: BinaryIO = self._system.open(self._draft, "wb")
        else:
            self._path = os.path.realpath(path)
            if os.path.isdir(self._path):
                raise IsADirectoryError(f"{path} is a folder")
            self._draft = draft_name(self._path)
            try:
                # Unbuffered, since a forked child would write out a buffer once more as it exits.
                self._file = open(self._draft, "xb", buffering=0)  # noqa: SIM115
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
        self._written = self._on_its_way = 0
        self._unclosed = weakref.finalize(self, _warn_unclosed, path, os.getpid(), self._draft)

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._written += len(data)
        waiting = self._written - self._on_its_way
        if waiting >= 1 << 21 and self._system is None and hasattr(os, "posix_fadvise"):
            # On pages not yet on the disk this only starts their writing, which `commit` waits for.
            with contextlib.suppress(OSError):
                os.posix_fadvise(
                    self._file.fileno(), self._on_its_way, waiting, os.POSIX_FADV_DONTNEED
                )
            self._on_its_way = self._written

    def commit(self) -> None:
        try:
            if self._system is None:
                os.fsync(self._file.fileno())
            self._file.close()
            (os.replace if self._system is None else self._system.mv)(self._draft, self._path)
        except BaseException:
            self.discard()
            raise
        self._unclosed.detach()

    def discard(self) -> None:
        self._unclosed.detach()
        # Closing a remote file flushes it, which may fail again.
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            (os.unlink if self._system is None else self._system.rm)(self._draft)

    def __enter__(self) -> "AtomicFile":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        (self.commit if kind is None else self.discard)()


def _warn_unclosed(path: str, owner: int, draft: str) -> None:
    if os.getpid() == owner:
        warnings.warn(f"{path} was never closed, so what was written is in {draft}", stacklevel=1)
