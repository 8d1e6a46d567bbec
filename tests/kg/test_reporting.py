"""The options of evaluation, predictions and triple classification, against brute force."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import assert_follows
from tests.kg.reference import facts_of, mixed_graph

SPLITS = ("train", "valid", "test")
ENDS = {"tail": (0, 2), "head": (2, 0)}
GRAPHS = st.builds(mixed_graph, st.integers(0, 999), st.just(12), st.sampled_from([0, 4]))
TABLE = torch.randn(2, 12, 3, 4, 12, generator=torch.Generator().manual_seed(0))


def score(entities, relations, side, times=0):
    return TABLE[int(side == "head"), entities, relations, times]


def unknown_answers(fact, side, known):
    at = ENDS[side][1]
    return [e for e in range(12) if (*fact[:at], e, *fact[at + 1 :]) not in known]


def rank_of(fact, side, known):
    given, at = ENDS[side]
    scores = score(fact[given], fact[1], side, *fact[3:])
    return 1 + sum(bool(scores[e] > scores[fact[at]]) for e in unknown_answers(fact, side, known))


@given(GRAPHS, st.sampled_from(["head", "tail", "both"]), st.booleans(), st.integers(0, 3))
def test_sides_ks_filters_and_given_triples(kg, side, as_array, kind):
    others = [(fact[2], fact[1], fact[0], *fact[3:]) for fact in facts_of(kg, "train")]
    facts = others[:9] if as_array else facts_of(kg, "test")
    filter_by, known = [
        (None, {fact for split in SPLITS for fact in facts_of(kg, split)} | set(facts)),
        ("train", set(facts_of(kg, "train"))),
        (torch.tensor(others), set(others)),
        (["valid", others], {*facts_of(kg, "valid"), *others}),
    ][kind]
    ranks = np.array([rank_of(f, s, known) for f in facts for s in ENDS if side in (s, "both")])
    options = {"ks": (2, 50), "side": side, "filter_by": filter_by, "batch_size": 5}
    found = tkd.evaluate_link_prediction(score, kg, facts if as_array else "test", **options)
    expected = {"mrr": 1 / ranks, "mean_rank": ranks, "hits@2": ranks <= 2, "hits@50": ranks <= 50}
    assert found == pytest.approx({name: values.mean() for name, values in expected.items()})


def test_candidates_for_one_side_rank_that_side_alone():
    kg = mixed_graph(0, 12)
    lists = {"tail": np.tile(np.arange(12), (len(kg.test), 1))}
    found = tkd.evaluate_link_prediction(score, kg, candidates=lists, by_side=True)
    assert found == tkd.evaluate_link_prediction(score, kg, side="tail", by_side=True)
    assert "head/mrr" not in found
    with pytest.raises(ValueError, match="needs candidates for the head too"):
        tkd.LinkPredictionDataset(kg, candidates=lists, side="both")
    with pytest.raises(ValueError, match=r"takes the keys 'head' and 'tail', but has .*'heads'"):
        tkd.LinkPredictionDataset(kg, candidates={**lists, "heads": lists["tail"]})
    with pytest.raises(ValueError, match="no queries for the head"):
        tkd.RankAccumulator(kg).update(
            next(iter(tkd.LinkPredictionDataset(kg, side="tail"))), "head", 0
        )


@given(GRAPHS, st.sampled_from([1, 5, 50]))
def test_drawn_candidates_are_distinct_filtered_and_the_same_in_any_batch(kg, count):
    known = {fact for split in SPLITS for fact in facts_of(kg, split)}
    [whole] = tkd.LinkPredictionDataset(kg, candidates=count)
    parts = list(tkd.LinkPredictionDataset(kg, batch_size=5, candidates=count))
    for side, (_, at) in ENDS.items():
        lists = whole[f"{side}_candidates"]
        assert lists.equal(torch.cat([part[f"{side}_candidates"] for part in parts]))
        for fact, own in zip(facts_of(kg, "test"), lists.tolist(), strict=True):
            legal = unknown_answers(fact, side, known)
            drawn, rest = own[: len(legal)], own[len(legal) :]
            assert len(set(drawn) & set(legal)) == min(count, len(legal))
            assert set(rest) <= {fact[at]}
    if count == 50:
        full = tkd.evaluate_link_prediction(score, kg)
        assert tkd.evaluate_link_prediction(score, kg, candidates=50) == full


def test_drawn_candidates_are_uniform_and_follow_the_seed():
    kg = tkd.KnowledgeGraph([[0, 0, 7], [0, 0, 8]], None, [[0, 0, 50]] * 999, 100)
    first, second = (
        next(iter(tkd.LinkPredictionDataset(kg, candidates=5, seed=s))) for s in (0, 1)
    )
    legal = set(range(100)) - {7, 8, 50}
    assert_follows(first["tail_candidates"].ravel().tolist(), dict.fromkeys(legal, 1 / 97))
    assert not first["tail_candidates"].equal(second["tail_candidates"])


def test_relations_have_counts_and_can_be_read_by_label():
    rows = [("a", "/likes", "b"), ("b", "0", "c"), ("c", "0", "a")]
    kg = tkd.KnowledgeGraph.from_labelled(rows, test=rows)
    by_id, by_label = (
        tkd.evaluate_link_prediction(lambda e, *_: torch.eye(3)[e], kg, by_relation=kind)
        for kind in (True, "label")
    )
    assert (by_id["relation/0/count"], by_id["relation/1/count"]) == (2, 4)
    assert (by_label["relation//likes/count"], by_label["relation/0/count"]) == (2, 4)
    assert list(by_id.values()) == list(by_label.values())


@given(GRAPHS, st.sampled_from(list(ENDS)), st.sampled_from([1, 4, 20]), st.booleans())
def test_predictions_are_the_best_unknown_answers(kg, side, k, filtered):
    known = {fact for split in SPLITS for fact in facts_of(kg, split) if filtered}
    facts = np.array(facts_of(kg, "test"))
    asked, times = (facts[:, ENDS[side][0]], facts[:, 1]), None if kg.times is None else facts[:, 3]
    ids, scores = tkd.predict(score, kg, *asked, side, k, filtered, times=times, batch_size=5)
    for row, fact in enumerate(map(tuple, facts.tolist())):
        own = score(asked[0][row], fact[1], side, *fact[3:]).tolist()
        best = sorted(unknown_answers(fact, side, known), key=own.__getitem__, reverse=True)[:k]
        assert ids[row].tolist() == best + [-1] * (k - len(best))
        assert scores[row].tolist() == [own[e] for e in best] + [-np.inf] * (k - len(best))
    labels = kg.entities.labels(asked[0]), list(kg.relations.labels(asked[1]))
    assert tkd.predict(score, kg, *labels, side, k, filtered, times=times)[0].equal(ids)


def test_predicting_leaves_the_models_scores_alone_and_never_offers_a_known_answer():
    kg = tkd.KnowledgeGraph([[0, 0, 0]], test=[[0, 0, 1]], num_entities=4)
    scores = torch.tensor([[9, 8, -torch.inf, 1]])
    assert tkd.predict(lambda *_: scores, kg, 0, 0, "tail", 4)[0].tolist() == [[3, -1, -1, -1]]
    assert tkd.predict(lambda *_: scores, kg, 0, 0, "tail", 1, filter_by="train")[0].item() == 1
    assert scores.tolist() == [[9, 8, -torch.inf, 1]]
    assert tkd.predict(print, kg, [], [], "tail", 3)[0].shape == (0, 3)
    with pytest.raises(ValueError, match="NaN, for query 0"):
        tkd.predict(lambda *_: scores * 0, kg, 0, 0, "tail")
    with pytest.raises(KeyError, match="no label 'Paris'"):
        tkd.predict(print, kg, ["Paris"], 0, "tail")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_masked_entity_is_no_answer_and_ranks_below_the_lowest_float(dtype):
    kg = tkd.KnowledgeGraph([[0, 0, 0]], test=[[0, 0, 3]], num_entities=6)
    lowest = torch.finfo(dtype).min
    scores = torch.tensor([[5, -torch.inf, -torch.inf, lowest, -torch.inf, 1]], dtype=dtype)
    ids, best = tkd.predict(lambda *_: scores, kg, 0, 0, "tail", 4, filter_by="train")
    assert ids.tolist() == [[5, 3, -1, -1]]
    assert best.tolist() == [[1, lowest, -torch.inf, -torch.inf]]
    assert tkd.evaluate_link_prediction(lambda *_: scores, kg, side="tail")["mean_rank"] == 2


def test_a_held_out_triple_is_known_to_the_query_of_its_inverse():
    kg = mixed_graph(0, 12).with_inverses()
    entities, relations = np.divmod(np.arange(36), 3)

    def predicted(relations, side):
        return tkd.predict(lambda e, *_: TABLE[0, e, 0, 0], kg, entities, relations, side, 12)[0]

    assert predicted(relations + 3, "tail").equal(predicted(relations, "head"))


@pytest.mark.parametrize("times", [0, 4])
@pytest.mark.parametrize("drawn", [False, True])
def test_a_model_that_takes_candidates_scores_only_those(times, drawn):
    class Model(torch.nn.Module):
        def forward(self, entities, relations, side, times=0, candidates=None):
            widths.append(None if candidates is None else candidates.shape[1])
            scores = score(entities, relations, side, times)
            return scores if candidates is None else scores.gather(1, candidates)

    kg, widths = mixed_graph(0, 12, times), []
    lists = np.random.default_rng(0).integers(12, size=(2, len(kg.test), 5))
    for candidates in (5 if drawn else dict(zip(ENDS, lists, strict=True)), None):
        expected = tkd.evaluate_link_prediction(score, kg, candidates=candidates)
        assert tkd.evaluate_link_prediction(Model(), kg, candidates=candidates) == expected
    assert widths == [6, 6, None, None]


def test_the_number_of_candidates_sizes_the_batch_of_a_model_that_takes_them():
    def listed(entities, relations, side, *, candidates):
        shapes.append(candidates.shape)
        return -candidates

    test = {"head": np.arange(600), "relation": np.zeros(600, int), "tail": np.arange(600)}
    lists = dict.fromkeys(("head_neg", "tail_neg"), np.full((600, 2047), 2**21))
    kg = tkd.KnowledgeGraph.load({"train": test | {"tail": test["tail"] + 1}, "test": test | lists})
    shapes = []
    assert tkd.evaluate_link_prediction(listed, kg, candidates="official")["mrr"] == 1
    assert shapes == [(512, 2048)] * 2 + [(88, 2048)] * 2
    assert tkd.LinkPredictionDataset(kg, candidates="official").batch_size == 1


def test_classification_agrees_with_scikit_learn_on_codex(data):
    from sklearn import metrics

    kg = tkd.KnowledgeGraph.load(data / "kg/codex-s")
    counts = torch.zeros(kg.num_relations, kg.num_entities)
    counts.index_put_(
        tuple(torch.tensor(kg.train[:, 1:]).long().T), torch.tensor(1.0), accumulate=True
    )

    def score_triples(triples):
        return counts[triples[:, 1], triples[:, 2]]

    def scored(split):
        triples = torch.tensor(np.concatenate([getattr(kg, split), kg.negatives(split)])).long()
        true = np.arange(len(triples)) < len(getattr(kg, split))
        return true, score_triples(triples).numpy(), triples[:, 1].numpy()

    found = tkd.evaluate_triple_classification(score_triples, kg, by_relation=True, batch_size=999)
    true, scores, relations = scored("valid")
    for relation in set(relations.tolist()) & set(kg.test[:, 1].tolist()):
        own, values = true[relations == relation], scores[relations == relation]
        best = max(np.mean((values >= cut) == own) for cut in [*set(values), np.inf])
        assert np.mean((values >= found[f"relation/{relation}/threshold"]) == own) == best
    true, scores, relations = scored("test")
    said = scores >= [found[f"relation/{relation}/threshold"] for relation in relations]
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(true, said))
    assert found["f1"] == pytest.approx(metrics.f1_score(true, said))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(true, scores))


def test_each_relation_has_its_threshold_and_an_unseen_one_gets_the_overall():
    # A triple's score is its tail. Relation 0 is true from 20 on, and relation 1 from 60 on.
    valid, false = [[0, 0, 30], [1, 0, 31], [0, 1, 70]], [[0, 0, 10], [1, 0, 9], [0, 1, 50]]
    kg = tkd.KnowledgeGraph([[0, 0, 1]], valid, [[2, 0, 21], [2, 1, 61], [2, 2, 22]], 99, 3)
    negatives = false, [[2, 0, 19], [2, 1, 59], [2, 2, 18]]
    found = tkd.evaluate_triple_classification(lambda t: t[:, 2], kg, *negatives, by_relation=True)
    assert [found[f"relation/{id}/threshold"] for id in range(3)] == [20, 60, 20]
    assert (found["accuracy"], found["f1"], found["relation/2/count"]) == (1, 1, 2)
    rows = np.array([valid[0], *negatives[1]])
    with pytest.raises(tkd.DataError, match=r"test_negatives, row 0: .* is true") as refusal:
        tkd.evaluate_triple_classification(lambda t: t[:, 2], kg, false, rows)
    advised = eval(f"dict({str(refusal.value).rpartition('pass ')[2]})")
    mended = tkd.evaluate_triple_classification(lambda t: t[:, 2], kg, false, **advised)
    assert mended["accuracy"] == 1


@pytest.mark.parametrize("times", [0, 4])
def test_drawn_negatives_are_false_and_follow_the_seed(times):
    kg = mixed_graph(0, 60, times)

    def oracle(triples, times=None):
        seen.append(triples.tolist())
        return kg.contains(triples, SPLITS, times=times)

    runs = []
    for seed in (0, 0, 1):
        runs.append(seen := [])
        found = tkd.evaluate_triple_classification(oracle, kg, seed=seed)
        assert found == {"accuracy": 1, "f1": 1, "auc": 1}
    assert runs[0] == runs[1] != runs[2]
    assert list(map(len, seen)) == [120, 120]
