"""kbc (Lacroix et al., 2018): its ComplEx, its regulariser N3 and its training loop."""

import numpy as np
import torch
from kbc.models import ComplEx
from kbc.optimizers import KBCOptimizer
from kbc.regularizers import N3


def train(run, *, rank, batch_size, reg, init=1e-3, learning_rate=0.1):
    """The names are those of its command line. It starts from ids, so it has less to load."""
    device, entities, relations = run.task.device, run.num_entities, run.num_relations
    torch.Tensor.cuda = lambda tensor: tensor.to(device)  # Its loop knows no other device.
    triples = torch.from_numpy(np.loadtxt(run.task.scratch / "train.tsv", np.int64))
    examples = torch.cat([triples, triples.flip(1) + torch.tensor([0, relations, 0])])
    run.loaded()
    model = ComplEx((entities, 2 * relations, entities), rank, init).to(device)

    def score(given, asked, side):
        rows = asked + relations * (side == "head")
        return model.get_queries(torch.stack([given, rows], 1)) @ model.get_rhs(0, entities)

    optimiser = torch.optim.Adagrad(model.parameters(), learning_rate)
    optimiser.register_step_post_hook(lambda *_: run.checkpoint(score))
    loop = KBCOptimizer(model, N3(reg), optimiser, batch_size, verbose=False)
    while True:
        loop.epoch(examples)
