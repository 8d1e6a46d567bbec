import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.index.adjacency import Adjacency

def count_marks(marks: NDArray[np.uint64]) -> None: ...
def close_gaps(rows: NDArray[np.uint32], marks: NDArray[np.uint64]) -> None: ...
def measure_groups(
    lists: Adjacency, first: int, end: int, queries: NDArray[np.uint32]
) -> tuple[list[int], int, int]: ...
def write_groups(
    lists: Adjacency,
    first: int,
    end: int,
    shift: int,
    words: NDArray[np.uint32],
    used: int,
    links: NDArray[np.uint64],
    links_used: int,
) -> tuple[int, int]: ...
