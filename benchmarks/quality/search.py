"""Repeats the trials of a peer's search, and prints its table again with new figures.

Each search was a successive halving: many candidates got a short budget, and the best got longer
ones, with new candidates around the leaders. A row of peers/PEER.csv is one trial:

    budget   the CPU seconds allowed, on one thread, with child processes and with loading
    target   if given, the trial stops once it reaches this MRR on the whole validation set
    seconds  the CPU seconds that it took to reach the target; empty if it did not
    mrr      the MRR at the end: on the validation set if it reached the target, else on a sample

The other columns are the settings, and an empty cell leaves the default. To try other settings,
add a row, and run `python -m benchmarks quality --search PEER --lines LINE`.
No trial sees the test set.

The recorded trials shared their cores with other work, and each ran once, so figures that are close
do not rank their settings. PyTorch-BigGraph's importer takes the same time for all settings, so
most of its trials reused one import, and were charged the 4.4 seconds that it took.
"""

import ast
import csv
import dataclasses
import sys
from pathlib import Path

from benchmarks.measure import in_fresh_process
from benchmarks.quality.race import is_missing, prepare
from benchmarks.quality.referee import time_run

TABLES = Path(__file__).with_name("peers")
OUTCOME = ("budget", "target", "seconds", "mrr")


def read_trials(peer):
    with open(TABLES / f"{peer}.csv", newline="") as file:
        return list(csv.DictReader(file))


def settings_of(trial):
    def value(text):
        try:
            return ast.literal_eval(text)
        except ValueError:
            return text

    return {name: value(text) for name, text in trial.items() if text and name not in OUTCOME}


def repeat(peer, trial, task):
    targets = (float(trial["target"]),) if trial["target"] else ()
    task = dataclasses.replace(task, targets=targets, limit=float(trial["budget"]))
    task = dataclasses.replace(task, threads=1, searching=True)
    module = f"benchmarks.quality.peers.{peer}"
    result = in_fresh_process(time_run, module, settings_of(trial), task)
    seconds = f"{result.seconds:.1f}" if result.reached else ""
    return trial | {"seconds": seconds, "mrr": f"{result.valid_mrr:.3f}"}


def search(options):
    peer, task = options.search, prepare(options, "FB15K237")
    trials = dict(enumerate(read_trials(peer), start=2))
    if unknown := set(options.lines or ()) - set(trials):
        sys.exit(f"Line {min(unknown)} of {peer}.csv has no trial. Give lines 2 to {max(trials)}.")
    if is_missing(f"peers.{peer}"):
        sys.exit(1)
    table = csv.DictWriter(sys.stdout, list(trials[2]), lineterminator="\n")
    table.writeheader()
    for line in options.lines or trials:
        table.writerow(repeat(peer, trials[line], task))
        sys.stdout.flush()
