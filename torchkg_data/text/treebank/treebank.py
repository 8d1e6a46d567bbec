"""Holds the checked sentences of a treebank as text in one array, which forked workers share."""

import copy
import itertools
import operator
import os
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.compression import compressed_by_suffix
from torchkg_data._io.opening import PathLike, location
from torchkg_data._io.report import Summary
from torchkg_data._io.text import numbered_lines
from torchkg_data._migrations import treebank_state
from torchkg_data._runtime.arguments import choice
from torchkg_data._runtime.callers import position_in_concatenation
from torchkg_data._runtime.progress import with_progress
from torchkg_data.errors import Advice, DataError
from torchkg_data.loading.holding_out import split_rows
from torchkg_data.text.treebank import columns, formats, saving
from torchkg_data.text.treebank.as_lines import as_block, shared_columns
from torchkg_data.text.treebank.columns import SENTENCE_COLUMNS, STANDARD, UNANNOTATED, Names
from torchkg_data.text.treebank.formats import BadLine, Block
from torchkg_data.text.treebank.from_words import unannotated_block
from torchkg_data.text.treebank.other_layouts import refuse_other_layout
from torchkg_data.text.treebank.sentence import Sentence, is_conllu, set_origin
from torchkg_data.text.treebank.tags import TAGS, tags_of
from torchkg_data.vocabulary import DictVocabulary

_IF_RAW = Advice("For a parser's raw output, pass {}", check_trees=False)
_IF_CONLLX = Advice("If the file is CoNLL-X, which allows several roots, pass {}", format="conllx")


class Treebank(Dataset[Sentence]):
    """A map-style dataset of `Sentence`s. To read a file, call `Treebank.load`.

    `rels` numbers the relations in sorted order. It is a `Vocabulary`, and also a dict from label
    to id. `format` names the format that was read. A slice, such as `bank[:10]`, is a treebank
    with the same `rels`.

    Args:
        sentences: Tuples of (words, heads, relations), which `Sentence` explains. A `Sentence`
            keeps its comments and columns, so `Treebank([*first, *second])` joins two banks.
        check_trees: Refuse a sentence whose heads form a cycle.

    Examples:
        >>> bank = Treebank([(["Dogs", "bark"], [2, 0], ["nsubj", "root"])])
        >>> bank[0].heads, bank.rels, bank.rels.label(1)
        ([2, 0], {'nsubj': 0, 'root': 1}, 'root')
    """

    def __init__(self, sentences: Iterable[Sequence[Any]], *, check_trees: bool = True) -> None:
        if isinstance(sentences, (str, bytes, os.PathLike)):
            raise TypeError("Treebank takes sentences. To read a file, call Treebank.load")
        items = list(sentences)
        names = shared_columns(items)
        # Only CoNLL-U Plus declares its columns. CoNLL-X has the first eight or all ten.
        is_universal = any(map(is_conllu, items))
        kept = STANDARD if names == STANDARD[:8] and not is_universal else names
        blocks = (as_block(number, item, names) for number, item in enumerate(items))
        self._read("", blocks, "conllx", kept, check_trees)
        if is_universal:
            self.format = "conllu"

    @classmethod
    def from_words(
        cls,
        sentences: Iterable[Sequence[Any]],
        *,
        ids: Iterable[Any] | None = None,
        texts: Iterable[str] | None = None,
    ) -> "Treebank":
        """Make an unannotated treebank, for a parser's predictions. It is saved as CoNLL-U.

        Args:
            sentences: The words of each sentence. A multiword token is a pair of its form and its
                words, such as `("du", ["de", "le"])`.
            ids: Each sentence's `sent_id`.
            texts: Each sentence's text, which its tokens must spell. It gives `SpaceAfter=No`.

        Examples:
            >>> Treebank.from_words([["Dogs", "bark"]])[0]
            Sentence(words=['Dogs', 'bark'], heads=[None, None], rels=['_', '_'])
        """
        listed = [sentences] if isinstance(sentences, str) else list(sentences)
        if text := next((words for words in listed if isinstance(words, str)), None):
            raise TypeError(f"a sentence must be a list of words, not the text {text!r:.60}")
        more = [[None] * len(listed) if own is None else list(own) for own in (ids, texts)]
        if any(len(own) != len(listed) for own in more):
            raise ValueError(f"ids and texts must have a value for each of {len(listed)} sentences")
        bank, blocks = cls.__new__(cls), map(unannotated_block, itertools.count(), listed, *more)
        bank._read("", blocks, "conllu", STANDARD, True)
        return bank

    @classmethod
    def _joined(cls, banks: list["Treebank"]) -> "Treebank":
        """Join banks that were read from files. A sentence keeps its file and its line."""
        if not banks:
            raise ValueError("there are no files to read")
        if all(bank.format == "three-line" for bank in banks):
            joined = cls.__new__(cls)
            lines = (bank._block(n) for bank in banks for n in range(len(bank)))
            joined._read("", (Block([0] * 3, own) for own in lines), "three-line", STANDARD, False)
        else:
            joined = cls(itertools.chain(*banks), check_trees=False)
        joined._lines = np.concatenate([bank._lines for bank in banks])
        owners = np.repeat(np.arange(len(banks)), list(map(len, banks)))
        joined._files = [bank._path for bank in banks], owners
        return joined

    @classmethod
    def load(
        cls,
        path: PathLike | Sequence[PathLike],
        *,
        encoding: str | None = None,
        format: str | None = None,
        check_trees: bool = True,
        progress: bool = True,
    ) -> "Treebank":
        """Read a treebank file, which may be compressed. Bad content raises a `DataError`.

        Args:
            path: The path or the URL of the file, or a list of them, whose sentences are joined.
            encoding: The encoding of the text. By default, UTF-8 or what a byte order mark says.
            format: "conllu", "conllx" or "three-line". By default, the format is detected.
            check_trees: Refuse a cycle of heads, and in CoNLL-U a second root.
            progress: Show a progress bar if reading takes a while.
        """
        choice("format", format, (*formats.FORMATS, None))
        if isinstance(path, Iterable) and not isinstance(path, (str, bytes, os.PathLike)):
            own: dict[str, Any] = {
                "encoding": encoding,
                "format": format,
                "check_trees": check_trees,
            }
            return cls._joined([cls.load(one, **own, progress=progress) for one in path])
        source = location(path)
        lines = numbered_lines(source, encoding=encoding, progress=progress)
        start = list(itertools.islice(lines, 1000))
        format = format or formats.detect(source, start)
        bank, names, every_line = cls.__new__(cls), STANDARD, itertools.chain(start, lines)
        if format == "three-line":
            blocks = formats.three_line_blocks(every_line)
        else:
            try:
                if declared := formats.declared_columns(start):
                    names, format = declared, format or "conllu"
            except BadLine as error:
                raise _located(error, source) from None
            blocks = formats.conll_blocks(every_line, names)
        try:
            bank._read(source, blocks, format, names, check_trees)
        except DataError:
            if names == STANDARD:
                refuse_other_layout(source, start)
            raise
        if not len(bank):
            raise DataError(f"{source}, line 1: there are no sentences")
        return bank

    def _read(
        self, path: str, blocks: Iterable[Block], format: str | None, names: Names, check: bool
    ) -> None:
        """With no `format`, the file is CoNLL. Lines other than words then make it CoNLL-U."""
        self._path, self._names = path, names
        # A bank that joins files has their paths here, and the number of each sentence's file.
        self._files: tuple[list[str], NDArray[np.int64]] | None = None
        text, table = bytearray(), array("q")
        counts: Counter[str] = Counter()
        second_root = None
        try:
            for block in blocks:
                sentence, lines = formats.parse(block, format, names)
                if check and (word := formats.word_in_cycle(sentence.heads)):
                    raise BadLine(lines[word - 1], f"word {word} is in a cycle of heads", _IF_RAW)
                if second_root is None and sentence.heads.count(0) > 1:
                    second_root = lines[sentence.heads.index(0, sentence.heads.index(0) + 1)]
                if format is None and len(block.lines) > len(lines):
                    format = "conllx" if len(sentence.columns[0]) == 8 else "conllu"
                table.extend((len(text), block.numbers[0], len(lines)))
                text += "\n".join(block.lines).encode()
                counts.update(sentence.rels)
            if check and format == "conllu" and second_root is not None:
                raise BadLine(second_root, "CoNLL-U forbids a second root", _IF_CONLLX, _IF_RAW)
        except BadLine as error:
            raise _located(error, path) from None
        self.format = format or "conllx"
        starts, self._lines, self._lengths = np.array(table, np.int64).reshape(-1, 3).T
        self._offsets, self._text = np.append(starts, len(text)), np.frombuffer(text, np.uint8)
        del counts[UNANNOTATED]
        self._counts = counts
        self.rels = DictVocabulary((rel, id) for id, rel in enumerate(sorted(counts)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # torch.save stores the relations as a plain dict.
        vars(self).update(treebank_state(state), rels=DictVocabulary(state["rels"]))

    def __len__(self) -> int:
        return len(self._lengths)

    def _block(self, position: int) -> list[str]:
        start, end = self._offsets[position : position + 2]
        return self._text[start:end].tobytes().decode().split("\n")

    @cached_property
    def _checksum(self) -> int:
        return zlib.crc32(self._text.data)

    @overload
    def __getitem__(self, index: int) -> Sentence: ...
    @overload
    def __getitem__(self, index: slice) -> "Treebank": ...
    def __getitem__(self, index: int | slice) -> "Sentence | Treebank":
        if isinstance(index, slice):
            return self._part(range(len(self))[index])
        try:
            index = operator.index(index)
        except TypeError:
            raise TypeError(
                f"a treebank takes an integer or a slice, not {type(index).__name__}. To pick "
                "sentences, call Treebank(bank[n] for n in positions)"
            ) from None
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no sentence {index} among {len(self)}")
        position = index % len(self)
        lines = self._block(position)
        sentence = formats.parse(Block(range(len(lines)), lines), self.format, self._names)[0]
        path = self._files[0][self._files[1][position]] if self._files else self._path
        place = path and f"{path}, line {self._lines[position]}"
        # In a ConcatDataset, the banks' own positions would collide in a batch's `index`.
        joined = position_in_concatenation()
        bank, position = (self._checksum, position) if joined is None else (None, joined)
        set_origin(sentence, bank, position, place, self.format == "conllu")
        return sentence

    def _part(self, positions: Sequence[int]) -> "Treebank":
        part = copy.copy(self)
        vars(part).pop("_checksum", None)
        found = ((self._lines[n], self._block(n)) for n in positions)
        blocks = (Block([number] * len(lines), lines) for number, lines in found)
        part._read(self._path, blocks, self.format, self._names, False)
        part.rels = DictVocabulary(self.rels)
        part._files = self._files and (self._files[0], self._files[1][list(positions)])
        return part

    def __iter__(self) -> Iterator[Sentence]:
        return map(self.__getitem__, range(len(self)))

    def split(self, valid: float = 0.1, *, seed: int = 0) -> tuple["Treebank", "Treebank"]:
        """Return the training sentences and the held-out ones, each in order and with these `rels`.

        Args:
            valid: The share of the sentences to hold out. An integer counts sentences.
            seed: The seed that decides which sentences are held out.
        """
        train, held_out = split_rows(len(self), valid, seed)
        return self._part(train.tolist()), self._part(held_out.tolist())

    def vocabulary(self, column: str) -> DictVocabulary:
        """Number the values of a column in sorted order, as `rels` numbers the relations.

        Args:
            column: "upos", "xpos", "feats" or "lemma". Only "feats" has "_" among its values.
        """
        self._require_column(choice("column", column, TAGS).upper())
        found = sorted({tag for sentence in self for tag in tags_of(sentence, column) if tag})
        return DictVocabulary((tag, id) for id, tag in enumerate(found))

    def _require_column(self, name: str) -> None:
        if name not in (SENTENCE_COLUMNS if self.format == "three-line" else self._names):
            raise ValueError(f"the treebank has no {name} column")

    def save(
        self,
        path: PathLike,
        *,
        heads: Any = None,
        rels: Any = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the treebank, with any predictions in place of its annotation.

        A name that ends in .conllu gets CoNLL-U, and one that ends in .conll, .conllx or .conllup
        gets a word on each line too. Under any other name, the treebank keeps its own format.

        If the predictions change an arc, the whole DEPS column is blanked, because it holds the
        gold arcs too. Everything else stays unchanged. Heads that are no tree give a `DataWarning`.

        Args:
            path: The file to write. It is gzipped if the name ends in .gz.
            heads: Predicted heads, as one list for each sentence with one head for each word.
            rels: Predicted relations in the same shape, as labels.
            tags: Predicted labels in the same shape, for "upos", "xpos", "feats" or "lemma".
        """
        target = location(path)
        changes = saving.changed_columns(heads, rels, tags, len(self))
        bank = self._for_suffix(formats.suffix_of(target))
        bank._write(target, changes, check="HEAD" in changes or bank is not self)

    def _for_suffix(self, suffix: str) -> "Treebank":
        """Return this treebank in the format that a file's suffix promises."""
        is_universal = suffix in ("conllu", "conllup")
        if self.format == "three-line" and (is_universal or suffix in ("conll", "conllx")):
            blocks = (as_block(n, sentence, STANDARD) for n, sentence in enumerate(self))
        elif self.format == "conllx" and is_universal and self._names == STANDARD:
            blocks = (saving.as_conllu(n, self._block(n)) for n in range(len(self)))
        else:
            return self
        bank = Treebank.__new__(Treebank)
        bank._read("", blocks, "conllu" if is_universal else "conllx", STANDARD, False)
        return bank

    def _write(self, target: str, changes: dict[str, Any], check: bool) -> None:
        every = range(len(self))
        for name in changes:
            self._require_column(name)
        arcs = {name: changes[name] for name in saving.ARCS if name in changes}
        try:
            differs = any(self._rewritten(n, arcs, False) != self._block(n) for n in every if arcs)
            blocks = [self._rewritten(n, changes, differs) for n in every]
            checked = (
                Block([n] * len(own), own) for n, own in enumerate(blocks) if check or changes
            )
            trees = [formats.parse(block, self.format, self._names)[0].heads for block in checked]
        except BadLine as error:
            position, cause = error.args
            raise DataError(f"the predictions for sentence {position}: {cause}") from None
        end = "\n" if self.format == "three-line" else "\n\n"
        text = "".join("\n".join(lines) + end for lines in blocks)
        if self._names != STANDARD and not columns.declared_by(text.partition("\n")[0]):
            text = f"{columns.declaration(self._names)}\n{text}"
        with AtomicFile(target) as file:
            file.write(compressed_by_suffix(target, text.encode()))
        if check:
            saving.warn_of_non_trees(target, trees, one_root=self.format == "conllu")

    def _rewritten(self, position: int, changes: dict[str, Any], clear: bool) -> list[str]:
        lines, names = self._block(position), None if self.format == "three-line" else self._names
        words = self._lengths[position]
        return saving.rewritten(lines, names, position, words, changes, clear) if changes else lines

    def summary(self, *, progress: bool = True) -> Summary:
        """Return the counts of sentences, words, non-projective trees and relations.

        Args:
            progress: Show a progress bar if checking the trees takes a while.
        """
        places = with_progress("checking trees", range(len(self)), show=progress, unit="sentence")
        lengths = self._lengths if len(self) else np.zeros(1, int)
        return Summary(
            {
                "format": self.format,
                "sentences": len(self),
                "words": int(lengths.sum()),
                "shortest": int(lengths.min()),
                "median_length": float(np.median(lengths)),
                "longest": int(lengths.max()),
                "non-projective": sum(not self[place].is_projective for place in places),
                "relations": [{"relation": r, "words": n} for r, n in self._counts.most_common()],
            }
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        words = self._lengths.sum()
        return f"Treebank({len(self):,} sentences, {words:,} words, {len(self.rels)} relations)"


def _located(error: BadLine, path: str) -> DataError:
    number, cause, *advice = error.args
    return DataError(f"{f'{path}, line' if path else 'sentence'} {number}: {cause}", *advice)
