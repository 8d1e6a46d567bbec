import re

import pytest

from tests.kg.reference import random_graph, write_openke
from torchkg_data.cli import main


@pytest.mark.slow
def test_the_demo_learns_the_generated_graph(capsys):
    assert main(["demo"]) == 0
    output = capsys.readouterr()
    learnt, counted = map(float, re.search(r"MRR (\S+) against (\S+)", output.out).groups())
    assert counted < 0.05 < 0.9 < learnt
    assert output.err == ""


def test_the_demo_takes_a_folder_and_predicts(tmp_path, capsys):
    assert main(["demo", str(write_openke(tmp_path, random_graph()))]) == 0
    output = capsys.readouterr().out
    assert "30 entities" in output
    assert [line.split()[-1] for line in output.splitlines()[-4:]] == ["rank", "1", "2", "3"]


def test_a_bad_folder_is_one_line_on_stderr(tmp_path, capsys):
    (write_openke(tmp_path, random_graph()) / "train2id.txt").write_text("1\n0 1\n")
    assert main(["demo", str(tmp_path)]) == 1
    assert re.fullmatch(
        r"torchkg-data: error: .*train2id.txt, line 2: .*\n", capsys.readouterr().err
    )
