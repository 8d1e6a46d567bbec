import pytest

import torchkg_data as tkd
from tests.embeddings.graphs import QUICK, clinic
from torchkg_data._runtime._thread_pool import supported_cpu_paths


@pytest.fixture(params=supported_cpu_paths())
def cpu_path(request, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", request.param)


@pytest.fixture(scope="session")
def model():
    """A model of a typed graph. No test may change it."""
    return tkd.fit(clinic().split(valid=0.1, test=0.1), **QUICK)
