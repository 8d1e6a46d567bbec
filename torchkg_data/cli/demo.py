"""Train a translation model on a generated graph, or on yours."""

import argparse
import contextlib
import itertools

import numpy as np

from torchkg_data._runtime.progress import progress_bar
from torchkg_data.cli.demo_model import TranslationModel
from torchkg_data.cli.load_flags import add_load_flags, load_options
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.evaluation.ranking import evaluate_link_prediction
from torchkg_data.kg.graph import KnowledgeGraph, graph_of
from torchkg_data.kg.sampling.datasets import SharedSamplingDataset

_DIMENSIONS = 64
_EPOCHS = 8
_BATCH_SIZE, _CHUNK_SIZE, _NEGATIVES = 2048, 64, 64
# These limits keep the demo under a minute on a graph of any size.
_MAX_STEPS = 150
_MAX_SPLIT = 5_000_000
_MAX_SCORES = 20_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", nargs="?", help="anything that KnowledgeGraph.load reads")
    add_load_flags(parser)


def run(flags: argparse.Namespace) -> None:
    path = flags.graph
    kg = lattice_graph() if path is None else KnowledgeGraph.load(path, **load_options(flags))
    if not len(kg.valid) and not len(kg.test) and len(kg.train) <= _MAX_SPLIT:
        # A graph with no triple to spare is ranked on its training triples.
        with contextlib.suppress(ValueError):
            kg = kg.split(valid=0, test=min(1000, len(kg.train) // 10))
    print(kg, flush=True)
    batch_size = min(_BATCH_SIZE, max(1, len(kg.train) // 32))
    chunk_size = min(_CHUNK_SIZE, batch_size)
    dataset = SharedSamplingDataset(
        kg,
        batch_size - batch_size % chunk_size,
        chunk_size=chunk_size,
        neg_ent=_NEGATIVES,
        degree_power=1.0,
        compact=True,
        drop_last=True,
    )
    model = TranslationModel(kg, _DIMENSIONS)
    steps = min(len(dataset), _MAX_STEPS)
    if steps < len(dataset):
        print(f"Each epoch stops after {steps} of its {len(dataset):,} batches.")
    _report("before", model, kg)
    for epoch in range(1, _EPOCHS + 1):
        total = 0.0
        with progress_bar(f"epoch {epoch}", steps, show=True, unit="batch") as bar:
            for batch in itertools.islice(dataset, steps):
                total += model.step(batch)
                bar.update()
        print(f"epoch {epoch}: loss {total / steps:.3f}", flush=True)
    _report("after", model, kg)


def _report(when: str, model: TranslationModel, kg: KnowledgeGraph) -> None:
    """Rank a sample of the held-out triples, or of the training triples if none is held out."""
    split = next(name for name in ("test", "valid", "train") if len(getattr(kg, name)))
    triples = getattr(kg, split)
    count = min(len(triples), 1000, max(10, _MAX_SCORES // kg.num_entities))
    sample = np.random.default_rng(0).choice(len(triples), count, replace=False)
    splits = {"train": kg.train, "valid": np.vstack([kg.valid, kg.test]), "test": triples[sample]}
    graph = graph_of(GraphData(splits, kg.entities, kg.relations))
    figures = evaluate_link_prediction(model.score, graph)
    print(
        f"{when} training: MRR {figures['mrr']:.3f}, Hits@10 {figures['hits@10']:.3f} "
        f"(filtered, on {count:,} {split} triples)",
        flush=True,
    )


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
