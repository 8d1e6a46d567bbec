"""Ranking FB15K237's test set, beside PyKEEN's evaluator. Scoring is not counted on either side."""

import time

import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import DistMult
from pykeen.triples import CoreTriplesFactory

import torchkg_data as tkd
from benchmarks.measure import duration, medians, print_table, ratio, seconds


def run(options):
    kg = tkd.KnowledgeGraph.load(options.data / "kg/FB15K237")
    train, valid, test = (torch.tensor(t, dtype=torch.int64) for t in (kg.train, kg.valid, kg.test))
    table, scoring = torch.rand(1024, kg.num_entities), []

    def score(entities, *_):
        start = time.perf_counter()
        scores = table[entities % len(table)]
        scoring.append(time.perf_counter() - start)
        return scores

    class Model(DistMult):
        def predict(self, hrt_batch, target, **_):
            return score(hrt_batch[:, 2 if target == "head" else 0])

    factory = CoreTriplesFactory(train, kg.num_entities, kg.num_relations)
    model = Model(triples_factory=factory, embedding_dim=2, random_seed=0)

    def without_scoring(work):
        def contender():
            scoring.clear()
            return seconds(work)() - sum(scoring)

        return contender

    def pykeen(size, triples=test):
        settings = {"additional_filter_triples": [train, valid], "use_tqdm": False}
        return lambda: RankBasedEvaluator().evaluate(model, triples, batch_size=size, **settings)

    trials = {size: without_scoring(pykeen(size, test[:2048])) for size in (32, 256)}
    times = medians(trials, 1)
    works = {"PyKEEN": pykeen(min(times, key=times.get))}
    works["ours"] = lambda: tkd.evaluate_link_prediction(score, kg, progress=False)
    times = medians({name: without_scoring(work) for name, work in works.items()}, 3)
    ours, theirs = times.pop("ours"), min(times.values())
    row = {"Ours": duration(ours), "PyKEEN": duration(theirs), "Ratio": ratio(theirs, ours)}
    print_table("Filtered ranks of 40,932 queries; PyKEEN at its better batch size", [row])
