"""Refuses the labels and the extra columns that would not come back unchanged from text."""

from collections.abc import Sequence
from typing import Any

from torchkg_data._io.arrow_text import chunks_of
from torchkg_data._io.text import MAX_LINE_LENGTH, excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.export.dropping import KEEP_ALL, NoPlaceError
from torchkg_data.kg.ingest.cells.extra import _type_of_text
from torchkg_data.vocabulary import Vocabulary, to_arrow, to_buffers

BETWEEN_TABS = r"\t\n\r"
BETWEEN_QUOTES = r"\r"  # Reading turns this character into a line feed.
LONGEST_CELL = MAX_LINE_LENGTH // 4


def require_plain_labels(
    target: str, kind: str, labels: Vocabulary, inside: str, longest: int = LONGEST_CELL
) -> None:
    """Refuse a label that would not read back unchanged, as one with a character of `inside`."""
    if to_buffers(labels) and (
        fault := _fault(to_arrow(labels), rf"[{inside}]|^\x{{feff}}|^$", longest)
    ):
        raise DataError(f"{target} cannot hold a label of the {kind}: {fault}", KEEP_ALL)


def require_plain_values(
    target: str, name: str, parts: Sequence[Any], inside: str, longest: int
) -> None:
    """`parts` has the Arrow array of an extra column in each table. The tables share one type."""
    if change := _change_of([own for part in parts for own in chunks_of(part)], inside, longest):
        problem = f"{target} cannot hold the column {name!r}: {change}"
        raise NoPlaceError(problem, KEEP_ALL, _PARQUET, parts=[name])


_PARQUET = Advice("Parquet holds such a column too")


def _change_of(chunks: list[Any], inside: str, longest: int) -> str | None:
    """Say how a column would change on its way through text, where a missing value is empty."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, has_gaps = chunks[0].type, any(own.null_count for own in chunks)
    if all(pc.is_null(own, nan_is_null=True).true_count == len(own) for own in chunks):
        return "all its values are missing, and would come back as text"
    if pa.types.is_floating(kind):
        return None
    if pa.types.is_integer(kind):
        ends = (end or 0 for own in chunks for end in pc.min_max(own).as_py().values())
        # With a missing value, the others are read as floats.
        largest, limit = max(ends, key=abs), 2**53 if has_gaps else 10**18 - 1
        return f"{largest} has too many digits to be read again" if abs(largest) > limit else None
    if not (pa.types.is_boolean(kind) or pa.types.is_large_string(kind)):
        return f"its values are {kind}, and would come back with another type"
    if has_gaps:
        return "its missing values would come back as empty text"
    if pa.types.is_boolean(kind):
        return None
    if found := _type_of_text([(own, ".") for own in chunks]):
        return f"its text would come back as {found}"
    return next(filter(None, (_fault(own, f"[{inside}]", longest) for own in chunks)), None)


def _fault(cells: Any, pattern: str, longest: int) -> str | None:
    import pyarrow.compute as pc

    if (at := pc.index(pc.match_substring_regex(cells, f"{pattern}|^ | $"), True).as_py()) >= 0:
        cause = "is empty, or has a tab, a line end or an outer space"
    elif (at := pc.index(pc.greater(pc.binary_length(cells), longest), True).as_py()) >= 0:
        cause = f"has over {longest:,} bytes"
    else:
        return None
    return f"{excerpt(cells[at].as_py())} {cause}"
