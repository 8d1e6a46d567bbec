import pytest

from tests.contract.cases import CASES, case_in
from tests.helpers import epoch

# Workers count passes by code that all datasets share, and they are slow to start. So the tests
# of that counting take only one dataset for each way of planning an epoch.
COUNTED = ("own", "normal", "subgraph-past", "tfrecord-gzip", "pair-groups-budget", "mixture")


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not item.get_closest_marker("counting") or item.callspec.params["case"] in COUNTED
    ]


@pytest.fixture(scope="package", params=CASES)
def case(request, tmp_path_factory):
    return case_in(tmp_path_factory.mktemp("contract"), request.param)


@pytest.fixture
def elastic(case):
    if not case.elastic:
        pytest.skip("whole batches are dealt to the ranks")


@pytest.fixture(scope="package")
def epochs(case):
    """The first epochs of the default dataset, read with no loader."""
    dataset = case.make()
    return [epoch(dataset) for _ in range(5)]
