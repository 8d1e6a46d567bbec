"""The contenders, in the order in which they run and are printed."""

import dataclasses

TARGETS = {"FB15K237": (0.27, 0.33), "WN18RR": (0.40, 0.46)}


@dataclasses.dataclass(frozen=True)
class Contender:
    """`module` is in this package, and has the `train` that referee.py describes."""

    name: str
    title: str
    module: str
    settings: dict = dataclasses.field(default_factory=dict)
    share: float = (
        1.0  # Of the time limit. A model that was tuned for the first target soon stalls.
    )

    @property
    def ends_by_itself(self):
        return not self.module.startswith("peers.")


# These three have the winner of a search on FB15K237. The tables are in peers/.
OPENKE = {
    "model": "TransE",
    "dim": 100,
    "p_norm": 2,
    "norm_flag": False,
    "margin": 6.0,
    "loss": "SigmoidLoss",
    "adv_temperature": 3.0,
    "optimizer": "Adagrad",
    "fused": True,
    "lr": 0.2,
    "batch_size": 1000,
    "neg_ent": 16,
    "sampling_mode": "cross",
}
PYKEEN = {
    "model": "MuRE",
    "dim": 48,
    "std": 0.01,
    "p": 2,
    "loss": "nssa",
    "margin": 6.0,
    "optimizer": "Adagrad",
    "lr": 0.2,
    "batch_size": 2048,
    "negatives": 4,
}
BIGGRAPH = {
    "operator": "translation",
    "comparator": "l2",
    "dimension": 64,
    "loss_fn": "softmax",
    "lr": 0.3,
    "batch_size": 2000,
    "num_batch_negs": 0,
    "num_uniform_negs": 125,
    "num_edge_chunks": 4,
}

# These are the settings in kbc's README, for rank 100.
KBC = {
    "FB15K237": {"rank": 100, "batch_size": 100, "reg": 0.05},
    "WN18RR": {"rank": 100, "batch_size": 100, "reg": 0.1},
}
# These are the best ComplEx of LibKGE's authors, from uma-pi1/kge-iclr20, to four digits.
LIBKGE = {
    "FB15K237": {
        "model": "reciprocal_relations_model",
        "reciprocal_relations_model.base_model.type": "complex",
        "complex.entity_embedder.dropout": 0.5,
        "complex.entity_embedder.regularize_weight": 6.704e-09,
        "complex.relation_embedder.dropout": 0.2268,
        "complex.relation_embedder.regularize_weight": 4.133e-14,
        "lookup_embedder.dim": 256,
        "lookup_embedder.initialize": "uniform_",
        "lookup_embedder.initialize_args.uniform_.a": -0.8328,
        "lookup_embedder.regularize_args.p": 3,
        "lookup_embedder.regularize_args.weighted": True,
        "negative_sampling.implementation": "batch",
        "negative_sampling.num_samples.s": 529,
        "negative_sampling.num_samples.o": 1000,
        "train.type": "negative_sampling",
        "train.batch_size": 1024,
        "train.optimizer.default.args.lr": 0.1826,
    },
    "WN18RR": {
        "model": "complex",
        "complex.entity_embedder.dropout": 0.3593,
        "complex.entity_embedder.regularize_weight": 4.523e-06,
        "complex.relation_embedder.dropout": 0.3112,
        "complex.relation_embedder.regularize_weight": 4.193e-10,
        "lookup_embedder.dim": 128,
        "lookup_embedder.initialize": "uniform_",
        "lookup_embedder.initialize_args.uniform_.a": -0.2815,
        "train.type": "1vsAll",
        "train.batch_size": 512,
        "train.optimizer.default.args.lr": 0.5256,
    },
}
# The model, the dimensions, the epochs and the regulariser of some calls of `fit`.
SIZES = {
    "FB15K237": [
        ("translation", 32, 4, 0.06),
        ("complex", 64, 8, 0.03),
        ("complex", 256, 8, 0.045),
    ],
    "WN18RR": [
        ("complex", 64, 6, 0.08),
        ("complex", 128, 20, 0.1),
    ],
}


def with_sizes(model, dimensions, epochs, regularisation):
    sizes = {"dimensions": dimensions, "epochs": epochs, "regularisation": regularisation}
    title = f"`fit`, {model}, {dimensions} dimensions, {epochs} epochs"
    return Contender("sized", title, "fitting", {"model": model, **sizes})


def contenders_for(graph):
    drop_in = OPENKE | {"our_loader": True}
    return [
        Contender("counting", "Counting", "counting"),
        *(with_sizes(*own) for own in SIZES[graph]),
        Contender("fit", "`fit`, no options", "fitting"),
        Contender("biggraph", "PyTorch-BigGraph", "peers.biggraph", BIGGRAPH, 0.25),
        Contender("pykeen", "PyKEEN", "peers.pykeen", PYKEEN, 0.25),
        Contender("openke", "OpenKE", "peers.openke", OPENKE, 0.25),
        *[Contender("drop-in", "OpenKE with our loader", "peers.openke", drop_in)]
        * (graph == "FB15K237"),
        Contender("kbc", "kbc", "peers.kbc", KBC[graph]),
        Contender("libkge", "LibKGE", "peers.libkge", LIBKGE[graph]),
    ]
