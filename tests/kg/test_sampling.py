import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import assert_follows
from tests.kg.reference import (
    HEAD,
    RELATION,
    TAIL,
    as_triples,
    codes,
    distribution,
    hard_graphs,
    legal,
    random_graph,
    rows,
)

DATASETS = [tkd.NormalSamplingDataset, tkd.CrossSamplingDataset]


@given(hard_graphs(), st.booleans(), st.sampled_from(["flat", "grouped"]), st.integers(0, 2))
def test_normal_mode_draws_exactly_the_legal_negatives(kg, filtered, layout, neg_rel):
    allowed = {t: [legal(kg, t, column, filtered) for column in range(3)] for t in rows(kg.train)}
    options = {"neg_ent": 300, "neg_rel": neg_rel, "filtered": filtered, "layout": layout}
    if any(not (h or t) or (neg_rel and not r) for h, r, t in allowed.values()):
        with pytest.raises(tkd.DataError, match=r"triple \(\d, \d, \d\).*filtered=False"):
            tkd.NormalSamplingDataset(kg, 7, **options)
        return
    seen = []
    for batch in tkd.NormalSamplingDataset(kg, 7, **options):
        positives, negatives = as_triples(batch)
        seen += rows(positives)
        for positive, drawn in zip(rows(positives), negatives, strict=True):
            assert set(rows(drawn[:300])) == {*allowed[positive][HEAD], *allowed[positive][TAIL]}
            assert set(rows(drawn[300:])) <= set(allowed[positive][RELATION])
    assert sorted(seen) == sorted(allowed)


@given(hard_graphs(), st.booleans(), st.sampled_from(["flat", "grouped"]))
def test_cross_mode_draws_exactly_the_legal_negatives(kg, filtered, layout):
    options = {"neg_ent": 150, "filtered": filtered, "layout": layout}
    if not all(legal(kg, t, side, filtered) for t in rows(kg.train) for side in (HEAD, TAIL)):
        with pytest.raises(tkd.DataError, match="filtered=False"):
            tkd.CrossSamplingDataset(kg, 3, **options)
        return
    dataset = tkd.CrossSamplingDataset(kg, 3, **options)
    for epoch in range(2):
        for step, batch in enumerate(dataset):
            mode, side = ("head_batch", HEAD) if (epoch + step) % 2 else ("tail_batch", TAIL)
            assert batch["mode"] == mode
            positives, negatives = as_triples(batch)
            for positive, drawn in zip(rows(positives), negatives, strict=True):
                assert set(rows(drawn)) == set(legal(kg, positive, side, filtered))


def hub_graph(entities, answers):
    """Return a graph in which one head has many tails, including the first and last entity."""
    tails = [
        0,
        entities - 1,
        *np.random.default_rng(1).permutation(entities - 2)[: answers - 2] + 1,
    ]
    triples = [(3, 0, tail) for tail in tails] + [(1, 0, 0), (2, 0, 0)]
    return tkd.KnowledgeGraph(triples, num_entities=entities)


@pytest.mark.slow
@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("bernoulli", [True, False])
@pytest.mark.parametrize(("entities", "answers"), [(9, 4), (300, 3), (700, 12), (200, 150)])
def test_entity_negatives_follow_the_reference(entities, answers, bernoulli, filtered):
    kg = hub_graph(entities, answers)
    options = {"filtered": filtered, "bernoulli": bernoulli}
    dataset = tkd.NormalSamplingDataset(kg, 1, neg_ent=200_000, shuffle=False, **options)
    positives, negatives = as_triples(next(iter(dataset)))
    assert_follows(rows(negatives[0]), distribution(kg, rows(positives)[0], **options))


def test_draws_are_uniform_across_rows_and_epochs_too():
    kg = tkd.KnowledgeGraph([(0, 0, tail) for tail in range(0, 40, 2)], num_entities=40)
    dataset = tkd.CrossSamplingDataset(kg, 20, neg_ent=2, layout="grouped")
    batches = [batch for _ in range(2000) for batch in dataset if batch["mode"] == "tail_batch"]
    ids = torch.stack([batch["negatives"] for batch in batches])
    pairs = {(a, b): 1 / 400 for a in range(1, 40, 2) for b in range(1, 40, 2)}
    assert_follows(rows(ids.reshape(-1, 2)), pairs)  # neighbouring negatives
    assert_follows(rows(ids[..., 0].reshape(-1, 2)), pairs)  # neighbouring rows
    assert_follows(rows(ids[..., 0].T.reshape(-1, 2)), pairs)  # successive epochs


def test_a_huge_range_is_reduced_without_bias():
    # A plain multiply and shift would give these residues the shares 3/8, 3/8 and 2/8.
    kg = tkd.KnowledgeGraph([(0, 0, 3 * 2**29)], num_entities=3 * 2**29 + 1)
    batch = next(iter(tkd.CrossSamplingDataset(kg, 1, neg_ent=60_000, layout="grouped")))
    assert_follows((batch["negatives"][0] % 3).tolist(), dict.fromkeys(range(3), 1 / 3))


def test_relation_negatives_are_uniform_over_the_legal_relations():
    kg = tkd.KnowledgeGraph([(0, r, 1) for r in (0, 3, 4, 9)], num_relations=10)
    dataset = tkd.NormalSamplingDataset(kg, 4, neg_ent=0, neg_rel=5000)
    negatives = as_triples(next(iter(dataset)))[1].reshape(-1, 3)
    assert_follows(rows(negatives), {(0, r, 1): 1 / 6 for r in (1, 2, 5, 6, 7, 8)})


def test_one_head_with_nine_tails_replaces_the_head_nine_times_in_ten():
    kg = tkd.KnowledgeGraph([(0, 0, tail) for tail in range(1, 10)], num_entities=50)
    dataset = tkd.NormalSamplingDataset(kg, 9, neg_ent=5000, bernoulli=True)
    heads = as_triples(next(iter(dataset)))[1][..., HEAD]
    assert_follows((heads != 0).ravel().tolist(), {True: 0.9, False: 0.1})


def test_the_one_legal_answer_in_a_thousand_is_always_found():
    kg = tkd.KnowledgeGraph([(0, 0, tail) for tail in range(1000) if tail != 617])
    batch = next(iter(tkd.CrossSamplingDataset(kg, 999, neg_ent=500, layout="grouped")))
    assert batch["negatives"].unique().tolist() == [617]


@pytest.mark.slow
@pytest.mark.parametrize("kind", DATASETS)
@pytest.mark.parametrize("name", ["fb15k237", "wn18rr"])
def test_an_epoch_of_a_real_graph_is_whole_and_filtered(kind, name, request):
    kg = request.getfixturevalue(name)
    options = {"neg_rel": 2, "bernoulli": True} if kind is tkd.NormalSamplingDataset else {}
    batches = [as_triples(batch) for batch in kind(kg, 2721, neg_ent=9, **options)]
    positives, negatives = map(np.concatenate, zip(*batches, strict=True))
    assert np.array_equal(np.sort(codes(kg, positives)), np.sort(codes(kg, kg.train)))
    assert not np.isin(codes(kg, negatives), codes(kg, kg.train)).any()
    assert ((negatives != positives[:, None]).sum(-1) == 1).all()
    assert negatives.min() >= 0
    assert negatives.max() == kg.num_entities - 1


@pytest.mark.slow
def test_a_graph_that_is_indexed_in_several_passes_is_deduplicated_and_filtered():
    triples = np.random.default_rng(0).integers(0, [1500, 3, 1500], (2_400_000, 3))
    kg = tkd.KnowledgeGraph(triples, progress=False)
    known, first = np.unique(codes(kg, triples), return_index=True)
    assert np.array_equal(kg.train, triples[np.sort(first)])
    batch = next(iter(tkd.NormalSamplingDataset(kg, 50_000, neg_ent=4, progress=False)))
    assert not np.isin(codes(kg, as_triples(batch)[1]), known).any()


@pytest.mark.parametrize("kind", DATASETS)
def test_both_layouts_hold_the_same_triples(kind):
    options = {"neg_rel": 35} if kind is tkd.NormalSamplingDataset else {}
    kg = random_graph(500, 40, 9)
    flat, grouped = (kind(kg, 131, neg_ent=37, layout=x, **options) for x in ("flat", "grouped"))
    for one, other in zip(flat, grouped, strict=True):
        assert all(map(np.array_equal, as_triples(one), as_triples(other)))


def test_flat_batches_have_openkes_shapes_and_types():
    kg = random_graph()
    tail, head, *_ = tkd.CrossSamplingDataset(kg, 8, neg_ent=3)
    normal = next(iter(tkd.NormalSamplingDataset(kg, 8, neg_ent=2, neg_rel=1)))
    keys = ("batch_h", "batch_t", "batch_r", "batch_y")
    for batch, lengths in ((tail, [8, 32, 8, 32]), (head, [32, 8, 8, 32]), (normal, [32] * 4)):
        assert set(batch) == {*keys, "mode"}
        assert [len(batch[key]) for key in keys] == lengths
        assert [batch[key].dtype for key in keys] == [torch.int64] * 3 + [torch.float32]


def test_without_shuffle_the_positives_keep_their_order():
    kg = random_graph()
    dataset = tkd.NormalSamplingDataset(kg, 16, shuffle=False, layout="grouped")
    assert torch.cat([batch["positives"] for batch in dataset]).tolist() == kg.train.tolist()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"batch_size": 0}, ValueError),
        ({"batch_size": 2.0}, TypeError),
        ({"batch_size": True}, TypeError),
        ({"neg_ent": -1}, ValueError),
        ({"neg_rel": 2**40}, ValueError),
        ({"layout": "wide"}, ValueError),
        ({"filtered": "False"}, TypeError),
        ({"threads": 0}, ValueError),
        ({"seed": None}, TypeError),
        ({"rank": 2, "world_size": 2}, ValueError),
        ({"rank": 1}, ValueError),
    ],
)
def test_a_bad_argument_is_named_at_construction(options, error):
    with pytest.raises(error, match=next(iter(options))):
        tkd.NormalSamplingDataset(random_graph(), **{"batch_size": 4, **options})


def test_settings_cannot_be_changed_behind_the_samplers_back():
    dataset = tkd.NormalSamplingDataset(random_graph(), 4)
    with pytest.raises(AttributeError, match="neg_ent is fixed"):
        dataset.neg_ent = 5


@pytest.mark.parametrize("kind", [tkd.NormalSamplingDataset, tkd.CrossSamplingDataset])
@pytest.mark.parametrize(
    "options", [{}, {"filter_by": ("train", "valid", "test")}, {"split": "test"}]
)
def test_few_negatives_are_the_first_of_many(kind, options):
    """Up to four are screened by a filter of all facts, and more by each query's own answers."""
    random = np.random.default_rng(0)
    train, valid, test = (random.integers(0, [40, 9, 40], (700, 3)).tolist() for _ in range(3))
    if kind is tkd.NormalSamplingDataset:
        train += [[0, 9, tail] for tail in range(40)]  # These have no tail to draw.
    kg = tkd.KnowledgeGraph(train, valid, test)

    def negatives(count):
        dataset = kind(kg, 200, neg_ent=count, layout="grouped", **options)
        return torch.cat([batch["negatives"] for batch in dataset])

    many = negatives(9)
    for count in (1, 2, 4):
        assert torch.equal(negatives(count), many[:, :count])
