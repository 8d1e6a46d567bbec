"""Lightning, with early stopping and predictions: python train_lightning.py GRAPH [EPOCHS]"""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping
from model import SAMPLING, DistMult

import torchkg_data as tkd

if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)


class Embedder(lightning.LightningModule):
    def __init__(self, data):
        super().__init__()
        self.kg, self.model, self.ranks = data.kg, DistMult(data.kg), data.rank_accumulator()

    def training_step(self, batch):
        loss = self.model(batch)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch["positives"]))
        return loss

    def on_before_optimizer_step(self, optimiser):
        self.model.entities.step()

    def on_train_epoch_end(self):
        self.print(f"epoch {self.current_epoch}: loss {self.trainer.callback_metrics['loss']:.3f}")

    def validation_step(self, batch):
        heads, relations, tails = batch["triples"].T
        self.ranks.update(batch, "tail", self.model.score(heads, relations, "tail"))
        self.ranks.update(batch, "head", self.model.score(tails, relations, "head"))

    def on_validation_epoch_end(self):
        self.log_dict(self.ranks.compute(), prog_bar=True)
        self.ranks.reset()

    def predict_step(self, batch):
        ids, _ = tkd.predict(
            self.model.score, self.kg, batch["entities"], batch["relations"], "tail"
        )
        return [self.kg.entities.labels(row[row >= 0][:3]).tolist() for row in ids]

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


kg = tkd.KnowledgeGraph.load(sys.argv[1])
kg = kg if len(kg.valid) else kg.split(valid=0.05, test=0)
queries = [(kg.entities.label(h), kg.relations.label(r)) for h, r, _ in kg.valid[:3]]
data = tkd.KGDataModule(kg, 2048, "shared", **SAMPLING, predict=queries)
trainer = lightning.Trainer(
    max_epochs=int(sys.argv[2]) if sys.argv[2:] else 100,
    callbacks=EarlyStopping("mrr", mode="max", min_delta=0.001, patience=2),
    logger=False,
    enable_checkpointing=False,
)
trainer.fit(model := Embedder(data), data)
answers = (row for batch in trainer.predict(model, data) for row in batch)
for (entity, relation), best in zip(queries, answers, strict=False):
    print(f"({entity}, {relation}, ?) predicted {', '.join(best)}")
