import numpy as np
from numpy.typing import NDArray

def answer_pairs(
    offsets: NDArray[np.int64],
    answers: NDArray[np.int32],
    queries: NDArray[np.int64],
    without: NDArray[np.int64] | None,
) -> NDArray[np.int64]: ...
