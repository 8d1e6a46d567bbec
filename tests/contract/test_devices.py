"""Batches are on the CPU whatever torch's default device is. The meta device stands for a GPU."""

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.contract.cases import Squares
from tests.helpers import epoch, plain
from tests.kg.test_evaluation import KG


@pytest.fixture
def meta():
    """A meta tensor holds no values, so any comparison with one fails."""
    torch.set_default_device("meta")
    yield
    assert torch.empty(0).is_meta
    torch.set_default_device(None)


def test_every_dataset_gives_the_same_batches(case, epochs, meta):
    dataset = case.make()
    assert [epoch(dataset), epoch(dataset.loader())] == epochs[:2]
    assert next(iter(case.make(mark_repeats=True)))["repeated"].is_cpu


@pytest.mark.filterwarnings("ignore:.*pin_memory")
@pytest.mark.parametrize(
    "options",
    [{}, {"pin_memory": True}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}],
)
def test_the_users_own_functions_make_cpu_tensors_but_the_loop_does_not(options, meta):
    dataset = Squares(4, 2).map(lambda batch, rng: torch.arange(2))
    loader = dataset.loader(collate_fn=lambda batch: [batch, torch.ones(1)], **options)
    for _ in range(2):
        seen = [(a.tolist(), b.tolist(), torch.empty(0).is_meta) for a, b in loader]
        assert seen == [([0, 1], [1], True)] * 2


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_evaluation_gives_the_same_figures(kind):
    table = np.random.default_rng(0).random((KG.num_entities,) * 2, np.float32)

    def score(entities, relations, side):
        return kind(table[entities.numpy()])

    def figures():
        return [
            tkd.evaluate_link_prediction(score, KG),
            tkd.evaluate_link_prediction(score, KG, candidates=5),
            plain(tkd.predict(score, KG, [0, 1], 0, "tail")),
            tkd.evaluate_triple_classification(lambda t: kind(table[t[:, 0], t[:, 2]]), KG),
        ]

    expected = figures()
    with torch.device("meta"):
        assert figures() == expected
