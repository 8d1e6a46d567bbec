"""Turns a batch's records into columns, and says which record does not fit."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import DataError
from torchkg_data.tfrecord.reading._decoder import Decoder
from torchkg_data.tfrecord.reading._messages import Messages
from torchkg_data.tfrecord.reading.faults import CAUSES, Fault, Finding, Unfit, findings_of
from torchkg_data.tfrecord.reading.features import Converter, FeatureDecoder
from torchkg_data.tfrecord.reading.fetching import FileRange, Records, SequentialFetcher
from torchkg_data.tfrecord.reading.lists import Lists, batch_of_lists
from torchkg_data.tfrecord.reading.shards import Offsets, Shards
from torchkg_data.tfrecord.schema import Schema

if TYPE_CHECKING:
    from torchkg_data.tfrecord.reading._decoder import Decoding


class RecordDecoder:
    """Decodes by a context schema and a sequence schema. With no `schemas`, records stay raw."""

    def __init__(
        self,
        shards: Shards | None,
        schemas: Sequence[Schema] | None,
        lists: Lists | None = None,
        strings: Converter | None = None,
    ) -> None:
        self._shards, self.schemas, self.lists = shards, schemas, lists
        self._features = FeatureDecoder(schemas or (), strings)
        self._examples = lists and FeatureDecoder([lists.example_schema], strings)
        self._native = Decoder(None) if schemas is None or lists else self._features.native
        # Without a list_size, a batch is decoded ahead if the last few have had one longest list.
        self._expected_size = lists.size if lists else None
        self._sizes = deque[int](maxlen=4)

    def identity(self) -> list[Any]:
        lists = (
            [self._examples.identity(), self.lists.size] if self.lists and self._examples else []
        )
        return self._features.identity() + lists

    def prepare(self, source: Any, offsets: Offsets | None, threads: int) -> "Decoding":
        """Return the native job for the records at `offsets`, or for Messages."""
        if self.lists and (size := self._expected_size) is not None:
            return self._prepare_lists(source, offsets, threads, size)
        return self._native.prepare(source, offsets, threads)

    def _prepare_lists(
        self, source: Any, offsets: Offsets | None, threads: int, size: int
    ) -> "Decoding":
        assert self._examples
        parts = self._features.native, self._examples.native
        return self._native.prepare_lists(source, offsets, threads, *parts, size)

    def finish(self, job: Any, threads: int) -> dict[str, Any] | None:
        """Wait for a job of `prepare`, or raise `Unfit`. Only a batch of lists is returned."""
        findings = [Finding(row, self._cause(*rest)) for row, *rest in findings_of(job)]
        if findings:
            raise Unfit(findings)
        self._features.warn_of_cuts(job.cuts())
        if not (self.lists and self._examples):
            return None
        if (size := self.lists.size) is None:
            # The longest list decides the shape, so a job that guessed wrong has only read them.
            self._sizes.append(size := job.longest_list())
            self._expected_size = size if self._sizes.count(size) == self._sizes.maxlen else None
            if job.list_size != size:
                (job := self._prepare_lists(job.messages(), None, threads, size)).wait()
        return batch_of_lists(job, self._features, self._examples, size)

    def parse(self, records: Messages, threads: int) -> dict[str, Any]:
        job = self.prepare(records, None, threads)
        return self.finish(job, threads) or job.batch()

    def _cause(self, fault: int, number: int, found: int) -> str:
        if fault > Fault.DATA_CHECKSUM:
            return self._features.cause(fault, number, found)
        cause = CAUSES[Fault(fault)].format(found=found, limit=2**31 - 1)
        return f"{cause}, so the file has changed since it was indexed"

    def leave_out_faulty(self, threads: int, progress: bool) -> None:
        """Decode every record once, and remove the records that fail from the shards."""
        shards, faulty = self._shards, []
        assert shards is not None
        with progress_bar("checking", len(shards), show=progress, unit="record") as bar:
            for window, offsets in SequentialFetcher(shards).walk():
                try:
                    self.finish(self.prepare(window, offsets, threads), threads)
                except Unfit as unfit:
                    faulty.append(offsets[sorted({row for row, _ in unfit.findings})])
                    shards.first_damage = shards.first_damage or str(self.error(offsets, unfit))
                bar.update(len(offsets))
        if faulty:
            shards.leave_out(np.concatenate(faulty))

    def error(self, offsets: Offsets, unfit: Unfit) -> DataError:
        assert self._shards is not None
        row, cause = unfit.findings[0]
        return self._shards.error(int(offsets[row]), cause)

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordDecoder, (self._shards, self.schemas, self.lists)


class RecordJob:
    """The Prefetcher's job for one batch. It turns the decoder's faults into a DataError."""

    def __init__(self, decoder: RecordDecoder, records: Records, threads: int) -> None:
        self._decoder, self._records, self._threads = decoder, records, threads
        self._job = decoder.prepare(records.source, records.offsets, threads)

    def start(self) -> None:
        self._job.start()

    def batch(self, *rows: int) -> dict[str, Any]:
        """Return the batch, or the part of it between two rows. Lists cannot be cut."""
        return self._lists or self._job.batch(*rows)

    def messages(self) -> Messages:
        return self._job.messages()

    def wait(self) -> None:
        source, offsets, check = self._records
        if check:
            check()
        try:
            self._lists = self._decoder.finish(self._job, self._threads)
        except Unfit as unfit:
            raise self._decoder.error(offsets, unfit) from None
        except OSError as error:
            error.filename = source.file.shard.path if isinstance(source, FileRange) else None
            raise
