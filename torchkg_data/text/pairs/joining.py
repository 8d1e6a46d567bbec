"""Cuts and joins the segments of pairs into sequences, which lie end to end in one table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import warn
from torchkg_data.text.pairs.cutting import Window, windows_of
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import join_segments
from torchkg_data.text.tokens.bucketing import Rows


class Sequences(NamedTuple):
    """A sequence is a row of `input_ids`. An empty one comes last, and pads a group."""

    tokens: NDArray[Any]  # A line for each of TOKEN_KEYS, and then any lines of `_offset_lines`.
    token_offsets: Rows
    truncated: NDArray[np.bool_]
    items: Rows  # The item of each sequence but the empty one.


def joined(
    spec: PairSpec, pairs: list[Any], items: Rows, offsets: list[list[Any]]
) -> tuple[Sequences, list[list[Window]]]:
    """Join pairs, each of which is lists of ids. `offsets` has their characters, if the spec asks.

    Each pair's windows are returned too, unless the even cut of `join_segments` is all it needs.
    """
    for count in set(map(len, pairs)):
        spec.room(count)
    if pairs and spec.layouts.has_special_tokens(pairs[0][0]):
        problem = "a segment has its special tokens already, and gets them again"
        warn(f"{problem}. Tokenise with add_special_tokens=False")
    windows = []
    if spec.has_offsets or spec.truncation != "equal":
        lengths = [list(map(len, segments)) for segments in pairs]
        windows = [windows_of(spec, *own) for own in zip(lengths, items.tolist(), strict=True)]
        pairs = _cut(pairs, windows)
    tokens, ends, truncated = join_segments(pairs, spec.layouts, spec.max_length, spec.cuts_left)
    if windows:
        owners = np.repeat(np.arange(len(windows)), list(map(len, windows)))
        kept = np.array([sum(map(len, segments)) for segments in pairs])
        truncated[:-1], items = kept < np.array(list(map(sum, lengths)))[owners], items[owners]
    if spec.has_offsets:
        tokens = np.concatenate([tokens, _offset_lines(spec, _cut(offsets, windows))])
    return Sequences(tokens, ends, truncated, items), windows


def _cut(pairs: list[Any], windows: list[list[Window]]) -> list[Any]:
    return [
        [segment[part] for segment, part in zip(segments, window, strict=True)]
        for segments, own in zip(pairs, windows, strict=True)
        for window in own
    ]


def _offset_lines(spec: PairSpec, offsets: list[Any]) -> NDArray[np.int32]:
    """Return, for each token, whether it is in the last segment, and its start and its end."""
    in_context, places = list[bool](), list[tuple[int, int]]()
    for segments in offsets:
        remaining = list(segments)
        for id, *_ in spec.layouts[len(segments)]:
            own = remaining.pop(0) if id is None else [(0, 0)]
            in_context += [id is None and not remaining] * len(own)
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
