"""No framework makes a run lose or repeat data. test_lightning.py tests the datamodules."""

import json

import accelerate
import lightning
import pytest
import pytorch_lightning
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint, OnExceptionCheckpoint

import torchkg_data as tkd
from tests.contract.cases import Squares
from tests.helpers import TORCHRUN, epoch, plain, run_python
from tests.test_lightning import KG, OPTIONS, QUIET, Model, fit, three_epochs
from tests.under_frameworks import figures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:(pytorch_)?lightning")

WRAPPERS = {
    "fabric": lambda loader: lightning.Fabric(accelerator="cpu").setup_dataloaders(loader),
    "accelerate": lambda loader: accelerate.Accelerator(cpu=True).prepare(loader),
}


@pytest.mark.slow
def test_under_two_ranks_the_recipes_give_each_row_once_and_other_ways_are_refused(tmp_path):
    run_python(*TORCHRUN, "-m", "tests.under_frameworks", tmp_path)
    for rank in range(2):
        results = json.loads((tmp_path / f"{rank}.json").read_text())
        dataset = Squares(40, 4, rank=rank, world_size=2)
        rows = [row for _ in range(2) for batch in dataset for row in batch["x"].tolist()]
        assert results["accelerate"] == rows
        assert ["compat.huggingface" in text for text in results["refusals"]] == [True] * 3
        assert results["tensor_parallel"] == three_epochs()
        assert results["figures"] == [pytest.approx(figures())] * 2


def test_accelerate_is_not_left_to_cut_a_batchs_longer_tensors():
    ragged = Squares(8, 2).map(lambda batch, rng: {**batch, "values": torch.arange(5)})
    with pytest.raises(RuntimeError, match=r"\[2, 2, 2, 5\].*out of accelerator\.prepare"):
        list(WRAPPERS["accelerate"](ragged.loader()))


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapper_that_counts_passes_follows_a_loaded_state_or_a_set_epoch(wrap):
    reference = Squares(20, 4)
    epochs = [epoch(reference) for _ in range(5)]
    loader = Squares(20, 4).loader()
    state = {**loader.state_dict(), "epoch": 3, "step": 2}
    loader.load_state_dict(state)
    wrapped = wrap(loader)
    assert [epoch(wrapped), epoch(wrapped)] == [epochs[3][2:], epochs[4]]
    loader.set_epoch(1)
    assert [epoch(wrapped), epoch(wrapped)] == epochs[1:3]
    loader.load_state_dict(state)
    assert epoch(wrapped) == epochs[3][2:]
    assert epoch(wrap(loader)) == epochs[0]


def test_fabric_saves_and_loads_the_loader(tmp_path):
    fabric = lightning.Fabric(accelerator="cpu")
    first, second = (fabric.setup_dataloaders(Squares(20, 4).loader()) for _ in range(2))
    epoch(first)
    batches = iter(first)
    next(batches)
    fabric.save(tmp_path / "state", {"loader": first})
    fabric.load(tmp_path / "state", {"loader": second})
    assert [epoch(second), epoch(second)] == [epoch(batches), epoch(first)]


def own_loader():
    return tkd.NormalSamplingDataset(KG, **OPTIONS).loader()


def test_a_trainer_that_starts_afresh_follows_a_state_that_the_user_has_loaded():
    loader, data = own_loader(), tkd.KGDataModule(KG, **OPTIONS)
    state = {**loader.state_dict(), "epoch": 1, "step": 2}
    loader.load_state_dict(state)
    data.load_state_dict({"train": state})
    for source in (loader, data):
        assert fit(Model(), source, max_epochs=2).seen == three_epochs()[7:]


@pytest.mark.slow
def test_a_loader_without_a_datamodule_resumes_from_every_step(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=1)
    fit(Model(), own_loader(), callbacks=[saver], enable_checkpointing=True)
    for step in range(1, 12):
        resumed = fit(Model(), own_loader(), tmp_path / f"step={step}.ckpt")
        assert resumed.seen == three_epochs()[step:], step


def test_a_run_that_fails_again_just_after_a_resume_trains_on_each_batch_once(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=7)
    fit(Model(), callbacks=[saver], enable_checkpointing=True)
    failing = tkd.KGDataModule(KG, transform=lambda batch, rng: 1 / 0, **OPTIONS)
    options = {
        "callbacks": [OnExceptionCheckpoint(tmp_path, "again")],
        "enable_checkpointing": True,
    }
    with pytest.raises(ZeroDivisionError):
        fit(Model(), failing, tmp_path / "step=7.ckpt", default_root_dir=tmp_path, **options)
    assert fit(Model(), None, tmp_path / "again.ckpt").seen == three_epochs()[7:]


@pytest.mark.parametrize("step", [7, 9, 10])
@pytest.mark.parametrize("hook", ["on_train_batch_start", "on_before_backward"])
def test_a_batch_whose_step_failed_is_trained_on_after_the_resume(step, hook, tmp_path):
    def run(failing_hook, name, checkpoint=None):
        def fail(self, trainer, *_):
            assert trainer.global_step != step

        callbacks = [type("Failure", (Callback,), {failing_hook: fail})()]
        callbacks.append(OnExceptionCheckpoint(tmp_path / name, name))
        with pytest.raises(AssertionError):
            fit(Model(), None, checkpoint, callbacks=callbacks, enable_checkpointing=True)
        return tmp_path / name / f"{name}.ckpt"

    first = run(hook, "first")
    for checkpoint in (first, run("on_train_start", "a", first), run(hook, "b", first)):
        assert fit(Model(), None, checkpoint).seen == three_epochs()[step:]


@pytest.mark.parametrize("source", [own_loader, lambda: tkd.KGDataModule(KG, **OPTIONS)])
def test_overfitting_repeats_the_same_batches(source):
    assert fit(Model(), source(), overfit_batches=2).seen == three_epochs()[:2] * 3


def test_the_standalone_trainer_takes_a_loader_but_no_datamodule():
    seen = []

    class Standalone(pytorch_lightning.LightningModule):
        def training_step(self, batch):
            seen.append(plain(batch))

        def configure_optimizers(self):
            return None

    pytorch_lightning.Trainer(max_epochs=3, **QUIET).fit(Standalone(), own_loader())
    assert seen == three_epochs()
    with pytest.raises(TypeError, match="invalid dataloader"):
        pytorch_lightning.Trainer(**QUIET).fit(Standalone(), tkd.KGDataModule(KG, **OPTIONS))
