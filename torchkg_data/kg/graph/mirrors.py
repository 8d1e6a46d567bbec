"""Finds the relations under which a graph stores its edges both ways.

A fact's mirror is its reverse, at the same time, under a symmetric relation or under the relation
that is stored as its inverse. The judgement rests on a fixed sample of each relation's facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated, pair_ids, parts_of
from torchkg_data.kg.index.answer_index import distinct_facts
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.inverses import has_inverses, names_inverses
from torchkg_data.kg.triples import HEAD, RELATION, SPLITS, TAIL, Triples, counts_of
from torchkg_data.loading._order import shuffled_rows

_SAMPLE = 512  # About this many facts of each relation are looked at.
_PROBES = 1024  # At most this many reshuffled facts measure one rate of chance.
_CROWD = 32  # The sample may meet this many reverses for each of its facts, on average.
_EVIDENCE = 12.0  # This log-likelihood ratio rules out chance in a single test.

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Mirrors:
    """The mirror of (h, `relations[i]`, t) is (t, `opposites[i]`, h). `relations` ascends."""

    relations: Int64s
    opposites: Int64s

    def __len__(self) -> int:
        return len(self.relations)

    def take(self, marks: NDArray[np.bool_]) -> "Mirrors":
        return Mirrors(self.relations[marks], self.opposites[marks])

    def of(self, facts: Facts) -> tuple[Facts, Int64s, Int64s]:
        """Return the facts' mirrors, and for each its row in `facts` and its entry here."""
        rows, entries = _matches(facts.triples[:, RELATION], self.relations)
        return _reverses(facts.take(rows), self.opposites[entries]), rows, entries

    def families(self, relations: Triples) -> tuple[Triples, NDArray[np.bool_]]:
        """Give relations that mirror one another one id. Also mark those that have a mirror."""
        known, own = np.unique(self.relations, return_inverse=True)
        if not len(known):
            return relations, np.zeros(len(relations), bool)
        least, other = known.copy(), known.searchsorted(self.opposites)
        while (least[own] != least[other]).any():
            np.minimum.at(least, own, least[other])
        places = np.minimum(known.searchsorted(relations), len(known) - 1)
        has_mirror = known[places] == relations
        return np.where(has_mirror, least[places], relations), has_mirror


def mirrors_of(data: GraphData, facts: Facts | None = None) -> Mirrors:
    """Judge by `facts`, or by all splits, whose verdict stays when triples are held out."""
    expected = has_inverses(data) or names_inverses(data.relations)
    splits = [data.facts(name) for name in SPLITS] if facts is None else [facts]
    return find_mirrors(splits, len(data.relations), expected=expected)


def find_mirrors(splits: Sequence[Facts], relations: int, *, expected: bool = False) -> Mirrors:
    """Pair two relations, or one with itself, if most facts of each are reversed under the other.

    The graph has no mirrors if chance explains all such pairs, unless mirrors are `expected`.
    """
    splits = [facts.without_extra() for facts in splits if facts]
    sample, met = _sample_and_its_reverses(splits, relations)
    own = sample.triples[:, RELATION].astype(np.int64)
    keys, hits = np.unique(met, return_counts=True)
    first = own.searchsorted(keys >> 32)
    sizes = own.searchsorted(keys >> 32, "right") - first
    is_common = _both_ways(keys, 2 * hits > sizes)
    keys, hits, first, sizes = (values[is_common] for values in (keys, hits, first, sizes))
    found = Mirrors(keys >> 32, keys & 0xFFFFFFFF)
    if not found:
        return found
    # Dense relations have reverses by chance. A mirror closes over half the gap from there to all.
    shares, chances = hits / sizes, _chances(splits, sample, found, first, sizes)
    is_whole = _both_ways(keys, hits == sizes)
    is_likely = is_whole | _both_ways(keys, 2 * shares > 1 + chances)
    # Reshuffling cannot change a star or a single fact, so these go by the whole graph's density.
    density = _density(splits, sample)
    chances = np.where(is_whole, np.minimum(chances, density), chances)
    is_symmetric = found.relations == found.opposites
    evidence = _evidence(shares, chances) * sizes / (1 + is_symmetric)
    needed = _EVIDENCE + np.log(len(np.unique(own))) * (2 - is_symmetric)
    is_sure = (is_likely & _both_ways(keys, evidence > needed)).any()
    # Relations that are too small to tell alone may together make up most of the graph.
    share = np.isin(own, found.relations[is_whole]).mean()
    if 2 * share > 1 + density:
        is_sure |= _evidence(share, density) * len(own) / 2 > _EVIDENCE / (1 + (share == 1))
    return found.take(is_likely & (is_sure or expected))


def are_in(facts: Facts, splits: Sequence[Facts]) -> NDArray[np.bool_]:
    found = np.zeros(len(facts), bool)
    for part in parts_of(splits, len(facts)):
        found |= are_among(facts, part)
    return found


def has_reverses(facts: Facts, others: Facts) -> bool:
    """Tell whether any of the `others` reverses one of the facts, under whatever relation."""
    return bool(_joining(_reverses(facts, 0), [others]))


def _sample_and_its_reverses(splits: list[Facts], relations: int) -> tuple[Facts, Int64s]:
    """Return facts in the order of their relations, and r << 32 | s for each reverse under s."""
    sample = _sample(splits, relations)
    wanted = _reverses(sample, 0)
    joining = _joining(wanted, splits)
    both = concatenated([wanted, joining])
    pairs = pair_ids(both.triples[:, HEAD], both.triples[:, TAIL])[0]
    pairs = pairs if both.times is None else pair_ids(pairs, both.times)[0]
    asked, held = pairs[: len(sample)], pairs[len(sample) :]
    # A pair of entities with very many relations would meet each of them with every other.
    crowds = np.bincount(held, minlength=len(pairs))[asked]
    order = np.argsort(crowds, kind="stable")
    kept = np.sort(order[np.cumsum(crowds[order]) <= _CROWD * len(sample)])
    sample, order = sample.take(kept), np.argsort(held)
    rows, places = _matches(asked[kept], held[order])
    own = sample.triples[rows, RELATION].astype(np.int64)
    return sample, own << 32 | joining.triples[order[places], RELATION]


def _sample(splits: list[Facts], relations: int) -> Facts:
    """Pick distinct facts of each relation. A loop is its own reverse, so it shows nothing."""
    bounds = None
    if _SAMPLE < sum(map(len, splits)) >= relations:
        counts = sum(counts_of(facts.triples[:, RELATION], relations) for facts in splits)
        bounds = ((2**32 - 1) * (_SAMPLE / np.maximum(counts, _SAMPLE))).astype(np.uint32)
    picked, start = [], 0
    for part in parts_of(splits):
        if bounds is not None:  # Multiples of the golden ratio fall evenly on any pattern of rows.
            draws = np.arange(start, start := start + len(part)).astype(np.uint32)
            draws *= np.uint32(0x9E3779B9)
            part = part.take(draws <= bounds.take(part.triples[:, RELATION]))
        picked.append(part.take(part.triples[:, HEAD] != part.triples[:, TAIL]))
    sample = distinct_facts(picked)
    return sample.take(np.argsort(sample.triples[:, RELATION], kind="stable"))


def _joining(wanted: Facts, splits: list[Facts]) -> Facts:
    """Return the facts that equal any of `wanted` but for the relation, which is 0 there."""
    found = []
    for part in parts_of(splits, len(wanted)):
        ends = part.triples.copy()
        ends[:, RELATION] = 0
        found.append(part.take(are_among(Facts(ends, part.times), wanted)))
    return distinct_facts(found)


def _chances(
    splits: list[Facts], sample: Facts, found: Mirrors, first: Int64s, sizes: Int64s
) -> Floats:
    """Measure how often a fact still has a reverse once it gets another head of its relation."""
    counts = np.minimum(4 * sizes, _PROBES)
    entries = np.repeat(np.arange(len(found)), counts)
    rows, others = (first[entries] + _draws(n, len(entries)) % sizes[entries] for n in (0, 1))
    probes = _reverses(sample.take(rows), found.opposites[entries])
    probes.triples[:, TAIL] = sample.triples[others, HEAD]
    is_valid = probes.triples[:, HEAD] != probes.triples[:, TAIL]
    hits = np.bincount(entries, are_in(probes, splits) & is_valid)
    return np.asarray((hits + 1) / (np.bincount(entries, is_valid) + 1))


def _density(splits: list[Facts], sample: Facts) -> float:
    """Measure how often one fact's tail leads to another fact's head, under any relation."""
    rows, others = (_draws(n, _PROBES) % len(sample) for n in (0, 1))
    probes = _reverses(sample.take(rows), 0)
    probes.triples[:, TAIL] = sample.triples[others, HEAD]
    probes = probes.take(probes.triples[:, HEAD] != probes.triples[:, TAIL])
    joining = _joining(probes, splits)
    joining.triples[:, RELATION] = 0
    return (int(are_among(probes, joining).sum()) + 1) / (len(probes) + 1)


def _evidence(share: Any, chance: Any) -> Any:
    """Return the G-test's log-likelihood ratio for each fact, if `share` of them have a reverse."""
    chance = np.minimum(chance, 1 - 1e-9)

    def divergence(rate: Any) -> Any:
        rate = np.clip(rate, 1e-12, 1 - 1e-12)
        return rate * np.log(rate / chance) + (1 - rate) * np.log((1 - rate) / (1 - chance))

    absent = (1 - chance) / chance  # So many triples are absent for each fact.
    return divergence(share) + absent * divergence((1 - share) / absent)


def _both_ways(keys: Int64s, marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Keep the mark of r << 32 | s only if s << 32 | r is marked too."""
    return marks & np.isin((keys & 0xFFFFFFFF) << 32 | keys >> 32, keys[marks])


def _reverses(facts: Facts, relations: Any) -> Facts:
    triples = facts.triples[:, ::-1].copy()
    triples[:, RELATION] = relations
    return Facts(triples, facts.times)


def _matches(values: NDArray[Any], ascending: NDArray[Any]) -> tuple[Int64s, Int64s]:
    """Return every i and j for which `values[i]` equals `ascending[j]`."""
    starts = ascending.searchsorted(values)
    counts = ascending.searchsorted(values, "right") - starts
    rows = np.repeat(np.arange(len(values)), counts)
    return rows, np.arange(len(rows)) + (starts + counts - np.cumsum(counts))[rows]


def _draws(stream: int, count: int) -> Int64s:
    """Return random integers that no version of NumPy changes."""
    return shuffled_rows(0, stream, 2**32 - 1, 0, count)
