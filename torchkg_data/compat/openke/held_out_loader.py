"""Offers the interface of OpenKE's TestDataLoader."""

import os
from typing import Any

import numpy as np

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import choice, flag, seed_value
from torchkg_data._runtime.callers import caller_is_openkes_tester
from torchkg_data._runtime.threads import thread_count
from torchkg_data.compat.openke.train_loader import TrainDataSampler
from torchkg_data.kg.evaluation.queries import LinkPredictionDataset
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.sampling.negative_sampler import NegativeSampler, SamplerSettings
from torchkg_data.kg.triples import HEAD, RELATION, SPLITS, TAIL

_KEYS = {"batch_h": HEAD, "batch_t": TAIL, "batch_r": RELATION}


def link_batch(entity: int, relation: int, side: str, entities: int) -> dict[str, Any]:
    """Return a batch in OpenKE's layout that has every entity in the place of `side`."""
    every, one = np.arange(entities, dtype=np.int64), np.array([entity], np.int64)
    heads, tails = (every, one) if side == "head" else (one, every)
    relations = np.array([relation], np.int64)
    return {"batch_h": heads, "batch_t": tails, "batch_r": relations, "mode": f"{side}_batch"}


class TestDataLoader:
    """Replaces OpenKE's test loader. It works only with the `Tester` of this package.

    Args:
        in_path: A folder in OpenKE's format, or a `KnowledgeGraph` without times.
        sampling_mode: "link" yields a head batch and a tail batch for each test triple. Any other
            mode yields one pair of batches: all test triples, and a negative for each.
        type_constrain: Has no effect. type_constrain.txt is read when a run asks for it. For a
            graph, such a run ranks within the entities' types.
        split: The split whose triples are tested.
        seed: Fixes the negatives.
    """

    __test__ = False  # Without this, pytest would collect the class as a test.

    def __init__(
        self,
        in_path: PathLike | KnowledgeGraph = "./",
        sampling_mode: str = "link",
        type_constrain: bool | int = True,
        *,
        split: str = "test",
        seed: int = 0,
    ) -> None:
        self.in_path, self.sampling_mode = in_path, sampling_mode
        self.type_constrain, self.seed = flag("type_constrain", type_constrain), seed_value(seed)
        self.split = choice("split", split, SPLITS)
        self.read()

    def read(self) -> None:
        if isinstance(self.in_path, KnowledgeGraph):
            kg, pools = self.in_path, "type"
        else:
            kg = KnowledgeGraph.load(self.in_path)
            pools = os.path.join(self.in_path, "type_constrain.txt")
        if kg.times is not None:
            raise ValueError("OpenKE's models have no times. Rank with evaluate_link_prediction")
        if not len(test := data_of(kg).splits[self.split]):
            raise ValueError(f"{self.in_path} has no {self.split} triples")
        self._kg, self._type_file = kg, pools
        self._test = test[np.lexsort(test.T[[TAIL, HEAD, RELATION]])].astype(np.int64)
        self.entTotal, self.relTotal = kg.num_entities, kg.num_relations
        self.testTotal, self._position = len(test), 0

    def sampling_lp(self) -> list[dict[str, Any]]:
        head, relation, tail = self._test[self._position % self.testTotal]
        self._position += 1
        sides = ((tail, "head"), (head, "tail"))
        return [link_batch(entity, relation, side, self.entTotal) for entity, side in sides]

    def sampling_tc(self) -> list[dict[str, Any]]:
        kg = self._kg
        distinct, rows = np.unique(self._test, axis=0, return_inverse=True)
        graph = KnowledgeGraph(distinct, None, None, self.entTotal, self.relTotal)
        others = np.concatenate([getattr(kg, name) for name in SPLITS if name != self.split])
        settings = SamplerSettings(
            1, True, self.seed, "in order", layout="grouped", also_true=others
        )
        sampler, order = NegativeSampler(graph, settings), rows.ravel().astype(np.uint32)
        drawn = sampler.prepare(0, 0, self.testTotal, "normal", thread_count(), order).arrays()
        return [
            {**{key: triples[:, column].copy() for key, column in _KEYS.items()}, "mode": "normal"}
            for triples in (drawn["positives"], drawn["negatives"][:, 0])
        ]

    def get_ent_tot(self) -> int:
        return self.entTotal

    def get_rel_tot(self) -> int:
        return self.relTotal

    def get_triple_tot(self) -> int:
        return self.testTotal

    def set_sampling_mode(self, sampling_mode: str) -> None:
        # OpenKE's Tester calls this first, and then ranks in a C library that only its own loader
        # fills. It never passes itself to the loader, so only the caller's frame gives it away.
        if caller_is_openkes_tester():
            raise TypeError(
                "OpenKE's Tester would crash with this TestDataLoader. Import Tester from "
                "torchkg_data.compat.openke too"
            )
        self.sampling_mode = sampling_mode

    def __len__(self) -> int:
        return self.testTotal

    def __iter__(self) -> TrainDataSampler:
        self._position = 0
        if self.sampling_mode == "link":
            return TrainDataSampler(self.testTotal, self.sampling_lp)
        return TrainDataSampler(1, self.sampling_tc)


def link_queries(loader: TestDataLoader, type_constrain: bool | int) -> LinkPredictionDataset:
    pools = loader._type_file if type_constrain else None
    return LinkPredictionDataset(loader._kg, loader.split, pools=pools, rank=0, world_size=1)
