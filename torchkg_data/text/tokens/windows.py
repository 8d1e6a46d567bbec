"""Cuts a sequence that is too long into windows that overlap."""

import bisect
import itertools
from collections.abc import Sequence


def word_windows(lengths: Sequence[int], room: int) -> tuple[list[range], list[int]]:
    """Return windows of whole words, and for each word the window in which it has most context.

    No word has over `room` pieces. A window starts in the middle of the one before, or later if it
    could not otherwise reach a new word. A word's context is the pieces on its shorter side.
    """
    starts, windows, first = [0, *itertools.accumulate(lengths)], list[range](), 0
    while True:
        end = bisect.bisect_right(starts, starts[first] + room) - 1
        windows.append(range(first, end))
        if end == len(lengths):
            break
        middle = bisect.bisect_left(starts, (starts[first] + starts[end] + 1) // 2)
        # The last window starts early enough to be full.
        middle = min(middle, bisect.bisect_left(starts, starts[-1] - room))
        first = max(middle, bisect.bisect_left(starts, starts[end + 1] - room))
    best, chosen = [(-1, 0)] * len(lengths), [0] * len(lengths)
    for number, window in enumerate(windows):
        for word in window:
            sides = starts[word] - starts[window.start], starts[window.stop] - starts[word + 1]
            if (context := (min(sides), sum(sides))) > best[word]:
                best[word], chosen[word] = context, number
    return windows, chosen


def token_windows(length: int, room: int, overlap: int, from_end: bool) -> list[slice]:
    """Return the windows that a Hugging Face tokenizer gives as its overflow."""
    starts = range(0, length - overlap, room - overlap) if length > room else [0]
    bounds = [(start, min(start + room, length)) for start in starts]
    return [slice(length - b, length - a) if from_end else slice(a, b) for a, b in bounds]
