import re

import pytest

from tests.conftest import ROOT
from tests.helpers import TORCHRUN, run_python


@pytest.mark.parametrize("name", ["pytorch", "torchrun", "lightning"])
def test_the_training_examples_lower_their_loss(name, data, tmp_path):
    launcher = TORCHRUN if name == "torchrun" else []
    script = ROOT / "examples" / f"train_{name}.py"
    output = run_python(*launcher, script, data / "kg/WN18RR", cwd=tmp_path)
    first, _, last = map(float, re.findall(r"epoch \d: loss ([\d.]+)", output))
    assert last < 0.75 * first


def test_the_tuner_logs_every_trial_and_fits_a_model(data, tmp_path):
    output = run_python(ROOT / "examples/tune_sampler.py", data / "kg/WN18RR", tmp_path / "log")
    first, last = map(float, re.findall(r"loss ([\d.]+)", output))
    assert last < first
    assert len((tmp_path / "log").read_text().splitlines()) == 24
