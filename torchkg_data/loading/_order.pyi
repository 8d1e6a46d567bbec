import numpy as np
from numpy.typing import NDArray

def shuffled_rows(
    seed: int, epoch: int, size: int, first: int, count: int
) -> NDArray[np.int64]: ...
def derived_seed(seed: int, number: int) -> int: ...
