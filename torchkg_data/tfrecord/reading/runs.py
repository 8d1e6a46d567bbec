"""Decodes a run of small batches as one, so that they share the cost of Python and of a job."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.tfrecord.feature_types import FixedLenFeature
from torchkg_data.tfrecord.reading.decoding import RecordDecoder, RecordJob
from torchkg_data.tfrecord.reading.fetching import SequentialFetcher
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.schema import Schema

# A larger run would leave the cache. A tensor that is kept holds its feature's part of a run.
_RUN_BYTES, _LONGEST_RUN = 1 << 21, 16


def run_length(shards: Shards, schemas: Sequence[Schema], batch_size: int) -> int:
    """Return the number of batches in a run, from an estimate of their records and tensors."""
    features = [own for schema in schemas for own in schema.values()]
    values = sum(own.length for own in features if isinstance(own, FixedLenFeature))
    size = 2 * shards.first_bytes[-1] // max(1, len(shards)) + 8 * values + 1
    return max(1, min(_LONGEST_RUN, _RUN_BYTES // (size * batch_size)))


class Runs:
    """Makes `length` consecutive batches at a time, from what a fetcher reads."""

    def __init__(
        self, decoder: RecordDecoder, fetcher: SequentialFetcher, threads: int, length: int
    ) -> None:
        self._decoder, self._fetcher, self._length = decoder, fetcher, length
        self._threads = fetcher.spare(threads)

    def _prepare(self, key: BatchKey, length: int | None = None) -> RecordJob:
        first, count = key.span()
        if (later := min(length or self._length, key.plan.steps - key.step) - 1) > 0:
            count = sum(BatchKey(key.plan, key.epoch, key.step + later).span()) - first
        records = self._fetcher.records(key.epoch, first, count)
        return RecordJob(self._decoder, records, self._threads)

    def alone(self, key: BatchKey) -> dict[str, Any]:
        """Return a batch, and fetch nothing else."""
        (job := self._prepare(key, 1)).wait()
        return job.batch()

    def first_batch(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        """Return a run's first batch, and leave a maker of each other one in `prefetcher.ready`."""
        if self._length == 1:
            return prefetcher.finish(self._prepare, key, key.to_prefetch()).batch()
        keys, size = key.run(self._length), key.plan.batch_size
        makers: list[Callable[[], dict[str, Any]]]
        try:
            job = prefetcher.finish(self._prepare, key, key.to_prefetch(self._length))
            makers = [partial(job.batch, n * size, (n + 1) * size) for n in range(len(keys))]
        except Warning:
            raise  # A filter has made it an error, and it would not be given again.
        except Exception:
            # The batches before a fault are still given, and its own batch raises the error.
            makers = [partial(self.alone, own) for own in keys]
        prefetcher.ready = dict(zip(keys[1:], makers[1:], strict=True))
        return makers[0]()
