from collections.abc import Callable, Iterable, Sequence
from typing import Any, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from torchkg_data.tfrecord._framing import Window
from torchkg_data.tfrecord.reading._messages import Messages
from torchkg_data.tfrecord.reading._numbering import Numbering
from torchkg_data.tfrecord.reading._strings import Strings
from torchkg_data.tfrecord.reading.fetching import FileRange

@final
class Decoder:
    def __new__(
        cls,
        features: Iterable[tuple[Any, ...]] | None,
        converters: Sequence[Numbering | Callable[[Strings], Any]] = ...,
    ) -> Decoder: ...
    def prepare(
        self,
        source: Window | FileRange | Messages,
        offsets: NDArray[np.int64] | None,
        threads: int,
    ) -> Decoding: ...
    def prepare_lists(
        self,
        source: Window | FileRange | Messages,
        offsets: NDArray[np.int64] | None,
        threads: int,
        context: Decoder,
        examples: Decoder,
        size: int,
    ) -> Decoding: ...

@type_check_only
class Decoding:
    def start(self) -> None: ...
    def wait(self) -> None: ...
    def cuts(self) -> list[tuple[int, int]]: ...
    @property
    def list_size(self) -> int | None: ...
    def longest_list(self) -> int: ...
    def parts(self) -> tuple[NDArray[np.int64], Decoding, Decoding]: ...
    def messages(self) -> Messages: ...
    def batch(self, first: int = ..., end: int = ...) -> dict[str, Any]: ...
