"""A run that is resumed under Lightning or Accelerate does what the unbroken run does."""

import re

import accelerate
import pytest
import torch
import transformers
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import torchkg_data as tkd
from tests import under_frameworks
from tests.conftest import ROOT
from tests.contract.cases import Squares, graph
from tests.test_lightning import KG, OPTIONS, QUIET, Model, fit, three_epochs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(lightning|torchdata)")


class Scheduled(Model):
    """Its weights show whether the learning rate fell once in each epoch."""

    def __init__(self, validates=False):
        super().__init__()
        self.places = []
        if validates:
            self.validation_step = lambda batch: None

    def on_train_batch_start(self, batch, index):
        self.places.append(divmod(self.global_step, 5) == (self.current_epoch, index))

    def configure_optimizers(self):
        optimizer = super().configure_optimizers()
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]


@pytest.mark.parametrize("after_fit", [False, True])
@pytest.mark.parametrize("validates", [False, True])
def test_a_run_that_is_stopped_early_goes_on_as_if_unbroken(validates, after_fit, tmp_path):
    kg = tkd.KnowledgeGraph(KG.train, graph(56).train[53:], None, 40, 6)

    def run(checkpoint, **options):
        return fit(Scheduled(validates), tkd.KGDataModule(kg, **OPTIONS), checkpoint, **options)

    seen, checkpoint = [], None
    for steps in (2, 5, 7, 12, -1):
        saver = ModelCheckpoint(tmp_path / str(steps))
        model = run(checkpoint, max_steps=steps, callbacks=[saver], enable_checkpointing=True)
        seen, checkpoint = seen + model.seen, saver.best_model_path
        assert all(model.places), steps
        if after_fit:
            model.trainer.save_checkpoint(checkpoint)
    assert seen == three_epochs()
    assert torch.equal(model.weights, run(None).weights)


def dataset():
    return tkd.NormalSamplingDataset(KG, **OPTIONS)


LOADERS = {
    "ours": lambda: dataset().loader(),
    "plain": lambda: DataLoader(dataset(), None),
    "workers": lambda: DataLoader(dataset(), None, num_workers=1),
    "stateful": lambda: StatefulDataLoader(dataset(), None),
}


@pytest.mark.parametrize("loader", LOADERS.values(), ids=LOADERS)
def test_any_loader_resumes_without_a_datamodule(loader, tmp_path):
    savers = [
        ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=1),
        ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1),
    ]
    fit(Model(), loader(), callbacks=savers, enable_checkpointing=True)
    for name, done in {"step=7": 7, "step=10": 10, "epoch=1": 10}.items():
        for estimate in (False, True):
            resumed = fit(Model(estimate), loader(), tmp_path / f"{name}.ckpt")
            assert resumed.seen == three_epochs()[done:], (name, estimate)


@pytest.mark.parametrize("name", ["plain", "workers"])
def test_a_plain_loader_that_is_made_anew_for_each_epoch_goes_on(name):
    model = type("Loading", (Model,), {"train_dataloader": lambda self: LOADERS[name]()})()
    Trainer(max_epochs=3, reload_dataloaders_every_n_epochs=1, **QUIET).fit(model)
    assert model.seen == three_epochs()


def model_and_optimizer():
    model = under_frameworks.Model()
    model.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.ones(1)})
    return model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_the_manuals_accelerate_loop_steps_as_a_prepared_loader_and_resumes(accumulate, tmp_path):
    manual, page = {}, (ROOT / "docs/frameworks.md").read_text("utf-8")
    exec(re.search(r"```python\n(import accelerate.*?)```", page, re.DOTALL)[1], manual)

    def trained(**options):
        model, optimizer = model_and_optimizer()
        manual["train"](model, optimizer, Squares(20, 4), 2, accumulate, **options)
        return model

    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=accumulate)
    (expected, optimizer), source = accelerator.prepare(*model_and_optimizer()), Squares(20, 4)
    for _ in range(2):
        for batch in accelerator.prepare(DataLoader(list(source), None)):
            with accelerator.accumulate(expected):
                accelerator.backward(expected(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
    assert trained(folder=tmp_path, every=1).weight == expected.weight
    assert len(list(tmp_path.iterdir())) == {1: 10, 2: 6}[accumulate]
    for checkpoint in tmp_path.iterdir():
        epoch, step = map(int, checkpoint.name.split("-"))
        resumed = trained(resume=checkpoint)
        assert resumed.seen == expected.seen[4 * (5 * epoch + step) :]
        assert resumed.weight == expected.weight


def test_the_hugging_face_trainer_is_not_left_to_stack_batches(tmp_path):
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[])
    trainer = transformers.Trainer(under_frameworks.Model(), arguments, None, Squares(32, 4))
    with pytest.raises(ValueError, match=r"would stack.*compat\.huggingface"):
        trainer.train()
