"""OpenKE: its models, losses and Trainer, fed by its own loader or by ours."""

import contextlib
import io

import torch
from openke.config import Trainer
from openke.module import loss as losses
from openke.module import model as models
from openke.module.strategy import NegativeSampling
from torch.nn.functional import normalize

from benchmarks.openke_peer import openke_loader
from benchmarks.quality.peers.scoring import distances
from torchkg_data import TrainDataLoader


def scorer(model):
    """The model's own `predict` gathers three rows for every candidate, which takes minutes."""

    def translation(entities, relations, side):
        points, moves = model.ent_embeddings.weight, model.rel_embeddings(relations)
        if model.norm_flag:
            points, moves = normalize(points), normalize(moves)
        queries = points[entities] + (moves if side == "tail" else -moves)
        return -distances(queries, points, model.p_norm)

    def product(entities, relations, side):
        points = model.ent_embeddings.weight
        return (points[entities] * model.rel_embeddings(relations)) @ points.T

    def complex_product(entities, relations, side):
        points = torch.complex(model.ent_re_embeddings.weight, model.ent_im_embeddings.weight)
        turns = torch.complex(
            model.rel_re_embeddings(relations), model.rel_im_embeddings(relations)
        )
        queries = points[entities] * (turns if side == "tail" else turns.conj())
        return torch.view_as_real(queries).flatten(1) @ torch.view_as_real(points).flatten(1).T

    def rotation(entities, relations, side):
        real, imaginary = model.ent_embeddings.weight.T.contiguous().chunk(2)
        angles = model.rel_embeddings(relations).T * model.pi_const / model.rel_embedding_range
        turns = torch.exp(1j * (angles if side == "tail" else -angles))
        queries = (torch.complex(real[:, entities], imaginary[:, entities]) * turns)[:, :, None]
        parts = zip(queries, real, imaginary, strict=True)
        return -sum(torch.hypot(query.real - x, query.imag - y) for query, x, y in parts)

    return {
        models.TransE: translation,
        models.DistMult: product,
        models.ComplEx: complex_product,
        models.RotatE: rotation,
    }[type(model)]


def train(
    run,
    *,
    model,
    loss,
    optimizer,
    lr,
    neg_ent,
    batch_size=None,
    nbatches=None,
    sampling_mode="normal",
    bern_flag=0,
    margin=None,
    adv_temperature=None,
    regul_rate=0.0,
    fused=False,
    epochs=10**6,
    our_loader=False,
    **model_options,
):
    """The names are OpenKE's. The margin goes to a margin loss, or else to the model."""
    task = run.task
    sampling = {"batch_size": batch_size, "nbatches": nbatches, "neg_ent": neg_ent}
    sampling |= {"sampling_mode": sampling_mode, "bern_flag": bern_flag, "threads": task.threads}
    if our_loader:
        loader = TrainDataLoader(task.folder, seed=task.seed, **sampling)
    else:
        loader = openke_loader(task.openke, task.folder, **sampling)
    run.loaded()
    loss_options = {"adv_temperature": adv_temperature}
    if margin is not None:
        (loss_options if loss == "MarginLoss" else model_options)["margin"] = margin
    model = getattr(models, model)(loader.get_ent_tot(), loader.get_rel_tot(), **model_options)
    loss = getattr(losses, loss)(**loss_options)
    objective = NegativeSampling(model, loss, loader.get_batch_size(), regul_rate).to(task.device)
    score = scorer(model)

    class Batches:
        def __iter__(self):
            for batch in loader:
                yield batch
                run.checkpoint(score)

    trainer = Trainer(objective, Batches(), epochs, lr, task.device != "cpu", optimizer)
    if fused:  # The Trainer keeps an optimiser that it is given, and torch's fused ones are faster.
        trainer.optimizer = getattr(torch.optim, optimizer)(model.parameters(), lr, fused=True)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        trainer.run()
