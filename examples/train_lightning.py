"""Lightning: python train_lightning.py GRAPH"""

import sys

import lightning
import torch
from model import TransE

import torchkg_data as tkd

if len(sys.argv) != 2:
    sys.exit(__doc__)


class Embedder(lightning.LightningModule):
    def __init__(self, kg):
        super().__init__()
        self.model = TransE(kg)

    def training_step(self, batch):
        loss = self.model(batch)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch["positives"]))
        return loss

    def on_train_epoch_end(self):
        self.print(f"epoch {self.current_epoch}: loss {self.trainer.callback_metrics['loss']:.3f}")

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


data = tkd.KGDataModule(sys.argv[1], 2048, neg_ent=4, bernoulli=True, layout="grouped")
trainer = lightning.Trainer(max_epochs=3, logger=False, enable_checkpointing=False)
trainer.fit(Embedder(data.kg), data)
