"""`make test-sharded` runs this. TorchRec is no dependency of the package or of its other tests."""

import re

import pytest

from tests.conftest import ROOT
from tests.helpers import TORCHRUN, run_python


def test_two_ranks_hold_half_each_and_resume_to_the_figures_of_one_process(data, tmp_path):
    def run(ranks, *options):
        script = (ROOT / "examples/train_sharded.py", data / "kg/FB15K237", "--epochs=4")
        return run_python(*TORCHRUN[:-1], f"--nproc-per-node={ranks}", *script, *options)

    def mrr(output):
        return float(re.search(r"MRR ([\d.]+)", output)[1])

    whole = run(2)
    assert "each rank holds 7,271 of 14,541" in whole
    assert mrr(whole) == pytest.approx(mrr(run(1)), abs=0.01)
    assert mrr(whole) > 0.26  # Counting gives 0.233.
    run(2, "--checkpoint", tmp_path, "--stop-after=100")
    resumed = run(2, "--checkpoint", tmp_path)
    assert "resuming at epoch 1, step 34" in resumed
    assert mrr(resumed) == pytest.approx(mrr(whole), abs=1e-4)
