"""Timing on a noisy machine, memory, and tables."""

import importlib
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def medians(contenders, rounds):
    """Each contender returns a time. They take turns, and the first turn only warms them up."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            # Lets the threads of the one before stop spinning.
            time.sleep(0.02)
            times[name].append(contender())
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def seconds(work):
    """A contender that times one call."""

    def contender():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return contender


def per_batch(make_batches, *, pause=0.0):
    """A contender that times whole passes, and not their pauses.

    It goes on for 200 ms at least, since it starts with a cache full of the last contender's data.
    """

    def contender():
        count, paused, start = 0, 0.0, time.perf_counter()
        while time.perf_counter() - start < 0.2:
            for _ in make_batches():
                count += 1
                if pause:
                    before = time.perf_counter()
                    time.sleep(pause)
                    paused += time.perf_counter() - before
        return (time.perf_counter() - start - paused) / count

    return contender


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_named(name, options):
    importlib.import_module(f"benchmarks.{name}").run(options)


def memory(field="VmHWM", file="status"):
    """A figure in bytes from Linux's account of this process; by default, its peak."""
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field + ":"))


def duration(value):
    if value is None:
        return "not run"
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def ratio(theirs, ours):
    return "not run" if theirs is None else f"{theirs / ours:.1f}x"


def megabytes(value):
    return "not run" if value is None else f"{value / 1e6:,.0f} MB"


def print_table(title, rows):
    """`rows` are dicts with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n{title}\n")
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), flush=True)
