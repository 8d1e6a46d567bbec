"""The data paths beside those of an earlier release, which must give the same batches."""

import contextlib
import hashlib
import itertools
import os
import subprocess
import sys
from functools import partial

import numpy as np

import torchkg_data as tkd
from benchmarks import record_files
from benchmarks.graphs import skewed_folder
from benchmarks.measure import duration, medians, megabytes, memory, print_table, ratio
from benchmarks.sampler import through_epochs


def works(data, scratch):
    def graph(folder, kind, size, **options):
        return lambda: kind(tkd.KnowledgeGraph.load(folder, progress=False), size, **options)

    fb, wn = data / "kg/FB15K237", data / "kg/WN18RR"
    normal = partial(tkd.NormalSamplingDataset, bernoulli=True, progress=False)
    return {
        "FB15K237, 2,721 x 25": graph(fb, normal, 2721, neg_ent=25),
        "WN18RR, 2,000 x 64": graph(wn, tkd.CrossSamplingDataset, 2000, neg_ent=64),
        "FB15K237, 1,024 x 1": graph(fb, normal, 1024),
        "20M triples, 4,096 x 32": graph(skewed_folder(scratch), normal, 4096, neg_ent=32),
        "Pools and degrees": graph(fb, normal, 2720, neg_ent=25, pools="train", degree_power=0.75),
        "Subgraphs": graph(fb, tkd.SubgraphDataset, 1024, fanouts=(10, 10), hide="triple"),
    } | record_files.datasets(data, scratch)


def digest(value):
    if isinstance(value, dict):
        return digest([[key, digest(own)] for key, own in sorted(value.items())])
    if isinstance(value, tkd.Ragged):
        return digest([digest(value.values), digest(value.offsets)])
    plain = np.asarray(value).tolist() if hasattr(value, "shape") else value
    return hashlib.sha256(repr(plain).encode()).hexdigest()


def serve(data, scratch):
    """Read the name of a work, "peak", or an empty line that asks for one more turn of it."""
    makers = works(data, scratch)
    for line in sys.stdin:
        if line == "peak\n":
            print(memory(), flush=True)
        elif line.strip():
            dataset = makers[line.strip()]()
            print(digest([*map(digest, itertools.islice(dataset, 3))]), flush=True)
            turn = through_epochs(dataset.__iter__)
        else:
            print(turn(), flush=True)


def ask(server, line=""):
    print(line, file=server.stdin, flush=True)
    return server.stdout.readline()


def run(options):
    if not options.release:
        return
    names, rows = list(works(options.data, options.scratch)), []
    script = "import sys, pathlib; sys.path.insert(0, sys.argv[1]); import torchkg_data; "
    script += "sys.path.pop(0); from benchmarks.release import serve; "
    script += "serve(*map(pathlib.Path, sys.argv[2:]))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        servers = {
            name: stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", script, root, options.data, options.scratch], **pipes
                )
            )
            for name, root in (("Release", options.release), ("Now", os.getcwd()))
        }
        for work in filter(lambda name: options.only in name, names):
            if len({ask(server, work) for server in servers.values()}) > 1:
                raise SystemExit(f"{work}: the batches differ from those of the release")
            turns = {key: lambda own=own: float(ask(own)) for key, own in servers.items()}
            times = medians(turns, options.rounds)
            rows.append({"Work": work} | {key: duration(took) for key, took in times.items()})
            rows[-1]["Ratio"] = ratio(times["Release"], times["Now"])
            if work.startswith("20M"):
                peaks = {key: megabytes(int(ask(own, "peak"))) for key, own in servers.items()}
                rows.append({"Work": "Peak memory, with those triples"} | peaks | {"Ratio": ""})
    print_table("Time per batch", rows)
