"""The model that the training examples share: DistMult, with a query that is written in PyTorch."""

from torch import nn

import torchkg_data as tkd

SAMPLING = {"chunk_size": 128, "neg_ent": 128, "degree_power": 0.5}
SAMPLING |= {"compact": True, "with_log_q": True}


class DistMult(nn.Module):
    def __init__(self, kg, dimensions=64):
        super().__init__()
        self.entities = tkd.EmbeddingTable(kg.num_entities, dimensions, lr=0.2)
        # Relation r + R is the reciprocal of relation r, and predicts its heads.
        self.relations = nn.Embedding(2 * kg.num_relations, dimensions)
        self.reciprocal = kg.num_relations

    def query(self, given, relations, side):
        return self.entities(given) * self.relations(relations + self.reciprocal * (side == "head"))

    def forward(self, batch):
        """Return the loss of a batch that has the options in SAMPLING."""
        side, (heads, relations, tails) = batch["mode"].removesuffix("_batch"), batch["positives"].T
        ids = batch["entity_ids"]
        queries = self.query(ids[heads if side == "tail" else tails], relations, side)
        penalty = 0.05 * queries.square().sum(1).mean()
        return tkd.sampled_softmax(queries, self.entities(ids), batch) + penalty

    def score(self, given, relations, side):
        """Score every entity as the head or the tail of each query."""
        return self.query(given, relations, side) @ self.entities.weight.T
