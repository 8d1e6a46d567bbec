import asyncio
import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def test_stages_nest_and_leaving_one_forgets_only_that_one(path):
    with tkd.MeasurementCollector(path) as log, log.stage(["a"], ["s"], [1]):
        with contextlib.suppress(KeyError), log.stage(["b", "c"], ["t", "u"], np.array([2.5])):
            with log.stage(["a"], ["s"], [1]):
                log.record("deep", [torch.tensor(3)], 1e-9)
            log.record("middle", [], -4)
            raise KeyError
        log.record("outer", [True], 28.272301)
    log.record("none", [], 0)
    assert path.read_text().splitlines() == [
        "a,s,b,t,c,u,a,s,deep,1,2.5,1,3,1e-09",
        "a,s,b,t,c,u,middle,1,2.5,-4",
        "a,s,outer,1,1,28.272301",
        "none,0",
    ]
    assert list(log.table()) == list(tkd.MeasurementTable.load(path))


@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False)
        | st.decimals(-999, 999, places=9).map(float),
        min_size=1,
        max_size=8,
    )
)
def test_numbers_read_back_exactly(path, numbers):
    path.unlink(missing_ok=True)
    log = tkd.MeasurementCollector(path)
    for _ in range(2):  # A structure's first row is read in Python, and the others natively.
        log.record("t", numbers[:-1], numbers[-1])
    for _, params, performance in tkd.MeasurementTable.load(path):
        assert repr([*params, performance]) == repr(numbers)


@pytest.mark.parametrize(
    "call",
    [
        lambda log: log.stage(["a", "b"], ["s"], []).__enter__(),
        lambda log: log.stage("ab", "st", []).__enter__(),
        lambda log: log.stage(["a"], ["s"], [np.inf]).__enter__(),
        *(
            lambda log, n=n: log.record(n, [], 1)
            for n in ("a,b", "a;4", "a\nb", "1e3", "nan", "", " a", "=a", 3)
        ),
        *(lambda log, v=v: log.record("new", [v], 1) for v in (np.nan, "1", None, 2**53 + 1)),
        lambda log: log.record("t", [], np.nan),
        lambda log: log.record("t", [1], 1),
    ],
)
def test_a_bad_call_writes_nothing_unless_disabled(call, path):
    log = tkd.MeasurementCollector(path)
    log.record("t", [], 1)
    with pytest.raises((ValueError, TypeError)):
        call(log)
    log.record("t", [], 2)
    assert path.read_text() == "t,1\nt,2\n"
    disabled = tkd.MeasurementCollector.disabled()
    call(disabled)
    assert len(disabled.table()) == 0


def test_processes_share_a_file_and_a_killed_one_loses_nothing(path):
    def search(number):
        log = tkd.MeasurementCollector(path)
        for trial in range(150):
            log.record(f"process {number}" + "x" * 9000, [trial], number)
        os.kill(os.getpid(), signal.SIGKILL)

    path.write_text("torn,1")
    processes = [FORK.Process(target=search, args=[number]) for number in range(4)]
    for step in ("start", "join"):
        for process in processes:
            getattr(process, step)()
    with pytest.warns(UserWarning, match="a row, torn"):
        table = tkd.MeasurementTable.load(path)
    assert sorted((t.performance, *t.params) for t in table) == [
        (n, t) for n in range(4) for t in range(150)
    ]


def test_threads_and_copies_have_their_own_stages_within_the_makers():
    log, together = tkd.MeasurementCollector(), threading.Barrier(3)

    def trial(name):
        with log.stage([name], ["s"]):
            together.wait()
            log.record("t", [], 1)
            together.wait()

    with log.stage(["outer"], ["s"]), ThreadPoolExecutor(3) as pool:
        list(pool.map(trial, "abc"))
        copy = pickle.loads(pickle.dumps(log))
    copy.record("copied", [], 1)
    expected = [("outer", "s", name, "s", "t") for name in "abc"] + [("outer", "s", "copied")]
    assert sorted(copy.table().structures) == sorted(expected)


def test_asyncio_tasks_have_their_own_stages():
    log = tkd.MeasurementCollector()

    async def trial(name):
        with log.stage([name], ["s"]):
            await asyncio.sleep(0)
            log.record("t", [], 1)

    async def search():
        with log.stage(["outer"], ["s"]):
            await asyncio.gather(trial("a"), trial("b"))

    asyncio.run(search())
    assert log.table().structures == [("outer", "s", name, "s", "t") for name in "ab"]


def test_a_later_search_cannot_change_a_structures_length(path):
    tkd.MeasurementCollector(path).record("t", [1], 2)
    with pytest.raises(ValueError, match=r"earlier ones .* have 1"):
        tkd.MeasurementCollector(path).record("t", [1, 2], 3)


def test_a_row_torn_at_any_byte_costs_only_itself(path):
    row = "é,s,t,4,28.272301".encode()
    for size in range(1, len(row) + 1):
        path.write_bytes(row + b"\n" + row[:size])
        with pytest.warns(UserWarning, match="line 2: .*keep_unterminated=True"):
            assert len(tkd.MeasurementTable.load(path)) == 1
        tkd.MeasurementCollector(path).record("next", [], 1)
        assert path.read_bytes().endswith(row[:size] + b",#torn\nnext,1\n")
        with pytest.warns(UserWarning, match="torn by a crash.*line 2"):
            assert [t.performance for t in tkd.MeasurementTable.load(path)] == [28.272301, 1]
    path.write_bytes(row[:-4])
    with pytest.warns(UserWarning, match="'é,s,t,4,28.27'"):
        tkd.MeasurementTable.load(path)
    assert tkd.MeasurementTable.load(path, keep_unterminated=True)[0].performance == 28.27
