"""Turns a text file, however it was saved, into blocks of whole lines of UTF-8."""

import codecs
import io
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from torchkg_data._io.compression import CompressionError, decompressed
from torchkg_data._io.opening import open_binary, stamp
from torchkg_data._io.signatures import other_kind
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import Advice, DataError

_BLOCK_BYTES = 1 << 20
MAX_LINE_LENGTH = 1 << 24


class TextBlock(NamedTuple):
    """Whole lines of UTF-8, each of which ends in a bare newline."""

    text: bytes
    first_line: int
    unterminated: bool = False  # The block is the file's last line, which had no newline.

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.decode().split("\n")[:-1], self.first_line)

    def line_at(self, offset: int) -> tuple[int, str]:
        """Return the number and the text of the line that starts at `offset`."""
        line = self.text[offset : self.text.index(b"\n", offset)]
        return self.first_line + self.text.count(b"\n", 0, offset), line.decode()


def text_blocks(
    path: str,
    *,
    encoding: str | None = None,
    errors: str = "strict",
    progress: bool = False,
    cut_long_lines: bool = False,
) -> Iterator[TextBlock]:
    """Yield the file's lines. Without `encoding`, it is UTF-8 or what its byte order mark says.

    A line over the limit is an error, or comes in pieces with `cut_long_lines`.
    """
    import webencodings

    try:
        if encoding:
            decoder = codecs.getincrementaldecoder(encoding)(errors)
        else:
            decoder = webencodings.IncrementalDecoder("utf-8", errors)
    except LookupError:
        raise ValueError(f"encoding={encoding!r} names no encoding") from None
    decode = io.IncrementalNewlineDecoder(decoder, translate=True).decode
    line, rest = 1, ""
    try:
        for number, raw in enumerate(itertools.chain(_content(path, progress), [b""])):
            if number == 0 and (kind := other_kind(raw)):
                raise DataError(f"{path}, line 1: this is {kind}")
            text = rest + decode(raw, final=not raw)
            if line == 1:
                text = text.removeprefix("\ufeff")  # A named encoding may leave the mark in.
            end = text.rfind("\n") + 1
            if cut_long_lines and len(text) - end > MAX_LINE_LENGTH:
                end = len(text)
            rest = text[end:]
            if len(rest) > MAX_LINE_LENGTH:
                raise DataError(
                    f"{path}, line {line}: no line end within {MAX_LINE_LENGTH:,} characters"
                )
            if end:
                block = text[:end].encode()
                yield TextBlock(block, line)
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if rest:
            yield TextBlock(f"{rest}\n".encode(), line, unterminated=True)
    except UnicodeError as error:
        raise _decoding_error(path, line, encoding, error) from None
    except CompressionError as error:
        raise DataError(f"{path}, line {line}: {error}") from None


def from_line(blocks: Iterator[TextBlock], first_line: int) -> Iterator[TextBlock]:
    """Drop the lines before `first_line`, such as a title or a header."""
    for block in blocks:
        if (before := first_line - block.first_line) <= 0:
            yield block
        elif rest := b"".join(block.text.split(b"\n", before)[before:]):
            yield TextBlock(rest, first_line)


def numbered_lines(
    path: str, *, encoding: str | None = None, progress: bool = False
) -> Iterator[tuple[int, str]]:
    for block in text_blocks(path, encoding=encoding, progress=progress):
        yield from block.lines()


def _content(path: str, progress: bool) -> Iterator[bytes]:
    with open_binary(path) as file:
        size = stamp(path)[0] if progress else None
        with progress_bar(os.path.basename(path), size, show=progress, unit="B") as bar:

            def read(count: int) -> bytes:
                data = file.read(count)
                bar.update(len(data))
                return data

            yield from decompressed(read, block_bytes=_BLOCK_BYTES)


def _decoding_error(path: str, line: int, encoding: str | None, error: UnicodeError) -> DataError:
    cause = str(error)
    if isinstance(error, UnicodeDecodeError):
        before = error.object[: error.start].decode(error.encoding, "replace")
        line += before.count("\n") or before.count("\r")
        cause = f"found the bytes {error.object[error.start : error.end].hex(' ')}"
        encoding = encoding or error.encoding
    return DataError(
        f"{path}, line {line}: the text is not {encoding} ({cause})",
        Advice("Save the file as UTF-8, or name its encoding, such as {}", encoding="cp1252"),
    )


def excerpt(text: str, limit: int = 80) -> str:
    """Return `text` quoted for a message, and shortened if it is long."""
    return repr(text) if len(text) <= limit else repr(text[:limit]) + "..."
