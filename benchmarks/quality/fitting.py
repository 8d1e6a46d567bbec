"""This package's contender: one call of `fit`. Its rate falls to 0, so only its end is judged."""

from torchkg_data import KnowledgeGraph, fit
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.graph import data_of, graph_of


def train(run, **settings):
    kg = KnowledgeGraph.load(run.task.folder)
    if settings:
        # No contender's evaluation is timed. Without settings it is, since `fit` chooses by it.
        kg = graph_of(data_of(kg).with_facts({"valid": Facts(kg.valid[:0])}))
    run.loaded()
    model = fit(
        kg, **settings, seed=run.task.seed, device=run.task.device, threads=run.task.threads
    )
    run.offer(model.score)
