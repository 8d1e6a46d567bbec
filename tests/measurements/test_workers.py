"""Trials that other processes record do not go missing in silence."""

import multiprocessing
import os
import pickle
import warnings

import pytest

import torchkg_data as tkd
from tests.helpers import run_python
from torchkg_data.compat.alphasparse import MachineLearningDataSetCollector

pytestmark = [
    pytest.mark.filterwarnings("error::torchkg_data.DataWarning"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here"),
]


def in_a_worker(call, *arguments):
    with multiprocessing.get_context("fork").Pool(1, warnings.simplefilter, ["error"]) as pool:
        pool.apply(call, arguments)


def test_a_worker_may_not_record_trials_that_would_be_lost():
    ours, theirs = tkd.MeasurementCollector(), MachineLearningDataSetCollector("")
    with pytest.raises(tkd.DataError, match=r"will not see the trials.*path="):
        in_a_worker(ours.record, "T", [], 1)
    with pytest.raises(tkd.DataError, match=r"will not see the trials.*file_name="):
        in_a_worker(theirs.insert_template_node_and_param_to_cur_item_and_add_to_dataset, "T", [1])
    with pytest.raises(tkd.DataError, match="append_item_to_file"):
        in_a_worker(theirs.add_item_to_dataset, [], [], [], [], [1], "T")
    in_a_worker(tkd.MeasurementCollector.disabled().record, "T", [], 1)
    pickle.loads(pickle.dumps(ours)).record("T", [], 1)


def test_a_table_that_lacks_the_workers_trials_says_so(tmp_path):
    (tmp_path / "log").write_text("T,0\nT,")
    log = tkd.MeasurementCollector(tmp_path / "log")
    log.record("T", [], 1)
    assert len(log.table()) == 1
    in_a_worker(log.record, "T", [], 2)
    with pytest.warns(tkd.DataWarning, match=r"MeasurementTable\.load.*own=True"):
        assert len(log.table()) == 1
    assert len(log.table(own=True)) == 1
    with pytest.warns(tkd.DataWarning, match="torn"):
        assert [t.performance for t in tkd.MeasurementTable.load(log.path)] == [0, 1, 2]


@pytest.mark.slow
def test_a_spawned_worker_is_refused_by_a_collector_at_the_top_of_a_script(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing
import torchkg_data as tkd
log = tkd.MeasurementCollector()
def work():
    try:
        log.record("T", [], 1)
    except tkd.DataError:
        return "refused"
    return "recorded"
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(work(), pool.apply(work))
""")
    assert run_python(tmp_path / "script.py") == "recorded refused\n"
