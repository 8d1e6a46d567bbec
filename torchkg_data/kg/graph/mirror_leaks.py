"""Tells which mirrors a graph's splits keep together, and refuses rows that would part them."""

from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg import inverses
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph.mirrors import Mirrors, are_in, find_mirrors, has_reverses, mirrors_of
from torchkg_data.kg.triples import HEAD, RELATION, SPLITS, TAIL

_ENOUGH = 20  # A relation that could leak fewer held-out facts is judged with all the others.
_ROWS = 1 << 18  # At most about this many rows of a split are looked at.

Splits = dict[str, Facts]


def mirrors_to_hide(data: GraphData) -> Mirrors:
    """Return the mirrors that a model will not see at test time. Inverses are not among them."""
    mirrors, [splits] = _as_judged(data.checked())
    return _kept_together(mirrors, splits)


def refuse_parted(old: GraphData, new: GraphData, split: str, whole_pairs: bool) -> None:
    """Refuse a new fact of `split` whose mirror, or whose pair of entities, is in another split."""
    others = [name for name in SPLITS if name != split and len(new.splits[name])]
    if not others or not (whole_pairs or _may_have_reverses(old, new, split, others)):
        return
    mirrors, [before, after] = _as_judged(old, new)
    if not whole_pairs and not (mirrors := _kept_together(mirrors, before)):
        return
    # The rows of a held-out split are few, so the search starts from those.
    for other in others:
        few, many = (other, split) if split == "train" else (split, other)
        if whole_pairs:
            facts, rows = after[few], np.arange(len(after[few]))
            asked, (was, now) = _pairs(facts), (_pairs(own[many]) for own in (before, after))
        else:
            facts = _without_loops(after[few])
            (asked, rows, _), was, now = mirrors.of(facts), before[many], after[many]
        is_old = are_in(facts, [before[few]])[rows] & are_in(asked, [was])
        if len(parted := np.flatnonzero(are_in(asked, [now]) & ~is_old)):
            triple, mirror = facts.triples[rows[parted[0]]], asked.triples[parted[0]]
            partner = "another of its pair" if whole_pairs else f"its mirror {new.describe(mirror)}"
            raise DataError(
                f"the new rows of {split} would leave {new.describe(triple)} in {few}, and "
                f"{partner} in {many} ({len(parted):,} in all), which leaks an answer",
                Advice(
                    "Add each such row to the split that has its mirror, as {} does for this one",
                    split=other,
                ),
                Advice("Or extend the graph before you split it"),
                Advice("If the two directions are separate facts, pass {}", keep_pairs=False),
            )


def _may_have_reverses(old: GraphData, new: GraphData, split: str, others: list[str]) -> bool:
    """Look only at the new rows, which is far quicker than finding the graph's mirrors."""
    if inverses.has_inverses(new):
        return True
    first = max(len(old.splits[split]) - (new.duplicates - old.duplicates), 0)
    added = Facts(new.splits[split][first:])
    return any(has_reverses(added, Facts(new.splits[other])) for other in others)


def _as_judged(*graphs: GraphData) -> tuple[Mirrors, list[Splits]]:
    """Return the last graph's mirrors and each graph's splits, without any added inverses."""
    splits = [{name: data.facts(name).without_extra() for name in SPLITS} for data in graphs]
    data, count = graphs[-1], len(graphs[-1].relations) // 2
    held_out = concatenated([splits[-1]["valid"], splits[-1]["test"]]).triples
    if not inverses.has_inverses(data) or (held_out[:, RELATION] >= count).any():
        return mirrors_of(data), splits
    for own in splits:
        own["train"] = own["train"].take(own["train"].triples[:, RELATION] < count)
    return find_mirrors(list(splits[-1].values()), count), splits


def _kept_together(mirrors: Mirrors, splits: Splits) -> Mirrors:
    """Drop the mirrors that train has for held-out facts over half as often as for its own."""
    held_out = concatenated([splits["valid"], splits["test"]])
    if not mirrors or not held_out:
        return mirrors
    # A relation and its inverse are counted together, so that both get one verdict.
    families = np.unique(mirrors.families(mirrors.relations)[0], return_inverse=True)[1]

    def counts(facts: Facts) -> tuple[Any, Any]:
        facts = _without_loops(facts.take(np.arange(0, len(facts), len(facts) // _ROWS + 1)))
        asked, _, entries = mirrors.of(facts)
        found, own = are_in(asked, [splits["train"]]), families[entries]
        return np.bincount(own, found, len(mirrors)), np.bincount(own, None, len(mirrors))

    (leaked, held), (mirrored, trained) = counts(held_out), counts(splits["train"])
    expected = held * mirrored / np.maximum(trained, 1)
    in_general = 2 * leaked.sum() > expected.sum()
    are_parted = np.where(expected >= _ENOUGH, 2 * leaked > expected, in_general)
    return mirrors.take(~are_parted[families])


def _without_loops(facts: Facts) -> Facts:
    return facts.take(facts.triples[:, HEAD] != facts.triples[:, TAIL])


def _pairs(facts: Facts) -> Facts:
    pairs = np.zeros_like(facts.triples)
    pairs[:, ::2] = np.sort(facts.triples[:, ::2])
    return Facts(pairs)
