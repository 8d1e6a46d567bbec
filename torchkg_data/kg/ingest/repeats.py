"""Drops repeated training rows, and follows the option `repeats` where their values differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Extra, Facts, pair_ids
from torchkg_data.kg.index.answer_index import mark_repeats
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.kg.triples import in_parts

Ids = NDArray[np.int64]


def settled(graph: GraphData, draft: Draft, work: Workspace, are_old: Any = None) -> GraphData:
    """Return the graph with the training rows that stay.

    `are_old` marks the rows of a graph that grows, whose repeats have been settled before.
    """
    distinct, repeats = work.without_repeats(graph), draft.contents.options["repeats"]
    if not graph.extra["train"] or len(distinct.train) == len(graph.train):
        return distinct
    stays = work.join(np.ones(len(part), bool) for part in in_parts(graph.train))
    clashes, count = [], 0
    for rows, facts in _repeated_rows(work.sorted_facts(graph)):
        is_old = np.zeros(len(rows), bool) if are_old is None else are_old[rows]
        is_first, is_last = np.diff(facts, prepend=-1) > 0, np.diff(facts, append=-1) != 0
        if repeats == "first":
            stays[rows] = is_first | is_old
        elif repeats == "last":
            stays[rows] = is_last | is_old[is_last][facts]
        else:
            stays[rows] = is_new = _have_new_values(graph.extra["train"], rows, facts)
            if repeats is None and len(own := np.flatnonzero(is_new & ~is_first & ~is_old)):
                at, count = own[rows[own].argmin()], count + len(own)
                clashes.append((int(rows[at]), int(rows[is_first][facts[at]])))
    if clashes:
        raise _refusal(graph, draft, *min(clashes), count)
    train = work.divided(graph.facts(), stays)[0]
    duplicates = graph.duplicates + len(graph.train) - len(train)
    return graph.with_facts({"train": train}, duplicates=duplicates)


def are_new(facts: Facts) -> NDArray[np.bool_]:
    """Mark the rows that `repeats="keep"` keeps: each differs from all earlier rows."""
    is_new = mark_repeats(facts, progress=False) == 0 if facts else np.ones(0, bool)
    if is_new.all() or not facts.extra:
        return is_new
    heads, relations, tails = facts.keyed().T
    numbers = pair_ids(pair_ids(heads, relations)[0], tails)[0].astype(np.int64)
    rows = np.flatnonzero(np.isin(numbers, numbers[~is_new]))
    is_new[rows] = _have_new_values(facts.extra, rows, numbers[rows])
    return is_new


def _repeated_rows(parts: Iterator[list[NDArray[Any]]]) -> Iterator[tuple[Ids, Ids]]:
    """Yield the rows of the facts that have several, and a number from 0 for each row's fact."""

    def repeated(rows: NDArray[Any], starts: NDArray[np.bool_]) -> Iterator[tuple[Ids, Ids]]:
        if (own := ~starts | ~np.append(starts[1:], True)).any():
            yield rows[own].astype(np.int64), np.cumsum(starts[own]) - 1

    rest: list[NDArray[Any]] = []  # The last fact of a part may go on in the next.
    for part in parts:
        *fact, rows = map(np.concatenate, zip(rest, part, strict=True)) if rest else part
        starts = np.append(True, np.logical_or.reduce([ids[1:] != ids[:-1] for ids in fact]))
        last = np.flatnonzero(starts)[-1]
        yield from repeated(rows[:last], starts[:last])
        rest = [ids[last:] for ids in (*fact, rows)]
    yield from repeated(rest[-1], np.arange(len(rest[-1])) == 0)


def _have_new_values(extra: Extra, rows: Ids, facts: Ids) -> NDArray[np.bool_]:
    """Mark each row whose extra values no earlier row of its fact has."""
    keys = np.stack([*(_codes(values, rows) for values in extra.values()), facts])
    order, is_new = np.lexsort(keys), np.ones(len(rows), bool)
    is_new[order[1:]] = np.diff(keys[:, order]).any(0)
    return is_new


def _codes(values: Any, rows: Ids) -> Ids:
    """Return equal numbers for equal values. Arrow's own `take` would join a mapped column."""
    import pyarrow as pa

    order, chunks = np.argsort(rows), getattr(values, "chunks", [values])
    starts = np.cumsum([0, *map(len, chunks)])
    cuts = np.split(rows[order], rows[order].searchsorted(starts[1:-1]))
    found = pa.concat_arrays(
        [c.take(cut - at) for c, cut, at in zip(chunks, cuts, starts, strict=False)]
    )
    if pa.types.is_nested(found.type) or pa.types.is_null(found.type):
        found = any_as_text(found)
    codes = np.empty(len(rows), np.int64)
    codes[order] = found.dictionary_encode(null_encoding="encode").indices
    return codes


def _refusal(graph: GraphData, draft: Draft, row: int, first: int, count: int) -> DataError:
    pair = np.array([first, row])
    name, values = next(
        item for item in graph.extra["train"].items() if np.ptp(_codes(item[1], pair))
    )
    both = " and ".join(f"{values[at].as_py()!r:.40}" for at in (first, row))
    return DataError(
        f"{draft.last_place_of(graph, graph.facts().without_extra().take(pair[1:]))}: the fact "
        f"{graph.describe(graph.train[row])} has several rows, which differ in the column "
        f"{name!r} ({both}). With one row for each fact, {count:,} would be lost",
        Advice("To keep them all, pass {}", repeats="keep"),
        Advice("To keep the first row of each fact, pass {}", repeats="first"),
        Advice("To keep the last, pass {}", repeats="last"),
    )
