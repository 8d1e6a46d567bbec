"""The step of `fit`, and a step for a query of one's own, as a careful user would write them alone.

The formulas of the models come from the package, and are plain torch. Nothing else of it is used.
"""

import itertools

import torch
from torch.nn.functional import cross_entropy

from torchkg_data.embeddings.formulas import FORMULAS


class Table:
    """Adagrad on the rows of a batch or, if `dense`, torch's fused Adagrad on the whole table."""

    def __init__(self, rows, columns, dense):
        self.weight, self.dense = torch.empty(rows, columns).uniform_(-0.1, 0.1), dense
        if dense:
            self.optimiser = torch.optim.Adagrad([self.weight.requires_grad_()], 0.1, fused=True)
        else:
            self.sums = torch.zeros(rows, columns)

    def gather(self, ids):
        if self.dense:
            return self.weight.index_select(0, ids)
        self.ids, places = ids.unique(return_inverse=True)
        self.rows = self.weight.index_select(0, self.ids).requires_grad_()
        return self.rows.index_select(0, places)

    def step(self):
        if self.dense:
            self.optimiser.step()
            return self.optimiser.zero_grad()
        gradient = self.rows.grad
        sums = self.sums.index_select(0, self.ids).addcmul_(gradient, gradient)
        self.sums.index_copy_(0, self.ids, sums)
        rows = self.rows.detach().addcdiv_(gradient, sums.sqrt_().add_(1e-10), value=-0.1)
        return self.weight.index_copy_(0, self.ids, rows)


def batches(kg, batch_size, negatives):
    """Yield the given entities, relations, answers, candidates and log_q. There is no mask."""
    train = torch.tensor(kg.train)
    weights = train[:, ::2].flatten().bincount(minlength=kg.num_entities).sqrt()
    log_q, sides = (negatives * weights / weights.sum()).log(), itertools.cycle([False, True])
    # A long list in which each entity has its share is the fastest way to draw by weight.
    urn = torch.arange(kg.num_entities).repeat_interleave((4 * weights).round().long())
    while True:
        for rows in torch.randperm(len(train)).split(batch_size)[:-1]:
            given, relations, answers = train[rows].long().T
            if next(sides):
                given, relations, answers = answers, relations + kg.num_relations, given
            drawn = urn[torch.randint(len(urn), (batch_size // negatives, negatives))]
            yield given, relations, answers, drawn, log_q[drawn]


def steps(kg, model, dimensions, negatives, batch_size, *, dense, like_fit):
    """Yield after each step. `like_fit` adds the prior, the regulariser and the given entity."""
    formula, size = FORMULAS[model], batch_size
    entities = Table(kg.num_entities, dimensions, dense)
    of_relations = Table(2 * kg.num_relations, dimensions * formula.relation_parts, True)
    prior, zeros = torch.zeros(kg.num_entities), torch.zeros(size, dtype=torch.int64)
    for given, relations, answers, drawn, log_q in batches(kg, size, negatives):
        ids = torch.cat([answers, given, drawn.flatten()])
        rows, relation = entities.gather(ids), of_relations.gather(relations)
        answer, source, candidates = rows.tensor_split([size, 2 * size])
        queries, own, offsets, loss = formula.query(source, relation), [], -log_q, 0
        own.append((queries * answer).sum(1))
        if like_fit:
            biases = (formula.bias(rows) + prior[ids]).tensor_split([size, 2 * size])
            itself = (queries * source).sum(1) + biases[1]
            own = [own[0] + biases[0], itself.masked_fill(given == answers, -torch.inf)]
            offsets = offsets + biases[2].view_as(drawn)
            loss = 0.04 * formula.penalty(source, relation, answer).sum()
        chunks = (own.view(len(drawn), -1, dimensions) for own in (queries, candidates))
        scores = torch.baddbmm(offsets[:, None], next(chunks), next(chunks).mT).flatten(0, 1)
        loss += cross_entropy(torch.column_stack([*own, scores]), zeros, reduction="sum")
        loss.backward()
        entities.step()
        of_relations.step()
        yield
