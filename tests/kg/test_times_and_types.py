"""Negatives, labels and ranks on graphs with times and types, against brute force."""

import pickle
from collections import defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import assert_follows, epoch
from tests.kg.reference import HEAD, RELATION, TAIL, as_triples, random_graph, rows

SPLITS = ("train", "valid", "test")


def graph(size=150, times=3, names=(4, 3, 2), seed=0):
    """Return a dense graph in which one query has answers of several types."""
    random = np.random.default_rng(seed)
    entities = [(f"t{kind}", f"e{n}") for kind, count in enumerate(names) for n in range(count)]

    def table(count):
        ids = random.integers(0, [len(entities), 2, len(entities), times], (count, 4)).tolist()
        return [
            (entities[h][1], f"r{r}", entities[t][1], when, entities[h][0], entities[t][0])
            for h, r, t, when in ids
        ]

    when = {"time": 3} if times > 1 else {"extra": [3]}
    tables = map(table, (size, 20, 20))
    return tkd.KnowledgeGraph.from_labelled(*tables, columns=(0, 1, 2), types=(4, 5), **when)


def facts(kg, *splits):
    def times(split):
        return [0] * len(getattr(kg, split)) if kg.times is None else kg.column("time", split)

    return [
        (*row, int(t))
        for s in splits
        for row, t in zip(rows(getattr(kg, s)), times(s), strict=True)
    ]


def replaced(fact, column, id):
    return (*fact[:column], id, *fact[column + 1 :])


def weights(kg, fact, column, known, pools=None, degree_power=0):
    """Return the weight of each entity that may replace one end of a fact."""
    degrees = np.bincount(kg.train[:, ::2].ravel(), minlength=kg.num_entities)
    every = [e for e in range(kg.num_entities) if degrees[e] or not degree_power]
    legal = [e for e in every if replaced(fact, column, e) not in known]
    pool = legal
    if pools == "type":
        pool = [e for e in legal if kg.entity_types[e] == kg.entity_types[fact[column]]]
    elif pools == "train":
        pool = [e for e in legal if e in kg.train[kg.train[:, RELATION] == fact[RELATION], column]]
    return {e: float(degrees[e]) ** degree_power for e in pool or legal}


def positives_of(batch):
    triples = (batch["positives"] if "positives" in batch else as_triples(batch)[0]).tolist()
    times = batch["times"].tolist() if "times" in batch else [0] * len(triples)
    return [(*triple, time) for triple, time in zip(triples, times, strict=True)]


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("filter_by", [None, "valid"])
@pytest.mark.parametrize("degree_power", [0, 1])
@pytest.mark.parametrize("pools", [None, "train", "type"])
def test_negatives_follow_the_exact_distribution_at_each_facts_time(
    pools, degree_power, filter_by, times
):
    kg, options = graph(20 * times + 10, times), {"pools": pools, "degree_power": degree_power}
    known = set(facts(kg, "train", *filter(None, [filter_by])))
    dataset = tkd.CrossSamplingDataset(
        kg, 999, neg_ent=1500, layout="grouped", filter_by=filter_by, **options
    )
    for column in (TAIL, HEAD):
        [batch] = dataset
        assert sorted(positives_of(batch)) == sorted(facts(kg, "train"))
        for fact, drawn in zip(positives_of(batch), batch["negatives"].tolist(), strict=True):
            own = weights(kg, fact, column, known, **options)
            assert_follows(drawn, {e: weight / sum(own.values()) for e, weight in own.items()})


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from([0, 0.5]), st.sampled_from(["flat", "grouped"]))
def test_a_type_without_a_legal_member_falls_back_and_is_still_filtered(seed, power, layout):
    kg = graph(40, 2, names=(8, 1, 2), seed=seed)
    known, options = set(facts(kg, "train")), {"pools": "type", "degree_power": power}
    dataset = tkd.NormalSamplingDataset(kg, 16, neg_ent=60, layout=layout, **options)
    fallbacks = dict.fromkeys(("head", "tail"), 0)
    for batch in dataset:
        for fact, drawn in zip(positives_of(batch), as_triples(batch)[1], strict=True):
            legal = set()
            for side, column in (("head", HEAD), ("tail", TAIL)):
                own = weights(kg, fact, column, known, **options)
                legal |= {replaced(fact, column, e)[:3] for e in own}
                fallbacks[side] += kg.entity_types[fact[column]] not in kg.entity_types[list(own)]
            assert set(rows(drawn)) <= legal
    assert dataset.num_fallbacks == fallbacks


def test_a_replaced_relation_is_filtered_at_its_own_time():
    true = [("a", "r", "b", 1), ("a", "s", "b", 1), ("a", "u", "b", 2)]
    kg = tkd.KnowledgeGraph.from_labelled(true, time=3)
    options = {"neg_ent": 0, "neg_rel": 50, "layout": "grouped", "shuffle": False}
    [batch] = tkd.NormalSamplingDataset(kg, 3, **options)
    assert [set(own) for own in batch["negatives"][..., RELATION].tolist()] == [{2}, {2}, {0, 1}]


def test_ids_to_filter_by_may_have_their_times():
    kg = graph()
    by_name, by_ids = (
        tkd.CrossSamplingDataset(kg, 9, filter_by=one) for one in ("test", facts(kg, "test"))
    )
    assert epoch(by_name) == epoch(by_ids)


def test_a_state_is_refused_by_the_same_triples_at_other_times():
    first, second = (
        tkd.NormalSamplingDataset(
            tkd.KnowledgeGraph.from_labelled([("a", "r", "b", t), ("b", "r", "c", 2)], time=3), 1
        )
        for t in (1, 3)
    )
    with pytest.raises(ValueError, match="sha256"):
        second.load_state_dict(first.state_dict())


@pytest.mark.parametrize("pools", [None, "type"])
@pytest.mark.parametrize(("batch_size", "chunk_size"), [(12, 4), (8, 8), (5, 1), (600, 50)])
def test_shared_candidates_have_the_type_and_are_masked_at_the_time(batch_size, chunk_size, pools):
    kg = graph()
    options = {"neg_ent": 9, "pools": pools, "subsampling": True, "with_index": True}
    dataset = tkd.SharedSamplingDataset(kg, batch_size, chunk_size=chunk_size, **options)
    train, weight_of = facts(kg, "train"), {}
    for _ in range(2):
        batches = list(dataset)
        assert len(batches) == len(dataset)
        assert sorted(fact for batch in batches for fact in positives_of(batch)) == sorted(train)
        for batch in batches:
            column = HEAD if batch["mode"] == "head_batch" else TAIL
            assert len(batch["positives"]) <= batch_size
            for i, fact in enumerate(positives_of(batch)):
                ids = batch["negatives"][i // chunk_size].tolist()
                weight = float(batch["weights"][i])
                assert train[batch["index"][i]] == fact
                assert weight_of.setdefault(fact, weight) == weight
                assert batch["is_true"][i].tolist() == [
                    replaced(fact, column, e) in train for e in ids
                ]
                assert not pools or set(kg.entity_types[ids]) == {kg.entity_types[fact[column]]}


@pytest.mark.parametrize("power", [0, 2])
def test_shared_candidates_of_a_type_follow_their_weights(power):
    kg, drawn = graph(), defaultdict(list)
    for batch in tkd.SharedSamplingDataset(
        kg, 8, chunk_size=4, neg_ent=500, pools="type", degree_power=power
    ):
        for ids in batch["negatives"].tolist():
            drawn[kg.entity_types[ids[0]]] += ids
    own = np.bincount(kg.train[:, ::2].ravel()) ** float(power)
    for kind in range(3):
        members = np.flatnonzero(kg.entity_types == kind)
        assert_follows(drawn[kind], {e: own[e] / own[members].sum() for e in members})


def test_typed_chunks_are_whole_with_drop_last():
    kg = graph(400)
    dataset = tkd.SharedSamplingDataset(kg, 8, chunk_size=4, pools="type", drop_last=True)
    assert {len(batch["positives"]) for batch in dataset} == {8}
    assert len({fact for _ in range(9) for b in dataset for fact in positives_of(b)}) == len(
        kg.train
    )


def test_typed_chunks_are_compacted_and_pickled_like_any_others():
    plain, compact = (
        tkd.SharedSamplingDataset(graph(), 12, chunk_size=4, neg_ent=5, pools="type", compact=on)
        for on in (False, True)
    )
    for one, other in zip(plain, pickle.loads(pickle.dumps(compact)), strict=True):
        assert torch.equal(one["negatives"], other["entity_ids"][other["negatives"]])
        assert torch.equal(one["times"], other["times"])


def test_pools_by_type_need_types():
    with pytest.raises(ValueError, match="needs a graph with types"):
        tkd.NormalSamplingDataset(random_graph(), 4, pools="type")
    with pytest.raises(ValueError, match="must be 'type' or None"):
        tkd.SharedSamplingDataset(graph(), 4, chunk_size=2, pools="train")


def test_listed_pools_follow_the_inverse_relations(tmp_path):
    (tmp_path / "types.txt").write_text("1\n0 3 0 1 2\n0 3 3 4 5\n")
    kg = tkd.KnowledgeGraph([[0, 0, 3]], num_entities=9).with_inverses()
    options = {"neg_ent": 99, "layout": "grouped", "shuffle": False}
    dataset = tkd.CrossSamplingDataset(kg, 2, pools=tmp_path / "types.txt", **options)
    drawn = [list(map(set, batch["negatives"].tolist())) for _ in range(2) for batch in dataset]
    assert drawn == [[{4, 5}, {1, 2}], [{1, 2}, {4, 5}]]


def test_one_to_many_labels_are_those_of_the_querys_time():
    kg, expected, found = graph(), defaultdict(set), {}
    for head, relation, tail, time in facts(kg, "train"):
        expected[head, relation, time, False].add(tail)
        expected[tail, relation, time, True].add(head)
    for batch in tkd.OneToManyDataset(kg, 16, side="both", dense=True):
        keys = (batch[key].tolist() for key in ("entities", "relations", "times", "predicts_head"))
        answers = (set(row.nonzero().ravel().tolist()) for row in batch["labels"])
        found |= dict(zip(zip(*keys, strict=True), answers, strict=True))
    assert found == expected


@pytest.mark.parametrize("pools", [None, "type"])
def test_ranks_are_filtered_at_the_facts_own_time(pools):
    kg = graph()
    table = torch.rand(2, kg.num_entities, 2, 3, kg.num_entities, generator=torch.manual_seed(0))
    known, ranks = set(facts(kg, *SPLITS)), []
    for fact in facts(kg, "test"):
        for column in (HEAD, TAIL):
            scores = table[int(column == HEAD), fact[TAIL - column], fact[RELATION], fact[3]]
            rivals = [e for e in range(kg.num_entities) if replaced(fact, column, e) not in known]
            rivals = [
                e
                for e in rivals
                if not pools or kg.entity_types[e] == kg.entity_types[fact[column]]
            ]
            ranks.append(1 + sum(bool(scores[e] > scores[fact[column]]) for e in rivals))

    def score(entities, relations, side, *, times):
        return table[int(side == "head"), entities, relations, times]

    figures = tkd.evaluate_link_prediction(score, kg, pools=pools, batch_size=7)
    assert figures["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))
