"""Records and schemas that can be decoded, but not into what was meant."""

import itertools
import random
import struct

import pytest

import torchkg_data as tkd
from tests.tfrecord.reference import example, example_list, framed, ids_of, numbered, saved
from torchkg_data.tfrecord.reading import misspelling

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

DEFAULTED = {"id": tkd.FixedLenFeature([], "int64", -1)}
EVENT = b"\x09" + struct.pack("<d", 1.7e9) + b"\x1a\x0dbrain.Event:2"
OTHER_MESSAGES = pytest.mark.parametrize(
    "record",
    [EVENT, b"plain text", b"\x0a\x02\x10\x01", b"\x0a%c" % len(example(x=[1])) + example(x=[1])],
    ids=["event", "text", "another message", "list of examples"],
)


@OTHER_MESSAGES
def test_records_that_are_not_examples_are_refused(record, tmp_path):
    path = saved(tmp_path / "file", framed(record, record))
    cause = r"file, record 0 .* not (a well-formed|an Example, but a list) .*raw=True"
    with pytest.raises(tkd.DataError, match=cause):
        tkd.TFRecordDataset(path, None, 9)
    [batch] = tkd.TFRecordDataset(path, None, 9, raw=True)
    assert batch["record"].tolist() == [record] * 2


@pytest.mark.parametrize("schema", [None, DEFAULTED])
def test_a_file_of_other_messages_among_the_shards_is_refused_at_once(schema, tmp_path):
    saved(tmp_path / "a", framed(*numbered(1001), b"", example()))
    tkd.TFRecordDataset(tmp_path, schema, 9)
    saved(tmp_path / "events", framed(EVENT))
    with pytest.raises(tkd.DataError, match=r"events, record 0 .* not a well-formed Example"):
        tkd.TFRecordDataset(tmp_path, schema, 9)


@OTHER_MESSAGES
@pytest.mark.parametrize("schema", [None, DEFAULTED])
def test_one_late_record_of_another_message_is_refused_or_skipped(schema, record, tmp_path):
    path = saved(tmp_path / "file", framed(*numbered(1100), record, *numbered(1, 1100)))
    with pytest.raises(tkd.DataError, match=r"record 1100 .*on_error='skip'"):
        list(tkd.TFRecordDataset(path, schema, 500))
    with pytest.warns(tkd.DataWarning, match="1 damaged or unfit"):
        dataset = tkd.TFRecordDataset(path, schema, 500, on_error="skip")
    assert ids_of(dataset) == list(range(1101))
    assert isinstance(dataset.schema["id"], tkd.FixedLenFeature)
    with pytest.raises(tkd.DataError, match=r"record 0: .*not a well-formed Example") as caught:
        tkd.parse_example([record], DEFAULTED)
    assert "raw=" not in str(caught.value)
    assert "on_error" not in str(caught.value)


def test_another_message_is_no_empty_list():
    with pytest.raises(
        tkd.DataError, match=r"record 1: .*not a well-formed ExampleListWithContext"
    ):
        tkd.parse_example([b"", EVENT], None, example_schema=DEFAULTED)


def test_examples_without_any_feature_are_warned_of(tmp_path):
    with pytest.warns(tkd.DataWarning, match="batches are empty"):
        tkd.TFRecordDataset(saved(tmp_path / "file", framed(example())), None, 9)


def asking(tmp_path, held, *asked):
    path = saved(tmp_path / "file", framed(example(**{name: [1] for name in held})))
    return tkd.TFRecordDataset(path, dict.fromkeys(asked, DEFAULTED["id"]), 9)


@pytest.mark.parametrize(
    "pair",
    [
        "ID:id",
        "idd:id",
        "labels:label",
        "lable:label",
        "lebel:label",
        "labek:label",
        "abel:label",
        "ratinf:rating",
        "aeg:age",
        "userId:user_id",
        "image_hight:image/height",
        "input_id:input_ids",
        "atention_mask:attention_mask",
        "F1:f1",
        "label2:label_2",
    ],
)
def test_a_misspelt_name_is_refused_unless_the_schema_has_both(pair, tmp_path):
    wrong, right = pair.split(":")
    with pytest.raises(tkd.DataError, match=f"{wrong!r} is in none .*file. Did you mean {right!r}"):
        asking(tmp_path, [right], wrong)
    [batch] = asking(tmp_path, [right], wrong, right)
    assert (batch[wrong].item(), batch[right].item()) == (-1, 1)


@pytest.mark.parametrize(
    "pair",
    [
        "f1:f2",
        "f1:f11",
        "f1_2:f12",
        "feature_12:feature_21",
        "height:weight",
        "uid:id",
        "user_id:item_id",
        "xmin:ymin",
        "xmin:xmax",
        "text_en:text_es",
        "scoreA:scoreB",
        "pos:pos_x",
        "age:page",
        "key:id",
        "lat:alt",
        "score:zscore",
        "mail:email",
        "coordx:coordz",
        "likes:liked",
        "follower:followee",
        "名前:名字",
    ],
)
def test_a_sibling_of_an_absent_feature_is_no_misspelling(pair, tmp_path):
    absent, held = pair.split(":")
    with pytest.warns(tkd.DataWarning, match=f"{absent!r} is in none of the records"):
        [batch] = asking(tmp_path, [held], absent)
    assert batch[absent].item() == -1


def test_a_name_is_judged_by_all_the_records(tmp_path):
    first, rare = framed(example(id=[0])) * 1500, {"label": DEFAULTED["id"]}
    path = saved(tmp_path / "file", first + framed(example(labels=[1])))
    with pytest.raises(tkd.DataError, match="mean 'labels'"):
        tkd.TFRecordDataset(path, rare, 2000)
    path = saved(
        tmp_path / "file", framed(example(labels=[1])) + first + framed(example(label=[7]))
    )
    [batch] = tkd.TFRecordDataset(path, rare, 2000)
    assert batch["label"].tolist() == [-1] * 1501 + [7]


def test_parse_example_judges_a_name_by_the_whole_batch():
    records, wrong = [example(label=[1])] * 99, {"lable": DEFAULTED["id"]}
    with pytest.raises(tkd.DataError, match="Did you mean 'label'"):
        tkd.parse_example(records, wrong)
    with pytest.raises(tkd.DataError, match="Did you mean 'label'"):
        tkd.parse_example([example_list({}, [{"label": [1]}])], None, example_schema=wrong)
    assert tkd.parse_example(records, DEFAULTED)["id"].tolist() == [-1] * 99
    records[1] = example(lable=[7])
    assert tkd.parse_example(records, wrong)["lable"].tolist() == [-1, 7] + [-1] * 97


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_spells_a_feature_in_its_own_way_is_refused(order, tmp_path):
    a = saved(tmp_path / "a", framed(example(id=[1])) * 1001)
    b = saved(tmp_path / "b", framed(example(ID=[2])) * 9)
    with pytest.raises(tkd.DataError, match="b, which have 'ID'"):
        tkd.TFRecordDataset([a, b][::order], DEFAULTED, 2000)
    [batch] = tkd.TFRecordDataset([a, b][::order], DEFAULTED | {"ID": DEFAULTED["id"]}, 2000)
    assert batch["ID"].tolist() == ([-1] * 1001 + [2] * 9)[::order]
    c = saved(tmp_path / "c", b.read_bytes() + framed(example(id=[3], ID=[2])))
    assert ids_of(tkd.TFRecordDataset([c, b], DEFAULTED, 99)) == [-1] * 9 + [3] + [-1] * 9


def test_a_wide_schema_is_compared_with_few_of_the_records_names(tmp_path, monkeypatch):
    chance, compared = random.Random(0), itertools.count()
    names = [f"feature_{n}" for n in range(1100)]
    names += ["".join(chance.choices("abcdefghijklmnop", k=9)) for _ in range(1100)]
    chance.shuffle(names)
    monkeypatch.setattr(misspelling, "_is_slip", lambda *_: next(compared) < 0)
    with pytest.warns(tkd.DataWarning, match="nor are 199 more"):
        asking(tmp_path, names[200:], *names[:200])
    assert next(compared) < 200


def test_a_few_records_may_lack_a_rare_feature(tmp_path):
    path = saved(tmp_path / "file", framed(example(id=[1])))
    tkd.TFRecordDataset(path, {**DEFAULTED, "rare": tkd.VarLenFeature("int64")}, 9)


def test_real_files_give_no_warning(data):
    tkd.get_feature_description(data / "tfrecord/relevance_features.json")
    for path in (data / "tfrecord").glob("*.tfrecord*"):
        if "elwc" in path.name:
            with pytest.raises(tkd.DataError, match="raw=True"):
                tkd.TFRecordDataset(path, None, 99)
            assert list(tkd.TFRecordDataset(path, None, 99, raw=True))
        else:
            found = tkd.TFRecordDataset(path, None, 99)
            given = tkd.TFRecordDataset(
                path, found.schema, 99, sequence_schema=found.sequence_schema
            )
            assert all(given)
