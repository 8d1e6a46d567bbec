"""Collects the trials of a search that runs in stages."""

import collections
import contextlib
import contextvars
import copy
import dataclasses
import os
import threading
import warnings
from collections.abc import Iterable
from typing import Any

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.arguments import flag
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.measurements.appending import append, log_path
from torchkg_data.measurements.own_rows import OwnRows
from torchkg_data.measurements.owner import Owner
from torchkg_data.measurements.reading import LogReader
from torchkg_data.measurements.rows import Structure, checked_numbers, checked_pairs, writable_name
from torchkg_data.measurements.table import MeasurementTable, table_of

# A collector with a log keeps this many rows in the memory, and reads later ones back from the log.
_KEPT_ROWS = 1024


@dataclasses.dataclass(eq=False)
class _Stage:
    names: Structure
    params: tuple[float, ...]
    thread: int | None  # This is None in a copy of the collector, where the stage never closes.


# These are the stages that the current thread or asyncio task has entered.
_WITHIN: contextvars.ContextVar[tuple[_Stage, ...]] = contextvars.ContextVar("stages", default=())


class _StageBlock:
    """Opens a stage for a `with` block, and tells the log if the `with` is forgotten."""

    def __init__(self, log: "MeasurementCollector", *arguments: Iterable[Any]) -> None:
        self._log, self._arguments, self._entered = log, arguments, False

    def __enter__(self) -> "MeasurementCollector":
        if self._entered:
            raise RuntimeError("call log.stage(...) again for each `with` block")
        self._entered = True
        if self._log._enabled:
            nodes, strategies, params = self._arguments
            names = checked_pairs(nodes, strategies)
            self._stage = _Stage(names, checked_numbers(params), threading.get_ident())
            self._log._stages.append(self._stage)
            _WITHIN.set((*_WITHIN.get(), self._stage))
        return self._log

    def __exit__(self, *exception: object) -> None:
        if self._log._enabled:
            self._log._stages.remove(self._stage)
            _WITHIN.set(tuple(other for other in _WITHIN.get() if other is not self._stage))

    def __del__(self) -> None:
        if not self._entered:
            self._log._has_lost_a_stage = True


class MeasurementCollector:
    """Records the trials of a search, and appends each trial to a log at once.

    A thread or an asyncio task has its own stages, nested in the stages of the thread that made the
    collector. To pass on a worker thread's stages, run work with `contextvars.copy_context().run`.

    Args:
        path: The log, a local file that processes may share. Without it, trials stay in memory,
            and no other process may record any.

    Examples:
        >>> with MeasurementCollector() as log, log.stage(["TILE"], ["EVEN"], [32]):
        ...     log.record("DIRECT", [4], 25.1)
        >>> log.table().best()
        [Trial(structure=('TILE', 'EVEN', 'DIRECT'), params=(32.0, 4.0), performance=25.1)]
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = None if path is None else log_path(path)
        self._enabled, self._owner, self._has_lost_a_stage = True, Owner(), False
        self._appending: set[object] = set()
        self._home_thread = threading.get_ident()
        self._stages: list[_Stage] = []
        self._rows: list[tuple[Structure, tuple[float, ...]]] = []
        self._later_rows = OwnRows()
        self._widths: dict[Structure, int] = {}
        self._has_all_widths = True
        self._known_bytes = 0  # This is the log's size if only this collector adds to it.
        if self.path:
            # A path that cannot be written must fail now, not after the first trial.
            append(self.path, None)
            self._widths, self._has_all_widths = _widths_in(self.path, 1)
            self._known_bytes = os.path.getsize(self.path)

    @classmethod
    def disabled(cls) -> "MeasurementCollector":
        """Return a collector that accepts every call, and does nothing."""
        collector = cls()
        collector._enabled = False
        return collector

    def stage(
        self, nodes: Iterable[Any], strategies: Iterable[Any], params: Iterable[float] = ()
    ) -> contextlib.AbstractContextManager["MeasurementCollector"]:
        """Return a context manager, within which every trial also has this stage.

        Stages nest. If other threads record the trials, wait for them inside the `with` block.

        Args:
            nodes: The names of the stage's nodes, as text or enum members.
            strategies: The name of each node's strategy.
            params: The stage's numbers, which follow the numbers of the outer stages.
        """
        return _StageBlock(self, nodes, strategies, params)

    def _open_stages(self) -> list[_Stage]:
        at_home = threading.get_ident() == self._home_thread
        inherited = (None,) if at_home else (None, self._home_thread)
        return [s for s in list(self._stages) if s in _WITHIN.get() or s.thread in inherited]

    def record(self, template: Any, params: Iterable[float], performance: float) -> None:
        """Add a trial within the stages that are open.

        Args:
            template: The last name of the trial's structure, as text or an enum member.
            params: The trial's own numbers, which follow the numbers of the stages.
            performance: The measured result.
        """
        if not self._enabled:
            return
        if self._has_lost_a_stage:
            self._has_lost_a_stage = False
            raise RuntimeError(
                "a stage counts only within `with log.stage(...):`, so this trial would lack one"
            )
        if not self.path:
            self._owner.refuse_elsewhere(Advice("Give it a log to share, with {}", path=...))
        stages = self._open_stages()
        in_worker = threading.get_ident() != self._home_thread
        if in_worker and not _WITHIN.get() and len(stages) < len(self._stages):
            raise DataError(
                "another worker thread has stages open, and this trial may belong within them. If "
                "it does, run it with contextvars.copy_context().run. If it does not, record it "
                "within an empty stage, `with log.stage([], [])`"
            )
        names = (*(name for stage in stages for name in stage.names), writable_name(template))
        outer = (value for stage in stages for value in stage.params)
        values = (*outer, *checked_numbers(params), *checked_numbers([performance]))
        if self.path and not self._has_all_widths and names not in self._widths:
            self._widths, self._has_all_widths = _widths_in(self.path, None)[0] | self._widths, True
        is_new, is_kept = names not in self._widths, not self.path or len(self._rows) < _KEPT_ROWS
        if self._widths.setdefault(names, len(values)) != len(values):
            raise ValueError(
                f"this trial has {len(values) - 1} parameters, but earlier ones of the structure "
                f"{names} have {self._widths[names] - 1}"
            )
        if self.path:
            row = ",".join([*names, *(repr(v).removesuffix(".0") for v in values)])
            try:
                self._append(self.path, row, is_kept)
            except BaseException:
                if is_new:
                    self._widths.pop(names, None)
                raise
        if is_kept:
            self._rows.append((names, values))

    def _append(self, path: str, row: str, is_kept: bool) -> None:
        # The size is unknown during the write, so that `table` in another thread does not warn.
        ticket = object()
        self._appending.add(ticket)
        try:
            added = append(path, row, None if is_kept else self._later_rows.add)
            self._known_bytes += added
        finally:
            self._appending.remove(ticket)

    def table(self, *, own: bool = False) -> MeasurementTable:
        """Return this collector's own trials. `MeasurementTable.load` gives all trials of a log.

        Args:
            own: Do not warn if other processes or collectors have added trials to the log.
        """
        if self.path and not flag("own", own) and self._log_has_grown(self.path):
            problem = (
                f"other processes or collectors have added trials to {self.path}, which this table "
                "lacks. MeasurementTable.load reads them all"
            )
            advice = Advice("For this collector's trials alone, pass {}", own=True)
            warn(problem, advice)
        later = self._later_rows.read(self.path) if self.path else []
        return table_of([*self._rows, *later], log=self.path)

    def _log_has_grown(self, path: str) -> bool:
        size = os.path.getsize(path) if os.path.exists(path) else 0
        return not self._appending and size > self._known_bytes

    def __enter__(self) -> "MeasurementCollector":
        return self

    def __exit__(self, *exception: object) -> None:
        """Do nothing, because every row is in the file already."""

    def __getstate__(self) -> dict[str, Any]:
        # A copy in another process continues within the stages that are open at this moment.
        stages = [_Stage(stage.names, stage.params, None) for stage in self._open_stages()]
        return {
            **self.__dict__,
            "_stages": stages,
            "_appending": None,
            "_later_rows": copy.deepcopy(self._later_rows),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _home_thread=threading.get_ident(), _appending=set())

    def __repr__(self) -> str:
        where = repr(self.path) if self._enabled else "disabled"
        return f"MeasurementCollector({where}, {len(self._rows) + self._later_rows.count:,} rows)"


def _widths_in(path: str, most_blocks: int | None) -> tuple[dict[Structure, int], bool]:
    """Return the widths of a log's structures, and whether all of the log was read."""
    reader = LogReader(keep_unterminated=False, skip=True, encoding=None)
    reader.parts = collections.deque(maxlen=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        is_all = reader.read(path, True, most_blocks)
    if reader.malformed and not reader.widths:
        raise DataError(f"{path} is not a log of trials: name another file")
    return reader.widths, is_all
