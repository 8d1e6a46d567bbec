"""The table of measured trials."""

import copy
import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from torchkg_data._io.opening import PathLike, location
from torchkg_data._io.report import Summary
from torchkg_data._migrations import table_state
from torchkg_data._runtime.arguments import choice, flag
from torchkg_data.loading.holding_out import split_rows
from torchkg_data.measurements.locating import logs_at
from torchkg_data.measurements.numbering import Encoder, Numbering, rows_of
from torchkg_data.measurements.reading import LogReader
from torchkg_data.measurements.rows import Structure, checked_numbers
from torchkg_data.measurements.trials import Floats, Trial, Trials, best_rows


class MeasurementTable(Dataset[Trial]):
    """A map-style dataset of `Trial`s, from `load`, `from_trials` or `MeasurementCollector.table`.

    `structures` lists the distinct structures, and a structure's id is its position there. `logs`
    lists the paths that the rows came from, and has None for rows that came from no file.
    """

    logs: tuple[str | None, ...]
    log_ids: NDArray[np.int32]
    """Each row's log, as a position in `logs`."""

    def __init__(
        self, widths: dict[Structure, int], ids: NDArray[np.int32], numbers: Floats
    ) -> None:
        self.structures = list(widths)
        self.num_skipped = 0
        self._widths = np.array(list(widths.values()), np.int64)
        self._ids, self._numbers = ids, numbers
        self._ends = np.cumsum(self._widths[ids])
        self.logs, self.log_ids = (None,), np.zeros(len(ids), np.int32)
        self._encoder = Encoder(Numbering({}, {}).grown(widths))

    @classmethod
    def load(
        cls,
        paths: PathLike | Iterable[PathLike],
        *,
        like: Any = None,
        keep_unterminated: bool = False,
        on_error: Literal["raise", "skip"] = "raise",
        encoding: str | None = None,
        progress: bool = True,
    ) -> "MeasurementTable":
        """Read logs. Rows that are left out give a `DataWarning`, and count in `num_skipped`.

        Args:
            paths: A log, a glob, a folder of logs, or a list of those.
            like: A table, or its `vocabularies`, whose ids are kept. New structures and names get
                the ids that follow.
            keep_unterminated: Keep a last line that has no newline, although it may be torn.
            on_error: With "skip", a malformed row is left out instead of raising a `DataError`.
            encoding: The encoding of the text. By default, UTF-8 or what a byte order mark says.
            progress: Show a progress bar if reading takes a while.
        """
        skip = choice("on_error", on_error, ("raise", "skip")) == "skip"
        known, keep = _numbering_of(like), flag("keep_unterminated", keep_unterminated)
        reader = LogReader(keep, skip, encoding, known.widths)
        given = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
        if not given:
            raise FileNotFoundError("the list of paths is empty")
        logs, sizes = [file for name in given for file in logs_at(location(name), encoding)], []
        for path in logs:
            first = len(reader.parts)
            reader.read(path, progress)
            sizes.append(sum(len(ids) for ids, _ in reader.parts[first:]))
        reader.refuse_odd_first_rows()
        ids, numbers = zip((np.zeros(0, np.int32), np.zeros(0)), *reader.parts, strict=True)
        table = cls(reader.widths, np.concatenate(ids), np.concatenate(numbers))
        table.num_skipped, table._encoder = reader.skipped, Encoder(known.grown(reader.widths))
        places = {path: id for id, path in enumerate(dict.fromkeys(logs))}
        table.logs = tuple(places)
        table.log_ids = np.repeat(np.array([places[path] for path in logs], np.int32), sizes)
        return table

    @staticmethod
    def from_trials(trials: Iterable[Any], *, like: Any = None) -> "MeasurementTable":
        """Make a table of triples (structure, params, performance). `like` is that of `load`."""
        return table_of(rows_of(trials), like)

    @property
    def vocabularies(self) -> dict[str, list[Any]]:
        """The ids of the structures and the names, in plain lists that `like` takes.

        Save them with a model, in JSON or with `torch.save`.
        """
        return self._encoder.numbering.as_dict()

    def encode(self, structure: Sequence[str] | int, params: Any) -> Floats:
        """Return the row of X, as in `arrays`, of a candidate that need not have been measured.

        Args:
            structure: Its names, or its id. A new structure that is made of known names gets the
                id `len(structures)`.
            params: Its parameters [P]. Several candidates [N, P] give N rows.
        """
        if isinstance(structure, (int, np.integer)):
            structure = self.structures[structure]
        rows = list(map(checked_numbers, params if np.ndim(params) == 2 else [params]))
        count = len(rows[0]) if rows else np.shape(params)[1]
        features = np.full((len(rows), 1 + self._encoder.most_params), np.nan)
        features[:, 0] = self._encoder.id_of(structure, count)
        features[:, 1 : 1 + count] = np.reshape(rows, (len(rows), count))
        return features if np.ndim(params) == 2 else features[0]

    def split(
        self, valid: float = 0.1, by: Literal["structure", "log"] | None = None, seed: int = 0
    ) -> "tuple[MeasurementTable, MeasurementTable]":
        """Return two tables that divide the rows between them. Both keep all of this table's ids.

        Args:
            valid: The share of the rows that the second table gets, or their number.
            by: Keep the rows of each "structure" or each "log" together.
            seed: Fixes the choice.
        """
        groups = {None: None, "structure": self._ids, "log": self.log_ids}
        kept, held_out = split_rows(len(self), valid, seed, groups[choice("by", by, groups)])
        return self._take(kept), self._take(held_out)

    def _take(self, rows: NDArray[np.int64]) -> "MeasurementTable":
        """`rows` is in ascending order."""
        part, is_taken = copy.copy(self), np.zeros(len(self), bool)
        is_taken[rows] = True
        part._numbers = self._numbers[is_taken.repeat(self._widths[self._ids])]
        part._ids, part.log_ids = self._ids[rows], self.log_ids[rows]
        part._ends, part.structures = np.cumsum(self._widths[part._ids]), list(self.structures)
        return part

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(table_state(state, MeasurementTable))

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> Trial:
        id, end = self._ids[operator.index(index)], self._ends[index]
        *params, performance = self._numbers[end - self._widths[id] : end].tolist()
        return Trial(self.structures[id], tuple(params), performance)

    def select(self, structure: Sequence[str] | int) -> Trials:
        """Return the rows of one structure, which is given by its names or by its id."""
        if isinstance(structure, (int, np.integer)):
            structure = self.structures[structure]
        if tuple(structure) not in self.structures:
            raise KeyError(f"no row has the structure {structure!r}: see `structures`")
        id = self.structures.index(tuple(structure))
        places = self._ends[self._ids == id, None] + np.arange(-self._widths[id], 0)
        return Trials(tuple(structure), self._numbers[places])

    def best(self, count: int = 1, *, lowest: bool = False) -> list[Trial]:
        """Return the trials with the highest performance, the best first.

        Args:
            count: The most trials to return.
            lowest: Prefer a low performance instead, as for a latency.
        """
        return [self[row] for row in best_rows(self._numbers[self._ends - 1], count, lowest)]

    def arrays(self) -> tuple[Floats, Floats]:
        """Return X and y. A row of X holds the structure's id, the parameters, and NaN padding."""
        counts = self._widths[self._ids] - 1
        features = np.full((len(self), max(1, self._widths.max(initial=1))), np.nan)
        features[:, 0] = self._ids
        present = np.arange(features.shape[1] - 1) < counts[:, None]
        features[:, 1:][present] = np.delete(self._numbers, self._ends - 1)
        return features, self._numbers[self._ends - 1]

    def summary(self) -> Summary:
        """Return the counts of rows, and the range of each structure's performance."""
        performance, count = self._numbers[self._ends - 1], len(self.structures)
        lowest, highest = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(lowest, self._ids, performance)
        np.maximum.at(highest, self._ids, performance)
        rows = np.bincount(self._ids, minlength=count)
        columns = [c.tolist() for c in (np.arange(count), rows, self._widths - 1, lowest, highest)]
        columns.append([" ".join(names) for names in self.structures])
        keys = ("id", "rows", "parameters", "lowest", "highest", "names")
        each = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True) if row[1]]
        return Summary(
            rows=len(self), structures=count, skipped=self.num_skipped, by_structure=each
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return f"MeasurementTable({len(self):,} rows, {len(self.structures):,} structures)"


def _numbering_of(like: Any) -> Numbering:
    if like is None:
        return Numbering({}, {})
    return (
        like._encoder.numbering if isinstance(like, MeasurementTable) else Numbering.restored(like)
    )


def table_of(
    rows: Sequence[tuple[Structure, Sequence[float]]], like: Any = None, log: str | None = None
) -> MeasurementTable:
    known = _numbering_of(like)
    widths = dict(known.widths)
    for at, (names, values) in enumerate(rows):
        if (width := widths.setdefault(names, len(values))) != len(values):
            problem = f"the structure {names} takes {width - 1} parameters, not {len(values) - 1}"
            raise ValueError(f"trial {at}: {problem}")
    id_of = {structure: id for id, structure in enumerate(widths)}
    numbers = np.array([value for _, values in rows for value in values], np.float64)
    table = MeasurementTable(widths, np.array([id_of[s] for s, _ in rows], np.int32), numbers)
    table._encoder, table.logs = Encoder(known.grown(widths)), (log,)
    return table


def encoder_of(table: MeasurementTable) -> Encoder:
    return table._encoder
