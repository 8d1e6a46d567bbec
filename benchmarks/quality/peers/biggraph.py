"""PyTorch-BigGraph: its importer, and then its training loop with Hogwild workers."""

import contextlib
import functools
import io
import multiprocessing
import tempfile

# A worker imports this module as it starts. Its optimiser would import this one on the clock.
import torch._dynamo  # noqa: F401
from torchbiggraph.config import parse_config
from torchbiggraph.converters.importers import TSVEdgelistReader, convert_input_data
from torchbiggraph.graph_storages import ENTITY_STORAGES, RELATION_TYPE_STORAGES
from torchbiggraph.train_cpu import TrainingCoordinator

from benchmarks.quality.peers.scoring import renumbered


class Coordinator(TrainingCoordinator):
    """Offers the model after each chunk of edges, where it would save it and read it back.

    That makes the loop faster than the published one. No other contender spends time on saving.
    """

    offer = None

    def _swap_partitioned_embeddings(self, old, new, stats):
        loaded = self.holder.partitioned_embeddings
        return 0 if loaded else super()._swap_partitioned_embeddings(old, new, stats)

    def _maybe_write_checkpoint(self, *position):
        self.offer()


def configure(folder, operator, **settings):
    """Dynamic relations mix all relations in a batch, and give each an operator for each side."""
    fixed = {
        "entity_path": f"{folder}/entities",
        "edge_paths": [f"{folder}/edges"],
        "checkpoint_path": f"{folder}/model",
        "entities": {"all": {"num_partitions": 1}},
        "relations": [{"name": "all", "lhs": "all", "rhs": "all", "operator": operator}],
        "dynamic_relations": True,
        "global_emb": False,
        "eval_fraction": 0,
        "hogwild_delay": 0,
        "num_epochs": 10**6,
    }
    return parse_config(fixed | settings)


def import_triples(config, path):
    """Return the labels of the entities and of the relations, in the order of their new ids."""
    with contextlib.redirect_stdout(io.StringIO()):
        convert_input_data(
            config.entities,
            config.relations,
            config.entity_path,
            config.edge_paths,
            [path],
            TSVEdgelistReader(lhs_col=0, rel_col=1, rhs_col=2),
            dynamic_relations=True,
        )
    return (
        ENTITY_STORAGES.make_instance(config.entity_path).load_names("all", 0),
        RELATION_TYPE_STORAGES.make_instance(config.entity_path).load_names(),
    )


def scorer(loop):
    """Score with the model's own operators and comparator."""

    def score(entities, relations, side):
        model, table = loop.model, loop.holder.partitioned_embeddings["all", 0]
        operator = (model.lhs_operators if side == "tail" else model.rhs_operators)[0]
        queries = model.adjust_embs(table[entities.cpu()], relations.cpu(), "all", operator)[None]
        candidates = model.comparator.prepare(table)[None]
        scores = model.comparator(queries, queries, candidates[:, :0], candidates)[2]
        return scores[0].to(entities.device)

    return score


def wait_for_all(barrier):
    barrier.wait(timeout=300)


def train(run, *, workers=None, **settings):
    """The settings are those of its config. It trains on the CPU, whatever the task's device.

    The model can be evaluated only between chunks, so `num_edge_chunks` should be above 1.
    """
    workers = workers or run.task.threads
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=run.task.scratch))
        config = configure(folder, workers=workers, **settings)
        labels = import_triples(config, run.task.scratch / "train.tsv")
        run.loaded()
        with run.paused():  # The workers start by importing torch, and no import is timed.
            started = multiprocessing.get_context("spawn").Barrier(workers + 1)
            loop = Coordinator(config, subprocess_init=functools.partial(wait_for_all, started))
            wait_for_all(started)

        def close():
            with run.paused():
                loop.close()

        stack.callback(close)
        loop.offer = functools.partial(run.checkpoint, renumbered(scorer(loop), run, *labels))
        loop.train()
