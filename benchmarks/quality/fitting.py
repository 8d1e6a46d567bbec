"""This package's contender: one call of `fit`. Its rate falls to 0, so only its end is judged."""

from torchkg_data import KnowledgeGraph, fit


def train(run, **settings):
    kg = KnowledgeGraph.load(run.task.folder)
    if settings:
        # No contender's evaluation is timed. Without settings it is, since `fit` chooses by it.
        kg = KnowledgeGraph(kg.train, num_entities=kg.num_entities, num_relations=kg.num_relations)
    run.loaded()
    model = fit(
        kg, **settings, seed=run.task.seed, device=run.task.device, threads=run.task.threads
    )
    run.offer(model.score)
