from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.index.adjacency import MessageGraph

_Ids = NDArray[np.int64]

@final
class SubgraphSampler:
    def sample(
        self,
        message_graph: MessageGraph,
        seeds: _Ids,
        fanouts: Sequence[int],
        key: tuple[int, int, int],
        hidden: _Ids | None,
        times: _Ids | None,
        whole_pairs: bool,
        threads: int,
        allocator: Callable[[int, np.dtype[Any]], NDArray[Any]],
    ) -> dict[str, _Ids]: ...
