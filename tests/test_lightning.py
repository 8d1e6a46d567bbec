import pickle
import sys

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.cli import LightningCLI

import torchkg_data as tkd
from tests.contract.cases import add_noise, graph
from tests.helpers import epoch, plain, run_python
from tests.kg import test_columns, test_evaluation
from tests.kg.reference import write_openke
from tests.kg.test_other_formats import edge_split

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")

KG = graph(53)
OPTIONS = {"batch_size": 12, "neg_ent": 2, "layout": "grouped"}
QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "enable_checkpointing": False,
}


class Model(lightning.LightningModule):
    def __init__(self, estimate: bool = False):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.linspace(-1, 1, 40))
        self.estimate, self.seen = estimate, []

    def training_step(self, batch):
        self.seen.append(plain(batch))
        positives, negatives = (self.weights[batch[key]] for key in ("positives", "negatives"))
        return negatives.square().mean() - positives.sin().mean()

    def predict_step(self, batch):
        return batch

    def configure_optimizers(self):
        if self.estimate:
            assert self.trainer.estimated_stepping_batches == 15
        return torch.optim.Adam(self.parameters(), lr=0.1)


def fit(model, data=None, checkpoint=None, **options):
    trainer = lightning.Trainer(**{"max_epochs": 3, **QUIET, **options})
    trainer.fit(model, data or tkd.KGDataModule(KG, **OPTIONS), ckpt_path=checkpoint)
    return model


def three_epochs(**options):
    dataset = tkd.NormalSamplingDataset(KG, **OPTIONS, **options)
    return [batch for _ in range(3) for batch in epoch(dataset)]


@pytest.mark.parametrize("options", [{}, {"reload_dataloaders_every_n_epochs": 1}])
def test_a_trainer_sees_successive_epochs_and_knows_their_length(options):
    totals = []

    class Bar(TQDMProgressBar):
        def on_train_batch_end(self, *_):
            totals.append(self.train_progress_bar.total)

    assert (
        fit(Model(), callbacks=[Bar()], enable_progress_bar=True, **options).seen == three_epochs()
    )
    assert totals == [5] * 15


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("estimate", [False, True])
def test_a_resumed_run_ends_with_the_same_weights(workers, estimate, tmp_path):
    def data():
        return tkd.KGDataModule(KG, num_workers=workers, **OPTIONS)

    savers = [
        ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=1),
        ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1),
    ]
    unbroken = fit(Model(estimate), data(), callbacks=savers, enable_checkpointing=True)
    points = {f"step={step}": step for step in (2, 4, 5, 6, 9, 10)} | {"epoch=0": 5, "epoch=1": 10}
    for name, done in points.items():
        resumed = fit(Model(estimate), data(), tmp_path / f"{name}.ckpt")
        assert resumed.seen == unbroken.seen[done:], name
        assert torch.equal(resumed.weights, unbroken.weights), name


@pytest.mark.parametrize("after_fit", [False, True])
def test_runs_that_max_steps_stops_follow_on_from_each_other(after_fit, tmp_path):
    model, checkpoint = Model(), None
    for steps in (2, 3, 5, 12, 14):
        saver = ModelCheckpoint(tmp_path / str(steps))
        options = {"max_epochs": -1, "callbacks": [saver], "enable_checkpointing": True}
        fit(model, None, checkpoint, max_steps=steps, **options)
        checkpoint = saver.best_model_path
        if after_fit:
            model.trainer.save_checkpoint(checkpoint)
    assert model.seen == three_epochs()[:14]


def test_going_on_by_epochs_from_a_stop_by_max_steps_loses_no_epoch(tmp_path):
    fit(Model(), max_steps=7).trainer.save_checkpoint(tmp_path / "stop.ckpt")
    assert fit(Model(), None, tmp_path / "stop.ckpt").seen == three_epochs()[7:]


def test_a_run_with_shortened_epochs_resumes_into_the_next(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    unbroken = fit(Model(), limit_train_batches=3, callbacks=[saver], enable_checkpointing=True)
    resumed = fit(Model(), None, tmp_path / "epoch=0.ckpt", limit_train_batches=3)
    assert resumed.seen == unbroken.seen[3:]


def test_predicting_from_a_checkpoint_does_not_move_a_later_fit(tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=2)
    fit(Model(), callbacks=[saver], enable_checkpointing=True)

    class Data(tkd.KGDataModule):
        def predict_dataloader(self):
            return tkd.NormalSamplingDataset(KG, **OPTIONS).loader()

    data = Data(KG, **OPTIONS)
    batches = lightning.Trainer(**QUIET).predict(Model(), data, ckpt_path=tmp_path / "step=2.ckpt")
    assert epoch(batches) == three_epochs()[:5]
    assert fit(Model(), data).seen == three_epochs()


class SavesWhatItSaw(Model):
    def on_train_end(self):
        with open(f"{self.trainer.default_root_dir}/{self.global_rank}.pickle", "wb") as file:
            pickle.dump(self.seen, file)


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "workers"), [("ddp_notebook", 1), ("ddp_spawn", 0)])
def test_two_processes_shard_and_end(strategy, workers, tmp_path):
    # A process that has run a backward pass may not fork ranks, so this takes a new one.
    run_python("-m", __name__, strategy, workers, tmp_path)
    for rank in range(2):
        seen = pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())
        assert seen == three_epochs(rank=rank, world_size=2)


def test_lightning_cli_configures_the_datamodule(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py"])
    flags = [f"--data.{name}={value}" for name, value in OPTIONS.items()]
    flags += [f"--data.graph_or_path={write_openke(tmp_path, KG)}", "--data.bernoulli=true"]
    cli = LightningCLI(
        Model,
        tkd.KGDataModule,
        args=["fit", "--trainer.max_epochs=3", *flags],
        trainer_defaults=QUIET,
        save_config_callback=None,
    )
    assert cli.model.seen == three_epochs(bernoulli=True)


def test_tfrecord_splits_share_the_schema_of_train_and_mark_repeats(tmp_path):
    for name, rows in {"train": [[i] * (1 + i % 2) for i in range(10)], "valid": [[1]] * 3}.items():
        with tkd.TFRecordWriter(tmp_path / name) as writer:
            writer.write_batch({"x": rows})
    validated = []

    class Reader(Model):
        def training_step(self, batch):
            self.seen += batch["x"].tolist()
            return self.weights[batch["x"].padded()].sum()

        def validation_step(self, batch):
            validated.append((batch["x"].padded().tolist(), batch["repeated"].tolist()))

    data = tkd.TFRecordDataModule(tmp_path / "train", None, 4, valid=tmp_path / "valid")
    assert isinstance(next(iter(data.val_dataloader()))["x"], tkd.Ragged)
    seen = fit(Reader(), data, max_epochs=2, num_sanity_val_steps=0).seen
    assert seen[:10] != seen[10:]
    assert sorted(seen[:10]) == sorted(seen[10:]) == [[i] * (1 + i % 2) for i in range(10)]
    assert validated == [([[1]] * 3, [False] * 3)] * 2
    assert len(fit(Reader(), tkd.TFRecordDataModule(tmp_path / "train", None, 4)).seen) == 30


def test_the_records_datamodule_takes_a_config_or_a_schema(tmp_path):
    with tkd.TFRecordWriter(tmp_path / "train") as writer:
        writer.write({"x": [1, 2], "other": 3})
    x = {"is_use": 1, "feature_length": "var_length", "data_type": "int64_list"}
    for schema in ({"label": {"x": x}}, {"x": tkd.VarLenFeature("int64")}):
        [batch] = tkd.TFRecordDataModule(tmp_path / "train", schema, 4).train_dataloader()
        assert {name: column.tolist() for name, column in batch.items()} == {"x": [[1, 2]]}
    with pytest.raises(TypeError, match="feature 'x'"):
        tkd.TFRecordDataModule(tmp_path / "train", {"x": "int64"}, 4)


def test_treebank_splits_share_one_relation_vocabulary(data):
    dev, test = (data / f"treebanks/UD_English-EWT/en_ewt-ud-{s}.conllu" for s in ("dev", "test"))
    extra = tkd.Treebank([(["Hi"], [0], ["only here"])])
    module = tkd.TreebankDataModule(
        dev, "bert-base-cased", max_tokens=2000, valid=test, test=extra, punct_mask=True
    )
    scores, labels = tkd.AttachmentScores(punctuation=False), list(module.rels)

    class Parser(Model):
        def training_step(self, batch):
            self.seen += batch["index"].tolist()
            return self.weights.sum()

        def validation_step(self, batch):
            scores.update(batch, batch["arcs"], batch["rels"])

    assert sorted(fit(Parser(), module, max_epochs=1).seen) == list(range(2001))
    assert scores.compute() == {"uas": 1, "las": 1}
    assert labels[next(iter(module.test_dataloader()))["rels"][0, 1]] == "only here"


def test_validation_and_test_loaders_feed_the_rank_accumulator():
    ranks, results = tkd.RankAccumulator(test_evaluation.KG), []

    class Ranker(Model):
        def validation_step(self, batch):
            heads, relations, tails = batch["triples"].T
            ranks.update(batch, "tail", test_evaluation.score(heads, relations, "tail"))
            ranks.update(batch, "head", test_evaluation.score(tails, relations, "head"))

        test_step = validation_step

    data = tkd.KGDataModule(test_evaluation.KG, eval_batch_size=4, **OPTIONS)
    for run in (lightning.Trainer(**QUIET).validate, lightning.Trainer(**QUIET).test):
        ranks.reset()
        run(Ranker(), data)
        results.append(ranks.compute())
    valid = tkd.evaluate_link_prediction(test_evaluation.score, test_evaluation.KG, "valid")
    assert results == [pytest.approx(valid), pytest.approx(test_evaluation.reference())]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_transforms_random_numbers_resume_exactly(workers, tmp_path):
    def data():
        return tkd.KGDataModule(KG, num_workers=workers, transform=add_noise, **OPTIONS)

    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=7)
    unbroken = fit(Model(), data(), callbacks=[saver], enable_checkpointing=True).seen
    mapped = tkd.NormalSamplingDataset(KG, **OPTIONS).map(add_noise)
    assert unbroken == [batch for _ in range(3) for batch in epoch(mapped)]
    assert fit(Model(), data(), tmp_path / "step=7.ckpt").seen == unbroken[7:]


@pytest.mark.parametrize(
    ("transform", "changed"),
    [(add_noise, [True, False, False]), ({"valid": add_noise}, [False, True, False])],
)
def test_every_datamodule_transforms_the_splits_that_it_is_told_to(transform, changed, tmp_path):
    with tkd.TFRecordWriter(path := tmp_path / "records") as writer:
        writer.write({"x": 1})
    bank = tkd.Treebank([(["Hi"], [0], ["root"])])
    for data in (
        tkd.KGDataModule(test_evaluation.KG, 4, transform=transform),
        tkd.TFRecordDataModule(path, None, 4, valid=path, test=path, transform=transform),
        tkd.TreebankDataModule(
            bank, "bert-base-cased", 4, valid=bank, test=bank, transform=transform
        ),
    ):
        loaders = data.train_dataloader(), data.val_dataloader(), data.test_dataloader()
        assert ["more_noise" in next(iter(loader)) for loader in loaders] == changed


def test_every_datamodule_takes_a_collate_function_and_hides_its_progress(tmp_path):
    with tkd.TFRecordWriter(path := tmp_path / "records") as writer:
        writer.write({"x": 1})
    bank, options = tkd.Treebank([(["Hi"], [0], ["root"])]), {"collate_fn": type, "progress": False}
    samplings = ("normal", "cross", "one_to_many")
    for data in (
        *(tkd.KGDataModule(test_evaluation.KG, 32, kind, **options) for kind in samplings),
        tkd.KGDataModule(test_evaluation.KG, 32, "shared", chunk_size=8, **options),
        tkd.TFRecordDataModule(path, None, 4, valid=path, **options),
        tkd.TreebankDataModule(bank, "bert-base-cased", 4, valid=bank, **options),
    ):
        [kind] = {*data.train_dataloader(), *data.val_dataloader()}
        assert issubclass(kind, dict)


def test_a_checkpoint_keeps_the_ids_of_a_treebanks_relations(tmp_path):
    train = tkd.Treebank([(["Hi", "you"], [0, 1], ["root", "vocative"])])
    test = tkd.Treebank([(["Oh", "hi"], [2, 0], ["discourse", "root"])])
    seen = []

    class Parser(Model):
        def training_step(self, batch):
            return self.weights.sum()

        def test_step(self, batch):
            seen.append(batch["rels"][0, 1:].tolist())

    def run(**options):
        data = tkd.TreebankDataModule(train, "bert-base-cased", 4, **options)
        lightning.Trainer(**QUIET).test(Parser(), data, tmp_path / "model.ckpt", verbose=False)

    data = tkd.TreebankDataModule(train, "bert-base-cased", 4, test=test)
    fit(Parser(), data, max_epochs=1).trainer.save_checkpoint(tmp_path / "model.ckpt")
    run(test=train)
    run(test=train, rels=[*data.rels, "new"])
    assert seen == [[1, 2], [1, 2]]
    with pytest.raises(ValueError, match="'discourse' has the id 0 in the checkpoint, but None"):
        run(test=train, rels=train.rels)
    with pytest.raises(tkd.DataError, match="'new', which is not in rels"):
        run(test=tkd.Treebank([(["Hi"], [0], ["new"])]))


def test_a_misspelt_option_is_refused_at_construction():
    with pytest.raises(TypeError, match="neg_ents"):
        tkd.KGDataModule(KG, 4, neg_ents=3)
    with pytest.raises(TypeError, match=r"sampling='cross' has no option 'bernoulli'.*neg_ent"):
        tkd.KGDataModule(KG, 4, "cross", bernoulli=True)
    with pytest.raises(TypeError, match="sampling='subgraph' needs the option fanouts"):
        tkd.KGDataModule(KG, 4, "subgraph")


@pytest.mark.slow
def test_the_package_imports_without_lightning_and_says_how_to_get_it():
    script = """
import sys
sys.modules["lightning"] = None
from torchkg_data import *
try:
    from torchkg_data import KGDataModule
except ImportError as error:
    print(error)
"""
    assert "pip install 'torchkg-data[lightning]'" in run_python("-c", script)


if __name__ == "__main__":
    strategy, workers, folder = sys.argv[1:]
    data = tkd.KGDataModule(KG, num_workers=int(workers), **OPTIONS)
    fit(SavesWhatItSaw(), data, strategy=strategy, devices=2, default_root_dir=folder)


@pytest.mark.parametrize("form", ["file", "frame"])
def test_the_datamodule_loads_columns_and_ranks_within_types(form, tmp_path):
    table, options = test_columns.frame(), {"neg_ent": 2, "pools": "type", "with_index": True}
    table.to_csv(tmp_path / "train.csv", index=False)
    table[:20].to_csv(tmp_path / "valid.csv", index=False)
    source = tmp_path if form == "file" else table
    data = tkd.KGDataModule(source, 12, "shared", chunk_size=4, **options, **test_columns.COLUMNS)
    assert test_columns.facts(data.kg) == test_columns.expected(table)
    expected = tkd.SharedSamplingDataset(data.kg, 12, chunk_size=4, **options)
    assert fit(Model(), data, max_epochs=1, limit_val_batches=0).seen == epoch(expected)
    if form == "file":
        queries = tkd.LinkPredictionDataset(data.kg, "valid", pools="type")
        assert epoch(data.val_dataloader()) == epoch(queries)
    with pytest.raises(TypeError, match="time is for loading, and a graph was given"):
        tkd.KGDataModule(data.kg, 12, time=3)


def test_the_datamodule_ranks_against_ogbs_candidates():
    data = tkd.KGDataModule(edge_split(True), 12, pools="type", candidates="official")
    expected = tkd.LinkPredictionDataset(data.kg, candidates="official")
    assert epoch(data.test_dataloader()) == epoch(expected)
