"""The command line's options for this benchmark."""

import os
from pathlib import Path

from benchmarks.quality.contenders import TARGETS, contenders_for


def add_options(parser):
    names = list(dict.fromkeys(own.name for graph in TARGETS for own in contenders_for(graph)))
    add = parser.add_argument_group("quality").add_argument
    add("--peers", nargs="+", type=Path, default=[], help="folders that hold more peers")
    add(
        "--contenders",
        nargs="+",
        choices=names,
        default=names,
        metavar="NAME",
        help=f"any of {', '.join(names)}; by default, all",
    )
    add("--graphs", nargs="+", choices=TARGETS, default=list(TARGETS), help="by default, both")
    add("--limit", type=float, default=1200, help="the seconds after which a peer is stopped")
    add("--runs", type=int, default=3, help="runs of each fast contender, which take turns")
    add("--plot", type=Path, help="where to draw MRR against time; by default, in SCRATCH")
    add("--device", default="cpu", help="where to train, such as cuda")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="by default, all cores")
    add(
        "--search",
        choices=("openke", "pykeen", "biggraph"),
        help="repeat this peer's search instead",
    )
    add("--lines", nargs="+", type=int, help="lines of the search's table; by default, all")
