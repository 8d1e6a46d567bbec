"""Datasets that share their files, and records that come from no file."""

import gzip
import os
import signal
import subprocess
import sys

import pytest

import torchkg_data as tkd
from tests.tfrecord.reference import example, framed, ids_of, numbered, records_of, rows_of, saved
from torchkg_data import DataError, DataWarning, FixedLenFeature

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")
IDS = {"id": FixedLenFeature([1], "int64")}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_parts_have_every_record_once(pack, shuffle, tmp_path):
    paths = [saved(tmp_path / str(n), pack(framed(*numbered(50, 50 * n)))) for n in range(4)]
    dataset = tkd.TFRecordDataset(paths, IDS, 7, shuffle=shuffle)
    train, valid = dataset.split(0.1)
    rest, test = train.split(5, seed=1)
    assert [part.num_records for part in (rest, valid, test)] == [175, 20, 5]
    assert (
        sorted(ids_of(rest) + ids_of(valid) + ids_of(test))
        == [*range(200)]
        == sorted(ids_of(dataset))
    )
    assert rest.num_skipped == 0
    same, other = dataset.split(0.1)[1], dataset.split(0.1, seed=1)[1]
    assert sorted(ids_of(same)) == sorted(ids_of(valid)) != sorted(ids_of(other))
    with pytest.raises(ValueError, match="data"):
        other.load_state_dict(valid.state_dict())


@pytest.mark.parametrize("key", [lambda n: [n], lambda n: [n / 2], lambda n: [b"q", b"%d" % n]])
def test_a_querys_records_stay_together(key, tmp_path):
    path = saved(tmp_path / "f", framed(*(example(id=[i], q=key(i % 50)) for i in range(5000))))
    train, valid = tkd.TFRecordDataset(path, IDS, 999).split(0.2, by="q")
    queries = [{id % 50 for id in ids_of(part)} for part in (train, valid)]
    assert (len(queries[0]), len(queries[1]), valid.num_records) == (40, 10, 1000)


def test_a_split_that_cannot_be_made_is_refused(tmp_path):
    path = saved(tmp_path / "f", framed(example(id=[0], q=[1], one=[1]), example(id=[1], one=[1])))
    dataset = tkd.TFRecordDataset(path, IDS, 9)
    for by, message in {"q": "record 1 .*'q' has no value", "one": "1 group", "x": "'x'"}.items():
        with pytest.raises(ValueError, match=message):
            dataset.split(0.5, by)


def test_a_part_names_a_bad_record_by_its_place_in_the_file(tmp_path):
    path = saved(tmp_path / "f", framed(*numbered(30), example(id=[1.0]), *numbered(9, 30)))
    with pytest.raises(DataError, match="record 30 at"):
        [list(part) for part in tkd.TFRecordDataset(path, IDS, 4).split(0.5)]
    with pytest.warns(DataWarning, match="left out"):
        parts = tkd.TFRecordDataset(path, IDS, 4, on_error="skip").split(0.5)
    assert sorted(ids_of(parts[0]) + ids_of(parts[1])) == list(range(39))
    assert parts[0].num_skipped == 1


@pytest.mark.parametrize("name", ["tfx_penguin.tfrecord.gz", "tfx_sequence.tfrecord.gz"])
def test_parse_example_gives_the_datasets_batch(name, data):
    dataset = tkd.TFRecordDataset(path := data / "tfrecord" / name, batch_size=10**6)
    records = map(bytearray, records_of(path))
    batch = tkd.parse_example(records, dataset.schema, sequence_schema=dataset.sequence_schema)
    assert rows_of([batch]) == rows_of(dataset)


@pytest.mark.parametrize("bad", [example(id=[1, 2]), example(id=[b"a"]), example(), b"\x0a\x7f"])
def test_parse_example_gives_the_datasets_errors(bad, tmp_path):
    records = [*numbered(2), bad]
    with pytest.raises(DataError, match="record 2 at") as of_file:
        list(tkd.TFRecordDataset(saved(tmp_path / "f", framed(*records)), IDS, 3))
    with pytest.raises(DataError, match="record 2: ") as of_list:
        tkd.parse_example(records, IDS)
    cause = str(of_list.value).removeprefix("record 2").partition(". To read lists")[0]
    assert cause in str(of_file.value)


def test_parse_example_takes_only_a_list_of_bytes():
    assert tkd.parse_example([], IDS)["id"].shape == (0, 1)
    for records, message in ((b"ab", "in a list"), ([b"", "ab"], "record 1 must be bytes")):
        with pytest.raises(TypeError, match=message):
            tkd.parse_example(records, IDS)


CUT_DURING_A_PASS = """
import faulthandler, mmap, os, sys
import torchkg_data as tkd
from torchkg_data.tfrecord.reading.fetching import MemoryMapFetcher

MemoryMapFetcher._check = lambda self: None  # The cut falls between a check and a read.
content = open(path := sys.argv[1], "rb").read()
for workers in (0, 1, 0):
    with open(path, "wb") as file:
        file.write(content)
    dataset = tkd.TFRecordDataset(path, batch_size=256, shuffle=True)
    batches = iter(dataset.loader(num_workers=workers))
    next(batches)
    os.truncate(path, 5000)
    try:
        list(batches)
    except tkd.DataError as error:
        print("refused" * ("has changed" in str(error)), flush=True)
    faulthandler.enable()

with open(path, "r+b") as file:
    mapped = mmap.mmap(file.fileno(), 0)
os.truncate(path, 0)
mapped[0]
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows does not let a mapped file shrink")
def test_a_file_that_is_cut_while_mapped_raises_but_other_bus_errors_still_kill(tmp_path):
    command = [
        sys.executable,
        "-c",
        CUT_DURING_A_PASS,
        saved(tmp_path / "f", framed(*numbered(9000))),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert (result.stdout.split(), result.returncode) == (["refused"] * 3, -signal.SIGBUS)
