import itertools
import json
import multiprocessing

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from tests.contract.cases import SIZE
from tests.helpers import epoch


def states_of_two_epochs(source):
    """The state before any batch, and after each."""
    states = [source.state_dict()]
    for _ in range(2):
        states += [source.state_dict() for _ in source]
    return json.loads(json.dumps(states))


@pytest.mark.slow
@pytest.mark.parametrize("workers", [None, 0, pytest.param(2, marks=pytest.mark.counting)])
def test_a_run_resumes_from_every_step(case, epochs, workers):
    def source():
        return case.make() if workers is None else case.make().loader(num_workers=workers)

    steps = len(epochs[0])
    states = states_of_two_epochs(source())
    assert states == states_of_two_epochs(case.make())
    # Starting workers is slow. These steps are the turn of each worker, and an epoch's end.
    for done in (1, 2, steps - 1, steps) if workers else range(len(states)):
        (number, step), state = divmod(done, steps), states[done]
        resumed = source()
        resumed.load_state_dict(state)
        assert resumed.state_dict() == state
        assert len(resumed) == steps
        assert [epoch(resumed), epoch(resumed)] == [epochs[number][step:], epochs[number + 1]]


@pytest.mark.slow
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.counting
def test_a_state_reaches_a_plain_dataloaders_workers(case, epochs, persistent):
    dataset = case.make()
    loader = DataLoader(dataset, None, num_workers=3, persistent_workers=persistent)
    epoch(loader)
    dataset.load_state_dict(states_of_two_epochs(case.make())[2])
    assert [epoch(loader), epoch(loader)] == [epochs[0][2:], epochs[1]]


def test_set_epoch_keeps_a_loaded_offset_only_for_that_epoch(case, epochs):
    state = states_of_two_epochs(case.make())[3]
    for number, expected in ((0, epochs[0][3:]), (1, epochs[1])):
        loader = case.make().loader()
        loader.load_state_dict(state)
        loader.set_epoch(number)
        assert epoch(loader) == expected
        loader.set_epoch(0)
        assert epoch(loader) == epochs[0]


@pytest.mark.parametrize("workers", [None, 0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.counting
def test_a_pass_that_fails_before_its_first_batch_keeps_its_start(case, workers):
    dataset = case.make().map(lambda batch, rng: 1 / 0)
    source = dataset if workers is None else dataset.loader(num_workers=workers)
    state = {**source.state_dict(), "epoch": 3, "step": 5}
    source.load_state_dict(state)
    others = set(multiprocessing.active_children())
    with pytest.raises(ZeroDivisionError):
        next(iter(source))
    assert set(multiprocessing.active_children()) <= others
    assert source.state_dict() == dataset.state_dict() == state


def test_resuming_makes_no_batch_that_it_skips(case, epochs, monkeypatch):
    dataset, steps = case.make(), []
    dataset.load_state_dict(states_of_two_epochs(case.make())[len(dataset) - 1])
    make = dataset._make
    monkeypatch.setattr(dataset, "_make", lambda key, p: steps.append(key.step) or make(key, p))
    assert epoch(dataset) == epochs[0][-1:]
    assert steps == [len(dataset) - 1]


def test_a_state_resumes_on_other_ranks_at_the_same_global_batch_size(case, elastic):
    saved = [states_of_two_epochs(case.make(batch_size=3, rank=r, world_size=2))[4] for r in (0, 1)]
    assert saved[0] == saved[1]
    parts = [case.make(batch_size=2, rank=rank, world_size=3) for rank in range(3)]
    for part in parts:
        part.load_state_dict(saved[0])
    rows = [row for part in parts for row in case.rows(next(iter(part)))]
    assert rows == case.rows(list(case.make())[4])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 7}, "seed is 0 in the state but 7 here"),
        ({"batch_size": 5}, "batch_size is 6 in the state but 5 here"),
        ({"shuffle": False}, "shuffle is True in the state but False here"),
        ({"size": SIZE - 1}, r"data is '\d+ .*' in the state but '\d+ .*' here"),
    ],
)
def test_a_state_from_other_data_or_settings_is_refused(case, options, message):
    with pytest.raises(ValueError, match=message):
        case.make(**options).loader().load_state_dict(case.make().state_dict())


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"version": 2}, {"step": -1}, {"step": 999}, {"identity": 3}])
def test_a_damaged_state_is_refused(case, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        case.make().load_state_dict({**case.make().state_dict(), **change})


@pytest.mark.slow
@pytest.mark.counting
def test_behind_a_plain_dataloaders_workers_the_dataset_admits_it_has_no_position(case):
    dataset = case.make()
    next(iter(DataLoader(dataset, batch_size=None, num_workers=2)))
    with pytest.raises(RuntimeError, match=r"dataset\.loader\("):
        dataset.state_dict()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:'set_vital'")
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (3, True)])
@pytest.mark.counting
def test_torchdatas_stateful_loader_resumes(case, epochs, workers, persistent):
    def make():
        options = {"num_workers": workers, "persistent_workers": persistent}
        return StatefulDataLoader(case.make(), batch_size=None, **options)

    loader, steps = make(), len(epochs[0])
    epoch(loader)
    states = [loader.state_dict() for _ in loader] + [loader.state_dict()]
    for done in (1, 2, steps - 1, steps, steps + 1):
        resumed = make()
        resumed.load_state_dict(states[done - 1])
        # After an epoch's last batch, torchdata may first end the old pass with no batches.
        passes = filter(None, (epoch(resumed) for _ in range(3)))
        expected = [epochs[1][done:], epochs[2]] if done < steps else epochs[2:4]
        assert list(itertools.islice(passes, 2)) == expected
