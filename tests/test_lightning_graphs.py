"""The options of `KGDataModule` for evaluation, prediction and graph networks."""

import lightning
import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import epoch
from tests.kg.reference import mixed_graph

ROWS = [(f"e{n % 7}", f"r{n % 2}", f"e{n % 5}") for n in range(30)]


class Echo(lightning.LightningModule):
    def __init__(self, batch_size=1):
        super().__init__()
        self.save_hyperparameters()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch):
        return self.weight.sum()

    def predict_step(self, batch):
        return batch

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def trainer(folder):
    logger = lightning.pytorch.loggers.CSVLogger(folder)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(max_steps=2, logger=logger, enable_checkpointing=False, **quiet)


def test_evaluation_options_reach_the_held_out_batches_alone():
    kg = mixed_graph(0)
    own = {"eval_side": "tail", "eval_filter_by": "train", "candidates": 5, "seed": 3}
    data = tkd.KGDataModule(kg, 8, filter_by="valid", ks=[50], ties="optimistic", **own)
    expected = tkd.LinkPredictionDataset(kg, side="tail", filter_by="train", candidates=5, seed=3)
    assert epoch(data.test_dataloader()) == epoch(expected)
    train = tkd.NormalSamplingDataset(kg, 8, filter_by="valid", seed=3)
    assert epoch(data.train_dataloader()) == epoch(train)
    assert (data.rank_accumulator().ks, data.rank_accumulator().ties) == ((50,), "optimistic")


def test_subgraphs_and_a_validation_loss():
    kg, options = mixed_graph(0), {"fanouts": [2, 2], "hide": "pair", "inverses": False}
    data = tkd.KGDataModule(kg, 8, "subgraph", validation="loss", **options)
    assert epoch(data.train_dataloader()) == epoch(tkd.SubgraphDataset(kg, 8, **options))
    valid = tkd.SubgraphDataset(kg, 8, split="valid", shuffle=False, mark_repeats=True, **options)
    assert epoch(data.val_dataloader()) == epoch(valid)
    assert "tail_known" in next(iter(data.test_dataloader()))


def test_a_datamodule_trains_and_validates_one_time_at_a_step(tmp_path):
    class Forecaster(Echo):
        def training_step(self, batch):
            seen.append(bool((batch["edge_times"] < batch["times"].min()).all()))
            return self.weight.sum()

        def validation_step(self, batch):
            seen.append(batch["times"].unique().tolist())

    rows, seen = [(*row, n // 3) for n, row in enumerate(ROWS)], []
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3).split(at=(2, 4))
    data = tkd.KGDataModule(kg, 8, "subgraph", fanouts=[-1], window=3)
    assert epoch(data.train_dataloader()) == epoch(
        tkd.SubgraphDataset(kg, 8, fanouts=[-1], window=3)
    )
    trainer(tmp_path).fit(Forecaster(), data)
    assert seen == [[2], [3], True, True, [2], [3]]


def test_inverses_are_added_once():
    kg = mixed_graph(0)
    for source in (kg, kg.with_inverses()):
        assert tkd.KGDataModule(source, 8, inverses=True).kg.num_relations == 6


@pytest.mark.parametrize(
    "queries",
    [
        [("e3", "r1"), ("e0", "r0")],
        torch.tensor([[3, 1], [0, 0]]),
        {"entities": ["e3", "e0"], "relations": [1, 0]},
        pd.DataFrame({"drug": ["e3", "e0"], "effect": ["r1", "r0"]}),
    ],
)
def test_queries_reach_predict_step(queries, tmp_path):
    data = tkd.KGDataModule(tkd.KnowledgeGraph.from_labelled(ROWS), 8, predict=queries)
    [batch] = trainer(tmp_path).predict(Echo(), data)
    found = [batch[key].tolist() for key in ("index", "entities", "relations")]
    assert found == [[0, 1], [3, 0], [1, 0]]


def test_triples_to_predict_may_be_labels_ids_a_file_or_a_split(tmp_path):
    kg = tkd.KnowledgeGraph.from_labelled(ROWS, test=ROWS[:4])
    (tmp_path / "new.tsv").write_text("".join("\t".join(row) + "\n" for row in ROWS[:4]))
    for rows in (ROWS[:4], kg.test, tmp_path / "new.tsv", "test"):
        found = epoch(tkd.KGDataModule(kg, 8, predict=rows).predict_dataloader())
        assert found == epoch(tkd.LinkPredictionDataset(kg))
    with pytest.raises(ValueError, match="nothing to predict"):
        tkd.KGDataModule(kg, 8).predict_dataloader()


def test_a_checkpoint_rebuilds_the_datamodule_and_asks_for_what_it_cannot_hold(tmp_path):
    kg = tkd.KnowledgeGraph.from_labelled(ROWS)
    kg.export(path := tmp_path / "graph.csv")
    entities = tkd.Vocabulary(list(kg.entities)[::-1])
    data = tkd.KGDataModule(path, 4, "cross", neg_ent=2, inverses=True, entities=entities)
    (run := trainer(tmp_path)).fit(Echo(), data)
    run.save_checkpoint(checkpoint := tmp_path / "run.ckpt")
    saved = torch.load(checkpoint, weights_only=True)["datamodule_hyper_parameters"]
    assert (saved["graph_or_path"], saved["neg_ent"]) == (str(path), 2)
    with pytest.raises(TypeError, match="cannot hold entities"):
        tkd.KGDataModule.load_from_checkpoint(checkpoint)
    again = tkd.KGDataModule.load_from_checkpoint(checkpoint, entities=entities)
    whole = tkd.CrossSamplingDataset(data.kg, 4, neg_ent=2)
    assert epoch(again.train_dataloader()) == epoch(whole)[2:]
