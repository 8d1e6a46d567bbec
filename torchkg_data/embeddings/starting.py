"""Matches an earlier model to a graph, by label."""

import numpy as np

from torchkg_data.embeddings.tables import Tables
from torchkg_data.embeddings.training import Start
from torchkg_data.errors import DataError, warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, parts_of
from torchkg_data.kg.graph.mirrors import are_in
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.triples import Triples
from torchkg_data.vocabulary import Vocabulary, find_all, to_arrow


def matched(
    tables: Tables, old: GraphData, retired: Triples, new: GraphData
) -> tuple[Start, Triples]:
    """Match `tables`, which have learnt the train of `old`, and before that the `retired` triples.

    Also return all that they have learnt and that the train of `new` lacks, in the ids of `new`.
    """
    entities = _old_ids(old.entities, new.entities)
    relations = _old_ids(old.relations, new.relations)
    if entities.max() < 0:
        raise DataError(
            "start has none of the graph's entities. Its labels are like "
            f"{old.entities.label(0)!r}, and those of the graph are like {new.entities.label(0)!r}"
        )
    new_ids = _inverse(entities, len(old.entities)), _inverse(relations, len(old.relations))
    learnt, kept, start = [_renumbered(retired, *new_ids)], 0, 0
    for part in parts_of([old.checked().facts()]):
        triples = _renumbered(part.triples, *new_ids)
        kept += len(triples)
        # A graph that was extended begins with the old rows, which then need no search.
        if not np.array_equal(triples, new.train[start : (start := start + len(part))]):
            learnt.append(triples)
    absent = np.concatenate(learnt)
    is_absent = ~are_in(Facts(absent), [Facts(new.train)])
    _refuse_leak(new, absent[is_absent])
    if 2 * (kept := kept - int(is_absent[len(learnt[0]) :].sum())) < len(old.train):
        warn(
            f"the graph has only {kept:,} of the {len(old.train):,} triples that start was trained "
            "on, and the new model will know only this graph. To add rows, train on "
            "start.kg.extend(rows)"
        )
    # A row that was left untrained counts as new.
    entities[~tables.trained_entities()[np.maximum(entities, 0)]] = -1
    relations[~tables.trained_relations()[np.maximum(relations, 0)]] = -1
    return Start(tables, entities, relations), absent[is_absent]


def _old_ids(old: Vocabulary, new: Vocabulary) -> Int64s:
    """A graph that was extended begins with the old labels, even if some of them repeat."""
    if to_arrow(new)[: len(old)].equals(to_arrow(old)):
        return np.append(np.arange(len(old)), np.full(len(new) - len(old), -1))
    return find_all(old, to_arrow(new))


def _inverse(old_ids: Int64s, count: int) -> Triples:
    new_ids = np.full(count, -1, np.int32)
    new_ids[old_ids[old_ids >= 0]] = np.flatnonzero(old_ids >= 0)
    return new_ids


def _renumbered(triples: Triples, entities: Triples, relations: Triples) -> Triples:
    """Leave out the triples that have a label which is gone."""
    heads, kinds, tails = triples.T
    found: Triples = np.stack([entities[heads], relations[kinds], entities[tails]], 1)
    return found.compress(found.min(1) >= 0, 0)


def _refuse_leak(new: GraphData, learnt: Triples) -> None:
    for split in ("valid", "test"):
        triples = new.splits[split]
        if len(leaked := triples[are_in(Facts(triples), [Facts(learnt)])]):
            raise DataError(
                f"start was trained on {len(leaked):,} triples of the graph's {split} split, such "
                f"as {new.describe(leaked[0])}, so their ranks would be too good. Add the new rows "
                "to the model's own graph with start.kg.extend(rows), or train without start"
            )
