"""Loading and indexing 20 million triples from OpenKE's files, beside OpenKE."""

import statistics
import time

from benchmarks.graphs import skewed_folder
from benchmarks.measure import duration, in_fresh_process, megabytes, memory, print_table
from benchmarks.openke_peer import openke_loader


def load(folder, openke):
    """The seconds until the first batch, and the process's peak memory, imports included."""
    if not openke:
        from torchkg_data import TrainDataLoader
    start = time.perf_counter()
    if openke:
        loader = openke_loader(openke, folder, batch_size=4096, neg_ent=32)
    else:
        loader = TrainDataLoader(folder, batch_size=4096, neg_ent=32)
    loader.sampling()
    return time.perf_counter() - start, memory()


def run(options):
    folder = skewed_folder(options.scratch)
    contenders = {"torchkg_data": None} | ({"OpenKE": options.openke} if options.openke else {})
    results = {name: [] for name in contenders}
    for _ in range(3):
        for name, openke in contenders.items():
            results[name].append(in_fresh_process(load, folder, openke))
    rows = []
    for name, runs in results.items():
        took, peak = map(statistics.median, zip(*runs, strict=True))
        rows.append({"Loader": name, "Time": duration(took), "Peak memory": megabytes(peak)})
    print_table("Loading and indexing 20 million triples", rows)
