"""Holds out training triples for validation and testing."""

import itertools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import integer, number
from torchkg_data._runtime.progress import ProgressBar
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, pair_ids
from torchkg_data.kg.graph._cover import greedy_cover
from torchkg_data.kg.graph.dates import by_value, times_of
from torchkg_data.kg.graph.given import as_array
from torchkg_data.kg.graph.mirrors import Mirrors, mirrors_of
from torchkg_data.kg.index.answer_index import mark_repeats
from torchkg_data.kg.triples import HEAD, RELATION, TAIL
from torchkg_data.loading._order import derived_seed, shuffled_rows

STAGES = 3
_ANEW = "call kg.merged() first, to split all facts anew"
_TOGETHER = {
    True: ", and each pair in one split",
    None: ", and all rows of a fact and of its mirror in one split",
    False: ", and all rows of a fact in one split",
}

Rows = NDArray[np.int64]
Groups = NDArray[np.int32]  # Rows with one number must be in one split.


@dataclass(frozen=True)
class SplitOptions:
    """The arguments of `KnowledgeGraph.split`, which documents them."""

    valid: float
    test: float
    seed: int
    by_time: bool
    at: Any
    relations: Any
    keep_pairs: bool | None


def split(data: GraphData, options: SplitOptions, bar: ProgressBar) -> GraphData:
    if options.by_time:
        times_of(data, "by='time'")
        if options.relations is not None or options.keep_pairs:
            raise ValueError(
                "by='time' holds out every fact after some time, so it cannot be combined with "
                "relations or keep_pairs"
            )
    held_out = _by_shares(data, options, bar) if options.at is None else _at(data, options.at)
    train, stays = data.facts(), np.ones(len(data.train), bool)
    for rows in held_out.values():
        stays[rows] = False
    parts = {name: train.take(np.sort(rows)) for name, rows in held_out.items()}
    bar.update()
    return data.with_facts(parts | {"train": train.take(stays)})


def _at(data: GraphData, at: Any) -> dict[str, Rows]:
    if isinstance(at, str) or np.ndim(at) != 1 or len(at) != 2 or at[0] is at[1] is None:
        raise ValueError(f"at must be (the first time of valid, that of test), not {at!r:.60}")
    if filled := [name for name in ("valid", "test") if len(data.splits[name])]:
        raise ValueError(f"the graph has {filled[0]} triples already: {_ANEW}")
    times, values = data.time_ids["train"], times_of(data, "at")
    firsts = {name: own for name, own in zip(("valid", "test"), at, strict=True) if own is not None}
    texts = np.array([str(as_array(own)[()]) for own in firsts.values()])
    cuts = [0, *by_value(data, "at", texts).positions.tolist(), len(values)]
    found = {}
    for name, (first, end) in zip(["train", *firsts], itertools.pairwise(cuts), strict=True):
        found[name] = np.flatnonzero((times >= first) & (times < end))
        if not len(found[name]):
            raise ValueError(
                f"at={tuple(at)} leaves {name} without facts. It takes ascending times as the file "
                f"has them, which run from {values[times.min()]} to {values[times.max()]}"
            )
    return {name: found[name] for name in firsts}


def _by_shares(data: GraphData, options: SplitOptions, bar: ProgressBar) -> dict[str, Rows]:
    may_leave, groups = _of_relations(data, options.relations), None
    # The rows of a fact and of its mirrors share their time, so a cut between times parts none.
    if not options.by_time and (not options.keep_pairs or options.relations is not None):
        groups = _groups(data.facts(), None if options.keep_pairs is False else mirrors_of(data))
    if groups is not None and options.relations is not None:
        may_leave = np.isin(groups, groups[may_leave], kind="table")
    if options.keep_pairs:
        groups = pair_ids(data.train[:, ::2].min(1), data.train[:, ::2].max(1))[0]
    shares = {"valid": options.valid, "test": options.test}
    counts = {name: _count(name, share, int(may_leave.sum())) for name, share in shares.items()}
    for name, count in counts.items():
        if count and len(data.splits[name]):
            problem = f"the graph has {name} triples already: pass {name}=0 to keep them"
            raise ValueError(f"{problem}, or {_ANEW}")
    counts = {name: count for name, count in counts.items() if count}
    if options.by_time:
        return _latest(data.time_ids["train"], counts)
    return _at_random(data, may_leave, groups, counts, options, bar)


def _groups(train: Facts, mirrors: Mirrors | None) -> Groups | None:
    """Give one number to all rows of a fact and of its mirrors. If each is alone, return None."""
    heads, relations, tails = train.triples.T
    if mirrors:
        relations, has_mirror = mirrors.families(relations)
        turned = has_mirror & (heads > tails)
        heads, tails = np.where(turned, tails, heads), np.where(turned, heads, tails)
    # Only rows with extra values can be several rows of one fact.
    elif not train.extra or not mark_repeats(train, progress=False).any():
        return None
    groups = pair_ids(pair_ids(heads, tails)[0], relations)[0]
    return groups if train.times is None else pair_ids(groups, train.times)[0]


def _of_relations(data: GraphData, relations: Any) -> NDArray[np.bool_]:
    """Mark the training triples of some relations, which are given by their labels or their ids."""
    if relations is None:
        return np.ones(len(data.train), bool)
    listed = [relations] if isinstance(relations, (str, numbers.Integral)) else list(relations)
    last = len(data.relations) - 1
    ids = [
        data.relations.id(one) if isinstance(one, str) else integer("a relation's id", one, 0, last)
        for one in listed
    ]
    if not (marked := np.isin(data.train[:, RELATION], ids)).any():
        raise ValueError(f"train has no triples of the relations {listed}")
    return marked


def _latest(times: Rows, counts: dict[str, int]) -> dict[str, Rows]:
    """Cut between two times, as near to each count as that allows. The latest facts go to test."""
    sizes = np.bincount(times)
    sizes = sizes[sizes > 0][::-1]
    if len(sizes) <= len(counts) or sum(counts.values()) >= len(times):
        raise ValueError(
            f"each split needs a time of its own, and train must keep some facts. The graph has "
            f"{len(times):,} facts at {len(sizes):,} times, and {sum(counts.values()):,} are wanted"
        )
    return _whole_groups(
        np.argsort(-times, kind="stable"), sizes[:-1], dict(reversed(counts.items()))
    )


def _at_random(
    data: GraphData,
    may_leave: NDArray[np.bool_],
    groups: Groups | None,
    counts: dict[str, int],
    options: SplitOptions,
    bar: ProgressBar,
) -> dict[str, Rows]:
    train, wanted = data.train, sum(counts.values())
    order = shuffled_rows(options.seed, 0, len(train), 0, len(train))
    if not may_leave.all():  # The triples that stay in any case are the first to be relied on.
        order = order[np.argsort(may_leave[order], kind="stable")]

    def spare_rows(needed: NDArray[np.bool_]) -> Rows:
        stays = needed | ~may_leave[order]
        if groups is not None:
            stays = np.isin(groups[order], groups[order[stays]], kind="table")
        return order[~stays][::-1]

    # Each entity and each relation needs one triple that stays, so they share one range of ids.
    ids = train[order].astype(np.int64)
    ids[:, RELATION] += len(data.entities)
    if sum(data.sizes) > 4 * ids.size:  # The tables of the cover are as long as its largest id.
        ids = np.unique(ids, return_inverse=True)[1].reshape(ids.shape)
    bar.update()
    if len(spare := spare_rows(_first_uses(ids))) < wanted:
        spare = max(spare, spare_rows(_greedy_cover(ids)), key=len)
    bar.update()
    if len(spare) < wanted or (
        groups is not None and np.count_nonzero(np.bincount(groups[spare])) < len(counts)
    ):
        total = int(may_leave.sum())
        kept = "" if groups is None else _TOGETHER[options.keep_pairs]
        advice = Advice("If the two directions are separate facts, pass {}", keep_pairs=False)
        raise DataError(
            f"{wanted:,} triples cannot be held out while every entity and relation stays in "
            f"train{kept}. This graph can give {len(spare):,} of its {total:,}: a share of "
            f"{len(spare) * 10_000 // total / 10_000} for valid and test together",
            *[advice] * (groups is not None and options.keep_pairs is None),
        )
    if groups is None:
        return dict(zip(counts, np.split(spare[:wanted], list(counts.values())[:-1]), strict=False))
    # Each group is as likely as any other, however many rows it has.
    count = int(groups.max()) + 1
    places = shuffled_rows(derived_seed(options.seed, 1), 0, count, 0, count)[groups[spare]]
    sizes = np.bincount(places)
    return _whole_groups(spare[np.argsort(places)], sizes[sizes > 0], counts)


def _whole_groups(rows: Rows, sizes: Rows, counts: dict[str, int]) -> dict[str, Rows]:
    """Deal out groups of rows in order, so that each split has some, and nearly its count."""
    ends, taken, found = np.cumsum([0, *sizes.tolist()]), 0, {}
    for later, (name, count) in zip(reversed(range(len(counts))), counts.items(), strict=True):
        choices = ends[taken + 1 : len(ends) - later]
        last = taken + 1 + int(np.abs(choices - ends[taken] - count).argmin())
        found[name], taken = rows[ends[taken] : ends[last]], last
    return found


def _count(name: str, share: Any, rows: int) -> int:
    if isinstance(share, numbers.Integral):
        return integer(name, share, 0, 2**62)
    return max(round(number(name, share, 0, 1) * rows), int(share > 0))


def _first_uses(ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the first triple in which each id occurs."""
    first = np.full(ids.max() + 1, len(ids), np.int64)
    for column in ids.T:
        np.minimum.at(first, column, np.arange(len(ids), dtype=np.int64))
    needed = np.zeros(len(ids) + 1, bool)
    needed[first] = True
    return needed[:-1]


def _greedy_cover(ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark fewer triples than `_first_uses` does, by trying the triples with rare ids first."""
    uses = np.bincount(ids.ravel())
    rarity = np.minimum(uses[ids[:, HEAD]], uses[ids[:, TAIL]])
    return greedy_cover(ids, np.argsort(rarity, kind="stable"))
