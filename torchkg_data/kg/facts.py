"""Triples with the columns that travel beside them, row for row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.triples import RELATION, Triples

Times = NDArray[np.int64]  # Each is a position in the graph's `times`.
Extra = Mapping[str, Any]  # The Arrow array of each extra column, by its name.
_PART = 1 << 20  # An interrupt is noticed between two parts.


@dataclass(frozen=True, eq=False)
class Facts:
    """Whatever picks, drops or joins rows does so through this class, so no column is forgotten."""

    triples: Triples
    times: Times | None = None
    extra: Extra = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.triples)

    def take(self, rows: NDArray[Any]) -> "Facts":
        """Return the rows with these numbers, or those that a bool array marks."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        times = None if self.times is None else self.times.take(rows)
        extra = {name: values.take(rows) for name, values in self.extra.items()}
        return Facts(self.triples.take(rows, 0), times, extra)

    def without_extra(self) -> "Facts":
        return Facts(self.triples, self.times)

    def keyed(self, column: int = RELATION) -> Triples:
        """Return triples whose `column` stands for the pair of its id and the fact's time.

        Whatever compares or groups triples then does so at each fact's own time.
        """
        if self.times is None:
            return self.triples
        keyed = self.triples.copy()
        ids, times = self.triples[:, column], int(self.times.max(initial=0)) + 1
        # Users of the result keep a table as long as its largest id, so wide gaps are closed.
        is_dense = (int(ids.max(initial=0)) + 1) * times <= len(ids)
        keyed[:, column] = ids * times + self.times if is_dense else pair_ids(ids, self.times)[0]
        return keyed


def parts_of(splits: Sequence[Facts], least: int = 0) -> Iterator[Facts]:
    """Cut facts into views, without their extra columns, so that a pass needs little memory."""
    size = max(_PART, least)
    for facts in splits:
        for rows in (slice(at, at + size) for at in range(0, len(facts), size)):
            yield Facts(facts.triples[rows], None if facts.times is None else facts.times[rows])


def concatenated(parts: Sequence[Facts]) -> Facts:
    """Join facts end to end. An extra column that a part lacks is missing in that part's rows."""
    triples = np.ascontiguousarray(np.concatenate([part.triples for part in parts]))
    times = [part.times for part in parts if part.times is not None]
    names = dict.fromkeys(name for part in parts for name in part.extra)
    extra = {name: _joined_column(name, parts) for name in names}
    return Facts(triples, np.concatenate(times) if times else None, extra)


def _joined_column(name: str, parts: Sequence[Facts]) -> Any:
    import pyarrow as pa

    return joined_values([part.extra.get(name, pa.nulls(len(part))) for part in parts])


def joined_values(arrays: Sequence[Any]) -> Any:
    """Join Arrow arrays in a type that holds them all, or raise one of Arrow's errors."""
    import pyarrow as pa

    tables = [pa.table([values], ["values"]) for values in arrays]
    return pa.concat_tables(tables, promote_options="permissive")[0].combine_chunks()


def pair_ids(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[np.int32], Any, Any]:
    """Number the distinct pairs of ids. Return each row's number, and each number's two ids."""
    import pyarrow as pa

    encoded = pa.array(first.astype(np.int64) << 32 | second).dictionary_encode()
    pairs = encoded.dictionary.to_numpy()
    return encoded.indices.to_numpy(), pairs >> 32, pairs & 0xFFFFFFFF
