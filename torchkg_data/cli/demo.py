"""Train a small model on a generated graph, or on yours, and show its predictions."""

import argparse
import itertools

import numpy as np

from torchkg_data.cli.load_flags import add_load_flags, load_options
from torchkg_data.cli.predict import print_links
from torchkg_data.embeddings.fitting import fit
from torchkg_data.kg.graph import KnowledgeGraph

# The demo is meant to be brief, so a larger graph gets fewer epochs.
_DIMENSIONS, _MOST_EPOCHS, _POSITIVES = 64, 30, 4_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", nargs="?", help="anything that KnowledgeGraph.load reads")
    add_load_flags(parser)


def run(flags: argparse.Namespace) -> None:
    path = flags.graph
    kg = lattice_graph() if path is None else KnowledgeGraph.load(path, **load_options(flags))
    print(kg, flush=True)
    epochs = min(_MOST_EPOCHS, 1 + _POSITIVES // len(kg.train))
    model = fit(kg, "translation", dimensions=_DIMENSIONS, epochs=epochs)
    print(model, flush=True)
    head, relation, _ = kg.train[0].tolist()
    head, relation = kg.entities.label(head), kg.relations.label(relation)
    print_links(model.predict(head=head, relation=relation, k=3, filter_by="train"))


def lattice_graph() -> KnowledgeGraph:
    """Make a graph that translations fit: entities are points, and relations are moves."""
    side, random = 12, np.random.default_rng(0)
    points = np.array(list(itertools.product(range(side), repeat=3)))
    moves = np.array([move for move in itertools.product(range(-1, 3), repeat=3) if any(move)])
    ends = points[:, None] + random.permutation(moves)[:24]
    heads, relations = np.nonzero(((ends >= 0) & (ends < side)).all(-1))
    tails = ends[heads, relations] @ [side * side, side, 1]
    triples = random.permutation(np.stack([heads, relations, tails], 1))
    return KnowledgeGraph(triples[2000:], triples[:1000], triples[1000:2000])
