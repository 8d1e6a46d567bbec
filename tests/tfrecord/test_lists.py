import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.tfrecord.reference import (
    VALUES,
    example_list,
    framed,
    numbered,
    parsed_list,
    records_of,
    saved,
)
from torchkg_data import DataError, DataWarning, FixedLenFeature, VarLenFeature
from torchkg_data.cli import main

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")
LABEL = {"y": FixedLenFeature([], "int64", -1)}


def lists_file(folder, *lengths):
    records = [example_list({"q": [n]}, [{"y": [y]} for y in range(n)]) for n in lengths]
    return saved(folder / "lists", framed(*records))


@pytest.mark.parametrize("name", ["ranking_train_elwc", "ranking_train_numerical_elwc"])
def test_real_lists_equal_what_protobuf_parses(name, data):
    path = data / f"tfrecord/{name}.tfrecord"
    contexts, lists = zip(*map(parsed_list, records_of(path)), strict=True)
    kinds = {int: "int64", float: "float32", bytes: "string"}

    def schema(rows):
        return {k: VarLenFeature(kinds[type(v[0])]) for row in rows for k, v in row.items() if v}

    example_schema, longest = schema(row for own in lists for row in own), max(map(len, lists))
    [batch] = tkd.TFRecordDataset(path, schema(contexts), 999, example_schema=example_schema)
    assert batch["list_mask"].sum(1).tolist() == list(map(len, lists))
    for key in schema(contexts):
        assert batch[key].tolist() == [row.get(key, []) for row in contexts]
    for key in example_schema:
        padded = [own + [{}] * (longest - len(own)) for own in lists]
        assert batch[key].tolist() == [[row.get(key, []) for row in own] for own in padded]


ROWS = st.fixed_dictionaries(
    {},
    optional={
        "y": st.lists(VALUES["int64"], min_size=1, max_size=1),
        "x": st.lists(VALUES["float32"], min_size=2, max_size=2),
        "t": st.lists(VALUES["string"], max_size=3),
    },
)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.none() | ROWS, st.lists(ROWS, max_size=9)), max_size=12),
    st.none() | st.integers(1, 5),
)
def test_lists_are_padded_and_cut(lists, size):
    examples = LABEL | {"x": FixedLenFeature([2], "float32", [1, 2])}
    records = [example_list(*own) for own in lists]
    context = {"t": VarLenFeature("string")}
    batch = tkd.parse_example(records, context, example_schema=examples, list_size=size)
    size = size or max((len(own) for _, own in lists), default=0)
    padded = [(own + [{}] * size)[:size] for _, own in lists]
    assert batch["x"].shape == (len(lists), size, 2)
    assert batch["x"].tolist() == [[row.get("x", [1, 2]) for row in own] for own in padded]
    assert batch["y"].tolist() == [[row.get("y", [-1])[0] for row in own] for own in padded]
    assert batch["t"].tolist() == [(own or {}).get("t", []) for own, _ in lists]
    assert batch["list_mask"].tolist() == [[n < len(own) for n in range(size)] for _, own in lists]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("size", [None, 3, 40, 300])
def test_lists_that_span_many_tasks_keep_their_rows_and_ids(size, shuffle, tmp_path):
    lists = [[(n + at) % 7 for at in range(n * 13 % 50)] for n in range(150)]
    words = [str(y).encode() for y in range(7)]
    records = [
        example_list({"q": [n]}, [{"y": [y], "w": [words[y]], "t": words[:y]} for y in own])
        for n, own in enumerate(lists)
    ]
    examples = LABEL | {
        "w": FixedLenFeature([], "string", "?", vocabulary=words),
        "t": VarLenFeature("string", vocabulary=words),
    }
    path, context = saved(tmp_path / "f", framed(*records)), {"q": FixedLenFeature([], "int64")}
    options = {"example_schema": examples, "list_size": size, "shuffle": shuffle, "threads": 3}
    seen = []
    for batch in list(tkd.TFRecordDataset(path, context, 70, **options)):
        seen += (rows := batch["q"].tolist())
        width = size or max(len(lists[n]) for n in rows)
        padded = [(lists[n] + [-1] * width)[:width] for n in rows]
        assert batch["y"].tolist() == padded
        assert batch["w"].tolist() == [[7 if y < 0 else y for y in own] for own in padded]
        assert batch["t"].tolist() == [[[*range(y)] for y in own] for own in padded]
        assert batch["list_mask"].tolist() == [[y >= 0 for y in own] for own in padded]
    assert sorted(seen) == [*range(150)]


def test_padding_needs_no_default_and_cut_lists_are_counted(tmp_path):
    path, schema = lists_file(tmp_path, 1, 3, 0, 2, 5), {"y": FixedLenFeature([], "int64")}
    dataset = tkd.TFRecordDataset(path, None, 9, example_schema=schema, list_size=2)
    [batch] = pickle.loads(pickle.dumps(dataset))
    assert batch["y"].tolist() == [[0, 0], [0, 1], [0, 0], [0, 1], [0, 1]]
    assert dataset.num_truncated == 2 == sum(part.num_truncated for part in dataset.split(2))
    other = tkd.TFRecordDataset(path, None, 9, example_schema=schema, list_size=3)
    with pytest.raises(ValueError, match="data"):
        other.load_state_dict(dataset.state_dict())


@pytest.mark.parametrize("schema", [None, LABEL])
def test_lists_without_an_example_schema_are_refused_by_its_name(schema, data, tmp_path):
    for path in (*data.glob("tfrecord/ranking_*"), lists_file(tmp_path, 0, 2)):
        with pytest.raises(DataError, match=r"ExampleListWithContext.*example_schema="):
            tkd.TFRecordDataset(path, schema, 2)


def test_a_bad_example_is_named_or_skipped(tmp_path):
    good, bad = example_list({}, [{"y": [1]}]), example_list({}, [{"y": [1]}, {"y": [b"a"]}])
    path = saved(tmp_path / "lists", framed(good, bad, b"\x0a\x09", good + good))
    with pytest.raises(DataError, match=r"record 1 at byte .*in example 1, the feature 'y' holds"):
        list(tkd.TFRecordDataset(path, None, 4, example_schema=LABEL))
    with pytest.warns(DataWarning, match="3 damaged or unfit"):
        dataset = tkd.TFRecordDataset(path, None, 4, example_schema=LABEL, on_error="skip")
    assert [batch["y"].tolist() for batch in dataset] == [[[1]]]
    with pytest.raises(DataError, match=r"record 0: .*not a well-formed ExampleListWithContext"):
        tkd.parse_example(numbered(1), None, example_schema=LABEL)


def test_a_feature_in_the_wrong_schema_is_refused(tmp_path):
    path = lists_file(tmp_path, 2)
    with pytest.raises(DataError, match=r"'y' .* belongs in example_schema"):
        tkd.TFRecordDataset(path, LABEL, 1, example_schema={"q": LABEL["y"]})
    with pytest.raises(DataError, match=r"'q' .* belongs in schema"):
        tkd.TFRecordDataset(path, None, 1, example_schema={"q": LABEL["y"]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"list_size": 3}, "needs an example_schema"),
        ({"example_schema": LABEL}, "'y' is in both schema and example_schema"),
        ({"example_schema": {"list_mask": LABEL["y"]}}, "'list_mask' is in both"),
        ({"example_schema": {}, "list_size": 0}, "list_size"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tkd.parse_example([], LABEL, **options)


def test_inspect_shows_both_schemas(data, capsys):
    main(["inspect", str(data / "tfrecord/ranking_train_elwc.tfrecord"), "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert [row["name"] for row in summary["schema"]] == ["query_tokens"]
    assert [row["name"] for row in summary["example_schema"]] == ["document_tokens", "relevance"]
    assert "relevant" in summary["example_schema"][0]["sample"]


@pytest.mark.parametrize("threads", [1, 2])
def test_each_batch_has_its_own_longest_list_whatever_came_before(threads, tmp_path):
    lengths = [3] * 6 + [5] + [3] * 6 + [1] + [0] * 6 + [2]
    path, options = lists_file(tmp_path, *lengths), {"example_schema": LABEL, "threads": threads}
    dataset = tkd.TFRecordDataset(path, {"q": FixedLenFeature([], "int64")}, 1, **options)
    assert [batch["y"].tolist() for batch in dataset] == [[[*range(n)]] for n in lengths]
