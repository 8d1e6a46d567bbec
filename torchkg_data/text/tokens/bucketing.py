"""Groups rows of similar length into batches, so that the batches need little padding."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data.loading._order import derived_seed, shuffled_rows

Rows = NDArray[np.int64]


def by_length(lengths: Rows, seed: int | None, epoch: int) -> Rows:
    """Order the rows from short to long. Ties are broken at random, unless `seed` is None."""
    if seed is None:
        return np.argsort(lengths, kind="stable")
    rows = shuffled_rows(seed, epoch, len(lengths), 0, len(lengths))
    return rows[np.argsort(lengths[rows], kind="stable")]


def batch_order(count: int, seed: int | None, epoch: int) -> Rows:
    if seed is None:
        return np.arange(count, dtype=np.int64)
    return shuffled_rows(derived_seed(seed, 0), epoch, count, 0, count)


def in_equal_batches(rows: Rows, size: int, seed: int | None, epoch: int) -> Rows:
    """Cut `rows` into full batches, shuffle those batches, and put the leftover rows last.

    The leftover rows come from a random place, so `drop_last` does not always lose the longest.
    """
    whole, rest = divmod(len(rows), size)
    *order, place = batch_order(whole + 1, seed, epoch).tolist()
    batches = np.delete(rows, slice(place * size, place * size + rest)).reshape(whole, size)
    moved = batches[[number - (number > place) for number in order]]
    return np.concatenate([moved.ravel(), rows[place * size :][:rest]])


def shapes(lengths: Rows, sequence_offsets: Rows | None) -> Rows:
    """Return one number for each row, which orders the rows by their sequences and then by width.

    For a row of one sequence, the number is its length.
    """
    if sequence_offsets is None or not len(lengths):
        return lengths
    widths = np.maximum.reduceat(lengths, sequence_offsets[:-1])
    return np.asarray((np.diff(sequence_offsets) - 1) << 32 | widths)


def counts_and_widths(shapes: Rows, multiple: int) -> tuple[Rows, Rows]:
    return (shapes >> 32) + 1, -(-(shapes & 0xFFFFFFFF) // multiple) * multiple


class Packing(NamedTuple):
    """Says how a dataset's rows fill a token budget."""

    pads_counts: bool  # Every row of a batch takes as many sequences as the one that has most.
    most_padding: float  # A batch ends early before its padding passes this share of the budget.


def budget_cuts(
    counts: Rows, widths: Rows, max_tokens: int, max_rows: int | None, packing: Packing
) -> list[int]:
    """Return the batches' bounds. Only the sorted shapes decide them, so epochs share them."""
    cuts, sequences, widest, used = [0], 0, 0, 0
    most_padding = packing.most_padding * max_tokens
    for end, (count, width) in enumerate(zip(counts.tolist(), widths.tolist(), strict=True)):
        rows, widest, used = end + 1 - cuts[-1], max(widest, width), used + count * width
        sequences = rows * count if packing.pads_counts else sequences + count
        size = sequences * widest
        if size > max_tokens or size - used > most_padding or rows > (max_rows or rows):
            cuts.append(end)
            sequences, widest, used = count, width, count * width
    return [*cuts, len(widths)] if len(widths) else cuts


def split_for_ranks(cuts: list[int], world_size: int) -> list[int]:
    """Halve the largest batches until each rank has as many, or every batch has a single row."""
    largest = [(cuts[n] - cuts[n + 1], cuts[n]) for n in range(len(cuts) - 1)]
    heapq.heapify(largest)  # The sizes are negated, so that the largest batch is on top.
    while len(largest) % world_size and largest[0][0] < -1:
        minus_rows, start = heapq.heappop(largest)
        half = -minus_rows // 2
        heapq.heappush(largest, (-half, start))
        heapq.heappush(largest, (minus_rows + half, start + half))
    return [*sorted(start for _, start in largest), cuts[-1]]
