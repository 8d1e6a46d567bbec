"""Writes and memory-maps a file of named arrays with checksums. docs/formats.md has its layout."""

import hashlib
import json
import math
import mmap
import os
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.opening import is_url, open_binary
from torchkg_data._runtime.progress import ProgressBar, progress_bar
from torchkg_data.errors import DataError
from torchkg_data.kg.store import verdicts

MAGIC = b"\x89TKG\r\n\x1a\n"
VERSIONS = (1, 2, 3)

# A file starts with the magic bytes, the version, and the length and SHA-256 of its JSON header.
_PREFIX = struct.Struct("<8sII32s")
_ALIGNMENT = 64
_CHUNK_BYTES = 1 << 26
_MAX_HEADER_BYTES = 1 << 20
_DTYPES = ("|u1", "<i4", "<u4", "<i8")

Arrays = dict[str, NDArray[Any]]


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _chunks(array: NDArray[Any]) -> list[Any]:
    data = np.ascontiguousarray(array).ravel().view(np.uint8)
    return [data[at : at + _CHUNK_BYTES].data for at in range(0, len(data), _CHUNK_BYTES)]


def _checksum(array: NDArray[Any], bar: ProgressBar) -> int:
    crc = 0
    for chunk in _chunks(array):
        crc = zlib.crc32(chunk, crc)
        bar.update(len(chunk))
    return crc


def write(path: str, facts: dict[str, Any], arrays: Arrays, version: int, progress: bool) -> str:
    """Write the file, and return its fingerprint."""
    total = 2 * sum(array.nbytes for array in arrays.values())
    with progress_bar("saving", total, show=progress, unit="B") as bar, AtomicFile(path) as file:
        listed = [
            {"name": name, "dtype": a.dtype.str, "shape": a.shape, "crc32": _checksum(a, bar)}
            for name, a in arrays.items()
        ]
        header = json.dumps({**facts, "arrays": listed}, sort_keys=True).encode()
        header = header.ljust(_aligned(_PREFIX.size + len(header)) - _PREFIX.size)
        file.write(_PREFIX.pack(MAGIC, version, len(header), hashlib.sha256(header).digest()))
        file.write(header)
        for array in arrays.values():
            for chunk in _chunks(array):
                file.write(chunk)
                bar.update(len(chunk))
            file.write(bytes(-array.nbytes % _ALIGNMENT))
    fingerprint = hashlib.sha256(header).hexdigest()
    if not is_url(path):
        verdicts.record_written(path, fingerprint)
    return fingerprint


def damaged(path: str, cause: str) -> DataError:
    return DataError(f"{path}: the saved graph is damaged: {cause}. Save or copy it again")


def read(path: str, *, verify: bool | None, progress: bool) -> tuple[dict[str, Any], Arrays, str]:
    """Return the facts, the arrays and a fingerprint. A remote file is read, and not mapped.

    If `verify` is None, the arrays are checked unless the file is known to have passed.
    """
    status = None
    with open_binary(path) as file:
        data: Any = file.read(-1 if is_url(path) else _PREFIX.size)
        if len(data) < _PREFIX.size:
            raise damaged(path, f"it is cut to {len(data)} bytes")
        if not is_url(path):
            status = os.fstat(file.fileno())
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    magic, version, length, digest = _PREFIX.unpack_from(data)
    if magic != MAGIC:
        raise damaged(path, f"it starts with {magic!r}, not {MAGIC!r}")
    if version not in VERSIONS:
        raise DataError(
            f"{path}: the graph has format version {version}, and this release reads up to "
            f"version {VERSIONS[-1]}. Upgrade torchkg-data"
        )
    header = data[_PREFIX.size : _PREFIX.size + min(length, _MAX_HEADER_BYTES)]
    if len(header) != length or hashlib.sha256(header).digest() != digest:
        raise damaged(path, "its header is cut, or fails its checksum")
    arrays, places, at = {}, [], _PREFIX.size + length
    try:
        facts = json.loads(header)
        for entry in facts.pop("arrays"):
            name, dtype, shape = entry["name"], entry["dtype"], entry["shape"]
            if dtype not in _DTYPES or min(shape) < 0 or at % _ALIGNMENT:
                raise ValueError(name)
            end = at + math.prod(shape) * np.dtype(dtype).itemsize
            if _aligned(end) > len(data):
                raise damaged(path, f"it is cut at byte {len(data):,}, within {name}")
            arrays[name] = np.frombuffer(data, dtype, math.prod(shape), at).reshape(shape)
            places.append((name, at, end, entry["crc32"]))
            at = _aligned(end)
    except DataError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise damaged(path, "its header does not describe arrays") from None
    if at != len(data):
        raise damaged(path, f"it has {len(data) - at:,} bytes too many")

    def check() -> None:
        with progress_bar("verifying", len(data), show=progress, unit="B") as bar:
            for name, start, end, crc in places:
                if _checksum(arrays[name], bar) != crc or any(data[end : _aligned(end)]):
                    raise damaged(path, f"{name}, from byte {start:,}, fails its checksum")

    if verify is not False:
        if status is None:
            check()
        else:
            verdicts.check_once(path, status, digest.hex(), check, again=bool(verify))
    return facts, arrays, digest.hex()
