"""Checks the ids, facts and names of splits that a user passes for a graph."""

import hashlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import choice
from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.triples import SPLITS, as_triples, check_range


def as_array(given: Any) -> NDArray[Any]:
    return given.numpy(force=True) if isinstance(given, torch.Tensor) else np.asarray(given)


def like(given: Any, found: NDArray[Any]) -> Any:
    """Return a tensor on the device of `given` if that is a tensor, and otherwise the array."""
    return torch.from_numpy(found).to(given.device) if isinstance(given, torch.Tensor) else found


def integers(name: str, given: Any) -> NDArray[Any]:
    ids = as_array(given)
    if ids.dtype.kind in "iu":
        return ids
    if ids.size:
        hint = ". A vocabulary's method ids looks labels up" * (ids.dtype.kind in "OSU")
        raise TypeError(f"{name} must hold integer ids, not {ids.dtype}{hint}")
    return ids.astype(np.int64)


def ids_below(name: str, given: Any, count: int) -> Int64s:
    """Convert an id or a list of ids to a contiguous array [N]."""
    ids = np.atleast_1d(integers(name, given))
    if ids.ndim != 1:
        raise ValueError(f"{name} must be one list of ids, but has the shape {list(ids.shape)}")
    if ids.size and (ids.min() < 0 or ids.max() >= count):
        at = int(np.argmax((ids < 0) | (ids >= count)))
        raise DataError(f"{name}[{at}]: the id {ids[at]} is out of range: ids run to {count - 1}")
    return np.ascontiguousarray(ids, np.int64)


def same_length(**lists: Int64s) -> list[Int64s]:
    """Repeat any single id, so that one relation or one time can serve every query."""
    lengths = {name: len(ids) for name, ids in lists.items()}
    if len(sizes := set(lengths.values()) - {1}) > 1:
        raise ValueError(f"the lists differ in length: {lengths}")
    size = min(sizes, default=1)
    return [ids if len(ids) == size else ids.repeat(size) for ids in lists.values()]


def split_names(name: str, given: Any) -> list[str] | None:
    """Return the splits that one name or a list of names stands for. Anything else gives None."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, (list, tuple, set)) or not all(isinstance(n, str) for n in names):
        return None
    return [choice(name, n, SPLITS) for n in (sorted(names) if isinstance(names, set) else names)]


def splits_named(given: Any) -> list[str]:
    if (names := split_names("splits", given)) is None:
        raise TypeError(f"splits must name splits, as ('train', 'valid') does, not {given!r:.60}")
    return names


def checked_split(data: GraphData, split: Any) -> str:
    name: str = choice("split", split, SPLITS)
    if not len(data.splits[name]):
        advice = ": hold some out with kg.split()" * (name != "train")
        raise ValueError(f"the graph's {name} split is empty{advice}")
    return name


def as_facts(data: GraphData, name: str, given: Any) -> Facts:
    """Check and copy ids [N, 3]. On a graph with times they are [N, 4]."""
    times = None
    if data.times is not None:
        rows = as_array([] if given is None else given)
        if rows.size and rows.shape[1:] != (4,):
            raise ValueError(
                f"the graph has times, so {name} must have the shape [N, 4]: head, relation, tail "
                "and a position in kg.times"
            )
        rows = integers(name, rows).reshape(-1, 4)
        if len(bad := np.flatnonzero((rows[:, 3] < 0) | (rows[:, 3] >= len(data.times)))):
            problem = f"the time id {rows[bad[0], 3]} is out of range"
            raise DataError(
                f"{name}, row {bad[0]}: {problem}: time ids run to {len(data.times) - 1}"
            )
        given, times = rows[:, :3], rows[:, 3].astype(np.int64)
    triples = as_triples(name, given, "kg.encode turns labels into ids")
    check_range(name, triples, *data.sizes)
    return Facts(np.array(triples, np.int32, order="C"), times)


def digest_of(facts: Facts) -> str:
    digest = hashlib.sha256(facts.triples.data)
    if facts.times is not None:
        digest.update(facts.times.data)
    return digest.hexdigest()[:16]
