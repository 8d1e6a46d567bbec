"""The last stage: checks the ranges, asks the doubts, drops repeats, and reports what overlaps."""

from collections.abc import Sequence

import numpy as np

from torchkg_data.errors import Advice, DataError, advising, warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.index.answer_index import distinct_facts
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest import doubts
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.merging import extended, merged
from torchkg_data.kg.ingest.repeats import settled
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.kg.triples import COLUMNS, RELATION, SPLITS, first_out_of_range


def finish(drafts: Sequence[Draft], work: Workspace) -> GraphData:
    """Make one graph. The drafts after the first hold false triples."""
    first, start = drafts[0], drafts[0].contents.start
    if start is None:
        _require_training_triples(first)
    elif not first.tables:
        return start
    for draft in drafts:
        check_ranges(draft)
    doubts.review(first, work)
    graph, added, are_old = first.graph, None, None
    for false in (draft for draft in drafts[1:] if draft.tables):
        with advising(*false.contents.advice):
            graph = merged(graph, false.graph, false.tables[0].table.name)
    if start is not None:
        graph, added, are_old = extended(start, first)
    graph = settled(graph, first, work, are_old)
    _refuse_contradictions(graph, drafts, work, added)
    if start is None:
        _report_leaks(graph, work)
    return graph


def _require_training_triples(draft: Draft) -> None:
    if not len(draft.graph.train):
        cause = ": all are marked as false" * bool(len(draft.splits["train"]))
        place = draft.contents.tables["train"][0].top
        raise DataError(f"{place}: there are no training triples{cause}")


def check_ranges(draft: Draft) -> None:
    """Refuse an id that is negative, or that its map lacks. An id that a label has got is sound."""
    sizes, contents = draft.graph.sizes, draft.contents
    for table, _, triples, *_ in draft.tables if any(draft.were_ids) else ():
        if not (found := first_out_of_range(triples, *sizes)):
            continue
        (row, column), id = found, int(triples[found])
        kind = column == RELATION
        owner = contents.maps[kind] or contents.kept[kind]
        count = f"{owner.name if owner else 'a graph'} has {sizes[kind]:,} ids, counted from 0"
        fault = "is negative" if id < 0 else f"is out of range: {count}"
        problem = f"{table.place(row)}: the {COLUMNS[column]} id {id} {fault}"
        raise DataError(problem, *table.explain_range(triples, *sizes), *contents.advice)


def _refuse_contradictions(
    graph: GraphData, drafts: Sequence[Draft], work: Workspace, added: Facts | None
) -> None:
    """If rows were `added` to a graph, its older facts have been settled before."""
    if drafts[0].contents.options["repeats"] == "keep":
        return
    false = list(graph.negatives.values())
    both = distinct_facts([work.shared_facts(graph, split, false) for split in SPLITS])
    if both and added is not None:
        both = both.take(are_among(both, added))
    if not both:
        return
    fact = _least(both)
    draft = next((one for one in drafts[1:] if _denies(one, fact)), drafts[0])
    problem = (
        f"{draft.last_place_of(graph, fact)}: the triple {graph.describe(fact.triples[0])} is "
        f"marked as true in one row, and as false in another ({len(both):,} in all)"
    )
    keep = Advice("To have it both in the graph and in its negatives, pass {}", repeats="keep")
    # A graph that was exported with such a triple has to open as it was.
    if not ((folder := drafts[0].contents.folder) and folder.source.may_be_exported):
        raise DataError(problem, Advice("Remove the wrong row"), *draft.contents.advice, keep)
    warn(f"{problem}. It is in the graph, and in its negatives")


def _denies(draft: Draft, fact: Facts) -> bool:
    triple = Facts(fact.triples)
    return any(are_among(triple, Facts(one.triples))[0] for one in draft.tables)


def _report_leaks(graph: GraphData, work: Workspace) -> None:
    """Published splits have such triples, and a score on them is comparable only if they stay."""
    held_out = [graph.facts("valid"), graph.facts("test")]
    if both := distinct_facts([work.shared_facts(graph, "train", held_out)]):
        warn(
            f"the triple {graph.describe(_least(both).triples[0])} is both in train and held out "
            f"({len(both):,} in all), so the held-out scores will be too high"
        )


def _least(facts: Facts) -> Facts:
    """Return the fact with the least ids, which does not depend on the workspace."""
    times = [] if facts.times is None else [facts.times]
    return facts.take(np.lexsort([*times, *facts.triples.T[::-1]])[:1])
