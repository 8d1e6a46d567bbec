"""Writes under a temporary name, so that the final name never holds half a file or folder.

The libraries for this job each lose something. fsspec's transactions put the draft on another disk,
reset the mode and replace a link. safer's draft is not hidden, and is not synced. boltons leaves
its draft behind on a full disk. Neither of those two writes to a URL.
"""

import contextlib
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, BinaryIO

from torchkg_data._io.background import in_background
from torchkg_data._io.failures import named, naming
from torchkg_data._io.opening import absolute, is_url, refuse_special
from torchkg_data._io.remote import file_system

_SYNC_BYTES = 1 << 22


def _draft_name(path: str) -> str:
    """Return a hidden name beside `path`, which readers of the folder pass over."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:50]}.{secrets.token_hex(4)}.tmp")


def _keep_mode(path: str, draft: str) -> None:
    """Give `draft` the permissions of `path`, so that a private file or folder stays private."""
    with contextlib.suppress(OSError):
        shutil.copymode(path, draft)


@contextlib.contextmanager
def atomic_folder(path: str) -> Iterator[str]:
    """Yield a hidden folder to fill, which becomes `path` if the block ends without error."""
    if is_url(path):
        raise ValueError(f"a folder can be written only to a local path, not to {path}")
    target = os.path.realpath(path)
    if os.path.exists(target) and (not os.path.isdir(target) or os.listdir(target)):
        raise FileExistsError(f"{path} exists. Remove it, so that old files do not mix with new")
    draft = _draft_name(target)
    try:
        os.makedirs(draft)
        _keep_mode(target, draft)
        yield draft
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(target)
        os.rename(draft, target)
    except OSError as error:
        raise named(error, path) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class AtomicFile:
    """A draft that takes its final name on `commit`, or when a `with` block ends without error.

    Every failure names `path`. If the old file refuses to be replaced, the finished draft is kept,
    unless it is `expendable`.
    """

    def __init__(self, path: str, *, expendable: bool = False) -> None:
        self.path, self._expendable = path, expendable
        self._system: Any = None
        if is_url(path):
            self._system, self._target = file_system(absolute(path))
            self.draft = _draft_name(self._target).replace("\\", "/")
            with naming(path):
                self._file: BinaryIO = self._system.open(self.draft, "wb")
        else:
            refuse_special(path)
            self._target = os.path.realpath(path)
            if os.path.isdir(self._target):
                raise IsADirectoryError(f"{path} is a folder")
            self.draft = _draft_name(self._target)
            with naming(path):
                # The file has no buffer, because a forked child would write it out again on exit.
                self._file = open(self.draft, "xb", buffering=0)  # noqa: SIM115
            _keep_mode(self._target, self.draft)
        self._size = self._unsynced = 0
        self._uncounted = self._kept = False
        self._syncing: Future[None] | None = None

    @property
    def is_thread_safe(self) -> bool:
        """Whether another thread may write. SFTP and FTP share one connection between files."""
        return self._system is None or bool(self._system.async_impl)

    def write(self, data: bytes | memoryview) -> None:
        with naming(self.path):
            rest = memoryview(data)
            while rest:
                count: int | None = self._file.write(rest)
                if count == 0:
                    raise OSError("the file takes no more bytes")
                # A file that gives no count, as SFTP's does, has taken everything.
                self._uncounted |= count is None
                rest = rest[len(rest) if count is None else count :]
            self._size += len(data)
            self._unsynced += len(data)
            busy = self._syncing and not self._syncing.done()
            if self._unsynced >= _SYNC_BYTES and self._system is None and not busy:
                # Syncing along the way leaves `commit` little to wait for.
                self._finish_sync()
                self._unsynced = 0
                self._syncing = in_background(lambda: os.fsync(self._file.fileno()))

    def _finish_sync(self) -> None:
        """Wait for the pending sync, and raise its error, which the system reports only once."""
        if self._syncing:
            self._syncing.result()

    def commit(self) -> None:
        try:
            with naming(self.path):
                if self._system is None:
                    self._finish_sync()
                    os.fsync(self._file.fileno())
                self._file.close()
                if self._uncounted and (stored := self._system.size(self.draft)) != self._size:
                    raise OSError(f"the server stored {stored:,} of {self._size:,} bytes")
                (self._replace_local if self._system is None else self._replace_remote)()
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        if self._kept:
            return
        # Any step may fail again: closing a remote file flushes it, for example.
        for step in (self._finish_sync, self._file.close, self._remove_draft):
            with contextlib.suppress(Exception):
                step()

    def _replace_local(self) -> None:
        try:
            os.replace(self.draft, self._target)
        except PermissionError as error:
            if self._expendable:
                raise
            self._kept = True
            raise PermissionError(
                error.errno,
                "The file cannot be replaced, and is unchanged. Windows refuses while a program, "
                "a loaded graph or a dataset has it open or mapped. Save under another name, or "
                f"close it and rename {self.draft}, which holds the new content",
            ) from error

    def _replace_remote(self) -> None:
        # fsspec's mv and rm read names as patterns. A system that cannot copy has its own mv.
        if glob.has_magic(self._target):
            with contextlib.suppress(NotImplementedError):
                self._system.cp_file(self.draft, self._target)
                self._remove_draft()
                return
        self._system.mv(self.draft, self._target)

    def _remove_draft(self) -> None:
        if self._system is None:
            os.unlink(self.draft)
        else:
            (self._system.rm_file if glob.has_magic(self.draft) else self._system.rm)(self.draft)

    def __enter__(self) -> "AtomicFile":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        (self.commit if kind is None else self.discard)()
