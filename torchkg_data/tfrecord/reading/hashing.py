"""Puts strings into the buckets of `tf.strings.to_hash_bucket_fast`, by FarmHash."""

import contextlib
import ctypes
from collections.abc import Callable
from functools import cache

import torch

from torchkg_data._runtime.extras import require
from torchkg_data.tfrecord.reading._numbering import NATIVE_HASH, Buckets
from torchkg_data.tfrecord.reading._strings import Strings

# This is how C++ spells util::Fingerprint64(const char*, size_t) on Linux and macOS.
_SYMBOL = "_ZN4util13Fingerprint64EPKcm"


@cache
def fingerprint() -> Callable[[bytes], int]:
    """Return pyfarmhash's C++ function, or its Python wrapper if that function is not exported.

    pyfarmhash does not promise the symbol, which is used only for its speed. With the wrapper, the
    benchmark of hashed strings takes five to seven times as long.
    """
    farmhash = require("farmhash", "hash")
    found: Callable[[bytes], int] = farmhash.fingerprint64
    with contextlib.suppress(AttributeError):
        found = NATIVE_HASH((_SYMBOL, ctypes.CDLL(farmhash.__file__)))
    return found


def to_buckets(count: int) -> Buckets | Callable[[Strings], torch.Tensor]:
    if isinstance(function := fingerprint(), NATIVE_HASH):
        return Buckets(function, count)

    def in_python(strings: Strings) -> torch.Tensor:
        ids = [function(own) % count for own in strings.objects().ravel().tolist()]
        return torch.tensor(ids, dtype=torch.int64, device="cpu").reshape(strings.shape)

    return in_python
