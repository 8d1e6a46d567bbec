"""Has the pool's threads make the next batch while the caller is busy with this one."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar


class Job(Protocol):
    """A batch's native work. Dropping one that has been started calls it off."""

    def start(self) -> None:
        """Let other threads begin, if the work is worth waking them for."""

    def wait(self) -> None:
        """Do what is left of the work, and raise what is wrong with the batch. Call it once."""


SomeJob = TypeVar("SomeJob", bound=Job)
Key = tuple[Any, ...]


class Ahead:
    """Holds the job of the batch that is expected next. A wrong guess only wastes that job."""

    def __init__(self) -> None:
        # A list, since taking from one is atomic between threads.
        self._held: list[tuple[Key, Any]] = []

    def finish(self, prepare: Callable[..., SomeJob], key: Key, following: Key | None) -> SomeJob:
        """The finished job of `prepare(*key)`. That of `following` is started."""
        job: SomeJob
        try:
            held, job = self._held.pop()
        except IndexError:
            held = None
        if held != key:
            job = prepare(*key)
        if following is not None:
            try:
                coming = prepare(*following)
            except Exception:
                # It is raised again when that batch is asked for.
                following = None
        job.wait()
        if following is not None:
            coming.start()
            self._held[:] = [(following, coming)]
        return job

    def __reduce__(self) -> tuple[Any, ...]:
        return Ahead, ()
