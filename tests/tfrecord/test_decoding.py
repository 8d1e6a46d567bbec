import gzip
import json
import random

import numpy as np
import pytest
import torch
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.tfrecord.reference import (
    LISTS,
    VALUES,
    Example,
    example,
    framed,
    numbered,
    parsed,
    records_of,
    rows_of,
    saved,
    values_of,
)
from torchkg_data import FixedLenFeature, VarLenFeature
from torchkg_data._runtime import _thread_pool
from torchkg_data.tfrecord._framing import Window
from torchkg_data.tfrecord.reading._decoder import Decoder
from torchkg_data.tfrecord.reading.faults import Fault, RecordFaults

ODD_ON_PURPOSE = pytest.mark.filterwarnings("ignore::torchkg_data.DataWarning")


@pytest.fixture
def read(tmp_path):
    def read(records, schema=None, **options):
        path = saved(tmp_path / "file", framed(*records))
        return next(iter(tkd.TFRecordDataset(path, schema, 1000, **options)))

    return read


@pytest.mark.parametrize("mode", ["fixed", "var"])
@ODD_ON_PURPOSE
def test_unusual_examples_read_as_protobuf_reads_them(mode, data, read):
    defaults = {"int64": 77, "float32": 77.0, "string": b"77"}
    spelt = {"int64": int, "float32": str, "string": bytes.hex}
    for case in json.loads((data / "tfrecord/example_cases.json").read_text()):
        dtype, protobuf = case["dtype"], case["protobuf"]
        feature = VarLenFeature(dtype)
        if mode == "fixed":
            feature = FixedLenFeature([case["length"]], dtype, defaults[dtype])
        try:
            values = read([bytes.fromhex(case["hex"])], {"x": feature})["x"].tolist()[0]
            ours = "default" if defaults[dtype] in values else list(map(spelt[dtype], values))
        except tkd.DataError:
            ours = "error"
        if mode == "fixed" and protobuf != "error" and len(protobuf) != case["length"]:
            # protobuf knows no shapes: an empty reading is a default or an error, by its kind.
            no_values = not protobuf and "list" not in case["name"]
            protobuf = "default" if no_values else "error"
        # In these two cases TensorFlow and protobuf disagree, and we follow TensorFlow.
        disputed = case["name"] in ("unknown field in map entry", "unrequested feature malformed")
        assert ours == (case[f"tensorflow_{mode}"] if disputed else protobuf), case["name"]


@pytest.mark.slow
@ODD_ON_PURPOSE
def test_mutated_examples_read_as_protobuf_reads_them_or_not_at_all(read):
    chance, agreed = random.Random(0), 0
    seeds = {"int64": [1, 300, -1], "float32": [1.0, 2.5], "string": [b"ab", b""]}
    for dtype in [*seeds] * 700:
        record = bytearray(example(x=seeds[dtype]) * chance.randint(1, 2))
        for _ in range(chance.randint(1, 2)):
            record[chance.randrange(len(record))] = chance.choice([*range(32), 0x80, 0x8A, 0xFF])
        try:
            ours = read([bytes(record)], {"x": VarLenFeature(dtype)})["x"].tolist()[0]
            features = Example.FromString(bytes(record)).features.feature
        except tkd.DataError:
            continue
        except DecodeError:
            # Only the value of a feature that was not asked for may go unchecked.
            assert record.count(b"\n\x01x") < len(record) // len(example(x=seeds[dtype]))
            continue
        assert features["x"].WhichOneof("kind") in (LISTS[dtype], None)
        assert repr(ours) == repr(values_of(features["x"]))
        agreed += 1
    assert agreed > 300


@pytest.mark.slow
@ODD_ON_PURPOSE
def test_a_record_reads_the_same_by_each_way_through_the_decoder(tmp_path, monkeypatch):
    """One fast path needs bytes after the record, and another needs keys in a predicted order."""
    # A changed key would be refused as a misspelling, before the decoder saw it.
    monkeypatch.setattr("torchkg_data.tfrecord.reading.dataset.check_schemas", lambda *_: None)
    chance, outcomes = random.Random(0), set()
    values = {"a": [5], "b": [2**40], "c": [1, 300, 0, 70_000, 2], "d": [0, 1] * 3}
    values |= {"e": [1.5], "f": [1.0, 2.0], "g": [b"text"], "h" * 40: [3], "i": [4, 500]}
    dtypes = {int: "int64", float: "float32", bytes: "string"}
    schema = {
        name: FixedLenFeature([len(row)], dtypes[type(row[0])], row, pad=name == "c")
        for name, row in values.items()
    } | {"i": VarLenFeature("int64")}
    clean = example(**values)

    def outcome(pack, *before):
        path = saved(tmp_path / "file", pack(framed(*before, bytes(record))))
        try:
            return repr(rows_of(tkd.TFRecordDataset(path, schema, 9))[-1])
        except tkd.DataError as error:
            return str(error).partition(": ")[2]

    for _ in range(1000):
        record = bytearray(clean * chance.randint(1, 2))
        record[chance.randrange(len(record))] = chance.choice([*range(32), *b"abci\x80\x8a\xff"])
        # Only a plain file's records are given padding.
        outcomes.add(slowly := outcome(gzip.compress))
        assert outcome(bytes) == outcome(bytes, clean) == slowly
    assert len(outcomes) > 100


def test_keys_of_any_length_are_told_apart_by_any_of_their_letters(read):
    for length in range(1, 70):
        key = "k" * length
        others = [key[:at] + "x" + key[at + 1 :] for at in range(length)]
        records = [example(**{name: [1 + (name != key)]}) for o in others for name in (key, o)]
        batch = read(records, {key: FixedLenFeature([], "int64", 0)})
        assert batch[key].tolist() == [1, 0] * length


@pytest.mark.parametrize("path", _thread_pool.supported_cpu_paths())
def test_records_of_any_size_have_their_checksum_on_every_cpu_path(path, read, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", path)
    records = list(map(random.Random(0).randbytes, [*range(400), *range(3000, 6400, 7), 99_999]))
    assert read(records, raw=True)["record"].tolist() == records


@pytest.mark.parametrize("path", _thread_pool.supported_cpu_paths())
@ODD_ON_PURPOSE
def test_integers_of_any_width_and_number_read_alike_on_every_cpu_path(path, read, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", path)
    chance = random.Random(0)
    rows = [
        [chance.getrandbits(chance.randint(0, bits)) for _ in range(length)]
        for bits in (7, 8, 14, 21, 28, 29, 63)
        for length in [*range(40), 127, 128, 255, 256, 257, 1000]
    ]
    schema = {"a": VarLenFeature("int64"), "b": FixedLenFeature([20], "int64", -1, pad=True)}
    schema["c"] = FixedLenFeature([], "int64", -1)
    batch = read([example(a=row, b=row, c=row[:1]) for row in rows], schema)
    assert batch["c"].tolist() == [(*row, -1)[0] for row in rows]
    assert batch["a"].tolist() == rows
    assert batch["b"].tolist() == [(row + [-1] * 20)[:20] for row in rows]


@given(st.data(), st.sampled_from(list(VALUES)), st.integers(1, 4))
@ODD_ON_PURPOSE
def test_any_values_read_as_they_were_written(read, data, dtype, length):
    cells = st.lists(VALUES[dtype], max_size=6)
    rows = data.draw(
        st.lists(st.tuples(cells, st.lists(cells, max_size=3)), min_size=1, max_size=5)
    )
    fill = data.draw(VALUES[dtype])
    var, padded = VarLenFeature(dtype), FixedLenFeature([length], dtype, fill, pad=True)
    records = [example({"c": steps, "d": steps}, a=cell, b=cell) for cell, steps in rows]
    batch = read(records, {"a": var, "b": padded}, sequence_schema={"c": var, "d": padded})

    def pad(cell):
        return (cell + [fill] * length)[:length]

    expected = [{"a": a, "b": pad(a), "c": c, "d": list(map(pad, c))} for a, c in rows]
    assert rows_of([batch]) == expected


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("torchdata_example.tfrecord", 4),
        ("torchdata_sequence_example.tfrecord", 4),
        ("tfx_penguin.tfrecord.gz", 234),
        ("tfx_sequence.tfrecord.gz", 4500),
        ("datumaro_detection.tfrecord", 1),
    ],
)
def test_real_files_read_as_protobuf_reads_them_and_write_back(name, count, data, tmp_path):
    path = data / "tfrecord" / name
    dataset = tkd.TFRecordDataset(path, batch_size=300)
    assert dataset.num_records == count
    assert rows_of(dataset) == list(map(parsed, records_of(path)))
    raw = tkd.TFRecordDataset(path, batch_size=300, raw=True)
    assert [row["record"] for row in rows_of(raw)] == records_of(path)
    with tkd.TFRecordWriter(tmp_path / name) as writer:
        for batch in dataset:
            writer.write_batch(batch)
    assert list(map(parsed, records_of(tmp_path / name))) == rows_of(dataset)


def test_a_batch_has_the_schemas_shapes_types_and_defaults(read):
    schema = {
        "grid": FixedLenFeature([2, 2], "float32", [[1, 2], [3, 4]]),
        "one": FixedLenFeature([], "int64", -1),
        "text": FixedLenFeature([1], "string", "é"),
        "words": VarLenFeature("string"),
    }
    batch = read([example(grid=[0.5] * 4, one=[3], text=[b"a\0"], words=[b"a", b"b"]), b""], schema)
    assert batch["grid"].tolist() == [[[0.5, 0.5], [0.5, 0.5]], [[1, 2], [3, 4]]]
    assert (batch["grid"].dtype, batch["one"].dtype) == (torch.float32, torch.int64)
    assert batch["one"].tolist() == [3, -1]
    assert (batch["text"].dtype, batch["text"].tolist()) == (object, [[b"a\0"], ["é".encode()]])
    assert batch["words"].padded().tolist() == [[b"a", b"b"], [b"", b""]]


def test_a_sequence_of_variable_features_pads_both_ways(read):
    steps = read([example({"s": [[1], [2, 3]]}), example({"s": []}), example({"s": [[4]]})])["s"]
    assert steps.padded(9).tolist() == [[[1, 9], [2, 3]], [[9, 9], [9, 9]], [[4, 9], [9, 9]]]


def test_only_a_feature_that_always_has_one_length_is_inferred_as_fixed(tmp_path):
    records = [example(a=[1, 2], b=[1.0], c=[b""])] * 5000 + [example(a=[3, 4], b=[], d=[1])]
    dataset = tkd.TFRecordDataset(saved(tmp_path / "file", framed(*records)), None, 8)
    assert dict(dataset.schema) == {
        "a": FixedLenFeature([2], "int64"),
        "b": VarLenFeature("float32"),
        "c": VarLenFeature("string"),
        "d": VarLenFeature("int64"),
    }


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (example(id=[1.0]), "'id' holds float32, but the schema says int64"),
        (example(id=[1, 2]), r"'id' has 2 values, but its shape \(1,\) takes 1"),
        (example(other=[1]), "'id' is missing"),
        (b"hello world", "not a well-formed Example"),
        (example(id=[1], x=[1]).replace(b"x", b"\xff"), "not UTF-8"),
    ],
)
def test_a_record_that_does_not_fit_is_named_or_skipped(record, cause, read):
    records, schema = [*numbered(3), record, *numbered(2, 3)], {"id": FixedLenFeature([1], "int64")}
    place = f"file, record 3 at byte {len(framed(*records[:3]))}: .*{cause}"
    with pytest.raises(tkd.DataError, match=place):
        read(records, schema)
    with pytest.warns(tkd.DataWarning, match=f"1 damaged.*{place}"):
        assert read(records, schema, on_error="skip")["id"].ravel().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("mapped", [False, True])
def test_a_record_past_the_end_of_its_file_does_not_borrow_the_next_rows(mapped):
    window = Window([(0, framed(b"aaaa", b"bbbb", b"cccc")[:-9])], mapped)
    with pytest.raises(RecordFaults) as caught:
        Decoder(None).prepare(window, np.array([999, 20, 40, 0]), 1).wait()
    assert [finding[:2] for finding in caught.value.args[0]] == [(0, Fault.CUT), (2, Fault.CUT)]
