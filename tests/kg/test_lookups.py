"""`contains`, `answers`, `edges` and `edges_between`, against sets and loops."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.kg.reference import facts_of, mixed_graph

SPLITS = ("train", "valid", "test")
GRAPHS = st.builds(
    mixed_graph, st.integers(0, 999), st.sampled_from([2, 9, 60]), st.sampled_from([0, 4])
)
SOME_SPLITS = st.lists(st.sampled_from(SPLITS), unique=True)


@given(GRAPHS, SOME_SPLITS, st.sampled_from([np.int32, np.int64, np.uint8]))
def test_contains_is_membership_of_a_set(kg, splits, dtype):
    known = {fact for split in splits for fact in facts_of(kg, split)}
    ids = (range(kg.num_entities), range(kg.num_relations), range(kg.num_entities))
    every = list(itertools.product(*ids))
    at_any_time = {fact[:3] for fact in known}
    assert kg.contains(np.array(every, dtype), splits).tolist() == [t in at_any_time for t in every]
    for time in range(0 if kg.times is None else len(kg.times)):
        expected = [(*triple, time) in known for triple in every]
        assert kg.contains(every, splits, times=time).tolist() == expected
        assert kg.contains([(*triple, time) for triple in every], splits).tolist() == expected


@given(GRAPHS, SOME_SPLITS, st.sampled_from(["head", "tail"]), st.booleans())
def test_answers_are_those_of_a_scan(kg, splits, side, at_a_time):
    known = [fact for split in splits for fact in facts_of(kg, split)]
    given, wanted = (0, 2) if side == "tail" else (2, 0)
    asked = facts_of(kg, "test") + facts_of(kg, "train")[:9]
    times = [fact[3] for fact in asked] if at_a_time and kg.times is not None else None
    expected = {
        (row, fact[wanted])
        for row, own in enumerate(asked)
        for fact in known
        if (fact[given], fact[1]) == (own[given], own[1]) and (not times or fact[3] == own[3])
    }
    found = kg.answers([f[given] for f in asked], [f[1] for f in asked], side, splits, times=times)
    assert list(map(tuple, found.T.tolist())) == sorted(expected)


@given(GRAPHS, st.booleans(), st.integers(0, 99))
def test_edges_between_finds_every_edge_of_a_pair(kg, inverses, seed):
    edge_index, edge_type = kg.edges(inverses=inverses)
    expected = [(h, t, r) for h, r, t in kg.train.tolist()]
    expected += [(t, h, r + kg.num_relations) for h, t, r in expected] * inverses
    assert list(zip(*edge_index.tolist(), edge_type.tolist(), strict=True)) == expected
    assert edge_index.dtype == edge_type.dtype == torch.int64
    heads, tails = np.random.default_rng(seed).integers(min(4, kg.num_entities), size=(2, 3))
    pairs = [{h, t} for h, t in zip(heads.tolist(), tails.tolist(), strict=True)]
    found = kg.edges_between(heads, tails, inverses=inverses)
    assert found.tolist() == [at for at, (h, t, _) in enumerate(expected) if {h, t} in pairs]


def test_a_real_graph_agrees_with_packed_keys(fb15k237):
    kg, weights = fb15k237, np.array([2**40, 2**20, 1])
    asked = np.concatenate([kg.train[::3], kg.train[::3, ::-1], kg.test])
    assert np.array_equal(kg.contains(asked), np.isin(asked @ weights, kg.train @ weights))
    heads, _, tails = kg.train[::99].T.astype(np.int64)
    (sources, targets), _ = kg.edges()
    pairs = np.append(heads * weights[1] + tails, tails * weights[1] + heads)
    expected = np.flatnonzero(np.isin((sources * 2**20 + targets).numpy(), pairs))
    assert np.array_equal(kg.edges_between(heads, tails), expected)


def test_tensors_give_tensors_and_negatives_keep_their_shape():
    kg = mixed_graph(0, 9, 4)
    batch = next(
        iter(tkd.NormalSamplingDataset(kg, 7, neg_ent=5, filtered=False, layout="grouped"))
    )
    found = kg.contains(batch["negatives"], times=batch["times"])
    known = set(facts_of(kg, "train"))
    rows = zip(batch["negatives"].tolist(), batch["times"].tolist(), strict=True)
    assert found.equal(torch.tensor([[(*n, time) in known for n in own] for own, time in rows]))
    heads, relations, tails = batch["positives"].T
    assert isinstance(kg.answers(heads, relations, "tail"), torch.Tensor)
    assert isinstance(kg.edges_between(heads, tails), torch.Tensor)
    assert kg.contains([]).shape == kg.edges_between([], []).shape == (0,)
    assert kg.answers([], [], "head").shape == (2, 0)


def test_lists_that_were_built_are_saved_and_mapped(tmp_path, monkeypatch):
    kg = mixed_graph(0, 60, 4)
    asked = np.arange(60), 0, "head", SPLITS
    expected = kg.answers(*asked, times=1).tolist()
    kg.save(tmp_path / "graph.tkg")
    monkeypatch.delattr("torchkg_data.kg.data.build_adjacency")
    mapped = pickle.loads(pickle.dumps(tkd.KnowledgeGraph.load(tmp_path / "graph.tkg")))
    assert mapped.answers(*asked, times=1).tolist() == expected != [[], []]


def test_a_new_graph_does_not_answer_from_the_old_lists():
    kg = tkd.KnowledgeGraph.from_labelled([("a", "r", "b")])
    assert not kg.contains([[1, 0, 0]])[0]
    assert kg.extend([("b", "r", "a")]).contains([[1, 0, 0]])[0]


KG = tkd.KnowledgeGraph([[0, 0, 1], [1, 0, 2]])


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda: KG.contains([[0, 0, 1], [0, 0, 3]]), ValueError, "row 1: the tail id 3 is out of"),
        (lambda: KG.contains([[2**32, 0, 1]]), ValueError, "row 0: the head id 4294967296"),
        (lambda: KG.contains([[0, 1, 1]], "test"), ValueError, "the relation id 1 is out of"),
        (lambda: KG.contains([["a", "r", "b"]]), TypeError, "integer ids"),
        (lambda: KG.contains([[0, 0]]), ValueError, r"shape \[..., 3\]"),
        (lambda: KG.contains([[0, 0, 1]], "dev"), ValueError, "splits must be one of"),
        (lambda: KG.contains([[0, 0, 1]], times=[0]), ValueError, "needs a graph with times"),
        (lambda: KG.answers([0, -1], 0, "tail"), ValueError, r"entities\[1\]: the id -1"),
        (lambda: KG.answers([0, 1], [0, 0, 0], "tail"), ValueError, "differ in length"),
        (lambda: KG.answers([0], [0], "both"), ValueError, "side must be one of"),
        (lambda: KG.edges_between([0], [3]), ValueError, r"tails\[0\]: the id 3"),
    ],
)
def test_a_wrong_question_is_refused(ask, error, message):
    with pytest.raises(error, match=message):
        ask()
