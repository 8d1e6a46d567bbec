"""The baseline that learns nothing: how often an entity occurs on that side of the relation."""

import torch

from torchkg_data import KnowledgeGraph


def train(run):
    kg = KnowledgeGraph.load(run.task.folder)
    run.loaded()
    heads, relations, tails = torch.tensor(kg.train, dtype=torch.int64, device=run.task.device).T
    counts = {}
    for side, entities in (("head", heads), ("tail", tails)):
        cells = relations * kg.num_entities + entities
        totals = cells.bincount(minlength=kg.num_relations * kg.num_entities)
        counts[side] = totals.view(kg.num_relations, -1).float()
    run.offer(lambda entities, relations, side: counts[side][relations])
