"""Makes batches from items of one or more segments, which it cuts evenly and joins."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, cast

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data.errors import warn
from torchkg_data.text.label_ids import Labels, checked_ids
from torchkg_data.text.pairs.encoding import OWN_KEYS, POSITION_KEYS, TOKEN_KEYS, encode, pack
from torchkg_data.text.pairs.items import (
    NAME_THE_SEGMENTS,
    as_ids,
    as_mapping,
    field_names,
    segment_keys,
    segments_of,
)
from torchkg_data.text.pairs.labels import LabelStacker
from torchkg_data.text.pairs.suspects import suspect_key
from torchkg_data.text.tokens._packing import pack_pairs, round_up
from torchkg_data.text.tokens.sequences import concat_sequences
from torchkg_data.text.tokens.tokenizer import Slot, Tokenizer


class _Extras(TypedDict, total=False):
    token_type_ids: Tensor  # unless the model would misuse it, as GPT-2 does
    labels: Tensor  # int64 or float32 [B, ...], if the items have them
    index: (
        Tensor  # [B]: the position of each row's item. See `mark_truncated`, for this and the next
    )
    truncated: Tensor  # bool [B]: whether the row lacks some of its item's tokens
    group_mask: Tensor  # bool [B, K], with group: true at real passages. Tokens are then [B, K, S]
    offsets: Tensor  # [B, S, 2], with stride or spans: each token's characters in its own segment
    context_mask: Tensor  # bool [B, S], with stride or spans: true in the last segment
    start_positions: Tensor  # [B], with spans: the answer's first token
    end_positions: Tensor  # [B], with spans: the answer's last token
    repeated: Tensor  # bool [B], with mark_repeats=True


class PairBatch(_Extras):
    """B items, each joined into a row of at most S tokens."""

    input_ids: Tensor  # int64 [B, S], as are the others
    attention_mask: Tensor
    p_mask: Tensor  # `seq_mask` in segments, `separator_mask` at special tokens, 1 in padding


class PairCollator:
    """A `collate_fn` that cuts an item's segments as `truncate_seqs_equal` does, and joins them.

    An item is a tuple of segments, each of which is text, or ids without special tokens. An item
    may also be a single segment, or a mapping that holds segments and a `label` or `labels`.
    Bytes are read as UTF-8 text.

    Args:
        tokenizer: Gives the special tokens, the type ids, the padding, and the side on which a
            segment is cut. The collator uses a copy.
        max_length: The most tokens in a row, special tokens included.
        separators: The ids to put after each segment, as in `concat_sequences`. They replace the
            tokenizer's special tokens, and segment i then has type id i.
        prefix: With `separators`, the ids to put before the first segment.
        pad_id: The id of the padding. By default, the tokenizer's.
        seq_mask: The value of `p_mask` in the segments, or a list with a value for each segment.
        separator_mask: The value of `p_mask` at the special tokens, or a value for each of them,
            in one list or in lists as in `concat_sequences`.
        fixed_length: Pad to `max_length`, rather than to the longest row.
        pad_to_multiple_of: Round the length of a row up to a multiple of this number.
        keys: The keys of a mapping's segments. By default, its texts and lists, in its own order.
        label_dtype: The torch dtype of `labels`. By default, integers and bools become int64, and
            a batch that holds a float becomes float32.
        labels: The ids of labels that are text: a `Vocabulary`, a list, or a dict from label to id.
        truncation: "equal" cuts the longest segments. "second" cuts only the last segment, and a
            query that leaves no room for it is a `DataError`.
        keep: The keys whose values go into the batch as they are. Numbers become a tensor, and
            other values a list. Such a key is a segment only if `keys` names it.
        group: The key of a list of passages, each of which is packed with the other segments.
            Labels and kept numbers that come for each passage are [B, K], padded with 0.
        stride: Cut the last segment into windows that overlap by this many tokens, as the
            tokenizer's `stride` does. Each window is a row.
        spans: The key of SQuAD's answers, which lie in the last segment. In a row without a whole
            answer, both positions are that of the first special token.
        mark_truncated: Add `truncated` and `index`. Any of the last five options adds them too.

    Examples:
        >>> collate = PairCollator(separators=[[9], [9]], pad_id=0, max_length=5)
        >>> collate([([1, 2, 3], [4, 5]), ([1], [])])["input_ids"].tolist()
        [[1, 2, 9, 4, 9], [1, 9, 9, 0, 0]]
    """

    def __init__(
        self,
        tokenizer: Any = None,
        max_length: int = 128,
        *,
        separators: Sequence[Sequence[int]] | None = None,
        prefix: Sequence[int] = (),
        pad_id: int | None = None,
        seq_mask: int | Sequence[int] = 0,
        separator_mask: int | Sequence[int] | Sequence[Sequence[int]] = 1,
        fixed_length: bool = False,
        pad_to_multiple_of: int | None = None,
        keys: Sequence[str] | None = None,
        label_dtype: torch.dtype | None = None,
        labels: Labels | None = None,
        truncation: Literal["equal", "second"] = "equal",
        keep: Sequence[str] = (),
        group: str | None = None,
        stride: int | None = None,
        spans: str | None = None,
        mark_truncated: bool = False,
    ) -> None:
        if separators is None and (tokenizer is None or prefix):
            raise ValueError("give a tokenizer or separators. A prefix needs separators")
        self._tokenizer = None if tokenizer is None else Tokenizer(tokenizer)
        if pad_id is None and (pad_id := getattr(tokenizer, "pad_token_id", None)) is None:
            raise ValueError("give pad_id: there is no tokenizer with a padding token")
        self.max_length = integer("max_length", max_length, 1)
        multiple = 1 if pad_to_multiple_of is None else pad_to_multiple_of
        self._multiple = integer("pad_to_multiple_of", multiple, 1)
        widest = round_up(self.max_length, self._multiple)
        if self._tokenizer and widest > self._tokenizer.max_length:
            limit = self._tokenizer.max_length
            raise ValueError(f"max_length allows {widest} tokens, but the model takes {limit}")
        if flag("fixed_length", fixed_length):
            self._multiple = widest
        self._fills = (integer("pad_id", pad_id), getattr(tokenizer, "pad_token_type_id", 0), 0, 1)
        self._left = getattr(tokenizer, "padding_side", "right") == "left"
        self._cuts_left = getattr(tokenizer, "truncation_side", "right") == "left"
        self.labels = None if labels is None else checked_ids(labels)
        self._stack_labels = LabelStacker(label_dtype, self.labels)
        self.truncation = choice("truncation", truncation, ("equal", "second"))
        self.keep = (keep,) if isinstance(keep, str) else tuple(keep)
        self.group = group
        self.spans = spans
        self.stride = None if stride is None else integer("stride", stride, 0, self.max_length - 1)
        if taken := set(self.keep) & {*TOKEN_KEYS, *POSITION_KEYS, *OWN_KEYS}:
            raise ValueError(f"keep names {taken.pop()!r}, which is a key of the batch itself")
        if self.has_offsets and (group is not None or not getattr(tokenizer, "is_fast", False)):
            raise ValueError("stride and spans need a tokenizer that gives offsets, and no group")
        is_new = self.truncation != "equal" or self.keep or group is not None or self.has_offsets
        self._marks = bool(flag("mark_truncated", mark_truncated) or is_new)
        self._separators, self._prefix = separators, prefix
        # Ids that have these tokens at positions 0 and -1 have their special tokens already.
        single = self._tokenizer.layout(1) if self._tokenizer and separators is None else []
        self._ends = {at: single[at].id for at in (0, -1) if single and single[at].id is not None}
        self._keys = None if keys is None else [keys] if isinstance(keys, str) else list(keys)
        if self._keys is not None and group is not None and group not in self._keys:
            self._keys.append(group)
        self._masks = seq_mask, _separator_values(separator_mask, separators)
        self._orders: dict[frozenset[str], list[str]] = {}
        self._trusted: frozenset[tuple[Any, ...]] = frozenset()
        self._layouts: dict[int, list[tuple[int | None, int, int]]] = {}
        if isinstance(seq_mask, Sequence) or not isinstance(separator_mask, Sequence):
            self._add_layout(len(seq_mask) if isinstance(seq_mask, Sequence) else 1)

    @property
    def has_offsets(self) -> bool:
        return self.stride is not None or self.spans is not None

    @property
    def pad_to_multiple_of(self) -> int:
        return self._multiple

    def _add_layout(self, count: int) -> None:
        """Store the (id, type, mask) of each slot of an item that has `count` segments."""
        if self._separators is not None:
            ids, types, _ = concat_sequences([[None]] * count, self._separators)
            slots = [Slot(id, 0) for id in self._prefix] + list(map(Slot, ids, types))
        elif self._tokenizer:
            slots = self._tokenizer.layout(count)
        given, special = self._masks
        masks = list(given) if isinstance(given, Sequence) else [given] * count
        if len(masks) != count:
            raise ValueError(f"seq_mask has {len(masks)} values, but an item has {count} segments")
        needed = len(slots) - count
        specials = list(special) if isinstance(special, list) else [special] * needed
        if len(specials) == needed - len(self._prefix):
            specials[:0] = [1] * len(self._prefix)
        if len(specials) != needed:
            problem = f"separator_mask has {len(specials)} values"
            raise ValueError(f"{problem}, but an item has {needed} special tokens")
        self._layouts[count] = [
            (None, type, integer("seq_mask", masks.pop(0), -(2**31)))
            if id is None
            else (integer("a separator", id), type, specials.pop(0))
            for id, type in slots
        ]

    def __call__(self, items: Sequence[Any]) -> PairBatch:
        if isinstance(items, (Mapping, str, bytes)):
            raise TypeError(f"expected a list of items, not one {type(items).__name__}")
        if self._marks:
            encoded = encode(self, [items], False)
            rows = np.arange(len(items if self.group else encoded.items), dtype=np.int64)
            return cast(PairBatch, pack(self, encoded, rows))
        return self._plain_batch(items)

    def _plain_batch(self, items: Sequence[Any]) -> PairBatch:
        """Cut, join and pad in one native pass. This is several times as fast as `encode`."""
        keys = self._keys
        plain = set(map(type, items)) == {tuple}  # Tuples of lists of ids take the fast path.
        if not plain:
            items = [as_mapping(item, keys) for item in items]
            keys = self._segment_keys(items)
        rows = [list(item) if type(item) is tuple else segments_of(item, keys) for item in items]
        if {type(segment) for row in rows for segment in row} != {list}:
            rows = as_ids([segments_of(item, keys) for item in items], self._tokenizer)
        self._prepare_for(rows)
        settings = (self._layouts, self.max_length, self._multiple, self._fills, self._left)
        try:
            packed = pack_pairs(rows, *settings, self._cuts_left)
        except TypeError:
            # The lists may hold NumPy's integers. Anything that is not an integer raises again.
            rows = [[list(map(operator.index, ids)) for ids in row] for row in rows]
            packed = pack_pairs(rows, *settings, self._cuts_left)
        batch = cast(PairBatch, dict(zip(TOKEN_KEYS, map(torch.from_numpy, packed), strict=True)))
        if self._tokenizer and not self._tokenizer.gives_types:
            del batch["token_type_ids"]
        if not plain and (labels := self._stack_labels(items)) is not None:
            batch["labels"] = labels
        return batch

    def _prepare_for(self, rows: list[list[Any]]) -> None:
        """Add the layouts that these rows of segments need."""
        for count in set(map(len, rows)).difference(self._layouts):
            if not count:
                raise ValueError("an item has no segments")
            self._add_layout(count)
        if rows and self._has_special_tokens(rows[0][0]):
            problem = "a segment has its special tokens already, and gets them again"
            hint = "Tokenise with add_special_tokens=False"
            warn(f"{problem}. {hint}")

    def _segment_keys(self, items: Sequence[Any]) -> list[str] | None:
        """Return the keys that were given, or else find them."""
        if self._keys or not items:
            return self._keys
        if others := {*self.keep, self.group, self.spans} - {None}:
            items = [{key: v for key, v in item.items() if key not in others} for item in items]
        keys = self._keys_of([item for item in items if isinstance(item, Mapping)])
        self._warn_of_suspects(items, keys)
        return keys if self.group is None else [*(keys or ()), self.group]

    def _has_special_tokens(self, ids: list[int]) -> bool:
        ends = self._ends.items()
        return bool(ends) and len(ids) > 1 and all(ids[at] == id for at, id in ends)

    def _keys_of(self, items: list[Mapping[str, Any]]) -> list[str] | None:
        if not items:
            return None
        keys, *others = map(segment_keys, items)
        if other := next((own for own in others if {*own} != {*keys}), None):
            raise ValueError(f"one item has the segments {keys}, and another {other}")
        if self._orders.setdefault(frozenset(keys), keys) != keys:
            raise ValueError(f"the items have {keys} in both orders: give the order with keys=")
        return keys

    def _warn_of_suspects(self, items: Sequence[Any], keys: Sequence[str] | None) -> None:
        """Warn if a segment that the collator chose looks like a label or an id."""
        names = tuple(keys or field_names(items[0]))
        if not names or names in self._trusted:
            return
        rows = [row for item in items if len(row := segments_of(item, keys)) == len(names)]
        if (key := suspect_key(dict(zip(names, zip(*rows, strict=True), strict=False)))) is None:
            self._trusted |= {names}  # A later batch, such as a short last one, proves less.
        else:
            problem = f"{key!r} looks like a label or an id, but is packed into the model's input"
            warn(problem, NAME_THE_SEGMENTS)

    def __repr__(self) -> str:
        return f"PairCollator(max_length={self.max_length})"


def _separator_values(mask: Any, separators: Sequence[Sequence[int]] | None) -> int | list[int]:
    if not isinstance(mask, Sequence):
        return integer("separator_mask", mask, -(2**31))
    if any(isinstance(part, Sequence) for part in mask):
        mask = concat_sequences([], separators or mask, separator_mask=mask)[2]
    return [integer("separator_mask", value, -(2**31)) for value in mask]
