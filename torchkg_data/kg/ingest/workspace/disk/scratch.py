"""Temporary files that are written in order, and then mapped as arrays."""

import contextlib
import itertools
import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data._io.failures import naming
from torchkg_data._runtime.progress import ProgressBar, progress_bar
from torchkg_data.kg.ingest.workspace.disk.budget import Budget


class Spool:
    """A file without a name, so its space is freed with its last array, even if the process dies.

    Every byte is written before it is mapped. A full disk is then an error, and not a crash.
    """

    def __init__(self, scratch: "Scratch") -> None:
        self._folder, self.size = scratch.folder, 0
        with naming(self._folder):
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        scratch.closing.enter_context(self._file)

    def append(self, values: Any) -> None:
        """Write a contiguous array, or any other buffer."""
        rest = np.frombuffer(values, np.uint8)
        self.size += len(rest)
        with naming(self._folder):
            while len(rest):
                rest = rest[self._file.write(rest.data) :]

    def mapped(self, dtype: DTypeLike) -> NDArray[Any]:
        """Close the file, and return its content as a writeable array."""
        with self._file, naming(self._folder):
            content = mmap.mmap(self._file.fileno(), 0) if self.size else bytearray()
        return np.frombuffer(content, dtype)


class ArrowSpool:
    """Keeps Arrow arrays of any types."""

    def __init__(self, scratch: "Scratch") -> None:
        self._spool, self._bounds = Spool(scratch), [0]

    def append(self, values: Any) -> None:
        import pyarrow as pa

        batch, sink = pa.record_batch([values], ["values"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        self._spool.append(sink.getvalue())
        self._bounds.append(self._spool.size)

    def arrays(self) -> list[Any]:
        import pyarrow as pa

        content = pa.py_buffer(self._spool.mapped(np.uint8))
        streams = (content[start:end] for start, end in itertools.pairwise(self._bounds))
        return [pa.ipc.open_stream(stream).read_next_batch()[0] for stream in streams]


@dataclass
class Scratch:
    folder: str
    budget: Budget
    progress: bool
    closing: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def parts(self, size: int) -> Iterator[slice]:
        step = self.budget.part_rows
        return (slice(start, min(start + step, size)) for start in range(0, size, step))

    def bar(self, stage: str, total: int) -> ProgressBar:
        return progress_bar(stage, total, show=self.progress, unit="row")

    def join(self, parts: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Do as `np.concatenate` does. There must be at least one part."""
        spool = Spool(self)
        for part in parts:
            spool.append(np.ascontiguousarray(part).ravel())
        return spool.mapped(part.dtype).reshape(-1, *part.shape[1:])

    def join_values(self, parts: Iterable[Any]) -> list[Any]:
        spool = ArrowSpool(self)
        for part in parts:
            spool.append(part)
        return spool.arrays()

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        spool, part = Spool(self), np.zeros(self.budget.part_rows, dtype)
        for own in self.parts(math.prod(shape)):
            spool.append(part[: own.stop - own.start])
        return spool.mapped(dtype).reshape(shape)


@contextlib.contextmanager
def scratch_folder(parent: str, budget: Budget, progress: bool) -> Iterator[Scratch]:
    with naming(parent):
        folder = tempfile.TemporaryDirectory(
            ".tmp", ".building-", parent, ignore_cleanup_errors=True
        )
    scratch = Scratch(folder.name, budget, progress)
    with folder, scratch.closing:
        yield scratch
