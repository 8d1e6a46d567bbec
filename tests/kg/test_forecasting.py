"""Forecasts and their splits: `evaluate_forecast`, `predict`, and a graph that grows in time."""

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import plain
from tests.kg.reference import facts_of
from tests.kg.test_past import ENTITIES, SPLITS, TIMES, dated_graph, known, visits
from torchkg_data.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*both in train and held out")


def counting(entities, relations, side, times, past):
    rows, _, answers, _ = past.history(entities, relations, side, times)
    return torch.bincount(rows * ENTITIES + answers, minlength=len(times) * ENTITIES).view(
        -1, ENTITIES
    )


def slow_mrr(kg, split, steps):
    queries, everything, ranks = facts_of(kg, split), known(kg, SPLITS, TIMES), []
    for fact in queries:
        past = known(kg, SPLITS, fact[3] if steps == "single" else min(f[3] for f in queries))
        for given, asked in ((0, 2), (2, 0)):
            own = [f for f in everything if (f[given], f[1]) == (fact[given], fact[1])]
            scores = np.bincount([f[asked] for f in own if f in past], minlength=ENTITIES)
            rivals = np.delete(scores, [f[asked] for f in own if f[3] == fact[3]])
            true = scores[fact[asked]]
            ranks.append(1 + (rivals > true).sum() + (rivals == true).sum() / 2)
    return np.mean(1 / np.array(ranks))


@pytest.mark.parametrize("inverses", [False, True])
@pytest.mark.parametrize(
    ("split", "steps"), [*((s, "single") for s in SPLITS), ("valid", "multi"), ("test", "multi")]
)
def test_a_forecast_sees_just_its_past_and_is_ranked_at_its_time(split, steps, inverses):
    kg, calls = dated_graph(3, "shuffled", inverses), []
    start = int(kg.column("time", split).min())

    def score(entities, relations, side, **more):
        [time] = set(more["times"].tolist())
        seen = {fact for name in SPLITS for fact in facts_of(more["past"], name)}
        assert seen == known(kg, SPLITS, time if steps == "single" else start)
        calls.append((time, more["past"]))
        return counting(entities, relations, side, **more)

    figures = tkd.evaluate_forecast(score, kg, split, steps, batch_size=7)
    assert figures["mrr"] == pytest.approx(slow_mrr(kg, split, steps))
    times, pasts = zip(*calls, strict=True)
    assert list(times) == sorted(times)
    assert len(set(pasts)) == (len(set(times)) if steps == "single" else 1)


def test_a_model_without_a_past_gets_the_figures_of_link_prediction():
    def score(entities, relations, side, times, candidates):
        return torch.sin(candidates * 3.0 + (entities + relations * times)[:, None])

    kg, options = dated_graph(0, "shuffled"), {"candidates": 4, "by_side": True, "ks": [2]}
    expected = tkd.evaluate_link_prediction(score, kg, **options)
    assert tkd.evaluate_forecast(score, kg, **options) == pytest.approx(expected)
    with pytest.raises(TypeError, match="evaluate_forecast"):
        tkd.evaluate_link_prediction(counting, kg)


def test_overlapping_splits_are_refused_and_the_advice_works():
    kg = dated_graph(0, "overlapping")
    with pytest.raises(
        tkd.DataError, match=r"train runs until 8, and valid begins at 0.*merged\(\)"
    ):
        tkd.evaluate_forecast(counting, kg)
    assert 0 < tkd.evaluate_forecast(counting, kg.merged().split(by="time"))["mrr"] < 1
    rows = [("a", "r", "b", 1)], [("b", "r", "a", 1)]
    with pytest.raises(tkd.DataError, match="train runs until 1, and valid begins at 1"):
        tkd.evaluate_forecast(counting, tkd.KnowledgeGraph.from_labelled(*rows, time=3), "valid")


def test_each_prediction_gets_the_past_of_its_own_time():
    kg, times = dated_graph(0, "shuffled"), [TIMES, 3, TIMES, 7, 3]
    _, scores = tkd.predict(counting, kg, 0, 1, "tail", ENTITIES, False, times=times, batch_size=1)
    for time, found in zip(times, scores.tolist(), strict=True):
        answers = [fact[2] for fact in known(kg, SPLITS, time) if fact[:2] == (0, 1)]
        assert found == sorted(np.bincount(answers, minlength=ENTITIES), reverse=True)
    with pytest.raises(ValueError, match="score needs times"):
        tkd.predict(counting, kg, 0, 1, "tail")


def test_a_prediction_for_a_date_leaves_out_only_that_dates_answers():
    def score(entities, relations, side, times):
        return torch.tensor([1.0, 2, 3]) + 10 * times[:, None]

    dates = ["2014-03-05", "2014-03-04", "2014-03-10"]
    ids, scores = tkd.predict(score, visits(), "a", "visits", "tail", 1, times=dates)
    assert (ids.ravel().tolist(), scores.ravel().tolist()) == ([1, 2, 2], [12, 13, 33])


@pytest.mark.parametrize("inverses", [False, True])
def test_merging_keeps_each_fact_once_and_every_id(inverses):
    kg = dated_graph(0, "overlapping", inverses)
    merged = kg.merged()
    assert sorted(facts_of(merged, "train")) == sorted(known(kg, SPLITS, TIMES))
    assert (len(merged.valid), len(merged.test), merged.relations) == (0, 0, kg.relations)
    assert merged.edges()[1].max() == 5
    assert merged.num_duplicates == 300 - len(merged.train) // (1 + inverses)


def test_merging_loses_no_value_and_no_false_triple():
    train, test = [("a", "r", "b", 0.1, 1)], [("a", "r", "b", 0.1, 1), ("a", "r", "b", 0.7, 1)]
    test += [("b", "r", "a", 0.2, 0)]
    with pytest.warns(tkd.DataWarning, match="both in train and held out"):
        kg = tkd.KnowledgeGraph.from_labelled(train, None, test, extra=[3], truth=4).merged()
    assert (kg.column(3).tolist(), kg.negatives().tolist()) == ([0.1, 0.7], [[1, 0, 0]])


@pytest.mark.parametrize(
    ("at", "values"),
    [
        (("2014-03-02", np.datetime64("2014-03-09")), [[0.1], [0.5], [0.9]]),
        ((None, "2014-03-05"), [[0.1], [], [0.5, 0.9]]),
        (["2014-03-09", None], [[0.5, 0.1], [0.9], []]),
    ],
)
def test_a_split_at_dates_moves_the_columns_too(at, values):
    kg = visits().split(at=at)
    assert [kg.column(4, split).tolist() for split in SPLITS] == values
    assert kg.times.tolist() == visits().times.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kg: kg.split(at=(1, 2)), "cannot be ordered beside"),
        (lambda kg: kg.split(at="2014-03-05"), "the first time of valid"),
        (lambda kg: kg.split(at=(None, None)), "the first time of valid"),
        (lambda kg: kg.split(at=("2014-03-09", "2014-03-05")), "leaves valid without facts"),
        (lambda kg: kg.split(at=(None, "2014-03-01")), "train without facts.*to 2014-03-09"),
        (lambda kg: kg.split(0.2, at=(None, "2014-03-05")), "not both"),
        (lambda kg: kg.split(1, 1, by="time").split(at=(None, "2014-03-05")), r"merged\(\)"),
        (lambda kg: kg.split(1, 1, by="time").split(), r"merged\(\)"),
        (lambda kg: kg.select([True, False]), "each of the 3 rows"),
        (lambda kg: kg.select([1, 0, 1]), "must hold bools"),
        (lambda kg: kg.select([False] * 3), "selects no row"),
        (lambda kg: kg.with_inverses().select([0, 1, 3]), "but not its inverse"),
    ],
)
def test_a_wrong_cut_or_mask_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(visits())


def test_selected_rows_keep_their_columns_and_their_ids_through_an_export(tmp_path):
    kg = visits().select(torch.tensor([False, True, True]))
    assert plain(visits().select([2, 1]).train) == plain(kg.train)
    kg.export(tmp_path / "folder", "tsv")
    for own in (kg, tkd.KnowledgeGraph.load(tmp_path / "folder")):
        assert (own.column(4).tolist(), own.column("time").tolist()) == ([0.1, 0.9], [0, 2])
        assert (own.entities, own.times.tolist()) == (visits().entities, visits().times.tolist())


def test_without_times_a_triple_stays_in_its_earliest_split():
    kg, earlier = dated_graph(0, "shuffled"), set()
    for split in SPLITS:
        expected = {fact[:3] for fact in facts_of(kg, split)} - earlier
        assert sorted(facts_of(kg.without_times(), split)) == sorted(expected)
        earlier |= expected


def test_extending_keeps_the_splits_in_order_and_its_advice_works():
    kg, later = dated_graph(0, "sorted"), [(1, 0, 2, TIMES)]
    for rows, split in ((later, "train"), (later, "valid"), ([(11, 2, 11, 1)], "test")):
        with pytest.raises(tkd.DataError, match=r"split by time.*kg\.merged\(\)"):
            kg.extend(rows, split)
    assert len(kg.extend(later, "test").test) == len(kg.test) + 1
    assert facts_of(kg.merged().extend(later).split(at=(8, 9)), "test") == later
    assert facts_of(dated_graph(0, "overlapping").extend(later), "train")[-1:] == later


def test_the_command_splits_at_dates(tmp_path):
    visits().save(tmp_path / "all.tkg")
    paths = [str(tmp_path / name) for name in ("all.tkg", "split.tkg")]
    main(["convert", *paths, "--split-at", "2014-03-02", "2014-03-06"])
    assert tkd.KnowledgeGraph.load(paths[1]).column(4, "valid").tolist() == [0.5]


def test_icews14_has_the_published_forecasting_split(data):
    kg = (
        tkd.KnowledgeGraph.load(data / "kg/ICEWS14", time=3, ids=True).merged().split(at=(304, 334))
    )
    assert (len(kg.train), len(kg.valid), len(kg.test)) == (74_845, 8_514, 7_371)


def test_a_run_that_could_see_or_train_nothing_is_refused_with_its_cause():
    rows = [(f"e{n}", "r", "hub", n // 3) for n in range(30)]
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3).split(at=(7, 9))
    with pytest.raises(ValueError, match="nothing comes before train"):
        tkd.evaluate_forecast(lambda *_, **__: None, kg, "train", "multi")
    with pytest.raises(tkd.DataError, match=r"A batch has one time.*batch_size=3"):
        tkd.SubgraphDataset(kg, 8, fanouts=[1], drop_last=True)
