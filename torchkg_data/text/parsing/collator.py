"""Turns sentences into batches whose arcs point at words, however those split into subwords."""

import copy
import itertools
from array import array
from collections.abc import Mapping, Sequence, Sized
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from torch import from_numpy
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.options import Default, unpacks_options
from torchkg_data.errors import DataError, warn
from torchkg_data.loading.annotated_batch import annotated
from torchkg_data.text.label_ids import Labels
from torchkg_data.text.parsing.batch import IGNORED, DependencyBatch
from torchkg_data.text.parsing.decoding import Parse, decode
from torchkg_data.text.parsing.targets import ReplacingIds, Target, tag_targets
from torchkg_data.text.tokens._packing import pad_rows, round_up, windows_of
from torchkg_data.text.tokens.tokenizer import Slot, Tokenizer
from torchkg_data.text.tokens.windows import word_windows
from torchkg_data.text.treebank.sentence import Sentence, bank_of, describe, punctuation

_TOKEN_KEYS = ("input_ids", "token_type_ids", "attention_mask", "word_ids")


class Encoded(NamedTuple):
    """Holds sentences end to end. `tokens` and `words` have a row for each of their batch keys."""

    tokens: NDArray[np.int32]
    token_offsets: NDArray[np.int64]
    words: NDArray[np.int32]
    word_offsets: NDArray[np.int64]
    index: NDArray[np.int64]  # type: ignore[assignment]
    dropped: int
    left_out: Sequence[int] = ()  # The places of the dropped sentences among those given.
    window_offsets: NDArray[np.int64] | None = None  # `token_offsets` is then by window.


class DependencyOptions(TypedDict, total=False):
    """The options of `DependencyCollator` and of its datamodule.

    Attributes:
        unknown_rel: The label or the id for a relation that is not in `rels`. By default, such a
            relation raises a `DataError`. The option adds `unknown_rels`, by which
            `AttachmentScores` scores against the file's own relations.
        unknown_tag: As `unknown_rel`, for all tags, or in a dict for each kind.
        max_length: The most subwords, special tokens included. By default, the model's limit.
        too_long: "raise" refuses a longer sentence. "drop" leaves it out, warns, and counts it in
            `num_dropped`. A worker counts in its own copy, so prefer `DependencyDataset`'s count.
            "window" cuts it into overlapping windows, each a row of `input_ids`, and adds
            `word_rows`. `hidden[word_rows, word_starts]` then has each word's best context.
        pad_to_multiple_of: Round the number of subwords in a row up to a multiple of this number.
        punct_mask: Add `punct_mask`, which is true at punctuation.
    """

    unknown_rel: Annotated[str | int | None, Default(None)]
    unknown_tag: Annotated[str | int | Mapping[str, str | int] | None, Default(None)]
    max_length: Annotated[int | None, Default(None)]
    too_long: Annotated[Literal["raise", "drop", "window"], Default("raise")]
    pad_to_multiple_of: Annotated[int | None, Default(None)]
    punct_mask: Annotated[bool, Default(False)]


class DependencyCollator:
    """A `collate_fn` that turns `Sentence`s into a `DependencyBatch`.

    Args:
        tokenizer: A tokenizer from `AutoTokenizer.from_pretrained`. The collator uses a copy.
        rels: The relations, as a `Vocabulary`, a list of labels, or a dict from label to id.
        tags: A vocabulary for any of "upos", "xpos", "feats" and "lemma". Each adds its key.
    """

    @unpacks_options()
    def __init__(
        self,
        tokenizer: Any,
        rels: Labels,
        *,
        tags: Mapping[str, Labels] | None = None,
        **options: Unpack[DependencyOptions],
    ) -> None:
        relations = Target("rels", rels, options["unknown_rel"])
        if relations.unknown is not None:
            relations.ids = ReplacingIds(relations.ids)
            relations.ids.unknown = relations.unknown
        self.rels = relations.ids
        self._targets = (relations, *tag_targets(tags, options["unknown_tag"]))
        too_long = choice("too_long", options["too_long"], ("raise", "drop", "window"))
        self._drops, self._has_windows = too_long == "drop", too_long == "window"
        multiple, max_length = options["pad_to_multiple_of"], options["max_length"]
        self._multiple = 1 if multiple is None else integer("pad_to_multiple_of", multiple, 1)
        self._tokenizer = Tokenizer(tokenizer)
        limit = self._tokenizer.max_length
        self.max_length = limit if max_length is None else integer("max_length", max_length, 1)
        if self.max_length > limit:
            warn(f"max_length is {self.max_length}, but the model takes only {limit} tokens")
        self.num_dropped = 0

        layout = self._tokenizer.layout(1)
        if len(layout) == 1:
            if tokenizer.bos_token_id is None:
                raise ValueError("the tokenizer has no special token that could be the root")
            layout = [Slot(tokenizer.bos_token_id, layout[0].type), *layout]
        at = [slot.id for slot in layout].index(None)
        self._before, self._type, self._after = layout[:at], layout[at].type, layout[at + 1 :]
        self._token_fills = (tokenizer.pad_token_id or 0, tokenizer.pad_token_type_id, 0, 0)
        self._marks_punctuation = flag("punct_mask", options["punct_mask"])
        self._choose_word_keys()
        if self._has_windows and self._room < 1:
            raise ValueError(f"max_length={self.max_length} leaves no room for a word in a window")

    def _choose_word_keys(self) -> None:
        """A dataset's fingerprint covers the first three keys, and the tags, which come last."""
        fills = {"word_starts": 0, "arcs": IGNORED, "rels": IGNORED, "word_mask": False}
        fills |= {"punct_mask": False} if self._marks_punctuation else {}
        fills |= {"word_rows": 0} if self._has_windows else {}
        fills |= {f"unknown_{t.name}": IGNORED for t in self._targets if t.unknown is not None}
        fills |= dict.fromkeys(self.tags, IGNORED)
        self._word_keys, self._word_fills = tuple(fills), tuple(fills.values())

    def __call__(self, sentences: Sequence[Sequence[Any]]) -> DependencyBatch:
        sentences = list(sentences)
        placed = {bank_of(s): s for s in sentences if isinstance(s, Sentence) and s.position >= 0}
        if len(placed) > 1:
            first, second, *_ = map(describe, placed.values())
            raise DataError(
                f"{first} and {second} are of different treebanks, so index values would collide. "
                "Join the banks with Treebank([*first, *second]), or batch them with "
                "DependencyDataset"
            )
        encoded = encode(self, sentences)
        self.num_dropped += encoded.dropped
        batch: DependencyBatch = pack(self, encoded, np.arange(len(encoded.index), dtype=np.int64))
        return batch

    def decode(
        self, batch: Mapping[str, Any], arcs: Any, rels: Any, tags: Mapping[str, Any] | None = None
    ) -> list[Parse]:
        """Return each sentence's (index, heads, rels), with labels in place of ids.

        Rows that are marked as `repeated` are left out.

        Args:
            batch: A `DependencyBatch`.
            arcs: The predicted heads [B, W + 1], laid out like the batch's `arcs`.
            rels: The predicted relation ids [B, W + 1].
            tags: The predicted ids [B, W + 1] of any kinds of tag, for the result's `tags`.
        """
        return decode(batch, arcs, {"rels": rels, **(tags or {})}, {"rels": self.rels, **self.tags})

    @property
    def tags(self) -> dict[str, dict[str, int]]:
        """The id of each label, for each kind of tag."""
        return {tag.name: tag.ids for tag in self._targets[1:]}

    @property
    def _room(self) -> int:
        """The subwords of a window. Padding must not take the window past the model's limit."""
        limit = self._tokenizer.max_length
        most = min(self.max_length, limit - limit % self._multiple)
        return most - len(self._before) - len(self._after)

    @property
    def pad_to_multiple_of(self) -> int:
        return self._multiple

    def _excess(self, length: int, windows: int, max_tokens: int | None) -> str | None:
        """Say how a sentence is too long, if it is. Its longest window has `length` subwords."""
        padded = round_up(length, self._multiple)
        if length > self.max_length:
            return f"has {length} subwords, over max_length={self.max_length}"
        if length <= self._tokenizer.max_length < padded:
            return f"has {padded} subwords once padded, over the model's limit"
        if max_tokens is not None and windows * padded > max_tokens:
            return f"takes {windows * padded} subwords, over max_tokens={max_tokens}"
        return None

    def _window(self, pieces: list[list[int]], words: range) -> tuple[list[Any], list[int]]:
        """Return the values for each of _TOKEN_KEYS, and where the root and the words start."""
        ids, word_ids = [slot.id for slot in self._before], [0] * len(self._before)
        starts, has_spaces = [0], self._tokenizer.space_id is not None
        for word in words:
            starts.append(len(ids) + (has_spaces and self._tokenizer.start_of(pieces[word])))
            ids += pieces[word]
            word_ids += [word + 1] * len(pieces[word])
        if not self._before:
            starts[0] = len(ids)  # The root is then the first special token after the words.
        types = [slot.type for slot in self._before] + [self._type] * (len(ids) - len(self._before))
        for slot in self._after:
            ids.append(slot.id)
            types.append(slot.type)
            word_ids.append(0)
        return [ids, types, [1] * len(ids), word_ids], starts

    def _columns(
        self, sentence: Sentence, subwords: Mapping[str, list[int]]
    ) -> tuple[list[list[Any]], list[Any]]:
        """Return the values of each of a sentence's windows, and those for each of `_word_keys`."""
        pieces = [subwords[word] for word in sentence.words]
        rows = [0] * len(pieces)
        if self._has_windows and sum(map(len, pieces)) > (room := self._room):
            pieces = [own[:room] for own in pieces]
            spans, rows = word_windows(list(map(len, pieces)), room)
            made = [self._window(pieces, span) for span in spans]
            starts = [made[row][1][word - spans[row].start + 1] for word, row in enumerate(rows)]
            windows, starts = [tokens for tokens, _ in made], [made[0][1][0], *starts]
        else:
            tokens, starts = self._window(pieces, range(len(pieces)))
            windows = [tokens]
        arcs = [IGNORED, *(IGNORED if head is None else head for head in sentence.heads)]
        ids, marks = zip(*(target.of(sentence) for target in self._targets), strict=True)
        words = [starts, arcs, ids[0], [0] + [1] * len(sentence.words)]
        if self._marks_punctuation:
            words.append([0, *punctuation(sentence)])
        if self._has_windows:
            words.append([0, *rows])
        words += (own for own, t in zip(marks, self._targets, strict=True) if t.unknown is not None)
        return windows, [*words, *ids[1:]]

    def __repr__(self) -> str:
        return f"DependencyCollator({self._tokenizer.copy.name_or_path!r}, {len(self.rels)} rels)"


def lenient_copy(collate: DependencyCollator) -> DependencyCollator:
    """Return a copy that accepts any relation or tag, to predict or to let a subclass rename it."""
    lenient = copy.copy(collate)
    lenient._targets = tuple(
        Target(own.name, own.ids, IGNORED) if own.unknown is None or own.name != "rels" else own
        for own in collate._targets
    )
    lenient._choose_word_keys()
    return lenient


def encode(
    collate: DependencyCollator, sentences: Any, max_tokens: int | None = None, bar: Any = None
) -> Encoded:
    """Tokenise sentences with a collator's settings, and advance the progress bar if given."""
    tokens, words = [array("i") for _ in _TOKEN_KEYS], [array("i") for _ in collate._word_fills]
    token_offsets, word_offsets, index = array("q", [0]), array("q", [0]), array("q")
    window_offsets, left_out = array("q", [0]), list[int]()
    first_dropped = ""
    remaining = map(as_sentence, sentences)
    while chunk := list(itertools.islice(remaining, 1024)):
        subwords = collate._tokenizer.words(word for sentence in chunk for word in sentence.words)
        for sentence in chunk:
            windows, own_words = collate._columns(sentence, subwords)
            if problem := collate._excess(
                max(len(w[0]) for w in windows), len(windows), max_tokens
            ):
                if not collate._drops:
                    hint = "Give the collator too_long='window', or too_long='drop' to leave it out"
                    if "max_tokens" in problem:
                        hint = "Raise max_tokens, or give the collator too_long='drop'"
                    raise DataError(f"{describe(sentence)} {problem}. {hint}")
                left_out.append(len(index) + len(left_out))
                first_dropped = first_dropped or describe(sentence)
                continue
            for window in windows:
                for column, values in zip(tokens, window, strict=True):
                    column.extend(values)
                token_offsets.append(len(tokens[0]))
            for column, values in zip(words, own_words, strict=True):
                column.extend(values)
            window_offsets.append(len(token_offsets) - 1)
            word_offsets.append(len(words[0]))
            index.append(sentence.position)
        if bar is not None:
            bar.update(len(chunk))
    if dropped := len(left_out):
        message = f"sentences were left out ({dropped:,} too long). The first is {first_dropped}"
        warn(message)
    of_tokens = np.array(tokens, np.int32), np.array(token_offsets, np.int64)
    of_words = np.array(words, np.int32), np.array(word_offsets, np.int64)
    by_window = np.array(window_offsets, np.int64) if collate._has_windows else None
    return Encoded(*of_tokens, *of_words, np.array(index, np.int64), dropped, left_out, by_window)


def pack(collate: DependencyCollator, encoded: Encoded, rows: NDArray[np.int64]) -> Any:
    """Pad these rows of encoded sentences into a batch."""
    words = pad_rows(*encoded[2:4], rows, collate._word_fills, 1)
    windows = rows
    keys = collate._word_keys
    if encoded.window_offsets is not None:
        windows = windows_of(encoded.window_offsets, rows, words[keys.index("word_rows")])
    arrays = pad_rows(*encoded[:2], windows, collate._token_fills, collate._multiple) + words
    tensors = zip(_TOKEN_KEYS + keys, map(from_numpy, arrays), strict=False)
    batch = annotated(tensors, {"rels": collate.rels})
    batch["index"] = from_numpy(encoded.index.take(rows))
    if not collate._tokenizer.gives_types:
        del batch["token_type_ids"]
    return batch


def as_sentence(item: Any) -> Sentence:
    """Check a sentence, because it may come from the caller rather than from a treebank."""
    if isinstance(item, (str, Mapping)) or (isinstance(item, Sized) and len(item) != 3):
        raise TypeError(f"a sentence must be a tuple of words, heads and rels, not {item!r:.60}")
    sentence = item if isinstance(item, Sentence) else Sentence(*item)
    words, heads, rels = sentence
    if isinstance(words, str) or not len(words) == len(heads) == len(rels):
        raise DataError(f"{describe(sentence)} needs a list of words, each with a head and a rel")
    if not all(head is None or 0 <= head <= len(words) for head in heads):
        raise DataError(f"{describe(sentence)} has a head that is out of range")
    return sentence
