"""Labels, tuples and splits that could be misread are read right, or refused."""

import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import torchkg_data as tkd
from tests.helpers import plain, tokenizer
from tests.text.test_pair_dataset import BY_IDS, CONTEXT, bert
from tests.text.test_pair_defaults import asked, joined, module, with_labels


def of_ids(*labels):
    return [{"ids": [5], "label": label} for label in labels]


@pytest.mark.parametrize(
    ("names", "labels", "expected"),
    [
        (list("12345"), [1, 5, 2.0, "3", torch.tensor(4), -100], [0, 4, 1, 2, 3, -100]),
        ({1: 0, 2: 1}, [2, "1"], [1, 0]),
        (["01", "02"], [2, 1], [1, 0]),
        (["no", "yes"], [1, "no", 0], [1, 0, 0]),
        (["old", "2020"], [0, 1, 2020], [0, 1, 1]),
        (["0", "1"], [0.5, 1], [0.5, 1]),
    ],
)
def test_a_number_that_names_a_class_gets_its_id(names, labels, expected):
    assert tkd.PairCollator(labels=names, **BY_IDS)(of_ids(*labels))["labels"].tolist() == expected


def test_a_class_has_one_id_in_every_split():
    frame = pd.DataFrame(with_labels(1, 2, 3))
    assert joined(module(frame, labels=list("123")).train_dataloader(), "labels") == [0, 1, 2]
    data = module(with_labels("1", "2", "3", "other"), valid=frame, test=with_labels(0))
    assert joined(data.val_dataloader(), "labels") == [0, 1, 2]
    with pytest.raises(tkd.DataError, match=r"row 0 has the label 0.*labels="):
        data.test_dataloader()
    mixed = with_labels("a", 1, "b")
    with pytest.raises(tkd.DataError, match=r"row 1 of train.*labels="):
        module(mixed).train_dataloader()
    assert joined(module(mixed, labels=["a", "b", "1"]).train_dataloader(), "labels") == [0, 2, 1]


@pytest.mark.parametrize("labels", [["00.5"], ["\u22120.5"], ["$4.50"], ["1", "2", "10", "None"]])
@pytest.mark.parametrize("dtype", [None, torch.float32])
def test_a_number_that_cannot_be_read_is_no_class(labels, dtype):
    with pytest.raises(tkd.DataError, match="cannot be read as a number"):
        module(with_labels(*labels), label_dtype=dtype).train_dataloader()


def test_workers_agree_on_the_labels_type():
    rows, collate = of_ids(1, 2, 0.5, 1.5, 3, 4), tkd.PairCollator(**BY_IDS)
    loader = DataLoader(rows, 2, collate_fn=collate, num_workers=2)
    assert [batch["labels"].dtype for batch in loader] == [torch.float32] * 3


def test_a_datasets_labels_may_have_a_type_that_numpy_lacks():
    grouped = [{"q": [5], "p": [[6]], "label": [0.5]}]
    for rows, group, expected in ((of_ids(0.5), None, [0.5]), (grouped, "p", [[0.5]])):
        collate = tkd.PairCollator(label_dtype=torch.bfloat16, group=group, **BY_IDS)
        [batch] = tkd.PairDataset(rows, collate, 1).loader(num_workers=0)
        assert plain(batch["labels"]) == ["torch.bfloat16", expected]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Good film", "positive"), ("Bad film", "negative")], [1, 0]),
        ([["A dog", "A cat", "1.5"]], [1.5]),
        ([("A dog", "A pet", "entailment")], [0]),
    ],
)
def test_a_tuples_label_is_refused_until_its_position_is_named(rows, expected):
    at = len(rows[0]) - 1
    with pytest.raises(tkd.DataError, match=rf"column {at} looks like a label.*label={at}"):
        bert()(rows)
    [batch] = module(rows, keys=list(range(at)), label=at).train_dataloader()
    assert batch["labels"].tolist() == expected
    assert batch["input_ids"].equal(bert()([row[:at] for row in rows])["input_ids"])
    assert bert(keys=list(range(at + 1)))(rows)["input_ids"].shape > batch["input_ids"].shape


def test_tuples_may_repeat_a_short_query():
    assert len(bert()([("python", f"Passage number {n}") for n in range(9)])["input_ids"]) == 9


def test_a_tuples_question_is_not_taken_for_its_context():
    rows = [(CONTEXT * 3, "Who?")]
    with pytest.raises(tkd.DataError, match=r"column 0 is far longer.*keys=\[1, 0\]"):
        bert(512, stride=4)(rows)
    assert plain(bert(stride=4, keys=[1, 0])(rows)) == plain(bert(stride=4)([rows[0][::-1]]))


def test_splits_have_the_same_segments():
    train, collate = [{"premise": "a", "hypothesis": "b"}], bert()
    for valid in ([{"premise": "a"}], [{"hyp": "b", "prem": "a"}], ["a"]):
        with pytest.raises(tkd.DataError, match=r"train has \['premise', 'hypothesis'\], but val"):
            tkd.PairDataModule(train, collate, 1, valid=valid).val_dataloader()
    [batch] = tkd.PairDataModule(train, collate, 1, predict=[("a", "b")]).predict_dataloader()
    assert batch["input_ids"].tolist() == [[101, 170, 102, 171, 102]]


def test_the_training_rows_have_the_label_that_is_named():
    with pytest.raises(tkd.DataError, match="train has no column 'nonesuch'"):
        module([{"text": "a", "target": "b"}], keys=["text"], label="nonesuch").train_dataloader()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("created_at", lambda n: f"2020-01-01 10:00:{n:02}"),
        ("answer", lambda n: "ABCD"[n % 4]),
        ("topic", lambda n: "Science and Technology" if n < 30 else "World news"),
    ],
)
def test_times_choices_and_sorted_classes_are_no_segments(key, value, monkeypatch):
    monkeypatch.setattr("torchkg_data.text.pairs.tables._CHUNK_ROWS", 5)
    monkeypatch.setattr("torchkg_data.text.pairs.suspects._ENOUGH_ROWS", 5)
    rows = [{"text": f"Text number {n}", key: value(n)} for n in range(60)]
    with pytest.raises(tkd.DataError, match=f"'{key}' looks like a label"):
        tkd.PairDataset(rows, bert(), 2)


def test_skipping_leaves_a_row_or_is_refused():
    collate = bert(spans="answers", bad_answers="skip")
    for make in (collate, lambda rows: tkd.PairDataset(rows, collate, 2)):
        with pytest.raises(tkd.DataError, match=r"none is left.*row 0: .*is not at 3"):
            make([asked("Dogs", 3)])


def test_special_tokens_are_found_in_any_row():
    t5 = tkd.PairCollator(tokenizer("t5-small"))
    for collate, rows in (
        (t5, ["<s>old</s>", "foo </s>"]),
        (bert(), ["", "[CLS] foo [SEP]"]),
        (bert(), [([5], []), ([5], [101, 5, 102])]),
    ):
        with pytest.raises(tkd.DataError, match="row 1: a segment has its special tokens"):
            collate(rows)
