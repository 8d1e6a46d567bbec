"""Numbers labels in their sorted order, without holding them all in the memory."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import row_bytes
from torchkg_data.errors import DataError
from torchkg_data.kg.entity_types import SEPARATOR
from torchkg_data.kg.ingest.workspace.disk.merge_sort import merge_sorted
from torchkg_data.kg.ingest.workspace.disk.scratch import ArrowSpool, Scratch, Spool
from torchkg_data.kg.ingest.workspace.disk.sorting import Results, sorted_rows
from torchkg_data.kg.triples import MAX_IDS
from torchkg_data.vocabulary import (
    Buffers,
    Vocabulary,
    from_arrow,
    from_buffers,
    to_arrow,
    to_buffers,
)

# Between a type and a name, this makes the labels sort by type and then by name.
TYPE_END = "\0"
_ENGINE_LABEL_BYTES = 100  # DuckDB sorts labels of this length within the least budget.


class LabelColumn:
    """Takes blocks of labels, and later gives each block's ids.

    Each distinct label of a block gets a slot. One sort by label gives every slot its id, and one
    sort by slot brings those ids back to their blocks.
    """

    def __init__(self, scratch: Scratch, kind: str) -> None:
        self._scratch, self._kind, self._slots = scratch, kind, 0
        self._dictionaries, self._codes = ArrowSpool(scratch), Spool(scratch)
        self._blocks: list[tuple[int, int]] = []  # Each block's length and first slot.

    def add(self, labels: Any) -> None:
        encoded = labels.dictionary_encode()
        self._codes.append(encoded.indices.to_numpy())
        self._dictionaries.append(encoded.dictionary)
        self._blocks.append((len(labels), self._slots))
        self._slots += len(encoded.dictionary)

    def finish(self, typed: bool = False) -> tuple[Vocabulary, Iterator[NDArray[np.int32]]]:
        """Return the distinct labels in order, and an iterator over the ids of the blocks."""
        scratch, size, ids = self._scratch, self._slots, Spool(self._scratch)
        if not size:
            return Vocabulary([]), iter(())
        vocabulary, packed = self._sort(typed)
        parts = ([packed[part]] for part in scratch.parts(size))
        for [own] in sorted_rows(scratch, f"numbering {self._kind}", parts, size):
            ids.append((own.to_numpy() & np.uint64(MAX_IDS)).astype(np.int32))
        return vocabulary, self._block_ids(ids.mapped(np.int32), self._codes.mapped(np.int32))

    def _block_ids(self, ids: NDArray[Any], codes: NDArray[Any]) -> Iterator[NDArray[np.int32]]:
        start = 0
        for length, first_slot in self._blocks:
            yield ids[first_slot:].take(codes[start : start + length])
            start += length

    def _sort(self, typed: bool) -> tuple[Vocabulary, NDArray[np.uint64]]:
        """Return the vocabulary, and slot * 2**31 + id for each slot."""
        import pyarrow.compute as pc

        scratch, last, count = self._scratch, None, 0
        offsets, text, packed = (Spool(scratch) for _ in range(3))
        offsets.append(np.zeros(1, np.int64))
        for labels, slots in _in_order(
            scratch, f"sorting {self._kind}", self._dictionaries.arrays()
        ):
            is_new = np.append(labels[0].as_py() != last, pc.not_equal(labels[1:], labels[:-1]))
            ids = (np.cumsum(is_new) + (count - 1)).astype(np.uint64)
            packed.append(np.asarray(slots, np.uint64) << np.uint64(31) | ids)
            last, new = labels[-1].as_py(), labels.filter(is_new)
            if (count := count + len(new)) > MAX_IDS or self._slots > 2**33:
                raise DataError(f"there are too many {self._kind}: a graph can have {MAX_IDS:,}")
            if typed:
                new = pc.replace_substring(new, TYPE_END, SEPARATOR, max_replacements=1)
            bounds, content = cast(Buffers, to_buffers(from_arrow(new)))
            offsets.append(bounds[1:] - bounds[0] + text.size)
            text.append(content[bounds[0] : bounds[-1]])
        buffers = offsets.mapped(np.int64), text.mapped(np.uint8)
        return from_buffers(count, buffers), packed.mapped(np.uint64)


def _in_order(scratch: Scratch, stage: str, arrays: list[Any]) -> Results:
    """Yield parts of the sorted labels, each with the labels' positions in the arrays."""
    sizes = (row_bytes(labels[part]) for labels in arrays for part in scratch.parts(len(labels)))
    excess = sum(int(np.maximum(own - _ENGINE_LABEL_BYTES, 0).sum()) for own in sizes)
    sort = merge_sorted if 32 * excess > scratch.budget.engine_bytes else sorted_rows
    return sort(scratch, stage, _numbered(scratch, arrays), sum(map(len, arrays)))


def _numbered(scratch: Scratch, arrays: list[Any]) -> Iterator[list[Any]]:
    """Yield parts of the labels, each with its numbers among all. Narrow numbers sort faster."""
    first, dtype = 0, np.min_scalar_type(sum(map(len, arrays)))
    for labels in arrays:
        for part in scratch.parts(len(labels)):
            yield [labels[part], np.arange(first + part.start, first + part.stop, dtype=dtype)]
        first += len(labels)


def with_order(scratch: Scratch, vocabulary: Vocabulary) -> Vocabulary:
    """Add the order in which a binary search finds a label. It is empty for sorted labels."""
    import pyarrow.compute as pc

    if to_buffers(vocabulary) is None:
        return vocabulary
    labels, size, order = to_arrow(vocabulary), len(vocabulary), Spool(scratch)
    if pc.less(labels[1:], labels[:-1]).true_count:
        for _, ids in _in_order(scratch, "ordering labels", [labels]):
            order.append(np.asarray(ids, np.uint32))
    return from_buffers(size, to_buffers(vocabulary), order.mapped(np.uint32))
