"""Has DuckDB sort rows beyond the memory. No path or label is ever part of a query.

DuckDB only sorts. Its DISTINCT is faster, but can run out of memory on many repeats.
"""

import errno
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.extras import require
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch

Columns = Sequence[NDArray[Any]]
Parts = Iterator[Sequence[Any]]  # Each part is a list of NumPy or Arrow columns.
Results = Iterator[list[Any]]  # These are lists of Arrow columns.


def sorted_rows(scratch: Scratch, stage: str, parts: Parts, total: int) -> Results:
    """Order the rows by all their columns. `parts` has `total` rows in all.

    DuckDB spills twice as many bytes for a row if one of its columns is no key.
    """
    import pyarrow as pa

    if not (first := next(parts, ())):
        return
    duckdb, failures = require("duckdb", "large"), list[BaseException]()
    names = [f"c{at}" for at in range(len(first))]

    def batches() -> Iterator[Any]:
        try:
            for part in itertools.chain([first], parts):
                yield pa.record_batch(list(part), names)
                bar.update(len(part[0]))
        except GeneratorExit:
            raise
        except BaseException as error:  # DuckDB would turn it into an error of its own.
            failures.append(error)
            raise

    config = {
        "memory_limit": f"{scratch.budget.engine_bytes}B",
        "threads": scratch.budget.threads,
        "temp_directory": scratch.folder,
        "preserve_insertion_order": False,
        "arrow_large_buffer_size": True,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    pa.default_memory_pool().release_unused()
    with scratch.bar(stage, 2 * total) as bar, duckdb.connect(config=config) as connection:
        # If the caller fails, this generator may outlive the folder. The connection must not.
        scratch.closing.callback(connection.close)
        try:
            connection.execute("SET enable_progress_bar = false")
            schema = pa.record_batch(list(first), names).schema
            connection.register("given", pa.RecordBatchReader.from_batches(schema, batches()))
            query = f"SELECT * FROM given ORDER BY {', '.join(names)}"
            for batch in connection.sql(query).to_arrow_reader(scratch.budget.part_rows):
                yield batch.columns
                bar.update(len(batch))
        except (duckdb.Error, RuntimeError, OSError) as error:
            raise (failures[0] if failures else _explained(error, scratch)) from None


def _explained(error: Exception, scratch: Scratch) -> BaseException:
    cause = str(error).partition("\n")[0]
    if isinstance(error.__cause__, KeyboardInterrupt) or "interrupt" in cause.lower()[:40]:
        return KeyboardInterrupt()
    if "Out of Memory" in cause and "offload" not in cause:
        return MemoryError(f"the sort needs more than its share of memory, so raise that ({cause})")
    if "No space left" in cause or "offload" in cause:
        return OSError(
            errno.ENOSPC, "No space left for temporary files. Set temp_dir", scratch.folder
        )
    return OSError(f"{scratch.folder}: {cause}")


def sorted_ids(
    scratch: Scratch, stage: str, parts: Iterable[Columns], total: int, bounds: Sequence[int]
) -> Iterator[list[NDArray[np.uint64]]]:
    """Sort rows of whole numbers by all their columns. Column i is below `bounds[i]`.

    The time and the disk that a sort takes follow the width of a row, so the columns are packed.
    """
    widths = [(bound - 1).bit_length() for bound in bounds]
    words: list[list[int]] = [[]]
    for column, width in enumerate(widths):
        if sum(widths[at] for at in words[-1]) + width > 64:
            words.append([])
        words[-1].append(column)

    def packed(part: Columns, word: list[int]) -> NDArray[Any]:
        is_wide = sum(widths[at] for at in word) > 32
        found: NDArray[Any] = part[word[0]].astype(np.uint64 if is_wide else np.uint32)
        for at in word[1:]:
            found <<= found.dtype.type(widths[at])
            found |= part[at].astype(found.dtype)
        return found

    def unpacked(values: NDArray[Any], word: list[int]) -> Iterator[NDArray[np.uint64]]:
        for at in word:
            below = sum(widths[later] for later in word if later > at)
            yield values >> np.uint64(below) & np.uint64((1 << widths[at]) - 1)

    rows = ([packed(part, word) for word in words] for part in parts)
    for columns in sorted_rows(scratch, stage, rows, total):
        pairs = zip((np.asarray(own, np.uint64) for own in columns), words, strict=True)
        yield [ids for values, word in pairs for ids in unpacked(values, word)]
