"""Lets the pool's threads make the next batch while the caller is busy with the current one."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar


class Job(Protocol):
    """The native work for one batch. Dropping a job that has been started cancels it."""

    def start(self) -> None:
        """Let other threads begin, if the work is worth waking them for."""

    def wait(self) -> None:
        """Finish the work, and raise any error that belongs to the batch. Call this once."""


SomeJob = TypeVar("SomeJob", bound=Job)
Key = TypeVar("Key")


class Prefetcher:
    """Holds the job of the batch that is expected next. A wrong guess only wastes that job."""

    def __init__(self) -> None:
        # This is a list because popping from a list is atomic between threads.
        self._held: list[tuple[Any, Any]] = []
        # If a job has made several batches, the later ones wait here.
        self.ready: dict[Any, Any] = {}
        self.inner = defaultdict[int, Prefetcher](Prefetcher)  # A mixture has one for each source.

    def finish(self, prepare: Callable[[Key], SomeJob], key: Key, following: Key | None) -> SomeJob:
        """Return the finished job of `prepare(key)`, and start the job of `following`."""
        job: SomeJob
        try:
            held, job = self._held.pop()
        except IndexError:
            held = None
        if held != key:
            job = prepare(key)
        if following is not None:
            try:
                coming = prepare(following)
            except Exception:
                # The error is raised again when that batch is asked for.
                following = None
        job.wait()
        if following is not None:
            coming.start()
            self._held[:] = [(following, coming)]
        return job

    def __reduce__(self) -> tuple[Any, ...]:
        return Prefetcher, ()
