"""A user's own dataset and transforms. The contract suite runs one of each too."""

import os
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import torchkg_data as tkd
from tests.contract.cases import CASES, Squares, add_noise, case_in
from tests.helpers import epoch


class Draws(tkd.BatchDataset):
    def make_batch(self, rows, rng):
        assert rows.dtype == np.int64
        return {"draw": rng.integers(2**62).item()}


def draw_again(batch, rng):
    return {**batch, f"draw {len(batch)}": rng.integers(2**62).item()}


def test_each_seed_epoch_step_rank_and_transform_has_its_own_random_numbers():
    draws = []
    for seed in (0, 1, 2**32):
        for rank in range(2):
            dataset = Draws(12, 2, seed=seed, rank=rank, world_size=2)
            dataset = dataset.map(draw_again).map(draw_again)
            draws += [draw for _ in range(3) for batch in dataset for draw in batch.values()]
    assert len(draws) == len(set(draws)) == 3 * 2 * 3 * 3 * 3


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_map_works_on_every_dataset_and_leaves_the_original_alone(name, tmp_path):
    case = case_in(tmp_path, name)
    dataset = case.make()
    mapped = dataset.map(lambda batch, rng: {"inner": batch})
    assert epoch(mapped.loader()) == [{"inner": batch} for batch in epoch(case.make())]
    assert epoch(dataset) == epoch(case.make())


def test_a_mapped_dataset_starts_at_the_next_epoch_of_the_original():
    dataset = Squares(9, 3)
    epoch(dataset)
    assert epoch(dataset.map(lambda batch, rng: batch)) == epoch(dataset)


def test_a_transform_sees_the_marks_of_repeated_rows():
    dataset = Squares(3, 2, rank=1, world_size=2, mark_repeats=True)
    assert list(dataset.map(lambda batch, rng: batch["repeated"].tolist())) == [[False, True]]


@pytest.mark.parametrize("load", [DataLoader, lambda dataset, _, **more: dataset.loader(**more)])
def test_a_transform_runs_in_the_workers(load):
    dataset = Squares(8, 2).map(lambda batch, rng: os.getpid())
    assert set(load(dataset, None)) == {os.getpid()}
    assert len(set(load(dataset, None, num_workers=2)) - {os.getpid()}) == 2


@pytest.mark.parametrize("workers", [0, 1])
def test_the_loader_turns_a_users_arrays_into_tensors(workers):
    dataset = Squares(2, 2, shuffle=False).map(lambda batch, rng: {"x": batch["x"].numpy()})
    [batch] = dataset.loader(num_workers=workers)
    assert torch.equal(batch["x"], torch.arange(2))


def test_a_transform_that_spawned_workers_cannot_be_sent_is_named():
    dataset = Squares(8, 2).map(lambda batch, rng: batch)
    with pytest.raises(pickle.PicklingError, match=r"<lambda> cannot be pickled for spawned"):
        list(dataset.loader(num_workers=1, multiprocessing_context="spawn"))


def test_a_state_is_refused_by_another_class_or_fingerprint():
    class OtherSquares(Squares):
        def fingerprint(self):
            return "second edition"

    state = Squares(9, 3).state_dict()
    with pytest.raises(ValueError, match="'Squares' in the state but 'Draws' here"):
        Draws(9, 3).load_state_dict(state)
    with pytest.raises(ValueError, match="'9 rows' in the state but 'second edition' here"):
        OtherSquares(9, 3).load_state_dict(state)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: list(tkd.BatchDataset(4, 2)), r"must define make_batch\(rows, rng\)"),
        (lambda: Squares(4, 2).map("flip"), r"a function of \(batch, rng\)"),
        (lambda: Squares(4, 2).map(lambda batch: batch), r"must take two arguments"),
        (lambda: list(Squares(4, 2).map(lambda batch, rng: None)), "it must return the batch"),
    ],
)
def test_a_mistake_is_answered_with_what_to_write(mistake, advice):
    with pytest.raises((TypeError, NotImplementedError), match=advice):
        mistake()


def test_a_make_batch_that_a_built_in_dataset_would_pass_over_is_refused():
    own = {"make_batch": lambda self, rows, rng: rows}
    for mixins, methods in (((), own), ((type("Mixin", (), own),), {})):
        with pytest.raises(TypeError, match=r"never called.* Change batches with dataset\.map"):
            type("Mine", (*mixins, tkd.NormalSamplingDataset), methods)


def test_the_repr_shows_the_transforms():
    assert repr(Squares(4, 2).map(add_noise)).endswith("drop_last=False).map(add_noise)")
