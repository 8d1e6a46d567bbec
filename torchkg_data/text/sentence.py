"""One sentence of a treebank."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from torchkg_data.text.drawing import draw_tree

UNANNOTATED = "_"


class _Fields(NamedTuple):
    words: Sequence[str]
    heads: Sequence[int | None]
    rels: Sequence[str]


class Sentence(_Fields):
    """Words, each with its head (from 1; 0 is the root; None if unannotated) and its relation.

    One that comes from a `Treebank` also has its `position` there. From a CoNLL file it has its
    `comments`, and all the `columns` of each word.
    """

    position = -1
    comments: Sequence[str] = ()
    columns: Sequence[Sequence[str]] = ()
    _place = ""
    _universal_tags = False

    @property
    def is_projective(self) -> bool:
        """Whether no two arcs cross, the root's included."""
        arcs = [(word, head) for word, head in enumerate(self.heads, 1) if head is not None]
        open_ends: list[int] = []
        for left, minus_right in sorted((min(arc), -max(arc)) for arc in arcs):
            while open_ends and open_ends[-1] <= left:
                open_ends.pop()
            if open_ends and -minus_right > open_ends[-1]:
                return False
            open_ends.append(-minus_right)
        return True

    def _punctuation(self) -> list[bool]:
        """By the universal tag where there is one; else by the relation, or the characters."""
        tags = [row[3] for row in self.columns] if self._universal_tags else []
        return [
            tag == "PUNCT"
            if tag != UNANNOTATED
            else rel == "punct" or all(unicodedata.category(c)[0] == "P" for c in word)
            for word, rel, tag in zip(
                self.words, self.rels, tags or [UNANNOTATED] * len(self.words), strict=True
            )
        ]

    def _name(self) -> str:
        start = " ".join(map(str, self.words[:6])) + (" ..." if len(self.words) > 6 else "")
        number = f" {self.position}" if self.position >= 0 else ""
        return f"{self._place}{self._place and ': '}sentence{number} ({start!r})"

    def __repr__(self) -> str:
        return f"Sentence(words={self.words!r}, heads={self.heads!r}, rels={self.rels!r})"

    def _repr_svg_(self) -> str:
        return draw_tree(*self)
