"""The last stage: checks the ranges, asks the doubts, drops repeats, and reports what overlaps."""

from collections.abc import Sequence

import numpy as np

from torchkg_data.errors import DataError, advising, warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.index.answer_index import without_repeats
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest import doubts
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.merging import extended, merged
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.kg.triples import COLUMNS, RELATION, SPLITS, first_out_of_range


def finish(drafts: Sequence[Draft], work: Workspace, start: GraphData | None) -> GraphData:
    """Make one graph. The drafts after the first hold false triples, and all go on from `start`."""
    first = drafts[0]
    if start is None:
        _require_training_triples(first)
    elif not first.tables:
        return start
    for draft in drafts:
        check_ranges(draft)
    doubts.review(first, work)
    graph, added = first.graph, None
    for false in (draft for draft in drafts[1:] if draft.tables):
        with advising(*false.contents.advice):
            graph = merged(graph, false.graph, false.tables[0].table.name)
    if start is not None:
        graph, added = extended(start, graph, first.tables[0].table.name)
    graph = work.without_repeats(graph)
    _report_contradictions(graph, work, added)
    _report_leaks(graph, work, added)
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


def _report_contradictions(graph: GraphData, work: Workspace, added: Facts | None) -> None:
    false = list(graph.negatives.values())
    if both := _distinct([work.shared_facts(graph, split, false) for split in SPLITS], added):
        warn(
            f"the triple {_least(graph, both)} is marked as true in one row, and as false in "
            f"another ({len(both):,} in all). It is in the graph, and in its negatives"
        )


def _report_leaks(graph: GraphData, work: Workspace, added: Facts | None) -> None:
    held_out = [graph.facts("valid"), graph.facts("test")]
    if both := _distinct([work.shared_facts(graph, "train", held_out)], added):
        warn(
            f"the triple {_least(graph, both)} is both in train and held out ({len(both):,} in "
            "all), so the held-out scores will be too high"
        )


def _distinct(parts: list[Facts], added: Facts | None) -> Facts | None:
    """Join some facts. If rows were `added` to a graph, its older facts have been reported."""
    if not any(parts):
        return None
    facts = without_repeats(concatenated(parts), progress=False)
    return facts if added is None else facts.take(are_among(facts, added))


def _least(graph: GraphData, facts: Facts) -> str:
    """Show the triple with the least ids, which does not depend on the workspace."""
    triples = facts.triples
    for column in range(3):
        triples = triples[triples[:, column] == np.min(triples[:, column])]
    return graph.describe(triples[0])
