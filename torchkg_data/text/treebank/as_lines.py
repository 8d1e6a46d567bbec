"""Writes a caller's sentences as CoNLL lines, so that they get the same checks as a file."""

from collections.abc import Mapping, Sequence
from typing import Any

from torchkg_data._runtime.arguments import is_missing
from torchkg_data.text.treebank import columns
from torchkg_data.text.treebank.columns import SENTENCE_COLUMNS, STANDARD, Names
from torchkg_data.text.treebank.formats import BadLine, Block
from torchkg_data.text.treebank.sentence import Sentence, as_fields, column_names, rows_of


def shared_columns(sentences: Sequence[Any]) -> Names:
    """Return the columns in which none of the sentences loses anything."""
    return columns.union(
        column_names(s) for s in sentences if isinstance(s, Sentence) and s.columns
    )


def as_block(number: int, sentence: Sequence[Any], names: Names) -> Block:
    """Return sentence `number` as lines that have these columns."""
    if isinstance(sentence, (str, Mapping)) or len(sentence) != 3:
        raise BadLine(number, "expected a tuple of words, heads and relations")
    words, _, _ = sentence
    if any(map(is_missing, words)):
        raise BadLine(number, "a word is missing. With pandas, pass keep_default_na=False")
    fields = zip(*(checked_fields(number, part, len(words)) for part in sentence), strict=True)
    if not len(words):
        raise BadLine(number, "there are no words")
    if isinstance(sentence, Sentence) and sentence.columns:
        own, rows = column_names(sentence), rows_of(sentence._replace())
    else:
        own, rows = SENTENCE_COLUMNS, []
    if rows:
        if own != names:
            rows = [columns.rearranged(row, own, names, id) for id, row in enumerate(rows, 1)]
        lines = ["\t".join(checked_fields(number, row, len(names))) for row in rows]
    elif names == STANDARD:
        lines = [f"{n}\t{w}\t_\t_\t_\t_\t{h}\t{r}\t_\t_" for n, (w, h, r) in enumerate(fields, 1)]
    else:
        numbered = enumerate(fields, 1)
        lines = ["\t".join(columns.rearranged(r, SENTENCE_COLUMNS, names, n)) for n, r in numbered]
    if isinstance(sentence, Sentence):
        lines[:0] = (_comment(number, text, names) for text in sentence.comments)
    return Block([number] * len(lines), lines)


def _comment(number: int, text: str, names: Names) -> str:
    if not text.startswith("#") or "\n" in text or "\r" in text:
        raise BadLine(number, f"the comment {text!r} must be one line that starts with '#'")
    return text if columns.declared_by(text) in (None, names) else columns.declaration(names)


def checked_fields(number: int, values: Any, words: int) -> list[str]:
    """Return one value for each word of sentence `number`, as the fields of a file."""
    fields = as_fields(values)
    if len(fields) != words:
        raise BadLine(number, f"there are {len(fields)} values for {words} words")
    for field in fields:
        if "\t" in field or "\n" in field or "\r" in field:
            raise BadLine(number, f"{field!r} holds a tab or a line end")
    return fields
