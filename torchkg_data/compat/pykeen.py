"""Offers the exactly filtered sampler to PyKEEN, and converts graphs to and from its factories."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice, flag, integer
from torchkg_data._runtime.extras import require
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.export.dropping import dropping, parts_of, require_place
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.sampling import negative_sampler as sampler
from torchkg_data.kg.triples import SPLITS, Triples

require("pykeen", "pykeen")

import pykeen.sampling  # noqa: E402
import pykeen.triples  # noqa: E402


def to_triples_factory(
    kg: KnowledgeGraph, split: str = "train", *, drop: Sequence[str] = (), **options: Any
) -> Any:
    """Return a split as a `TriplesFactory` that has the graph's ids, and all of its labels.

    Args:
        kg: The graph.
        split: "train", "valid" or "test".
        drop: The parts to leave out, as in `KnowledgeGraph.export`. A factory holds only true
            triples, so any other part that the split has is a DataError unless it is named here.
        **options: Other arguments of `TriplesFactory`, such as `create_inverse_triples`.
    """
    split = choice("split", split, SPLITS)
    with dropping(data_of(kg).checked(), drop) as data:
        # The ids stay, so the columns of the entities and of the relations still serve.
        lost = [p for p in parts_of(data, [split]) if p != split and not p.endswith("_columns")]
        require_place("a TriplesFactory", lost, data.extra[split])
    data.require_distinct_labels()
    triples = torch.tensor(data.splits[split], dtype=torch.int64)
    entities, relations = (dict(zip(own, itertools.count())) for own in (kg.entities, kg.relations))
    return pykeen.triples.TriplesFactory(triples, entities, relations, **options)


def from_triples_factory(train: Any, valid: Any = None, test: Any = None) -> KnowledgeGraph:
    """Return a graph with the ids and the labels of PyKEEN's factories.

    PyKEEN adds its inverse triples only while it trains, so they are not in the graph.

    Args:
        train: A `TriplesFactory`, or a `CoreTriplesFactory`, which has no labels.
        valid: The factory of the validation triples. It must have the same ids.
        test: The factory of the test triples.
    """
    maps = [getattr(train, name, None) for name in ("entity_to_id", "relation_to_id")]
    for split, other in (("valid", valid), ("test", test)):
        for name, own in zip(("entity_to_id", "relation_to_id"), maps, strict=True):
            if own is not None and not getattr(other, name, own).items() <= own.items():
                raise ValueError(f"{split} has other ids than train. Make it with train's {name}")
    triples = (None if own is None else own.mapped_triples for own in (train, valid, test))
    counts = (train.num_entities, train.real_num_relations) if maps[0] is None else (None, None)
    return KnowledgeGraph(*triples, *counts, entities=maps[0], relations=maps[1])


class NegativeSampler(pykeen.sampling.NegativeSampler):
    """A sampler for `pykeen.pipeline.pipeline(negative_sampler=NegativeSampler)`.

    A negative replaces the head or the tail, and is never a training triple, so PyKEEN's own
    `filtered` is not needed and is ignored. Each call takes a seed from torch's generator.

    Args:
        mapped_triples: The training triples, as ids [N, 3].
        bernoulli: Choose the side to replace as `NormalSamplingDataset` does with this option.
        **options: The options of PyKEEN's base class, such as `num_negs_per_pos`.
    """

    def __init__(self, *, mapped_triples: Tensor, bernoulli: bool = False, **options: Any) -> None:
        options.pop("filtered", None)
        super().__init__(mapped_triples=mapped_triples, **options)
        self._kg = self._sorted_graph(mapped_triples)
        self._options: dict[str, Any] = {
            "neg_ent": integer("num_negs_per_pos", self.num_negs_per_pos, 0, sampler.MAX_NEGATIVES),
            "bernoulli": flag("bernoulli", bernoulli),
        }
        self._sampler = self._make_sampler(self._kg)

    def _sorted_graph(self, triples: Any) -> KnowledgeGraph:
        """Return a graph whose triples are sorted, so that a search finds a positive's row."""
        kg = KnowledgeGraph(triples, None, None, int(self.num_entities), int(self.num_relations))
        ordered = kg.train[np.argsort(self._sort_keys(kg.train))]
        return KnowledgeGraph(ordered, None, None, kg.num_entities, kg.num_relations)

    def _sort_keys(self, triples: Triples) -> Any:
        """Return one value for each triple, such that the values sort as the triples do."""
        if int(self.num_entities) ** 2 * int(self.num_relations) >= 2**63:
            return np.ascontiguousarray(triples, ">i4").view("S12").ravel()
        return np.ravel_multi_index(
            tuple(triples.T), (self.num_entities, self.num_relations, self.num_entities)
        )

    def _make_sampler(self, kg: KnowledgeGraph) -> tuple[sampler.NegativeSampler, Any]:
        settings = sampler.SamplerSettings(
            filtered=True, seed=0, order="in order", layout="grouped", **self._options
        )
        return sampler.NegativeSampler(kg, settings), self._sort_keys(kg.train)

    def corrupt_batch(self, positive_batch: Tensor) -> Tensor:
        """Return the negatives, of shape (*batch, num_negs_per_pos, 3).

        Args:
            positive_batch: The positives, of shape (*batch, 3).
        """
        positives = positive_batch.reshape(-1, 3).cpu().numpy()
        wanted, (native, keys) = self._sort_keys(positives), self._sampler
        rows = np.searchsorted(keys, wanted)
        if not np.array_equal(keys.take(rows, mode="clip"), wanted):
            # Positives from outside the training set are rare, so they get a sampler of their own.
            native, keys = self._make_sampler(
                self._sorted_graph(np.concatenate([self._kg.train, positives]))
            )
            rows = np.searchsorted(keys, wanted)
        seed = int(torch.randint(2**62, (), device="cpu"))
        drawn = native.prepare(
            seed, 0, len(rows), "normal", thread_count(), rows.astype(np.uint32)
        ).arrays()
        negatives = torch.from_numpy(drawn["negatives"]).to(positive_batch.device)
        return negatives.view(*positive_batch.shape[:-1], self.num_negs_per_pos, 3)
