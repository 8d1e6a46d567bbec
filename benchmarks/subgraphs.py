"""Neighbourhood batches, beside PyG's LinkNeighborLoader with pyg-lib."""

import contextlib
import itertools
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

import torchkg_data as tkd
from benchmarks.graphs import skewed_folder
from benchmarks.measure import duration, medians, print_table, ratio
from benchmarks.sampler import through_epochs

SIZE, FANOUTS = 1024, (10, 10)


@contextlib.contextmanager
def pyg_contender(python, kg, scratch, edges, size=SIZE):
    """The peer has a process of its own, which sleeps between its turns. It adds to `edges`."""
    times = [] if kg.times is None else [kg.column("time")]
    np.save(path := scratch / "pyg-triples.npy", np.column_stack([kg.train, *times]))
    sizes = (kg.num_entities, kg.num_relations, size, *FANOUTS)
    command = [python, "-I", Path(__file__).with_name("pyg_peer.py"), path, *map(str, sizes)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        assert peer.stdout.readline() == "ready\n"

        def contender():
            print(file=peer.stdin, flush=True)
            took, count = map(float, peer.stdout.readline().split())
            edges.append(count)
            return took

        yield contender


def time_graph(kg, options):
    make = partial(tkd.SubgraphDataset, kg, SIZE, fanouts=FANOUTS, progress=False)
    datasets = {"Ours": make(), "One thread": make(threads=1), '`hide="pair"`': make(hide="pair")}
    contenders = {name: through_epochs(dataset.__iter__) for name, dataset in datasets.items()}
    ours, theirs = [len(batch["edge_ids"]) for batch in itertools.islice(make(), 20)], []
    with contextlib.ExitStack() as stack:
        if options.pyg:
            peer = pyg_contender(options.pyg, kg, options.scratch, theirs)
            contenders["PyG"] = stack.enter_context(peer)
        times = medians(contenders, options.rounds)
    return {
        "PyG": duration(times.get("PyG")),
        "Its edges": f"{np.mean(theirs):,.0f}" if theirs else "not run",
        "Ours": duration(times["Ours"]),
        "Our edges": f"{np.mean(ours):,.0f}",
        "Ratio": ratio(times.get("PyG"), times["Ours"]),
    } | {name: duration(times[name]) for name in list(datasets)[1:]}


def run(options):
    folders = {
        "FB15K237": options.data / "kg/FB15K237",
        "20M triples": skewed_folder(options.scratch),
    }
    rows = [
        {"Graph": name} | time_graph(tkd.KnowledgeGraph.load(folder, progress=False), options)
        for name, folder in folders.items()
    ]
    print_table(
        f"A batch of {SIZE:,} positives, with one negative each and fanouts {FANOUTS}", rows
    )
