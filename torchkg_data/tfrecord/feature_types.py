"""Describes a feature: its dtype, its shape and how its strings become ids."""

import math
import reprlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data.vocabulary import Vocabulary, first_repeat, to_buffers

# A feature's kind is the number of its list in protobuf's Feature. KINDS gives each kind's dtype.
KINDS = ("none", "string", "float32", "int64")
NO_KIND, STRING, FLOAT32, INT64 = range(4)
DTYPES = KINDS[:0:-1]
MAX_FIXED_LENGTH = 2**26
_MAX_AXES = 32  # NumPy's iterators take no more.
_BUFFERS = (bytes, bytearray, memoryview)
_SHOWN_IF_SET = ("cut", "vocabulary", "hash_buckets")


def _shown(feature: Any) -> str:
    values = ((field.name, getattr(feature, field.name)) for field in fields(feature))
    shown = (f"{name}={own!r}" for name, own in values if own or name not in _SHOWN_IF_SET)
    return f"{type(feature).__name__}({', '.join(shown)})"


def _check_numbering(feature: Any) -> None:
    """Check `vocabulary` and `hash_buckets`, and give them their usual types."""
    labels, buckets = feature.vocabulary, feature.hash_buckets
    if labels is None and buckets is None:
        return
    if feature.dtype != "string":
        raise ValueError(f"vocabulary and hash_buckets are for strings, not for {feature.dtype}")
    if labels is None:
        vars(feature)["hash_buckets"] = integer("hash_buckets", buckets, 1, 2**63 - 1)
    elif buckets is not None:
        raise ValueError("give vocabulary or hash_buckets, but not both")
    elif (
        type(labels) is not Vocabulary or not to_buffers(labels) or first_repeat(labels) is not None
    ):
        if isinstance(labels, (list, tuple)):
            labels = [own.decode() if isinstance(own, bytes) else own for own in labels]
        vars(feature)["vocabulary"] = Vocabulary(labels)


@dataclass(frozen=True, repr=False)
class VarLenFeature:
    """A feature with any number of values. In a batch it is a `Ragged`.

    Args:
        dtype: "int64", "float32" or "string".
        vocabulary: Turns strings into int64 ids, as in `FixedLenFeature`.
        hash_buckets: Turns strings into int64 buckets, as in `FixedLenFeature`.
    """

    dtype: str
    _: KW_ONLY
    vocabulary: Any = None
    hash_buckets: int | None = None

    __repr__ = _shown

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", _dtype(self.dtype))
        _check_numbering(self)


@dataclass(frozen=True, repr=False)
class FixedLenFeature:
    """A feature whose values have one shape. In a batch it is [B, *shape].

    Args:
        shape: The shape of one record's values.
        dtype: "int64", "float32" or "string".
        default_value: Stands in for a missing feature. Give one value, or one for each position.
        pad: Pad a short list with the default, and cut a long list, instead of raising.
        cut: Do not warn when `pad` cuts a list.
        vocabulary: A `Vocabulary` or a list of labels, which turns strings into int64 ids. Any
            other string gets the id `len(vocabulary)`.
        hash_buckets: Turns strings into int64 ids below this number, as TensorFlow's
            `to_hash_bucket_fast` does. This needs `torchkg-data[hash]`.
    """

    shape: Any
    dtype: str
    default_value: Any = None
    _: KW_ONLY
    pad: bool = False
    cut: bool = False
    vocabulary: Any = None
    hash_buckets: int | None = None

    __repr__ = _shown

    def __post_init__(self) -> None:
        sizes = self.shape if isinstance(self.shape, Iterable) else [self.shape]
        shape = tuple(integer("a size in the shape", size) for size in sizes)
        integer("the number of axes", len(shape), 0, _MAX_AXES - 2)  # A batch adds up to two.
        integer("the number of values", math.prod(max(1, n) for n in shape), 0, MAX_FIXED_LENGTH)
        self.__dict__.update(shape=shape, dtype=_dtype(self.dtype), pad=flag("pad", self.pad))
        _check_numbering(self)
        if flag("cut", self.cut) and not self.pad:
            raise ValueError("cut=True needs pad=True")
        if self.default_value is None:
            if self.pad:
                raise ValueError("padding needs a default_value to pad with")
            return
        default = self.default_value
        if _is_too_deep(default):
            raise ValueError(f"default_value is nested too deeply for the shape {shape}")
        given = np.array(bytes(default) if isinstance(default, _BUFFERS) else default, object)
        values = tuple(_converted(value, self.dtype) for value in given.ravel())
        if given.ndim and len(values) != self.length:
            raise ValueError(f"default_value has {len(values)} values, but the shape is {shape}")
        self.__dict__["default_value"] = values if given.ndim else values[0]

    @property
    def length(self) -> int:
        """The number of values in one record."""
        return int(math.prod(self.shape))


Feature = FixedLenFeature | VarLenFeature


def _dtype(dtype: Any) -> str:
    """Return the name of a dtype, which may also be given as a torch or NumPy type."""
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    return choice("dtype", name, DTYPES)


def _is_too_deep(value: Any) -> bool:
    for _ in range(_MAX_AXES + 1):
        if not isinstance(value, (list, tuple)) or not value:
            return False
        value = value[0]
    return True


def _converted(value: Any, dtype: str) -> int | float | bytes:
    try:
        if dtype == "string":
            if isinstance(value, (str, int, float, np.integer, np.floating)):
                return str(value).encode()
            if isinstance(value, _BUFFERS):
                return bytes(value)
        elif dtype == "float32":
            with np.errstate(over="raise"):
                np.float32(float(value))
            return float(value)
        elif isinstance(value, str) or int(value) == value:
            return integer("it", int(value), -(2**63), 2**63 - 1)
    except (TypeError, ValueError, ArithmeticError):
        pass
    raise ValueError(f"the default_value {reprlib.repr(value)} cannot be stored as {dtype}")
