"""A graph that keeps several rows of one fact, against the graph that has each fact once."""

import numpy as np
import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import assert_follows, epoch
from tests.kg.reference import HEAD, RELATION, TAIL
from tests.kg.test_any_time import assert_summarises
from tests.kg.test_times_and_types import facts, positives_of, replaced, weights

pytestmark = pytest.mark.filterwarnings("ignore:.*both in train and held out")


@pytest.fixture(
    scope="module",
    params=[("load", None), ("load", "when"), ("save", "when"), ("build", None), ("build", "when")],
    ids=str,
)
def graphs(request, tmp_path_factory):
    (route, time), random = request.param, np.random.default_rng(0)
    folder, target = tmp_path_factory.mktemp("rows"), tmp_path_factory.mktemp("saved") / "kg.tkg"
    for split, size in (("train", 50), ("valid", 9), ("test", 9)):
        ids = random.integers(0, [9, 4, 9, 2], (size // 2, 4))[
            random.integers(size // 2, size=size)
        ]
        rows = [
            (f"e{h}", f"r{r}", f"e{t}", when, f"t{h % 2}", f"t{t % 2}", row)
            for row, (h, r, t, when) in enumerate(ids)
        ]
        table = pd.DataFrame(rows, columns=["head", "relation", "tail", "when", "a", "b", "source"])
        table.drop(columns=[] if time else "when").to_csv(folder / f"{split}.csv", index=False)
    options = {"time": time, "types": ("a", "b"), "extra": ["source"]}
    if route == "build":
        kg = tkd.KnowledgeGraph.build(folder, target, repeats="keep", **options)
    else:
        kg = tkd.KnowledgeGraph.load(folder, repeats="keep", **options)
    if route == "save":
        kg.save(target)
        kg = tkd.KnowledgeGraph.load(target)
    once = tkd.KnowledgeGraph.load(folder, repeats="first", **options)
    assert len(once.train) < len(kg.train) == 50
    return kg, once


@pytest.mark.parametrize("filter_by", [None, "valid"])
@pytest.mark.parametrize(
    "options", [{}, {"pools": "train"}, {"degree_power": 1}, {"pools": "type", "degree_power": 1}]
)
def test_each_row_gets_the_exact_distribution_of_negatives(graphs, options, filter_by):
    kg, _ = graphs
    known = set(facts(kg, "train", *filter(None, [filter_by])))
    dataset = tkd.CrossSamplingDataset(
        kg, 99, neg_ent=400, layout="grouped", filter_by=filter_by, shuffle=False, **options
    )
    for column in (TAIL, HEAD):
        [batch] = dataset
        assert positives_of(batch) == facts(kg, "train")
        for fact in set(positives_of(batch)):
            own, at = weights(kg, fact, column, known, **options), positives_of(batch)
            drawn = batch["negatives"][[one == fact for one in at]].ravel().tolist()
            assert_follows(drawn, {e: weight / sum(own.values()) for e, weight in own.items()})


@pytest.mark.parametrize("filter_by", [None, "valid"])
def test_shared_masks_and_replaced_relations_are_exact(graphs, filter_by):
    kg, _ = graphs
    known = set(facts(kg, "train", *filter(None, [filter_by])))
    options = {"filter_by": filter_by, "shuffle": False}
    [shared] = tkd.SharedSamplingDataset(kg, 50, chunk_size=50, neg_ent=30, **options)
    [batch] = tkd.NormalSamplingDataset(kg, 50, neg_ent=0, neg_rel=60, layout="grouped", **options)
    for row, fact in enumerate(facts(kg, "train")):
        true = [replaced(fact, TAIL, e) in known for e in shared["negatives"][0].tolist()]
        assert shared["is_true"][row].tolist() == true
        legal = {r for r in range(kg.num_relations) if replaced(fact, RELATION, r) not in known}
        assert set(batch["negatives"][row, :, RELATION].tolist()) == legal


@pytest.mark.parametrize("split", ["train", "valid"])
def test_sides_weights_and_labels_count_a_fact_once(graphs, split):
    def odds_and_weights(kg):
        options = {"bernoulli": True, "subsampling": True, "layout": "grouped", "split": split}
        [batch] = tkd.NormalSamplingDataset(kg, 99, neg_ent=9000, **options)
        odds = (batch["negatives"][..., HEAD] != batch["positives"][:, None, HEAD]).float().mean(1)
        found = dict(
            zip(positives_of(batch), torch.stack([odds, batch["weights"]], 1), strict=True)
        )
        return torch.stack([found[fact] for fact in sorted(found)]).T

    (odds, own), (expected_odds, expected) = map(odds_and_weights, graphs)
    assert own.equal(expected)
    assert odds.allclose(expected_odds, atol=0.03)
    ours, theirs = (epoch(tkd.OneToManyDataset(kg, 9, side="both", split=split)) for kg in graphs)
    assert ours == theirs


def test_ranks_predictions_and_the_summary_count_a_fact_once(graphs):
    def score(entities, relations, side, times=0):
        return torch.sin((entities + 9 * relations + times)[:, None] * torch.arange(1.0, 10))

    def results(kg):
        ways = ({}, {"candidates": 4}, {"pools": "train"})
        figures = [tkd.evaluate_link_prediction(score, kg, **options) for options in ways]
        return figures, tkd.predict(score, kg, range(9), 0, "tail", 9)[0].tolist()

    assert results(graphs[0]) == results(graphs[1])
    assert_summarises(graphs[0])
