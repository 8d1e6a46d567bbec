"""Remembers that a large saved graph has passed its checksums, for as long as it is unchanged."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from torchkg_data._io.cache import MIN_AGE_SECONDS, MIN_BYTES, CacheEntry

# A file system whose times have fractions of a second counts in ticks shorter than this.
_TICK_SECONDS = 0.02


def check_once(
    path: str, status: os.stat_result, fingerprint: str, check: Callable[[], None], again: bool
) -> None:
    """Call `check`, which raises for damage, unless the file has passed and not `again`."""
    if status.st_size < MIN_BYTES:
        return check()
    entry, verdict = _verdict(path, status, fingerprint)
    with contextlib.suppress(OSError):
        if not again and Path(entry.path).read_bytes() == verdict:
            return None
    try:
        check()
    except ValueError:
        # A failing disk changes a file's bytes and not its times.
        with contextlib.suppress(OSError):
            os.unlink(entry.path)
        raise
    return entry.write(verdict) if entry.file_age >= MIN_AGE_SECONDS else None


def record_written(path: str, fingerprint: str) -> None:
    """Pass a file whose checksums have just been computed from the bytes that were written."""
    with contextlib.suppress(OSError):
        if (status := os.stat(path)).st_size >= MIN_BYTES and status.st_mtime_ns % 10**9:
            time.sleep(_TICK_SECONDS)  # Any change after this gives the file another time.
            entry, verdict = _verdict(path, status, fingerprint)
            entry.write(verdict)


def _verdict(path: str, status: os.stat_result, fingerprint: str) -> tuple[CacheEntry, bytes]:
    entry = CacheEntry("sound-graphs", ".txt", path, status)
    return entry, f"{entry.key} {fingerprint}".encode()
