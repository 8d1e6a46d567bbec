"""Encodes items: it finds their segments, joins those, and gathers the values beside them."""

import contextlib
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.answers import AnswerFinder
from torchkg_data.text.pairs.batch import POSITION_KEYS
from torchkg_data.text.pairs.columns import (
    Column,
    by_sequence,
    is_list,
    kept_column,
    label_column,
    of_passages,
)
from torchkg_data.text.pairs.cutting import windows_of
from torchkg_data.text.pairs.items import (
    as_ids,
    as_mapping,
    decoded,
    field_names,
    is_segment,
    missing_text,
    segments_of,
)
from torchkg_data.text.pairs.joining import Sequences, concatenated, joined, joined_windows
from torchkg_data.text.pairs.labels import LabelStacker, labels_of
from torchkg_data.text.pairs.segment_keys import SegmentKeys, context_among, telling_keys
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import are_id_lists
from torchkg_data.text.tokens.bucketing import Rows

_SPREAD_STEP = 61  # This is a prime, so that classes which take turns are all sampled.
_SAMPLE = 1024


class EncodedPairs(NamedTuple):
    sequences: Sequences
    size: int  # The number of rows. A row is a sequence, or an item if the items are groups.
    group_offsets: Rows | None  # The first sequence of each item, if the items are groups.
    columns: dict[str, Column]
    skipped: int  # The number of items that were left out for their answers.
    # A dataset has these too: a hash of each item's value under each key, by which it can be split,
    # and with offsets each item's context, as an Arrow array.
    hashes: Mapping[str, NDArray[np.uint32]] = {}
    contexts: Any = None


@dataclass(slots=True)
class _Gathered:
    """What the items so far have held beside their segments."""

    count: int
    labels: list[Any]
    kept: dict[str, list[Any]]
    answers: AnswerFinder | None
    contexts: list[str]
    unlabelled: int | None = None  # The first row that has no label.


class PairEncoder:
    """Encodes the items of a batch or of a dataset. It remembers what earlier items were like."""

    def __init__(self, spec: PairSpec) -> None:
        self.spec, self._segment_keys = spec, SegmentKeys(spec)
        self._labels = LabelStacker(spec)

    def encode_batch(self, items: list[Any]) -> EncodedPairs:
        gathered = self._nothing_gathered()
        return self._with_columns(self._sequences(items, gathered), gathered, is_all=False)

    def encode_all(
        self, chunks: Iterable[list[Any]], spill: Callable[[Any], None] | None = None
    ) -> EncodedPairs:
        """Encode all the rows of a dataset, whose labels can then settle on one type.

        If `spill` is given, it takes each chunk's tokens, and the result has none.
        """
        import pyarrow as pa

        gathered, hashes = self._nothing_gathered(), defaultdict[str, list[Any]](list)
        parts, spread, contexts, step = list[Sequences](), list[Any](), [], _SPREAD_STEP
        for chunk in chunks:
            parts.append(self._sequences(chunk, gathered))
            if spill:
                spill(parts[-1].tokens)
                parts[-1] = parts[-1]._replace(tokens=np.empty((0, 0)))
            for name, own in _hashes(chunk).items():
                hashes[name].append(own)
            contexts.append(pa.array(gathered.contexts, pa.large_string()).dictionary_encode())
            gathered.contexts.clear()
            spread += chunk[::step]
            if len(spread) > 16 * _SAMPLE:
                spread, step = spread[::2], 2 * step + 1
        if len(parts) > 1:  # The first rows of a table that is sorted by class show only one.
            sample = spread[:: len(spread) // _SAMPLE + 1]
            self._segment_keys.refuse_suspects_in(self._as_mappings(sample, 0))
        sequences = concatenated(parts or [self._sequences([], gathered)])
        return self._with_columns(sequences, gathered, is_all=True)._replace(
            hashes={k: np.concatenate(own) for k, own in hashes.items() if len(own) == len(parts)},
            contexts=pa.concat_arrays(contexts) if self.spec.has_offsets and parts else None,
        )

    def segments_in(self, items: list[Any]) -> set[tuple[Any, ...]]:
        """Return the keys of each item's segments. A segment of a tuple has the key None."""
        items = self._as_mappings(items, 0)
        keys = tuple(self.spec.keys or SegmentKeys(self.spec).chosen(items, 0))
        return {
            keys if isinstance(item, Mapping) else (None,) * len(segments_of(item, keys, 0))
            for item in items
        }

    def _nothing_gathered(self) -> _Gathered:
        return _Gathered(
            0, [], {}, None if self.spec.spans is None else AnswerFinder(self.spec), []
        )

    def _sequences(self, items: list[Any], gathered: _Gathered) -> Sequences:
        """Return the sequences of the next items, and add their other values to `gathered`."""
        spec, first = self.spec, gathered.count
        gathered.count += len(items)
        owners, pairs, texts = np.arange(first, gathered.count, dtype=np.int64), items, items
        offsets, context, labels = list[Any](), -1, dict[int, Any]()
        if spec.named or spec.has_offsets or not are_id_lists(items):
            items = self._as_mappings(items, first)
            keys = self._segment_keys.of(items, first)
            texts = [segments_of(item, keys, row) for row, item in enumerate(items, first)]
            if spec.group is not None and items:
                texts, owners = _with_each_passage(texts, keys.index(spec.group), spec.group, first)
            if items and isinstance(items[0], Mapping):
                context = context_among(keys) if spec.has_offsets else -1
            else:
                keys = list(field_names(items[0])) if items else []
            pairs, offsets = as_ids(texts, owners.tolist(), keys, spec.tokenizer, spec.has_offsets)
            labels = labels_of(items, spec.label_keys, first)
            if spec.has_offsets:
                gathered.contexts += (
                    decoded(own[context], row) for row, own in enumerate(texts, first)
                )
            for name in spec.keep:
                gathered.kept.setdefault(name, []).extend(item[name] for item in items)
        if len(labels) < len(items) and gathered.unlabelled is None:
            gathered.unlabelled = next(n for n in range(first, gathered.count) if n not in labels)
        # A file has a new string for each row's class.
        listed = (labels[row] for row in sorted(labels))
        gathered.labels += (sys.intern(own) if type(own) is str else own for own in listed)
        for count in set(map(len, pairs)):
            spec.room(count)
        if (at := spec.layouts.first_with_special_tokens(pairs, texts)) is not None:
            raise DataError(
                f"row {owners[at]}: a segment has its special tokens already, and would get them "
                "again. Give plain text, or tokenise with add_special_tokens=False",
                Advice("To add no special tokens, pass {}", separators=[]),
            )
        if not spec.has_offsets and spec.truncation == "equal":
            return joined(spec, pairs, owners)
        windows = []
        for at, row in enumerate(owners.tolist()):
            own = windows_of(spec, list(map(len, pairs[at])), context, row)
            if finder := gathered.answers:
                given, text = items[at][spec.spans], decoded(texts[at][context], row)
                own = finder.kept_windows(given, text, offsets[at], own, context, row)
            windows.append(own)
        return joined_windows(spec, pairs, owners, windows, offsets, context)

    def _as_mappings(self, items: list[Any], first: int) -> list[Any]:
        named, keys = self.spec.named, telling_keys(self.spec)
        items = [as_mapping(item, keys) for item in items]
        for row, item in enumerate(items if named else (), first):
            if absent := [n for n in named if not isinstance(item, Mapping) or n not in item]:
                raise DataError(f"row {row} has no {absent[0]!r}, in {item!r:.80}")
        return items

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
        if is_all or spec.has_marks:
            columns["index"] = Column(np.arange(gathered.count, dtype=np.int64))
            columns["truncated"] = Column(sequences.truncated, by_sequence=True)
        if finder := gathered.answers:
            finder.report(is_all)
            ends = np.array(finder.positions, np.int64).reshape(-1, 2).T
            columns |= zip(POSITION_KEYS, map(by_sequence, ends), strict=True)
        if gathered.labels:
            if gathered.unlabelled is not None:
                problem = "either every item has a label, or no item has"
                raise DataError(f"row {gathered.unlabelled} has no label, but {problem}")
            columns["labels"] = self._label_column(gathered.labels, sequences.items, sizes, is_all)
        for name in spec.keep:
            columns[name] = kept_column(gathered.kept.get(name, []), sizes)
        return EncodedPairs(
            sequences, size, group_offsets, columns, len(finder.bad) if finder else 0
        )

    def _label_column(
        self, labels: list[Any], items: Rows, sizes: list[int] | None, is_all: bool
    ) -> Column:
        rows = range(len(labels))
        if sizes is None or not any(map(is_list, labels)):
            stacked = self._labels.stacked(labels, rows, is_all)
            # One batch's labels stay a tensor, whose type or device NumPy may lack.
            return label_column(stacked, False) if is_all else Column(stacked)
        if (flat := of_passages(labels, sizes)) is None:
            row = next(n for n in rows if not of_passages([labels[n]], [sizes[n]]))
            problem = f"there are {sizes[row]} passages, but the labels are {labels[row]!r:.60}"
            raise DataError(f"row {row}: {problem}")
        return label_column(self._labels.stacked(flat, items.tolist(), is_all), True)


def _hashes(items: list[Any]) -> dict[str, NDArray[np.uint32]]:
    """Hash the texts and integers. Two values with one hash merely stay together in a split."""
    first, found = items[0], {}
    if not isinstance(first, (Mapping, tuple)):
        return {}
    names = first.keys() if isinstance(first, Mapping) else field_names(first) or range(len(first))
    for at, name in enumerate(names):
        key = name if isinstance(first, Mapping) else at
        if isinstance(first[key], (str, bytes, int, np.integer)):
            with contextlib.suppress(LookupError, TypeError):  # Not every item has it.
                cells = (str(item[key]).encode(errors="replace") for item in items)
                found[str(name)] = np.fromiter(map(zlib.crc32, cells), np.uint32, len(items))
    return found


def _with_each_passage(
    texts: Sequence[list[Any]], at: int, key: str, first: int
) -> tuple[list[list[Any]], Rows]:
    """Return a pair for each passage in segment `at` of each item, and the row of its item."""
    pairs, owners = list[list[Any]](), list[int]()
    for row, segments in enumerate(texts, first):
        passages = segments[at]
        if is_list(passages) and any(map(is_missing, passages)):
            raise DataError(missing_text(row, key))
        if not (is_list(passages) and len(passages) and all(map(is_segment, passages))):
            problem = f"{key!r} must be a list of one or more passages"
            raise DataError(f"row {row}: {problem}, not {passages!r:.60}")
        pairs += ([*segments[:at], passage, *segments[at + 1 :]] for passage in passages)
        owners += [row] * len(passages)
    return pairs, np.array(owners, np.int64)
