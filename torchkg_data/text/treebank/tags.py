"""Reads the tags of a sentence's words."""

from torchkg_data.text.treebank.columns import UNANNOTATED
from torchkg_data.text.treebank.sentence import Sentence, column_names

TAGS = ("upos", "xpos", "feats", "lemma")
_BLANK = ("", UNANNOTATED)


def tags_of(sentence: Sentence, name: str) -> list[str | None]:
    """Return each word's tag, or None if it is unannotated.

    A word that has a part of speech may well have no features, so "_" is then a tag like any other.
    """
    names = column_names(sentence) if sentence.columns else ()
    if name.upper() not in names:
        return [None] * len(sentence.words)
    at = names.index(name.upper())
    signs = [at, *(names.index(n) for n in ("UPOS", "XPOS") if name == "feats" and n in names)]
    return [
        row[at].strip(" ") if any(row[n].strip(" ") not in _BLANK for n in signs) else None
        for row in sentence.columns
    ]
