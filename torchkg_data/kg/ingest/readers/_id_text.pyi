import numpy as np
from numpy.typing import NDArray

def parse_triples(text: bytes) -> tuple[NDArray[np.int32], int]: ...
def parse_map(
    text: bytes, separator: int, label_first: bool, quoted: bool, mixed: bool
) -> tuple[tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.uint8]], int]: ...
