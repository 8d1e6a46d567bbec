"""The models of `fit` in plain torch. _native/embeddings/kernels/models.hpp has the same natively.

Each model makes a query from the given entity and a relation. A candidate's score is its dot
product with the query, plus a bias of each of the two.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Formula(ABC):
    """The defaults are those of a bilinear model with the regulariser N3 (Lacroix et al., 2018)."""

    parts = 1  # The dimensions must be a multiple of this.
    relation_parts = 1  # A relation's row is this many times as long as an entity's.
    spread = 0.03  # The standard deviation of an entity's first numbers.
    pace = 1.0  # Adagrad's rate is multiplied by this.
    regularisation = 0.04  # The search begins here.
    degree_prior = 0.5  # A bias has this multiple of the log of the entity's degree.

    @abstractmethod
    def query(self, given: Tensor, relation: Tensor) -> Tensor:
        """Return [..., D] from rows of the two tables."""

    def new_relations(
        self, count: int, width: int, random: np.random.Generator
    ) -> NDArray[np.float64]:
        """Return the rows of `count` relations, followed by those of their reciprocals."""
        return self.spread * random.standard_normal((2 * count, width))

    def bias(self, vectors: Tensor) -> Tensor:
        """Return the term [...] that a vector adds to a score, as a query or as a candidate."""
        return vectors.new_zeros(vectors.shape[:-1])

    def penalty(self, given: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """Return the regulariser of each positive."""
        rows = torch.unflatten(torch.stack([given, relation, answer]), -1, (self.parts, -1))
        return rows.square().sum(-2).pow(1.5).sum((0, -1))


class Complex(Formula):
    """Re(given * relation * conj(answer)), where a row has its real parts first."""

    parts = 2

    def query(self, given: Tensor, relation: Tensor) -> Tensor:
        (a, b), (c, d) = given.chunk(2, -1), relation.chunk(2, -1)
        return torch.cat([a * c - b * d, a * d + b * c], -1)


class DistMult(Formula):
    """The sum of given * relation * answer."""

    def query(self, given: Tensor, relation: Tensor) -> Tensor:
        return given * relation


class Translation(Formula):
    """-|scale * given + move - answer|² / 2, where a relation's row has its scale first."""

    relation_parts = 2
    spread = 0.1
    pace = 2.0
    degree_prior = 1.0

    def query(self, given: Tensor, relation: Tensor) -> Tensor:
        scale, move = relation.chunk(2, -1)
        return scale * given + move

    def new_relations(
        self, count: int, width: int, random: np.random.Generator
    ) -> NDArray[np.float64]:
        # Some scales start at -1, so that a symmetric relation can swap its two ends.
        scales = np.where(random.random((count, width)) < 0.1, -1.0, 1.0)
        return np.tile(np.hstack([scales, np.zeros_like(scales)]), (2, 1))

    def bias(self, vectors: Tensor) -> Tensor:
        # The norm makes no copy of a whole table, as squaring it would.
        return torch.linalg.vector_norm(vectors, dim=-1).square() / -2  # type: ignore[no-any-return]

    def penalty(self, given: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        return (self.query(given, relation) - answer).square().sum(-1)


FORMULAS = {"complex": Complex(), "distmult": DistMult(), "translation": Translation()}
