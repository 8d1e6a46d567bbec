"""What `fit` chooses, what it may look at, and the kinds of graph that it takes."""

import math
import signal
import threading
import tracemalloc
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.embeddings.graphs import QUICK, as_table, clinic, clinic_rows, follows_the_rule, noise
from torchkg_data.embeddings import table, training
from torchkg_data.embeddings.choosing import chosen
from torchkg_data.embeddings.rows import WeightedRows
from torchkg_data.embeddings.steps import TorchStep
from torchkg_data.embeddings.validation import Validation
from torchkg_data.kg.graph import data_of

SMALL = {"dimensions": 16, "epochs": 8}


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("name", ["complex", "distmult", "translation"])
def test_each_model_finds_the_rule_of_a_typed_graph(name):
    model = tkd.fit(clinic().split(0, 0.1), name, dimensions=16, epochs=30)
    assert model.evaluate(ks=[10], pools="type")["hits@10"] > 0.95
    assert model.validation.mrr > 2 * model.validation.counting_mrr


def test_the_defaults_reach_published_quality_on_umls(data):
    assert tkd.fit(tkd.KnowledgeGraph.load(data / "kg/umls")).evaluate()["mrr"] > 0.95


def test_a_seed_fixes_the_weights_whatever_the_threads_and_torchs_state():
    kg, state = clinic(), torch.get_rng_state()
    first = tkd.fit(kg, **SMALL, threads=1)
    assert torch.equal(torch.get_rng_state(), state)
    with torch.inference_mode(), torch.device("meta"):
        second = tkd.fit(kg, **SMALL)
    assert same_weights(first, second)
    assert not same_weights(first, tkd.fit(kg, **SMALL, seed=1))


@pytest.mark.parametrize("valid", [0, 0.1])
def test_the_test_split_changes_nothing(valid):
    kg = clinic().split(valid, 0.3)
    graphs = (tkd.KnowledgeGraph(kg.train, kg.valid, test) for test in (kg.test, kg.test[:5, ::-1]))
    first, second = (tkd.fit(own, **SMALL) for own in graphs)
    assert same_weights(first, second)
    assert repr(first) == repr(second)


def test_without_a_valid_split_the_final_model_has_trained_on_every_triple():
    model = tkd.fit(kg := clinic(), dimensions=16)
    settings = {name: getattr(model.settings, name) for name in QUICK}
    direct = tkd.fit(kg, **settings)
    assert same_weights(model, direct)
    assert "held out of train" in repr(model)
    assert "no validation" in repr(direct)


def test_held_out_triples_and_their_mirrors_teach_a_trial_nothing():
    triples = noise(1500, 300, 1).train
    kg = tkd.KnowledgeGraph(np.concatenate([triples, triples[:, ::-1]]))
    figures = tkd.fit(kg, dimensions=32, epochs=40).validation
    assert max(figures.mrr, figures.counting_mrr) < 0.06  # Random triples cannot be predicted.


def test_a_held_out_triple_is_hidden_at_every_time():
    rows = [(*triple, time) for triple in noise(400, 60).train.tolist() for time in (1, 2)]
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3, ids=True)
    validation = Validation.held_out_of_train(WeightedRows.of(kg, None), 0)
    kept = kg.train[validation.rows.weights(np.arange(len(kg.train))) > 0]
    assert len(kept) > 0.7 * len(kg.train)
    assert not tkd.KnowledgeGraph(kept, num_entities=60).contains(validation.graph.valid).any()


@pytest.mark.parametrize("time", [None, 3])
def test_the_repr_has_the_choices_and_the_mrrs_of_the_model_and_of_counting(time):
    rows = [
        (*triple, n % 3)[: 3 + bool(time)] for n, triple in enumerate(noise(900).train.tolist())
    ]
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=time, ids=True).split(0.1, 0.1)
    model = tkd.fit(kg, **SMALL)
    counts = Counter(k for h, r, t in kg.train.tolist() for k in (("head", r, h), ("tail", r, t)))

    def counting(_, relations, side, times=None):
        return [[float(counts[side, r, e]) for e in range(25)] for r in relations.tolist()]

    ours, counted = (
        tkd.evaluate_link_prediction(score, kg, "valid", filter_by=["train", "valid"])["mrr"]
        for score in (model.score, counting)
    )
    assert f"validation MRR {ours:.3f} against {counted:.3f} by counting" in repr(model)
    assert f"dimensions=16, epochs=8, regularisation={model.settings.regularisation}," in repr(
        model
    )


@pytest.mark.parametrize("best", [0.0007, 0.04, 0.06, 0.3])
@pytest.mark.parametrize("overfits", [False, True])
def test_the_search_finds_a_peak_and_stops_a_run_that_gets_worse(model, best, overfits):
    def trial(settings):
        gain = 0.05 * math.log(settings.epochs) * (-1 if overfits else 1)
        return gain - math.log(settings.regularisation / best / (settings.epochs / 10) ** 0.3) ** 2

    full = replace(model.settings, epochs=40, regularisation=0.04)
    found = chosen(full, trial, 4000, regularisation=True, epochs=True)
    assert found.epochs == (10 if overfits else 40)
    assert found.regularisation == pytest.approx(best * (1 if overfits else 3.2**0.3), rel=0.05)


@pytest.mark.parametrize(
    "rows", [[("a", "r", "a")], [("a", "r", "b"), ("b", "r", "c"), ("a", "s", "c")]]
)
@pytest.mark.parametrize("name", ["complex", "distmult", "translation"])
def test_a_tiny_graph_is_learnt(rows, name):
    assert tkd.fit(tkd.KnowledgeGraph.from_labelled(rows), name).evaluate("train")["mrr"] == 1


def test_a_weight_decides_between_two_facts_and_a_weight_of_0_is_no_fact():
    rows = [
        (f"h{i}", "r", f"t{i}-{j}", [1.0, 0.05, 0.0][(i + j) % 3])
        for i in range(20)
        for j in range(3)
    ]
    kg = tkd.KnowledgeGraph.from_labelled(rows, extra=[3])
    model = tkd.fit(kg, weight=3, dimensions=32, epochs=60)
    links = model.predict(head=[f"h{i}" for i in range(20)], relation="r", k=60, filter_by=[])
    weights = {row[:3]: row[3] for row in rows}
    found = [
        (own["rank"], weights.get((own["head"], "r", own["tail"]))) for own in links.to_pylist()
    ]
    assert [weight for rank, weight in found if rank == 1] == [1.0] * 20
    assert 0.0 not in {weight for _, weight in found}


@pytest.mark.parametrize(
    ("value", "message"), [(None, "has nan"), (-1.0, "has -1"), (math.inf, "has inf")]
)
def test_a_bad_weight_is_refused_with_its_triple(value, message):
    rows = clinic_rows()
    rows[7] = (*rows[7][:5], value)
    with pytest.raises(tkd.DataError, match=f"'confidence' {message}.*drug::drug1'"):
        tkd.fit(clinic(rows), weight="confidence")


def test_other_mistakes_are_named(model):
    kg = clinic()
    with pytest.raises(tkd.DataError, match=r"no column 'trust'.*\['confidence'\].*extra="):
        tkd.fit(kg, weight="trust")
    with pytest.raises(tkd.DataError, match="must hold numbers"):
        tkd.fit(tkd.KnowledgeGraph.from_labelled([("a", "r", "b", "high")], extra=[3]), weight=3)
    with pytest.raises(ValueError, match="even for ComplEx"):
        tkd.fit(kg, dimensions=7)
    with pytest.raises(ValueError, match="model must be one of 'complex'"):
        tkd.fit(kg, "TransE")
    with pytest.raises(TypeError, match="expected a KnowledgeGraph"):
        tkd.fit("facts.csv")
    with pytest.raises(TypeError, match=r"Embeddings\.load"):
        tkd.fit(kg, start="model")
    with pytest.raises(ValueError, match="start has dimensions=16"):
        tkd.fit(kg, dimensions=8, start=model)
    with pytest.raises(tkd.DataError, match="none of the graph's entities"):
        tkd.fit(noise(), start=model)
    with pytest.raises(
        tkd.DataError, match=r"start was trained on \d+ triples of the graph's test"
    ):
        tkd.fit(kg.split(0, 0.2, seed=5), start=model)


@pytest.mark.parametrize("renumbered", [False, True])
def test_start_keeps_what_was_learnt_and_learns_the_new_rows(renumbered):
    old = tkd.fit(kg := clinic(), **QUICK, weight="confidence")
    before, new = old.entities.clone(), clinic_rows(range(100, 106))
    grown = clinic(new + clinic_rows()) if renumbered else kg.extend(as_table(new))
    assert (grown.entities.id("gene::gene0") == kg.entities.id("gene::gene0")) != renumbered
    model = tkd.fit(grown, start=old, epochs=12, seed=1)
    assert torch.equal(old.entities, before)
    assert (model.settings.regularisation, model.settings.weight) == (0.02, "confidence")
    assert torch.cosine_similarity(model.vectors(list(kg.entities)), before).mean() > 0.85
    links = model.predict(head=[f"drug{n}" for n in range(100, 106)], relation="binds", k=1)
    assert all(map(follows_the_rule, links.to_pylist()))


def test_a_triple_that_any_earlier_model_learnt_cannot_be_held_out(tmp_path):
    split = (whole := noise()).split(0, 0.2)
    tkd.fit(tkd.KnowledgeGraph(split.train), start=tkd.fit(whole, **QUICK), epochs=1).save(tmp_path)
    third = tkd.fit(tkd.KnowledgeGraph(split.train), start=tkd.Embeddings.load(tmp_path), epochs=1)
    with pytest.raises(tkd.DataError, match=f"trained on {len(split.test)} triples"):
        tkd.fit(split, start=third)


def test_start_says_when_the_graph_lacks_the_old_rows_or_their_weights():
    old, rows = tkd.fit(clinic(), **QUICK, weight="confidence"), clinic_rows([0, 70])
    kept = len(clinic_rows([0]))
    with pytest.warns(tkd.DataWarning, match=f"only {kept} of the {len(clinic_rows())} triples"):
        tkd.fit(clinic(rows), start=old, epochs=1)
    plain = tkd.KnowledgeGraph(old.kg.train, entities=old.kg.entities, relations=old.kg.relations)
    with pytest.raises(tkd.DataError, match="weighted by 'confidence'"):
        tkd.fit(plain, start=old, epochs=1)


def test_a_loss_that_is_not_finite_is_an_error():
    start = tkd.fit(kg := noise(), **QUICK)
    start.entities[3] = torch.nan
    with pytest.raises(FloatingPointError, match="the loss is nan in epoch 1"):
        tkd.fit(kg, start=start)


def test_plain_torch_operations_train_the_same_model(monkeypatch):
    settings = QUICK | {"epochs": 1}
    native = tkd.fit(kg := noise(100), **settings)
    monkeypatch.setattr(training, "NativeStep", TorchStep)
    monkeypatch.setattr(table, "is_native", lambda *_: False)
    with torch.no_grad():
        plain = tkd.fit(kg, **settings)
    assert not same_weights(plain, native)
    torch.testing.assert_close(plain.state_dict(), native.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_and_predicts():
    model = tkd.fit(clinic(), **SMALL, device="cuda")
    assert all(map(follows_the_rule, model.predict(relation="treats", k=3).to_pylist()))


def test_an_interrupt_stops_training():
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        tkd.fit(noise(), **QUICK | {"epochs": 10**8})


@pytest.mark.slow
def test_a_mapped_graph_is_neither_copied_nor_indexed(tmp_path, monkeypatch):
    noise(2_000_000, 3000, 40).save(tmp_path / "graph")
    kg = tkd.KnowledgeGraph.load(tmp_path / "graph")
    monkeypatch.setattr("torchkg_data.kg.facts._PART", 1 << 16)
    monkeypatch.setattr("torchkg_data.embeddings.validation.queries_per_call", lambda _: 200)
    steps = training.Training.__iter__
    monkeypatch.setattr(training.Training, "__iter__", lambda own: islice(steps(own), 3))
    tracemalloc.start()
    try:
        assert tkd.fit(kg, **SMALL).validation.held_out_of_train
        assert tracemalloc.get_traced_memory()[1] < 1.5 * kg.train.nbytes
    finally:
        tracemalloc.stop()
    assert (len(data_of(kg).indexes), data_of(kg).adjacencies) == (1, {})
