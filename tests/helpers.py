"""Comparing batches and distributions, and running scripts."""

import functools
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping

from scipy import stats

from tests.conftest import ROOT


def plain(value):
    """Batches as nested lists and dicts, which compare with == and keep their dtypes."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if hasattr(value, "dtype"):
        return [str(value.dtype), value.tolist()]
    return value


def epoch(batches):
    return [plain(batch) for batch in batches]


def assert_follows(draws, probabilities):
    """A chi-square test of hashable draws against {value: probability}. The seeds are fixed."""
    counts = Counter(draws)
    assert set(counts) <= {value for value, p in probabilities.items() if p > 0}
    expected = {value: p * counts.total() for value, p in probabilities.items() if p > 0}
    assert min(expected.values()) >= 5, "too few draws for the test to mean anything"
    if len(expected) > 1:
        result = stats.chisquare([counts[value] for value in expected], list(expected.values()))
        assert result.pvalue > 1e-5


@functools.cache
def tokenizer(name, **options):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, **options)


TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]


def run_python(*arguments, cwd=ROOT):
    """The output of a new interpreter, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout
