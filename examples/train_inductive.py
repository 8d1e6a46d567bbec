"""Predict links between entities never seen: python train_inductive.py fb237_v1 fb237_v1_ind

A small network in the manner of NBFNet (Zhu et al., 2021) has no vector for any entity. It starts
at a query's entity, and passes messages along the paths from there. So it can be tested on another
graph that has the same relations.
"""

import argparse

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, pad

import torchkg_data as tkd


class PathNetwork(nn.Module):
    def __init__(self, relations, width=32, layers=4):
        super().__init__()
        self.relations = relations
        self.queries = nn.Embedding(2 * relations, width)
        # In each layer, the query decides how each type of edge scales a message.
        self.scales = nn.ModuleList(nn.Linear(width, 2 * relations * width) for _ in range(layers))
        self.updates = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width), nn.ReLU())
            for _ in range(layers)
        )
        # No path reaches most entities. The types of their own edges still say what they are.
        self.kinds = nn.Embedding(2 * relations, width)
        self.output = nn.Sequential(nn.Linear(3 * width, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, edges, entities, given, relations, side, wanted):
        """Score the entities `wanted` [B, K] for each query, in a graph of `entities` entities."""
        (sources, targets), types = edges
        query = self.queries(relations + self.relations * (side == "head"))
        rows = torch.arange(len(given))
        nothing = torch.zeros(len(given), entities, dtype=torch.bool)
        # Only an entity that a query has reached gets a state. `places` has the row of that state.
        places = torch.full(nothing.shape, -1)
        places[rows, given], states = rows, query
        for scale, update in zip(self.scales, self.updates, strict=True):
            active = (places >= 0)[:, sources]
            if update is self.updates[-1]:  # The last layer would be the largest by far.
                active &= nothing.scatter(1, wanted, True)[:, targets]
            owner, edge = active.nonzero().T
            messages = states.index_select(0, places[owner, sources[edge]])
            scales = scale(query).view(-1, query.shape[1])
            messages = messages * scales.index_select(0, owner * 2 * self.relations + types[edge])
            new = nothing.index_put((owner, targets[edge]), torch.tensor(True)) & (places < 0)
            places[new] = torch.arange(int(new.sum())) + len(states)
            states = pad(states, (0, 0, 0, int(new.sum())))
            sums = torch.zeros_like(states).index_add_(0, places[owner, targets[edge]], messages)
            states = states + update(torch.cat([states, sums.index_add_(0, rows, query)], 1))
        found = embedding(places.gather(1, wanted) + 1, pad(states, (0, 0, 1, 0)))
        kinds = query.new_zeros(entities, query.shape[1]).index_add_(0, targets, self.kinds(types))
        kinds, query = embedding(wanted, kinds.tanh()), query[:, None].expand_as(found)
        return self.output(torch.cat([found, query, query * kinds], 2))[..., 0]


def train_epoch(model, optimiser, kg, loader, hide):
    edge_index, edge_type = kg.edges()
    kept, total = torch.ones(len(edge_type), dtype=torch.bool), 0.0
    for batch in loader:
        side, (head, relation, tail) = batch["mode"].removesuffix("_batch"), batch["positives"].T
        # Without this, the network would learn to follow the very edge that it is asked for.
        if hide == "pair":
            hidden = kg.edges_between(head, tail)
        else:
            hidden = torch.cat([batch["index"], batch["index"] + len(kg.train)])
        kept[hidden] = hide == "nothing"
        edges = edge_index[:, kept], edge_type[kept]
        kept[hidden] = True

        given, answer = (head, tail) if side == "tail" else (tail, head)
        wanted = torch.column_stack([answer, batch["negatives"]])
        scores = model(edges, kg.num_entities, given, relation, side, wanted)
        true, false = scores[:, 0], scores[:, 1:]
        # Negatives that score high weigh more.
        weights = false.detach().mul(2).softmax(1)
        loss = binary_cross_entropy_with_logits(true, torch.ones_like(true), reduction="sum")
        loss += binary_cross_entropy_with_logits(false, 0 * weights, weights, reduction="sum")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.item()
    return total / len(kg.train)


def scorer(model, kg):
    edges, everyone = kg.edges(), torch.arange(kg.num_entities)

    def score(given, relations, side, candidates=None):
        scored = everyone.expand(len(given), -1) if candidates is None else candidates
        return model(edges, len(everyone), given, relations, side, scored)

    return score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="the graph to train on, with a validation split")
    parser.add_argument(
        "unseen", help="a graph of other entities, whose held-out triples are ranked"
    )
    parser.add_argument("--hide", choices=["triple", "pair", "nothing"], default="triple")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--layers", type=int, default=4)
    options = parser.parse_args()

    torch.manual_seed(0)
    kg = tkd.KnowledgeGraph.load(options.graph)
    unseen = tkd.KnowledgeGraph.load(options.unseen, relations=kg.relations)
    model = PathNetwork(kg.num_relations, layers=options.layers)
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    dataset = tkd.CrossSamplingDataset(kg, 16, neg_ent=32, layout="grouped", with_index=True)
    best = (0.0, None)
    for epoch in range(options.epochs):
        loss = train_epoch(model, optimiser, kg, dataset.loader(), options.hide)
        mrr = tkd.evaluate_link_prediction(scorer(model, kg), kg, "valid", batch_size=8)["mrr"]
        print(f"epoch {epoch}: loss {loss:.3f}, validation MRR {mrr:.3f}", flush=True)
        if mrr > best[0]:
            best = (mrr, {name: value.clone() for name, value in model.state_dict().items()})
    model.load_state_dict(best[1])

    score = scorer(model, unseen)
    full = tkd.evaluate_link_prediction(score, unseen, batch_size=8)
    sampled = tkd.evaluate_link_prediction(score, unseen, batch_size=8, candidates=50)
    print(f"among all unseen entities: MRR {full['mrr']:.3f}, Hits@10 {full['hits@10']:.3f}")
    print(f"among 50: Hits@10 {sampled['hits@10']:.3f} (NBFNet reports 0.834 on fb237_v1)")
    asked = unseen.to_pandas("test")[:3]
    ids, _ = tkd.predict(
        score, unseen, asked["head"], asked["relation"], "tail", 1, filter_by="train"
    )
    print(asked.assign(predicted=unseen.entities.labels(ids[:, 0])).to_string())


if __name__ == "__main__":
    main()
