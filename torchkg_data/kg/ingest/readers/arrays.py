"""Reads the arrays, tensors, lists and tables of ids that the constructor is given."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from torchkg_data._runtime.arguments import integer
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import column_names
from torchkg_data.kg.ingest.contents import Contents, IdMap
from torchkg_data.kg.ingest.options import DEFAULTS
from torchkg_data.kg.ingest.readers.id_maps import as_vocabulary
from torchkg_data.kg.ingest.readers.memory import MemoryTable
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.table import IdTable
from torchkg_data.kg.triples import MAX_IDS, SPLITS, as_triples
from torchkg_data.vocabulary import from_buffers

_MOST_IDS = 2**63 - 1


def contents_of(tables: Sequence[Any], counts: Sequence[Any], labels: Sequence[Any]) -> Contents:
    """`tables` has an item for each split. The other two have one for entities and relations."""
    if isinstance(tables[0], (str, os.PathLike)):
        raise TypeError("train must be triples. To read a file, call KnowledgeGraph.load")
    arrays = list(map(as_triples, SPLITS, tables))
    dtype = np.result_type(*map(_type_to_hold, SPLITS, arrays))
    opened = {
        split: [_IdArray(split, given, ids, dtype)]
        for split, given, ids in zip(SPLITS, tables, arrays, strict=True)
    }
    entities, relations = map(_map, ("entities", "relations"), counts, labels)
    return Contents(opened, DEFAULTS, (entities, relations))


def _type_to_hold(split: str, ids: NDArray[Any]) -> type:
    """Return int32 unless an id has a higher bit. A negative id has all of them."""
    bits = 0 if np.can_cast(ids.dtype, np.int32) else int(np.bitwise_or.reduce(ids, None))
    if bits > _MOST_IDS:
        row = int(np.argmax(ids.max(1) > _MOST_IDS))
        raise DataError(f"{split}, row {row}: the id {ids[row].max()} is out of range of 63 bits")
    return np.int32 if 0 <= bits <= MAX_IDS else np.int64


def _map(kind: str, count: int | None, labels: Any) -> IdMap | None:
    if count is not None:
        count = integer(f"num_{kind}", count, 1, _MOST_IDS)
    if labels is None:
        return IdMap(f"num_{kind}", from_buffers(count, None)) if count else None
    vocabulary = as_vocabulary(kind, labels)
    if count not in (None, len(vocabulary)):
        raise ValueError(f"num_{kind} is {count:,}, but {kind} has {len(vocabulary):,} labels")
    return IdMap(f"the given {kind}", vocabulary)


class _IdArray(IdTable):
    def __init__(self, name: str, given: Any, ids: NDArray[Any], dtype: DTypeLike) -> None:
        super().__init__(name, Roles())
        self._ids, self.most_rows, self.dtype = ids, len(ids), dtype
        names = column_names(given) if len(ids) else []
        with contextlib.suppress(TypeError):  # A dict of single ids has no columns.
            if len(names) > 3:
                self._columns = MemoryTable(name, Roles(), given)
            if names:
                self.choose(names)

    def id_blocks(self, progress: bool) -> Iterator[NDArray[Any]]:
        yield self._ids

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        return self._columns.other_blocks(positions)
