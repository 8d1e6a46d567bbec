from collections.abc import Callable
from typing import Any, final, type_check_only

import numpy as np
from numpy.typing import NDArray

STRATEGIES: tuple[str, ...]
LAYOUTS: tuple[str, ...]

class BatchTooLarge(MemoryError, ValueError): ...

@type_check_only
class Sampling:
    def start(self) -> None: ...
    def wait(self) -> None: ...
    def arrays(self) -> dict[str, Any]: ...
    def tensors(self) -> dict[str, Any]: ...

@final
class Run:
    def __new__(cls, jobs: list[tuple[Any, Sampling]], threads: int) -> Run: ...
    @property
    def jobs(self) -> tuple[tuple[Any, Sampling], ...]: ...
    def start(self) -> None: ...
    def wait(self) -> None: ...

@final
class Sampler:
    def __new__(
        cls, arrays: dict[str, Any], *, strategy: str, layout: str, order: str, **settings: int
    ) -> Sampler: ...
    def prepare(
        self,
        epoch: int,
        first: int,
        rows: int,
        mode: str,
        threads: int,
        chosen: NDArray[np.uint32] | None = None,
        allocator: Callable[[int, np.dtype[Any]], NDArray[Any]] = ...,
        given: NDArray[np.int64] | None = None,
    ) -> Sampling: ...

def draw_listed(
    seed: int,
    epoch: int,
    lists: NDArray[np.int32],
    owners: NDArray[np.int64],
    rows: NDArray[np.int64],
    count: int,
) -> NDArray[np.int64]: ...
