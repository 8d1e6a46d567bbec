import pytest

from tests.contract.cases import CASES, case_in
from tests.helpers import epoch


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
