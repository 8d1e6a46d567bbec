"""What importing the package adds to importing torch."""

import os
import subprocess
import sys
from functools import partial

from benchmarks.measure import duration, medians, print_table

STATEMENTS = (
    "import torchkg_data",
    "from torchkg_data import NormalSamplingDataset",
    "from torchkg_data import *",
)
SCRIPT = """
import time, torch
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def run(options):
    # With bytecode, as after an installation. The first run writes it.
    cache = {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(options.scratch / "bytecode"),
    }

    def added(statement):
        command = [sys.executable, "-c", SCRIPT.format(statement)]
        return float(subprocess.check_output(command, env=os.environ | cache))

    times = medians({statement: partial(added, statement) for statement in STATEMENTS}, 5)
    rows = [{"After torch": f"`{line}`", "Time": duration(took)} for line, took in times.items()]
    print_table("Importing", rows)
