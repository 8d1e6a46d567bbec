"""Runs the benchmarks, each in a process of its own, and prints their tables as Markdown."""

import argparse
from pathlib import Path

from benchmarks.measure import in_fresh_process, run_named
from benchmarks.quality.options import add_options

NAMES = (
    "sampler",
    "building",
    "cold_file",
    "negatives",
    "ranking",
    "subgraphs",
    "forecasting",
    "encoders",
    "files_and_mixtures",
    "quality",
    "steps",
    "workers",
    "records",
    "release",
    "text",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default, all")
    parser.add_argument("--openke", type=Path, help="a checkout of OpenKE, with Base.so built")
    parser.add_argument("--pyg", type=Path, help="a Python that has PyG and pyg-lib")
    parser.add_argument("--release", type=Path, help="a built checkout of an earlier release")
    parser.add_argument("--only", default="", help="time only the works of release that say this")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real data")
    parser.add_argument("--scratch", type=Path, default=Path("build/benchmarks"))
    parser.add_argument("--rounds", type=int, default=9, help="timings to take the median of")
    add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    if options.openke and not (options.openke / "openke/release/Base.so").exists():
        parser.error(f"{options.openke} has no openke/release/Base.so")
    options.scratch.mkdir(parents=True, exist_ok=True)
    for name in options.names or NAMES:
        in_fresh_process(run_named, name, options)


if __name__ == "__main__":
    main()
