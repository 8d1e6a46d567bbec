"""Tokenises texts once, and gives any of them by id as a model's input."""

import array
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, from_numpy

from torchkg_data._runtime.arguments import as_list, integer, is_missing
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.tokens._packing import gather_segments
from torchkg_data.text.tokens.tokenizer import Tokenizer

_CHUNK = 1024
_MOST_SEGMENTS = 16
_KEYS = ("input_ids", "attention_mask", "token_type_ids")


class Texts:
    """Texts whose tokens lie in one flat array, which a DataLoader's workers share.

    `texts[ids]` gives `input_ids` and `attention_mask` [..., S], with special tokens and padding.
    The ids may be a tensor, an array or a list of any shape.

    Args:
        strings: A list, an array or a column of texts. A missing text is a `DataError`.
        tokenizer: A Hugging Face tokenizer. It is not kept.
        max_length: The most tokens of a text, special tokens included. Longer texts are cut. By
            default they stay whole, and one that is too long for the model is a `DataError`.
        progress: Show a progress bar if tokenising takes a while.

    Attributes:
        num_truncated: The number of texts that `max_length` has cut.
    """

    num_truncated: int

    def __init__(
        self, strings: Any, tokenizer: Any, max_length: int | None = None, *, progress: bool = True
    ) -> None:
        own = Tokenizer(tokenizer)
        if tokenizer.pad_token_id is None:
            raise ValueError("the tokenizer has no padding token. Set tokenizer.pad_token")
        self._layouts = [own.layout(count) for count in range(1, _MOST_SEGMENTS + 1)]
        self._limit, self._cuts_left = own.max_length, tokenizer.truncation_side == "left"
        self._fills: tuple[int, ...] = (tokenizer.pad_token_id, 0)
        if _KEYS[2] in tokenizer.model_input_names:
            self._fills += (tokenizer.pad_token_type_id,)
        self._pads_left = tokenizer.padding_side == "left"
        self._kind = (len(tokenizer), self._layouts[1], own.texts(["A sample, of 2 Tokenisers."]))
        room = (
            None if max_length is None else self._checked_length(max_length, 1) - self._specials(1)
        )
        # The first token is a spare, since torch cannot wrap an empty buffer.
        tokens, ends, self.num_truncated = array.array("i", [0]), array.array("q", [1]), 0
        for chunk in _chunks(strings, progress):
            for ids in own.texts(chunk):
                if room is not None and len(ids) > room:
                    ids = ids[len(ids) - room :] if self._cuts_left else ids[:room]
                    self.num_truncated += 1
                tokens.fromlist(ids)
                ends.append(len(tokens))
        # A tensor goes to a spawned worker as shared memory, where an array would be copied.
        self._tokens = torch.frombuffer(tokens, dtype=torch.int32)
        self._offsets = torch.frombuffer(ends, dtype=torch.int64)
        lengths = np.diff(self._offsets.numpy())
        self._longest = int(lengths.max(initial=0))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, ids: Any) -> dict[str, Tensor]:
        if (most := self._longest + self._specials(1)) > self._limit:
            at = np.diff(self._offsets.numpy()).argmax()
            problem = f"text {at} has {most:,} tokens, but the model takes {self._limit:,}"
            raise DataError(problem, Advice("To cut it, give Texts {}", max_length=self._limit))
        if isinstance(ids, slice):
            ids = np.arange(*ids.indices(len(self)))
        return self._packed([(self, ids)], self._limit, self._fills[:2])

    def fingerprint(self) -> str:
        """Return a short text that identifies the tokens."""
        digest = hashlib.sha256(self._tokens.numpy().data)
        digest.update(self._offsets.numpy().data)
        return f"{len(self)} texts, sha256 {digest.hexdigest()[:16]}"

    def _specials(self, segments: int) -> int:
        return len(self._layouts[segments - 1]) - segments

    def _checked_length(self, max_length: int, segments: int) -> int:
        return integer("max_length", max_length, self._specials(segments) + segments, self._limit)

    def _packed(
        self, segments: Sequence[tuple["Texts", Any]], max_length: int, fills: tuple[int, ...]
    ) -> dict[str, Tensor]:
        ids = [_as_ids(own) for _, own in segments]
        if any(own.shape != ids[0].shape for own in ids):
            ids = list(np.broadcast_arrays(*ids))
        parts = [
            (texts._tokens.numpy(), texts._offsets.numpy(), own.ravel())
            for (texts, _), own in zip(segments, ids, strict=True)
        ]
        slots = self._layouts[len(parts) - 1]
        table = gather_segments(parts, slots, max_length, self._cuts_left, fills, self._pads_left)
        table = table.reshape(len(table), *ids[0].shape, table.shape[2])
        return dict(zip(_KEYS, map(from_numpy, table), strict=False))

    def __repr__(self) -> str:
        return f"Texts({len(self):,} texts, {len(self._tokens) - 1:,} tokens)"


def pack_texts(
    segments: Sequence[tuple[Texts, Any]], max_length: int | None = None
) -> dict[str, Tensor]:
    """Join a text of each segment into each row, as `PairCollator` does.

    The result has `input_ids` and `attention_mask` [..., S], and `token_type_ids` if the model
    takes them.

    Args:
        segments: Pairs of `Texts` and the ids of the rows' texts. The ids are broadcast together.
        max_length: The most tokens in a row. The longest segments are cut first. By default, a row
            that is too long for the model is a `DataError`.
    """
    if not all(len(own) == 2 and isinstance(own[0], Texts) for own in segments):
        raise TypeError("each segment must be a pair of a Texts and ids")
    count, first = (
        integer("the number of segments", len(segments), 1, _MOST_SEGMENTS),
        segments[0][0],
    )
    if any(texts._kind != first._kind for texts, _ in segments):
        raise ValueError("the segments were tokenised by different tokenizers")
    if max_length is not None:
        return first._packed(segments, first._checked_length(max_length, count), first._fills)
    packed = first._packed(segments, first._limit + 1, first._fills)
    if packed["input_ids"].shape[-1] > first._limit:
        row = int(packed["attention_mask"].sum(-1).argmax())
        problem = f"row {row} has more tokens than the {first._limit:,} that the model takes"
        raise DataError(problem, Advice("To cut long rows, pass {}", max_length=first._limit))
    return packed


def _as_ids(given: Any) -> NDArray[np.int64]:
    ids = given.numpy(force=True) if isinstance(given, Tensor) else np.asarray(given)
    if ids.dtype.kind not in "iu" and ids.size:
        raise TypeError(f"the ids of texts must be integers, not {ids.dtype}")
    return np.asarray(ids, np.int64)


def _chunks(strings: Any, progress: bool) -> Iterator[list[str]]:
    if isinstance(strings, (str, bytes, dict)):
        raise TypeError(f"strings must be a list of texts, not one {type(strings).__name__}")
    size, rest = len(strings) if hasattr(strings, "__len__") else None, iter(strings)
    with progress_bar("tokenising", size, show=progress, unit="text") as bar:
        for first in itertools.count(0, _CHUNK):
            if hasattr(strings, "to_pylist"):
                chunk = strings[first : first + _CHUNK].to_pylist()
            else:
                chunk = as_list(itertools.islice(rest, _CHUNK))
            if not chunk:
                return
            for at, text in enumerate(chunk, first):
                if is_missing(text):
                    raise DataError(f"text {at} is missing. Put its label or '' in its place")
                if not isinstance(text, str):
                    raise DataError(f"text {at} is {text!r:.40}, which is no text")
            yield list(map(str, chunk))
            bar.update(len(chunk))
