"""Forecast facts from their past: python train_forecaster.py ICEWS14 --at 304 334

The graph's rows are `head relation tail time`. The script splits them by time, and compares a
baseline that only counts with a model that learns which earlier facts foretell an answer.
"""

import argparse

import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout, embedding, embedding_bag, normalize

import torchkg_data as tkd


def recurrency(kg, last=None):
    """Expect a query's own earlier answers, the latest most, and then its relation's usual ones."""
    (_, answers), kinds = kg.edges()
    usual = torch.zeros(2 * kg.num_relations, kg.num_entities)
    usual.index_put_((kinds, answers), torch.tensor(1e-7), accumulate=True)

    def score(entities, relations, side, times, past):
        rows, _, answers, when = past.history(entities, relations, side, times, last)
        scores = usual.index_select(0, relations + kg.num_relations * (side == "head"))
        return scores.index_put_((rows, answers), 2 ** (0.02 * (when - times[0])), accumulate=True)

    return score


def two_layers(inputs, hidden, outputs):
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Forecaster(nn.Module):
    """Scores an answer by its vector, by the latest news, and by its facts with the given entity.

    A kind is a relation with a direction. Kind r + R is relation r, read from its tail.
    """

    def __init__(self, kg, dimensions=64, channels=24):
        super().__init__()
        kinds = 2 * kg.num_relations
        self.entities = nn.Parameter(0.05 * torch.randn(kg.num_entities, dimensions))
        self.kinds = nn.Parameter(0.3 * torch.randn(kinds, dimensions))
        self.asked = nn.Parameter(0.5 * torch.randn(kinds, channels))
        self.seen = nn.Parameter(0.5 * torch.randn(kinds, channels))
        self.same = nn.Parameter(2 * (torch.arange(channels) % 2.0))
        self.log_rates = nn.Parameter(torch.linspace(-6, 0, channels))
        self.trust = nn.Parameter(torch.full([kinds, 2], 0.5))
        self.query = two_layers(3 * dimensions, 128, dimensions)
        self.judge = two_layers(2 * channels + 2, 48, 1)

    def evidence(self, entities, kinds, now, past):
        """Return each pair of a query's row and an entity that it has met, with a vector."""
        facts = [past.history(entities, None, side, now, last=150) for side in ("tail", "head")]
        facts[1][1] += past.num_relations
        rows, seen, others, when = torch.cat(facts, 1)
        # Each channel weighs a fact by how its kind suits the query, and forgets at its own rate.
        suits = embedding(kinds[rows], self.asked) * embedding(seen, self.seen)
        suits += ((seen == kinds[rows]).float() - 0.8)[:, None] * self.same
        ages, places = (now - 1 - when).unique(return_inverse=True)
        weights = suits.sigmoid() * embedding(places, (-ages[:, None] * self.log_rates.exp()).exp())
        pairs, places = (rows * past.num_entities + others).unique(return_inverse=True)
        sums = weights.new_zeros(len(pairs), weights.shape[1]).index_add(0, places, weights)
        return pairs // past.num_entities, pairs % past.num_entities, (10 * sums).log1p()

    def news(self, kinds, now, past):
        """Count how often each entity has lately been an answer: of these kinds, and of any."""
        recent = past.before(now, window=30)
        (_, answers), seen = recent.edges()
        weights = 0.9 ** (now - torch.tensor(recent.column("time"))).repeat(2)
        counts = torch.zeros(len(self.kinds), past.num_entities)
        counts.index_put_((seen, answers), weights, accumulate=True)
        overall = torch.zeros(past.num_entities).index_add_(0, answers, weights)
        return (5 * counts[kinds]).log1p(), overall.log1p()

    def forward(self, entities, relations, side, times, past):
        kinds, now = relations + past.num_relations * (side == "head"), int(times[0])
        rows, others, evidence = self.evidence(entities, kinds, now, past)
        vectors = dropout(self.entities, 0.2, self.training)
        starts, weights = (
            torch.searchsorted(rows, torch.arange(len(kinds))),
            evidence.detach()[:, 10],
        )
        company = embedding_bag(others, vectors, starts, mode="sum", per_sample_weights=weights)
        query = [embedding(entities, vectors), embedding(kinds, self.kinds), normalize(company)]
        query = self.query(dropout(torch.cat(query, 1), 0.2, self.training))

        distinct, places = kinds.unique(return_inverse=True)
        (own, overall), trust = self.news(distinct, now, past), self.trust[distinct]
        scores = (trust[:, :1] * own + trust[:, 1:] * overall).index_select(0, places)
        news = torch.stack([own[places[rows], others], overall[others]], 1)
        bonus = self.judge(torch.cat([evidence, embedding(kinds[rows], self.asked), news], 1))
        return scores.addmm_(query, vectors.T).index_put_((rows, others), bonus[:, 0], True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="a folder or a table whose fourth column is the time")
    parser.add_argument("--at", nargs=2, help="the first times of valid and of test")
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()

    torch.manual_seed(0)
    kg = tkd.KnowledgeGraph.load(options.graph, time=3).merged().split(by="time", at=options.at)
    model = Forecaster(kg)
    # Each batch has one time. The loss is over all entities, so it needs no negatives.
    batches = tkd.LinkPredictionDataset(
        kg, "train", 512, by_time=True, shuffle=True, filtered=False
    )
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    steps = options.epochs * len(batches)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, steps, pct_start=0.1)
    for _ in range(options.epochs):
        for batch in batches:
            (heads, relations, tails), times = batch["triples"].T, batch["times"]
            past = kg.before(times[0])
            optimiser.zero_grad()
            cross_entropy(model(heads, relations, "tail", times, past), tails).backward()
            cross_entropy(model(tails, relations, "head", times, past), heads).backward()
            optimiser.step()
            schedule.step()

    for name, score in (("recurrency", recurrency(kg)), ("learned", model.eval())):
        single, multi = (tkd.evaluate_forecast(score, kg, steps=s) for s in ("single", "multi"))
        print(f"{name}: single-step MRR {single['mrr']:.3f}, multi-step MRR {multi['mrr']:.3f}")
    head, relation, _ = kg.to_pandas("test").iloc[-1, :3]
    best, _ = tkd.predict(model, kg, head, relation, "tail", 3, times=len(kg.times))
    print(f"next, ({head}, {relation}, ?): {', '.join(kg.entities.labels(best[0]))}")


if __name__ == "__main__":
    main()
