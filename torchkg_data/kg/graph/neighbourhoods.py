"""Samples the edges of train, or of a past, that lead to some seed entities."""

import contextlib
from typing import Any

import numpy as np
import torch

from torchkg_data._runtime.arguments import integer
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.index._subgraph import SubgraphSampler
from torchkg_data.kg.index.adjacency import MessageGraph, reporting_damage
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.triples import HEAD, TAIL
from torchkg_data.loading.transport.lending import allocator


def checked_fanouts(fanouts: Any) -> list[int]:
    if isinstance(fanouts, (str, set, dict)) or not np.ndim(fanouts):
        raise TypeError(
            f"fanouts must have a number for each hop, such as [10, 10], not {fanouts!r}"
        )
    return [integer("a fanout", fanout, -1) for fanout in fanouts]


def whole_train(data: GraphData, inverses: bool, *, progress: bool = True) -> MessageGraph:
    lists = [data.adjacency("train", owner, progress=progress) for owner in (TAIL, HEAD)]
    return MessageGraph(*data.sizes, inverses, lists)


class Neighbourhoods:
    """Holds the settings of a subgraph, and lends each caller a native sampler's memory."""

    def __init__(self, fanouts: list[int], whole_pairs: bool = False) -> None:
        self._fanouts, self._whole_pairs = fanouts, whole_pairs
        self._idle: list[SubgraphSampler] = []  # Popping from a list is atomic between threads.

    def sample(
        self,
        graph: MessageGraph,
        seeds: Int64s,
        key: tuple[int, int, int],
        threads: int,
        hidden: Int64s | None = None,
        times: Int64s | None = None,
    ) -> dict[str, torch.Tensor]:
        """`SubgraphSampler.sample` explains the arguments."""
        sampler = SubgraphSampler()
        with contextlib.suppress(IndexError):
            sampler = self._idle.pop()
        hiding = (hidden, times, self._whole_pairs)
        with reporting_damage():
            arrays = sampler.sample(graph, seeds, self._fanouts, key, *hiding, threads, allocator())
        self._idle.append(sampler)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": []}
