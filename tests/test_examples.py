import re

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.helpers import TORCHRUN, run_python


@pytest.mark.parametrize("name", ["pytorch", "torchrun"])
def test_the_training_examples_lower_their_loss(name, data, tmp_path):
    launcher = TORCHRUN if name == "torchrun" else []
    script = ROOT / "examples" / f"train_{name}.py"
    output = run_python(*launcher, script, data / "kg/WN18RR", cwd=tmp_path)
    first, _, last = map(float, re.findall(r"epoch \d: loss ([\d.]+)", output))
    assert last < 0.75 * first


def test_the_lightning_example_stops_early_and_predicts_labels(data, tmp_path):
    output = run_python(ROOT / "examples/train_lightning.py", data / "kg/codex-s", cwd=tmp_path)
    losses = list(map(float, re.findall(r"epoch \d+: loss ([\d.]+)", output)))
    assert 3 < len(losses) < 100
    assert losses[-1] < 0.75 * losses[0]
    assert len(re.findall(r"\(Q\d+, P\d+, \?\) predicted Q\d+, Q\d+, Q\d+", output)) == 3


def test_a_path_network_ranks_unseen_entities_only_if_its_edges_were_hidden(data):
    def mrr(hide):
        graphs = (data / "kg/fb237_v1", data / "kg/fb237_v1_ind")
        brief = ("--layers=2", "--epochs=1")
        output = run_python(ROOT / "examples/train_inductive.py", *graphs, *brief, "--hide", hide)
        return float(re.search(r"unseen entities: MRR ([\d.]+)", output)[1])

    assert mrr("triple") > max(0.3, 1.2 * mrr("nothing"))


def test_a_graph_network_learns_from_sampled_neighbourhoods(data):
    output = run_python(ROOT / "examples/train_rgcn.py", data / "kg/codex-s", "--epochs", 2)
    assert float(re.search(r"test MRR ([\d.]+)", output)[1]) > 0.15


def test_the_tuner_logs_every_trial_and_fits_a_model(data, tmp_path):
    output = run_python(ROOT / "examples/tune_sampler.py", data / "kg/WN18RR", tmp_path / "log")
    first, last = map(float, re.findall(r"loss ([\d.]+)", output))
    assert last < first
    assert len((tmp_path / "log").read_text().splitlines()) == 24


def test_a_temporal_models_mrr_equals_a_count_by_brute_force(data):
    output = run_python(ROOT / "examples/train_temporal.py", data / "kg/ICEWS14", "--epochs", 3)
    ours, counted = map(float, re.search(r"MRR ([\d.]+), by brute force ([\d.]+)", output).groups())
    assert ours == pytest.approx(counted, abs=2e-6)
    assert ours > 0.3


def test_a_forecaster_learns_a_rule_that_counting_cannot_follow(tmp_path):
    # Each entity meets the entity that it greeted on the day before, and greets another each day.
    partners = np.random.default_rng(0).integers(0, 40, (41, 40))
    rows = (
        f"e{one}\t{relation}\te{partners[day + ahead, one]}\t{day}\n"
        for day in range(40)
        for one in range(40)
        for ahead, relation in enumerate(["meets", "greets"])
    )
    (tmp_path / "events.tsv").write_text("".join(rows))
    output = run_python(ROOT / "examples/train_forecaster.py", "events.tsv", cwd=tmp_path)
    counted, learned = map(float, re.findall(r"single-step MRR ([\d.]+)", output))
    assert learned > 2 * counted


@pytest.mark.slow
def test_a_typed_model_keeps_what_it_knew_and_learns_the_new_entities(tmp_path):
    # Drug i binds gene j if they are equal modulo 20, and the two share their numbers as names.
    rows = [
        (f"{drug},drug,binds,{gene},gene,{0.5 + drug % 5 / 10}\n", drug)
        for drug in range(220)
        for gene in range(drug % 20, 200, 20)
        if (drug // 20 + gene // 20) % 4
    ]
    header = "head,head_type,relation,tail,tail_type,confidence\n"
    for name, is_new in (("old.csv", False), ("new.csv", True)):
        own = (line for line, drug in rows if (drug >= 200) == is_new)
        (tmp_path / name).write_text(header + "".join(own))
    output = run_python(ROOT / "examples/train_growing.py", "old.csv", "new.csv", cwd=tmp_path)
    before, after = map(float, re.findall(r"MRR ([\d.]+)", output))
    assert min(before, after) > 0.25  # About three genes fit the rule as well as the answer does.
    predictions = re.findall(r"\(drug::(2\d\d), binds, \?\) predicted gene::(\d+)", output)
    assert [int(drug) % 20 - int(gene) % 20 for drug, gene in predictions] == [0, 0, 0]


def test_the_parsers_scores_are_the_official_scorers(data, tmp_path):
    files = (data / f"treebanks/UD_English-EWT/en_ewt-ud-{s}.conllu" for s in ("dev", "test"))
    output = run_python(ROOT / "examples/train_parser.py", *files, tmp_path / "out", "--epochs=2")
    figures = re.findall(r"(UAS|LAS|UPOS) ([\d.]+), by the official scorer ([\d.]+)", output)
    assert [ours == theirs and float(ours) > 0.3 for _, ours, theirs in figures] == [True] * 3


def test_a_reranker_and_a_reader_find_answers(data):
    output = run_python(
        ROOT / "examples/answer_questions.py", data / "qa/xquad.en.json", "--every=120"
    )
    questions, paragraphs, answers = map(int, re.findall(r"\d+", output)[:3])
    assert (questions, paragraphs >= 8, answers >= 5) == (10, True, True)


@pytest.mark.slow
def test_an_encoder_learns_to_rank_entities_that_it_has_never_seen(data):
    folders = (data / name for name in ("kg/fb237_v1", "kg/fb237_v1_ind", "texts/FB15k-237"))
    output = run_python(ROOT / "examples/train_text_encoder.py", *folders, "--steps=4")
    _, untrained, trained = map(float, re.findall(r"MRR ([\d.]+)", output))
    assert trained > untrained


def test_a_retriever_finds_held_out_passages(data):
    brief = ("--every=16", "--length=24")
    output = run_python(ROOT / "examples/train_retriever.py", data / "qa/xquad.en.json", *brief)
    assert [float(own) > 0.5 for own in re.findall(r"nDCG@10 ([\d.]+)", output)] == [True] * 3


def test_a_listwise_ranker_learns_from_tf_rankings_file(data):
    file = data / "tfrecord/ranking_train_numerical_elwc.tfrecord"
    output = run_python(ROOT / "examples/train_ranker.py", file)
    (before, _), (after, held_out) = re.findall(r"NDCG@5 ([\d.]+) .* and ([\d.]+)", output)
    assert float(after) > float(before) + 0.1
    assert 0.4 < float(held_out) < float(after)
