"""What a graph with times says of its triples, whatever their times, against brute force."""

from collections import Counter

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.kg.reference import facts_of, mixed_graph, rows
from tests.kg.test_reporting import ENDS, SPLITS, rank_of, score, unknown_answers
from torchkg_data.kg.graph import summary

pytestmark = pytest.mark.filterwarnings("ignore:.*both in train and held out")


@pytest.fixture(scope="module")
def kg():
    return mixed_graph(0, 12, 4)


def best_unknown(fact, side, known):
    scores = score(fact[ENDS[side][0]], fact[1], side, *fact[3:]).tolist()
    best = sorted(unknown_answers(fact, side, known), key=scores.__getitem__, reverse=True)
    return best + [-1] * (12 - len(best))


def at_every_time(triples):
    return {(*triple, time) for triple in rows(triples) for time in range(4)}


@pytest.mark.parametrize("side", list(ENDS))
def test_a_prediction_without_times_holds_at_no_time(kg, side):
    asked = kg.test[:, ENDS[side][0]], kg.test[:, 1]
    for filter_by, known in [
        (None, np.concatenate([kg.train, kg.valid, kg.test])),
        (kg.train, kg.train),
        (facts_of(kg, "train"), kg.train),
        (["valid", kg.test], np.concatenate([kg.valid, kg.test])),
    ]:
        ids, _ = tkd.predict(score, kg, *asked, side, 12, filter_by=filter_by)
        assert ids.tolist() == [best_unknown(t, side, set(rows(known))) for t in rows(kg.test)]


def test_a_score_that_needs_times_can_still_leave_out_the_answers_of_every_time(kg):
    def dated(entities, relations, side, times):
        return score(entities, relations, side, times)

    query = dated, kg, kg.test[:, 0], kg.test[:, 1], "tail", 12
    with pytest.raises(ValueError, match="score needs times") as refusal:
        tkd.predict(*query)
    every = eval(str(refusal.value).rpartition("filter_by=")[2])
    ids, _ = tkd.predict(*query, times=kg.column("time", "test"), filter_by=every)
    known = {fact for split in SPLITS for fact in at_every_time(getattr(kg, split))}
    assert ids.tolist() == [best_unknown(fact, "tail", known) for fact in facts_of(kg, "test")]


def test_ranks_are_filtered_by_triples_at_every_time_and_by_facts_at_their_own(kg):
    known = {*at_every_time(kg.train[:20]), *facts_of(kg, "valid"), *facts_of(kg, "test")}
    ranks = [rank_of(fact, side, known) for fact in facts_of(kg, "test") for side in ENDS]
    filter_by = ["valid", torch.tensor(kg.train[:20]), facts_of(kg, "test")]
    found = tkd.evaluate_link_prediction(score, kg, filter_by=filter_by)
    assert found["mean_rank"] == pytest.approx(np.mean(ranks))


@pytest.mark.parametrize("split", ["train", "valid"])
@pytest.mark.parametrize("options", [{}, {"pools": "train"}, {"degree_power": 1}])
def test_negatives_avoid_triples_as_if_they_were_given_at_every_time(split, options):
    kg = mixed_graph(0, 300, 4)
    triples = kg.test
    datasets = [
        tkd.NormalSamplingDataset(
            kg, 9999, split=split, neg_ent=50, layout="grouped", filter_by=own, **options
        )
        for own in (triples, list(at_every_time(triples)), None)
    ]
    timeless, dated, plain = (next(iter(own))["negatives"].reshape(-1, 3) for own in datasets)
    assert timeless.equal(dated)
    assert set(rows(plain)) & set(rows(triples))
    assert not set(rows(timeless)) & set(rows(triples))
    with pytest.raises(ValueError, match="filter_by is"):
        datasets[1].load_state_dict(datasets[0].state_dict())


def test_a_replaced_relation_avoids_a_triple_at_every_time():
    facts = [(0, 0, 1, 0), (0, 0, 1, 1), (2, 1, 3, 2), (2, 2, 3, 1)]
    kg = tkd.KnowledgeGraph.from_labelled(facts, time=3, ids=True)
    options = {"neg_ent": 0, "neg_rel": 30, "layout": "grouped", "shuffle": False}
    [batch] = tkd.NormalSamplingDataset(kg, 9, filter_by=[(0, 1, 1)], **options)
    assert batch["negatives"][:2, :, 1].unique().tolist() == [2]


def kinds_of(facts):
    """Count the relations and the facts of each kind. A fact's time is part of its queries."""
    relations, sizes = Counter(), Counter()
    for relation in {fact[1] for fact in facts}:
        own = [fact for fact in facts if fact[1] == relation]
        queries = (len({(fact[given], *fact[3:]) for fact in own}) for given in (2, 0))
        kind = "-".join("N" if len(own) / count >= 1.5 else "1" for count in queries)
        relations[kind] += 1
        sizes[kind] += len(own)
    return [(kind, relations[kind], sizes[kind]) for kind in ("1-1", "1-N", "N-1", "N-N")]


def assert_summarises(kg):
    found = kg.summary()
    for suffix, width in [("", 3), ("_at_one_time", 4)][: 1 + (kg.times is not None)]:
        train = {fact[:width] for fact in facts_of(kg, "train")}
        test = [fact[:width] for fact in facts_of(kg, "test")]
        assert found[f"test_in_train{suffix}"] == sum(fact in train for fact in test)
        reversed_ones = sum((*fact[2::-1], *fact[3:]) in train for fact in test)
        assert found[f"test_reversed_in_train{suffix}"] == reversed_ones
        assert [tuple(row.values()) for row in found[f"relation_kinds{suffix}"]] == kinds_of(train)
    triples = set(rows(kg.train))
    assert found["distinct_train_triples"] == len(triples)
    [(_, most)] = Counter(triple[1] for triple in triples).most_common(1)
    assert found["commonest_relations"][0]["triples"] == most


@pytest.mark.parametrize("seed", range(4))
def test_a_summary_counts_triples_and_names_the_counts_at_one_time(seed, monkeypatch):
    monkeypatch.setattr(summary, "_ROWS", 7)
    assert_summarises(kg := mixed_graph(seed, 8 + 9 * seed, 9))
    kg.contains(kg.test), kg.answers(0, 0, "head")  # The summary then uses the graph's own lists.
    assert_summarises(kg)
