"""Times one training run, and evaluates its model while the clock stands still.

A contender is a module with a function `train(run, **settings)`. The function reads its data from
`run.task.folder`, and calls `run.loaded()`. It then calls `run.checkpoint(score)` as often as it
can, at best after every step. `score` is a function for `tkd.evaluate_link_prediction`. Most calls
return at once, and the last one raises `Finished`. A contender that ends by itself calls
`run.offer(score)` instead. The module's own imports are not timed.
"""

import contextlib
import dataclasses
import importlib
import math
import multiprocessing
import time
from pathlib import Path

import numpy as np
import psutil
import torch
import torch._dynamo  # Every torch optimiser imports this on first use, which takes seconds.

import torchkg_data as tkd

SAMPLE_SIZE = 2000
# The sample's MRR may be this far below the whole set's, before and after the two are compared.
FIRST_DOUBT, LATER_DOUBT = 0.012, 0.002
# The clock grows by these factors between evaluations, near a target and far from it.
NEAR, NEAR_GROWTH, FAR_GROWTH = 0.012, 1.04, 1.35


@dataclasses.dataclass(frozen=True)
class Task:
    """What a run is given, and when it ends."""

    folder: Path  # The graph in OpenKE's format.
    scratch: Path  # It holds train.tsv, for the peers that read a table.
    targets: tuple[float, ...] = ()  # Filtered validation MRRs. The highest one ends the run.
    limit: float = math.inf  # The seconds after which the run ends in any case.
    device: str = "cpu"
    threads: int = 1
    seed: int = 0
    openke: Path | None = None
    searching: bool = False  # Count CPU seconds, and never look at the test set.


@dataclasses.dataclass(frozen=True)
class Result:
    seconds: float
    reached: dict[float, float]  # The seconds at which each target was reached, if it was.
    valid_mrr: float  # In a search that misses the target, this is the sample's MRR.
    test: dict[str, float] | None
    loading: float = 0.0
    curve: tuple[tuple[float, float], ...] = ()  # Pairs of the seconds and the sample's MRR.


class Finished(BaseException):
    """Ends a contender's loop, past any handler of ordinary errors that the loop has."""


def cpu_seconds():
    """The CPU time of this process and its living children."""
    children = (psutil.Process(child.pid) for child in multiprocessing.active_children())
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def with_valid_sample(kg):
    """The same graph with few validation triples. The rest still filter, as test triples."""
    # Even steps through the sorted triples give each relation its share.
    order = np.lexsort((kg.valid[:, 2], kg.valid[:, 1]))
    picked = order[np.linspace(0, len(order) - 1, min(SAMPLE_SIZE, len(order)), dtype=int)]
    rest = np.concatenate([np.delete(kg.valid, picked, axis=0), kg.test])
    sizes = {"num_entities": kg.num_entities, "num_relations": kg.num_relations}
    return tkd.KnowledgeGraph(kg.train, valid=kg.valid[picked], test=rest, **sizes)


class Run:
    """The clock and the evaluator of one run. `clock` returns the time in seconds."""

    def __init__(self, task, clock):
        self.task, self._clock = task, clock
        self._kg = tkd.KnowledgeGraph.load(task.folder)
        self._sample = with_valid_sample(self._kg)
        self.num_entities, self.num_relations = self._kg.num_entities, self._kg.num_relations
        self._allowance = FIRST_DOUBT
        self._due = 0.0 if task.targets else task.limit
        self._score = self._valid_mrr = None
        self._loading, self._reached, self._curve = 0.0, {}, []
        self._start = clock()

    def elapsed(self):
        return self._clock() - self._start

    def loaded(self):
        self._loading = self.elapsed()

    @contextlib.contextmanager
    def paused(self):
        """Leave a block out of the time."""
        if self.task.device != "cpu":
            torch.accelerator.synchronize()  # Queued steps belong to the training.
        before = self.elapsed()
        try:
            yield
        finally:
            self._start = self._clock() - before

    def offer(self, score):
        self._score, self._valid_mrr = score, None

    def checkpoint(self, score):
        """Offer the model for evaluation, and raise `Finished` if the run is over."""
        self.offer(score)
        if (seconds := self.elapsed()) < self._due:
            return
        with self.paused():
            if not self.task.targets:
                raise Finished
            self._screen(seconds)
            if not self._open_targets() or seconds >= self.task.limit:
                raise Finished

    def _open_targets(self):
        return [target for target in self.task.targets if target not in self._reached]

    def _screen(self, seconds):
        """Screen on the sample, confirm on the whole set, and plan the next evaluation."""
        target, screened = min(self._open_targets()), self._evaluate(self._sample, "valid")["mrr"]
        self._curve.append((seconds, screened))
        growth = NEAR_GROWTH if screened + self._allowance > target - NEAR else FAR_GROWTH
        self._due = min(seconds * growth, self.task.limit)
        if screened + self._allowance >= target:
            self._confirm(seconds)
            self._allowance = self._valid_mrr - screened + LATER_DOUBT

    def _confirm(self, seconds):
        self._valid_mrr = self._evaluate(self._kg, "valid")["mrr"]
        self._reached |= {own: seconds for own in self._open_targets() if self._valid_mrr >= own}

    def _evaluate(self, kg, split):
        return tkd.evaluate_link_prediction(
            self._score, kg, split, device=self.task.device, batch_size=256, progress=False
        )

    def finish(self):
        """Stop the clock, and judge the model that was offered last."""
        with self.paused():
            seconds, searching = self.elapsed(), self.task.searching
            self._curve.append((seconds, self._evaluate(self._sample, "valid")["mrr"]))
            if self._valid_mrr is None and not searching:
                self._confirm(seconds)
            mrr = self._curve[-1][1] if self._valid_mrr is None else self._valid_mrr
            test = None if searching else self._evaluate(self._kg, "test")
        return Result(seconds, self._reached, mrr, test, self._loading, tuple(self._curve))


def time_run(module, settings, task):
    """Run a contender in this process, which should be a fresh one."""
    train = importlib.import_module(module).train
    torch.set_num_threads(task.threads)
    torch.manual_seed(task.seed)
    torch.zeros(1, device=task.device)  # Starting a GPU's driver counts as an import.
    run = Run(task, cpu_seconds if task.searching else time.perf_counter)
    with contextlib.suppress(Finished):
        train(run, **settings)
    return run.finish()
