"""Deals a typed graph's triples into batches of chunks, each of which has one type at each end.

The triples with one pair of types are a group. A group fills some whole chunks, and what is left of
it is a short chunk. Only the last chunk of a batch may be short, so each short chunk ends a batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.entity_types import EntityTypes
from torchkg_data.kg.triples import HEAD, TAIL, Triples
from torchkg_data.loading._order import derived_seed, shuffled_rows

Rows = NDArray[np.uint32]
_KEPT_EPOCHS = 2  # Two passes may take turns.


class TypedChunks:
    """The batches of each epoch. With no `seed`, nothing is shuffled."""

    def __init__(
        self,
        train: Triples,
        types: EntityTypes,
        batch_size: int,
        chunk_size: int,
        drop_last: bool,
        seed: int | None,
    ) -> None:
        pairs = types.ids[train[:, HEAD]].astype(np.int64) << 32 | types.ids[train[:, TAIL]]
        rows = np.argsort(pairs, kind="stable").astype(np.uint32)
        self._groups = np.split(rows, np.flatnonzero(np.diff(pairs[rows])) + 1)
        self._chunk_size, self._seed, per_batch = chunk_size, seed, batch_size // chunk_size
        whole, rests = np.divmod(list(map(len, self._groups)), chunk_size)
        chunks = int(whole.sum())
        # The batches that end in a short chunk come first, and have room for one whole chunk less.
        self._short = np.flatnonzero(rests)[: 0 if drop_last else None]
        count = max(len(self._short), -(-(chunks + len(self._short)) // per_batch))
        room = np.full(chunks // per_batch if drop_last else count, per_batch)
        room[: len(self._short)] -= 1
        self._bounds = np.minimum(np.cumsum([0, *room]), chunks)
        self._epochs: dict[int, tuple[Rows, list[Rows], Rows]] = {}
        self._sizes, self._batch_size = whole * chunk_size + rests, batch_size
        self._types = types.names, types.ids[train[[own[0] for own in self._groups], ::2]]

    def losses(self, world_size: int) -> DataError | None:
        """Describe the pairs of types that `drop_last` leaves out of every epoch, if any.

        An epoch with no step at all is left to the check that every dataset has.
        """
        whole = self._sizes // self._chunk_size
        taken = self._bounds[len(self) - len(self) % world_size]
        keep = Advice("To keep all triples, pass {}", drop_last=False)
        if (lost := whole == 0).any():
            cause = f"has too few triples for a chunk of {self._chunk_size}"
            sizes = range(int(self._sizes.min()), 0, -1)
            fitting = next(size for size in sizes if not self._batch_size % size)
            advice = [keep, Advice("For whole chunks of every pair, pass {}", chunk_size=fitting)]
        elif taken and self._seed is None and (lost := whole.cumsum() - whole >= taken).any():
            cause = "comes after the last whole step"
            advice = [keep, Advice("To drop other chunks in each epoch, pass {}", shuffle=True)]
        else:
            return None
        names, pairs = self._types
        head, tail = names.labels(pairs[lost.argmax()])
        return DataError(
            f"with drop_last=True, no batch would have a triple from the type {head!r} to the type "
            f"{tail!r}. That pair of types {cause} ({self._sizes[lost].sum():,} triples of "
            f"{lost.sum():,} such pairs in all)",
            *advice,
        )

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def rows(self, epoch: int, position: int, world_size: int) -> Rows:
        if (dealt := self._epochs.get(epoch)) is None:
            dealt = self._deal(epoch)
            self._epochs = dict([*self._epochs.items(), (epoch, dealt)][-_KEPT_EPOCHS:])
        chunks, short, order = dealt
        batch = order[position]
        rows = chunks[self._bounds[batch] : self._bounds[batch + 1]].ravel()
        return np.concatenate([rows, short[batch]]) if batch < len(short) else rows

    def _deal(self, epoch: int) -> tuple[Rows, list[Rows], Rows]:
        """Return the whole chunks [C, chunk_size], the short chunks, and the batches' order."""

        def shuffled(values: Rows, purpose: int) -> Rows:
            if self._seed is None or not len(values):
                return values
            seed = derived_seed(self._seed, purpose)
            return values.take(shuffled_rows(seed, epoch, len(values), 0, len(values)), 0)

        groups = [shuffled(rows, purpose) for purpose, rows in enumerate(self._groups, 2)]
        parts = [np.split(rows, [len(rows) - len(rows) % self._chunk_size]) for rows in groups]
        chunks = np.concatenate([whole for whole, _ in parts]).reshape(-1, self._chunk_size)
        order = shuffled(np.arange(len(self), dtype=np.uint32), 1)
        return shuffled(chunks, 0), [parts[group][1] for group in self._short], order

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_epochs": {}}
