"""Finds a file's compression and its sound records, and says where it is damaged."""

import contextlib
import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.compression import codec_by_content
from torchkg_data._io.opening import open_binary
from torchkg_data._io.signatures import other_kind
from torchkg_data.errors import DataError
from torchkg_data.tfrecord._framing import find_header, scan
from torchkg_data.tfrecord.reading.faults import CAUSES, Fault, record_error
from torchkg_data.tfrecord.reading.stream import Stream

HEADER_BYTES, FRAME_BYTES = 12, 16
_WORD = 0xFFFFFFFF


class FileIndex(NamedTuple):
    """Where a file's sound records are. Offsets and the size count bytes after inflation."""

    offsets: NDArray[np.int64]
    size: int
    compression: str | None
    digest: int
    # One row for each damaged place: the number of sound records before it, and its first byte.
    gaps: NDArray[np.int64] = np.zeros((0, 2), np.int64)
    first_damage: str | None = None
    uncounted: bool = False  # A gap may hide any number of records.
    unusual: bool = False  # The first record does not begin with a field of an Example.


def starts_with_record(data: bytes | memoryview) -> bool:
    return len(data) >= HEADER_BYTES and find_header(data[:HEADER_BYTES]) == 0


def compression_of(path: str) -> str | None:
    with open_binary(path) as file:
        head = file.read(4096)
    # A record's length can look like a gzip or zlib header, so its checksum is tried first.
    if starts_with_record(head):
        return None
    if codec_by_content(head) == "gzip":
        return "gzip"
    try:
        # A zlib header is too short to go by, so the data after it must inflate too.
        zlib.decompressobj().decompress(head, 1)
    except zlib.error:
        return None
    return "zlib" if len(head) > 1 else None


def index_file(path: str, limit: int, skip: bool, advance: Callable[[int], None]) -> FileIndex:
    """Read the file once, and verify every checksum. Damage raises, unless `skip` is set."""
    compression = compression_of(path)
    with contextlib.closing(Stream(path, compression, advance=advance)) as stream:
        head = bytes(stream.peek(64)[:64])
        foreign = bool(head) and not starts_with_record(head)
        parts = []
        gaps: list[tuple[int, int]] = []
        count, digest, first_damage = 0, 0, None
        # `searching` is true inside damage that has been counted, until a sound record is found.
        wanted, searching, uncounted, ends_soundly = HEADER_BYTES, False, False, False
        while True:
            data = stream.peek(wanted)
            offsets, used, digest, fault, length = scan(data, limit, digest)
            parts.append(offsets + stream.position)
            stream.skip(used)
            count += len(offsets)
            searching = searching and not used
            ended = len(data) < wanted
            wanted = length + FRAME_BYTES if fault == Fault.CUT else HEADER_BYTES
            if fault == Fault.CUT and not ended:
                continue
            at_end = fault == Fault.CUT and used == len(data)
            if stream.refused or (not searching and (stream.damage or not at_end)):
                cause = CAUSES[Fault(fault)].format(found=length, limit=limit)
                if stream.damage and (stream.refused or fault == Fault.CUT):
                    cause = stream.damage
                elif foreign and not stream.position:
                    cause += f", or this is no TFRecord file: it starts with {head[:24]!r}"
                    if kind := other_kind(head):
                        cause = f"this is no TFRecord file: it is {kind}"
                number = count + len(gaps)
                error = record_error(path, number, stream.position, cause, bool(compression))
                if not skip or stream.refused:
                    raise error
                gaps.append((count, stream.position))
                first_damage = first_damage or str(error)
            if at_end:
                break
            if fault != Fault.CUT:
                searching = _pass_damage(stream, Fault(fault), length, limit, searching)
            elif ends_soundly := ends_soundly or _ends_with_a_record(data[used + 1 :], limit):
                # The file was not cut, so this record has lost some of its bytes.
                searching = _search(stream)
            else:
                uncounted |= find_header(data[used + 1 :]) + HEADER_BYTES < len(data) - used
                stream.skip(len(data) - used)
            wanted = HEADER_BYTES
        if foreign and searching and not count:
            raise DataError(f"{first_damage}. A file with no record in it is not skipped")
    offsets, table = np.concatenate(parts), np.array(gaps, np.int64).reshape(-1, 2)
    uncounted |= stream.damage is not None
    unusual = any(head[:8]) and head[HEADER_BYTES : HEADER_BYTES + 1] not in b"\x0a\x12"
    size = stream.position
    return FileIndex(offsets, size, compression, digest, table, first_damage, uncounted, unusual)


def _pass_damage(stream: Stream, fault: Fault, length: int, limit: int, searching: bool) -> bool:
    """Move to where the next record may start, and return whether that took a search.

    Searching is the last resort, since a record's data may hold records of its own.
    """
    if fault == Fault.TOO_LARGE:
        stream.skip(length + FRAME_BYTES)
        return False
    lengths = [length]
    if fault == Fault.LENGTH_CHECKSUM:
        stated, checksum = struct.unpack_from("<QI", stream.peek(HEADER_BYTES))
        # A checksum of zero implies a length of 233 MB, which is too much to read on a guess.
        lengths = [] if searching or not checksum else [_length_of_checksum(checksum), stated]
    # If bytes were lost or added, the next record is not where the length says.
    for end in (size + FRAME_BYTES for size in lengths if size <= limit):
        ahead = stream.peek(end + HEADER_BYTES)
        if starts_with_record(ahead[end:]) or (len(ahead) == end and not stream.damage):
            stream.skip(end)
            return False
    return _search(stream)


def _search(stream: Stream) -> bool:
    stream.skip(1 + find_header(stream.peek(1)[1:]))
    return True


def _ends_with_a_record(data: memoryview, limit: int) -> bool:
    while len(data := data[find_header(data) :]) >= FRAME_BYTES:
        if (used := scan(data, limit, 0)[1]) == len(data):
            return True
        data = data[used + 1 :]
    return False


def _length_of_checksum(masked: int) -> int:
    """Return the only length below 2**32 that has this checksum, by running CRC32C backward."""
    rotated = (masked - 0xA282EAD8) & _WORD
    state = ~(rotated << 15 | rotated >> 17) & _WORD
    for _ in range(64):
        state = (state ^ 0x82F63B78) << 1 | 1 if state >> 31 else state << 1
    return state ^ _WORD
