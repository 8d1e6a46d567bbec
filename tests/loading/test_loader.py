import itertools
import multiprocessing
import os
import random
import signal
import sys
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import torchkg_data as tkd
from tests.contract.cases import graph
from tests.helpers import epoch, plain


def make():
    return tkd.NormalSamplingDataset(graph(53), 6)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "workers"), [("spawn", 1), ("forkserver", 2)])
def test_fresh_workers_that_are_not_forked_advance_the_epoch(method, workers):
    dataset, reference = make(), make()
    options = {"num_workers": workers, "multiprocessing_context": method}
    loader = DataLoader(dataset, batch_size=None, **options)
    for source in (loader, loader, dataset.loader(**options)):
        assert epoch(source) == epoch(reference)


def test_a_pass_whose_workers_all_die_before_they_start_uses_up_no_epoch():
    dataset = make()
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        epoch(DataLoader(dataset, None, num_workers=2, worker_init_fn=lambda _: os._exit(1)))
    assert epoch(DataLoader(dataset, None, num_workers=2)) == epoch(make())


def test_a_pass_that_only_one_worker_joins_uses_up_one_epoch():
    joined = multiprocessing.Event()
    dataset, reference = make().map(lambda batch, rng: joined.set() or batch), make()

    def die_once_the_other_has_joined(worker):
        if worker == 0 and joined.wait(60):
            os._exit(1)

    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        epoch(
            DataLoader(dataset, None, num_workers=2, worker_init_fn=die_once_the_other_has_joined)
        )
    reference.set_epoch(1)
    assert epoch(DataLoader(dataset, None, num_workers=2)) == epoch(reference)


def test_two_passes_at_once_are_two_epochs_in_the_order_of_their_first_batches():
    dataset, reference = make(), make()
    loader = DataLoader(dataset, batch_size=None, num_workers=2)
    first = iter(loader)
    seen = [plain(next(first))], []
    for newer, older in itertools.zip_longest(loader, first):
        seen[0].extend([plain(older)] if older else [])
        seen[1].append(plain(newer))
    assert seen == (epoch(reference), epoch(reference))


@pytest.mark.parametrize("options", [{"batch_size": 4}, {"shuffle": True}, {"in_order": False}])
def test_the_loader_refuses_options_that_would_break_the_contract(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make().loader(**options)


def test_the_loader_does_not_quietly_pass_over_a_subclasss_iteration():
    class Tagged(tkd.NormalSamplingDataset):
        def __iter__(self):
            return ({**batch, "tag": 1} for batch in super().__iter__())

    with pytest.raises(TypeError, match="collate_fn"):
        Tagged(graph(53), 6).loader()


def test_the_loader_applies_a_collate_function():
    assert set(make().loader(collate_fn=lambda batch: batch["mode"])) == {"normal"}


def test_a_state_saved_at_any_line_before_the_first_batch_holds_the_start():
    """A signal handler runs between any two lines, as this trace function does."""
    loader, seen = make().loader(), []
    state = {**loader.state_dict(), "epoch": 3, "step": 5}
    loader.load_state_dict(state)

    def save(frame, event, _):
        if frame.f_code.co_name == "deliver":
            return sys.settrace(None)
        # Inside the clock's lock, a save is right too, but waits for the lock to be given up.
        if frame.f_globals["__name__"].startswith("torchkg_data.loading.") and (
            frame.f_code.co_name not in ("peek", "_locked")
        ):
            seen.append(loader.state_dict())
            return save
        return None

    sys.settrace(save)
    try:
        next(iter(loader))
    finally:
        sys.settrace(None)
    assert len(seen) > 20
    assert [saved for saved in seen if saved != state] == []


def test_a_state_saved_after_break_resumes_inside_the_epoch_unless_the_next_is_set():
    loader = make().loader()
    for _ in loader:
        break
    assert (loader.state_dict()["epoch"], loader.state_dict()["step"]) == (0, 1)
    loader.set_epoch(1)
    assert (loader.state_dict()["epoch"], loader.state_dict()["step"]) == (1, 0)


def global_draws(batch):
    return random.random(), np.random.random(), torch.rand(1, dtype=torch.float64).item()


@pytest.mark.slow
@pytest.mark.parametrize("persistent", [False, True])
def test_global_random_numbers_in_workers_differ_by_rank_and_resume_exactly(persistent):
    def loader(rank, workers):
        dataset = tkd.NormalSamplingDataset(graph(53), 6, rank=rank, world_size=2)
        return dataset.loader(
            num_workers=workers, collate_fn=global_draws, persistent_workers=persistent
        )

    ranks = [[*source, *source] for source in (loader(0, 2), loader(1, 2))]
    assert len(np.unique(ranks)) == 2 * 10 * 3
    resumed = loader(1, 1)
    resumed.load_state_dict({**resumed.state_dict(), "epoch": 1, "step": 2})
    assert list(resumed) == ranks[1][7:]


def test_a_worker_init_fn_keeps_its_seeds_and_gets_new_ones_for_each_rank_and_start():
    def first_draws(init, epoch=0, **place):
        dataset = tkd.NormalSamplingDataset(graph(53), 6, **place)
        dataset.set_epoch(epoch)
        return next(
            iter(dataset.loader(num_workers=1, collate_fn=global_draws, worker_init_fn=init))
        )

    assert first_draws(lambda _: random.seed(7))[0] == random.Random(7).random()
    others = [first_draws(id), first_draws(id, 1), first_draws(id, rank=1, world_size=2)]
    assert len(np.unique(others)) == 9


def test_the_loader_starts_new_workers_after_a_persistent_one_has_died(tmp_path):
    def die_once(batch, rng):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return batch

    loader = make().map(die_once).loader(num_workers=1, persistent_workers=True)
    with pytest.raises(RuntimeError, match="exited unexpectedly"):
        epoch(loader)
    loader.load_state_dict(loader.state_dict())
    reference = make()
    assert [epoch(loader), epoch(loader)] == [epoch(reference), epoch(reference)]


@pytest.mark.slow
def test_a_persistent_worker_that_dies_between_passes_costs_no_pass(monkeypatch):
    # Torch installs its handler only once, and an earlier test's Trainer may have removed it.
    monkeypatch.setattr("torch.utils.data._utils.signal_handling._SIGCHLD_handler_set", False)
    dataset = make().map(lambda batch, rng: {**batch, "worker": os.getpid()})
    loader = dataset.loader(num_workers=1, persistent_workers=True)
    [worker] = {batch["worker"] for batch in loader}
    with pytest.raises(RuntimeError, match="killed by signal"):  # noqa: PT012
        os.kill(worker, signal.SIGKILL)
        time.sleep(60)  # torch's signal handler ends this wait.
    reference = make()
    reference.set_epoch(1)
    assert [b["batch_h"].tolist() for b in loader] == [b["batch_h"].tolist() for b in reference]


def test_a_state_of_format_version_1_resumes():
    state = {
        "version": 1,
        "epoch": 2,
        "step": 4,
        "identity": {
            "dataset": "NormalSamplingDataset",
            "data": "53 triples, 40 entities, 6 relations, sha256 42cb0114a92fbaf7",
            "seed": 0,
            "shuffle": True,
            "drop_last": False,
            "neg_ent": 1,
            "filtered": True,
            "layout": "flat",
            "neg_rel": 0,
            "bernoulli": False,
            "global_batch_size": 6,
        },
    }
    dataset, reference = make(), make()
    dataset.load_state_dict(state)
    reference.set_epoch(2)
    assert epoch(dataset) == epoch(reference)[4:]


@pytest.mark.parametrize("kind", [tkd.DataError, tkd.DataWarning])
@pytest.mark.parametrize("plain_loader", [False, True])
def test_a_workers_data_error_arrives_as_itself(kind, plain_loader):
    def refuse(batch, rng):
        raise kind("line 7 is odd")

    dataset = make().map(refuse)
    loader = (
        DataLoader(dataset, None, num_workers=1) if plain_loader else dataset.loader(num_workers=1)
    )
    with pytest.raises(kind, match="line 7 is odd"):
        next(iter(loader))
