"""Appends whole rows to a log that other processes write too."""

import codecs
import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

from torchkg_data._io.compression import codec_by_content
from torchkg_data._io.failures import named
from torchkg_data._io.opening import PathLike, absolute, is_url, location, refuse_special
from torchkg_data.errors import DataError
from torchkg_data.measurements.rows import TORN_MARK


def log_path(path: PathLike) -> str:
    """Check a log's path and make it absolute, because a search may change its working folder."""
    if is_url(found := location(path)):
        raise ValueError(f"a log must be a local file, not {found}")
    refuse_special(found)
    return absolute(found)


def append(path: str, row: str | None, written: Callable[[str, int], None] | None = None) -> int:
    """Append a row, after marking a torn last line, and return the number of bytes added.

    With None, only check that the log opens. `written` gets the row and the log's new size, while
    the lock is held.
    """
    data = b"" if row is None else f"{row}\n".encode()
    try:
        with open(path, "a+b", buffering=0) as file, _locked(file):
            if size := file.seek(0, os.SEEK_END):
                file.seek(0)
                head = file.read(16)
                if head.startswith((codecs.BOM_LE, codecs.BOM_BE)) or codec_by_content(head):
                    raise DataError(
                        f"{path} is UTF-16 or compressed, so rows cannot be added to it"
                    )
                file.seek(size - 1)
                if data and (last := file.read(1)) != b"\n":
                    data = (b"\n" if last == b"\r" else f"{TORN_MARK}\n".encode()) + data
            _write_all_or_nothing(file, data, size)
            if row and written:
                written(row, file.tell())
    except OSError as error:
        raise named(error, path) from error
    return len(data)


def _write_all_or_nothing(file: BinaryIO, data: bytes, size: int) -> None:
    written = 0
    try:
        while written < len(data):
            written += file.write(data[written:])
    except OSError:
        with contextlib.suppress(OSError):
            # A program that takes no lock may have added a row of its own, which must stay.
            if file.seek(0, os.SEEK_END) == size + written:
                file.truncate(size)
        raise


@contextlib.contextmanager
def _locked(file: BinaryIO) -> Iterator[None]:
    import filelock

    if sys.platform == "win32":  # There, a lock on the log itself would also block its readers.
        with filelock.FileLock(f"{file.name}.lock", timeout=-1):
            yield
        return
    filelock.lock_descriptor(file.fileno(), poll_interval=0.001)
    try:
        yield
    finally:
        # Closing the file would not release the lock if this process has forked in the meantime.
        filelock.unlock_descriptor(file.fileno())
