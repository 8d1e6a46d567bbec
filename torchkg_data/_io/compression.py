"""Recognises compression, by a file's name or by its content, and does or undoes it."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

WINDOW_BITS = {"gzip": 31, "zlib": 15}
CHUNK_BYTES = 1 << 20
# The output of this much input stays in the cache, and comes before the decoder's threads sleep.
_INFLATED_AT_ONCE = 1 << 15
MAX_INFLATION = 200


class _Codec(NamedTuple):
    suffixes: tuple[str, ...]
    signature: bytes  # This pattern matches the first bytes of a file, and no likely text.
    module: str
    decompressor: str = ""  # This names a class of the module. gzip uses faster libraries.


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_CODECS = {
    "gzip": _Codec((".gz", ".gzip"), rb"\x1f\x8b\x08", "gzip"),
    "bzip2": _Codec((".bz2",), rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2", "BZ2Decompressor"),
    "xz": _Codec((".xz",), rb"\xfd7zXZ", "lzma", "LZMADecompressor"),
    # pzstd starts a file with a frame that readers skip.
    "zstd": _Codec((".zst",), rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18", _ZSTD, "ZstdDecompressor"),
}


class CompressionError(Exception):
    """The stream is cut or damaged. The reader that catches this adds the line or the record."""


class InflationError(CompressionError):
    """The stream inflates past the limit. It may be sound, so it must not be skipped as damage."""


def codec_by_suffix(path: str) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return next((name for name, codec in _CODECS.items() if suffix in codec.suffixes), None)


def codec_by_content(head: bytes) -> str | None:
    return next((name for name, codec in _CODECS.items() if re.match(codec.signature, head)), None)


def without_codec_suffix(path: str) -> str:
    return os.path.splitext(path)[0] if codec_by_suffix(path) else path


def compressed_by_suffix(path: str, data: bytes) -> bytes:
    """Return `data`, compressed if the name of `path` asks for that. Results may be joined."""
    codec = codec_by_suffix(path)
    return importlib.import_module(_CODECS[codec].module).compress(data) if codec else data


def decompressed(
    read: Callable[[int], bytes], *, block_bytes: int = CHUNK_BYTES, allowance: int = 1 << 23
) -> Iterator[bytes]:
    """Yield a file's content as `chunks` does, whatever its codec. No chunk is empty."""
    waiting = [read(block_bytes)]
    codec = codec_by_content(waiting[0])
    content = chunks(lambda _: waiting.pop() if waiting else read(block_bytes), codec, allowance)
    return filter(None, content)


def chunks(
    read: Callable[[int], bytes], compression: str | None, allowance: int, is_sound: bool = False
) -> Iterator[bytes]:
    """Yield a file's content, inflated. A CompressionError follows what comes before the damage.

    The limit on inflation applies once the content is longer than `allowance` bytes. In gzip and
    zlib, every byte before the damage is salvaged, unless the caller says that the file `is_sound`.
    """
    if compression is None:
        yield from iter(lambda: read(CHUNK_BYTES), b"")
        return
    # xopen, smart_open and fsspec cannot replace this loop. They read no zlib. They drop the data
    # just before damage in gzip, or else inflate it slowly. And if a later stream of a bzip2 or xz
    # file starts with damage, they take that for the end of the file, and raise nothing.
    salvages = compression in WINDOW_BITS and not is_sound
    inflater: Any = None
    bytes_in = bytes_out = 0
    # Each call of the inflater ends by waiting for the GIL, so a sound file takes few large ones.
    for data in iter(lambda: read(_INFLATED_AT_ONCE << 3 * is_sound), b""):
        more_output, bytes_in = False, bytes_in + len(data)
        while data or more_output:
            if inflater is None:
                # Tapes and some copying tools pad a file with zeros.
                if not (data := data.lstrip(b"\0")):
                    break
                inflater = _inflater(compression, is_sound)
            before = inflater.copy() if salvages else None
            try:
                content = inflater.decompress(data, CHUNK_BYTES)
            except MemoryError:
                raise
            except Exception as error:  # Each library has its own class of error.
                if before:
                    # A call that fails drops its output, so it is repeated a byte at a time.
                    salvaged = bytearray()
                    with contextlib.suppress(type(error)):
                        for at in range(len(data)):
                            salvaged += before.decompress(data[at : at + 1])
                    yield bytes(salvaged)
                cause = str(error).rpartition(": ")[2]
                raise CompressionError(f"the {compression} stream is damaged ({cause})") from None
            # zlib hands back the input that it has not reached. The other libraries keep it.
            data = getattr(inflater, "unused_data" if inflater.eof else "unconsumed_tail", b"")
            bytes_out += len(content)
            if bytes_out > allowance:
                _limit_inflation(compression, bytes_in - len(data), bytes_out)
            yield content
            more_output = len(content) == CHUNK_BYTES
            if inflater.eof:
                more_output, inflater = False, None
    if inflater is not None:
        raise CompressionError(f"the {compression} stream is cut short")


def _inflater(compression: str, is_sound: bool) -> Any:
    if compression in WINDOW_BITS and is_sound:
        # ISA-L is faster than zlib-ng, but cannot copy its state, which salvaging needs.
        isal = importlib.import_module("isal.igzip_lib")
        return isal.IgzipDecompressor(getattr(isal, f"DECOMP_{compression.upper()}"))
    if compression in WINDOW_BITS:
        return importlib.import_module("zlib_ng.zlib_ng").decompressobj(WINDOW_BITS[compression])
    codec = _CODECS[compression]
    return getattr(importlib.import_module(codec.module), codec.decompressor)()


def max_inflation() -> float:
    return float(os.environ.get("TORCHKG_DATA_MAX_INFLATION") or MAX_INFLATION)


def _limit_inflation(compression: str, bytes_in: int, bytes_out: int) -> None:
    if bytes_out > (ratio := max_inflation()) * bytes_in:
        raise InflationError(
            f"the {compression} stream inflates over {ratio:g} times. If that is intended, "
            "unpack the file, or raise TORCHKG_DATA_MAX_INFLATION"
        )
