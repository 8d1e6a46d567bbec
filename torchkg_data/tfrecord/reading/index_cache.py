"""Keeps the indexes of large local files between runs, away from the data's folder."""

import contextlib
import io
import os
import zipfile
from collections.abc import Callable

import numpy as np

from torchkg_data._io.cache import MIN_AGE_SECONDS, MIN_BYTES, CacheEntry
from torchkg_data._io.opening import is_url
from torchkg_data.tfrecord.reading.indexing import FileIndex, index_file


def cached_index(path: str, limit: int, skip: bool, advance: Callable[[int], None]) -> FileIndex:
    """Return the file's index, from the cache if the file is unchanged. The cache never raises."""
    if is_url(path) or (status := os.stat(path)).st_size < MIN_BYTES:
        return index_file(path, limit, skip, advance)
    entry = CacheEntry("tfrecord-index-2", ".npz", path, status)
    key = f"{entry.key} {limit}"
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*unreadable), open(entry.path, "rb") as file, np.load(file) as saved:
        if saved["key"] == key:
            size, digest, unusual = saved["numbers"].tolist()
            compression = str(saved["compression"]) or None
            index = FileIndex(saved["offsets"], size, compression, digest, unusual=bool(unusual))
            advance(status.st_size)
            return index
    index = index_file(path, limit, skip, advance)
    if entry.file_age >= MIN_AGE_SECONDS and not index.first_damage:
        packed, method = io.BytesIO(), index.compression or ""
        numbers = np.array([index.size, index.digest, index.unusual], np.uint64)
        np.savez(packed, key=key, numbers=numbers, compression=method, offsets=index.offsets)
        entry.write(packed.getbuffer())
    return index
