from collections.abc import Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from torchkg_data.tfrecord._framing import Window

@final
class Decoder:
    def __new__(cls, features: Iterable[tuple[Any, ...]] | None) -> Decoder: ...
    def decode(
        self, source: Window | tuple[int, int, int], offsets: NDArray[np.int64], threads: int
    ) -> dict[str, Any]: ...
