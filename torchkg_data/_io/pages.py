"""Arrays on huge pages, for tables that are read at random."""

import contextlib
import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_PAGE = 1 << 21


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """As `np.zeros`, which asks for huge pages only from 4 MB on, and does not align to them.

    With small pages nearly every random read misses the TLB too. Untouched pages cost no memory.
    """
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    if size < _HUGE_PAGE // 4 or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.zeros(shape, dtype)
    memory = mmap.mmap(-1, size + 2 * _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    start = -np.frombuffer(memory, np.uint8, 1).ctypes.data % _HUGE_PAGE
    return np.frombuffer(memory, dtype, count, start).reshape(shape)


def joined(parts: list[NDArray[np.int32]]) -> NDArray[np.int32]:
    """Triples end to end. Each part is freed once it is copied, so none is in memory twice."""
    end = sum(map(len, parts))
    whole = zeros((end, 3), np.int32)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole
