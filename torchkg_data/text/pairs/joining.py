"""Cuts and joins the segments of pairs into sequences, which lie end to end in one table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data.text.pairs.cutting import Window, refuse_if_long
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import join_segments
from torchkg_data.text.tokens.bucketing import Rows


class Sequences(NamedTuple):
    """A sequence is a row of `input_ids`. An empty one comes last, and pads a group."""

    # A line for each of TOKEN_KEYS, and then any lines of `_offset_lines`. They are one array, or
    # in a cache a list of arrays, each of the narrowest type that holds it.
    tokens: Any
    token_offsets: Rows
    truncated: NDArray[np.bool_]
    items: Rows  # The item of each sequence but the empty one.


def joined(spec: PairSpec, pairs: list[Any], items: Rows) -> Sequences:
    """Cut each pair evenly, and join it. A pair is lists of ids."""
    tokens, ends, truncated = join_segments(pairs, spec.layouts, spec.max_length, spec.cuts_left)
    if not spec.may_cut and truncated[at := truncated.argmax()]:
        refuse_if_long(spec, list(map(len, pairs[at])), items[at])
    return Sequences(tokens, ends, truncated, items)


def joined_windows(
    spec: PairSpec,
    pairs: list[Any],
    items: Rows,
    windows: list[list[Window]],
    offsets: list[list[Any]],
    context: int,
) -> Sequences:
    """Join each window of each pair. `offsets` has the pairs' characters, if the spec asks."""
    parts = _cut(pairs, windows)
    tokens, ends, truncated = join_segments(parts, spec.layouts, spec.max_length, spec.cuts_left)
    owners = np.repeat(np.arange(len(windows)), list(map(len, windows)))
    kept, whole = (np.array([sum(map(len, one)) for one in own]) for own in (parts, pairs))
    truncated[:-1] = kept < whole[owners]
    if spec.has_offsets:
        tokens = np.concatenate([tokens, _offset_lines(spec, _cut(offsets, windows), context)])
    return Sequences(tokens, ends, truncated, items[owners])


def _cut(pairs: list[Any], windows: list[list[Window]]) -> list[Any]:
    return [
        [segment[part] for segment, part in zip(segments, window, strict=True)]
        for segments, own in zip(pairs, windows, strict=True)
        for window in own
    ]


def _offset_lines(spec: PairSpec, offsets: list[Any], context: int) -> NDArray[np.int32]:
    """Return, for each token, whether it is in the context, and its start and its end."""
    in_context, places = list[bool](), list[tuple[int, int]]()
    for segments in offsets:
        remaining, after = list(segments), len(segments[context:]) - 1
        for id, *_ in spec.layouts[len(segments)]:
            own = remaining.pop(0) if id is None else [(0, 0)]
            in_context += [id is None and len(remaining) == after] * len(own)
            places += own
    return np.array([in_context, *([place[end] for place in places] for end in (0, 1))], np.int32)


def concatenated(parts: Sequence[Sequences]) -> Sequences:
    lengths = [np.diff(part.token_offsets[:-1]) for part in parts]
    return Sequences(
        np.concatenate([part.tokens for part in parts], 1),
        np.cumsum(np.concatenate([[0], *lengths, [0]]), dtype=np.int64),
        np.concatenate([*(part.truncated[:-1] for part in parts), [False]]),
        np.concatenate([part.items for part in parts]),
    )
