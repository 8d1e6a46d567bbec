from typing import final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

@final
class Batch:
    def __new__(
        cls,
        positives: NDArray[np.int64],
        negatives: NDArray[np.int64],
        is_true: NDArray[np.uint8],
        log_q: _Floats,
        weights: _Floats | None,
        chunk_size: int,
        predicts_head: bool,
    ) -> Batch: ...

@final
class FusedStep:
    def __new__(
        cls,
        model: str,
        entities: tuple[_Floats, _Floats],
        relations: tuple[_Floats, _Floats],
        prior: _Floats,
        regularisation: float,
        threads: int,
    ) -> FusedStep: ...
    def __call__(self, batch: Batch, entity_rate: float, relation_rate: float) -> float: ...

def softmax_loss(
    queries: _Floats,
    rows: _Floats,
    batch: Batch,
    scale: float,
    gradients: list[_Floats],
    threads: int,
) -> float: ...
def adagrad(
    weights: _Floats,
    sums: _Floats,
    parts: tuple[tuple[NDArray[np.int64], _Floats], ...],
    rate: float,
    threads: int,
) -> None: ...
def score_all(
    queries: _Floats, entities: _Floats, bias: _Floats, scores: _Floats, threads: int
) -> None: ...
