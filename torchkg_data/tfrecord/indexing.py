"""Finds a file's compression and its sound records, and says where it is damaged."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.compression import detect
from torchkg_data._io.opening import open_binary
from torchkg_data._io.signatures import other_kind
from torchkg_data.errors import DataError
from torchkg_data.tfrecord._framing import find_header, scan
from torchkg_data.tfrecord.faults import CAUSES, Fault, record_error
from torchkg_data.tfrecord.stream import Stream

HEADER_BYTES, FRAME_BYTES = 12, 16


class FileIndex(NamedTuple):
    offsets: NDArray[np.int64]  # in the content, which for a compressed file is the inflated one
    size: int  # of the content
    compression: str | None
    digest: int
    # For each damaged place, the number of sound records before it.
    gaps: NDArray[np.int64]
    first_damage: str | None


def starts_with_record(data: bytes | memoryview) -> bool:
    return len(data) >= HEADER_BYTES and find_header(data[:HEADER_BYTES]) == 0


def compression_of(path: str) -> str | None:
    with open_binary(path) as file:
        head = file.read(4096)
    # A length can look like a compressed header, but no such header has a length's checksum.
    return None if starts_with_record(head) else detect(head)


def index_file(path: str, limit: int, skip: bool, advance: Callable[[int], None]) -> FileIndex:
    """Reads the file once and checks every checksum. Damage raises, unless `skip` is set."""
    compression = compression_of(path)
    with contextlib.closing(Stream(path, compression, 0, advance)) as stream:
        head = bytes(stream.peek(64)[:64])
        foreign = bool(head) and not starts_with_record(head)
        parts: list[Any] = []
        gaps: list[int] = []
        count, digest, first_damage = 0, 0, None
        lost = False  # whether the position is within a damaged stretch
        wanted = HEADER_BYTES
        while True:
            data = stream.peek(wanted)
            offsets, used, digest, fault, length = scan(data, limit, digest)
            parts.append(offsets + stream.position)
            stream.skip(used)
            count += len(offsets)
            lost = lost and not used
            ended = len(data) < wanted
            wanted = length + FRAME_BYTES if fault == Fault.CUT else HEADER_BYTES
            if fault == Fault.CUT and not ended:
                continue
            at_end = fault == Fault.CUT and used == len(data)
            if not lost and (stream.damage or not at_end):
                cause = CAUSES[Fault(fault)].format(found=length, limit=limit)
                if fault == Fault.CUT and stream.damage:
                    cause = stream.damage
                elif foreign and not stream.position:
                    cause = _foreign_cause(head, cause)
                number = count + len(gaps)
                error = record_error(path, number, stream.position, cause, bool(compression))
                if not skip:
                    raise error
                gaps.append(count)
                first_damage = first_damage or str(error)
            if at_end:
                break
            lost, wanted = _pass_damage(stream, Fault(fault), length), HEADER_BYTES
        if foreign and not count and len(head) >= HEADER_BYTES:
            raise DataError(first_damage)
        return FileIndex(
            np.concatenate(parts),
            stream.position,
            compression,
            digest,
            np.array(gaps, np.int64),
            first_damage,
        )


def _pass_damage(stream: Stream, fault: Fault, length: int) -> bool:
    """Move to where a record may start, and say whether that is a guess."""
    end = length + FRAME_BYTES
    if fault == Fault.TOO_LARGE:
        stream.skip(end)
        return False
    if fault == Fault.DATA_CHECKSUM:
        # If bytes were lost or added, the next record is not where the length says.
        after = stream.peek(end + HEADER_BYTES)[end:]
        if starts_with_record(after) or not (after or stream.damage):
            stream.skip(end)
            return False
    stream.skip(1 + find_header(stream.peek(1)[1:]))
    return True


def _foreign_cause(head: bytes, cause: str) -> str:
    if kind := other_kind(head):
        return f"this is no TFRecord file: it is {kind}"
    return f"{cause}, or this is no TFRecord file: it starts with {head[:24]!r}"
