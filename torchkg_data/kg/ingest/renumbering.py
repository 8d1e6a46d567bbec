"""Gives a graph that came with ids of its own the ids that the options ask for."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice
from torchkg_data.kg import label_columns
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import types_of
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.numbering import Numbering
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.kg.triples import SPLITS, Triples, in_parts
from torchkg_data.vocabulary import Vocabulary, to_arrow


def renumbered(graph: GraphData, contents: Contents, work: Workspace) -> GraphData:
    if not any(contents.kept):
        return graph
    graph.checked().require_distinct_labels()
    entity_ids, entities = _new_ids(graph.entities, contents, of_relations=False)
    relation_ids, relations = _new_ids(graph.relations, contents, of_relations=True)

    numbering = {"entity": (entity_ids, len(entities)), "relation": (relation_ids, len(relations))}

    def moved_part(old: Triples) -> Triples:
        triples = entity_ids.take(old, mode="clip")
        triples[:, 1] = relation_ids.take(old[:, 1])
        return triples

    def moved(facts: Facts) -> Facts:
        parts = map(moved_part, in_parts(facts.triples))
        return replace(facts, triples=work.join_triples(parts, np.int32, len(facts)))

    return graph.with_facts(
        {split: moved(graph.facts(split)) for split in SPLITS},
        entities=entities,
        relations=relations,
        negatives={split: moved(facts) for split, facts in graph.negatives.items()},
        candidates={
            split: {side: entity_ids.take(ids) for side, ids in sides.items()}
            for split, sides in graph.candidates.items()
        },
        label_columns={
            kind: own and label_columns.moved(own, *numbering[kind])
            for kind, own in graph.label_columns.items()
        },
        types=graph.types and types_of(entities),
        has_inverses=graph.has_inverses and relations == graph.relations,
    )


def _new_ids(
    own: Vocabulary, contents: Contents, of_relations: bool
) -> tuple[NDArray[np.int32], Vocabulary]:
    if (kept := contents.kept[of_relations]) is None:
        return np.arange(len(own), dtype=np.int32), own

    def locate(marked: NDArray[np.bool_]) -> tuple[str, int, list[Advice]]:
        id, file = int(marked.argmax()), contents.maps[of_relations]
        whole = contents.saved.path if contents.saved else contents.every_table[0].name
        return file.place(id) if file and file.place else whole, id, []

    kind, grow = ("entity", "relation")[of_relations], contents.options["grow"]
    ids, vocabulary = Numbering(kind, to_arrow(own), locate, kept, grow=grow).as_labels()
    return ids.astype(np.int32), vocabulary
