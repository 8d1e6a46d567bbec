"""Encodes items end to end, with their windows, groups and answers, and pads batches of them."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import from_numpy

from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.text.pairs import answers as spans
from torchkg_data.text.pairs import columns as kept
from torchkg_data.text.pairs.items import as_ids, as_mapping, decoded, is_segment, segments_of
from torchkg_data.text.pairs.labels import labels_of
from torchkg_data.text.tokens._packing import pad_rows, shared_lengths
from torchkg_data.text.tokens.bucketing import Rows
from torchkg_data.text.tokens.windows import token_windows

if TYPE_CHECKING:
    from torchkg_data.text.pairs.collator import PairCollator

TOKEN_KEYS = ("input_ids", "token_type_ids", "attention_mask", "p_mask")
POSITION_KEYS = ("start_positions", "end_positions")
OWN_KEYS = ("index", "truncated", "offsets", "context_mask", "group_mask", "labels", "repeated")


class EncodedPairs(NamedTuple):
    """A sequence is a row of `input_ids`. The last one is empty, and pads a group."""

    tokens: NDArray[np.int32]  # A line for each of TOKEN_KEYS. With offsets, there are three more.
    token_offsets: Rows
    group_offsets: Rows | None  # The first sequence of each item, if items are groups.
    items: Rows  # The item of each sequence.
    columns: dict[str, kept.Column]


class _Encoder:
    def __init__(self, collate: "PairCollator") -> None:
        self.collate, self.count = collate, 0
        self.tokens: list[NDArray[np.int32]] = []
        self.lengths: list[int] = []
        self.items: list[int] = []
        self.truncated: list[bool] = []
        self.positions: list[tuple[int, int]] = []
        self.lost: list[int] = []  # The items whose answers lie in no window.
        self.labels: list[Any] = []
        self.kept: dict[str, list[Any]] = {name: [] for name in collate.keep}

    def add(self, items: Sequence[Any]) -> None:
        collate, first = self.collate, self.count
        named = [*collate.keep, *filter(None, (collate.group, collate.spans))]
        items = [as_mapping(item, [*(collate._keys or ()), *named]) for item in items]
        for row, item in enumerate(items, first):
            if absent := [n for n in named if not isinstance(item, Mapping) or n not in item]:
                raise DataError(f"row {row} has no {absent[0]!r}, in {item!r:.80}")
        keys = collate._segment_keys(items)
        owners, texts = self._segments(items, keys)
        texts = [
            [decoded(segment, row) for segment in own]
            for row, own in zip(owners, texts, strict=True)
        ]
        offsets: list[Any] | None = [] if collate.has_offsets else None
        rows = as_ids([list(own) for own in texts], collate._tokenizer, owners, offsets)
        collate._prepare_for(rows)
        lines: list[list[int]] = [[] for _ in range(7 if collate.has_offsets else 4)]
        for at, (row, segments) in enumerate(zip(owners, rows, strict=True)):
            windows = self._windows(segments, row)
            for parts in windows:
                self._append(lines, segments, parts, offsets and offsets[at], row)
            is_cut = any(
                p.stop - p.start < len(s) for p, s in zip(windows[0], segments, strict=True)
            )
            self.truncated += [is_cut] * len(windows)
            if collate.spans and offsets:
                answers = spans.answers_in(items[row - first][collate.spans], texts[at][-1], row)
                self._locate(answers, offsets[at][-1], windows, row)
        self.tokens.append(np.array(lines, np.int32))
        self.labels += labels_of(items)
        for name, values in self.kept.items():
            values += (item[name] for item in items)
        self.count += len(items)

    def _segments(self, items: Sequence[Any], keys: Any) -> tuple[list[int], list[list[Any]]]:
        """Return the segments of each pair, and the row of its item."""
        owners, pairs, group = [], [], self.collate.group
        for row, item in enumerate(items, self.count):
            segments = segments_of(item, keys)
            own = [segments]
            if group is not None:
                at = keys.index(group)
                if (
                    not kept.is_list(passages := segments[at])
                    or not len(passages)
                    or not all(map(is_segment, passages))
                ):
                    problem = f"{group!r} must be a list of one or more passages"
                    raise DataError(f"row {row}: {problem}, not {passages!r:.60}")
                own = [[*segments[:at], passage, *segments[at + 1 :]] for passage in passages]
            owners += [row] * len(own)
            pairs += own
        return owners, pairs

    def _windows(self, segments: list[list[int]], row: int) -> list[list[slice]]:
        """Return, for each sequence, the part of each segment that it holds."""
        collate, lengths = self.collate, list(map(len, segments))
        specials = len(collate._layouts[len(segments)]) - len(segments)
        if (room := collate.max_length - specials) < 0:
            problem = f"max_length is {collate.max_length}"
            raise ValueError(f"{problem}, but an item's separators alone take {specials}")
        if collate.truncation == "equal" and collate.stride is None:
            pairs = zip(lengths, shared_lengths(lengths, room), strict=True)
            return [[slice(n - k, n) if collate._cuts_left else slice(0, k) for n, k in pairs]]
        room, overlap = room - sum(lengths[:-1]), collate.stride or 0
        if lengths[-1] > room <= overlap:
            need = (
                f"which must exceed stride={overlap}" if overlap else "and it is never cut itself"
            )
            raise DataError(
                f"row {row}: the query has {sum(lengths[:-1])} tokens. That leaves {max(room, 0)} "
                f"of max_length={collate.max_length} for the last segment, {need}"
            )
        windows = token_windows(lengths[-1], room, overlap, collate._cuts_left)
        whole = [slice(0, length) for length in lengths[:-1]]
        return [[*whole, window] for window in windows[: 1 if collate.stride is None else None]]

    def _append(
        self, lines: Any, segments: Any, parts: list[slice], offsets: Any, row: int
    ) -> None:
        start, numbers = len(lines[0]), itertools.count()
        for id, type, mask in self.collate._layouts[len(segments)]:
            at = next(numbers) if id is None else None
            ids = [id] if at is None else segments[at][parts[at]]
            lines[0] += ids
            for line, value in zip(
                lines[1:], (type, 1, mask, at == len(segments) - 1), strict=False
            ):
                line += [value] * len(ids)
            for end, line in enumerate(lines[5:]):
                line += [0] if at is None else [token[end] for token in offsets[at][parts[at]]]
        self.lengths.append(len(lines[0]) - start)
        self.items.append(row)

    def _locate(self, answers: list[spans.Span], offsets: Any, windows: Any, row: int) -> None:
        """Give each window the first answer that it holds whole, or its first special token."""
        layout, tokens = self.collate._layouts[len(windows[0])], spans.tokens_of(answers, offsets)
        segments = [at for at, (id, *_) in enumerate(layout) if id is None]
        special = next((at for at, (id, *_) in enumerate(layout) if id is not None), None)
        if special is None:
            raise ValueError("spans needs a special token, for the windows that have no answer")
        found = False
        for parts in windows:
            sizes = [1] * len(layout)
            for at, part in zip(segments, parts, strict=True):
                sizes[at] = part.stop - part.start
            shift, window = sum(sizes[: segments[-1]]) - parts[-1].start, parts[-1]
            inside = [
                (a + shift, b - 1 + shift)
                for a, b in tokens
                if window.start <= a and b <= window.stop
            ]
            self.positions.append((*inside, (sum(sizes[:special]),) * 2)[0])
            found |= bool(inside)
        if answers and not found:
            self.lost.append(row)

    def finish(self, is_all: bool) -> EncodedPairs:
        collate, items = self.collate, np.array(self.items, np.int64)
        sizes = np.bincount(items, minlength=self.count) if collate.group else None
        columns = {"index": kept.Column(np.arange(self.count, dtype=np.int64))}
        columns["truncated"] = kept.by_sequence(np.array(self.truncated, bool))
        if collate.spans:
            ends = np.array(self.positions, np.int64).reshape(-1, 2).T
            columns |= dict(zip(POSITION_KEYS, map(kept.by_sequence, ends), strict=True))
        if self.labels:
            columns["labels"] = self._label_column(
                None if sizes is None else sizes.tolist(), is_all
            )
        for name, values in self.kept.items():
            columns[name] = kept.kept_column(values, None if sizes is None else sizes.tolist())
        if self.lost:
            warn(
                f"the answers of {len(self.lost):,} rows lie in no window, such as that of row "
                f"{self.lost[0]}, so those rows count as having no answer",
                Advice("Give a {} that is at least as long as the longest answer", stride=...),
            )
        tokens = np.concatenate(
            [np.empty((7 if collate.has_offsets else 4, 0), np.int32), *self.tokens], 1
        )
        groups = None if sizes is None else np.cumsum([0, *sizes], dtype=np.int64)
        return EncodedPairs(
            tokens, np.cumsum([0, *self.lengths, 0], dtype=np.int64), groups, items, columns
        )

    def _label_column(self, sizes: list[int] | None, is_all: bool) -> kept.Column:
        if len(self.labels) < self.count:
            raise ValueError("either every row has a label, or no row has")
        stack, rows = self.collate._stack_labels.stacked, range(self.count)
        if sizes is None or not any(map(kept.is_list, self.labels)):
            return kept.Column(stack(self.labels, rows, is_all).numpy())
        if (flat := kept.of_passages(self.labels, sizes)) is None:
            row = next(n for n in rows if not kept.of_passages([self.labels[n]], [sizes[n]]))
            problem = (
                f"there are {sizes[row]} passages, but the labels are {self.labels[row]!r:.60}"
            )
            raise DataError(f"row {row}: {problem}")
        return kept.by_sequence(stack(flat, self.items, is_all).numpy())


def encode(collate: "PairCollator", chunks: Iterable[Sequence[Any]], is_all: bool) -> EncodedPairs:
    """`is_all` says that these are all the rows, so that their labels can settle on one type."""
    encoder = _Encoder(collate)
    for chunk in chunks:
        encoder.add(chunk)
    return encoder.finish(is_all)


def pack(collate: "PairCollator", encoded: EncodedPairs, rows: Rows) -> dict[str, Any]:
    """Pad a batch. `rows` are sequences, or items if those are groups."""
    batch: dict[str, Any] = {}
    if encoded.group_offsets is None:
        sequences, items = rows, encoded.items.take(rows)
    else:
        starts, ends = encoded.group_offsets.take([rows, rows + 1])
        sequences, items = starts[:, None] + np.arange((ends - starts).max(initial=0)), rows
        batch["group_mask"] = from_numpy(is_real := sequences < ends[:, None])
        sequences = np.where(is_real, sequences, len(encoded.items))
    fills = collate._fills + (False, 0, 0) * collate.has_offsets
    arrays = pad_rows(*encoded[:2], sequences.ravel(), fills, collate._multiple, collate._left)
    if encoded.group_offsets is not None:
        arrays = [array.reshape(*sequences.shape, array.shape[1]) for array in arrays]
    batch = dict(zip(TOKEN_KEYS, map(from_numpy, arrays), strict=False)) | batch
    for name, column in encoded.columns.items():
        batch[name] = column.take(sequences if column.by_sequence else items)
    if collate.has_offsets:
        batch["context_mask"] = from_numpy(arrays[4])
        batch["offsets"] = from_numpy(np.stack(arrays[5:], -1))
    for name in POSITION_KEYS if collate.spans and collate._left else ():
        batch[name] += from_numpy((arrays[2] == 0).sum(-1))
    if collate._tokenizer and not collate._tokenizer.gives_types:
        del batch["token_type_ids"]
    return batch
