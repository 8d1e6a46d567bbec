import math
from collections import Counter, defaultdict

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
    hard_graphs,
    random_graph,
    rows,
)

KG = random_graph(70, 16, 3)


def chances(kg, triple, column, pools=None, degree_power=0, filtered=True, filter_by=None):
    """Return the probability of each negative on one side. The side may have none."""
    train = rows(kg.train)
    avoided = {*train, *(rows(kg.valid) if filter_by else ())} if filtered else {triple}
    degrees = Counter(id for head, _, tail in train for id in (head, tail))
    seen = {other[column] for other in train if other[RELATION] == triple[RELATION]}
    for ids in (seen if pools else (), range(kg.num_entities)):
        weights = {
            negative: degrees[id] ** degree_power
            for id in ids
            if (negative := (*triple[:column], id, *triple[column + 1 :])) not in avoided
            and (degrees[id] or not degree_power)
        }
        if weights:
            break
    return {negative: weight / sum(weights.values()) for negative, weight in weights.items()}


OPTIONS = [
    {"filter_by": "valid"},
    {"degree_power": 0.75},
    {"degree_power": -2, "filtered": False},
    {"pools": "train"},
    {"pools": "train", "filtered": False},
    {"pools": "train", "filter_by": "valid"},
    {"pools": "train", "degree_power": 2, "filter_by": "valid"},
]


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("kind", [tkd.NormalSamplingDataset, tkd.CrossSamplingDataset])
def test_replacements_follow_the_reference(kind, options):
    drawn, expected = [], {}
    for batch in kind(KG, 20, neg_ent=12_000, **options):
        sides = {"normal": (HEAD, TAIL), "head_batch": (HEAD,), "tail_batch": (TAIL,)}[
            batch["mode"]
        ]
        positives, negatives = as_triples(batch)
        for positive, own in zip(rows(positives), negatives, strict=True):
            drawn += [(positive, code) for code in codes(KG, own).tolist()]
            for side in sides:
                for negative, p in chances(KG, positive, side, **options).items():
                    expected[positive, int(codes(KG, negative))] = p / len(sides) / len(KG.train)
    assert_follows(drawn, expected)


@given(hard_graphs(), st.sampled_from(OPTIONS[1:5]))
def test_on_hard_graphs_only_what_is_possible_is_drawn(kg, options):
    options = {**options, "degree_power": 0.1} if "degree_power" in options else options
    possible = {
        triple: {*chances(kg, triple, HEAD, **options), *chances(kg, triple, TAIL, **options)}
        for triple in rows(kg.train)
    }
    if not all(possible.values()):
        with pytest.raises(tkd.DataError, match="no negative"):
            tkd.NormalSamplingDataset(kg, 50, **options)
        return
    positives, negatives = as_triples(*tkd.NormalSamplingDataset(kg, 50, neg_ent=400, **options))
    assert dict(zip(rows(positives), (set(rows(n)) for n in negatives), strict=True)) == possible


@pytest.mark.slow
@pytest.mark.parametrize("negatives", [1, 8, 9, 40])
@pytest.mark.parametrize("answers", [64, 65, 150])
def test_a_query_with_many_answers_draws_evenly_from_its_pool(answers, negatives):
    tails = np.random.default_rng(0).permutation(np.arange(200, 500))[: answers + 20].tolist()
    train = [(0, 0, tail) for tail in tails[:answers]] + [(1, 0, tail) for tail in tails[answers:]]
    # Some of the legal tails get a higher degree, which mixes them in among the answers.
    kg = tkd.KnowledgeGraph(
        train + [(2, 1, tail) for tail in tails[::3]], num_entities=max(tails) + 1
    )
    dataset = tkd.NormalSamplingDataset(kg, 999, neg_ent=negatives, pools="train")
    drawn = []
    for _ in range(40):
        positives, own = as_triples(*dataset)
        drawn += [t for h, _, t in rows(own[positives[:, HEAD] == 0].reshape(-1, 3)) if h == 0]
    assert_follows(drawn, dict.fromkeys(tails[answers:], 1 / 20))


@pytest.mark.parametrize("options", [{"degree_power": 1}, {"pools": "train"}], ids=str)
def test_richer_draws_follow_the_bernoulli_coin(options):
    kg = tkd.KnowledgeGraph([(0, 0, tail) for tail in range(1, 10)] + [(11, 1, 12)])
    dataset = tkd.NormalSamplingDataset(
        kg, 9, neg_ent=5000, bernoulli=True, shuffle=False, **options
    )
    heads = as_triples(next(iter(dataset)))[1][..., HEAD]
    assert_follows((heads != 0).ravel().tolist(), {True: 0.9, False: 0.1})


@pytest.mark.parametrize("degree_power", [0, 0.75])
def test_pools_of_a_real_graph_are_filtered_and_count_their_fallbacks(degree_power, fb15k237, data):
    kg = fb15k237
    dataset = tkd.NormalSamplingDataset(
        kg, 2**20, neg_ent=4, pools="train", degree_power=degree_power
    )
    assert dataset.num_fallbacks["tail"] == 6530
    assert not np.isin(codes(kg, as_triples(*dataset)[1]), codes(kg, kg.train)).any()
    path = data / "kg/FB15K237/type_constrain.txt"
    lines = [list(map(int, line.split())) for line in path.read_text().splitlines()[2::2]]
    tails = {(relation, id) for relation, _, *ids in lines for id in ids}
    kg = tkd.KnowledgeGraph(kg.train, None, None, kg.num_entities)  # Nothing is held out to leak.
    dataset = tkd.CrossSamplingDataset(kg, 2**20, pools=path)
    outside = sum(pair not in tails for pair in rows(as_triples(*dataset)[1][:, 0, 1:]))
    assert 0 < outside <= dataset.num_fallbacks["tail"] < 6530


def test_a_file_of_pools_may_have_commas_a_byte_order_mark_and_no_count(tmp_path):
    kg = tkd.KnowledgeGraph([(0, 0, 1)], num_entities=9)
    for text in ("1\n0\t1\t5\n0\t2\t7\t1\n", "\ufeff0,1,5,,\r\n\r\n0, 2, 7, 1"):
        (tmp_path / "pools").write_bytes(text.encode())
        [batch] = tkd.NormalSamplingDataset(kg, 1, neg_ent=50, pools=tmp_path / "pools")
        assert set(rows(as_triples(batch)[1][0])) == {(5, 0, 1), (0, 0, 7)}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("2\n0 1 5\n0 1 5\n", 1, "count line says 2"),
        ("1\n0 2 5\n0 1 5\n", 2, "so many ids"),
        ("1\n0 1 5\n0 1 16\n", 3, "out of range"),
        ("1\n0 1 5\n1 1 5\n", 3, "tails of relation 0"),
        ("1\n0 1 5\n", 2, "ends before"),
        ("0 0\n0 0\n0 0\n0 0\n", 3, "twice"),
        ("1\n0 1 x\n", 2, "'x' is no id"),
    ],
)
def test_a_bad_file_of_pools_is_named_by_line(text, line, cause, tmp_path):
    (tmp_path / "pools").write_text(text)
    with pytest.raises(tkd.DataError, match=f"pools, line {line}: .*{cause}"):
        tkd.NormalSamplingDataset(KG, 1, pools=tmp_path / "pools")


def test_further_triples_filter_relation_negatives_and_belong_to_the_state():
    kg = tkd.KnowledgeGraph([(0, 0, 1)], num_relations=3)
    dataset = tkd.NormalSamplingDataset(kg, 1, neg_ent=0, neg_rel=30, filter_by=[(0, 1, 1)])
    assert set(rows(as_triples(*dataset)[1][0])) == {(0, 2, 1)}
    with pytest.raises(ValueError, match="filter_by is"):
        tkd.NormalSamplingDataset(kg, 1, neg_ent=0, neg_rel=30).load_state_dict(
            dataset.state_dict()
        )


def test_an_empty_split_and_a_missing_pool_are_data_warnings(tmp_path):
    kg = tkd.KnowledgeGraph([(0, 0, 1), (1, 1, 2)])
    (tmp_path / "pools").write_text("0 1 2\n0 1 2\n")
    with pytest.warns(tkd.DataWarning, match="no pool for 1 of the relations"):
        tkd.NormalSamplingDataset(kg, 1, pools=tmp_path / "pools")
    with pytest.warns(tkd.DataWarning, match="valid split, which is empty"):
        tkd.NormalSamplingDataset(kg, 1, filter_by="valid")


def test_subsampling_weights_come_from_the_training_counts():
    counts = Counter(key for h, r, t in rows(KG.train) for key in ((h, r, None), (None, r, t)))
    for batch in tkd.CrossSamplingDataset(KG, 16, subsampling=True, filter_by="valid"):
        sums = [counts[h, r, None] + counts[None, r, t] for h, r, t in rows(as_triples(batch)[0])]
        torch.testing.assert_close(
            batch["weights"], torch.tensor([1 / math.sqrt(n + 6) for n in sums])
        )


@pytest.mark.parametrize("power", [0, 1.5])
def test_shared_candidates_follow_their_distribution(power):
    weights = np.bincount(KG.train[:, ::2].ravel()) ** power
    dataset = tkd.SharedSamplingDataset(KG, 12, chunk_size=4, neg_ent=2000, degree_power=power)
    drawn = torch.cat([batch["negatives"] for batch in dataset])
    assert len(set(rows(drawn))) == math.ceil(len(KG.train) / 4)
    assert_follows(drawn.ravel().tolist(), dict(enumerate(weights / weights.sum())))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["small", "fb15k237"])
def test_the_mask_of_shared_candidates_is_exact(name, request):
    kg = KG if name == "small" else request.getfixturevalue(name)
    known = np.sort(codes(kg, np.concatenate([kg.train, kg.valid])))
    size = 30 if name == "small" else 30_000
    for batch in tkd.SharedSamplingDataset(
        kg, size, chunk_size=10, neg_ent=9, degree_power=1, filter_by="valid"
    ):
        own = batch["negatives"].repeat_interleave(10, 0)[: len(batch["positives"])]
        triples = as_triples({**batch, "negatives": own})[1]
        assert np.array_equal(batch["is_true"], np.isin(codes(kg, triples), known))


def test_two_ranks_draw_the_candidates_of_one_process():
    def first(size, **place):
        return next(iter(tkd.SharedSamplingDataset(KG, size, chunk_size=3, neg_ent=5, **place)))

    parts = [first(6, rank=rank, world_size=2)["negatives"] for rank in range(2)]
    assert torch.equal(torch.cat(parts), first(12)["negatives"])
    with pytest.raises(ValueError, match="must divide"):
        first(7)


@pytest.mark.parametrize("side", ["head", "tail", "both"])
def test_each_query_comes_once_with_all_its_answers(side):
    expected = defaultdict(set)
    for head, relation, tail in rows(KG.train):
        if side != "head":
            expected[head, relation, False].add(tail)
        if side != "tail":
            expected[tail, relation, True].add(head)
    sparse = tkd.OneToManyDataset(KG, 7, side=side)
    dense = tkd.OneToManyDataset(KG, 7, side=side, dense=True, label_smoothing=0.1)
    for batch, other in zip(sparse, dense, strict=True):
        queries = zip(
            *(batch[k].tolist() for k in ("entities", "relations", "predicts_head")), strict=True
        )
        owners, answers = batch["answers"]
        for row, query in enumerate(queries):
            assert answers[owners == row].tolist() == sorted(expected.pop(query))
        hard = torch.zeros_like(other["labels"]).index_put((owners, answers), torch.tensor(1.0))
        torch.testing.assert_close(other["labels"], 0.9 * hard + 0.1 / 16)
    assert not expected
