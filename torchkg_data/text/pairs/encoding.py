"""Encodes items: it finds their segments, joins those, and gathers the values beside them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.text.pairs import answers
from torchkg_data.text.pairs.batch import POSITION_KEYS
from torchkg_data.text.pairs.columns import Column, by_sequence, is_list, kept_column, of_passages
from torchkg_data.text.pairs.cutting import Window
from torchkg_data.text.pairs.items import as_ids, as_mapping, decoded, is_segment, segments_of
from torchkg_data.text.pairs.joining import Sequences, concatenated, joined
from torchkg_data.text.pairs.labels import ALL_OR_NONE, LabelStacker, labels_of
from torchkg_data.text.pairs.segment_keys import SegmentKeys
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import are_id_lists
from torchkg_data.text.tokens.bucketing import Rows

_EVERY_ROW_OR_NONE = "either every row has a label, or no row has"


class EncodedPairs(NamedTuple):
    sequences: Sequences
    size: int  # The number of rows. A row is a sequence, or an item if the items are groups.
    group_offsets: Rows | None  # The first sequence of each item, if the items are groups.
    columns: dict[str, Column]


@dataclass(slots=True)
class _Gathered:
    """What the items so far have held beside their segments."""

    count: int
    labels: list[Any]
    kept: dict[str, list[Any]]
    positions: list[answers.Span]  # The answer of each sequence.
    lost: list[int]  # The items whose answers lie in no window.


class PairEncoder:
    """Encodes the items of a batch or of a dataset. It remembers what earlier items were like."""

    def __init__(self, spec: PairSpec) -> None:
        self.spec, self._segment_keys = spec, SegmentKeys(spec)
        self._labels = LabelStacker(spec.label_dtype, spec.labels)

    def encode_batch(self, items: list[Any]) -> EncodedPairs:
        gathered = _Gathered(0, [], {}, [], [])
        return self._with_columns(self._sequences(items, gathered), gathered, is_all=False)

    def encode_all(self, chunks: Iterable[list[Any]]) -> EncodedPairs:
        """Encode all the rows of a dataset, whose labels can then settle on one type."""
        gathered = _Gathered(0, [], {}, [], [])
        parts = [self._sequences(chunk, gathered) for chunk in chunks]
        sequences = concatenated(parts or [self._sequences([], gathered)])
        return self._with_columns(sequences, gathered, is_all=True)

    def _sequences(self, items: list[Any], gathered: _Gathered) -> Sequences:
        """Return the sequences of the next items, and add their other values to `gathered`."""
        spec, first = self.spec, gathered.count
        gathered.count += len(items)
        owners, pairs = np.arange(first, gathered.count, dtype=np.int64), items
        offsets: list[Any] = []
        if spec.named or spec.has_offsets or not are_id_lists(items):
            items = self._as_mappings(items, first)
            keys = self._segment_keys.of(items)
            texts = [segments_of(item, keys) for item in items]
            if spec.group is not None and items:
                texts, owners = _with_each_passage(texts, keys.index(spec.group), spec.group, first)
            pairs, offsets = as_ids(texts, owners.tolist(), spec.tokenizer, spec.has_offsets)
            gathered.labels += labels_of(items)
            for name in spec.keep:
                gathered.kept.setdefault(name, []).extend(item[name] for item in items)
        sequences, windows = joined(spec, pairs, owners, offsets)
        if spec.spans is not None:
            for at, row in enumerate(owners.tolist()):
                found = answers.answers_in(items[at][spec.spans], decoded(texts[at][-1], row), row)
                if not self._locate(found, offsets[at][-1], windows[at], gathered) and found:
                    gathered.lost.append(row)
        return sequences

    def _as_mappings(self, items: list[Any], first: int) -> list[Any]:
        named = self.spec.named
        keys = (*(self.spec.keys or ()), *named)
        items = [as_mapping(item, keys) for item in items]
        for row, item in enumerate(items if named else (), first):
            if absent := [n for n in named if not isinstance(item, Mapping) or n not in item]:
                raise DataError(f"row {row} has no {absent[0]!r}, in {item!r:.80}")
        return items

    def _locate(
        self, found: list[answers.Span], offsets: Any, windows: list[Window], gathered: _Gathered
    ) -> bool:
        """Gather the answer of each of an item's windows, and say whether any window has one."""
        layout, tokens = self.spec.layouts[len(windows[0])], answers.tokens_of(found, offsets)
        placed = [answers.positions_in(window, layout, tokens) for window in windows]
        gathered.positions += (positions for positions, _ in placed)
        return any(has_answer for _, has_answer in placed)

    def _with_columns(
        self, sequences: Sequences, gathered: _Gathered, is_all: bool
    ) -> EncodedPairs:
        spec = self.spec
        columns: dict[str, Column] = {}
        size, sizes, group_offsets = len(sequences.items), None, None
        if spec.group is not None:
            size = gathered.count
            sizes = np.bincount(sequences.items, minlength=size).tolist()
            group_offsets = np.cumsum([0, *sizes], dtype=np.int64)
        if has_marks := is_all or spec.has_marks:
            columns["index"] = Column(np.arange(gathered.count, dtype=np.int64))
            columns["truncated"] = Column(sequences.truncated, by_sequence=True)
        if spec.spans is not None:
            ends = np.array(gathered.positions, np.int64).reshape(-1, 2).T
            columns |= zip(POSITION_KEYS, map(by_sequence, ends), strict=True)
        if labels := gathered.labels:
            if len(labels) < gathered.count:
                raise ValueError(_EVERY_ROW_OR_NONE if has_marks else ALL_OR_NONE)
            columns["labels"] = self._label_column(labels, sequences.items, sizes, is_all)
        for name in spec.keep:
            columns[name] = kept_column(gathered.kept[name], sizes)
        if lost := gathered.lost:
            warn(
                f"the answers of {len(lost):,} rows lie in no window, such as that of row "
                f"{lost[0]}, so those rows count as having no answer",
                Advice("Give a {} that is at least as long as the longest answer", stride=...),
            )
        return EncodedPairs(sequences, size, group_offsets, columns)

    def _label_column(
        self, labels: list[Any], items: Rows, sizes: list[int] | None, is_all: bool
    ) -> Column:
        rows = range(len(labels))
        if sizes is None or not any(map(is_list, labels)):
            stacked = self._labels.stacked(labels, rows, is_all)
            # One batch's labels stay a tensor, whose type or device NumPy may lack.
            return Column(stacked.numpy() if is_all else stacked)
        if (flat := of_passages(labels, sizes)) is None:
            row = next(n for n in rows if not of_passages([labels[n]], [sizes[n]]))
            problem = f"there are {sizes[row]} passages, but the labels are {labels[row]!r:.60}"
            raise DataError(f"row {row}: {problem}")
        return by_sequence(self._labels.stacked(flat, items.tolist(), is_all).numpy())


def _with_each_passage(
    texts: Sequence[list[Any]], at: int, key: str, first: int
) -> tuple[list[list[Any]], Rows]:
    """Return a pair for each passage in segment `at` of each item, and the row of its item."""
    pairs, owners = list[list[Any]](), list[int]()
    for row, segments in enumerate(texts, first):
        passages = segments[at]
        if not (is_list(passages) and len(passages) and all(map(is_segment, passages))):
            problem = f"{key!r} must be a list of one or more passages"
            raise DataError(f"row {row}: {problem}, not {passages!r:.60}")
        pairs += ([*segments[:at], passage, *segments[at + 1 :]] for passage in passages)
        owners += [row] * len(passages)
    return pairs, np.array(owners, np.int64)
