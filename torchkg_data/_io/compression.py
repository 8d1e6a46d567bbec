"""Reads a file a chunk at a time, inflating it if it is gzip or zlib."""

import os
import zlib
from collections.abc import Callable, Iterator
from typing import Any

WINDOW_BITS = {"gzip": 31, "zlib": 15}
CHUNK_BYTES = 1 << 20
MAX_INFLATION = 200


class CompressionError(Exception):
    """The stream is cut or damaged. Whoever catches this knows the line or the record."""


class InflationError(CompressionError):
    """The stream is past a limit, but may be sound: it is not to be skipped as damage."""


def detect(head: bytes) -> str | None:
    """The compression whose header `head` starts with. A zlib header is short, so it is tried."""
    if head.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    try:
        zlib.decompressobj().decompress(head, 1)
    except zlib.error:
        return None
    return "zlib" if len(head) > 1 else None


def chunks(
    read: Callable[[int], bytes], compression: str | None, allowance: int
) -> Iterator[bytes]:
    """The content, of every member. All that can be read comes before any CompressionError.

    Past `allowance` bytes, content that inflates as real data does not is refused.
    """
    if compression is None:
        yield from iter(lambda: read(CHUNK_BYTES), b"")
        return
    inflater: Any = None
    most = float(os.environ.get("TORCHKG_DATA_MAX_INFLATION") or MAX_INFLATION)
    taken = given = 0
    for data in iter(lambda: read(CHUNK_BYTES // 4), b""):
        full, taken = False, taken + len(data)
        while data or full:
            if inflater is None:
                # Tapes and some copying tools pad a file with zeros.
                if not (data := data.lstrip(b"\0")):
                    break
                inflater = zlib.decompressobj(WINDOW_BITS[compression])
            before = inflater.copy()
            try:
                content = inflater.decompress(data, CHUNK_BYTES)
            except zlib.error as error:
                yield _before_the_damage(before, data)
                cause = str(error).rpartition(": ")[2]
                raise CompressionError(f"the {compression} stream is damaged ({cause})") from None
            given += len(content)
            if given > max(
                allowance, most * (taken - len(inflater.unconsumed_tail or inflater.unused_data))
            ):
                raise InflationError(
                    f"the {compression} stream inflates over {most:g} times. If it is meant to, "
                    "unpack it, or raise TORCHKG_DATA_MAX_INFLATION"
                )
            yield content
            data, full = inflater.unconsumed_tail, len(content) == CHUNK_BYTES
            if inflater.eof:
                data, full, inflater = inflater.unused_data, False, None
    if inflater is not None:
        raise CompressionError(f"the {compression} stream is cut short")


def _before_the_damage(inflater: Any, data: bytes) -> bytes:
    """zlib drops the output of a call that fails, so that call is made again a byte at a time."""
    content = bytearray()
    try:
        for at in range(len(data)):
            content += inflater.decompress(data[at : at + 1])
    except zlib.error:
        pass
    return bytes(content)
