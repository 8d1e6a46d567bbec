"""Says what a file is that has a word on each line, but is no treebank that can be read."""

import itertools
import re
from collections.abc import Sequence

from torchkg_data._io.text import excerpt
from torchkg_data.errors import DataError
from torchkg_data.text.treebank.formats import NumberedLine, are_heads, is_blank, is_conll

_SPAN_TAG = re.compile(r"O|[BIESLUM][-_].+")
_NO_ARCS = "It has no arcs (heads and relations), so it is no treebank"
_TO_PARSE = "To parse its sentences, give their words to Treebank.from_words"


def refuse_other_layout(source: str, first_lines: Sequence[NumberedLine]) -> None:
    """Raise a DataError if the first lines of a file that failed to load show another layout."""
    lines = [(n, line) for n, line in first_lines if not line.startswith(("# ", "-DOCSTART-"))]
    words = [(number, line.rstrip(" \t")) for number, line in lines if not is_blank(line)]
    rows = [line.split("\t") if "\t" in line else line.split() for _, line in words]
    # A line that starts with an id and has six columns or more is faulty CoNLL.
    if len(set(map(len, rows))) != 1 or not 1 < len(rows[0]) < 8 or is_conll(["\t".join(rows[0])]):
        return
    if len(rows) > 1 and are_heads("\t".join(rows[1])):
        return  # This is the three-line format.
    _, *others = zip(*rows, strict=True)
    has_heads = len(others) > 1 and any(
        "0" in column and are_heads("\t".join(column)) for column in others
    )
    has_spans = any({*own} != {"O"} and all(map(_SPAN_TAG.fullmatch, own)) for own in others)
    has_breaks = any(b[0] - a[0] > 1 for a, b in itertools.pairwise(words))
    # In the three-line format, a column holds both a number and words.
    is_uniform = len(rows) > 1 and all(len({*map(str.isdecimal, own)}) == 1 for own in others)
    is_uniform = is_uniform and not are_heads(rows[1][0])
    if has_heads:
        found = (
            f"each line holds a word in {len(rows[0])} columns, and CoNLL has 8 or 10. Separate "
            "them by tabs, and name them in a first line such as "
            "'# global.columns = FORM XPOS HEAD DEPREL'"
        )
    elif has_spans or first_lines[0][1].startswith("-DOCSTART-"):
        found = "the file holds words and entity or chunk tags, as CoNLL-2003 does"
        found = f"{found}. {_NO_ARCS}. {_TO_PARSE}"
    elif (has_breaks or is_uniform) and not any(are_heads("\t".join(row)) for row in rows):
        found = f"each line holds a word and its tags. {_NO_ARCS}. {_TO_PARSE}"
    else:
        return
    number, line = words[0]
    raise DataError(f"{source}, line {number}: {excerpt(line)} shows that {found}") from None
