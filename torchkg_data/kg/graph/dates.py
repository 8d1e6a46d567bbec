"""Turns the times that a user passes, which are positions or dates, into positions."""

from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.graph.given import as_array, integers
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.ingest.cells.times import parse_times


class Dates(NamedTuple):
    positions: Int64s  # Each is the number of the graph's times that are earlier.
    own: Int64s  # These are the same, but a date at which the graph has no fact is past the last.


def times_of(data: GraphData, name: str) -> NDArray[Any]:
    if data.times is None:
        raise ValueError(f"{name} needs a graph with times. Load it with the option time")
    return data.times


def dates(data: GraphData, name: str, given: Any) -> Dates:
    """Read a time or a list of times. An integer is a position, and anything else is a value."""
    count, values = len(times_of(data, name)), np.atleast_1d(as_array(given))
    if values.ndim != 1:
        raise ValueError(f"{name} must be one list of times, but has the shape {[*values.shape]}")
    if values.dtype == object and all(isinstance(one, (int, np.integer)) for one in values):
        values = np.array(values.tolist())
    if values.dtype.kind in "MOSTU" and values.size:
        return by_value(data, name, values)
    ids = integers(name, values)
    if ids.size and (ids.min() < 0 or ids.max() > count):
        at = int(np.argmax((ids < 0) | (ids > count)))
        raise DataError(
            f"{name}[{at}]: {ids[at]} is out of range. An integer is a position in kg.times, up "
            f"to {count}, which is after every fact. To give a time as the file has it, pass text"
        )
    ids = np.ascontiguousarray(ids, np.int64)
    return Dates(ids, ids)


def one_time(data: GraphData, name: str, given: Any) -> int:
    if len(found := dates(data, name, given).positions) != 1:
        raise ValueError(f"{name} must be one time, and not {len(found)}")
    return int(found[0])


def by_value(data: GraphData, name: str, values: NDArray[Any]) -> Dates:
    """Read times as the cells of a table are read."""
    import pyarrow as pa

    times, texts = times_of(data, name), values.astype(object if values.dtype.kind == "T" else str)

    def refuse(marked: NDArray[np.bool_], problem: str) -> NoReturn:
        at = int(marked.argmax())
        raise DataError(f"{name}[{at}]: the time {str(texts[at])!r:.60} {problem}")

    asked = parse_times(pa.array(texts, pa.string()), refuse)
    if asked.dtype.kind != times.dtype.kind:
        refuse(np.ones(1, bool), f"cannot be ordered beside the graph's {times[0]}")
    # The few asked times take the unit of the graph's many. That rounds down, or may overflow.
    near = asked.astype(times.dtype)
    is_exact = near.astype(asked.dtype) == asked
    first, end = times.searchsorted(near), times.searchsorted(near, "right")
    positions = np.where(is_exact, first, end)
    if np.result_type(asked, times) == times.dtype:
        positions = np.where(is_exact, first, len(times) * (asked.view(np.int64) > 0))
    return Dates(positions, np.where(is_exact & (first < end), first, len(times)))
