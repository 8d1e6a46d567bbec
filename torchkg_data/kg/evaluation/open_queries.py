"""Batches of queries whose answers are not known, for a datamodule's predictions."""

import hashlib
from typing import Any

import numpy as np
import torch

from torchkg_data.kg.evaluation.prediction import queries_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.loading.dataset import BatchDataset


class OpenQueryDataset(BatchDataset[dict[str, torch.Tensor]]):
    """A batch has `index`, `entities`, `relations` and any `times`, each [B], for `predict`."""

    def __init__(
        self,
        kg: KnowledgeGraph,
        entities: Any,
        relations: Any,
        times: Any = None,
        **options: Any,
    ) -> None:
        queries = queries_of(data_of(kg), entities, relations, times)
        self._columns = {"entities": queries.entities, "relations": queries.relations}
        if queries.times is not None:
            self._columns["times"] = queries.times
        super().__init__(len(queries.entities), **options)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.stack(list(self._columns.values())).data).hexdigest()[:16]
        return f"{self._size} queries, sha256 {digest}"

    def make_batch(self, rows: Int64s, rng: "np.random.Generator") -> dict[str, torch.Tensor]:
        batch = {name: ids.take(rows) for name, ids in self._columns.items()} | {"index": rows}
        return {name: torch.from_numpy(ids) for name, ids in batch.items()}
