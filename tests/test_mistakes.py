"""A newcomer's mistakes, each of which is answered with what to do instead."""

import re
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import torchkg_data as tkd
from tests.kg.reference import random_graph, write_openke
from torchkg_data.cli import main
from torchkg_data.compat.openke import TestDataLoader

ROWS = "".join(f"drug {n % 7},binds,protein {n % 11}\n" for n in range(77))
KG = tkd.KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
BANK = tkd.Treebank([(["a"], [0], ["root"])])
LOG = tkd.MeasurementCollector()
PAIRS = {"separators": [[9], [9]], "pad_id": 0}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(ROWS)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: tkd.KnowledgeGraph("a.csv"), r"KnowledgeGraph\.load"),
        (lambda: tkd.KnowledgeGraph([("a", "r", "b")]), "from_labelled"),
        (lambda: tkd.KnowledgeGraph.load("a.csv", header=0), "True, False or None"),
        (lambda: tkd.KnowledgeGraph.load("a.csv", columns=dict.fromkeys("hrt")), "must list"),
        (lambda: KG.save("graph.csv"), "Use export"),
        (lambda: tkd.evaluate_link_prediction(print, KG), r"kg\.split\(\)"),
        (lambda: tkd.NormalSamplingDataset(KG, 1, pools="test"), "'type' or the path"),
        (lambda: list(DataLoader(tkd.NormalSamplingDataset(KG, 1))), "batch_size=None"),
        (lambda: tkd.Treebank("a.conllu"), r"Treebank\.load"),
        (lambda: tkd.PairCollator(**PAIRS)({"a": "one text", "b": "another"}), "a list of items"),
        (lambda: tkd.TFRecordDataset("records", 4), "batch_size by name"),
        (lambda: KG.export("graph.csv", "tsv"), r"a folder or a \.tsv"),
        (lambda: tkd.LinkPredictionDataset(KG, "train", candidates=np.ones((2, 2))), "a dict"),
        (lambda: tkd.evaluate_link_prediction(lambda *_: None, KG, "train"), "must return them"),
        (lambda: tkd.evaluate_link_prediction(print, KG, by_side="False"), "True or False"),
        (lambda: tkd.Treebank([{"words": ["a"], "heads": [0], "rels": ["r"]}]), "a tuple of"),
        (lambda: tkd.Treebank([([float("nan")], [0], ["root"])]), "keep_default_na"),
        (lambda: BANK.save("out", heads=[None]), "sentence 0: there are none"),
        (lambda: tkd.MeasurementCollector("a.csv"), "name another file"),
        (lambda: LOG.record("t", [], np.ma.masked), "expected a number"),
        (lambda: LOG.record("t", pd.DataFrame([[7, 8]]), 1), "a list of numbers"),
        (lambda: LOG.record("t", MappingProxyType({1: 5}), 1), "a list of numbers"),
        (lambda: LOG.record("t", {7, 8}, 1), "a list of numbers"),
    ],
)
def test_the_error_names_the_way(mistake, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        mistake()


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (
            lambda: tkd.NormalSamplingDataset(KG, 1, filter_by="valid"),
            "valid split, which is empty",
        ),
    ],
)
def test_what_may_be_meant_is_warned_of(mistake, advice):
    with pytest.warns(UserWarning, match=advice):
        mistake()


@pytest.mark.filterwarnings("error")
def test_a_header_with_unknown_names_is_refused(table):
    assert len(tkd.KnowledgeGraph.load(table).train) == 77
    table.write_text("drug,interaction,protein\n" + ROWS)
    with pytest.raises(tkd.DataError, match=r"a.csv, line 1: .*header=True"):
        tkd.KnowledgeGraph.load(table)
    sizes = [len(tkd.KnowledgeGraph.load(table, header=given).train) for given in (True, False)]
    assert sizes == [77, 78]


def test_a_setting_from_numpy_leaves_the_checkpoint_loadable():
    state = tkd.NormalSamplingDataset(KG, 1, layout=np.str_("flat")).state_dict()
    torch.save(state, "state")
    assert torch.load("state", weights_only=True) == state


def test_a_frames_empty_cells_are_unannotated():
    [sentence] = tkd.Treebank([(["a", "b"], [0, pd.NA], ["root", float("nan")])])
    assert sentence[1:] == ([0, None], ["root", "_"])


def test_segments_in_either_order_are_refused():
    collate = tkd.PairCollator(**PAIRS)
    collate([{"question": [1], "passage": [2]}])
    with pytest.raises(ValueError, match="keys="):
        collate([{"passage": [2], "question": [1]}])


def test_openkes_own_tester_is_stopped_before_it_crashes(tmp_path):
    graph = tkd.KnowledgeGraph(random_graph().train, test=[[0, 0, 1]])
    loader = TestDataLoader(write_openke(tmp_path, graph))
    with pytest.raises(TypeError, match="Import Tester from"):
        exec("loader.set_sampling_mode('link')", {"__name__": "openke.config.Tester", **locals()})
    assert loader.sampling_mode == "link"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["inspect a.csv", "convert a.csv out", "demo a.csv"])
def test_the_command_line_advises_a_flag_that_works(command, table, capsys):
    table.write_text(ROWS.replace("\n", ",0.5\n"))
    assert main(command.split()) == 1
    flag = re.search("--columns[ 012]+", capsys.readouterr().err)[0]
    assert main(f"{command} {flag}".split()) == 0


@pytest.mark.slow
def test_the_demo_trains_on_a_single_small_table(capsys):
    assert main(["demo", "a.csv"]) == 0
    assert re.search(r"drug 0 +binds +drug \d", capsys.readouterr().out)


def test_a_structure_is_selected_by_the_id_that_the_summary_shows(table):
    table.write_text("a,1\nb,2\n")
    log = tkd.MeasurementTable.load(table)
    assert log.select(log.summary()["by_structure"][1]["id"]).best() == [(("b",), (), 2)]


def test_a_folder_of_treebanks_is_not_taken_for_records(table, capsys):
    table.rename("dev.conllu")
    assert main(["inspect", "."]) == 1
    assert "such as dev.conllu" in capsys.readouterr().err


def test_a_trial_after_a_stage_without_its_with_is_refused():
    log = tkd.MeasurementCollector()
    log.stage(["A"], ["B"])
    with pytest.raises(RuntimeError, match="only within `with"):
        log.record("T", [1], 2.0)
    with log.stage(["A"], ["B"]):
        log.record("T", [1], 2.0)
    assert [trial.structure for trial in log.table().best()] == [("A", "B", "T")]
