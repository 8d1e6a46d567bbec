"""Train a model of facts in time: python train_temporal.py ICEWS14

The graph's rows are `head relation tail time`. The script ranks the test facts, each filtered at
its own time, checks that figure by brute force, and prints predictions by label.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from torch.nn.functional import embedding

import torchkg_data as tkd


def product(x, y):
    """Multiply complex vectors whose real parts come first."""
    (a, b), (c, d) = x.chunk(2, -1), y.chunk(2, -1)
    return torch.cat([a * c - b * d, a * d + b * c], -1)


class TimedComplEx(torch.nn.Module):
    """Scores an answer as ComplEx does, with `lasting + passing * time` for the relation."""

    def __init__(self, kg, dimensions=128):
        super().__init__()
        self.entities = tkd.EmbeddingTable(kg.num_entities, dimensions, std=0.1)
        # The first axis is the side to predict, and the last holds the two parts of a relation.
        self.relations = torch.nn.Parameter(0.3 * torch.randn(2, kg.num_relations, 2 * dimensions))
        self.times = torch.nn.Parameter(0.1 * torch.randn(len(kg.times), dimensions))

    def query(self, given, relations, side, times):
        lasting, passing = embedding(relations, self.relations[int(side == "head")]).chunk(2, 1)
        relation = lasting + product(passing, embedding(times, self.times))
        return product(self.entities(given), relation)

    def score(self, given, relations, side, times):
        return self.query(given, relations, side, times) @ self.entities.weight.T

    def loss(self, batch):
        side, (head, relation, tail) = batch["mode"].removesuffix("_batch"), batch["positives"].T
        ids = batch["entity_ids"]
        given, answer = (ids[head], ids[tail]) if side == "tail" else (ids[tail], ids[head])
        query = self.query(given, relation, side, batch["times"])
        # The batch's mask marks the candidates that are true at each fact's own time.
        softmax = tkd.sampled_softmax(query, self.entities(ids), batch)
        norms = (query.square() + self.entities(answer).square()).sum(1).mean()
        # Times are in order, so neighbouring ids are neighbouring days, which should be alike.
        return softmax + 0.03 * norms + 0.001 * self.times.diff(dim=0).square().sum()


def facts(kg, split):
    return np.column_stack([getattr(kg, split), kg.column("time", split)])


@torch.no_grad()
def mrr_by_brute_force(model, kg):
    ranks = []
    for side, given, answer in (("tail", 0, 2), ("head", 2, 0)):
        known = defaultdict(list)
        for fact in np.concatenate([facts(kg, s) for s in ("train", "valid", "test")]).tolist():
            known[fact[given], fact[1], fact[3]].append(fact[answer])
        for part in torch.tensor(facts(kg, "test")).split(1024):
            scores = model.score(part[:, given], part[:, 1], side, part[:, 3]).numpy()
            for fact, own in zip(part.tolist(), scores, strict=True):
                true = own[fact[answer]]
                rivals = np.delete(own, known[fact[given], fact[1], fact[3]])
                ranks.append(1 + (rivals > true).sum() + (rivals == true).sum() / 2)
    return np.mean(1 / np.array(ranks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="a folder or a table whose fourth column is the time")
    parser.add_argument("--labels", action="store_true", help="the rows hold labels, and not ids")
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()

    torch.manual_seed(0)
    kg = tkd.KnowledgeGraph.load(options.graph, time=3, ids=not options.labels)
    if not len(kg.test):
        kg = kg.split(valid=0, test=0.1)
    model = TimedComplEx(kg)
    optimiser = torch.optim.Adagrad(model.parameters(), lr=0.1)
    sampling = {"chunk_size": 512, "neg_ent": 512, "compact": True, "with_log_q": True}
    loader = tkd.SharedSamplingDataset(kg, 1024, **sampling).loader()
    for _ in range(options.epochs):
        for batch in loader:
            optimiser.zero_grad()
            model.loss(batch).backward()
            optimiser.step()
            model.entities.step()

    mrr = tkd.evaluate_link_prediction(model.score, kg, batch_size=1024)["mrr"]
    print(f"time-filtered MRR {mrr:.6f}, by brute force {mrr_by_brute_force(model, kg):.6f}")
    heads, relations, _, times = torch.tensor(facts(kg, "test")[:3]).T
    best = kg.entities.labels(model.score(heads, relations, "tail", times).argmax(1))
    print(kg.to_pandas("test")[:3].assign(predicted=best).to_string())


if __name__ == "__main__":
    main()
