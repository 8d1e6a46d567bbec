import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.triples import Triples

def mark_shared(
    triples: Triples,
    times: NDArray[np.int64] | None,
    others: Triples,
    other_times: NDArray[np.int64] | None,
    marks: NDArray[np.uint8],
    threads: int,
) -> None: ...
