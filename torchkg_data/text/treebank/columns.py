"""Names the columns of a CoNLL file, which CoNLL-U Plus declares in a comment."""

import re
from collections.abc import Iterable, Sequence

Names = tuple[str, ...]

UNANNOTATED = "_"
STANDARD: Names = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
SENTENCE_COLUMNS: Names = ("FORM", "HEAD", "DEPREL")

_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)


def declared_by(line: str) -> Names | None:
    """Return the names in a `global.columns` comment, or None for any other line."""
    match = _DECLARATION.match(line)
    return tuple(match[1].upper().split()) if match else None


def declaration(names: Names) -> str:
    return f"# global.columns = {' '.join(names)}"


def is_comment(line: str, names: Names) -> bool:
    """Tell a comment from a word. If the id is not the first column, a word may start with `#`."""
    if names[0] == "ID" or line.count("\t") != len(names) - 1:
        return line[0] == "#"
    return declared_by(line) is not None


def is_word(row: Sequence[str], names: Names) -> bool:
    """Tell a word from a range or an empty node."""
    return "ID" not in names or row[names.index("ID")].isdecimal()


def rearranged(row: Sequence[str], names: Names, wanted: Names, id: int) -> list[str]:
    """Return the `wanted` columns of a row. `id` serves if the row has no such column."""
    fields = {"ID": str(id), **dict(zip(names, row, strict=False))}
    return [fields.get(name, UNANNOTATED) for name in wanted]


def union(layouts: Iterable[Names]) -> Names:
    """Return columns that can hold the rows of all these layouts."""
    distinct = list(dict.fromkeys(layouts))
    return distinct[0] if len(distinct) == 1 else tuple(dict.fromkeys(sum(distinct, STANDARD)))


def clear_other_arcs(rows: Iterable[list[str]], names: Names) -> None:
    """Blank the enhanced graph, which repeats the arcs that a caller has replaced."""
    if "DEPS" not in names:
        return
    at = names.index("DEPS")
    for row in rows:
        if len(row) > at:
            # CoNLL-X has a projective head in this column, and its relation in the next.
            width = 2 if names == STANDARD and row[at].isdecimal() else 1
            row[at : at + width] = [UNANNOTATED] * width
