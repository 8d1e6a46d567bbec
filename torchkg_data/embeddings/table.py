"""A table of vectors that updates only the rows that a step has used."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from torchkg_data._runtime import huge_pages
from torchkg_data._runtime.arguments import integer, number
from torchkg_data._runtime.ranks import process_group_place
from torchkg_data.embeddings import _step
from torchkg_data.embeddings.softmax import is_native

EPSILON = 1e-10  # As in torch.optim.Adagrad. _native/embeddings/kernels/adagrad.hpp has it too.
_MOST_PENDING = 4096

Gradients = tuple[Tensor, Tensor]  # Ids [N], and a gradient for each [N, D].


class EmbeddingTable(nn.Module):
    """A table like `nn.Embedding`, with its own Adagrad. A step costs the same at any size.

    Call the table with ids to get their rows, as often as you like, and call `step` after
    `backward`. No optimiser touches the table. Its `state_dict` includes Adagrad's sums.

    Args:
        size: The number of rows.
        dimensions: The length of a row.
        lr: Adagrad's rate. Assign to the attribute `lr` to change it.
        std: The rows start as normal numbers with this spread, from torch's generator.
        device: The device of the table. By default, it is torch's default device.

    Examples:
        >>> table = EmbeddingTable(1000, 4, std=0.0)
        >>> table(torch.tensor([7, 7, 9])).sum().backward()
        >>> table.step()
        >>> table.weight[6:10, 0]
        tensor([ 0.0000, -0.1000,  0.0000, -0.1000])
    """

    def __init__(
        self,
        size: int,
        dimensions: int,
        *,
        lr: float = 0.1,
        std: float = 0.03,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        shape = integer("size", size, 1), integer("dimensions", dimensions, 1, 2**24)
        self.lr = number("lr", lr, 0, math.inf)
        self.weight = nn.Parameter(_zeros(shape, device), requires_grad=False)
        # As a parameter, the sums would be reached by a loop that initialises all parameters. As a
        # buffer, DistributedDataParallel would send them to the ranks at every step.
        self._sums = _zeros(shape, device)
        self.weight.normal_(std=number("std", std, 0, math.inf))
        # Autograd follows a look-up because of this number, whose own gradient is 0. Optimisers and
        # DistributedDataParallel also need a model to have some parameter with a gradient.
        self.anchor = nn.Parameter(torch.zeros((), device=device))
        self._pending: list[Gradients] = []
        self._since_step = 0

    def forward(self, ids: Tensor) -> Tensor:
        """Return the rows [..., dimensions] of some ids, which may repeat."""
        ids = torch.as_tensor(ids, device=self.weight.device)
        if ids.dtype not in (torch.int32, torch.int64):
            raise TypeError(f"ids must be int64 or int32, not {ids.dtype}")
        return _LookUp.apply(self.anchor, self.weight, ids, self._keep)  # type: ignore[no-untyped-call, no-any-return]

    def _keep(self, ids: Tensor, gradients: Tensor) -> None:
        if self.anchor.grad is None:  # An optimiser or a module has zeroed the gradients.
            self._pending, self.anchor.grad = [], torch.zeros_like(self.anchor)
        if self._since_step == _MOST_PENDING:
            raise RuntimeError(
                f"an EmbeddingTable has had {_MOST_PENDING:,} gradients and no update. No "
                "optimiser trains it: call its method step after backward"
            )
        self._pending.append((ids, gradients))
        self._since_step += 1

    def step(self) -> None:
        """Update the rows that have had a gradient since the last step.

        In a process group, every rank must make this call. The ranks exchange their gradients and
        take the mean, so their tables stay equal.
        """
        pending, self._pending, self._since_step = self._pending, [], 0
        if (place := process_group_place()) and place[1] > 1:
            nothing = self.weight.new_empty(0, dtype=torch.int64), self.weight[:0]
            pending = _of_all_ranks(*_joined([nothing, *pending]), place[1])
        if parts := [part for part in pending if len(part[0])]:
            self._sums = self._sums.to(self.weight)
            adagrad(self.weight, self._sums, parts, number("lr", self.lr, 0, math.inf))

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients since the last step, without an update."""
        self._pending, self._since_step = [], 0
        super().zero_grad(set_to_none)

    def get_extra_state(self) -> Tensor:
        """Return Adagrad's sums, for `state_dict`."""
        return self._sums

    def set_extra_state(self, state: Tensor) -> None:
        """Take Adagrad's sums from the `state` that `load_state_dict` has found."""
        self._sums = self._sums.to(self.weight).copy_(state)

    def extra_repr(self) -> str:
        """Return the arguments, for the module's `repr`."""
        return "{}, {}, lr={}".format(*self.weight.shape, self.lr)


def _zeros(shape: tuple[int, ...], device: torch.device | str | None) -> Tensor:
    """Allocate a table. On the CPU it gets huge pages, because its rows are read at random."""
    if torch.empty(0, device=device).is_cpu and torch.get_default_dtype() == torch.float32:
        return torch.from_numpy(huge_pages.zeros(shape, np.float32))
    return torch.zeros(shape, device=device)


@torch.no_grad()
def adagrad(weights: Tensor, sums: Tensor, parts: list[Gradients], rate: float) -> None:
    """Update some rows in place. The gradients of an id that is repeated are summed first."""
    if is_native(weights, sums) and weights.is_contiguous():
        arrays = tuple((ids.contiguous().numpy(), own.contiguous().numpy()) for ids, own in parts)
        _step.adagrad(weights.numpy(), sums.numpy(), arrays, rate, torch.get_num_threads())
        return
    ids, gradients = _joined(parts)
    ids, places = torch.unique(ids, return_inverse=True)
    summed = gradients.new_zeros(len(ids), gradients.shape[1]).index_add_(0, places, gradients)
    sums.index_add_(0, ids, summed.square())
    divisors = (sums[ids].sqrt() + EPSILON).clamp(min=torch.finfo(sums.dtype).tiny)
    weights.index_add_(0, ids, summed / divisors, alpha=-rate)


def _joined(parts: list[Gradients]) -> Gradients:
    return torch.cat([ids for ids, _ in parts]), torch.cat([own for _, own in parts])


def _of_all_ranks(ids: Tensor, gradients: Tensor, ranks: int) -> list[Gradients]:
    """Return each rank's ids, with its share of the mean gradient, in rank order."""

    def gathered(own: Tensor, length: int) -> list[Tensor]:
        padded = torch.cat([own, own.new_zeros(length - len(own), *own.shape[1:])])
        torch.distributed.all_gather(
            parts := [torch.empty_like(padded) for _ in range(ranks)], padded
        )
        return parts

    counts = torch.cat(gathered(ids.new_tensor([len(ids)]), 1)).tolist()
    parts = zip(
        *(gathered(own, max(counts)) for own in (ids, gradients / ranks)), counts, strict=True
    )
    return [(own[:count], shares[:count]) for own, shares, count in parts]


class _LookUp(torch.autograd.Function):
    """Gathers rows, and hands their gradients to the table in place of a dense gradient."""

    @staticmethod
    def forward(ctx: Any, anchor: Tensor, weight: Tensor, ids: Tensor, keep: Any) -> Tensor:
        ctx.keep, ctx.ids = keep, ids.flatten().to(torch.int64, copy=True)
        return torch.embedding(weight, ids)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ctx.keep(ctx.ids, gradient.reshape(-1, gradient.shape[-1]))
        return gradient.new_zeros(()), None, None, None
