"""Holds out triples, and adds reciprocal relations."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._arguments import integer, number
from torchkg_data.kg.files.parts import Parts
from torchkg_data.kg.labels import Labels
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, Triples
from torchkg_data.loading._order import shuffled_rows


def split(parts: Parts, asked: dict[str, Any], seed: int) -> Parts:
    train = parts.splits["train"]
    counts = {name: _count(name, share, len(train)) for name, share in asked.items()}
    for name, count in counts.items():
        if count and len(parts.splits[name]):
            raise ValueError(f"the graph has {name} triples already: pass {name}=0 to keep them")
    order = shuffled_rows(seed, 0, len(train), 0, len(train))
    # Relations count as further entities here: each needs one triple that stays.
    ids = train[order].astype(np.int64)
    ids[:, RELATION] += len(parts.entities)
    needed, wanted = _first_uses(ids), sum(counts.values())
    if len(train) - needed.sum() < wanted:
        needed = min(needed, _thrifty_cover(ids), key=np.count_nonzero)
    spare = order[~needed][::-1]
    if len(spare) < wanted:
        raise ValueError(
            f"{wanted:,} triples cannot be held out while every entity and relation stays in "
            f"train. This graph can give {len(spare):,} of its {len(train):,}: a share of "
            f"{len(spare) * 10_000 // len(train) / 10_000} for valid and test together"
        )
    splits, at = dict(parts.splits), 0
    for name, count in counts.items():
        if count:
            splits[name] = train[np.sort(spare[at : at + count])]
        at += count
    splits["train"] = np.delete(train, spare[:wanted], 0)
    return parts._replace(splits=splits)


def _count(name: str, share: Any, rows: int) -> int:
    if isinstance(share, numbers.Integral):
        return integer(name, share, 0, 2**62)
    return max(round(number(name, share, 0, 1) * rows), int(share > 0))


def _first_uses(ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    first = np.full(ids.max() + 1, len(ids))
    for column in ids.T:
        np.minimum.at(first, column, np.arange(len(ids)))
    needed = np.zeros(len(ids) + 1, bool)
    needed[first] = True
    return needed[:-1]


def _thrifty_cover(ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Slower, and smaller: rare ids first, and triples that bring several before those with one."""
    rarity = np.bincount(ids.ravel())[ids[:, ::2]].min(1)
    order = np.argsort(rarity, kind="stable")
    uses, needed = [0] * (int(ids.max()) + 1), np.zeros(len(ids), bool)
    rows = [(row, {*own}) for row, own in zip(order.tolist(), ids[order].tolist(), strict=True)]
    for gain in (2, 1):
        for row, own in rows:
            if sum(not uses[id] for id in own) >= gain:
                needed[row] = True
                for id in own:
                    uses[id] += 1
    for row, own in rows:
        if needed[row] and all(uses[id] > 1 for id in own):
            needed[row] = False
            for id in own:
                uses[id] -= 1
    return needed


def names_inverses(relations: Labels) -> bool:
    """Whether the labels are those of `with_inverses`, which is all that an export keeps of it."""
    labels = set(relations) if relations._arrays is not None else set()
    inverses = sum(
        label.rstrip("_").removesuffix("_inverse") in labels
        for label in labels
        if "_inverse" in label
    )
    return 0 < len(labels) <= 2 * inverses


def inverses_of(triples: Triples, relations: int) -> Triples:
    inverses: Triples = triples[:, [TAIL, RELATION, HEAD]]
    inverses[:, RELATION] += relations
    return inverses


def ends_with_inverses(parts: Parts) -> bool:
    """Whether train is as `with_inverses` leaves it, which a folder of ids keeps no other way."""
    train, (count, odd) = parts.splits["train"], divmod(len(parts.relations), 2)
    first, second = train[: len(train) // 2], train[len(train) // 2 :]
    return not odd and all(
        np.array_equal(inverses_of(first[:rows], count), second[:rows]) for rows in (1, None)
    )


def with_inverses(parts: Parts) -> Parts:
    train, count = parts.splits["train"], len(parts.relations)
    integer("twice the number of relations", 2 * count)
    inverses = inverses_of(train, count)
    relations = Labels(2 * count)
    if parts.relations._arrays is not None:
        labels, suffix = list(parts.relations), "_inverse"
        while not {label + suffix for label in labels}.isdisjoint(labels):
            suffix += "_"
        relations = Labels._from_list(labels + [label + suffix for label in labels])
    both = np.ascontiguousarray(np.concatenate([train, inverses]))
    return Parts({**parts.splits, "train": both}, parts.entities, relations)
