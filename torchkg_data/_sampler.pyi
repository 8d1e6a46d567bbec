from typing import Any, final, type_check_only

import numpy as np
from numpy.typing import NDArray

ORDERS: tuple[str, ...]

@final
class Arena: ...

@type_check_only
class Sampling:
    def start(self) -> None: ...
    def wait(self) -> None: ...
    def arrays(self) -> dict[str, Any]: ...
    def tensors(self) -> dict[str, Any]: ...

@final
class Sampler:
    def __init__(
        self,
        triples: NDArray[np.int32],
        entities: int,
        relations: int,
        *,
        entity_index: tuple[NDArray[np.uint32], ...] | None,
        relation_index: tuple[NDArray[np.uint32], ...] | None,
        head_limits: NDArray[np.int32] | None,
        weighted: dict[int, Any],
        shared_line: Any,
        chunk_size: int,
        neg_ent: int,
        neg_rel: int,
        seed: int,
        order: str,
        grouped: bool,
    ) -> None: ...
    def prepare(
        self,
        epoch: int,
        first: int,
        rows: int,
        mode: str,
        threads: int,
        chosen: NDArray[np.uint32] | None = None,
    ) -> Sampling: ...
