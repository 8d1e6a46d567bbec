"""Brings a batch's records into memory, in the way that suits the files and the order."""

import bisect
import contextlib
import functools
import io
import itertools
import os
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from torchkg_data._io.opening import is_url, is_web, local_stamp
from torchkg_data._io.remote import archive_of
from torchkg_data.loading._order import derived_seed, shuffled_rows
from torchkg_data.tfrecord._framing import Window
from torchkg_data.tfrecord.reading.shards import Offsets, Shard, Shards
from torchkg_data.tfrecord.reading.stream import Stream

# These two constants fix ShuffleBufferFetcher's order, so changing them changes batches.
MIXED_SHARDS = 4
SEGMENT_BYTES = 1 << 24
# Linux allows a process 65,530 mappings by default, for all its datasets and libraries.
MAX_MAPPED = 1 << 14
LONG_SHARD_BYTES = 1 << 22  # A shorter shard would end before its thread got ahead.
HAS_PREAD = os.name != "nt"


class RowRange(NamedTuple):
    """Consecutive rows of one shard."""

    shard: int
    first: int
    end: int


class OpenFile(io.FileIO):
    """A shard's file, which stays open for as long as a batch refers to it."""

    __del__ = io.FileIO.close  # This runs no Python code, so an interrupt cannot leak the file.

    def __init__(self, shard: Shard) -> None:
        super().__init__(shard.path)
        self.shard = shard
        shard.require_unchanged(local_stamp(os.fstat(self.fileno())))

    def check(self) -> None:
        self.shard.require_unchanged(local_stamp(os.stat(self.shard.path)))


class FileRange(NamedTuple):
    """Consecutive records of a plain file, which the decoder's threads will read."""

    file: OpenFile
    origin: int  # The offset of the file's first byte, among the bytes of all the shards.
    end: int


class Records(NamedTuple):
    source: Window | FileRange
    offsets: Offsets
    check: Callable[[], None] | None = None  # Raises if a file that is yet to be read has changed.


def fetcher_for(shards: Shards, shuffle: bool) -> type["SequentialFetcher"]:
    mappable = all(shard.mappable for shard in shards.shards)
    if shuffle:
        return MemoryMapFetcher if mappable else ShuffleBufferFetcher
    return PreadFetcher if mappable and HAS_PREAD else SequentialFetcher


class SequentialFetcher:
    """Reads each batch's bytes in file order. No fetcher may be shared between threads."""

    def __init__(self, shards: Shards, seed: int = 0) -> None:
        self.shards, self.seed = shards, seed
        self._streams: dict[int, Stream] = {}
        self._archive: Any = None  # The next shard may be in the same archive.
        self._inflates_ahead = False

    def spare(self, threads: int) -> int:
        """Take one of the threads to inflate on, if that pays, and return how many are left."""
        self._inflates_ahead = threads > 1 and self._has_much_to_inflate
        return threads - self._inflates_ahead

    @functools.cached_property
    def _has_much_to_inflate(self) -> bool:
        shards = self.shards.shards
        are_long = self.shards.first_bytes[-1] >= LONG_SHARD_BYTES * len(shards)
        return are_long and all(own.compression and not is_url(own.path) for own in shards)

    def records(self, epoch: int, first: int, count: int) -> Records:
        """Return `count` records, from position `first` in the order of `epoch`."""
        return Records(*self._gather(list(self._runs(first, count))))

    def _gather(self, runs: list[RowRange]) -> tuple[Window, Offsets]:
        parts = [self.shards.offsets[run.first : run.end] for run in runs]
        # Positions past the end start again from row 0, so two runs may have the same start.
        pieces = sorted(self._pieces_of(runs), key=lambda piece: (piece[0], len(piece[1])))
        return Window(pieces), parts[0] if len(runs) == 1 else np.concatenate(parts)

    def _runs(self, first: int, count: int) -> Iterator[RowRange]:
        while count:
            first %= len(self.shards)
            shard = self.shards.shard_of(first)
            end = min(first + count, self.shards.first_rows[shard + 1])
            yield RowRange(shard, first, end)
            first, count = end, count - (end - first)

    def _pieces_of(self, runs: list[RowRange]) -> list[tuple[int, Any]]:
        pieces = []
        for run in runs:
            for start, end in self.shards.extents(*run):
                pieces.append((start, self._read(run.shard, start, end)))
            if run.end == self.shards.first_rows[run.shard + 1]:
                self._streams.pop(run.shard, None)
            elif len(self._streams) > MIXED_SHARDS:
                del self._streams[next(iter(self._streams))]
        return pieces

    def _read(self, number: int, start: int, end: int) -> Any:
        shard = self.shards.shards[number]
        position = start - self.shards.first_bytes[number]
        if shard.mappable:
            with open(shard.path, "rb") as file:
                shard.require_unchanged(local_stamp(os.fstat(file.fileno())))
                file.seek(position)
                return file.read(end - start)
        # A stream is put back only after a read that succeeded.
        stream = self._streams.pop(number, None)
        seeks = shard.compression is None and not is_web(shard.path)
        reach = SEGMENT_BYTES if seeks else position
        if stream is None or not 0 <= position - stream.position <= reach:
            self._archive = archive_of(shard.path)
            shard.require_unchanged()
            is_sound = self.shards.first_damage is None
            stream = Stream(shard.path, shard.compression, position if seeks else 0, is_sound)
            if self._inflates_ahead:
                stream.read_ahead()
        stream.skip(position - stream.position)
        data = stream.read(end - start)
        self._streams[number] = stream
        return data

    def walk(self, rows: int | None = None, first: int = 0) -> Iterator[tuple[Window, Offsets]]:
        """Yield the records from row `first` up to row `rows`, a few megabytes at a time."""
        offsets = self.shards.offsets[:rows]
        while first < len(offsets):
            end = min(first + 4096, int(np.searchsorted(offsets, offsets[first] + (1 << 22))))
            yield self._gather(list(self._runs(first, end - first)))
            first = end


class PreadFetcher(SequentialFetcher):
    """Lets the decoder's threads read each batch that is one range of a plain local file."""

    _last_file: weakref.ref[OpenFile] | None = None

    def records(self, epoch: int, first: int, count: int) -> Records:
        shards = self.shards
        number = shards.shard_of(first)
        if number == len(shards.shards) or first + count > shards.first_rows[number + 1]:
            return super().records(epoch, first, count)
        (_, end), *others = shards.extents(number, first, first + count)
        if others:
            return super().records(epoch, first, count)
        file = self._last_file() if self._last_file else None
        if file is None or file.shard is not shards.shards[number]:
            file = OpenFile(shards.shards[number])
            self._last_file = weakref.ref(file)
        source = FileRange(file, shards.first_bytes[number], end)
        return Records(source, shards.offsets[first : first + count], file.check)


class MemoryMapFetcher(SequentialFetcher):
    """Shuffles all the records of plain local files, through memory maps."""

    def __init__(self, shards: Shards, seed: int) -> None:
        super().__init__(shards, seed)
        self._next_check = 0.0
        self._window = None
        # Not every file system can map a file. Records are then read one by one.
        if len(shards.shards) <= MAX_MAPPED:
            self._check()
            with contextlib.suppress(OSError):
                self._window = self._map()

    def _map(self) -> Window:
        import pyarrow

        shards, pieces = self.shards, []
        for shard, start in zip(shards.shards, shards.first_bytes, strict=False):
            if shard.stamp[0]:
                # Python's mmap would keep a descriptor open for each file, and Arrow's does not.
                with pyarrow.memory_map(shard.path) as file:
                    pieces.append((start, file.read_buffer()))
        window = Window(pieces, mapped=True)
        if shards.first_bytes[-1] > _physical_memory() // 2:
            window.expect_random_reads()
        return window

    def _check(self) -> None:
        """Raise if a file has changed. Between checks, map_guard.hpp and the checksums notice."""
        start = time.perf_counter()
        if start >= self._next_check:
            for shard in self.shards.shards:
                shard.require_unchanged()
            # Checks may take a twentieth of the time. With a few files, every batch is checked.
            self._next_check = start + 20 * (time.perf_counter() - start)

    def records(self, epoch: int, first: int, count: int) -> Records:
        rows = shuffled_rows(self.seed, epoch, len(self.shards), first, count)
        if self._window is None:
            runs = [RowRange(self.shards.shard_of(row), row, row + 1) for row in rows.tolist()]
            return Records(*self._gather(runs))
        if first < count:
            self._next_check = 0.0
        self._check()
        return Records(self._window, self.shards.offsets.take(rows), self._check)


class ShuffleBufferFetcher(SequentialFetcher):
    """Shuffles files that can only be read forward.

    The shards are shuffled, and taken a few at a time. Each round loads the next segment of each of
    those shards, and shuffles the segments' records together.
    """

    def __init__(self, shards: Shards, seed: int) -> None:
        super().__init__(shards, seed)
        self._segments = list(filter(None, map(self._segments_of, range(len(shards.shards)))))
        self._epoch = -1
        self._loaded: tuple[int, int] | None = None

    def spare(self, threads: int) -> int:
        return threads  # A round needs all of its segments at once.

    def _segments_of(self, shard: int) -> list[RowRange]:
        first, end = self.shards.first_rows[shard : shard + 2]
        marks = range(
            self.shards.first_bytes[shard], self.shards.first_bytes[shard + 1], SEGMENT_BYTES
        )
        rows = sorted({first, end, *np.searchsorted(self.shards.offsets, marks).tolist()})
        return [RowRange(shard, *bounds) for bounds in itertools.pairwise(rows)]

    def _plan_rounds(self, epoch: int) -> None:
        order = shuffled_rows(self.seed, epoch, len(self._segments), 0, len(self._segments))
        self._rounds = [
            sorted(filter(None, runs))
            for at in range(0, len(order), MIXED_SHARDS)
            for runs in itertools.zip_longest(
                *(self._segments[s] for s in order[at : at + MIXED_SHARDS])
            )
        ]
        sizes = (sum(run.end - run.first for run in runs) for runs in self._rounds)
        self._starts = [0, *itertools.accumulate(sizes)]
        self._epoch = epoch

    def _load_round(self, epoch: int, number: int) -> None:
        self._loaded, self._pieces = None, []
        runs = self._rounds[number]
        self._pieces = self._pieces_of(runs)
        offsets = np.concatenate([self.shards.offsets[run.first : run.end] for run in runs])
        seed = derived_seed(self.seed, number)
        self._offsets = offsets[shuffled_rows(seed, epoch, len(offsets), 0, len(offsets))]
        self._loaded = (epoch, number)

    def records(self, epoch: int, first: int, count: int) -> Records:
        if epoch != self._epoch:
            self._plan_rounds(epoch)
        pieces: dict[int, Any] = {}
        parts = []
        while count:
            first %= len(self.shards)
            number = bisect.bisect_right(self._starts, first) - 1
            if self._loaded != (epoch, number):
                self._load_round(epoch, number)
            part = self._offsets[first - self._starts[number] :][:count]
            pieces.update(self._pieces)
            parts.append(part)
            first, count = first + len(part), count - len(part)
        return Records(Window(sorted(pieces.items())), np.concatenate(parts))


def _physical_memory() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return 2**63
