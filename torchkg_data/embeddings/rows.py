"""The training rows of a graph, each with the weight that it has in the loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.facts import parts_of
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.triples import ENTITIES, RELATION, Triples

Weights = NDArray[np.float32]


@dataclass(frozen=True)
class WeightedRows:
    """A row is held out by a weight of 0, so that a mapped graph is never copied."""

    kg: KnowledgeGraph
    column: NDArray[Any] | None = None
    mean: float = 1.0  # The column is divided by this.
    is_held_out: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, kg: KnowledgeGraph, weight: str | int | None) -> "WeightedRows":
        data = data_of(kg).checked()
        if weight is None:
            return cls(kg)
        if str(weight) not in data.extra["train"]:
            raise DataError(
                f"the graph has no column {weight!r} to weigh its triples by. Its extra columns "
                f"are {list(data.extra['train'])}",
                Advice("To keep that column, load the graph with {}", extra=(weight,)),
            )
        if (column := kg.column(weight)).dtype.kind not in "biuf":
            raise DataError(f"the column {weight!r} must hold numbers, not {column[0]!r}")
        if not 0 <= column.min() <= column.max() < np.inf:
            row = int(np.argmin(np.isfinite(column) & (column >= 0)))
            raise DataError(
                f"the column {weight!r} has {column[row]} for the triple "
                f"{data.describe(data.train[row])}. A weight must be a number of at least 0"
            )
        if not 0 < (mean := float(column.mean(dtype=np.float64))) < np.inf:
            raise DataError(f"the weights in the column {weight!r} have the mean {mean}")
        return cls(kg, column, mean)

    @property
    def are_equal(self) -> bool:
        return self.column is None and self.is_held_out is None

    def weights(self, rows: NDArray[np.int64]) -> Weights:
        weights = np.ones(len(rows), np.float32)
        if self.column is not None:
            weights[:] = self.column[rows] / np.float64(self.mean)
        if self.is_held_out is not None:
            weights[self.is_held_out[rows]] = 0
        return weights

    def parts(
        self, relations: NDArray[np.bool_] | None = None
    ) -> Iterator[tuple[Triples, Weights]]:
        """Yield the triples with their weights, or only those of the relations that are marked."""
        start = 0
        for triples in (part.triples for part in parts_of([data_of(self.kg).facts()])):
            if relations is None:
                yield triples, self.weights(np.arange(start, start + len(triples)))
            else:
                rows = np.flatnonzero(relations.take(triples[:, RELATION]))
                yield triples[rows], self.weights(start + rows)
            start += len(triples)

    @cached_property
    def totals(self) -> tuple[Weights, Weights]:
        """The summed weight of each entity's rows, and that of each relation's rows."""
        entities, relations = (np.zeros(count, np.float32) for count in data_of(self.kg).sizes)
        for triples, weights in self.parts():
            for column in ENTITIES:
                np.add.at(entities, triples[:, column], weights)
            np.add.at(relations, triples[:, RELATION], weights)
        return entities, relations
