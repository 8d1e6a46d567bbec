"""A model's tables of predictions, against a search by brute force."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
import torch

import torchkg_data as tkd
from tests.embeddings.graphs import QUICK, clinic, clinic_rows, follows_the_rule, noise
from torchkg_data.embeddings import predictions


def known(kg):
    return set(map(tuple, np.concatenate([kg.train, kg.valid, kg.test]).tolist()))


def as_ids(kg, links):
    heads, tails = (kg.entities.ids(links[end]).tolist() for end in ("head", "tail"))
    return list(zip(heads, kg.relations.ids(links["relation"]).tolist(), tails, strict=True))


@pytest.mark.parametrize(
    ("end", "labels", "wanted"),
    [("head", ["drug::drug3", "drug::drug1"], "disease"), ("tail", ["disease::disease2"], "drug")],
)
@pytest.mark.parametrize("k", [3, 1000])
def test_answers_are_the_best_unknown_links_of_the_right_type(model, end, labels, wanted, k):
    kg, side, expected = model.kg, "tail" if end == "head" else "head", []
    relation, true = kg.relations.id("treats"), known(kg)
    for given in kg.entities.ids(labels).tolist():
        scores = model.score([given], [relation], side)[0].tolist()
        links = [
            (-scores[id], link)
            for id, label in enumerate(kg.entities)
            for link in [(given, relation, id)[:: 1 if side == "tail" else -1]]
            if label.startswith(wanted) and link not in true
        ]
        expected += [(link, -s, rank) for rank, (s, link) in enumerate(sorted(links)[:k], 1)]
    table = model.predict(**{end: labels}, relation="treats", k=k)
    assert table.column_names == ["head", "relation", "tail", "score", "rank"]
    columns = as_ids(kg, table), table["score"].to_pylist(), table["rank"].to_pylist()
    assert list(zip(*columns, strict=True)) == expected


@pytest.mark.parametrize("name", ["complex", "translation"])
@pytest.mark.parametrize("k", [5, 10_000])
def test_a_relations_best_links_are_those_of_a_search_over_all_pairs(name, k, monkeypatch):
    triples = noise().train
    kg = tkd.KnowledgeGraph(triples[(triples[:, 0] != triples[:, 2]) | (triples[:, 1] == 0)])
    model, every, true = tkd.fit(kg.split(0, 0.1), name, **QUICK), torch.arange(25), known(kg)
    monkeypatch.setattr(predictions, "_ANSWERS_AT_ONCE", 100)
    expected = []
    for r in (0, 1):
        scores = model.score(every, 0 * every + r, "tail")
        links = [(h, r, t) for h, t in itertools.product(range(25), repeat=2) if h != t or r == 0]
        expected += sorted((-scores[h, t].item(), (h, r, t)) for h, _, t in set(links) - true)[:k]
    table = model.predict(relation=["0", "1"], k=k)
    assert table["score"].to_pylist() == pytest.approx([-own for own, _ in expected], abs=1e-4)
    assert set(as_ids(kg, table)) == {link for _, link in expected}
    assert table["rank"].to_pylist().count(1) == 2


def test_a_relations_best_links_keep_to_its_types_and_follow_the_rule(model):
    assert all(map(follows_the_rule, model.predict(relation="binds", k=20).to_pylist()))
    links = model.predict(relation="treats", k=10**6).to_pylist()
    assert len(links) == 60 * 24 - sum(row[2] == "treats" for row in clinic_rows())
    assert {(own["head"][:4], own["tail"][:7]) for own in links} == {("drug", "disease")}


def test_a_search_over_too_many_pairs_is_refused(model, monkeypatch):
    monkeypatch.setattr(predictions, "MOST_SCORES", 1000)
    with pytest.raises(ValueError, match=r"60 possible heads.*132 scores.*pass a list as head"):
        model.predict(relation="treats")


def test_the_given_entity_is_an_answer_only_under_a_relation_with_loops():
    rows = [("a", "likes", "a"), ("b", "likes", "c"), ("a", "knows", "b")]
    model = tkd.fit(tkd.KnowledgeGraph.from_labelled(rows), **QUICK)
    assert set(model.predict(head="c", relation="likes")["tail"].to_pylist()) == set("abc")
    assert set(model.predict(tail="c", relation="knows")["head"].to_pylist()) == set("ab")


def test_a_link_of_any_time_is_known_and_filter_by_says_which_splits_are():
    rows = [("a", "met", "b", 1), ("a", "met", "c", 2), ("d", "met", "e", 2)]
    kg = tkd.KnowledgeGraph.from_labelled(rows, test=[("a", "met", "d", 3)], time=3)
    model = tkd.fit(kg, **QUICK)
    assert model.predict(head="a", relation="met")["tail"].to_pylist() == ["e"]
    assert len(model.predict(head="a", relation="met", filter_by="train")) == 2
    assert len(model.predict(relation="met", k=99)) == 5 * 4 - 4


def test_a_false_triple_is_no_new_link():
    rows = [("a", "r", "p", 1), ("a", "r", "f", 1), ("i", "r", "p", 1), ("i", "r", "f", -1)]
    model = tkd.fit(tkd.KnowledgeGraph.from_labelled(rows, truth=3), **QUICK)
    assert model.predict(head="i", relation="r")["tail"].to_pylist() == ["a"]


def test_an_entity_of_the_wrong_type_and_values_that_are_no_labels_are_refused(model):
    with pytest.raises(tkd.DataError, match=r"no head of 'treats'.*'disease::disease1'.*tail="):
        model.predict(head=["drug1", "disease1"], relation="treats")
    for odd in (["drug1", None], b"drug1", [float("nan")]):
        with pytest.raises(TypeError, match="head must be labels or ids"):
            model.predict(head=odd, relation="treats")
    with pytest.raises(IndexError):
        model.score([-1], [0], "tail")


def test_what_has_no_training_triple_is_never_offered_and_cannot_be_asked_about():
    kg = tkd.KnowledgeGraph.from_labelled(
        [("a", "r", "b"), ("b", "r", "c")], test=[("x", "s", "a")]
    )
    model = tkd.fit(kg, "translation", **QUICK)
    for table in (
        model.predict(head="a", relation="r"),
        model.predict(relation="r"),
        model.similar("a"),
    ):
        assert "x" not in {value for row in table.to_pylist() for value in row.values()}
    for label, query in (("x", {"head": "x", "relation": "r"}), ("s", {"relation": "s"})):
        with pytest.raises(tkd.DataError, match=f"learnt nothing about '{label}'"):
            model.predict(**query)


def test_labels_come_in_any_container_and_without_their_types(model):
    expected = model.predict(head=["drug::drug3", "drug::drug4"], relation=["binds", "binds"])
    ids = model.kg.entities.ids(["drug::drug3", "drug::drug4"])
    names = ["drug3", "drug4"]
    for heads in (names, np.array(names), pa.chunked_array([names]), ids, torch.tensor(ids)):
        assert model.predict(head=heads, relation="binds") == expected
    assert model.predict(head=[], relation="binds") == expected.slice(0, 0)
    assert model.predict(relation=[]) == expected.slice(0, 0)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            {"head": "Drug17", "relation": "binds"},
            "no entity 'Drug17'. Did you mean 'drug::drug17'",
        ),
        ({"tail": "drug::gene7", "relation": "binds"}, "Did you mean 'gene::gene7'"),
        ({"head": "drug1", "relation": "traets"}, "no relation 'traets'. Did you mean 'treats'"),
        ({"head": "zzz", "relation": "binds"}, "no entity 'zzz'\"$"),
        ({"head": "", "relation": "binds"}, "no entity ''"),
    ],
)
def test_an_unknown_label_gets_suggestions(model, query, message):
    with pytest.raises(KeyError, match=message):
        model.predict(**query)


def test_ambiguous_questions_are_refused():
    rows = [("1", "gene", "in", "1", "cell", 1.0), ("2", "gene", "in", "1", "cell", 1.0)]
    with pytest.raises(KeyError, match=r"several types. Give one of 'cell::1' or 'gene::1'"):
        tkd.fit(clinic(rows), **QUICK).predict(head="1", relation="in")
    model = tkd.fit(tkd.KnowledgeGraph.from_labelled([("1", "r", "7"), ("7", "r", "9")]), **QUICK)
    with pytest.raises(ValueError, match="head=1 is ambiguous"):
        model.predict(head=1, relation="r")
    with pytest.raises(ValueError, match="head or tail, not both"):
        model.predict(head="1", relation="r", tail="7")
    with pytest.raises(ValueError, match="differ in length"):
        model.predict(head=["1", "7", "9"], relation=["r", "r"])


def test_similar_entities_have_the_highest_cosines_within_their_type(model):
    genes = [f"gene::gene{n}" for n in range(48)]
    cosines = torch.cosine_similarity(model.vectors(genes[0]), model.vectors(genes[1:]))
    table = model.similar("gene0", k=99)
    assert table["similar"].to_pylist() == [genes[1 + n] for n in cosines.argsort(descending=True)]
    assert table["score"].to_pylist() == pytest.approx(sorted(cosines.tolist())[::-1], abs=1e-5)
    assert model.similar(genes[:2], k=2)["rank"].to_pylist() == [1, 2, 1, 2]


@pytest.mark.parametrize("name", ["distmult", "translation"])
def test_the_model_is_a_module_whose_scores_take_candidates_and_gradients(name):
    model = tkd.fit(kg := noise().split(0, 0.2), name, **QUICK)
    plain = tkd.evaluate_link_prediction(lambda e, r, side: model(e, r, side), kg, candidates=9)
    assert model.evaluate(candidates=9) == pytest.approx(plain)
    scores = model.score([1, 2], [0, 1], "head")
    model.double().requires_grad_()
    torch.testing.assert_close(
        own := model.score([1, 2], [0, 1], "head"), scores.double(), atol=1e-5, rtol=0
    )
    own.sum().backward()
    assert model.relations.grad.any(1).tolist() == [False] * 3 + [True, True, False]


@pytest.mark.parametrize("pools", ["type", "train"])
@pytest.mark.parametrize("side", ["head", "tail"])
def test_predict_keeps_to_the_pools(pools, side):
    rows = [*clinic_rows(range(4)), ("gene0", "gene", "binds", "drug9", "drug", 1.0)]
    kg, step = clinic(rows), 1 if side == "tail" else -1
    types, triples = kg.entity_types.tolist(), [own[::step] for own in kg.train.tolist()]
    queries = list(itertools.product(range(kg.num_entities), range(2)))
    ids, _ = tkd.predict(
        lambda e, *_: torch.zeros(len(e), kg.num_entities),
        kg,
        *zip(*queries, strict=True),
        side,
        kg.num_entities,
        filtered=False,
        pools=pools,
    )
    for (given, relation), found in zip(queries, ids.tolist(), strict=True):
        expected = {answer for _, r, answer in triples if r == relation}
        if pools == "type":
            alike = {a for g, r, a in triples if r == relation and types[g] == types[given]}
            wanted = {types[answer] for answer in alike or expected}
            expected = {id for id, kind in enumerate(types) if kind in wanted}
        assert set(found) - {-1} == expected
