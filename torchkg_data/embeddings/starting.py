"""Matches an earlier model to a graph, by label."""

import numpy as np

from torchkg_data.embeddings.tables import Tables
from torchkg_data.embeddings.training import Start
from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph.mirrors import are_in
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.triples import HEAD, RELATION, TAIL
from torchkg_data.vocabulary import Vocabulary, find_all, to_arrow


def matched(tables: Tables, old: GraphData, new: GraphData) -> Start:
    """`tables` were trained on `old`. A row that they left untrained counts as new."""
    entities, relations = (
        _old_ids(old.entities, new.entities),
        _old_ids(old.relations, new.relations),
    )
    if entities.max() < 0:
        raise DataError(
            "start has none of the graph's entities. Its labels are like "
            f"{old.entities.label(0)!r}, and those of the graph are like {new.entities.label(0)!r}"
        )
    for split in ("valid", "test"):
        _refuse_leak(old, new, split, entities, relations)
    entities[~tables.trained_entities()[np.maximum(entities, 0)]] = -1
    relations[~tables.trained_relations()[np.maximum(relations, 0)]] = -1
    return Start(tables, entities, relations)


def _old_ids(old: Vocabulary, new: Vocabulary) -> Int64s:
    """A graph that was extended begins with the old labels, even if some of them repeat."""
    if to_arrow(new)[: len(old)].equals(to_arrow(old)):
        return np.append(np.arange(len(old)), np.full(len(new) - len(old), -1))
    return find_all(old, to_arrow(new))


def _refuse_leak(
    old: GraphData, new: GraphData, split: str, entities: Int64s, relations: Int64s
) -> None:
    """Refuse held-out triples that the earlier model has learnt, unless train has them too."""
    triples = new.splits[split]
    as_old = entities[triples[:, [HEAD, HEAD, TAIL]]]
    as_old[:, RELATION] = relations[triples[:, RELATION]]
    triples, as_old = (own[as_old.min(1) >= 0].astype(np.int32) for own in (triples, as_old))
    is_learnt = are_in(Facts(as_old), [Facts(old.checked().train)])
    leaked = triples[is_learnt & ~are_in(Facts(triples), [Facts(new.train)])]
    if len(leaked):
        raise DataError(
            f"start was trained on {len(leaked):,} triples of the graph's {split} split, such as "
            f"{new.describe(leaked[0])}, so their ranks would be too good. Add the new rows to the "
            "model's own graph with start.kg.extend(rows), or train without start"
        )
