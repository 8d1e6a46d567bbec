"""Joins the rows of a second graph to those of a first, whose ids the second goes on from."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.inverses import came_from_with_inverses, forward, has_inverses, inverted
from torchkg_data.kg.triples import RELATION, SPLITS


def merged(old: GraphData, new: GraphData, name: str) -> GraphData:
    """Put each split's new facts, true and false, after the old. `name` is for messages."""
    import pyarrow as pa

    old, new = _on_common_times(old, new, name)
    try:
        splits = {s: concatenated([old.facts(s), new.facts(s)]) for s in SPLITS if new.facts(s)}
        negatives = {
            split: concatenated([old.negatives[split], own]) if split in old.negatives else own
            for split, own in new.negatives.items()
        }
    except pa.ArrowException as error:
        raise DataError(f"{name}: the extra columns do not fit the graph's ({error})") from None
    return old.with_facts(
        splits,
        negatives=old.negatives | negatives,
        entities=new.entities,
        relations=new.relations,
        types=new.types,
        literals=old.literals if new.literals is None else new.literals + (old.literals or 0),
        documents={**(old.documents or {}), **(new.documents or {})} or None,
    )


def extended(old: GraphData, draft: Draft) -> tuple[GraphData, Facts, NDArray[np.bool_]]:
    """Add rows to a finished graph.

    Also return the facts that were added, true and false, and a mark on each old row of train.
    """
    new, name = draft.graph, draft.tables[0].table.name
    extra = max(map(len, new.extra.values()))
    has_columns = (old.times is not None, old.types is not None, len(old.extra["train"]))
    if (new.times is not None, new.types is not None, extra) != has_columns:
        raise ValueError("new rows must have just the times, types and extra columns of the graph")
    moved, new = _on_common_times(old, new, name)
    if not draft.contents.may_move_times:
        _refuse_moved_times(old.times, moved.times, name)
    in_step = has_inverses(old) and came_from_with_inverses(old)
    count = len(old.relations) // 2 if in_step else None
    if count:
        new = new.with_facts({"train": forward(new.facts(), count)})
    moved, new = _without_leaks(moved, new, draft, count)
    added = [*map(new.facts, SPLITS), *new.negatives.values()]
    if count:
        added.append(inverted(new.facts(), count))
    grown = (_with_inverses_in_step if count else merged)(moved, new, name)
    if count and new.facts():
        known = np.count_nonzero(old.train[:, RELATION] < count)
        are_old = np.tile(np.arange(len(grown.train) // 2) < known, 2)
    else:
        are_old = np.arange(len(grown.train)) < len(old.train)
    return grown, concatenated([facts.without_extra() for facts in added]), are_old


def _without_leaks(
    old: GraphData, new: GraphData, draft: Draft, inverses: int | None
) -> tuple[GraphData, GraphData]:
    """Refuse a new row that would put a fact both in train and in a held-out split, or drop it."""
    held_out = [own.facts(split).without_extra() for own in (old, new) for split in SPLITS[1:]]
    hidden = forward(concatenated(held_out), inverses) if inverses else concatenated(held_out)
    kept, dropped = {}, 0
    for split in SPLITS:
        facts = new.facts(split)
        if not (leaks := are_among(facts, hidden if split == "train" else old.facts())).any():
            continue
        if draft.contents.options["repeats"] not in ("first", "last"):
            fact = facts.take(np.flatnonzero(leaks)[:1])
            raise DataError(
                f"{draft.last_place_of(new, fact)}: the triple {new.describe(fact.triples[0])} "
                f"would be both in train and held out ({leaks.sum():,} in all)",
                Advice("To leave such facts in the split that has them, pass {}", repeats="first"),
            )
        kept[split], dropped = facts.take(~leaks), dropped + int(leaks.sum())
    return old.with_facts({}, duplicates=old.duplicates + dropped), new.with_facts(kept)


def _with_inverses_in_step(old: GraphData, new: GraphData, name: str) -> GraphData:
    """Merge forward facts so that the second half of train goes on mirroring the first."""
    if len(new.relations) > len(old.relations):
        raise ValueError(
            f"the new relation {new.relations.label(len(old.relations))!r} would change the ids of "
            "the inverse relations. Call extend before with_inverses"
        )
    if not new.facts():
        return merged(old, new, name)
    known, count = old.facts(), len(old.relations) // 2
    old = old.with_facts({"train": known.take(known.triples[:, RELATION] < count)})
    half = merged(old, new, name)
    return half.with_facts({"train": concatenated([half.facts(), inverted(half.facts(), count)])})


def _on_common_times(old: GraphData, new: GraphData, name: str) -> tuple[GraphData, GraphData]:
    """Return both graphs with the times of both."""
    if old.times is None or new.times is None:
        return old, new
    if old.times.dtype.kind != new.times.dtype.kind:
        problem = f"the time {new.times[0]} cannot be ordered beside the graph's {old.times[0]}"
        raise DataError(f"{name}: {problem}")
    times = np.union1d(old.times, new.times)

    def on_all_times(graph: GraphData, own: Any) -> GraphData:
        if own.dtype == times.dtype and len(own) == len(times):
            return graph
        ids = np.searchsorted(times, own.astype(times.dtype)).astype(np.int64)

        def moved(facts: Facts) -> Facts:
            return replace(facts, times=ids[facts.times])

        negatives = {split: moved(facts) for split, facts in graph.negatives.items()}
        splits = {split: moved(graph.facts(split)) for split in SPLITS}
        return graph.with_facts(splits, negatives=negatives, times=times)

    return on_all_times(old, old.times), on_all_times(new, new.times)


def _refuse_moved_times(before: Any, after: Any, name: str) -> None:
    if before is not None and len(moved := np.flatnonzero(before != after[: len(before)])):
        raise DataError(
            f"{name}: the new time {after[moved[0]]} comes before the graph's last time. Times "
            f"stay in order, so {len(before) - moved[0]:,} of them would get new ids, which a "
            "trained model does not know",
            Advice(
                "To let the old time i become np.searchsorted(new.times, old.times)[i], pass {}",
                move_times=True,
            ),
        )
