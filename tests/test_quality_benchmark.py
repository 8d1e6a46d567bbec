"""The clock, the stopping rule and the baseline of the benchmark of time to quality."""

import importlib
import itertools
from collections import Counter

import numpy as np
import pytest
import torch

import torchkg_data as tkd

pytestmark = pytest.mark.slow
ENTITIES = 30


@pytest.fixture
def referee():
    return importlib.import_module("benchmarks.quality.referee")  # It takes a while to import.


@pytest.fixture
def kg(tmp_path):
    triples = np.array(list(itertools.product(range(ENTITIES), range(3), range(ENTITIES))))
    train, valid, test, _ = np.split(np.random.default_rng(0).permutation(triples), [400, 450, 500])
    kg = tkd.KnowledgeGraph(train, valid=valid, test=test)
    kg.export(tmp_path / "graph", "openke")
    return kg


def knowing(triples):
    """A score function that ranks these triples first."""
    known = torch.zeros(ENTITIES, 3, ENTITIES)
    known[tuple(torch.tensor(triples).long().T)] = 1
    return lambda given, r, side: (known if side == "tail" else known.transpose(0, 2))[given, r]


def run_steps(referee, tmp_path, model_at, **task):
    """A step takes one second of a made-up clock, and each call of a score function takes 1000."""
    now = 0

    def slow_score(*query):
        nonlocal now
        now += 1000
        return model_at(step)(*query)

    run = referee.Run(referee.Task(tmp_path / "graph", tmp_path, **task), lambda: now)
    for step in range(1, 1000):  # noqa: B007
        now += 1
        try:
            run.checkpoint(slow_score)
        except referee.Finished:
            return run.finish()
    raise AssertionError("the run was never stopped")


def test_the_clock_stops_soon_after_the_target_and_omits_evaluation(referee, kg, tmp_path):
    almost, perfect = knowing(kg.valid[1:]), knowing(kg.valid)
    result = run_steps(
        referee, tmp_path, lambda step: almost if step < 40 else perfect, targets=(0.5, 0.99)
    )
    assert result.reached == {0.5: 1, 0.99: result.seconds}
    assert 40 <= result.seconds <= 42
    assert result.test == tkd.evaluate_link_prediction(perfect, kg)


def test_a_good_sample_or_test_set_does_not_end_a_run(referee, kg, tmp_path, monkeypatch):
    monkeypatch.setattr(referee, "SAMPLE_SIZE", 5)
    score = knowing(np.concatenate([referee.with_valid_sample(kg).valid, kg.test]))
    result = run_steps(referee, tmp_path, lambda step: score, targets=(0.9,), limit=50)
    assert (result.reached, result.seconds, result.test["mrr"]) == ({}, 50, 1)
    assert result.valid_mrr == tkd.evaluate_link_prediction(score, kg, "valid")["mrr"]


def test_a_time_is_a_lower_bound_if_a_missed_target_could_move_the_median(referee):
    from benchmarks.quality.race import median_time

    fast, slow, stopped = (
        referee.Result(time, {1: time} if time < 9 else {}, 0, None) for time in (1, 3, 9)
    )
    assert median_time([fast, slow, stopped], 1) == (3, False)
    assert median_time([fast, stopped], 1) == (5, True)


def test_the_baseline_counts_entities_by_relation_and_side(referee, kg, tmp_path):
    counts = Counter(
        key for h, r, t in kg.train.tolist() for key in (("head", r, h), ("tail", r, t))
    )

    def score(_, relations, side):
        return [[float(counts[side, r, e]) for e in range(ENTITIES)] for r in relations.tolist()]

    task = referee.Task(tmp_path / "graph", tmp_path, threads=torch.get_num_threads())
    result = referee.time_run("benchmarks.quality.counting", {}, task)
    assert result.test == tkd.evaluate_link_prediction(score, kg)
