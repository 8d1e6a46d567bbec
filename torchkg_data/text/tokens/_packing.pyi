from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def round_up(size: int, multiple: int) -> int: ...
def pad_rows(
    table: NDArray[np.uint8 | np.uint16 | np.int32 | np.int64],
    offsets: NDArray[np.int64],
    rows: NDArray[np.int64],
    fills: tuple[int, ...],
    multiple: int,
    left: bool = ...,
) -> list[NDArray[Any]]: ...
def windows_of(
    offsets: NDArray[np.int64], rows: NDArray[np.int64], word_rows: NDArray[np.int64]
) -> NDArray[np.int64]: ...
def shared_lengths(lengths: Iterable[int], budget: int) -> list[int]: ...
def gather_segments(
    segments: list[tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64]]],
    slots: list[Any],
    max_length: int,
    cut_left: bool,
    fills: tuple[int, ...],
    pad_left: bool,
) -> NDArray[np.int64]: ...
def are_id_lists(rows: list[Any]) -> bool: ...
def any_segment_has(rows: list[Any], at_end: bool, id: int | None) -> bool: ...
def join_segments(
    rows: list[Any], layouts: Any, max_length: int, cut_left: bool
) -> tuple[NDArray[np.int32 | np.int64], NDArray[np.int64], NDArray[np.bool_]]: ...
