"""Checks the names and numbers of a trial, so that its row in a log reads back unchanged."""

import enum
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

TORN_MARK = ",#torn"  # The next writer appends this to a line that a crash left unfinished.

Structure = tuple[str, ...]


def reads_as_number(text: str) -> bool:
    try:
        float(unicodedata.normalize("NFKC", text))
    except ValueError:
        return False
    return True


def checked_name(value: Any) -> str:
    name = value.name if isinstance(value, enum.Enum) else value
    if not isinstance(name, str):
        raise TypeError(f"a name must be text or an enum member, not {value!r}")
    if not set(name).isdisjoint(',;"') or not name.isprintable() or "\ufffd" in name:
        raise ValueError(f"the name {name!r} holds a separator, a quote or a control character")
    if not name or name != name.strip():
        raise ValueError(f"the name {name!r} is empty, or starts or ends with a space")
    if reads_as_number(name):
        raise ValueError(f"the name {name!r} reads as a number")
    return str(name)


def writable_name(value: Any) -> str:
    """Check a name for a new row. A log that exists may hold names that this function refuses."""
    name = checked_name(value)
    if (plain := unicodedata.normalize("NFKC", name))[0] in "=@+-" and plain not in ("+", "-"):
        raise ValueError(
            f"the name {name!r} would be a formula in a spreadsheet. Start it with another "
            f"character, as in {'_' + name!r}"
        )
    return name


def _is_list(values: Any) -> bool:
    """Say whether iterating gives the values in the caller's order. A DataFrame gives its names."""
    others = isinstance(values, (str, bytes, Mapping, set, frozenset)) or hasattr(values, "columns")
    return isinstance(values, Iterable) and not others


def checked_pairs(nodes: Iterable[Any], strategies: Iterable[Any]) -> Structure:
    """Return the checked names in turns: node, strategy, node, strategy and so on."""
    if not (_is_list(nodes) and _is_list(strategies)):
        raise TypeError("nodes and strategies must be lists of names")
    nodes, strategies = list(map(writable_name, nodes)), list(map(writable_name, strategies))
    if len(nodes) != len(strategies):
        raise ValueError(f"there are {len(nodes)} nodes but {len(strategies)} strategies")
    return tuple(name for pair in zip(nodes, strategies, strict=True) for name in pair)


def checked_structure(names: Iterable[Any]) -> Structure:
    if not _is_list(names) or not (structure := tuple(map(checked_name, names))):
        raise TypeError(f"a structure must be a list of names, not {names!r}")
    return structure


def checked_numbers(values: Iterable[Any]) -> tuple[float, ...]:
    if not _is_list(values):
        raise TypeError(f"parameters must be a list of numbers, not {values!r}")
    numbers = []
    for value in values:
        if isinstance(value, str) or not hasattr(value, "__float__") or np.ma.is_masked(value):
            raise TypeError(f"expected a number, not {value!r}")
        exact = value.item() if hasattr(value, "item") else value
        if isinstance(exact, int) and (exact.bit_length() > 1023 or float(exact) != exact):
            raise ValueError(f"the integer {value} would not read back exactly")
        if not math.isfinite(exact):
            raise ValueError(f"{value} is not finite")
        numbers.append(float(exact))
    return tuple(numbers)
