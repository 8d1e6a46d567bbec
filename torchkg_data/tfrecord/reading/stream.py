"""Reads a file's content through a buffer that slides forward."""

from collections.abc import Callable, Generator

from torchkg_data._io.compression import CompressionError, InflationError, chunks
from torchkg_data._io.opening import open_binary
from torchkg_data._runtime.background import in_background

# The largest record must pass the limit on inflation, even if it is all zeros.
_FREELY_INFLATED = 300 << 20


class Stream:
    """A file's content from `position`, which must be 0 in a compressed file or on a web server.

    Damaged compression ends the content early, and sets `damage`. The limit on inflation does the
    same, and also sets `refused`. `advance` is told the size of each read, for a progress bar.
    `is_sound` says that the index has found no damage.
    """

    def __init__(
        self,
        path: str,
        compression: str | None,
        position: int = 0,
        is_sound: bool = False,
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.position = position
        self.damage: str | None = None
        self.refused = False
        self._buffer = memoryview(b"")
        self._chunks = _content(path, compression, position, advance, is_sound)

    def read_ahead(self) -> None:
        """From now on, let another thread read and inflate."""
        self._chunks = in_background(self._chunks)

    def peek(self, size: int) -> memoryview:
        """Return at least `size` bytes from the position, unless the content ends first."""
        if len(self._buffer) < size and (chunk := self._next_chunk()) is not None:
            gathered = bytearray(self._buffer)
            gathered += chunk
            while len(gathered) < size and (chunk := self._next_chunk()) is not None:
                gathered += chunk
            self._buffer = memoryview(gathered)
        return self._buffer

    def read(self, size: int) -> bytearray | memoryview:
        """Return up to `size` bytes, and move past them. Only those that span chunks are copied."""
        gathered = bytearray()
        while size > len(self._buffer) and (chunk := self._next_chunk()) is not None:
            gathered += self._buffer
            size, self._buffer = size - len(self._buffer), memoryview(chunk)
        last, self._buffer = self._buffer[:size], self._buffer[size:]
        self.position += len(gathered) + len(last)
        if not gathered:
            return last
        gathered += last
        return gathered

    def skip(self, size: int) -> None:
        while size > len(self._buffer) and (chunk := self._next_chunk()) is not None:
            size -= len(self._buffer)
            self.position += len(self._buffer)
            self._buffer = memoryview(chunk)
        self.position += min(size, len(self._buffer))
        self._buffer = self._buffer[min(size, len(self._buffer)) :]

    def _next_chunk(self) -> bytes | None:
        try:
            return next(self._chunks, None)
        except CompressionError as error:
            self.damage, self.refused = str(error), isinstance(error, InflationError)
            return None

    def close(self) -> None:
        self._chunks.close()


def _content(
    path: str,
    compression: str | None,
    position: int,
    advance: Callable[[int], None],
    is_sound: bool,
) -> Generator[bytes, None, None]:
    with open_binary(path) as file:
        if position:
            file.seek(position)

        def read(size: int) -> bytes:
            data = file.read(size)
            advance(len(data))
            return data

        yield from chunks(read, compression, _FREELY_INFLATED, is_sound)
