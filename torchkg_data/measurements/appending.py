"""Appends whole rows to a log that other processes write too."""

import codecs
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

from torchkg_data._io.opening import PathLike, absolute, is_url, location, refuse_special
from torchkg_data.errors import DataError
from torchkg_data.measurements.rows import TORN


def log_path(path: PathLike) -> str:
    """Absolute, since a search may change its working folder."""
    if is_url(found := location(path)):
        raise ValueError(f"a log must be a local file, not {found}")
    refuse_special(found)
    return absolute(found)


def append(path: str, row: str | None) -> None:
    """With None, only makes sure that the file can be written."""
    with open(path, "a+b", buffering=0) as file, _locked(file):
        data = b"" if row is None else f"{row}\n".encode()
        if size := file.seek(0, os.SEEK_END):
            file.seek(0)
            if file.read(2) in (codecs.BOM_LE, codecs.BOM_BE, b"\x1f\x8b"):
                raise DataError(f"{path} is UTF-16 or compressed, so rows cannot be added to it")
            file.seek(size - 1)
            if data and (last := file.read(1)) != b"\n":
                data = (b"\n" if last == b"\r" else f"{TORN}\n".encode()) + data
        while data:
            data = data[file.write(data) :]


@contextlib.contextmanager
def _locked(file: BinaryIO) -> Iterator[None]:
    if sys.platform == "win32":
        import msvcrt

        def lock(mode: int) -> None:
            # Windows' locks block readers too, so this one is on a byte that no log reaches.
            file.seek(2**62)
            msvcrt.locking(file.fileno(), mode, 1)

        lock(msvcrt.LK_LOCK)
        try:
            yield
        finally:
            lock(msvcrt.LK_UNLCK)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing would not release it while a process forked meanwhile has the file.
            fcntl.flock(file, fcntl.LOCK_UN)
