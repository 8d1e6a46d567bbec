"""`EmbeddingTable`, against `nn.Embedding` with torch's own Adagrad."""

import copy

import pytest
import torch
from torch import nn

import torchkg_data as tkd
from tests.conftest import ROOT
from tests.helpers import TORCHRUN, run_python


def loss_of(look_up, step):
    """Two look-ups, with repeats within each and between them."""
    random = torch.Generator().manual_seed(step)
    first, second = (look_up(torch.randint(30, shape, generator=random)) for shape in ([9], [2, 9]))
    return ((first + 0.5) * second).sin().sum()


@pytest.mark.parametrize("dimensions", [1, 40, 171])
@pytest.mark.parametrize(
    ("size", "dtype"), [(30, torch.float32), (9000, torch.float32), (30, torch.float64)]
)
def test_steps_are_those_of_torchs_adagrad(cpu_path, dimensions, size, dtype):
    torch.manual_seed(0)
    table = tkd.EmbeddingTable(size, dimensions, lr=0.05, std=0.5).to(dtype)
    dense = nn.Embedding.from_pretrained(table.weight.clone(), freeze=False)
    optimiser = torch.optim.Adagrad(dense.parameters(), lr=0.05)
    for step in range(4):
        optimiser.zero_grad()
        for own in (table, dense):  # The gradients of two backward passes add up.
            loss_of(own, step).backward()
            loss_of(own, step + 9).backward()
        table.step()
        optimiser.step()
        table.lr = optimiser.param_groups[0]["lr"] = table.lr / 2
    torch.testing.assert_close(table.weight, dense.weight.detach(), atol=1e-4, rtol=0)


def test_a_state_dict_resumes_exactly():
    table, other = tkd.EmbeddingTable(30, 8), tkd.EmbeddingTable(30, 8)
    loss_of(table, 0).backward()
    table.step()
    other.load_state_dict(table.state_dict())
    for own in (twin := copy.deepcopy(table), table, other):
        loss_of(own, 1).backward()
        own.step()
    assert torch.equal(table.weight, other.weight)
    assert torch.equal(table.weight, twin.weight)


def test_only_a_step_after_a_backward_pass_changes_the_table():
    table = tkd.EmbeddingTable(30, 8)
    before = table.weight.clone()
    loss_of(table, 0)
    table(torch.tensor([], dtype=torch.int64)).sum().backward()
    table.step()
    loss_of(table, 0).backward()
    torch.optim.AdamW(table.parameters(), lr=1).step()
    table.zero_grad()
    table.step()
    assert torch.equal(table.weight, before)


def test_an_optimiser_zeroes_the_gradients_and_initialising_all_parameters_spares_the_sums():
    table, twin = tkd.EmbeddingTable(30, 8), tkd.EmbeddingTable(30, 8)
    for parameter in table.parameters():
        nn.init.uniform_(parameter, -1, 1)
    twin.weight.copy_(table.weight)
    loss_of(table, 0).backward()
    for own in (table, twin):
        loss = loss_of(own, 1)
        torch.optim.SGD(own.parameters()).zero_grad()
        loss.backward()
        own.step()
    assert torch.equal(table.weight, twin.weight)


def test_mistakes_are_named():
    table = tkd.EmbeddingTable(30, 2)
    with pytest.raises(TypeError, match="ids must be int64 or int32"):
        table(torch.tensor([0.5]))
    with pytest.raises(IndexError):
        table(torch.tensor([-1]))
    forgetful = sum(table(torch.tensor(0)).sum() for _ in range(4097))
    with pytest.raises(RuntimeError, match="call its method step"):
        forgetful.backward()


@pytest.mark.slow
def test_two_ranks_train_the_model_of_one_process_in_lightning_and_under_ddp(tmp_path):
    run_python(*TORCHRUN, "-m", "tests.embeddings.two_ranks", tmp_path, cwd=ROOT)
    from tests.embeddings.two_ranks import by_hand

    expected = by_hand(32)
    for way in ("ddp", "lightning"):
        first, second = (torch.load(tmp_path / f"{way}{rank}.pt") for rank in (0, 1))
        torch.testing.assert_close(first, second, atol=0, rtol=0)
        torch.testing.assert_close(first, expected, atol=1e-4, rtol=1e-3)
