"""Collects the trials of a search that runs in stages."""

import contextlib
import contextvars
import dataclasses
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from torchkg_data._io.opening import PathLike
from torchkg_data.errors import DataError
from torchkg_data.measurements.appending import append, log_path
from torchkg_data.measurements.reading import LogReader
from torchkg_data.measurements.rows import Structure, checked_name, checked_numbers, checked_pairs
from torchkg_data.measurements.table import MeasurementTable


@dataclasses.dataclass(eq=False)
class _Stage:
    names: Structure
    params: tuple[float, ...]
    thread: int | None  # None in a copy, where it never closes


# The stages that this thread or asyncio task is within.
_WITHIN: contextvars.ContextVar[tuple[_Stage, ...]] = contextvars.ContextVar("stages", default=())


class _Block:
    """A context manager that is warned of if it is never entered."""

    def __init__(self, manager: Any) -> None:
        self._manager, self._entered = manager, False

    def __enter__(self) -> Any:
        self._entered = True
        return self._manager.__enter__()

    def __exit__(self, *exception: object) -> Any:
        return self._manager.__exit__(*exception)

    def __del__(self) -> None:
        if not self._entered:
            warnings.warn("a stage counts only within `with log.stage(...):`", stacklevel=2)


class MeasurementCollector:
    """Appends each trial to `path` at once; with no path, it collects in memory.

    A thread or an asyncio task has its own stages, within those of the thread that made the
    collector. To pass on a worker thread's, run the work with `contextvars.copy_context().run`.

    Example:
        >>> with MeasurementCollector() as log, log.stage(["TILE"], ["EVEN"], [32]):
        ...     log.record("DIRECT", [4], 25.1)
        >>> log.table().best()
        [Trial(structure=('TILE', 'EVEN', 'DIRECT'), params=(32.0, 4.0), performance=25.1)]
    """

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = None if path is None else log_path(path)
        self._enabled = True
        self._maker = threading.get_ident()
        self._stages: list[_Stage] = []
        self._rows: list[tuple[Structure, tuple[float, ...]]] = []
        self._widths: dict[Structure, int] = {}
        if self.path:
            # A path that cannot be written must fail now, not after the first trial.
            append(self.path, None)
            self._widths = _widths_in(self.path)

    @classmethod
    def disabled(cls) -> "MeasurementCollector":
        """A collector that accepts every call, and does nothing."""
        collector = cls()
        collector._enabled = False
        return collector

    def stage(
        self, nodes: Iterable[Any], strategies: Iterable[Any], params: Iterable[float] = ()
    ) -> contextlib.AbstractContextManager["MeasurementCollector"]:
        """Within the `with` block, each row has these too, after those of the outer stages.

        Wait within it for the trials that other threads record.
        """
        return _Block(self._staged(nodes, strategies, params))

    @contextlib.contextmanager
    def _staged(
        self, nodes: Iterable[Any], strategies: Iterable[Any], params: Iterable[float]
    ) -> Iterator["MeasurementCollector"]:
        if not self._enabled:
            yield self
            return
        stage = _Stage(
            checked_pairs(nodes, strategies), checked_numbers(params), threading.get_ident()
        )
        self._stages.append(stage)
        _WITHIN.set((*_WITHIN.get(), stage))
        try:
            yield self
        finally:
            self._stages.remove(stage)
            _WITHIN.set(tuple(other for other in _WITHIN.get() if other is not stage))

    def _open_stages(self) -> list[_Stage]:
        inherited = (None,) if threading.get_ident() == self._maker else (None, self._maker)
        return [s for s in list(self._stages) if s in _WITHIN.get() or s.thread in inherited]

    def record(self, template: Any, params: Iterable[float], performance: float) -> None:
        if not self._enabled:
            return
        stages = self._open_stages()
        in_worker = threading.get_ident() != self._maker
        if in_worker and not _WITHIN.get() and len(stages) < len(self._stages):
            warnings.warn(
                "this trial is recorded without the stages that another worker thread has open. If "
                "it belongs within them, run it with contextvars.copy_context().run",
                stacklevel=2,
            )
        names = (*(name for stage in stages for name in stage.names), checked_name(template))
        outer = (value for stage in stages for value in stage.params)
        values = (*outer, *checked_numbers(params), *checked_numbers([performance]))
        if self._widths.setdefault(names, len(values)) != len(values):
            raise ValueError(
                f"this trial has {len(values) - 1} parameters, but earlier ones of the structure "
                f"{names} have {self._widths[names] - 1}"
            )
        self._rows.append((names, values))
        if self.path:
            append(self.path, ",".join([*names, *(repr(v).removesuffix(".0") for v in values)]))

    def table(self) -> MeasurementTable:
        """The rows that this collector has recorded. For all of a file's, load the file."""
        return MeasurementTable._from_rows(list(self._rows))

    def __enter__(self) -> "MeasurementCollector":
        return self

    def __exit__(self, *exception: object) -> None:
        """There is nothing to close: each row is in the file already."""

    def __getstate__(self) -> dict[str, Any]:
        # A copy in another process goes on within the stages that were open.
        stages = [_Stage(stage.names, stage.params, None) for stage in self._open_stages()]
        return {**self.__dict__, "_stages": stages}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _maker=threading.get_ident())

    def __repr__(self) -> str:
        where = repr(self.path) if self._enabled else "disabled"
        return f"MeasurementCollector({where}, {len(self._rows):,} rows)"


def _widths_in(path: str) -> dict[Structure, int]:
    reader = LogReader(keep_unterminated=False, skip=True, encoding=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        reader.read(path, progress=True)
    if reader.malformed and not reader.structures:
        raise DataError(f"{path} holds other things than trials: name another file")
    return reader.widths()
