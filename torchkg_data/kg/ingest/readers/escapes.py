"""The apostrophe that keeps an exported cell from being a formula in a spreadsheet.

Other files have labels that begin with an apostrophe too, so a table with such escapes is marked.
Its header has quotes around `head` and `tail`, and none around `relation`. No other program writes
a header in that way, and to any reader of CSV the mark makes no difference.
"""

import re
from typing import Any

from torchkg_data.kg.ingest.source import NumberedLine
from torchkg_data.kg.triples import COLUMNS

_SIGNS = "=+\\-@\t\n\r＝＋－＠"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# A spreadsheet drops the quotes that a label between tabs begins with.
_FORMULAS = {",": f"^[{_SIGNS}]", "\t": f'^"+[{_SIGNS}]|^[{_SIGNS}]'}
_ESCAPED = {",": f"'*[{_SIGNS}]", "\t": f"'*[\"{_SIGNS}]"}


def has_formula(cells: Any, delimiter: str) -> bool:
    """Say whether a spreadsheet would compute any cell of an Arrow array of text."""
    return bool(_matching(cells, _FORMULAS[delimiter]).true_count)


def escaped(cells: Any, delimiter: str) -> Any:
    """Put an apostrophe before each formula, and before each cell that looks like an escape."""
    import pyarrow.compute as pc

    marked = _matching(cells, f"^{_ESCAPED[delimiter]}")
    if not marked.true_count:
        return cells
    return pc.if_else(marked, pc.binary_replace_slice(cells, 0, 0, "'"), cells)


def unescaped(cells: Any, delimiter: str) -> Any:
    import pyarrow.compute as pc

    if not pc.starts_with(cells, "'").true_count:
        return cells
    return pc.replace_substring_regex(cells, f"^'({_ESCAPED[delimiter]})", r"\1")


def _matching(cells: Any, pattern: str) -> Any:
    import pyarrow.compute as pc

    found = pc.match_substring_regex(cells, pattern)
    if not found.true_count:
        return found
    return pc.and_not(found, pc.match_substring_regex(cells, _NUMBER))


def marked_header(others: list[str], delimiter: str) -> str:
    """Return the first line of a table with escapes. `others` are its further names, escaped."""
    quoted = ('"' + name.replace('"', '""') + '"' for name in others)
    return delimiter.join([_mark(delimiter), *quoted]) + "\n"


def without_mark(lines: list[NumberedLine]) -> tuple[list[NumberedLine], str | None]:
    """Return a table's first lines with a plain header, and its delimiter if it has the mark."""
    number, header = lines[0]
    for delimiter, start in _ESCAPED.items():
        if header.startswith(mark := _mark(delimiter)):
            others = re.sub(f"(?<={delimiter}\")'(?={start})", "", header.removeprefix(mark))
            return [(number, delimiter.join(COLUMNS) + others), *lines[1:]], delimiter
    return lines, None


def _mark(delimiter: str) -> str:
    return delimiter.join(['"head"', "relation", '"tail"'])
