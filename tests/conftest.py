import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import torchkg_data as tkd

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def fb15k237(data):
    return tkd.KnowledgeGraph.load(data / "kg/FB15K237")


@pytest.fixture(scope="session")
def wn18rr(data):
    return tkd.KnowledgeGraph.load(data / "kg/WN18RR")
