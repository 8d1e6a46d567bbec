"""Runs the contenders in turns, each run in a fresh process, and prints their medians."""

import dataclasses
import importlib.util
import math
import pickle
import statistics
import sys

import numpy as np

import torchkg_data as tkd
from benchmarks.measure import duration, in_fresh_process, print_table
from benchmarks.quality.contenders import TARGETS, contenders_for
from benchmarks.quality.plot import draw
from benchmarks.quality.referee import Task, time_run

# The package that each peer's module needs, and the way to get it.
NEEDS = {
    "peers.openke": ("openke", "give --openke a built checkout"),
    "peers.pykeen": ("pykeen", "install the extra `bench`"),
    "peers.biggraph": (
        "torchbiggraph",
        "give --peers folders that hold its commit 6fccd3f and a setuptools below 81",
    ),
    "peers.kbc": ("kbc", "give --peers a checkout of facebookresearch/kbc"),
    "peers.libkge": ("kge", "give --peers folders that hold uma-pi1/kge, numba and path"),
}
# A run is not repeated if its first target takes longer than this, for a peer and for `fit`.
REPEATED_SECONDS = 60, 15


def prepare(options, graph):
    """Make the peers importable, write the table that some of them read, and return the task."""
    sys.path += [str(folder) for folder in (options.openke, *options.peers) if folder]
    folder = options.data / "kg" / graph
    scratch = options.scratch / f"quality-{folder.name}"
    scratch.mkdir(parents=True, exist_ok=True)
    # The labels are the ids, which are as short as the lines of OpenKE's files.
    np.savetxt(scratch / "train.tsv", tkd.KnowledgeGraph.load(folder).train, "%d", "\t")
    given = {name: getattr(options, name) for name in ("limit", "device", "threads")}
    return Task(folder, scratch, TARGETS[graph], openke=options.openke, **given)


def is_missing(module):
    """Say so if a peer cannot be imported."""
    package, fix = NEEDS.get(module, ("benchmarks", ""))
    if missing := importlib.util.find_spec(package) is None:
        print(f"\nThe package {package} is missing, so its runs are left out. To add them, {fix}.")
    return missing


def median_time(results, target):
    """Return the median seconds to a target, and whether misses make them only a lower bound."""
    low = statistics.median(each.reached.get(target, each.seconds) for each in results)
    high = statistics.median(each.reached.get(target, math.inf) for each in results)
    return low, high > low


def report(task, race):
    """A peer's later runs end at the first target, so its first run gives its other figures."""
    rows = []
    for contender, runs in race:
        whole = runs if contender.ends_by_itself else runs[:1]
        row = {"System": contender.title, "Runs": len(runs)}
        row["Loading"] = duration(statistics.median(each.loading for each in runs))
        for target in task.targets:
            seconds, missed = median_time(runs if target == task.targets[0] else whole, target)
            row[f"To {target}"] = "" if missed else duration(seconds)
        row["In all"] = duration(statistics.median(each.seconds for each in whole))
        row["Validation MRR"] = f"{statistics.median(each.valid_mrr for each in whole):.3f}"
        row["Test MRR"] = f"{statistics.median(each.test['mrr'] for each in whole):.3f}"
        rows.append(row)
    where = f"{task.folder.name}, {task.device}, {task.threads} threads"
    print_table(f"Time to a filtered validation MRR ({where})", rows)


def race_on(graph, options):
    task = prepare(options, graph)
    entrants = [own for own in contenders_for(graph) if own.name in options.contenders]
    missing = set(filter(is_missing, dict.fromkeys(own.module for own in entrants)))
    race, first = [(own, []) for own in entrants if own.module not in missing], task.targets[0]
    for seed in range(options.runs):
        for contender, runs in race:
            own = dataclasses.replace(task, seed=seed, limit=contender.share * task.limit)
            if (
                runs
                and runs[0].reached.get(first, math.inf)
                > REPEATED_SECONDS[contender.ends_by_itself]
            ):
                continue
            if not contender.ends_by_itself and (runs or contender.settings.get("our_loader")):
                own = dataclasses.replace(own, targets=(first,))
            module = f"benchmarks.quality.{contender.module}"
            runs.append(result := in_fresh_process(time_run, module, contender.settings, own))
            progress = f"{duration(result.seconds)}, validation MRR {result.valid_mrr:.4f}"
            print(f"{graph}, {contender.title}, run {seed + 1}: {progress}", file=sys.stderr)
            # A race takes hours, so an interrupt must not lose the runs that are done.
            (task.scratch / "results.pickle").write_bytes(pickle.dumps(race))
    report(task, race)
    return race


def race(options):
    races = {graph: race_on(graph, options) for graph in options.graphs}
    draw(options.plot or options.scratch / "race.svg", races)
