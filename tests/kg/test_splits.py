"""Splits by time, by relation and by pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.kg.reference import labelled, random_graph, rows

SPLITS = ("train", "valid", "test")


def pairs(triples):
    return {frozenset((head, tail)) for head, _, tail in triples.tolist()}


def symmetric_graph():
    triples = random_graph(400, 60).train
    return tkd.KnowledgeGraph(np.concatenate([triples, triples[:, ::-1]]))


@given(st.lists(st.integers(-5, 30), min_size=8, max_size=60).filter(lambda t: len(set(t)) > 2))
def test_no_training_fact_is_as_late_as_a_held_out_one(times):
    facts = [(f"e{n}", "r", "x", time) for n, time in enumerate(times)]
    kg = tkd.KnowledgeGraph.from_labelled(facts, time=3).split(0.2, 0.2, by="time")
    train, valid, test = (kg.times[kg.column("time", split)] for split in SPLITS)
    assert train.max() < valid.min() <= valid.max() < test.min()
    assert sorted([*train, *valid, *test]) == sorted(times)


def test_a_split_by_time_is_as_near_to_the_shares_as_whole_times_allow():
    facts = [(f"e{n}", "r", "x", n // 10) for n in range(100)]
    kg = tkd.KnowledgeGraph.from_labelled(facts, time=3).split(0.17, 0.33, by="time")
    assert [len(getattr(kg, split)) for split in SPLITS] == [50, 20, 30]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("relations", [None, [0, 1]])
def test_all_edges_between_two_entities_stay_in_one_split(seed, relations):
    whole = symmetric_graph()
    kg = whole.split(40, 60, keep_pairs=True, relations=relations, seed=seed)
    train, valid, test = (pairs(getattr(kg, split)) for split in SPLITS)
    assert len(train | valid | test) == len(train) + len(valid) + len(test)
    assert sorted(rows(np.concatenate([kg.train, kg.valid, kg.test]))) == sorted(rows(whole.train))
    assert (len(kg.valid), len(kg.test)) == pytest.approx((40, 60), abs=3)
    assert set(kg.test[:, 1]) == set(relations or range(4))
    assert kg.num_unseen_entities == kg.summary()["test_reversed_in_train"] == 0
    assert whole.split(40, 60, keep_pairs=False, seed=seed).summary()["test_reversed_in_train"] > 30


def test_only_the_chosen_relations_are_held_out_and_a_share_is_of_their_triples():
    facts = [(f"d{n % 20}", "treats", f"s{n % 7}") for n in range(100)]
    facts += [(f"d{n % 20}", "binds", f"p{n}") for n in range(200)]
    kg = tkd.KnowledgeGraph.from_labelled(facts).split(0.1, 0.5, relations=["treats"])
    assert (len(kg.valid), len(kg.test), kg.num_unseen_entities) == (10, 50, 0)
    assert {row[1] for row in labelled(kg, "valid") + labelled(kg, "test")} == {"treats"}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "day"}, ValueError, "by must be one of"),
        ({"by": "time"}, ValueError, "each split needs a time of its own"),
        ({"by": "time", "keep_pairs": True}, ValueError, "cannot be combined"),
        ({"relations": ["s"]}, KeyError, "'s'"),
        ({"relations": []}, ValueError, "no triples of the relations"),
        ({"keep_pairs": True}, ValueError, "each pair in one split. This graph can give 0"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(options, error, message):
    facts = [("a", "r", "b", 1), ("b", "r", "a", 1), ("a", "r", "b", 2), ("b", "r", "a", 2)]
    with pytest.raises(error, match=message):
        tkd.KnowledgeGraph.from_labelled(facts, time=3).split(**options)


def test_a_split_by_time_needs_times():
    with pytest.raises(ValueError, match="needs a graph with times"):
        symmetric_graph().split(by="time")
