"""The weights of one of `fit`'s models, and their scores."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding

from torchkg_data.embeddings import _step
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.softmax import is_native

# An entity without a training triple has this prior, which puts it after every other entity.
UNTRAINED = -1e4


class Tables(NamedTuple):
    model: str
    entities: Tensor  # [E, D]
    relations: Tensor  # [2 R, D or 2 D]. Row R + r is the reciprocal of r, and predicts its heads.
    prior: Tensor  # [E]: a fixed term of each entity's score.

    def trained_entities(self) -> NDArray[np.bool_]:
        return (self.prior > UNTRAINED / 2).numpy(force=True)

    def trained_relations(self) -> NDArray[np.bool_]:
        """A relation without a training triple has a row of zeros."""
        return self.relations.chunk(2)[0].ne(0).any(1).numpy(force=True)

    def queries(self, entities: Tensor, relations: Tensor, side: str) -> Tensor:
        of_side = self.relations.chunk(2)[side == "head"]
        return FORMULAS[self.model].query(
            embedding(entities, self.entities), embedding(relations, of_side)
        )

    def biases(self, ids: Tensor | slice = slice(None)) -> Tensor:
        return FORMULAS[self.model].bias(self.entities[ids]) + self.prior[ids]

    def scores(self, queries: Tensor, biases: Tensor, threads: int) -> Tensor:
        """Return [B, E]. Natively, no bit of it depends on the number of threads."""
        scores = products(queries, self.entities, biases, threads)
        own = FORMULAS[self.model].bias(queries)
        return scores.add_(own[:, None]) if own.any() else scores

    def listed_scores(self, queries: Tensor, ids: Tensor) -> Tensor:
        """Return the scores [B, C] of each query's own candidates."""
        scores = (embedding(ids, self.entities) @ queries[..., None])[..., 0] + self.biases(ids)
        return scores + FORMULAS[self.model].bias(queries)[:, None]


def products(queries: Tensor, vectors: Tensor, biases: Tensor, threads: int) -> Tensor:
    """Return `queries @ vectors.T + biases`."""
    inputs = queries, vectors, biases
    has_gradient = torch.is_grad_enabled() and any(own.requires_grad for own in inputs)
    if has_gradient or not len(queries) or not is_native(*inputs):
        return torch.addmm(biases, queries, vectors.T)
    scores = queries.new_empty(len(queries), len(vectors))
    first, second, third = (own.contiguous().numpy(force=True) for own in inputs)
    _step.score_all(first, second, third, scores.numpy(), threads)
    return scores


def queries_per_call(entities: int) -> int:
    """Scoring reads the whole table, so even a large graph's call must have several queries."""
    return min(1024, max(8, 2**21 // entities))
