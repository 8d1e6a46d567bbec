"""Writes TFRecord files."""

import contextlib
import multiprocessing
import os
import threading
import warnings
import weakref
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NoReturn

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.background import in_background
from torchkg_data._io.compression import WINDOW_BITS, codec_by_suffix
from torchkg_data._io.opening import PathLike, location
from torchkg_data._runtime.arguments import choice
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError
from torchkg_data.tfrecord.writing._encoder import encode
from torchkg_data.tfrecord.writing.columns import Column, column, one_cell, one_sequence

# A second thread compresses and writes this much at a time, while the caller encodes more.
_CHUNK_BYTES = 1 << 21
_ONE_PROCESS = "Give each process its own file, or return the records to the process that opened it"


class TFRecordWriter:
    """Writes records to a file, which appears on `close` or when a `with` block ends without error.

    A value that cannot be written raises at once, and the writer stays usable. A failure of the
    disk is raised by a later write, or by `close`. Only the process that opened the file can write.

    Args:
        path: A local path or an fsspec URL.
        compression: "gzip", "zlib" or None. By default the suffix decides: .gz or .zlib.
    """

    def __init__(self, path: PathLike, *, compression: str | None = "infer") -> None:
        self.path = location(path)
        compression = compression.lower() if isinstance(compression, str) else compression
        if choice("compression", compression, ("infer", *WINDOW_BITS, None)) == "infer":
            compression = _compression_by_suffix(self.path)
        self._lock, self._owner, self._threads = threading.Lock(), os.getpid(), thread_count()
        # A spawned worker runs a script's top level again before it becomes the current process.
        self._process = multiprocessing.current_process()
        self._closed = self._failed = False
        self._file = AtomicFile(self.path)
        self._deflater = zlib.compressobj(wbits=WINDOW_BITS[compression]) if compression else None
        self._buffered: list[bytes] = []
        self._buffered_bytes = 0
        self._writing: Future[None] | None = None
        self._unclosed = weakref.finalize(
            self, _abandon, self._buffered, self._file, self._deflater, self._owner
        )

    def write(
        self, features: Mapping[str, Any], *, sequences: Mapping[str, Any] | None = None
    ) -> None:
        """Write one Example, or one SequenceExample if `sequences` is given.

        Args:
            features: Values by name: numbers, text, bytes, or lists, arrays or tensors of those.
            sequences: Feature lists by name. Each has one such value for each step.
        """
        columns = _columns(features, one_cell) + _columns(sequences or {}, one_sequence)
        self._append(encode(columns, 1, False, 1))

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Write one record for each row of a batch.

        Args:
            columns: Arrays [B, ...], lists of B values, `Ragged`s or `FeatureList`s, by name.
        """
        made = _columns(columns, column)
        rows = made[0].rows if made else 0
        for other in made:
            if other.rows != rows:
                raise DataError(
                    f"the feature {other.name!r} has {other.rows} rows, but {made[0].name!r} "
                    f"has {rows}"
                )
        self._append(encode(made, rows, False, self._threads))

    def write_raw(self, *records: bytes) -> None:
        """Write records that are already serialised.

        Args:
            records: The bytes of each record.
        """
        values = list(map(_raw_record, records))
        self._append(encode([Column("", 1, values, len(values))], len(values), True, 1))

    def close(self) -> None:
        """Finish the file, and give it its name once it is on the disk."""
        if not self._is_owner():
            return
        with self._lock:
            if self._failed:
                raise OSError(f"{self.path} was not made, because a write failed")
            if self._closed:
                return
            try:
                self._finish_write()
                _drain(self._buffered, self._file, self._deflater)
                self._file.write(self._deflater.flush() if self._deflater else b"")
                self._file.commit()
            except BaseException:
                self._discard(failed=True)
                raise
            self._closed = True
            self._unclosed.detach()

    def _is_owner(self) -> bool:
        """Ask this before taking the lock, which a forked child may have inherited while held."""
        return os.getpid() == self._owner and multiprocessing.current_process() is self._process

    def _append(self, data: bytes) -> None:
        if not self._is_owner():
            raise RuntimeError(f"another process opened {self.path}. {_ONE_PROCESS}")
        with self._lock:
            if self._closed:
                raise ValueError(f"the writer of {self.path} is closed")
            try:
                self._buffered.append(data)
                self._buffered_bytes += len(data)
                if self._buffered_bytes >= _CHUNK_BYTES:
                    self._finish_write()
                    parts, self._buffered[:], self._buffered_bytes = self._buffered[:], [], 0

                    # The call holds `self`, so the finaliser cannot write later records first.
                    def drain() -> None:
                        _drain(parts, self._file, self._deflater)

                    if self._file.is_thread_safe:
                        self._writing = in_background(drain)
                    else:
                        drain()
            except BaseException:
                self._discard(failed=True)
                raise

    def _finish_write(self) -> None:
        """Wait for the pending write, and raise its error if it failed."""
        if self._writing:
            self._writing.result()

    def _discard(self, *, failed: bool) -> None:
        self._failed |= failed
        if not self._closed:
            self._closed = True
            self._unclosed.detach()
            self._buffered.clear()
            try:
                with contextlib.suppress(Exception):
                    self._finish_write()
            finally:
                self._file.discard()

    def __enter__(self) -> "TFRecordWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif self._is_owner():
            with self._lock:
                self._discard(failed=False)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"the writer of {self.path} cannot be copied or sent. {_ONE_PROCESS}")

    def __repr__(self) -> str:
        return f"TFRecordWriter({self.path!r}{', closed' if self._closed else ''})"


def _compression_by_suffix(path: str) -> str | None:
    """TensorFlow reads only gzip and zlib, so the suffixes of other codecs mean nothing here."""
    if path.lower().endswith((".zlib", ".zz", ".z")):
        return "zlib"
    return "gzip" if codec_by_suffix(path) == "gzip" else None


def _drain(parts: list[bytes], file: AtomicFile, deflater: Any) -> None:
    """Move `parts` into the file."""
    if parts:
        data, parts[:] = b"".join(parts), []
        file.write(deflater.compress(data) if deflater else data)


def _abandon(parts: list[bytes], file: AtomicFile, deflater: Any, owner: int) -> None:
    """Leave an unclosed writer's records in its draft, unless this process is a forked child."""
    if os.getpid() == owner:
        _drain(parts, file, deflater)
        problem = f"{file.path} was never closed, so what was written is in {file.draft}"
        warnings.warn(problem, stacklevel=1)


def _raw_record(record: Any) -> bytes:
    # The format is checked because every array has a buffer. An object array's holds addresses.
    with contextlib.suppress(TypeError, ValueError), memoryview(record) as view:
        if view.ndim == 1 and view.format.lstrip("<>") in ("B", "b", "c"):
            return view.tobytes()
    raise TypeError(
        f"a raw record must be bytes, not {type(record).__name__}. For several, call "
        "write_raw(*records)"
    )


def _columns(values: Mapping[str, Any], make: Callable[[str, Any], Column]) -> list[Column]:
    if not isinstance(values, Mapping):
        is_table = hasattr(values, "columns")
        hint = "Give write_batch its columns by name" if is_table else "For bytes, use write_raw"
        raise TypeError(f"expected a dict of features, not {type(values).__name__}. {hint}")
    for name in values:
        if not isinstance(name, str):
            raise TypeError(f"the name of a feature must be text, not {name!r}")
    return [make(name, value) for name, value in values.items()]
