"""Forecasts: the recurrency baseline, batches of the past, and how both grow with the graph."""

import contextlib
import itertools
from collections import defaultdict
from functools import partial

import numpy as np

import torchkg_data as tkd
from benchmarks.graphs import skewed_triples
from benchmarks.measure import duration, medians, per_batch, print_table, ratio, seconds
from benchmarks.subgraphs import FANOUTS, SIZE, pyg_contender
from examples.train_forecaster import recurrency


def facts_of(kg, split):
    return np.column_stack([getattr(kg, split), kg.column("time", split)])


def plain_mrr(train, valid, test, entities, relations):
    """The same baseline and ranks in NumPy, with a dict of histories that grows day by day."""

    def queries(facts):
        turned = facts[:, [2, 1, 0, 3]] + [0, relations, 0, 0]
        return np.concatenate([facts, turned])

    usual, histories, ranks = np.zeros((2 * relations, entities), np.float32), defaultdict(list), []
    np.add.at(usual, tuple(queries(train)[:, 1:3].T), np.float32(1e-7))
    for given, kind, answer, time in queries(np.concatenate([train, valid])).tolist():
        histories[given, kind].append((answer, time))
    for today in np.unique(test[:, 3]).tolist():
        true = defaultdict(list)
        for given, kind, answer, _ in queries(test[test[:, 3] == today]).tolist():
            true[given, kind].append(answer)
        for (given, kind), answers in true.items():
            scores = usual[kind].copy()
            if history := histories[given, kind]:
                earlier, times = np.array(history).T
                np.add.at(scores, earlier, np.exp2(0.02 * (times - today), dtype=np.float32))
            own, scores[answers] = scores[answers], -1
            ranks += [
                1 + np.count_nonzero(scores > s) + np.count_nonzero(scores == s) / 2 for s in own
            ]
            history += [(answer, today) for answer in answers]
    return np.mean(1 / np.array(ranks))


def time_baseline(kg, options):
    """Each turn starts from arrays of facts, so the graph's indexes are built within it."""
    arrays, found = [facts_of(kg, split) for split in ("train", "valid", "test")], {}

    def ours(graph):
        found["Ours"] = tkd.evaluate_forecast(recurrency(graph), graph, progress=False)["mrr"]

    def plain():
        found["NumPy"] = plain_mrr(*arrays, kg.num_entities, kg.num_relations)

    def from_scratch():
        return seconds(partial(ours, kg.select(np.ones(len(kg.train), bool))))()

    contenders = {
        "NumPy": seconds(plain),
        "Ours": from_scratch,
        "Again": seconds(partial(ours, kg)),
    }
    times = medians(contenders, options.rounds)
    row = {name: duration(times[name]) for name in ("NumPy", "Ours")}
    row |= {"Ratio": ratio(times["NumPy"], times["Ours"]), "Once indexed": duration(times["Again"])}
    row |= {f"MRR, {name}": f"{mrr:.4f}" for name, mrr in found.items()}
    print_table("The recurrency baseline on ICEWS14, with its single-step ranks", [row])


def mean_edges(dataset):
    return np.mean([len(batch["edge_ids"]) for batch in itertools.islice(dataset, 400)])


def time_batches(name, kg, options):
    """The other contenders get batches with as many edges, or with as many positives."""
    make = partial(tkd.SubgraphDataset, kg, fanouts=FANOUTS, progress=False)
    past = make(SIZE)
    size, edges, theirs = round(len(kg.train) / len(past)), mean_edges(past), []
    sizes = np.geomspace(size / 4, size, 17).round().astype(int).tolist()
    everything = min(
        (make(n, history="all") for n in sizes), key=lambda d: abs(mean_edges(d) - edges)
    )
    contenders = {"past": per_batch(past.__iter__), "all": per_batch(everything.__iter__)}
    with contextlib.ExitStack() as stack:
        if options.pyg:
            peer = pyg_contender(options.pyg, kg, options.scratch, theirs, size)
            contenders["PyG"] = stack.enter_context(peer)
        times = medians(contenders, options.rounds)
    return {
        "Graph": name,
        "Positives": size,
        "The past": f"{duration(times['past'])}, {edges:,.0f} edges",
        '`history="all"`': f"{duration(times['all'])}, {mean_edges(everything):,.0f} edges",
        "Cost": f"{times['past'] / times['all']:.2f}x",
        "PyG": f"{duration(times['PyG'])}, {np.mean(theirs):,.0f} edges" if theirs else "not run",
        "Ratio": ratio(times.get("PyG"), times["past"]),
    }


def generated(facts, times, entities=5000):
    when = np.random.default_rng(1).integers(0, times, facts)
    rows = np.column_stack([skewed_triples(facts, entities, 100), when])
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3, ids=True, progress=False)
    return kg.split(by="time", progress=False)


def time_growth(options):
    def epoch(kg):
        for _ in tkd.SubgraphDataset(kg, SIZE, fanouts=FANOUTS, progress=False):
            pass

    def evaluation(kg):
        # Without `last`, ten times the queries would each get ten times the history.
        tkd.evaluate_forecast(recurrency(kg, last=50), kg, progress=False)

    graphs = {size: generated(*size) for size in ((10**5, 300), (10**6, 300), (10**5, 3000))}
    rows = []
    for name, work in (("An epoch", epoch), ("An evaluation", evaluation)):
        contenders = {size: seconds(partial(work, kg)) for size, kg in graphs.items()}
        base, *others = medians(contenders, min(options.rounds, 5)).values()
        row = {"Work": name, "100,000 facts at 300 times": duration(base)}
        more = zip(("Ten times the facts", "Ten times the times"), others, strict=True)
        rows.append(row | {what: ratio(took, base) for what, took in more})
    print_table("Generated graphs of 5,000 entities", rows)


def run(options):
    kg = tkd.KnowledgeGraph.load(options.data / "kg/ICEWS14", time=3).merged().split(at=(304, 334))
    time_baseline(kg, options)
    graphs = {"ICEWS14": kg, "2M facts": generated(2 * 10**6, 300, 200_000)}
    rows = [time_batches(name, graph, options) for name, graph in graphs.items()]
    print_table(f"A batch of one time, with fanouts {FANOUTS} and one negative each", rows)
    time_growth(options)
