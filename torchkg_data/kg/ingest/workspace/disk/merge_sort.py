"""Sorts long labels beyond the memory. DuckDB cannot, since it merges a fixed number of rows."""

from collections.abc import Iterator
from typing import Any

from torchkg_data._io.arrow_text import parts_by_bytes, row_bytes
from torchkg_data.kg.ingest.workspace.disk.scratch import ArrowSpool, Scratch
from torchkg_data.kg.ingest.workspace.disk.sorting import Parts, Results

_FAN_IN = 16
_ROW_BYTES = 32  # A row takes this much beside its label.

Run = list[list[Any]]  # These are pieces of labels and their numbers, in order and in mapped files.


def merge_sorted(scratch: Scratch, stage: str, parts: Parts, total: int) -> Results:
    """Order parts that have a label and a number in each row, by their labels."""
    with scratch.bar(stage, 2 * total) as bar:

        def counted(found: Iterator[Any]) -> Iterator[Any]:
            for part in found:
                yield part
                bar.update(len(part[0]))

        runs = _stored(scratch, (iter([_sorted(own)]) for own in _groups(scratch, counted(parts))))
        while len(runs) > _FAN_IN:
            groups = [runs[at : at + _FAN_IN] for at in range(0, len(runs), _FAN_IN)]
            runs = _stored(scratch, map(_merged, groups))
        yield from counted(_merged(runs))


def _groups(scratch: Scratch, parts: Parts) -> Iterator[Run]:
    """Gather as many rows as are sorted at once."""
    import pyarrow as pa

    group, size = list[list[Any]](), 0
    for labels, numbers in parts:
        for piece in _pieces(scratch, labels, pa.array(numbers)):
            group.append(piece)
            size += piece[0].nbytes + _ROW_BYTES * len(piece[0])
            if size >= _FAN_IN * scratch.budget.piece_bytes:
                yield group
                group, size = [], 0
    yield from filter(None, [group])


def _pieces(scratch: Scratch, labels: Any, numbers: Any) -> Run:
    parts = parts_by_bytes(row_bytes(labels) + _ROW_BYTES, scratch.budget.piece_bytes)
    return [[labels[part], numbers[part]] for part in parts]


def _sorted(pieces: Run) -> list[Any]:
    import pyarrow as pa
    import pyarrow.compute as pc

    labels, numbers = map(pa.concat_arrays, zip(*pieces, strict=True))
    order = pc.sort_indices(labels)
    return [labels.take(order), numbers.take(order)]


def _stored(scratch: Scratch, runs: Iterator[Results]) -> list[Run]:
    """Write runs in pieces. They share their files, of which a process can open only so many."""
    spools, owners = (ArrowSpool(scratch), ArrowSpool(scratch)), []
    for number, run in enumerate(runs):
        for piece in (piece for part in run for piece in _pieces(scratch, *part)):
            for spool, values in zip(spools, piece, strict=True):
                spool.append(values)
            owners.append(number)
    stored: dict[int, Run] = {}
    for number, *piece in zip(owners, *(spool.arrays() for spool in spools), strict=True):
        stored.setdefault(number, []).append(piece)
    return list(stored.values())


def _merged(runs: list[Run]) -> Results:
    import pyarrow.compute as pc

    stacks = [run[::-1] for run in runs]
    while stacks := list(filter(None, stacks)):
        # No later piece has a label below the least of those that end the current pieces.
        bound = min((stack[-1][0][-1] for stack in stacks), key=lambda label: label.as_py())
        ready = []
        for stack in stacks:
            labels, numbers = stack.pop()
            count = pc.less_equal(labels, bound).true_count
            ready.append([labels[:count], numbers[:count]])
            if count < len(labels):
                stack.append([labels[count:], numbers[count:]])
        yield _sorted(ready)
