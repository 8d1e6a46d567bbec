"""Tunes the sampler, and fits a cost model to the log: python tune_sampler.py GRAPH LOG"""

import itertools
import sys
import time

import torch

import torchkg_data as tkd

MODES = {"normal": tkd.NormalSamplingDataset, "cross": tkd.CrossSamplingDataset}


def triples_per_second(dataset, workers):
    loader = dataset.loader(num_workers=workers, persistent_workers=workers > 0)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    next(batches)
    start = time.perf_counter()
    rows = sum(len(batch["positives"]) for batch in itertools.islice(batches, 20))
    return rows / (time.perf_counter() - start)


def search(kg, log):
    for (mode, kind), size in itertools.product(MODES.items(), (128, 512, 2048)):
        with log.stage(["sampler"], [mode], [size]):
            for threads, workers in ((1, 0), (2, 0), (1, 1), (1, 2)):
                dataset = kind(kg, size, neg_ent=16, threads=threads, layout="grouped")
                speed = triples_per_second(dataset, workers)
                log.record("workers" if workers else "in_process", [threads, workers], speed)


def fit(table):
    """Log throughput, as a linear function of the log parameters and the structure."""
    loader = torch.utils.data.DataLoader(table, 8, True, collate_fn=tkd.MeasurementCollator(table))
    slopes, offsets = torch.nn.Linear(3, 1), torch.nn.Embedding(len(table.structures), 1)
    optimiser = torch.optim.Adam([*slopes.parameters(), *offsets.parameters()], 0.1)
    for epoch in range(200):
        total = 0
        for batch in loader:
            predicted = slopes(batch["params"].log1p()) + offsets(batch["structure"])
            loss = (predicted[:, 0] - batch["performance"].log()).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item() / len(loader)
        if epoch in (0, 199):
            print(f"epoch {epoch}: loss {total:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tkd.MeasurementCollector(sys.argv[2]) as log:
        search(tkd.KnowledgeGraph.load(sys.argv[1]), log)
    table = tkd.MeasurementTable.load(sys.argv[2])
    print("best:", *table.best())
    fit(table)
