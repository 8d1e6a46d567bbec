"""Lays out a model's input: where its segments and special tokens go, with types and masks."""

from collections.abc import Sequence
from typing import Any

from torchkg_data._runtime.arguments import integer
from torchkg_data.text.tokens._packing import any_segment_has
from torchkg_data.text.tokens.sequences import concat_sequences
from torchkg_data.text.tokens.tokenizer import Slot, Tokenizer

Layout = list[tuple[int | None, int, int]]  # Each slot's id, type and p_mask. A segment has no id.


class Layouts(dict[int, Layout]):
    """Maps a number of segments to its layout, which is made on first use.

    The arguments are those of `PairCollator`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | None,
        separators: Sequence[Sequence[int]] | None,
        prefix: Sequence[int],
        seq_mask: int | Sequence[int],
        separator_mask: Any,
    ) -> None:
        self._tokenizer, self._separators, self._prefix = tokenizer, separators, prefix
        self._masks = seq_mask, _separator_values(separator_mask, separators)
        self.settings = (separators, prefix, self._masks)  # Beside the tokenizer, these decide.
        single = tokenizer.layout(1) if tokenizer and separators is None else []
        self._ends = {at: single[at].id for at in (0, -1) if single and single[at].id is not None}
        # Wrong masks are refused now, unless only the items can tell the number of segments.
        if isinstance(seq_mask, Sequence) or not isinstance(separator_mask, Sequence):
            self.__missing__(len(seq_mask) if isinstance(seq_mask, Sequence) else 1)

    def __missing__(self, count: int) -> Layout:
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
        self[count] = [
            (None, type, integer("seq_mask", masks.pop(0), -(2**31)))
            if id is None
            else (integer("a separator", id), type, specials.pop(0))
            for id, type in slots
        ]
        return self[count]

    def first_with_special_tokens(self, rows: list[Any], given: Sequence[Any]) -> int | None:
        """Find a row of which a segment begins and ends as the tokenizer's own output does.

        `rows` hold the ids of the segments that were `given`.
        """
        if not (ends := list(self._ends.items())):
            return None
        (at, id), (other_at, other_id) = ends[0], ends[-1]
        if not any_segment_has(rows, at < 0, id):
            return None  # This is the usual case, which the loop below would take longer over.
        for number, row in enumerate(rows):
            for ids, segment in zip(row, given[number], strict=True):
                if len(ids) > 1 and ids[at] == id and ids[other_at] == other_id:
                    # One token proves nothing if it is part of an element of HTML.
                    is_html = all(tag in str(segment) for tag in ("<s>", "</s>"))
                    if len(ends) > is_html:
                        return number
        return None


def _separator_values(mask: Any, separators: Sequence[Sequence[int]] | None) -> int | list[int]:
    if not isinstance(mask, Sequence):
        return integer("separator_mask", mask, -(2**31))
    if any(isinstance(part, Sequence) for part in mask):
        mask = concat_sequences([], separators or mask, separator_mask=mask)[2]
    return [integer("separator_mask", value, -(2**31)) for value in mask]
