"""Reads one feature of all the records, to count its strings or to group the records by it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import warn
from torchkg_data.tfrecord.feature_types import VarLenFeature
from torchkg_data.tfrecord.ragged import Ragged
from torchkg_data.tfrecord.reading._strings import Strings
from torchkg_data.tfrecord.reading.decoding import RecordDecoder, RecordJob
from torchkg_data.tfrecord.reading.fetching import Records, SequentialFetcher
from torchkg_data.tfrecord.reading.lists import Lists
from torchkg_data.tfrecord.reading.shards import Offsets, Shards
from torchkg_data.tfrecord.schema import Schema
from torchkg_data.vocabulary import Vocabulary

CONTEXT, SEQUENCES, EXAMPLES = range(3)
_MERGED_ROWS = 1 << 20


class Column(NamedTuple):
    """A feature as it is stored, without its defaults and cuts."""

    shards: Shards
    name: str
    dtype: str
    place: int  # CONTEXT, SEQUENCES or EXAMPLES
    in_lists: bool
    threads: int
    progress: bool

    def parts(self) -> Iterator[tuple[Offsets, Ragged]]:
        """Yield some records' offsets with their values. Strings come as (offsets, text)."""
        schemas = [Schema({})] * 3
        schemas[self.place] = Schema({self.name: VarLenFeature(self.dtype)})
        lists = Lists(schemas[EXAMPLES], None if self.place else 0) if self.in_lists else None
        decoder = RecordDecoder(self.shards, schemas[:EXAMPLES], lists, Strings.packed)
        with progress_bar(self.name, len(self.shards), show=self.progress, unit="record") as bar:
            for window, offsets in SequentialFetcher(self.shards).walk():
                (job := RecordJob(decoder, Records(window, offsets), self.threads)).wait()
                column = job.batch()[self.name]
                yield offsets, column.values if self.place else column
                bar.update(len(offsets))


def _binary(offsets: NDArray[np.int64], text: NDArray[Any]) -> Any:
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def counted_vocabulary(column: Column, min_count: int, max_size: int | None) -> Vocabulary:
    """Order the strings by falling count, and then by their bytes."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def merged(tables: list[Any]) -> Any:
        sums = pa.concat_tables(tables).group_by("values", use_threads=False)
        found = sums.aggregate([("counts", "sum")])
        return pa.table({"values": found["values"], "counts": found["counts_sum"]})

    def counted(strings: Any) -> Any:
        return pa.Table.from_struct_array(pc.value_counts(strings))

    # The counts are merged whenever they have doubled, so the memory follows the distinct strings.
    tables, waiting = [counted(pa.array([], pa.large_binary()))], 0
    for _, part in column.parts():
        tables.append(counted(_binary(*part.values)))
        if (waiting := waiting + len(tables[-1])) > max(_MERGED_ROWS, len(tables[0])):
            tables, waiting = [merged(tables)], 0
    table = merged(tables).filter(pc.field("counts") >= min_count)
    strings = table.sort_by([("counts", "descending"), ("values", "ascending")])["values"]
    try:
        return Vocabulary(strings[:max_size].cast(pa.large_string()).combine_chunks())
    except pa.ArrowInvalid:
        every = strings.to_pylist()
    texts = [text for own in every if (text := own.decode(errors="replace")).encode() == own]
    warn(
        f"{len(every) - len(texts):,} distinct strings of {column.name!r} are not UTF-8, so the "
        "vocabulary leaves them out. hash_buckets takes any bytes"
    )
    return Vocabulary(texts[:max_size])


def group_ids(column: Column, may_lack: bool) -> NDArray[Any]:
    """Number the records so that those with the same values get the same number."""
    import pyarrow as pa

    keys = [pa.array([], pa.large_binary())]
    for offsets, (values, bounds) in column.parts():
        if not may_lack and not (lengths := bounds.diff()).all():
            cause = f"the feature {column.name!r} has no value, so the record is in no group"
            raise column.shards.error(int(offsets[int(lengths.argmin())]), cause)
        if column.dtype == "string":
            keys.append(_binary(values[0][bounds.numpy()], values[1]))
        else:
            keys.append(_binary(bounds.numpy() * values.element_size(), values.numpy()))
    return np.asarray(pa.concat_arrays(keys).dictionary_encode().indices)


def lists_over(shards: Shards, size: int, threads: int) -> int:
    """Count the lists that have more than `size` examples."""
    raw, count = RecordDecoder(shards, None), 0
    for window, offsets in SequentialFetcher(shards).walk():
        (job := RecordJob(raw, Records(window, offsets), threads)).wait()
        count += int((job.messages().list_lengths() > size).sum())
    return count
