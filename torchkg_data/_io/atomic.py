"""Writes under a temporary name, so that the final name never holds half a file."""

import contextlib
import glob
import os
import secrets
import shutil
import warnings
import weakref
from typing import Any, BinaryIO

from torchkg_data._io.background import Background
from torchkg_data._io.opening import absolute, file_system, is_url, refuse_special

_SYNC_BYTES = 1 << 22


def draft_name(path: str) -> str:
    """A hidden name beside `path`, which readers of the folder pass over."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:50]}.{secrets.token_hex(4)}.tmp")


def keep_mode(path: str, draft: str) -> None:
    """What replaces a private file or folder stays private."""
    with contextlib.suppress(OSError):
        shutil.copymode(path, draft)


class AtomicFile:
    """Takes `write`s, and then `commit` or `discard`. A `with` block commits unless it raises."""

    def __init__(self, path: str) -> None:
        self._system = None
        if is_url(path):
            self._system, self._path = file_system(absolute(path))
            self._draft = draft_name(self._path).replace("\\", "/")
            self._file: BinaryIO = self._system.open(self._draft, "wb")
        else:
            refuse_special(path)
            self._path = os.path.realpath(path)
            if os.path.isdir(self._path):
                raise IsADirectoryError(f"{path} is a folder")
            self._draft = draft_name(self._path)
            try:
                # Unbuffered, since a forked child would write out a buffer once more as it exits.
                self._file = open(self._draft, "xb", buffering=0)  # noqa: SIM115
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
            keep_mode(self._path, self._draft)
        self._unsynced, self._syncing = 0, Background()
        self._unclosed = weakref.finalize(self, _warn_unclosed, path, os.getpid(), self._draft)

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._unsynced += len(data)
        if self._unsynced >= _SYNC_BYTES and self._system is None and not self._syncing.busy:
            # The disk works meanwhile, which leaves `commit` little to wait for.
            self._unsynced = 0
            self._syncing.start(self._sync)

    def _sync(self) -> None:
        os.fsync(self._file.fileno())

    def commit(self) -> None:
        try:
            if self._system is None:
                self._syncing.wait()
                self._sync()
            self._file.close()
            _move(self._system, self._draft, self._path)
        except BaseException:
            self.discard()
            raise
        self._unclosed.detach()

    def discard(self) -> None:
        self._unclosed.detach()
        with contextlib.suppress(OSError):
            self._syncing.wait()
        # Closing a remote file flushes it, which may fail again.
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            _remove(self._system, self._draft)

    def __enter__(self) -> "AtomicFile":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        (self.commit if kind is None else self.discard)()


def _move(system: Any, source: str, target: str) -> None:
    if system is None:
        return os.replace(source, target)
    # fsspec's mv and rm take their arguments for patterns. A system that cannot copy has its own.
    if glob.has_magic(target):
        with contextlib.suppress(NotImplementedError):
            system.cp_file(source, target)
            return _remove(system, source)
    system.mv(source, target)
    return None


def _remove(system: Any, path: str) -> None:
    if system is None:
        os.unlink(path)
    else:
        (system.rm_file if glob.has_magic(path) else system.rm)(path)


def _warn_unclosed(path: str, owner: int, draft: str) -> None:
    if os.getpid() == owner:
        warnings.warn(f"{path} was never closed, so what was written is in {draft}", stacklevel=1)
