"""Checks arguments, so that each kind of mistake has one message."""

import numbers
import operator
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def integer(name: str, value: Any, minimum: int = 0, maximum: int = 2**31 - 1) -> int:
    """Return a plain int within the bounds. NumPy's integers pass, but bools and floats do not."""
    try:
        if isinstance(value, (bool, np.bool_)):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {number}")
    if number > maximum:
        raise ValueError(f"{name} must be at most {maximum}, not {number}")
    return number


def number(name: str, value: Any, minimum: float, maximum: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not minimum <= float(value) <= maximum:
        raise ValueError(f"{name} must be from {minimum} to {maximum}, not {value}")
    return float(value)


def seed_value(value: Any) -> int:
    """Accept a signed or an unsigned 64-bit integer, and return it as unsigned."""
    return integer("seed", value, -(2**63), 2**64 - 1) % 2**64


def flag(name: str, value: Any) -> bool:
    """Return a bool. 0 and 1 pass, but text does not, because "False" would be true."""
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    if value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: T, choices: Collection[T]) -> T:
    """Return the choice that equals `value`. A NumPy string would make a checkpoint unloadable."""
    for own in choices:
        if not getattr(value, "ndim", 0) and own == value:  # An array equals no choice.
            return own
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r:.80}")


def is_missing(value: Any) -> bool:
    """Say whether a value is None, or one of the values that pandas puts in an empty cell."""
    is_nan = isinstance(value, (float, np.floating)) and value != value
    return value is None or bool(is_nan) or type(value).__name__ == "NAType"


def as_list(values: Any) -> Any:
    """Return a list, in which the values of an array or a tensor are plain Python objects."""
    return values.tolist() if hasattr(values, "tolist") else list(values)
