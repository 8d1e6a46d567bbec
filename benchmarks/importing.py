"""What importing the package adds to importing torch."""

import os
import subprocess
import sys

from benchmarks.measure import duration, medians, print_table

SCRIPT = """
import time, torch
start = time.perf_counter()
import torchkg_data
print(time.perf_counter() - start)
"""


def run(options):
    # With bytecode, as after an installation. The first run writes it.
    cache = {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(options.scratch / "bytecode"),
    }

    def added():
        return float(
            subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | cache)
        )

    print_table("Importing", [{"After torch": duration(medians({"ours": added}, 5)["ours"])}])
