"""Converts and checks arrays of triples, whose shape is [N, 3] and whose entries are ids."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime import huge_pages
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import choose_columns, column_names, take_columns

Triples = NDArray[np.signedinteger[Any]]

HEAD, RELATION, TAIL = range(3)
ENTITIES = (HEAD, TAIL)
ID_COLUMNS = (slice(0, 3, 2), slice(1, 2))  # These hold the entities, and the relations.
COLUMNS = ("head", "relation", "tail")
# If the relations are in the third or the first column, these are the positions of the triple.
SWAPPED = {TAIL: (HEAD, TAIL, RELATION), HEAD: (RELATION, HEAD, TAIL)}
SAMPLE_ROWS = 1 << 13
SPLITS = ("train", "valid", "test")
NEGATIVES = {split: f"{split}_negatives" for split in SPLITS}  # These name a split's false triples.
# These patterns match the words by which files and columns name each split.
SPLIT_WORDS = {"train": "train(ing)?", "valid": "valid(ation)?|val|dev", "test": "test(ing)?"}

# The native code reads int32 ids, which limits the number of entities and of relations.
MAX_IDS = 2**31 - 1
MAX_TRIPLES = 2**32 - 2  # A row is a uint32, and the index needs one more unit than it has rows.


def as_triples(
    name: str, value: Any, on_labels: str = "KnowledgeGraph.from_labelled takes labels"
) -> NDArray[Any]:
    """Convert `value` to an integer array [N, 3], without a copy if possible. None has no rows."""
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().numpy()
    elif isinstance(value, (Iterator, Set)):
        value = sorted(value) if isinstance(value, Set) else list(value)
    elif np.ma.is_masked(value):
        raise DataError(f"{name} has masked ids: leave out their rows")
    elif column_names(value):
        value = _stacked_columns(name, value)
    try:
        array = np.asarray([] if value is None else value)
    except ValueError:
        raise ValueError(f"{name} must have the shape [N, 3], but its rows differ") from None
    if array.size == 0:
        return np.empty((0, 3), np.int32)
    if array.dtype == object and all(isinstance(id, int) for id in array.flat):
        try:
            array = array.astype(np.int64)
        except OverflowError:
            raise DataError(f"{name} has an id that overflows 64 bits") from None
    if array.dtype.kind not in "iu":
        has_text = any(isinstance(id, (str, bytes)) for id in array.flat[:99])
        hint = f". {on_labels}" * has_text
        raise TypeError(f"{name} must hold integer ids, not {array.dtype}{hint}")
    if array.ndim != 2 or array.shape[1] != 3:
        raise ValueError(
            f"{name} must have the shape [N, 3] (head, relation, tail), not {list(array.shape)}"
        )
    return array


def _stacked_columns(name: str, table: Any) -> NDArray[Any]:
    try:
        positions = choose_columns(name, column_names(table), None)
    except DataError as error:
        if not np.asarray(take_columns(table, [0])[0]).size:
            return np.empty(0)  # The columns of a table without rows do not matter.
        # The advice is left out, because no `columns` argument goes with ids.
        raise ValueError(error.problem) from None
    if len(set(positions)) < 3:
        raise ValueError(f"{name}: expected 3 columns but found 2")
    columns = [np.atleast_1d(column) for column in take_columns(table, positions)]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"{name}: the columns differ in length")
    # NumPy would stack an unsigned 64-bit column and a signed one as floats.
    return np.stack([c.astype(np.int64) if _fits_int64(c) else c for c in columns], 1)


def _fits_int64(column: NDArray[Any]) -> bool:
    return bool(column.dtype == np.uint64 and column.max(initial=0) < 2**63)


def in_parts(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield views that are small enough for temporary copies. There is at least one."""
    return (rows[at : at + (1 << 18)] for at in range(0, len(rows) or 1, 1 << 18))


def distinct_ids(triples: Triples) -> list[NDArray[Any]]:
    """Return the distinct ids in each column of a sample of the rows."""
    if len(triples) > SAMPLE_ROWS:
        # Even steps could fall in with a pattern of the rows, and see only one relation.
        triples = triples.take(np.random.default_rng(0).integers(len(triples), size=SAMPLE_ROWS), 0)
    return [ids[np.diff(ids, prepend=-1) > 0] for ids in np.sort(triples.T)]


def largest_ids(triples: NDArray[np.integer[Any]]) -> tuple[int, int, int]:
    """Return the largest head, relation and tail. Each is -1 if there are no rows."""
    largest = [-1, -1, -1]
    for part in in_parts(triples) if len(triples) else ():
        # NumPy uses vector instructions only along long rows, so 256 triples make one row.
        if whole := len(part) - len(part) % 256:
            folded = part[:whole].reshape(-1, 3 * 256).max(0).reshape(-1, 3)
            part = np.concatenate([folded, part[whole:]])
        largest = [max(largest[column], int(part[:, column].max())) for column in range(3)]
    return largest[HEAD], largest[RELATION], largest[TAIL]


def first_out_of_range(
    triples: NDArray[np.integer[Any]], entities: int, relations: int
) -> tuple[int, int] | None:
    """Return the row and column of the first id that is negative or too large."""
    limits = (entities, relations, entities)
    # As an unsigned number, a negative id is above all that its own type can hold.
    unsigned, top = triples.view(triples.dtype.str.replace("i", "u")), np.iinfo(triples.dtype).max
    if all(
        id < min(limit, top + 1) for id, limit in zip(largest_ids(unsigned), limits, strict=True)
    ):
        return None
    first = 0
    for part in in_parts(triples):
        if (bad := (part < 0) | (part.astype(np.uint64) >= np.array(limits, np.uint64))).any():
            break
        first += part.size
    return divmod(first + int(bad.argmax()), 3)


def check_range(
    name: str, triples: NDArray[np.integer[Any]], entities: int, relations: int
) -> None:
    if place := first_out_of_range(triples, entities, relations):
        kind, count = ("relation", relations) if place[1] == RELATION else ("entity", entities)
        id = int(triples[place])
        fault = "is negative" if id < 0 else f"is out of range: {kind} ids run to {count - 1}"
        raise DataError(f"{name}, row {place[0]}: the {COLUMNS[place[1]]} id {id} {fault}")


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be made writeable again."""
    array.flags.writeable = False
    return array.view()


def counts_of(ids: Triples, size: int) -> NDArray[np.int64]:
    """Count each id. This works in parts, because bincount copies its input to int64."""
    parts = (ids[at : at + (1 << 22)].ravel() for at in range(0, len(ids), 1 << 22))
    return sum((np.bincount(part, minlength=size) for part in parts), np.zeros(size, np.int64))


def first_rows(triples: Triples, count: int) -> Triples:
    """Return the first `count` rows. They are copied unless they are many, and nearly all."""
    if count > max(1 << 16, len(triples) * 0.95):
        return triples[:count]
    kept = huge_pages.zeros((count, 3), triples.dtype)
    kept[:] = triples[:count]
    return kept


def joined(parts: list[NDArray[np.int32]]) -> NDArray[np.int32]:
    """Join triples end to end. Each part is freed once copied, so none is in memory twice."""
    end = sum(map(len, parts))
    whole = huge_pages.zeros((end, 3), np.int32)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole
