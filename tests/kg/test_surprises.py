"""Graphs and arguments that are valid, or nearly so, but would give a wrong or costly result."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import epoch
from tests.kg.test_evaluation import KG, LISTS
from torchkg_data.kg.graph._cover import greedy_cover


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "train", "test"),
    [
        ("entities", [[0, 0, 100_000_000], [1, 1, 2]], None),
        ("entities", [[3 * n, 0, 3 * n + 3] for n in range(999)], None),
        ("entities", [[0, 0, 1]], [[0, 0, 5000]]),
        ("relations", [[0, 31, 1], [1, 279, 2]], None),
    ],
)
def test_ids_with_wide_gaps_are_refused_until_their_number_is_given(kind, train, test):
    with pytest.raises(tkd.DataError, match=f"ids of the {kind} .*from_labelled") as caught:
        tkd.KnowledgeGraph(train, test=test)
    kg = tkd.KnowledgeGraph(train, test=test, **caught.value.advice[-1].arguments)
    assert kg.train.tolist() == train
    assert tkd.KnowledgeGraph.from_labelled(train, test=test).num_entities <= 1000


@pytest.mark.filterwarnings("error")
def test_real_ids_give_no_warning(fb15k237, wn18rr):
    for kg in (fb15k237, wn18rr):
        assert tkd.KnowledgeGraph(kg.train).num_entities <= kg.num_entities


def test_showing_a_graph_takes_no_memory_for_its_unused_ids():
    kg = tkd.KnowledgeGraph([[0, 0, 10**8], [1, 1, 2]], test=[[0, 0, 7]], num_entities=10**8 + 1)
    assert peak_bytes(kg._repr_html_) < 5e7
    assert (kg.num_unseen_entities, kg.summary(progress=False)["median_degree"]) == (1, 0)


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1), st.integers(6, 30))
def test_the_degrees_in_a_summary_count_unused_ids_as_zero(triples, entities):
    kg = tkd.KnowledgeGraph(triples, num_entities=entities)
    degrees, summary = np.bincount(kg.train[:, ::2].ravel(), minlength=entities), kg.summary()
    found = [summary[f"{figure}_degree"] for figure in ("median", "mean", "largest")]
    assert found == pytest.approx([np.median(degrees), degrees.mean(), degrees.max()])


def test_a_split_that_cannot_be_met_is_refused_in_little_memory():
    heads = np.arange(0, 200_000, 2)
    kg = tkd.KnowledgeGraph(np.column_stack([heads, heads % 7, heads + 1]))

    def refuse():
        with pytest.raises(ValueError, match="can give 0 of its 100,000"):
            kg.split(progress=False)

    assert peak_bytes(refuse) < 120 * len(kg.train)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(9, 11), st.integers(0, 8)), min_size=1))
def test_a_cover_holds_every_id_and_has_no_needless_triple(triples):
    ids = np.array(triples, np.int64)
    kept = ids[greedy_cover(ids, np.arange(len(ids), dtype=np.int64))]
    assert {*kept.flat} == {*ids.flat}
    assert all({*np.delete(kept, row, 0).flat} != {*ids.flat} for row in range(len(kept)))


@pytest.mark.parametrize("change", ["saved again", "replaced", "removed"])
def test_a_mapped_graph_can_be_copied_whatever_happens_to_its_file(change, tmp_path):
    KG.save(path := tmp_path / "graph")
    kg = tkd.KnowledgeGraph.load(path)
    dataset = tkd.NormalSamplingDataset(kg, 16, neg_rel=1)  # This adds an index to the graph.
    if change == "removed":
        path.unlink()
    else:
        (kg if change == "saved again" else tkd.KnowledgeGraph([[0, 0, 1]])).save(path)
    assert copy.deepcopy(kg).test.tolist() == copy.copy(kg).test.tolist() == KG.test.tolist()
    assert (len(pickle.dumps(kg)) < 500) == (change == "saved again")
    assert epoch(pickle.loads(pickle.dumps(dataset))) == epoch(dataset)


@pytest.mark.parametrize("column", ["head", "relation", "tail"])
def test_ogbs_candidates_must_be_for_the_splits_own_triples(column):
    own = dict(zip(("head", "relation", "tail"), torch.tensor(KG.test).T, strict=True))
    own |= {f"{side}_neg": ids for side, ids in LISTS.items()}
    assert len(tkd.LinkPredictionDataset(KG, candidates=own, progress=False)) == 1
    with pytest.raises(tkd.DataError, match=f"their '{column}' is not .* each type's offset"):
        tkd.LinkPredictionDataset(KG, candidates={**own, column: own[column] // 2})


@pytest.mark.parametrize("form", [np.asarray, torch.tensor, np.ndarray.tolist])
def test_triples_in_the_place_of_a_name_are_refused(form):
    with pytest.raises(ValueError, match="side must be one of"):
        tkd.OneToManyDataset(KG, 4, side=form(KG.test))


@pytest.mark.parametrize("kind", [tkd.NormalSamplingDataset, tkd.CrossSamplingDataset])
def test_a_batch_that_no_memory_holds_names_its_arguments(kind):
    kg = tkd.KnowledgeGraph([(n, 0, n + 1) for n in range(50_000)])
    with pytest.raises(ValueError, match=r"50,000 positives with 1,000,000,000 neg.*neg_ent"):
        next(iter(kind(kg, 50_000, neg_ent=10**9)))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"degree_power": 0.75}, {"filtered": False}])
def test_tables_are_the_same_where_numpys_default_integer_has_32_bits(options, monkeypatch):
    triples = np.random.default_rng(0).integers(0, 70_000, (40_000, 3))
    kg = tkd.KnowledgeGraph(triples, num_entities=70_000, num_relations=70_000)

    def batches():
        return epoch(tkd.NormalSamplingDataset(kg, 9999, pools="train", **options))

    def narrow_arange(*bounds, dtype=np.int32, wide=np.arange):
        return wide(*bounds, dtype=dtype)

    def narrow_cumsum(values, dtype=None, out=None, wide=np.cumsum):
        return wide(values, dtype=dtype or np.result_type(values, np.int32), out=out)

    expected = batches()
    monkeypatch.setattr(np, "arange", narrow_arange)
    monkeypatch.setattr(np, "cumsum", narrow_cumsum)
    assert batches() == expected
