"""Times PyG's LinkNeighborLoader whenever a line comes in. It runs in PyG's own environment.

The arguments are a file of triples from `np.save`, the numbers of entities and of relations, the
batch size, and the fanouts. If the triples have times, only earlier edges are sampled.
Each answer is the seconds and the edges of a mean batch.
"""

import itertools
import sys
import time

import numpy as np
import torch
import torch_geometric
from torch_geometric.data import Data
from torch_geometric.loader import LinkNeighborLoader


def main(path, entities, relations, batch_size, *fanouts):
    assert torch_geometric.typing.WITH_PYG_LIB, "this environment has no pyg-lib"
    heads, kinds, tails, *times = torch.from_numpy(np.load(path)).long().T
    forward = torch.stack([heads, tails])
    graph = Data(
        edge_index=torch.cat([forward, forward.flip(0)], 1),
        edge_type=torch.cat([kinds, kinds + int(relations)]),
        num_nodes=int(entities),
    )
    dated = {}
    if times:
        graph.edge_time = times[0].repeat(2)
        dated = {"time_attr": "edge_time", "edge_label_time": times[0] - 1}
    loader = LinkNeighborLoader(
        graph,
        list(map(int, fanouts)),
        edge_label_index=forward,
        neg_sampling={"mode": "triplet", "amount": 1},
        batch_size=int(batch_size),
        shuffle=True,
        **dated,
    )
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches)
    print("ready", flush=True)
    for _ in sys.stdin:
        edges, start = [], time.perf_counter()
        while time.perf_counter() - start < 0.3:
            edges.append(next(batches).num_edges)
        print((time.perf_counter() - start) / len(edges), np.mean(edges), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
