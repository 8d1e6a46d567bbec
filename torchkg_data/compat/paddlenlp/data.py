"""Loads treebanks and vocabularies as PaddleNLP does, and turns a sentence into features."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch.utils.data import Dataset

from torchkg_data._io.opening import PathLike, location
from torchkg_data._io.text import numbered_lines
from torchkg_data.errors import DataError
from torchkg_data.text.label_ids import Labels, as_dict
from torchkg_data.text.tokens.tokenizer import Tokenizer
from torchkg_data.text.treebank.sentence import Sentence, describe
from torchkg_data.text.treebank.treebank import Treebank

# Copying a tokenizer is slow, so each copy is kept until the original's added tokens change.
_tokenizers: "weakref.WeakKeyDictionary[Any, tuple[int, Tokenizer]]" = weakref.WeakKeyDictionary()


class MapDataset(Dataset[Any]):
    """A map-style dataset of the items in `data`."""

    def __init__(self, data: Iterable[Any]) -> None:
        self._items = list(data)

    def __getitem__(self, index: int) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def map(self, fn: Callable[[Any], Any]) -> "MapDataset":
        """Replace each item by `fn(item)`, and return the dataset."""
        self._items = [fn(item) for item in self._items]
        return self


def load_dataset(datafiles: PathLike | Sequence[PathLike]) -> Any:
    """Return a `MapDataset` of (words, arcs, rels), or a list of datasets for a list of files."""
    if isinstance(datafiles, (list, tuple)):
        return [load_dataset(file) for file in datafiles]
    return MapDataset(map(tuple, Treebank.load(location(datafiles))))


def load_dict(path: PathLike) -> dict[str, int]:
    """Map the text of each line to its number, from 0. An empty line is counted, but left out."""
    ids: dict[str, int] = {}
    for number, line in numbered_lines(location(path)):
        if line and ids.setdefault(line, number - 1) != number - 1:
            raise DataError(f"{path}, line {number}: {line!r} is on line {ids[line] + 1} too")
    return ids


def convert_to_features(
    example: Sequence[Any], tokenizer: Any, rels_vocab: Labels
) -> tuple[list[int], list[int], int, list[int], list[int]]:
    """Return (input_ids, token_type_ids, seq_len, rels, arcs), with one token for each word.

    Args:
        example: A tuple of (words, arcs, rels).
        tokenizer: A Hugging Face tokenizer. Only the first subword of each word is kept.
        rels_vocab: A dict, a list or a `Vocabulary` of the relations, "[CLS]" and "[SEP]".
    """
    sentence = Sentence(*example)
    words, arcs, rels = sentence
    added = len(tokenizer.added_tokens_decoder)
    if _tokenizers.get(tokenizer, (None,))[0] != added:
        _tokenizers[tokenizer] = (added, Tokenizer(tokenizer))
    own = _tokenizers[tokenizer][1]
    layout = own.layout(1)
    if len(layout) != 3 or layout[0].id is None or layout[2].id is None:
        raise ValueError("the tokenizer must put one special token on each side of a sentence")
    if not len(words) == len(arcs) == len(rels) or None in arcs:
        raise DataError(f"{describe(sentence)} needs a head and a relation for each word")
    if len(words) + 2 > own.max_length:
        raise DataError(f"{describe(sentence)} is over the model's {own.max_length} tokens")
    labels, id_of = ["[CLS]", *rels, "[SEP]"], as_dict(rels_vocab)
    for label in labels:
        if label not in id_of:
            raise DataError(f"{describe(sentence)} needs {label!r}, which is not in rels_vocab")
    subwords = own.words(words)
    ids = [layout[0].id, *(subwords[w][own.start_of(subwords[w])] for w in words), layout[2].id]
    types = [layout[0].type, *[layout[1].type] * len(words), layout[2].type]
    heads = [0, *(int(arc or 0) for arc in arcs), 1]
    return ids, types, len(ids), [id_of[label] for label in labels], heads
