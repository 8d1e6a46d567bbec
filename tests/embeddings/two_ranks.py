"""Trains the examples' model on this rank, and saves its weights, for test_table.py."""

import os
import sys

import torch

import torchkg_data as tkd
from examples.model import SAMPLING, DistMult
from tests.embeddings.graphs import noise

KG = tkd.KnowledgeGraph(noise(400, 200).train[:160])
OPTIONS = SAMPLING | {"chunk_size": 8, "neg_ent": 8}


def new_model():
    # Each rank starts differently, and DistributedDataParallel copies the first rank's tables.
    torch.manual_seed(int(os.environ.get("RANK", 0)))
    return DistMult(KG, 8)


def by_hand(batch_size, wrap=lambda model: model):
    wrapped = wrap(model := new_model())
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    dataset = tkd.SharedSamplingDataset(KG, batch_size, **OPTIONS)
    for batch in (batch for _ in range(2) for batch in dataset):
        optimiser.zero_grad()
        wrapped(batch).backward()
        optimiser.step()
        model.entities.step()
    return model.state_dict()


def in_lightning(batch_size):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = new_model()

        def training_step(self, batch):
            return self.model(batch)

        def on_before_optimizer_step(self, optimiser):
            self.model.entities.step()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, barebones=True
    )
    trainer.fit(module := Module(), tkd.KGDataModule(KG, batch_size, "shared", **OPTIONS))
    return module.model.state_dict()


if __name__ == "__main__":
    rank = os.environ["RANK"]
    torch.distributed.init_process_group("gloo")
    torch.save(
        by_hand(16, torch.nn.parallel.DistributedDataParallel), f"{sys.argv[1]}/ddp{rank}.pt"
    )
    if rank == "0":  # `fit` works alone, whatever group its process is in.
        tkd.fit(noise(), dimensions=4, epochs=1)
    torch.save(in_lightning(16), f"{sys.argv[1]}/lightning{rank}.pt")
    torch.distributed.destroy_process_group()
