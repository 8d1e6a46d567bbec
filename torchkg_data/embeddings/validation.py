"""The triples by which `fit` judges its trials. Nothing here reads the test split."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchkg_data.embeddings.rows import WeightedRows
from torchkg_data.embeddings.tables import Tables, queries_per_call
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.evaluation.protocols import evaluate_link_prediction
from torchkg_data.kg.facts import Facts, concatenated, parts_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of, graph_of
from torchkg_data.kg.graph.mirrors import mirrors_of
from torchkg_data.kg.index.answer_table import SIDES, Side, query_keys
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.triples import ENTITIES, HEAD, RELATION, TAIL
from torchkg_data.loading._order import derived_seed, shuffled_rows

FEWEST_TRIPLES = 20  # With fewer, chance would decide between two trials.
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Validation:
    rows: WeightedRows  # A trial trains on these.
    graph: KnowledgeGraph  # Its valid is ranked. Its train has their queries' other true answers.

    @classmethod
    def of_valid_split(cls, rows: WeightedRows, seed: int) -> "Validation":
        valid = data_of(rows.kg).facts("valid").without_extra()
        return cls._ranking(rows, valid.take(_sample(rows.kg, len(valid), len(valid), seed)))

    @classmethod
    def held_out_of_train(cls, rows: WeightedRows, seed: int) -> "Validation | None":
        """Hold out some triples, with their mirrors and their rows at other times."""
        import pyarrow as pa

        data = data_of(rows.kg)
        train, timeless = data.facts().without_extra(), Facts(data.train)
        picked = _sample(rows.kg, len(train), int(_HELD_OUT_SHARE * len(train)), seed)
        if len(picked := picked[rows.weights(picked) > 0]) < FEWEST_TRIPLES:
            return None
        hidden = timeless.take(picked)
        hidden = concatenated([hidden, mirrors_of(data, timeless).of(hidden)[0]])
        marks = np.concatenate([are_among(part, hidden) for part in parts_of([timeless])])
        pa.default_memory_pool().release_unused()  # Arrow would keep what finding mirrors took.
        rest = replace(rows, is_held_out=marks)
        (entities, relations), triples = rest.totals, data.train[picked]
        is_learnt = entities[triples[:, ::2]].all(1) & (relations[triples[:, RELATION]] > 0)
        if is_learnt.sum() < FEWEST_TRIPLES:
            return None
        return cls._ranking(rest, train.take(picked[is_learnt]))

    @classmethod
    def _ranking(cls, rows: WeightedRows, ranked: Facts) -> "Validation":
        """Collect the facts that filter, in one pass. An index would be as large as train."""
        data = data_of(rows.kg)
        entities, relations = data.sizes
        is_asked = np.zeros(entities, bool)
        is_asked[ranked.triples[:, ::2]] = True
        known = []
        for part in parts_of([data.facts("train"), data.facts("valid")]):
            part = part.take(is_asked[part.triples[:, HEAD]] | is_asked[part.triples[:, TAIL]])
            of_heads, of_tails = (
                np.isin(
                    query_keys(part.triples, column, relations),
                    query_keys(ranked.triples, column, relations),
                )
                for column in ENTITIES
            )
            known.append(part.take(of_heads | of_tails))
        ranked = ranked.take(np.argsort(ranked.triples[:, RELATION], kind="stable"))
        labelled = GraphData({"train": data.train}, data.entities, data.relations, times=data.times)
        facts = {"train": concatenated(known), "valid": ranked}
        return cls(rows, graph_of(labelled.with_facts(facts)))

    def mrr(self, tables: Tables, threads: int) -> float:
        biases, device = tables.biases(), tables.entities.device

        def score(entities: Tensor, relations: Tensor, side: Side, times: object = None) -> Tensor:
            queries = tables.queries(entities.to(device), relations.to(device), side)
            return tables.scores(queries, biases, threads)

        return self._mrr(score)

    def counting_mrr(self) -> float:
        """Rank each entity by how often train has it on the asked side of the relation."""
        count, relations = data_of(self.graph).sizes

        def score(entities: Tensor, asked: Tensor, side: Side, times: object = None) -> Tensor:
            distinct, rows = np.unique(asked.numpy(), return_inverse=True)
            places = np.full(relations, -1, np.int64)
            places[distinct] = np.arange(len(distinct))
            counts = np.zeros(len(distinct) * count, np.float32)
            for triples, weights in self.rows.parts(places >= 0):
                cells = places[triples[:, RELATION]] * count + triples[:, SIDES[side]]
                np.add.at(counts, cells, weights)
            return torch.from_numpy(counts.reshape(-1, count)[rows])

        return self._mrr(score)

    def _mrr(self, score: Callable[..., Tensor]) -> float:
        size = queries_per_call(self.graph.num_entities)
        return evaluate_link_prediction(
            score, self.graph, "valid", batch_size=size, all_ranks=False, progress=False
        )["mrr"]


def _sample(kg: KnowledgeGraph, size: int, most: int, seed: int) -> NDArray[np.int64]:
    """Pick at most `most` of `size` rows. Ranking a triple costs a score for each entity."""
    count = min(most, 4000, max(250, 200_000_000 // kg.num_entities))
    return shuffled_rows(derived_seed(seed, 1), 0, size, 0, count)
