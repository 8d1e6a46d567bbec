"""Chooses the shared candidates that are not drawn: a batch's own answers, and mined negatives."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import integer
from torchkg_data.errors import DataError
from torchkg_data.kg.graph.given import as_array
from torchkg_data.kg.index.answer_table import SIDES, Int64s

Lists = dict[int, NDArray[np.int32]]  # By the column that they replace.


def checked_count(neg_hard: Any, hard_negatives: Any) -> int:
    count = integer("neg_hard", neg_hard, 0, 2**16)
    if bool(count) != (hard_negatives is not None):
        raise ValueError("give hard_negatives and neg_hard together, or neither")
    return count


def checked_lists(given: Any, triples: NDArray[Any], entities: int, types: Any) -> Lists:
    """Return a copy of each side's lists, in which the padding comes last.

    With `types`, an entity of another type than the answer's becomes padding.
    """
    if not isinstance(given, Mapping) or given.keys() != SIDES.keys():
        found = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise ValueError(
            "the batches ask for heads and for tails in turn, so hard_negatives must be a dict "
            f"with the keys 'head' and 'tail', and not {found}"
        )
    lists, rows = {}, len(triples)
    for side, column in SIDES.items():
        ids, name = as_array(given[side]), f"hard_negatives[{side!r}]"
        if ids.ndim != 2 or len(ids) != rows or not ids.size or ids.dtype.kind not in "iu":
            problem = f"{name} must be entity ids [{rows}, C], a list for each positive"
            is_half = ids.ndim == 2 and 2 * len(ids) == rows
            raise ValueError(problem + ". The inverse triples need lists too" * is_half)
        if len(bad := np.flatnonzero((ids.min(1) < -1) | (ids.max(1) >= entities))):
            raise DataError(f"{name}, row {bad[0]}: an entity id is out of range")
        own = lists[column] = np.array(ids, np.int32, order="C")
        if types:
            own[types.ids[own] != types.ids[triples[:, column], None]] = -1
        gaps = np.flatnonzero(((own[:, :-1] < 0) & (own[:, 1:] >= 0)).any(1))
        own[gaps] = np.take_along_axis(own[gaps], np.argsort(own[gaps] < 0, 1, kind="stable"), 1)
    return lists


def digest_of(lists: Lists) -> str:
    digest = hashlib.sha256()
    for ids in lists.values():
        digest.update(ids.data)
    return digest.hexdigest()[:16]


def by_chunk(values: Int64s, chunk_size: int) -> Int64s:
    """Lay the rows of each chunk side by side. A short last chunk is filled with -1."""
    size = min(chunk_size, len(values))
    if rest := -len(values) % size:
        values = np.concatenate([values, np.full((rest, *values.shape[1:]), -1)])
    return values.reshape(len(values) // size, -1)
