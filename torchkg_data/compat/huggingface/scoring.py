"""Shares one pass over a dataset among the ranks, and puts its results back in the rows' order."""

import bisect
import itertools
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from torchkg_data._runtime.ranks import from_every_rank
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.mixing import Mixture
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.loading.row_order import InRowOrder

_PADDING = -100


class WholeBatches(BatchDataset[dict[str, Any]]):
    """Deals the ranks the unshuffled batches of one process, so that no result depends on them.

    A batch comes with the numbers of its `rows`. A mixture's sources follow one another.
    """

    def __init__(self, dataset: BatchDataset[Any], **place: Any) -> None:
        alone = dataset._variant(rank=0, world_size=1, shuffle=False, drop_last=False)
        self._parts = list(alone.apart()) if isinstance(alone, Mixture) else [alone]
        self._steps = [0, *itertools.accumulate(map(len, self._parts))]
        self._plans = [part._plan()._replace(threads=1) for part in self._parts]
        super().__init__(self._steps[-1], 1, shuffle=False, **place)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        laps, step = divmod(key.span()[0], self._size)
        at = bisect.bisect_right(self._steps, step) - 1
        part, own = self._parts[at], BatchKey(self._plans[at], 0, step - self._steps[at])
        rows = torch.from_numpy(part._rows(own) + (at << 48))
        return {"batch": part._batch(own, prefetcher.inner[at]), "rows": rows, "is_spare": laps > 0}

    def _runs_user_code(self) -> bool:
        return any(part._runs_user_code() for part in self._parts)


class Results:
    """Collects what each batch gives, as tensors with a row for each row, or nests of those."""

    def __init__(self) -> None:
        self._parts: list[tuple[Any, ...]] = []

    def add(self, rows: torch.Tensor, **results: Any) -> None:
        leaves, nest = tree_flatten(results)
        arrays = [None if own is None else _as_rows(own, len(rows)) for own in leaves]
        self._parts.append(
            (rows.numpy().copy(), arrays, tree_unflatten([*range(len(leaves))], nest))
        )

    def in_order(self) -> tuple[int, dict[str, Any]]:
        """Return the number of rows, and all ranks' results. Every rank must make this call."""
        rows, arrays, nests = zip(*itertools.chain(*from_every_rank(self._parts)), strict=True)
        if any(nest != nests[0] for nest in nests):
            raise ValueError(
                "the batches give results of different kinds. Evaluate each source apart"
            )
        places = np.argsort(np.argsort(np.concatenate(rows)))
        parts = np.split(places, np.cumsum([len(own) for own in rows[:-1]]))
        joined = [_joined(own, parts, len(places)) for own in zip(*arrays, strict=True)]
        return len(places), tree_unflatten(joined, tree_flatten(nests[0])[1])


def _as_rows(values: torch.Tensor, rows: int) -> Any:
    values = values.detach().cpu()
    values = values.float() if values.dtype == torch.bfloat16 else values
    if values.ndim and len(values) != rows:
        raise ValueError(
            f"a label or an output has the shape {list(values.shape)}, but its batch has {rows} "
            "rows. Name such an output in ignore_keys, and make a Ragged a tensor with .padded()"
        )
    return (values if values.ndim else values.expand(rows)).numpy().copy()


def _joined(arrays: Any, places: list[Any], size: int) -> Any:
    if any(own is None for own in arrays):
        return None
    shape, dtype = (
        np.max([own.shape for own in arrays], 0)[1:],
        np.result_type(*{own.dtype for own in arrays}),
    )
    joined = np.full((size, *shape), _PADDING if dtype.kind in "if" else 0, dtype)
    for own, rows in zip(arrays, places, strict=True):
        joined[(rows, *map(slice, own.shape[1:]))] = own
    return joined.view(InRowOrder) if joined.ndim == 2 and dtype.kind == "f" else joined
