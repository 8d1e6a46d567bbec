"""A training step beside the same step in plain PyTorch, and beside the processor's peak."""

import itertools
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import torch

import torchkg_data as tkd
from benchmarks import plain_torch
from benchmarks.graphs import skewed_folder
from benchmarks.measure import duration, medians, print_table, ratio
from torchkg_data._runtime.threads import thread_count
from torchkg_data.embeddings.rows import WeightedRows
from torchkg_data.embeddings.settings import sized
from torchkg_data.embeddings.training import Training

BATCH_SIZE = 2048


def fit_steps(kg, model, dimensions, negatives):
    rows = WeightedRows.of(kg, None)
    settings = sized(rows, model, dimensions, 10**6, 0, None)
    settings = replace(settings, negatives=negatives, batch_size=BATCH_SIZE)
    return iter(Training(rows, settings, torch.device("cpu"), thread_count()))


def own_steps(kg, model, dimensions, negatives):
    """DistMult's query in PyTorch, on the public pieces. Unlike the plain step, it has the mask."""
    sampling = {"chunk_size": negatives, "neg_ent": negatives, "degree_power": 0.5}
    loader = tkd.SharedSamplingDataset(kg, BATCH_SIZE, compact=True, with_log_q=True, **sampling)
    entities = tkd.EmbeddingTable(kg.num_entities, dimensions)
    relations = tkd.EmbeddingTable(2 * kg.num_relations, dimensions)
    for batch in itertools.chain.from_iterable(itertools.repeat(loader)):
        ids, (given, relation, answer) = batch["entity_ids"], batch["positives"].T
        if batch["mode"] == "head_batch":
            given, relation = answer, relation + kg.num_relations
        queries = entities(ids[given]) * relations(relation)
        tkd.sampled_softmax(queries, entities(ids), batch).backward()
        entities.step()
        relations.step()
        yield


def per_step(steps):
    def contender():
        count, start = 0, time.perf_counter()
        while (took := time.perf_counter() - start) < 0.4:
            next(steps)
            count += 1
        return took / count

    return contender


def peak(scratch):
    """A contender that returns the operations a second of all cores together."""
    program, source = scratch / "peak", Path(__file__).with_name("peak.cpp")
    flags = ["-O2", "-march=native", "-ffp-contract=fast"]
    subprocess.run(["c++", *flags, source, "-o", program], check=True)

    def contender():
        runs = [subprocess.Popen(program, stdout=subprocess.PIPE) for _ in range(thread_count())]
        return sum(float(run.communicate()[0].split()[0]) for run in runs)

    return contender


def run(options):
    graphs = {
        "FB15K237": tkd.KnowledgeGraph.load(options.data / "kg/FB15K237"),
        "20M triples": tkd.KnowledgeGraph.load(skewed_folder(options.scratch)),
    }
    works = [
        ("FB15K237", fit_steps, "complex", 32, 64),
        ("FB15K237", fit_steps, "complex", 256, 512),
        ("20M triples", fit_steps, "complex", 64, 128),
        ("FB15K237", own_steps, "distmult", 128, 128),
        ("FB15K237", own_steps, "distmult", 256, 512),
    ]
    rows, of_peak = [], peak(options.scratch)
    for name, ours, *sizes in works:
        kg, (model, dimensions, negatives) = graphs[name], sizes
        contenders = {"ours": per_step(ours(kg, *sizes)), "peak": of_peak}
        for dense in (False, True)[: 1 + (name == "FB15K237")]:
            plain = plain_torch.steps(
                kg, *sizes, BATCH_SIZE, dense=dense, like_fit=ours is fit_steps
            )
            contenders[dense] = per_step(plain)
        times = medians(contenders, options.rounds)
        own, most = times.pop("ours"), times.pop("peak")
        epoch, plain = len(kg.train) / BATCH_SIZE, min(times.values())
        rate = 6 * dimensions * negatives * BATCH_SIZE / own
        row = {"Step": "`fit`" if ours is fit_steps else "Own query", "Graph": name, "Model": model}
        row |= {"Dimensions": dimensions, "Negatives": negatives}
        row |= {"Plain PyTorch": duration(plain * epoch), "Ours": duration(own * epoch)}
        rows.append(row | {"Ratio": ratio(plain, own), "Of the peak": f"{rate / most:.0%}"})
    print_table(
        f"An epoch, in batches of {BATCH_SIZE:,}. The peak is {most / 1e9:.0f} GFLOP/s", rows
    )
