"""One step of `fit`: natively on the CPU, and as plain torch operations on any other device."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from torchkg_data._runtime import huge_pages
from torchkg_data.embeddings import _step
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.rows import Weights
from torchkg_data.embeddings.softmax import native_batch, row_losses
from torchkg_data.embeddings.table import adagrad
from torchkg_data.embeddings.tables import Tables


class TorchStep:
    """Adagrad on the sum of the rows' softmax losses and penalties, each times its row's weight.

    The given entity is one more candidate of its own row. Under a symmetric relation it is the
    hardest rival, and on a large graph the draws would hardly ever meet it.
    """

    def __init__(self, tables: Tables, regularisation: float, threads: int) -> None:
        self._tables, self._regularisation = tables, regularisation
        self._sums = [torch.zeros_like(own) for own in (tables.entities, tables.relations)]

    @torch.enable_grad()
    def __call__(self, batch: Mapping[str, Any], weights: Weights | None, rate: float) -> float:
        """Learn from a batch, and return the weighted sum of its softmax losses."""
        tables, formula = self._tables, FORMULAS[self._tables.model]
        device = tables.entities.device
        given, relations, answers = batch["positives"].to(device).T
        if batch["mode"] == "head_batch":
            given, relations, answers = answers, relations + len(tables.relations) // 2, given
        negatives, size = batch["negatives"].to(device), len(given)
        ids = torch.cat([answers, given, negatives.flatten()])
        rows, of_relations = tables.entities[ids], tables.relations[relations]
        ends, candidates = rows.requires_grad_().tensor_split([2 * size])
        ends, candidates = ends.view(2, size, -1), candidates.view(*negatives.shape, -1)
        biases = formula.bias(rows) + tables.prior[ids]

        queries = formula.query(ends[1], of_relations.requires_grad_())
        own = (queries * ends).sum(2) + biases[: 2 * size].view(2, size)
        own = torch.stack([own[0], own[1].masked_fill(given == answers, -torch.inf)], 1)
        losses = row_losses(queries, own, candidates, biases[2 * size :].view_as(negatives), batch)
        shares = (
            torch.ones_like(losses) if weights is None else torch.from_numpy(weights).to(device)
        )
        penalties = self._regularisation * formula.penalty(ends[1], of_relations, ends[0])
        gradients = torch.autograd.grad(shares @ (losses + penalties), [rows, of_relations])
        adagrad(tables.entities, self._sums[0], [(ids, gradients[0])], rate)
        adagrad(tables.relations, self._sums[1], [(relations, gradients[1])], rate)
        return float(shares @ losses.detach())


class NativeStep:
    """The step of `TorchStep`, in one call of the native core."""

    def __init__(self, tables: Tables, regularisation: float, threads: int) -> None:
        entities, relations = (
            (own.numpy(), huge_pages.zeros(own.shape, np.float32))
            for own in (tables.entities, tables.relations)
        )
        prior = tables.prior.numpy()
        self._step = _step.FusedStep(
            tables.model, entities, relations, prior, regularisation, threads
        )

    def __call__(self, batch: Mapping[str, Any], weights: Weights | None, rate: float) -> float:
        return self._step(native_batch(batch, weights), rate, rate)
