import copy
import hashlib
import json
import multiprocessing
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader
from torch.utils.data._utils.pin_memory import pin_memory

from tests.contract.cases import SIZE
from tests.helpers import epoch, plain
from torchkg_data._runtime import _thread_pool

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())

LOADERS = {
    "plain": lambda dataset, **options: DataLoader(dataset, batch_size=None, **options),
    "ours": lambda dataset, **options: dataset.loader(**options),
}


@pytest.fixture(params=LOADERS)
def load(request):
    return LOADERS[request.param]


def test_batches_are_those_of_every_release(case, epochs):
    assert hashlib.sha256(ascii(epochs).encode()).hexdigest()[:24] == GOLDEN[case.name]


def test_an_epoch_holds_each_row_once_and_its_length_is_exact(case):
    dataset = case.make()
    for _ in range(3):
        batches = list(dataset)
        assert len(batches) == len(dataset) == len(dataset.loader())
        assert len(case.keys(batches)) == len(set(case.keys(batches))) == SIZE


def test_seeds_and_epochs_are_unrelated(case):
    orders = []
    for seed in range(3):
        dataset = case.make(seed=seed)
        orders += [tuple(case.keys(dataset)) for _ in range(3)]
    assert len(set(orders)) == 9


def test_without_shuffle_every_epoch_has_one_order(case):
    dataset = case.make(shuffle=False)
    assert case.keys(dataset) == case.keys(dataset) == case.keys(case.make(shuffle=False, seed=1))


@pytest.mark.parametrize("path", _thread_pool.supported_cpu_paths())
def test_cpu_paths_change_nothing(case, epochs, path, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", path)
    assert epoch(case.make()) == epochs[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "persistent"),
    [(0, False), (2, True), *(pytest.param(n, False, marks=pytest.mark.counting) for n in (1, 3))],
)
def test_epochs_advance_with_any_workers(case, epochs, load, workers, persistent):
    dataset = case.make()
    loader = load(dataset, num_workers=workers, persistent_workers=persistent)
    assert epoch(loader) == epochs[0]
    for batch in loader:
        assert plain(batch) == epochs[1][0]
        break
    assert epoch(loader) == epochs[2]
    dataset.set_epoch(1)
    assert epoch(loader) == epochs[1]
    assert epoch(dataset) == epochs[2]


@pytest.mark.slow
@pytest.mark.counting
def test_more_workers_than_batches(case, load):
    reference = case.make(8)
    loader = load(case.make(8), num_workers=len(reference) + 1)
    assert [epoch(loader), epoch(loader)] == [epoch(reference), epoch(reference)]


@pytest.mark.slow
def test_workers_that_get_the_dataset_as_a_pickle(case, epochs):
    options = {"multiprocessing_context": "forkserver", "persistent_workers": True}
    loader = LOADERS["plain"](case.make(), num_workers=1, **options)
    assert [epoch(loader), epoch(loader)] == epochs[:2]
    loader.dataset.set_epoch(4)
    assert epoch(loader) == epochs[4]


@pytest.mark.slow
@pytest.mark.counting
def test_loaders_with_different_workers_share_one_count(case, epochs):
    dataset = case.make()
    passes = [("plain", 3), ("plain", 1), ("ours", 2), ("plain", 0), ("plain", 2)]
    assert [epoch(LOADERS[kind](dataset, num_workers=n)) for kind, n in passes] == epochs


@pytest.mark.slow
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda dataset: pickle.loads(pickle.dumps(dataset))]
)
def test_copies_count_on_their_own(case, epochs, duplicate):
    dataset = case.make()
    epoch(dataset)
    loader = LOADERS["plain"](duplicate(dataset), num_workers=1)
    assert [epoch(loader), epoch(loader), epoch(dataset)] == [epochs[1], epochs[2], epochs[1]]


@pytest.mark.slow
@pytest.mark.counting
def test_forked_ranks_count_on_their_own(case, epochs):
    dataset = case.make()
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def rank():
        loader = LOADERS["plain"](dataset, num_workers=1)
        results.put([epoch(loader), epoch(loader)])

    ranks = [context.Process(target=rank) for _ in range(2)]
    for process in ranks:
        process.start()
    assert epoch(dataset) == epochs[0]
    assert [results.get(timeout=60) for _ in ranks] == [epochs[:2]] * 2
    for process in ranks:
        process.join()
    assert epoch(dataset) == epochs[1]


@pytest.mark.slow
def test_global_random_state_is_neither_read_nor_changed(case, epochs):
    def states():
        return plain([random.getstate(), np.random.get_state(), torch.get_rng_state()])

    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(4711)
    before = states()
    dataset = case.make()
    assert [
        epoch(dataset),
        epoch(dataset.loader()),
        epoch(dataset.loader(num_workers=1)),
    ] == epochs[:3]
    assert states() == before


def tensors_of(batch):
    return [leaf for leaf in tree_leaves(batch) if isinstance(leaf, torch.Tensor)]


def test_batches_belong_to_the_caller(case, epochs):
    dataset = case.make()
    batches = list(dataset)
    assert epoch(batches) == epochs[0]
    for tensor in tensors_of(batches):
        tensor.fill_(1)
    dataset.set_epoch(0)
    assert epoch(dataset) == epochs[0]


def test_pinning_reaches_every_tensor(case, monkeypatch):
    dataset = case.make(mark_repeats=True)
    if torch.cuda.is_available():
        assert all(t.is_pinned() for t in tensors_of(list(dataset.loader(pin_memory=True))))
        return
    # With no GPU to pin for, DataLoader's own walk over the batch is given a visible effect.
    batch = next(iter(dataset))
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *_: tensor.to("meta"))
    pinned = pin_memory(batch)
    assert [t.is_meta for t in tensors_of(pinned)] == [True] * len(tensors_of(batch))
    assert list(map(type, pinned.values())) == list(map(type, batch.values()))
