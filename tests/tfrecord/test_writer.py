import ctypes
import errno
import gzip
import itertools
import os
import random
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import run_python
from tests.tfrecord.reference import VALUES, example, framed, ids_of, parsed, records_of
from torchkg_data._runtime import _thread_pool


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.tfrecord"


@given(st.data(), st.sampled_from(list(VALUES)))
def test_protobuf_reads_what_is_written(path, data, dtype):
    cells = st.lists(VALUES[dtype], max_size=5)
    rows = data.draw(st.lists(st.tuples(cells, st.lists(cells, max_size=3)), max_size=4))
    with tkd.TFRecordWriter(path) as writer:
        for cell, steps in rows:
            writer.write({"é": cell}, sequences={"steps": steps})
        writer.write_batch({"é": [cell for cell, _ in rows]})
    expected = [{"é": cell, "steps": steps} for cell, steps in rows] + [{"é": c} for c, _ in rows]
    assert list(map(parsed, records_of(path))) == expected


@pytest.mark.parametrize("least", [0, -(2**63)])
@pytest.mark.parametrize("end", [2**7, 2**21, 2**63])
def test_integers_of_every_width_have_protobufs_bytes(least, end, path):
    values = [sign * 2**bits + step for bits in range(63) for step in (-1, 0) for sign in (1, -1)]
    values = [value for value in values if least <= value < end]
    with tkd.TFRecordWriter(path) as writer:
        writer.write({"x": values})
    assert path.read_bytes() == framed(example(x=values))


@pytest.mark.slow
@pytest.mark.parametrize("cpu", _thread_pool.supported_cpu_paths())
def test_any_length_of_key_and_list_has_protobufs_bytes(cpu, path, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", cpu)
    chance, expected = random.Random(0), []
    with tkd.TFRecordWriter(path) as writer:
        for bits, key in itertools.product((7, 8, 21, 28, 29), (1, 27, 28, 29, 60, 61, 130)):
            rows = [
                [chance.getrandbits(chance.randint(0, bits)) for _ in range(length)]
                for length in range(1, 135)
            ]
            writer.write_batch({"k" * key: rows})
            expected += [example(**{"k" * key: row}) for row in rows]
    assert records_of(path) == expected


@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("threads", [True, False])
def test_megabytes_of_records_keep_their_order(name, threads, tmp_path, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    if not threads:
        monkeypatch.setattr("threading.Thread.start", refuse)
    records = [bytes([n]) * 50_000 for n in range(250)]
    with tkd.TFRecordWriter(tmp_path / name) as writer:
        for record in records:
            writer.write_raw(record)
    assert records_of(tmp_path / name) == records


@pytest.mark.parametrize(
    "column",
    [
        np.frombuffer(b"\0" + np.arange(18).tobytes(), np.int64, offset=1).reshape(2, 9),
        np.arange(18).reshape(2, 9).view(np.dtype(">i8").newbyteorder()),
        np.ctypeslib.as_array((ctypes.c_float * 2)(1, 2)).reshape(2, 1),
    ],
    ids=["unaligned", "little-endian by name", "ctypes"],
)
def test_an_unusual_array_is_written(column, path):
    with tkd.TFRecordWriter(path) as writer:
        writer.write_batch({"x": column})
    assert records_of(path) == [example(x=row) for row in column.tolist()]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, [3]),
        (True, [1]),
        (np.float64(0.5), [0.5]),
        ("é", ["é".encode()]),
        (bytearray(b"a\0"), [b"a\0"]),
        ((b"a", "b"), [b"a", b"b"]),
        ([[1, 2], [3, 4]], [1, 2, 3, 4]),
        (np.arange(4, dtype=">u2").reshape(2, 2).T, [0, 2, 1, 3]),
        (np.array(["a", "bc"]), [b"a", b"bc"]),
        (torch.ones(2, dtype=torch.bfloat16, requires_grad=True), [1.0, 1.0]),
        ([torch.tensor(1), torch.tensor(2)], [1, 2]),
        (None, []),
    ],
)
def test_each_kind_of_value_is_written_as_protobuf_writes_it(value, expected, path):
    with tkd.TFRecordWriter(path) as writer:
        writer.write({"x": value})
        writer.write_batch({"x": [value, value]})
    assert records_of(path) == [example(x=expected)] * 3


BATCH = tkd.Ragged(torch.tensor([7, 8]), torch.tensor([0, 2]))


@pytest.mark.parametrize(
    ("value", "error", "cause"),
    [
        (2**63, tkd.DataError, "beyond 64 signed bits"),
        ([-(2**63) - 1], tkd.DataError, "beyond 64 signed bits"),
        (np.array([2**63], "u8"), tkd.DataError, "beyond 64 signed bits"),
        ([1, "a"], tkd.DataError, "mixes string and int64"),
        ([1, 2.5], tkd.DataError, "mixes float32 and int64"),
        ([1, None], tkd.DataError, "holds None"),
        ([[1], [2, 3]], tkd.DataError, "different lengths"),
        (1e39, tkd.DataError, "too large for float32"),
        ("\ud800", tkd.DataError, "not Unicode"),
        ({"a": 1}, TypeError, "holds dict"),
        (1j, TypeError, "holds complex"),
        (BATCH, TypeError, "whole batch"),
        ([BATCH], TypeError, "whole batch"),
        (pd.DataFrame({"a": [2**40 + 1], "b": [0.5]}), TypeError, "is a table"),
        (pa.table({"a": [1]}), TypeError, "is a table"),
        (pd.Series(pd.period_range("2020-01", periods=2, freq="M")), TypeError, "period"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_value_names_its_feature_and_loses_nothing_else(value, error, cause, path):
    with tkd.TFRecordWriter(path) as writer:
        writer.write({"x": 1})
        with pytest.raises(error, match=f"feature 'bad'.*{cause}"):
            writer.write({"x": 2, "bad": value})
        writer.write({"x": 3})
    assert records_of(path) == [example(x=[1]), example(x=[3])]


@pytest.mark.parametrize(
    ("column", "error"),
    [
        ([1], tkd.DataError),
        (5, TypeError),
        ("ab", TypeError),
        (tkd.Ragged(torch.ones(3), torch.tensor([0, 4, 3])), tkd.DataError),
        (tkd.Ragged(torch.ones(3), torch.tensor([0, 1, 9])), tkd.DataError),
    ],
)
def test_a_column_that_does_not_fit_is_named(column, error, path):
    with tkd.TFRecordWriter(path) as writer, pytest.raises(error, match="'b'"):
        writer.write_batch({"a": [1, 2], "b": column})


@pytest.mark.parametrize(
    ("name", "options", "unpack"),
    [
        ("a.gz", {}, gzip.decompress),
        ("a.zlib", {}, zlib.decompress),
        ("a", {"compression": "GZIP"}, gzip.decompress),
        ("a.gz", {"compression": None}, bytes),
    ],
)
def test_the_suffix_or_the_option_chooses_the_compression(name, options, unpack, tmp_path):
    with tkd.TFRecordWriter(tmp_path / name, **options) as writer:
        writer.write_raw(b"one", b"")
    assert unpack((tmp_path / name).read_bytes()) == framed(b"one", b"")


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**40 + 1, None]),
        pd.Series([2**40 + 1, None], dtype="Int64"),
        pd.Series([2**40 + 1, None], dtype="Int64").astype("category"),
        pd.Series([2**40 + 1, None], dtype=object).astype("category"),
        pd.Series([2**40 + 1, None], dtype=object).astype("Sparse[object]"),
        pa.chunked_array([[2**40 + 1], [None]]),
        pa.RunEndEncodedArray.from_arrays([1, 2], [2**40 + 1, None]),
        pa.DictionaryArray.from_arrays([0, 1], [2**40 + 1, None]),
        np.ma.array([2**40 + 1, 2], mask=[0, 1]),
    ],
)
def test_a_missing_value_in_a_column_is_an_empty_feature(column, path):
    with tkd.TFRecordWriter(path) as writer:
        writer.write_batch({"x": column})
    assert records_of(path) == [example(x=[2**40 + 1]), example(x=[])]


@pytest.mark.parametrize(
    "make",
    [
        pa.array,
        lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
        lambda rows: pa.array(rows, pa.list_(pa.int64(), 2)),
        lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.large_list(pa.int64()))),
    ],
)
def test_a_missing_value_within_a_row_is_refused(make, path):
    with tkd.TFRecordWriter(path) as writer:
        writer.write_batch({"x": make([[2**40 + 1, 2], [3, 4]])})
        with pytest.raises(tkd.DataError, match=r"'x' .* holds None"):
            writer.write_batch({"x": make([[2**40 + 1, 2], [3, None]])})
    assert records_of(path) == [example(x=[2**40 + 1, 2]), example(x=[3, 4])]


def test_the_steps_of_several_records_are_not_merged(path):
    steps = tkd.FeatureList(torch.arange(3), torch.tensor([0, 1, 3]))
    with tkd.TFRecordWriter(path) as writer:
        with pytest.raises(TypeError, match=r"'x'.*write_batch"):
            writer.write({}, sequences={"x": steps})
        with pytest.raises(TypeError, match="'x' have steps of their own"):
            writer.write_batch({"x": tkd.Ragged(steps, torch.tensor([0, 2]))})


@pytest.mark.parametrize(
    "several",
    [[b"a", b"b"], np.array([b"a", b"b"], object), np.array([b"a", b"b"]), np.ones((2, 2), "u1")],
)
def test_a_raw_record_must_be_bytes(several, path):
    with tkd.TFRecordWriter(path) as writer:
        with pytest.raises(TypeError, match=r"write_raw\(\*records\)"):
            writer.write_raw(several)
        writer.write_raw(bytearray(b"a"), memoryview(b"b"), np.array([99], "u1"))
    assert records_of(path) == [b"a", b"b", b"c"]


def test_a_url_can_be_written(tmp_path):
    url = f"memory://{tmp_path.name}/out.gz"
    with tkd.TFRecordWriter(url) as writer:
        writer.write_batch({"id": range(70)})
    assert ids_of(tkd.TFRecordDataset(url, batch_size=9)) == list(range(70))


def test_the_file_appears_only_on_a_clean_close(path):
    def fail_midway():
        with tkd.TFRecordWriter(path) as writer:
            writer.write_raw(b"new")
            raise KeyboardInterrupt

    writer = tkd.TFRecordWriter(path)
    writer.write_raw(b"old")
    assert not path.exists()
    writer.close()
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.write_raw(b"late")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert (records_of(path), os.listdir(path.parent)) == ([b"old"], [path.name])


def test_a_writer_that_is_dropped_says_where_its_records_are(path):
    with pytest.warns(UserWarning, match=r"never closed.*\.tmp"):
        tkd.TFRecordWriter(path).write_raw(b"one")
    assert [records_of(draft) for draft in path.parent.iterdir()] == [[b"one"]]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_neither_a_childs_exit_nor_a_late_close_writes_a_record_twice(path):
    script = f"""
import atexit, os, sys
atexit.register(lambda: os.getpid() == parent and writer.close())
import torchkg_data as tkd
parent, writer = os.getpid(), tkd.TFRecordWriter({str(path)!r})
writer.write_raw(bytes(3_000_001))
writer.write_raw(b"last")
if not os.fork():
    sys.exit()
os.wait()
"""
    run_python("-c", script)
    assert list(map(len, records_of(path))) == [3_000_001, 4]


def test_a_disk_error_that_is_reported_only_once_is_not_lost(path, monkeypatch):
    errors = [OSError(errno.EIO, "Input/output error")]

    def fsync(_):
        if errors:
            raise errors.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="Input/output"), tkd.TFRecordWriter(path) as writer:
        writer.write_raw(bytes(5 << 20))
    assert not os.listdir(path.parent)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_can_neither_write_nor_discard_its_parents_file(path):
    script = f"""
import os, sys
import torchkg_data as tkd
with tkd.TFRecordWriter({str(path)!r}) as writer:
    writer.write_raw(bytes(3_000_001))
    if not os.fork():
        try:
            writer.write_raw(b"child")
        except RuntimeError as error:
            print(error)
        sys.exit()
    os.wait()
"""
    assert "its own file" in run_python("-c", script)
    assert list(map(len, records_of(path))) == [3_000_001]


@pytest.mark.slow
def test_megabytes_can_be_written_as_python_exits(path):
    script = f"""
import atexit
import torchkg_data as tkd
writer = tkd.TFRecordWriter({str(path)!r})
atexit.register(lambda: (writer.write_raw(bytes(5_000_000)), writer.close()))
"""
    run_python("-c", script)
    assert list(map(len, records_of(path))) == [5_000_000]


@pytest.mark.parametrize("number", [20000001.0, -(2.0**24) - 1, 1700000001.0, 1e18])
def test_a_whole_number_that_float32_would_change_is_refused(number, tmp_path):
    row = [float("nan"), 0.5, number]
    with tkd.TFRecordWriter(tmp_path / "file") as writer:
        for value in (
            number,
            np.float64(number),
            row,
            np.array(row),
            torch.from_numpy(np.array(row)),
        ):
            with pytest.raises(tkd.DataError, match=f"'x' .* {int(number)}, .*int64"):
                writer.write({"x": value})
            with pytest.raises(tkd.DataError, match="int64"):
                writer.write_batch({"x": [value, value]})
        others = [0.1, 20000001.5, 20000002.0, 6.02e23, float("inf")]
        writer.write({"x": np.int64(number), "y": np.float32(number), "z": others})
    rounded = np.float32([number, *others]).tolist()
    expected = {"x": [int(number)], "y": rounded[:1], "z": rounded[1:]}
    assert list(map(parsed, records_of(tmp_path / "file"))) == [expected]
