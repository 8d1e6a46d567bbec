"""Lists and indexes a dataset's files, and numbers their records and bytes end to end."""

import bisect
import copy
import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io import opening
from torchkg_data._io.remote import holding_archives
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import DataError
from torchkg_data.tfrecord.reading.faults import record_error
from torchkg_data.tfrecord.reading.finding.listing import find_files, refuse_copies
from torchkg_data.tfrecord.reading.index_cache import cached_index

Offsets = NDArray[np.int64]

# A gap of up to this many bytes is read along with the records around it, to save a second read.
_BRIDGED_BYTES = 1 << 16


class Shard(NamedTuple):
    path: str
    stamp: tuple[Any, ...]
    compression: str | None
    gaps: Offsets  # As in FileIndex, and with a row for each other record that is left out.

    @property
    def mappable(self) -> bool:
        return self.compression is None and not opening.is_url(self.path)

    def require_unchanged(self, stamp: tuple[Any, ...] | None = None) -> None:
        if (stamp or opening.stamp(self.path)) != self.stamp:
            raise DataError(f"{self.path} has changed since it was indexed: make the dataset again")


class Shards:
    """Shard s starts at row `first_rows[s]` and byte `first_bytes[s]`. Row r is at `offsets[r]`."""

    def __init__(self, paths: Any, limit: int, skip: bool, progress: bool) -> None:
        found = find_files(paths)
        files = [opening.absolute(own.path) for own in found]
        stamps = [opening.stamp(path) for path in holding_archives(files)]
        self.shards: list[Shard] = []
        self.first_rows, self.first_bytes = [0], [0]
        self.first_damage: str | None = None
        self.uncounted: list[str] = []
        self.unusual_rows: list[int] = []  # These begin a file, and do not begin as Examples do.
        self._elsewhere = 0  # This many gaps are records that `without` gave to another dataset.
        self._contents: list[tuple[int, int] | None] = []  # Equal files have equal items.
        parts, digest = [], hashlib.sha256()
        total = sum(stamp[0] or 0 for stamp in stamps)
        with progress_bar("indexing", total, show=progress, unit="B") as bar:
            for path, stamp in zip(holding_archives(files), stamps, strict=True):
                index = cached_index(path, limit, skip, bar.update)
                self.shards.append(Shard(path, stamp, index.compression, index.gaps))
                parts.append(np.add(index.offsets, self.first_bytes[-1], out=index.offsets))
                if index.unusual and len(index.offsets):
                    self.unusual_rows.append(self.first_rows[-1])
                self.first_rows.append(self.first_rows[-1] + len(index.offsets))
                self.first_bytes.append(self.first_bytes[-1] + index.size)
                self.first_damage = self.first_damage or index.first_damage
                self.uncounted += [path] * index.uncounted
                digest.update(f"{len(index.offsets)} {index.digest},".encode())
                self._contents.append((index.size, index.digest) if len(index.offsets) else None)
        refuse_copies(found, self._contents)
        self.offsets: Offsets = parts[0] if len(parts) == 1 else np.concatenate(parts)
        self.digest = digest.hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def skipped(self) -> int:
        return sum(len(shard.gaps) for shard in self.shards) - self._elsewhere

    def losses(self) -> str:
        """Describe the records that were left out."""
        report = f"{self.skipped:,} damaged or unfit. The first is {self.first_damage}"
        if self.uncounted:
            report += (
                f". In {len(self.uncounted):,} of the files, such as {self.uncounted[0]}, any "
                "number of records after the damage may be lost too, and are not counted"
            )
        return report

    def originals(self) -> Offsets | None:
        """Return each record's offset in the first file that equals its own, if any are equal."""
        starts: dict[Any, int] = {}
        shifts = [
            start - starts.setdefault(content, start) if content else 0
            for content, start in zip(self._contents, self.first_bytes, strict=False)
        ]
        return self.offsets - np.repeat(shifts, np.diff(self.first_rows)) if any(shifts) else None

    def shard_of(self, row: int) -> int:
        return bisect.bisect_right(self.first_rows, row) - 1

    def extents(self, shard: int, first: int, end: int) -> list[tuple[int, int]]:
        """Return the byte ranges that hold one shard's rows from `first` to `end`."""
        last = end == self.first_rows[shard + 1]
        start = self.offsets.item(first)
        stop = self.first_bytes[shard + 1] if last else self.offsets.item(end)
        gaps = self.shards[shard].gaps
        if not len(gaps):
            return [(start, stop)]
        # Each hole is a run of gaps between the rows `before - 1` and `before`.
        base = self.first_rows[shard]
        low, high = (bisect.bisect_right(gaps[:, 0], row - base) for row in (first, end))
        before, at = np.unique(gaps[low:high, 0], return_index=True)
        holes = gaps[low:high, 1][at] + self.first_bytes[shard]
        resumes = np.append(self.offsets[first:end], stop)[before + base - first]
        wide = resumes - holes > _BRIDGED_BYTES
        pairs = zip([start, *resumes[wide].tolist()], [*holes[wide].tolist(), stop], strict=True)
        return [(begin, finish) for begin, finish in pairs if begin < finish]

    def error(self, offset: int, cause: str) -> DataError:
        """Return an error about the record at `offset`, with that record's number in its file."""
        row = int(np.searchsorted(self.offsets, offset))
        number = self.shard_of(row)
        shard, record = self.shards[number], row - self.first_rows[number]
        record += int(np.searchsorted(shard.gaps[:, 0], record, "right"))
        offset -= self.first_bytes[number]
        return record_error(shard.path, record, offset, cause, bool(shard.compression))

    def without(self, rows: Offsets) -> "Shards":
        """Return a copy that lacks these rows, which are in ascending order."""
        part = copy.copy(self)
        part.shards, part._elsewhere = list(self.shards), self._elsewhere + len(rows)
        part.leave_out(self.offsets[rows])
        part.digest = hashlib.sha256(self.digest.encode() + rows.tobytes()).hexdigest()[:16]
        return part

    def leave_out(self, offsets: Offsets) -> None:
        rows = np.searchsorted(self.offsets, offsets)
        bounds = np.searchsorted(rows, self.first_rows)
        for number, shard in enumerate(self.shards):
            part = slice(bounds[number], bounds[number + 1])
            own = rows[part] - self.first_rows[number]
            new = np.stack([own, offsets[part] - self.first_bytes[number]], 1)
            gaps = np.concatenate([shard.gaps, new])
            gaps[:, 0] -= np.searchsorted(own, gaps[:, 0])
            self.shards[number] = shard._replace(gaps=gaps[np.argsort(gaps[:, 1])])
        self.first_rows = (self.first_rows - bounds).tolist()
        self.offsets = np.delete(self.offsets, rows)
