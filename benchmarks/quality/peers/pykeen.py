"""PyKEEN: its triples factory, models, losses and training loops, without workers."""

import torch
from pykeen import models, training
from pykeen.nn import Embedding
from pykeen.triples import TriplesFactory

from benchmarks.quality.peers.scoring import distances, renumbered


def make_model(name, dim, *, std, relation_std=None, p=2, power_norm=False, **common):
    """The embeddings start with the spread `std`, and nothing constrains or regularises them."""
    if name == "MuRE":
        return models.MuRE(
            embedding_dim=dim,
            p=p,
            power_norm=power_norm,
            entity_initializer_kwargs={"std": std},
            relation_matrix_initializer_kwargs={"a": 1, "b": 1},
            **common,
        )

    def table(rows, std):
        return Embedding(
            max_id=rows,
            shape=(1, dim) if name == "CP" else dim,
            dtype=torch.cfloat if name == "ComplEx" else None,
            initializer="normal",
            initializer_kwargs={"std": std},
        )

    triples = common["triples_factory"]
    entities = table(triples.num_entities, std)
    return models.ERModel(
        interaction=name,
        interaction_kwargs={"p": p, "power_norm": power_norm} if name == "TransE" else None,
        # CP with one table for both ends is DistMult, but is computed as a matrix product.
        entity_representations=[entities, entities] if name == "CP" else entities,
        relation_representations=table(triples.num_relations, relation_std or std),
        **common,
    )


def scorer(model, name):
    """For three models, `predict` makes a tensor [B, E, dim], which takes minutes in all."""

    def own_score(entities, relations, side):
        pairs = (entities, relations) if side == "tail" else (relations, entities)
        scores = (model.predict_t if side == "tail" else model.predict_h)(torch.stack(pairs, 1))
        model.train()
        return scores

    def score(entities, relations, side):
        model.eval()
        points, *biases = (table() for table in model.entity_representations)
        # Relation r has the row 2r, and its reciprocal has the next one.
        rows = 2 * relations + (side == "head")
        vectors, *scales = (table(rows) for table in model.relation_representations)
        model.train()
        if name == "DistMult":
            return (points[entities] * vectors) @ points.T
        queries = points[entities] * (scales[0] if scales else 1) + vectors
        p, power_norm = model.interaction.p, model.interaction.power_norm
        scores = -(distances(queries, points, p) ** (p if power_norm else 1))
        return scores + biases[0][entities, None] + biases[1] if biases else scores

    return score if name in ("DistMult", "MuRE", "TransE") else own_score


class Offer(training.TrainingCallback):
    def __init__(self, run, score):
        super().__init__()
        self.run, self.score = run, score

    def pre_batch(self, **_):
        self.run.checkpoint(self.score)


def train(run, *, model, dim, loss, optimizer, lr, batch_size, negatives, **options):
    """Train with reciprocal relations. `negatives` is their number, or "all" for 1-to-N."""
    task = run.task
    triples = TriplesFactory.from_path(task.scratch / "train.tsv", create_inverse_triples=True)
    run.loaded()
    names = {"margin": "margin", "temperature": "adversarial_temperature"}
    loss_options = {names[name]: options.pop(name) for name in names if name in options}
    network = make_model(
        model,
        dim,
        triples_factory=triples,
        loss=loss,
        loss_kwargs=loss_options,
        random_seed=task.seed,
        **options,
    ).to(task.device)
    common = {
        "model": network,
        "triples_factory": triples,
        "optimizer": optimizer,
        "optimizer_kwargs": {"lr": lr, "fused": task.device == "cpu" or optimizer == "Adam"},
        "automatic_memory_optimization": False,
    }
    if negatives == "all":
        loop = training.LCWATrainingLoop(**common)
    else:
        sampler = {"num_negs_per_pos": negatives, "corruption_scheme": ["tail"]}
        loop = training.SLCWATrainingLoop(negative_sampler_kwargs=sampler, **common)
    labels = (sorted(ids, key=ids.get) for ids in (triples.entity_to_id, triples.relation_to_id))
    loop.train(
        triples,
        num_epochs=10**6,
        batch_size=batch_size,
        use_tqdm=False,
        pin_memory=task.device != "cpu",
        callbacks=Offer(run, renumbered(scorer(network, model), run, *labels)),
    )
