"""One sentence of a treebank."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from torchkg_data._runtime.arguments import as_list, is_missing
from torchkg_data.errors import warn
from torchkg_data.text.treebank.columns import (
    SENTENCE_COLUMNS,
    STANDARD,
    UNANNOTATED,
    Names,
    clear_other_arcs,
)
from torchkg_data.text.treebank.drawing import draw_tree

# A range or an empty node, with the number of words that come before it.
OtherRow = tuple[int, list[str]]

_CONTENT_TAGS = {"ADJ", "ADV", "INTJ", "NOUN", "NUM", "PROPN", "VERB"}
_FUNCTION_TAGS = {"ADP", "AUX", "CCONJ", "CONJ", "DET", "PART", "PRON", "PUNCT", "SCONJ"}
_SHARED_TAGS = {"SYM", "X"}  # The English and the Chinese Penn treebanks use these names too.
_UNIVERSAL_TAGS = _CONTENT_TAGS | _FUNCTION_TAGS | _SHARED_TAGS


class _Fields(NamedTuple):
    words: Sequence[str]
    heads: Sequence[int | None]
    rels: Sequence[str]


class Sentence(_Fields):
    """The words of a sentence and its dependency tree, which it draws in Jupyter.

    A sentence from a `Treebank` also has its `position` there. A sentence from a CoNLL file also
    has its `comments`, and all the `columns` of each word, in the file's order. `_replace` keeps
    those, and so does a `Treebank` that is made from the sentence.

    Args:
        words: The words.
        heads: Each word's head. Words count from 1, the root is 0, and None means unannotated.
        rels: The label of each word's relation to its head. "_" means unannotated.
    """

    position: int = -1
    comments: Sequence[str] = ()
    columns: Sequence[Sequence[str]] = ()
    _place = ""
    _universal_tags = False
    _bank: int | None = None
    _names: Names | None = None
    _others: Sequence[OtherRow] = ()

    def _replace(self, /, **changes: Any) -> "Sentence":
        """Return a copy with other words, heads or rels. New arcs blank the DEPS column."""
        new = super()._replace(**changes)
        vars(new).update(vars(self))
        if self.comments:
            new.comments = list(self.comments)
        if self.columns and len(self.columns) != len(new.words):
            problem = "the number of words has changed, so a sentence loses its tags and lemmas"
            hint = "To do without them, make a new Sentence(words, heads, rels)"
            warn(f"{problem}. {hint}")
            new.columns = new._others = ()
        elif self.columns:
            new._update_columns()
        return new

    __replace__ = _replace

    def _update_columns(self) -> None:
        """Give this sentence its own copy of the rows, with its words, heads and rels in them."""
        names, has_new_arcs = column_names(self), False
        rows = self.columns = [list(row) for row in self.columns]
        self._others = [(before, list(row)) for before, row in self._others]
        for name, values in zip(SENTENCE_COLUMNS, self, strict=True):
            at = names.index(name)
            for row, field in zip(rows, as_fields(values), strict=False):
                has_new_arcs |= name != "FORM" and row[at].strip(" ") != field
                row[at] = field
        if has_new_arcs:
            clear_other_arcs(rows + [row for _, row in self._others], names)

    @property
    def is_projective(self) -> bool:
        """True if no two arcs cross. The arc from the root counts too."""
        arcs = [(word, head) for word, head in enumerate(self.heads, 1) if head is not None]
        open_ends: list[int] = []
        for left, minus_right in sorted((min(arc), -max(arc)) for arc in arcs):
            while open_ends and open_ends[-1] <= left:
                open_ends.pop()
            if open_ends and -minus_right > open_ends[-1]:
                return False
            open_ends.append(-minus_right)
        return True

    def __repr__(self) -> str:
        return f"Sentence(words={self.words!r}, heads={self.heads!r}, rels={self.rels!r})"

    def _repr_svg_(self) -> str:
        return draw_tree(*self)


def as_fields(values: Any) -> list[str]:
    return [UNANNOTATED if is_missing(value) else str(value) for value in as_list(values)]


def set_origin(
    sentence: Sentence, bank: int | None, position: int, place: str, is_conllu: bool
) -> None:
    sentence._bank, sentence.position = bank, position
    sentence._place, sentence._universal_tags = place, is_conllu


def bank_of(sentence: Any) -> int | None:
    """Return a number that identifies the treebank in which the sentence has its position."""
    return sentence._bank if isinstance(sentence, Sentence) else None


def is_conllu(sentence: Any) -> bool:
    return isinstance(sentence, Sentence) and sentence._universal_tags


def moved(sentence: Sentence, position: int) -> Sentence:
    """Return a copy that has a position in a collection other than its treebank."""
    new = Sentence(*sentence)
    vars(new).update(vars(sentence), position=position, _bank=None)
    return new


def set_layout(sentence: Sentence, names: Names | None, others: Sequence[OtherRow]) -> None:
    sentence._names, sentence._others = names, others


def column_names(sentence: Sentence) -> Names:
    return sentence._names or STANDARD[: len(sentence.columns[0])]


def rows_of(sentence: Sentence) -> list[Sequence[str]]:
    """Return the rows of the words, the ranges and the empty nodes, in the file's order."""
    rows = list(sentence.columns)
    for before, row in reversed(sentence._others):
        rows.insert(before, row)
    return rows


def describe(sentence: Sentence) -> str:
    """Name a sentence in a message, by its file, its position and its first words."""
    start = " ".join(map(str, sentence.words[:6])) + (" ..." if len(sentence.words) > 6 else "")
    number = f" {sentence.position}" if sentence.position >= 0 else ""
    return f"{sentence._place}{sentence._place and ': '}sentence{number} ({start!r})"


def punctuation(sentence: Sentence) -> list[bool]:
    """Mark punctuation by the universal tag. Without such a tag, go by the relation or letters."""
    words, _, rels = sentence
    tags = [UNANNOTATED] * len(words)
    if (
        sentence._universal_tags
        and sentence.columns
        and "UPOS" in (names := column_names(sentence))
    ):
        at = names.index("UPOS")
        found = [row[at] for row in sentence.columns]
        distinct = set(found) - _SHARED_TAGS - {UNANNOTATED}
        if not distinct or not distinct.isdisjoint(_UNIVERSAL_TAGS):
            tags = found
    return [
        tag == "PUNCT"
        if tag in _UNIVERSAL_TAGS
        else rel == "punct" or all(unicodedata.category(c)[0] == "P" for c in word)
        for word, rel, tag in zip(words, rels, tags, strict=True)
    ]
