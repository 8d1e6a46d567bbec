"""OpenKE's TransE and Trainer on FB15K237, fed by its own loader and by ours."""

import contextlib
import io
import time

import torch

import torchkg_data as tkd
from benchmarks.measure import duration, print_table
from benchmarks.openke_peer import openke_loader

SETTINGS = {"nbatches": 100, "threads": 2, "bern_flag": 1, "neg_ent": 5}


def train(kg, loader):
    from openke.config import Trainer
    from openke.module.loss import MarginLoss
    from openke.module.model import TransE
    from openke.module.strategy import NegativeSampling

    torch.manual_seed(0)
    model = TransE(kg.num_entities, kg.num_relations, dim=50, p_norm=1, norm_flag=True)
    objective = NegativeSampling(model, MarginLoss(margin=3.0), loader.get_batch_size())
    trainer = Trainer(objective, loader, 20, alpha=0.01, use_gpu=False, opt_method="adam")
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        trainer.run()
    took = time.perf_counter() - start
    tables = (model.ent_embeddings, model.rel_embeddings)
    entities, relations = (torch.nn.functional.normalize(table.weight) for table in tables)

    def score(given, relation, side):
        move = relations[relation] if side == "tail" else -relations[relation]
        return -torch.cdist(entities[given] + move, entities, p=1)

    figures = tkd.evaluate_link_prediction(score, kg, progress=False)
    return {"Hits@10": f"{figures['hits@10']:.3f}", "MRR": f"{figures['mrr']:.3f}"} | {
        "Training time": duration(took)
    }


def run(options):
    if not options.openke:
        print("\nThe training benchmark needs --openke.")
        return
    folder = options.data / "kg/FB15K237"
    kg = tkd.KnowledgeGraph.load(folder)
    loaders = {
        "OpenKE's": openke_loader(options.openke, folder, **SETTINGS),
        "Ours": tkd.TrainDataLoader(folder, **SETTINGS),
    }
    rows = [{"Loader": name} | train(kg, loader) for name, loader in loaders.items()]
    print_table("TransE after 20 epochs, on the filtered test set", rows)
