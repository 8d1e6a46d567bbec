import numpy as np
import pytest

import torchkg_data as tkd
from tests.helpers import epoch
from tests.kg.reference import codes, rows, write_openke
from tests.kg.test_evaluation import KG, SCORES, reference
from torchkg_data.compat.openke import TestDataLoader, Tester, TrainDataLoader


class Model:
    def predict(self, data):
        return -SCORES[data["batch_h"], data["batch_r"], data["batch_t"]].numpy()


@pytest.fixture
def loader(tmp_path):
    lines = [KG.num_relations]
    for relation in range(KG.num_relations):
        for column in (0, 2):
            ids = set(KG.train[KG.train[:, 1] == relation, column].tolist())
            lines.append("\t".join(map(str, [relation, len(ids), *ids])))
    (tmp_path / "type_constrain.txt").write_text("\n".join(map(str, lines)))
    return TestDataLoader(f"{write_openke(tmp_path, KG)}/", "link")


@pytest.mark.parametrize("constrained", [False, True])
def test_link_prediction_gives_ties_their_mean_rank(loader, constrained, capsys):
    figures = Tester(Model(), loader, use_gpu=False).run_link_prediction(constrained)
    expected = reference("realistic", pools=constrained)
    names = ("mrr", "mean_rank", "hits@10", "hits@3", "hits@1")
    assert figures == pytest.approx([expected[name] for name in names])
    assert f"{figures[2]:.6f}" in capsys.readouterr().out


def test_a_constant_model_ranks_in_the_middle_and_one_without_ties_as_in_openke():
    class Table:
        def __init__(self, scores):
            self.predict = lambda data: scores[data["batch_h"] + data["batch_t"] * 9]

    loader = TestDataLoader(tkd.KnowledgeGraph([[0, 0, 1]], test=[[2, 0, 3]], num_entities=9))
    assert Tester(Table(np.zeros(81)), loader, False).run_link_prediction() == (0.2, 5, 1, 0, 0)
    # OpenKE's rank is 1 plus the number of lower scores: 3 for the head, and 4 for the tail.
    figures = Tester(Table(np.arange(81.0)), loader, False).run_link_prediction()
    assert figures == pytest.approx((7 / 24, 3.5, 1, 0.5, 0))


def test_link_batches_hold_every_entity_for_each_test_triple(loader):
    seen = []
    for heads, tails in loader:
        assert heads["batch_h"].tolist() == tails["batch_t"].tolist() == list(range(25))
        assert (heads["mode"], tails["mode"]) == ("head_batch", "tail_batch")
        seen.append((tails["batch_h"].item(), tails["batch_r"].item(), heads["batch_t"].item()))
    assert (sorted(seen), len(loader)) == (sorted(rows(KG.test)), 23)


def test_triple_classification_draws_false_triples_and_finds_the_best_threshold(loader):
    tester = Tester(Model(), loader, use_gpu=False)
    accuracy, threshold = tester.run_triple_classification()
    [(true, false)] = loader
    negatives = np.stack([false[f"batch_{key}"] for key in "hrt"], 1)
    assert not np.isin(
        codes(KG, negatives), codes(KG, np.vstack([KG.train, KG.valid, KG.test]))
    ).any()
    by_threshold = {
        t: ((Model().predict(true) <= t).sum() + (Model().predict(false) > t).sum()) / 46
        for t in range(-5, 1)
    }
    assert accuracy == by_threshold[threshold] == max(by_threshold.values())
    assert tester.run_triple_classification(99) == (0.5, 99)


def test_the_loaders_take_a_graph_and_a_split(tmp_path):
    folder = write_openke(tmp_path, KG)
    from_graph, from_files = (TrainDataLoader(one, nbatches=3, neg_ent=2) for one in (KG, folder))
    assert epoch(from_graph) == epoch(from_files)
    swapped = tkd.KnowledgeGraph(KG.train, KG.test, KG.valid, KG.num_entities, KG.num_relations)
    ours, other = (
        Tester(Model(), one, use_gpu=False)
        for one in (TestDataLoader(swapped, split="valid"), TestDataLoader(folder))
    )
    assert ours.run_link_prediction() == other.run_link_prediction()
    assert ours.run_triple_classification() == other.run_triple_classification()
