"""The options of `PairCollator`, and the checked settings that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypedDict

import torch

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import Default
from torchkg_data.text.label_ids import Labels, checked_ids
from torchkg_data.text.pairs.batch import OFFSET_KEYS, POSITION_KEYS, TOKEN_KEYS
from torchkg_data.text.tokens._packing import round_up
from torchkg_data.text.tokens.layouts import Layouts
from torchkg_data.text.tokens.tokenizer import NO_LIMIT, Tokenizer

LABEL_KEYS = ("labels", "label")


class PairOptions(TypedDict, total=False):
    """The options of `PairCollator` and of its datamodule.

    Attributes:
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
            The keys of a tuple are its positions, here and in `label`.
        label: The key of a mapping's label. By default, "labels" or "label".
        label_dtype: The torch dtype of `labels`. By default, integers and bools become int64, and
            labels that include a float become float32.
        labels: The ids of the classes: a `Vocabulary`, a list, or a dict from label to id. A number
            that names a class gets its id too. Without it, a label such as "4.2" is that number.
        truncation: "equal" cuts the longest segments. "second" cuts only the last segment, and a
            query that leaves no room for it is a `DataError`.
        keep: The keys whose values go into the batch as they are. Numbers become a tensor, and
            other values a list. Such a key is a segment only if `keys` names it. A kept `index` or
            `truncated` takes the place of the batch's own.
        group: The key of a list of passages, each of which is packed with the other segments.
            Labels and kept numbers that come for each passage are [B, K], padded with 0.
        stride: Cut the context into windows that overlap by this many tokens, as the tokenizer's
            `stride` does. Each window is a row. The context is the last segment, unless the keys
            say otherwise.
        spans: The key of SQuAD's answers, which lie in the context. In a window without a whole
            answer, both positions are that of the first special token.
        bad_answers: What to do with an item whose answer is not at its offset, or lies whole in no
            window. "error" raises a `DataError`, and "skip" leaves the item out.
        mark_truncated: Add `truncated` and `index`. They also come with `truncation="second"`,
            `keep`, `group`, `stride` and `spans`.
    """

    separators: Annotated[Sequence[Sequence[int]] | None, Default(None)]
    prefix: Annotated[Sequence[int], Default(())]
    pad_id: Annotated[int | None, Default(None)]
    seq_mask: Annotated[int | Sequence[int], Default(0)]
    separator_mask: Annotated[int | Sequence[int] | Sequence[Sequence[int]], Default(1)]
    fixed_length: Annotated[bool, Default(False)]
    pad_to_multiple_of: Annotated[int | None, Default(None)]
    keys: Annotated[Sequence[str | int] | None, Default(None)]
    label: Annotated[str | int | None, Default(None)]
    label_dtype: Annotated[torch.dtype | None, Default(None)]
    labels: Annotated[Labels | None, Default(None)]
    truncation: Annotated[Literal["equal", "second"], Default("equal")]
    keep: Annotated[Sequence[str], Default(())]
    group: Annotated[str | None, Default(None)]
    stride: Annotated[int | None, Default(None)]
    spans: Annotated[str | None, Default(None)]
    bad_answers: Annotated[Literal["error", "skip"], Default("error")]
    mark_truncated: Annotated[bool, Default(False)]


@dataclass(frozen=True)
class PairSpec:
    """All that decides how items become a batch. Most fields are the option of the same name."""

    tokenizer: Tokenizer | None
    layouts: Layouts
    max_length: int
    has_length: bool  # The caller has given `max_length`.
    may_cut: bool  # An option has asked for long items to be cut. Otherwise they are refused.
    multiple: int  # A batch's width is a multiple of this. With `fixed_length`, it is the width.
    fills: tuple[int, ...]  # The padding of each of TOKEN_KEYS.
    pads_left: bool
    cuts_left: bool
    keys: tuple[str, ...] | None
    label: Any  # A key, or None.
    label_dtype: torch.dtype | None
    labels: dict[str, int] | None
    truncation: str
    keep: tuple[str, ...]
    group: str | None
    stride: int | None
    spans: str | None
    skips_bad_answers: bool
    has_offsets: bool  # The batch has `offsets` and `context_mask`.
    has_marks: bool  # The collator's batch has `index` and `truncated`, as a dataset's always has.
    named: tuple[str, ...]  # Every item must have these keys, which are not plain segments.

    @property
    def label_keys(self) -> tuple[str, ...]:
        return LABEL_KEYS if self.label is None else (self.label,)

    def room(self, segments: int) -> int:
        """Return how many tokens the segments of an item may have in all."""
        if not segments:
            raise ValueError("an item has no segments")
        if (specials := len(self.layouts[segments]) - segments) > self.max_length:
            problem = f"max_length is {self.max_length}"
            raise ValueError(f"{problem}, but an item's separators alone take {specials}")
        return self.max_length - specials


def checked_spec(tokenizer: Any, max_length: int | None, options: PairOptions) -> PairSpec:
    separators, prefix, pad_id = options["separators"], options["prefix"], options["pad_id"]
    if separators is None and (tokenizer is None or prefix):
        raise ValueError("give a tokenizer or separators. A prefix needs separators")
    own = None if tokenizer is None else Tokenizer(tokenizer)
    if pad_id is None and (pad_id := getattr(tokenizer, "pad_token_id", None)) is None:
        raise ValueError("give pad_id: there is no tokenizer with a padding token")

    multiple, is_fixed = (
        options["pad_to_multiple_of"],
        flag("fixed_length", options["fixed_length"]),
    )
    multiple = 1 if multiple is None else integer("pad_to_multiple_of", multiple, 1)
    limit, has_length = own.max_length if own else NO_LIMIT, max_length is not None
    if max_length is None:
        if limit == NO_LIMIT and (is_fixed or options["stride"] is not None):
            raise ValueError("fixed_length and stride need max_length: no tokenizer gives a limit")
        max_length = limit if limit == NO_LIMIT else max(limit - limit % multiple, 1)
    max_length = integer("max_length", max_length, 1)
    if (widest := round_up(max_length, multiple)) > limit != NO_LIMIT:
        raise ValueError(f"max_length allows {widest} tokens, but the model takes {limit}")

    truncation = choice("truncation", options["truncation"], ("equal", "second"))
    keep, group, spans = _names(options["keep"]), options["group"], options["spans"]
    if (stride := options["stride"]) is not None:
        stride = integer("stride", stride, 0, max_length - 1)
    has_offsets = stride is not None or spans is not None
    own_keys = [*TOKEN_KEYS, "labels", "repeated", *["group_mask"] * (group is not None)]
    own_keys += OFFSET_KEYS * has_offsets + POSITION_KEYS * (spans is not None)
    if taken := set(keep).intersection(own_keys):
        raise ValueError(f"keep names {taken.pop()!r}, which is a key of the batch itself")
    if has_offsets and (group is not None or not getattr(tokenizer, "is_fast", False)):
        raise ValueError("stride and spans need a tokenizer that gives offsets, and no group")
    keys = None if options["keys"] is None else _names(options["keys"])
    if keys is not None and group is not None and group not in keys:
        keys += (group,)
    if (label := options["label"]) is not None and not isinstance(label, (str, int)):
        raise TypeError(f"label must be a column's name, not {label!r:.60}. Classes go in labels=")
    if label in (keys or ()):
        raise ValueError(f"keys names the label {label!r}, which the model would then see")
    bad_answers = choice("bad_answers", options["bad_answers"], ("error", "skip"))
    named = (*keep, *(key for key in (group, spans) if key is not None))
    needs_marks = truncation != "equal" or has_offsets or bool(named)
    return PairSpec(
        tokenizer=own,
        layouts=Layouts(own, separators, prefix, options["seq_mask"], options["separator_mask"]),
        max_length=max_length,
        has_length=has_length,
        may_cut=has_length or stride is not None or truncation != "equal",
        multiple=widest if is_fixed else multiple,
        fills=(integer("pad_id", pad_id), getattr(tokenizer, "pad_token_type_id", 0), 0, 1),
        pads_left=getattr(tokenizer, "padding_side", "right") == "left",
        cuts_left=getattr(tokenizer, "truncation_side", "right") == "left",
        keys=keys,
        label=label,
        label_dtype=options["label_dtype"],
        labels=None if options["labels"] is None else checked_ids(options["labels"]),
        truncation=truncation,
        keep=keep,
        group=group,
        stride=stride,
        spans=spans,
        skips_bad_answers=bad_answers == "skip",
        has_offsets=has_offsets,
        has_marks=flag("mark_truncated", options["mark_truncated"]) or needs_marks,
        named=named,
    )


def _names(given: Sequence[Any]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
