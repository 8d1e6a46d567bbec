"""Loading a million rows of the real measurement log, beside merely splitting its lines."""

import itertools

import torchkg_data as tkd
from benchmarks.measure import duration, medians, print_table, ratio, seconds


def split_lines(path):
    with open(path) as file:
        for line in file:
            line.split(",")


def run(options):
    [real] = (options.data / "measurements").iterdir()
    path = options.scratch / "million.log"
    with open(path, "w") as file:
        file.writelines(itertools.islice(itertools.cycle(real.read_text().splitlines(True)), 10**6))
    works = {
        "Loading": lambda: tkd.MeasurementTable.load(path, progress=False),
        "Splitting at commas": lambda: split_lines(path),
    }
    times = medians({name: seconds(work) for name, work in works.items()}, 3)
    row = {name: duration(took) for name, took in times.items()}
    print_table("A million rows", [row | {"Cost": ratio(*times.values())}])
    path.unlink()
