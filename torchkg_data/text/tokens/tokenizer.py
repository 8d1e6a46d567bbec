"""Finds out how a Hugging Face tokenizer lays out its input, and splits words into subwords."""

import copy
import hashlib
import itertools
import os
import pickle
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

_CACHED_WORDS = 200_000
_BYTE_LEVEL_SPACE = "Ġ"

NO_LIMIT = 2**31 - 1  # The `max_length` of a tokenizer that states none.

# The models of these tokenizers look a type id up among the word embeddings, and add the result.
_WITHOUT_TYPES = ("GPT2", "OpenAIGPT", "CodeGen", "CTRL", "Clvp", "XLM", "Flaubert")


class Slot(NamedTuple):
    """A place in a model's input. It holds a special token, or a whole segment if `id` is None."""

    id: int | None
    type: int


class Tokenizer:
    """Wraps a copy of a tokenizer, because every call resets its padding and its truncation."""

    def __init__(self, tokenizer: Any) -> None:
        if isinstance(tokenizer, (str, os.PathLike)):
            call = f"transformers.AutoTokenizer.from_pretrained({os.fspath(tokenizer)!r})"
            raise TypeError(f"expected a tokenizer, not its name. Pass {call}")
        if not callable(tokenizer) or not hasattr(tokenizer, "pad_token_id"):
            raise TypeError(
                "expected a tokenizer as AutoTokenizer.from_pretrained returns it, not "
                f"{type(tokenizer).__name__}"
            )
        self.copy = copy.deepcopy(tokenizer)
        # A tokenizer that has no limit reports an enormous number.
        self.max_length = min(int(tokenizer.model_max_length), NO_LIMIT)
        self._single, self._pair = self._probe("a"), self._probe("a", "b")
        # Byte-level BPE marks a word's start by a space, which the tokenizer may not add itself.
        once, twice = self.texts(["the", "the the"])
        self._space = " " if once * 2 != twice else ""
        self._special = set(tokenizer.all_special_ids)
        self._words: dict[str, list[int]] = {}

    @cached_property
    def gives_types(self) -> bool:
        """False if the tokenizer's model would take `token_type_ids` for words."""
        if "token_type_ids" in getattr(self.copy, "model_input_names", ["token_type_ids"]):
            return True
        families = {kind.__name__.partition("Tokenizer")[0] for kind in type(self.copy).__mro__}
        # Other heirs of GPT-2 have a generic class, with byte-level BPE and no special tokens.
        is_like_gpt2 = bool(self._space) and len(self._pair) == 2
        return families.isdisjoint(_WITHOUT_TYPES) and not is_like_gpt2

    @cached_property
    def space_id(self) -> int | None:
        """The id of the space that `words` adds, if the tokenizer splits text into characters."""
        bare, spaced = self.texts(["the", self._space + "the"])
        return spaced[0] if spaced[1:] == bare else None

    def start_of(self, subwords: Sequence[int]) -> int:
        """Return the place of a word's own first subword, which follows any added space."""
        return int(len(subwords) > 1 and subwords[0] == self.space_id)

    def digest(self) -> str:
        """Identify all that decides the ids of a text."""
        backend = getattr(self.copy, "backend_tokenizer", None)
        self.texts(["a"])  # A call resets the backend's padding and truncation.
        rules = backend.to_str().encode() if backend else pickle.dumps(self.copy)
        others = (type(self.copy), self._pair, getattr(self.copy, "split_special_tokens", None))
        return hashlib.sha256(rules + ascii(others).encode()).hexdigest()

    def _probe(self, *texts: str) -> list[Slot]:
        found = self.copy(*texts, return_special_tokens_mask=True, return_token_type_ids=True)
        keys = ("input_ids", "token_type_ids", "special_tokens_mask")
        tokens = zip(*(found[key] for key in keys), strict=True)
        lengths, slots = map(len, self.texts(texts)), []
        for id, type, special in tokens:
            slots.append(Slot(id if special else None, type))
            if not special:
                list(itertools.islice(tokens, next(lengths) - 1))  # Skip the rest of the segment.
        return slots

    def layout(self, segments: int) -> list[Slot]:
        """Return an input's slots. Later segments copy the second, as models have two type ids."""
        if segments == 1:
            return self._single
        first, second = (at + 1 for at, slot in enumerate(self._pair) if slot.id is None)
        again = [Slot(slot.id, self._pair[second - 1].type) for slot in self._pair[first:second]]
        return self._pair[:second] + again * (segments - 2) + self._pair[second:]

    def texts(self, texts: Sequence[str], **options: Any) -> list[list[int]]:
        found = self.copy(list(texts), add_special_tokens=False, verbose=False, **options)
        ids: list[list[int]] = found["input_ids"]
        return ids

    def with_offsets(self, texts: Sequence[str], wanted: bool) -> tuple[list[list[int]], list[Any]]:
        """Return the ids of each text and, if `wanted`, the characters of each of its tokens."""
        if not wanted:
            return self.texts(texts), []
        options = {"add_special_tokens": False, "verbose": False, "return_offsets_mapping": True}
        found = self.copy(list(texts), **options)
        ids, offsets = found["input_ids"], found["offset_mapping"]
        if self._is_byte_level:
            offsets = list(map(self._untrimmed, texts, ids, offsets))
        return ids, offsets

    @cached_property
    def _is_byte_level(self) -> bool:
        return _BYTE_LEVEL_SPACE in "".join(self.copy.tokenize("the the"))

    def _untrimmed(self, text: str, ids: list[int], offsets: list[Any]) -> list[Any]:
        """Give a word its first letter back, if the tokenizer has trimmed that in place of a space.

        This happens where the tokenizer has added the space itself, so that the text has none.
        """
        covered = 0
        for at, (start, end) in enumerate(offsets):
            is_bare = start > covered and not text[start - 1].isspace()
            if is_bare and self.copy.convert_ids_to_tokens(ids[at]).startswith(_BYTE_LEVEL_SPACE):
                offsets[at] = (start - 1, end)
            covered = end
        return offsets

    def words(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Return a cache that maps these words to their subwords. No word gives a special token."""
        known = self._words = {} if len(self._words) > _CACHED_WORDS else self._words
        if new := list({word for word in words if word not in known}):
            pieces = self.texts([self._space + word for word in new], split_special_tokens=True)
            unknown = self.copy.unk_token_id
            for word, ids in zip(new, pieces, strict=True):
                if not ids and unknown is None:
                    raise ValueError(f"the tokenizer erases {word!r}, and has no unknown token")
                # SentencePiece can still produce special tokens, which are ordinary pieces to it.
                if unknown is not None and not self._special.isdisjoint(ids):
                    ids = [unknown if id in self._special else id for id in ids]
                known[word] = ids or [unknown]
        return known
