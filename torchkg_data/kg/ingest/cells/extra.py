"""Reads the extra columns. Cells of text become numbers or bools if nothing is lost."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchkg_data.errors import DataError, warn
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.facts import Extra
from torchkg_data.kg.ingest.read import Rows

_INTEGER = r"-?(0|[1-9]\d{0,17})"  # 007 is text, and so is a number that 64 bits cannot hold.
_FLOAT = (
    rf"{_INTEGER}|[+-]?((0|[1-9]\d*)?\.\d+|(0|[1-9]\d*)\.|(\d+\.?\d*|\.\d+)[eE][+-]?\d+|(?i:inf))"
)
_MISSING = r"(?i:nan?|n/a|null|none)?"


def read_extra(rows: Rows, earlier: Extra) -> Extra:
    """Return the values of each extra column. Those of an `earlier` graph give names and types."""
    extra, known = {}, [(name, values.type) for name, values in earlier.items()]
    for number in sorted(role for role in rows.cells if isinstance(role, int)):
        table = next(iter(rows.cells[number]))
        own = str(table.names[table.beside[number]])
        name, like = known[number] if number < len(known) else (own, None)
        if name in extra or (name == TIME and TIME in rows.cells):
            raise DataError(f"{table.name}: two columns would have the name {name!r}")
        extra[name] = _values(rows, number, name, like)
    return extra


def _values(rows: Rows, number: int, name: str, like: Any) -> Any:
    import pyarrow as pa

    blocks = rows.cells[number]
    first, kinds = next(iter(blocks)), set()
    texts = [(own, t.decimal_mark) for t in blocks if t.decimal_mark for own in blocks[t]]
    kind = None if like == pa.large_string() else _type_of_text(texts)

    def parts() -> Iterator[Any]:
        for table, split, triples, *_ in rows.tables:
            if table not in blocks and split == "train":
                warn(f"{table.name} has no column {name!r}, so that value is missing in its rows")
            for part in blocks.get(table) or [pa.nulls(len(triples))]:
                if kind and table.decimal_mark and table in blocks:
                    part = _converted(part, table.decimal_mark, kind)
                kinds.add(str(part.type))
                yield part

    try:
        return rows.work.join_values(parts())
    except pa.ArrowException:
        problem = f"the column {name!r} has the types {sorted(kinds - {'null'})}"
        raise DataError(f"{first.name}: {problem}") from None


def typed_cells(cells: Any, decimal_mark: str, stay_text: bool) -> Any:
    """Convert a whole column of text, in which an empty cell is a null."""
    import pyarrow.compute as pc

    cells = pc.ascii_trim(cells, " ")
    if not stay_text and (kind := _type_of_text([(cells, decimal_mark)])):
        return _converted(cells, decimal_mark, kind)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _type_of_text(texts: list[tuple[Any, str]]) -> Any:
    """Return int64, bool or float64 if every cell is one. A block comes with its decimal mark."""
    import pyarrow as pa

    def all_match(pattern: str) -> bool:
        # The first cells settle the question for most columns of text.
        parts = itertools.chain(((block[:100], mark) for block, mark in texts[:1]), texts)
        return all(_all_match(_dotted(*part), pattern) for part in parts)

    if all_match(_INTEGER):
        return pa.int64()
    if all_match("(?i:true|false)"):
        return pa.bool_()
    return pa.float64() if all_match(f"{_FLOAT}|{_MISSING}") and not all_match(_MISSING) else None


def _dotted(cells: Any, decimal_mark: str) -> Any:
    import pyarrow.compute as pc

    return cells if decimal_mark == "." else pc.replace_substring(cells, decimal_mark, ".")


def _converted(cells: Any, decimal_mark: str, kind: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = _dotted(cells, decimal_mark)
    with contextlib.suppress(pa.ArrowInvalid):
        if (values := cells.cast(kind)).type != pa.float64() or not values.is_nan().true_count:
            return values
    return pc.if_else(pc.match_substring_regex(cells, f"^{_MISSING}$"), None, cells).cast(kind)


def _all_match(cells: Any, pattern: str) -> bool:
    """One search of the cells, each followed by a line end, is faster than a search of each."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = pa.LargeListArray.from_arrays([0, len(cells)], cells)
    text = pc.binary_join(lines, pa.scalar("\n", cells.type))
    ends = np.count_nonzero(np.frombuffer(text[0].as_buffer(), np.uint8) == ord("\n"))
    whole = f"^(?:{pattern})(?:\n(?:{pattern}))*$"
    return bool(ends == len(cells) - 1 and pc.match_substring_regex(text, whole).true_count)
