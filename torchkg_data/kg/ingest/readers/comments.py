"""Tells the comments of delimited text from its rows. A label may start with # too."""

import itertools
import re
from collections.abc import Callable, Sequence

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.readers.fields import split_fields
from torchkg_data.kg.ingest.source import SAMPLE_LINES, NumberedLine

Lines = Sequence[NumberedLine]

COMMENT = re.compile("[#%]+( |$)")


def below_comments(path: str, lines: Lines, delimiter_of: Callable[[Lines], str]) -> Lines:
    """Drop the comments above a table."""
    marked = len(list(itertools.takewhile(lambda line: line[1][0] in "#%", lines)))
    if marked == len(lines) == SAMPLE_LINES and all(COMMENT.match(line) for _, line in lines):
        problem = f"{path} begins with {SAMPLE_LINES} lines of comments or more, which is the limit"
        raise DataError(problem, Advice("Give their number in {}", skip_rows=...))
    if marked in (0, len(lines)):
        return lines
    delimiter = delimiter_of(lines[marked:])
    rows = [split_fields(line, delimiter, delimiter != "\t") for _, line in lines]
    width = len(rows[marked])
    has_digits = all(re.search(r"\d", field) for row in rows[marked:] for field in row)

    below = {field for row in rows[marked:] for field in row}

    def is_comment(line: str, row: list[str]) -> bool:
        if delimiter == "\t" and min(len(row), width) > 2:
            return False
        if COMMENT.match(line):  # Between spaces, the mark itself may be a triple's head.
            return width == 2 or len(row) != width or (delimiter == " " and below.isdisjoint(row))
        # As in `#FromNodeId ToNodeId`, words above an edge list of numbers need no space.
        is_header = width == 2 and has_digits and not re.search(r"\d", line)
        return len(row) < min(width, 3) or is_header

    ends = (at + 1 for at in range(marked) if is_comment(lines[at][1], rows[at]))
    return lines[max(ends, default=0) :]


def blanked_comments(text: bytes) -> bytes:
    """Empty the comments within an edge list, so that the other lines keep their numbers."""
    return re.sub(b"(?m)^[#%]+( .*)?$", b"", text) if b"#" in text or b"%" in text else text
