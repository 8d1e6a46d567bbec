"""Takes each step from one of several datasets, in fixed shares."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import as_list, integer, number
from torchkg_data.errors import DataError
from torchkg_data.loading._order import derived_seed
from torchkg_data.loading.dataset import MAX_ROWS, BatchDataset
from torchkg_data.loading.plan import BatchKey, Plan
from torchkg_data.loading.prefetching import Prefetcher


class _Fork(NamedTuple):
    """Of the first n steps that reach it, (n * share + phase) // whole go to `first`."""

    share: int
    whole: int
    phase: int
    first: "_Fork | int"  # A number is that of a source.
    second: "_Fork | int"


def _schedule(weights: Sequence[Fraction], seed: int) -> _Fork | int:
    """Build a Huffman tree of the sources. Each fork deals its steps by Bresenham's rule.

    A source is so never two steps from its share, and any step is found without the earlier ones.
    """
    scale = math.lcm(*(weight.denominator for weight in weights))
    heap: list[Any] = [(int(w * scale), at, at) for at, w in enumerate(weights) if w]
    heapq.heapify(heap)
    while len(heap) > 1:
        (share, at, first), (rest, _, second) = heapq.heappop(heap), heapq.heappop(heap)
        phase = derived_seed(seed, len(heap)) * (share + rest) >> 64
        heapq.heappush(heap, (share + rest, at, _Fork(share, share + rest, phase, first, second)))
    root: _Fork | int = heap[0][2]
    return root


def mix(
    sources: Mapping[str, BatchDataset[Any]],
    weights: Mapping[str, float] | Sequence[float] | None = None,
    temperature: float | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> BatchDataset[dict[str, Any]]:
    """Return a dataset whose steps are the sources' batches, each with its name in `source`.

    Every rank takes the same source at a step. A source goes through its own epochs from the first,
    and across the mixture's epochs it goes on where it stopped.

    Args:
        sources: Datasets of this package by name. Each keeps its own settings and its own seed.
        weights: Each source's share of the steps, as a dict or a list. They need not add up to 1.
            By default, a source's weight is its number of steps.
        temperature: Raise the default weights to the power 1 / temperature. A higher one gives the
            small sources more steps.
        steps: The steps of an epoch. The default is the sum of the sources' own.
        seed: Fixes where the sources' turns fall, and the generator of `map`.

    Examples:
        >>> class Rows(BatchDataset):
        ...     def make_batch(self, rows, rng):
        ...         return {"rows": rows}
        >>> both = mix({"news": Rows(4, 2), "web": Rows(100, 2)}, weights=[1, 3], steps=8)
        >>> [batch["source"] for batch in both].count("news")
        2
    """
    return Mixture(sources, weights, temperature, steps, seed)


class Mixture(BatchDataset[dict[str, Any]]):
    """The dataset that `mix` returns. A row of its plan is a whole step on one rank."""

    def __init__(
        self, sources: Any, weights: Any, temperature: float | None, steps: int | None, seed: int
    ) -> None:
        if not isinstance(sources, Mapping) or not sources:
            raise TypeError("sources must be a dict from each name to a dataset")
        for name, source in sources.items():
            if not isinstance(name, str) or not isinstance(source, BatchDataset):
                problem = f"{name!r} has a {type(source).__name__}"
                raise TypeError(
                    f"sources must map names to datasets of this package, but {problem}"
                )
        if weights is not None and temperature is not None:
            raise ValueError("give weights or temperature, not both")
        super().__init__(0, 1, seed=seed)
        self.sources, self._names = dict[str, BatchDataset[Any]](sources), list(sources)
        self._settings = {"seed": self.seed}
        self._declare(
            weights=None if weights is None else _checked_weights(weights, self._names),
            temperature=None
            if temperature is None
            else number("temperature", temperature, 1e-3, math.inf),
            steps=None if steps is None else integer("steps", steps, 1, MAX_ROWS),
        )
        self._dealt: tuple[Plan | None, _Fork | int, list[Any]] = (None, 0, [])
        self._plan()
        _refuse_other_ids(leaves_of(self))

    def _plan(self) -> Plan:
        plans = [source._checked_plan() for source in self.sources.values()]
        if len(places := {(plan.rank, plan.world_size) for plan in plans}) > 1:
            raise ValueError(f"the sources differ in their rank and world_size: {sorted(places)}")
        if empty := [name for name, plan in zip(self._names, plans, strict=True) if not plan.steps]:
            raise DataError(f"the source {empty[0]!r} has no rows")
        weights = self._settings["weights"] or [1] * len(plans)
        own = sum(plan.steps for plan, weight in zip(plans, weights, strict=True) if weight)
        size = (self._settings["steps"] or own) * plans[0].world_size
        threads = max(plan.threads for plan in plans)
        return plans[0]._replace(size=size, batch_size=1, drop_last=False, threads=threads)

    def _deal(self, plan: Plan) -> None:
        """Work out the schedule, and each source's plan, once for all the steps of a pass."""
        plans = [source._checked_plan() for source in self.sources.values()]
        weights = [Fraction(own.steps) for own in plans]
        if given := self._settings["weights"]:
            weights = [Fraction(str(weight)) for weight in given]
        elif (temperature := self._settings["temperature"]) not in (None, 1):
            # Rounding keeps the schedule the same on machines whose `pow` differs in the last bit.
            shares = (float(weight / max(weights)) ** (1 / temperature) for weight in weights)
            weights = [Fraction(f"{share:.9e}") for share in shares]
        # A worker cannot know which of a source's steps it will make next, so it prefetches none.
        threads = plan.threads if plan.stride == 1 else 1
        plans = [own._replace(threads=min(own.threads, threads)) for own in plans]
        parts = zip(self._names, self.sources.values(), plans, strict=True)
        self._dealt = plan, _schedule(weights, self.seed), [(*own, own[2].steps) for own in parts]

    def _turn(self, key: BatchKey) -> tuple[int, str, BatchDataset[Any], BatchKey]:
        """Return the source of a step, with its number and its name, and the key of its batch."""
        plan, epoch, step = key
        if self._dealt[0] != plan:
            self._deal(plan)
        _, turn, parts = self._dealt
        count = epoch * (plan.size // plan.world_size) + step
        while not isinstance(turn, int):
            share, whole, phase, first, second = turn
            before, rest = divmod(count * share + phase, whole)
            turn, count = (first, before) if rest + share >= whole else (second, count - before)
        name, source, own_plan, steps = parts[turn]
        return turn, name, source, BatchKey(own_plan, count // steps, count % steps)

    def _rows(self, key: BatchKey) -> NDArray[np.int64]:
        _, _, source, own = self._turn(key)
        return source._rows(own)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        turn, name, source, own = self._turn(key)
        batch = source._finished_batch(own, prefetcher.inner[turn])
        if not isinstance(batch, dict):
            raise TypeError(f"the batches of {name!r} must be dicts, not {type(batch).__name__}")
        if "source" in batch:
            if not isinstance(source, Mixture):
                raise ValueError(f"the batches of {name!r} have a key 'source' already. Rename it")
            name = f"{name}/{batch['source']}"
        batch["source"] = name
        return batch

    def _identity(self) -> dict[str, Any]:
        identity = {"dataset": "Mixture", "sources": self._names, **self._settings}
        for name, source in self.sources.items():
            identity |= {f"{name}: {key}": value for key, value in source._identity().items()}
        return identity

    def fingerprint(self) -> str:
        return "; ".join(source.fingerprint() for source in self.sources.values())

    def _runs_user_code(self) -> bool:
        return bool(self._transforms) or any(own._runs_user_code() for own in self.sources.values())

    def _variant(self, **changes: Any) -> "Mixture":
        other = super()._variant()
        other.sources = {name: own._variant(**changes) for name, own in self.sources.items()}
        other._dealt = (None, 0, [])
        return other

    def apart(self) -> Iterator[BatchDataset[Any]]:
        """Yield a mixture of each source alone, whose batches have its name and the transforms."""
        for name, source in self.sources.items():
            for part in source.apart() if isinstance(source, Mixture) else [source]:
                alone = Mixture({name: part}, None, None, None, self.seed)
                alone._transforms = self._transforms
                yield alone

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self._settings.items())
        return f"mix({self.sources!r}{settings})"


def leaves_of(dataset: BatchDataset[Any]) -> list[BatchDataset[Any]]:
    """List the datasets that make a mixture's batches. Any other dataset makes its own."""
    if not isinstance(dataset, Mixture):
        return [dataset]
    return [leaf for source in dataset.sources.values() for leaf in leaves_of(source)]


def _refuse_other_ids(leaves: list[BatchDataset[Any]]) -> None:
    known = dict[tuple[str, str], int]()
    for key, ids in (item for leaf in leaves for item in leaf._label_ids().items()):
        for label, id in ids.items():
            if (first := known.setdefault((key, label), id)) != id:
                raise DataError(
                    f"in {key!r}, the label {label!r} has the id {first} in one source and {id} in "
                    "another. Number the labels of all sources together, and share one collator"
                )


def _checked_weights(given: Any, names: list[str]) -> list[float]:
    listed = [given.get(name) for name in names] if isinstance(given, Mapping) else as_list(given)
    if len(given) != len(names) or None in listed:
        raise ValueError(f"weights must have one number for each of {names}, not {given!r}")
    weights = [number("a weight", weight, 0, 1e300) for weight in listed]
    if not any(weights):
        raise ValueError("every weight is 0")
    return weights
