"""Answers a user's questions to a trained model, with tables of labels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchkg_data._runtime.threads import thread_count
from torchkg_data.embeddings.labels import ids_of
from torchkg_data.embeddings.tables import Tables, products, queries_per_call
from torchkg_data.errors import DataError
from torchkg_data.kg.evaluation.answer_pools import AnswerPools
from torchkg_data.kg.evaluation.prediction import predict
from torchkg_data.kg.facts import parts_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.graph.given import same_length
from torchkg_data.kg.index.answer_table import SIDES, Int64s, Side
from torchkg_data.kg.triples import COLUMNS, HEAD, RELATION, TAIL

MOST_SCORES = 10**10
_ANSWERS_AT_ONCE = 1 << 21


def trained_ids(kg: KnowledgeGraph, tables: Tables, argument: str, given: Any) -> Int64s:
    """Return the ids of some labels, and refuse those that the model knows nothing about."""
    ids, is_relation = ids_of(data_of(kg), argument, given), argument == "relation"
    is_trained = (tables.trained_relations() if is_relation else tables.trained_entities())[ids]
    if not is_trained.all():
        label = (kg.relations if is_relation else kg.entities).label(ids[is_trained.argmin()])
        raise DataError(
            f"the model has learnt nothing about {label!r}, which has no weight in train"
        )
    return ids


class _Links(NamedTuple):
    triples: Int64s  # [N, 3]
    scores: NDArray[np.float32]
    places: Int64s  # Each link's place among those of its query, from 0.


class Predictor:
    """Each method gives the `k` best rows of each query."""

    def __init__(
        self, kg: KnowledgeGraph, tables: Tables, k: int, show: Any, progress: bool = False
    ) -> None:
        self._show = [show] if isinstance(show, str) else list(show or ())
        for name in self._show:
            if name not in data_of(kg).label_columns["relation"]:
                data_of(kg).label_column("entity", name)
        self._kg, self._tables, self._k, self._progress = kg, tables, k, progress
        self._device, self._size = tables.entities.device, queries_per_call(kg.num_entities)
        self._is_trained = tables.trained_entities()
        self._pools = None if kg.types is None else "type"

    def answers(self, given: Any, relation: Any, side: Side, filter_by: Any) -> Any:
        asked = {"head" if side == "tail" else "tail": given, "relation": relation}
        ids = {key: trained_ids(self._kg, self._tables, key, own) for key, own in asked.items()}
        entities, relations = same_length(**ids)
        self._refuse_other_types(entities, relations, side)
        return self._table_of([self._answers(entities, relations, side, filter_by)])

    def links(self, relation: Any, filter_by: Any) -> Any:
        relations = trained_ids(self._kg, self._tables, "relation", relation)
        return self._table_of([self._best_links(id, filter_by) for id in relations.tolist()])

    def _refuse_other_types(self, entities: Int64s, relations: Int64s, side: Side) -> None:
        if not self._pools:
            return
        kg, column = self._kg, TAIL - SIDES[side]
        fits = AnswerPools(kg, self._pools, relations, False).has_type(column, entities, relations)
        if not fits.all():
            entity, relation = (ids[fits.argmin()] for ids in (entities, relations))
            raise DataError(
                f"no {COLUMNS[column]} of {kg.relations.label(relation)!r} in train has the type "
                f"of {kg.entities.label(entity)!r}. If it is the {side}, pass it as {side}="
            )

    def _answers(self, entities: Int64s, relations: Int64s, side: Side, filter_by: Any) -> _Links:
        tables, threads = self._tables, thread_count()
        biases = tables.biases().masked_fill(self._tensor(~self._is_trained), -torch.inf)

        def score(entities: Tensor, relations: Tensor, side: Side) -> Tensor:
            scores = tables.scores(tables.queries(entities, relations, side), biases, threads)
            rows = (~self._has_loops[relations]).nonzero()[:, 0]
            scores[rows, entities[rows]] = -torch.inf
            return scores

        found, scores = predict(
            score,
            self._kg,
            entities,
            relations,
            side,
            min(self._k, self._kg.num_entities),
            filter_by=self._known() if filter_by is None else filter_by,
            pools=self._pools,
            device=self._device,
            batch_size=self._size,
            progress=self._progress,
        )
        rows, places = np.nonzero((ids := found.numpy(force=True)) >= 0)
        triples = np.stack([entities[rows], relations[rows], ids[rows, places]], 1)
        return _Links(
            triples[:, :: 1 if side == "tail" else -1], _floats(scores)[rows, places], places
        )

    def _best_links(self, relation: int, filter_by: Any) -> _Links:
        """The best links of a relation are among the best answers of its heads."""
        kg, is_head, asked = self._kg, self._is_trained, np.array([relation])
        if self._pools:
            is_head = (
                is_head & AnswerPools(kg, self._pools, asked, False).mask(HEAD, None, asked)[0]
            )
        if len(heads := np.flatnonzero(is_head)) * kg.num_entities > MOST_SCORES:
            raise ValueError(
                f"{kg.relations.label(relation)!r} has {len(heads):,} possible heads. Each needs "
                f"{kg.num_entities:,} scores. At most {MOST_SCORES:,} scores can be searched, so "
                "pass a list as head or as tail"
            )
        best, step = _NO_LINKS, max(1, _ANSWERS_AT_ONCE // min(self._k, kg.num_entities))
        for part in np.split(heads, range(step, len(heads), step)):
            both = _joined([best, self._answers(part, asked.repeat(len(part)), "tail", filter_by)])
            order = np.argsort(-both.scores, kind="stable")[: self._k]
            best = _Links(both.triples[order], both.scores[order], np.arange(len(order)))
        return best

    @torch.no_grad()
    def similar(self, entity: Any) -> Any:
        kg, vectors = self._kg, self._tables.entities
        asked = trained_ids(kg, self._tables, "entity", entity)
        norms = torch.linalg.vector_norm(vectors, dim=1).clamp(min=1e-20)
        biases = torch.zeros_like(norms).masked_fill_(self._tensor(~self._is_trained), -torch.inf)
        types = None if kg.entity_types is None else self._tensor(kg.entity_types.copy())
        tops = []
        for ids in torch.split(self._tensor(asked), self._size):
            scores = (
                products(vectors[ids] / norms[ids, None], vectors, biases, thread_count()) / norms
            )
            scores.scatter_(1, ids[:, None], -torch.inf)
            if types is not None:
                scores.masked_fill_(types[ids, None] != types, -torch.inf)
            tops.append(scores.topk(min(self._k, len(vectors))))
        scores, found = map(torch.cat, zip(*tops, strict=True))
        rows, places = np.nonzero(_floats(scores) > -np.inf)
        columns = {"entity": asked[rows], "similar": found.numpy(force=True)[rows, places]}
        return self._table(columns, _floats(scores)[rows, places], places)

    def _known(self) -> list[Any]:
        """A triple that is known to be false is no new link either."""
        data = data_of(self._kg)
        splits = [name for name, triples in data.splits.items() if len(triples)]
        return [*splits, *(facts.triples for facts in data.negatives.values() if facts)]

    @cached_property
    def _has_loops(self) -> Tensor:
        marks = np.zeros(self._kg.num_relations, bool)
        for part in parts_of([data_of(self._kg).checked("train").facts()]):
            marks[part.triples[part.triples[:, HEAD] == part.triples[:, TAIL], RELATION]] = True
        return self._tensor(marks)

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self._device)

    def _table_of(self, parts: list[_Links]) -> Any:
        triples, scores, places = _joined([_NO_LINKS, *parts])
        return self._table(dict(zip(COLUMNS, triples.T, strict=True)), scores, places)

    def _table(self, ids: dict[str, Int64s], scores: NDArray[np.float32], places: Int64s) -> Any:
        import pyarrow as pa

        data, columns = data_of(self._kg), {}
        for role, own in ids.items():
            kind = "relation" if role == "relation" else "entity"
            columns[role] = pa.array(data.labels_of(kind).labels(own), pa.large_string())
            for name in (name for name in self._show if name in data.label_columns[kind]):
                columns[f"{role}_{name}"] = data.label_column(kind, name).take(own)
        return pa.table(columns | {"score": scores, "rank": places + 1})


_NO_LINKS = _Links(np.empty((0, 3), np.int64), np.empty(0, np.float32), np.empty(0, np.int64))


def _joined(parts: list[_Links]) -> _Links:
    return _Links(*map(np.concatenate, zip(*parts, strict=True)))


def _floats(scores: Tensor) -> NDArray[np.float32]:
    return scores.float().numpy(force=True)
