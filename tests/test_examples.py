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
