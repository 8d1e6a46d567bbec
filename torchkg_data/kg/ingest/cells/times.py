"""Reads times, which are whole numbers or ISO 8601 dates and timestamps, and puts them in order."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.facts import Times
from torchkg_data.kg.ingest.cells.codes import codes_of, refuse_cell
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.triples import in_parts

_NUMBER = r"^[+-]?\d{1,18}(\.0*)?$"
_ZONE = r"(Z|[+-]\d\d(:?\d\d)?)"
_DATE = rf"^\d{{4}}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{{1,9}})?)?)?{_ZONE}?)?$"
_UNITS = ("D", "s", "ms", "us", "ns")
_UNREADABLE = "is no whole number, and no ISO date or timestamp such as 2014-02-28T13:45:00"

# This raises an error about the first row whose text is marked, and is told what to say of it.
Refuse = Callable[[NDArray[np.bool_], str], Any]


def read_times(rows: Rows, unused: Any) -> tuple[NDArray[Any], Times]:
    """Return the distinct times in order, and each row's position among them."""
    codes, texts = codes_of(rows, TIME)

    def refuse(marked: NDArray[np.bool_], problem: str) -> NoReturn:
        keep = Advice("To keep the column as it is, name it in {} instead", extra=...)
        refuse_cell(rows, codes, texts, marked, "time", problem, keep)

    used = parse_times(texts, refuse)
    has_unused = unused is not None and unused.dtype.kind == used.dtype.kind
    times, ids = np.unique(np.append(used, unused) if has_unused else used, return_inverse=True)
    return times, rows.work.join(map(ids.astype(np.int64).take, in_parts(codes)))


def parse_times(texts: Any, refuse: Refuse) -> NDArray[Any]:
    """Return int64, or datetime64 in the coarsest unit that is exact. A zone is turned into UTC.

    `texts` is an Arrow array of distinct cells, of which the first is that of the first row.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    def matching(pattern: str) -> Any:
        return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)

    texts = pc.utf8_trim_whitespace(texts)
    numbers, dates = matching(_NUMBER), matching(_DATE)
    if not (numbers | dates).all():
        refuse(~(numbers | dates), _UNREADABLE)
    if numbers.all():
        return np.asarray(pc.replace_substring_regex(texts, r"^\+|\.0*$", "").cast(pa.int64()))
    first = excerpt(texts[0].as_py())
    if numbers.any():
        refuse(numbers != numbers[0], f"cannot be ordered beside the first time, {first}")
    zoned = matching(f"[T ].*{_ZONE}$")
    if (unlike := zoned != zoned[0]).any():
        problem = f"cannot be ordered beside {first}, because only one of them has a time zone"
        refuse(unlike, problem)
    # Nanoseconds reach only from 1678 to 2261, so they are used only if they are needed.
    unit = "ns" if matching(r"\.\d{6}0*[1-9]").any() else "us"
    if unit == "us":
        texts = pc.replace_substring_regex(texts, r"(\.\d{6})0+", r"\1")
    kind = pa.timestamp(unit, "UTC" if zoned[0] else None)
    if not _converts(texts, kind):
        refuse(np.arange(len(texts)) == _first_fault(texts, kind), _UNREADABLE)
    return coarsest(texts.cast(kind).to_numpy())


def coarsest(times: NDArray[Any]) -> NDArray[Any]:
    exact = (times.astype(f"datetime64[{unit}]") for unit in _UNITS)
    return next(coarse for coarse in exact if np.array_equal(coarse, times))


def _converts(texts: Any, kind: Any) -> bool:
    import pyarrow as pa

    try:
        texts.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _first_fault(texts: Any, kind: Any) -> int:
    """Find by bisection the first text that Arrow refuses, because its error gives no position."""
    low, high = 0, len(texts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _converts(texts[low:middle], kind) else (low, middle)
    return low
