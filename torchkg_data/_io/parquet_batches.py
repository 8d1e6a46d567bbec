"""Reads a Parquet file in batches of a bounded size, however long its text is once unpacked."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from torchkg_data._io.arrow_text import PART_BYTES, SHORT_BYTES, row_bytes

_MOST_PACKED_BYTES = 1 << 25  # Arrow keeps all distinct text of a column that it reads packed.
_ASSUMED_DELTA_BYTES = 1 << 14


class _Plan(NamedTuple):
    """How to read a row group."""

    rows: int  # A batch has this many rows.
    packed: tuple[int, ...]  # These leaf columns come as dictionary arrays.


def opened(file: Any, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    # By default, pyarrow would hold whole columns of the file in the memory.
    return ParquetFile(file, buffer_size=1 << 22, pre_buffer=False, **options)


def batches_of(file: Any, metadata: Any, names: Sequence[str], most_rows: int) -> Iterator[Any]:
    """Yield the named columns. A flat one with a long value in its dictionary stays packed."""
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    paths = {
        at: leaf.path
        for at, leaf in enumerate(leaves)
        if leaf.physical_type == "BYTE_ARRAY"
        and any(f"{leaf.path}.".startswith(f"{name}.") for name in names)
    }
    probe = opened(file, metadata=metadata, read_dictionary=list(paths.values()))
    plan_of = partial(_plan, probe, names, paths, most_rows)
    for plan, own in itertools.groupby(range(metadata.num_row_groups), plan_of):
        reader = opened(file, metadata=metadata, read_dictionary=[paths[at] for at in plan.packed])
        # A batch would hold the dictionary of each row group that it spans.
        for run in [[at] for at in own] if plan.packed else [list(own)]:
            yield from reader.iter_batches(plan.rows, run, list(names))


def _plan(
    probe: Any, names: Sequence[str], paths: dict[int, str], most_rows: int, group: int
) -> _Plan:
    found, packed, widest = probe.metadata.row_group(group), [], 1
    for at in paths if found.num_rows else ():
        chunk = found.column(at)
        longest = chunk.total_uncompressed_size // max(chunk.num_values, 1)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # Each value may repeat the one before it.
            longest = max(longest, min(chunk.total_uncompressed_size, _ASSUMED_DELTA_BYTES))
        elif chunk.has_dictionary_page and chunk.total_uncompressed_size > SHORT_BYTES:
            longest = max(longest, _longest_in_dictionary(probe, group, at))
            is_small = chunk.total_uncompressed_size <= _MOST_PACKED_BYTES
            if longest > SHORT_BYTES and is_small and paths[at] in names:
                packed.append(at)
                continue
        widest = max(widest, longest * chunk.num_values // found.num_rows)
    # Powers of two let most row groups share a plan, and so share their batches.
    return _Plan(min(most_rows, max(PART_BYTES >> (widest - 1).bit_length(), 1)), tuple(packed))


def _longest_in_dictionary(probe: Any, group: int, leaf: int) -> int:
    """The first row comes with the whole dictionary."""
    import pyarrow as pa

    values = next(probe.reader.iter_batches(1, [group], [leaf], use_threads=False)).column(0)
    while pa.types.is_nested(values.type):
        values = values.field(0) if pa.types.is_struct(values.type) else values.values
    return int(row_bytes(getattr(values, "dictionary", values)).max(initial=0))
