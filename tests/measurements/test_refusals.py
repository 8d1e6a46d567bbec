"""What would lose or spoil a trial is refused, and the advice gives the right rows."""

import contextvars
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import torchkg_data as tkd
from torchkg_data.compat.alphasparse import MachineLearningDataSetItem

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")
FORMULAS = ["+SUM(A1:A9)", "-A1", "=A1", "@A1", "\uff1dA1"]


@pytest.mark.parametrize("name", FORMULAS)
def test_no_formula_is_written(name, tmp_path):
    log = tkd.MeasurementCollector(tmp_path / "log")
    for write in (
        lambda: log.record(name, [], 1),
        log.stage([name], ["s"]).__enter__,
        log.stage(["n"], [name]).__enter__,
        lambda: MachineLearningDataSetItem([], [], [], [], [1], name),
        lambda: MachineLearningDataSetItem([name], ["s"], [], [], [1]),
    ):
        with pytest.raises(ValueError, match="formula"):
            write()
    with log.stage([f"_{name}"], ["-"], [-1]):
        log.record("a+b", [-2.5], -3)
    assert (tmp_path / "log").read_text("utf-8") == f"_{name},-,a+b,-1,-2.5,-3\n"


@pytest.mark.parametrize("name", FORMULAS)
def test_a_log_that_holds_a_formula_is_still_of_use(name, tmp_path):
    (tmp_path / "log").write_text(f"{name},-1,-2\n", "utf-8")
    tkd.MeasurementCollector(tmp_path / "log").record("t", [], 3)
    table = pickle.loads(pickle.dumps(tkd.MeasurementTable.load(tmp_path / "log")))
    assert list(tkd.MeasurementTable.from_trials(table)) == [((name,), (-1,), -2), (("t",), (), 3)]
    assert table.encode([name], [-4]).tolist() == [0, -4]
    assert tkd.MeasurementCollator(table)([([name], [5])])["structure"].tolist() == [0]


def test_a_trial_that_may_belong_in_another_threads_stage_is_refused():
    log = tkd.MeasurementCollector()

    def apart():
        with log.stage([], []):
            log.record("t", [], 1)

    def search():
        with log.stage(["n"], ["s"]), ThreadPoolExecutor(1) as inner:
            with pytest.raises(tkd.DataError, match=r"copy_context.*log\.stage\(\[\], \[\]\)"):
                inner.submit(log.record, "t", [], 1).result()
            inner.submit(contextvars.copy_context().run, log.record, "t", [], 1).result()
            inner.submit(apart).result()

    with ThreadPoolExecutor(1) as outer:
        outer.submit(search).result()
    assert [trial.structure for trial in log.table()] == [("n", "s", "t"), ("t",)]


def test_logs_in_subfolders_are_not_left_out_unasked(tmp_path):
    def write(name, content):
        (path := tmp_path / "run[1]" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def performances(paths):
        return sorted(trial.performance for trial in tkd.MeasurementTable.load(paths))

    write("log", b"t,1\n")
    write("README.md", b"Notes\n")
    write("plots/a.png", b"\x89PNG\r\n\x1a\n\0\0")
    write("plots/notes.txt", b"Some notes\n")
    assert performances(tmp_path / "run[1]") == [1]
    for path in (tmp_path / "run[1]/plots").iterdir():
        path.unlink()
    write("day/2/log", b"t,2\n")
    with pytest.raises(tkd.DataError, match=r"logs in subfolders, such as .*2.log") as caught:
        performances(tmp_path / "run[1]")
    assert [performances(**advice.arguments) for advice in caught.value.advice] == [[1, 2], [1]]


def test_a_number_is_not_turned_into_infinity():
    table = tkd.MeasurementTable.from_trials([(["t"], [65536], 1e39)])
    for dtype, number in ((torch.float16, "65536"), (torch.float32, r"1e\+39")):
        with pytest.raises(tkd.DataError, match=f"^{number}.* too large.*dtype=torch.float64"):
            tkd.MeasurementCollator(table, dtype=dtype)(table)
    assert tkd.MeasurementCollator(table, dtype=torch.float64)(table)["performance"] == 1e39


def test_batches_stay_on_the_cpu_under_another_default_device():
    table = tkd.MeasurementTable.from_trials([(["t"], [1], 2)])
    with torch.device("meta"):
        tensors = [*tkd.MeasurementCollator(table)(table).values(), *table.select(0)[0]]
    assert {tensor.device.type for tensor in tensors} == {"cpu"}


@pytest.mark.parametrize("sound", [1, 3])
def test_a_damaged_first_row_does_not_displace_the_sound_ones(sound, tmp_path):
    (tmp_path / "log").write_text("t,4,\n" + "t,4,9\n" * sound)
    refusal = f"line 1: the row has 1 numbers, but {sound} later"
    with pytest.warns(tkd.DataWarning), pytest.raises(tkd.DataError, match=refusal):
        tkd.MeasurementTable.load(tmp_path / "log", on_error="skip")
    (tmp_path / "log").write_text("t,4,9\n" * sound + "t,4,\n")
    with pytest.warns(tkd.DataWarning, match="left out a row"):
        table = tkd.MeasurementTable.load(tmp_path / "log", on_error="skip")
    assert list(table) == [(("t",), (4,), 9)] * sound
