"""The dataset that reads TFRecord files."""

import copy
import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

from typing_extensions import Self, Unpack

from torchkg_data._io.opening import is_url
from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import Default, options_of, unpacks_options
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError, warn
from torchkg_data.loading.clock import EpochClock
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.holding_out import split_rows
from torchkg_data.loading.options import ThreadedOptions
from torchkg_data.loading.passes import PassTracker
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.tfrecord.config import SchemaLike
from torchkg_data.tfrecord.reading.columns import (
    CONTEXT,
    EXAMPLES,
    Column,
    counted_vocabulary,
    group_ids,
    lists_over,
)
from torchkg_data.tfrecord.reading.decoding import RecordDecoder
from torchkg_data.tfrecord.reading.fetching import (
    SequentialFetcher,
    ShuffleBufferFetcher,
    fetcher_for,
)
from torchkg_data.tfrecord.reading.request import Request
from torchkg_data.tfrecord.reading.runs import Runs, run_length
from torchkg_data.tfrecord.reading.schema_check import check_list_schemas, check_schemas
from torchkg_data.tfrecord.reading.shards import Shards
from torchkg_data.tfrecord.reading.survey import Part, dtype_of, inferred_schemas, refuse_lists
from torchkg_data.tfrecord.schema import Schema
from torchkg_data.vocabulary import Vocabulary

MAX_RECORD_BYTES = 1 << 28


class RecordOptions(ThreadedOptions, total=False):
    """The options of `TFRecordDataset` and of its datamodule.

    Attributes:
        sequence_schema: The feature lists of a SequenceExample. Each feature describes one step.
        example_schema: The features of the examples of an ExampleListWithContext, which come as
            [B, L, ...] with a bool `list_mask` [B, L]. `schema` then describes the context.
        list_size: L. Longer lists are cut, and `num_truncated` counts them. By default, L is the
            length of the batch's longest list.
        raw: Leave the records undecoded. A batch is then {"record": an object array [B] of bytes}.
        on_error: "skip" leaves out bad records, warns, and counts them in `num_skipped`.
        max_record_bytes: A larger record counts as damaged.
    """

    sequence_schema: Annotated[str | Path | Mapping[str, Any] | None, Default(None)]
    example_schema: Annotated[str | Path | Mapping[str, Any] | None, Default(None)]
    list_size: Annotated[int | None, Default(None)]
    raw: Annotated[bool, Default(False)]
    on_error: Annotated[Literal["raise", "skip"], Default("raise")]
    max_record_bytes: Annotated[int, Default(MAX_RECORD_BYTES)]


class TFRecordDataset(BatchDataset[dict[str, Any]]):
    """Batches of Examples, SequenceExamples or lists of Examples, with every checksum verified.

    A batch is a dict with one entry for each feature. Here `shuffle` is off by default.

    Args:
        paths: A file, a glob, a folder, an fsspec URL, or a list of those. A folder or a glob must
            give one whole dataset, and a list of files is read as it is.
        schema: Features by name, a feature config, or its path. If no schema is given, this one
            and `sequence_schema` are inferred from the records.
        batch_size: The number of records in a batch, on each rank.
        progress: Show progress bars while the files are indexed.
    """

    example_schema: Schema
    list_size: int | None

    @unpacks_options(shuffle=False)
    def __init__(
        self,
        paths: Any,
        schema: SchemaLike | None = None,
        batch_size: int | None = None,
        *,
        progress: bool = True,
        **options: Unpack[RecordOptions],
    ) -> None:
        if batch_size is None:
            raise TypeError(
                "batch_size is required. If there is no schema, pass batch_size by name"
            )
        # The size is set later, so that the arguments are checked before the files are read.
        super().__init__(0, batch_size, **options_of(ThreadedOptions, options))
        skip = choice("on_error", options["on_error"], ("raise", "skip")) == "skip"
        limit = integer("max_record_bytes", options["max_record_bytes"])
        request = Request.of(
            schema, options["sequence_schema"], options["example_schema"], options["list_size"]
        )
        self.schema, self.sequence_schema, lists, given = request
        if (raw := flag("raw", options["raw"])) and given:
            raise ValueError("raw records are not decoded, so they take no schema")
        self._progress = flag("progress", progress)

        self._shards = shards = Shards(paths, limit, skip, progress)
        self.example_schema, self.list_size = lists or (Schema({}), None)
        if lists:
            check_list_schemas(shards, self.schema, self.example_schema)
        elif not raw:
            refuse_lists(shards)
            if given:
                check_schemas(shards, self.schema, self.sequence_schema, skip)
            else:
                self.schema, self.sequence_schema = inferred_schemas(shards, skip, progress)
        if self.mark_repeats and any("repeated" in own for own in self._schemas()):
            raise ValueError("mark_repeats=True would overwrite the feature 'repeated'")
        self._decoder = RecordDecoder(shards, None if raw else self._schemas()[:EXAMPLES], lists)
        if skip and not raw:
            self._decoder.leave_out_faulty(thread_count(self.threads), progress)
        if shards.skipped:
            if not len(shards):
                raise DataError(f"every record was left out: {shards.losses()}")
            warn(f"records were left out: {shards.losses()}")
        self._size = len(shards)
        self._fetching = fetcher_for(shards, self.shuffle)
        self._remote = any(is_url(shard.path) for shard in shards.shards)
        self._run_length = run_length(shards, self._schemas(), self.batch_size)
        self._local = _PerThread()

    @property
    def num_records(self) -> int:
        """The number of records in an epoch, without those that were skipped."""
        return self._size

    @property
    def num_skipped(self) -> int:
        """The number of records left out. A damaged stretch with no sound length counts as one."""
        return self._shards.skipped

    @cached_property
    def num_truncated(self) -> int:
        """The number of lists that are longer than `list_size`. The first use reads the files."""
        if self.list_size is None:
            return 0
        return lists_over(self._shards, self.list_size, thread_count(self.threads))

    def vocabulary(self, name: str, min_count: int = 1, max_size: int | None = None) -> Vocabulary:
        """Count a string feature in one pass over all records, and return its commonest values.

        Values with the same count are in the order of their bytes, so every rank gets the same ids.
        Defaults are not counted, but values that a batch would cut are.

        Args:
            name: A feature of one of the schemas.
            min_count: Leave out the values that occur less often.
            max_size: The most values to keep.
        """
        least = integer("min_count", min_count, 1)
        most = None if max_size is None else integer("max_size", max_size)
        places = {key: place for place, own in enumerate(self._schemas()) for key in own}
        place = places[choice("name", name, places)]
        if (dtype := self._schemas()[place][name].dtype) != "string":
            raise ValueError(f"a vocabulary is made of strings, but {name!r} holds {dtype}")
        return counted_vocabulary(self._column(name, dtype, place), least, most)

    def split(
        self, valid: float = 0.1, by: str | None = None, seed: int = 0
    ) -> "tuple[TFRecordDataset, TFRecordDataset]":
        """Return two datasets that divide the records between them, and have this one's options.

        The copies of a record, from a file that is listed several times, stay together.

        Args:
            valid: The share of the records that the second dataset gets, or their number.
            by: A feature of the record, such as a query's id. Records that have the same value stay
                together, so the sizes are the nearest that whole groups give.
            seed: Fixes the choice.
        """
        groups = self._shards.originals()
        if by is not None:
            part = Part.CONTEXTS if self._decoder.lists else Part.RECORDS
            feature = self.schema.get(by)
            if (dtype := feature.dtype if feature else dtype_of(self._shards, by, part)) is None:
                raise ValueError(f"by must be a feature of the record or its context, not {by!r}")
            may_lack = getattr(feature, "default_value", None) is not None
            groups = group_ids(self._column(by, dtype, CONTEXT), may_lack)
        kept, held_out = split_rows(self._size, valid, seed, groups)
        return self._over(self._shards.without(held_out)), self._over(self._shards.without(kept))

    def _over(self, shards: Shards) -> "TFRecordDataset":
        part = copy.copy(self)
        vars(part).pop("num_truncated", None)
        part._shards, part._size, part._local = shards, len(shards), _PerThread()
        part._decoder = RecordDecoder(shards, self._decoder.schemas, self._decoder.lists)
        part._passes = PassTracker(EpochClock())
        return part

    def _variant(self, **changes: Any) -> Self:
        other = super()._variant(**changes)
        other._fetching, other._local = fetcher_for(self._shards, other.shuffle), _PerThread()
        other._run_length = run_length(self._shards, self._schemas(), other.batch_size)
        return other

    def _schemas(self) -> tuple[Schema, ...]:
        return self.schema, self.sequence_schema, self.example_schema

    def _column(self, name: str, dtype: str, place: int) -> Column:
        in_lists, threads = self._decoder.lists is not None, thread_count(self.threads)
        return Column(self._shards, name, dtype, place, in_lists, threads, self._progress)

    def fingerprint(self) -> str:
        """Return a text that identifies the records, the schema and the kind of shuffle."""
        features = hashlib.sha256(ascii(self._decoder.identity()).encode()).hexdigest()[:8]
        order = ", shuffled in rounds" if self._fetching is ShuffleBufferFetcher else ""
        return f"{self._size} records, sha256 {self._shards.digest}, features {features}{order}"

    def _fetcher(self, prefetcher: Prefetcher) -> SequentialFetcher:
        """Return the fetcher of the pass that `prefetcher` serves."""
        local = self._local
        if local.process != os.getpid():
            local.process, local.shared, local.own = os.getpid(), None, WeakKeyDictionary()
        if local.shared:
            return local.shared
        # Two passes that shared a stream would each rewind it, and inflate the file at every step.
        if prefetcher not in local.own:
            local.own[prefetcher] = self._fetching(self._shards, self.seed)
            if all(shard.mappable for shard in self._shards.shards):
                local.shared = local.own[prefetcher]
        return local.own[prefetcher]

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        make: Callable[[], dict[str, Any]] | None = prefetcher.ready.pop(key, None)
        if make:
            return make()
        plan = key.plan
        # The batches of a rank or of a worker are not consecutive, and lists are padded by batch.
        in_runs = plan.threads > 1 and plan.world_size == plan.stride == 1
        length = self._run_length if in_runs and not self._decoder.lists else 1
        runs = Runs(self._decoder, self._fetcher(prefetcher), plan.threads, length)
        # Fetching a remote batch early would let a stalled server hold back the current one.
        return runs.alone(key) if self._remote else runs.first_batch(key, prefetcher)


class _PerThread(threading.local):
    """Holds fetchers, whose open files no other thread, process or copy may share."""

    process = 0
    shared: SequentialFetcher | None  # Plain local files have no position, so one serves all.
    own: WeakKeyDictionary[Prefetcher, SequentialFetcher]

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerThread, ()
