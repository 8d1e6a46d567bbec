"""What `PairCollator` takes for an item's segments and its label."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import plain, tokenizer


@pytest.fixture(scope="module")
def bert():
    return tokenizer("bert-base-cased")


def of_ids(**options):
    return tkd.PairCollator(separators=[[9], [9]], pad_id=0, **options)


def labelled(*labels):
    return [{"ids": [5], "label": label} for label in labels]


def test_bytes_from_records_are_text(bert, tmp_path):
    item, collate = {"question": "Où?", "passage": "Dogs bark.", "label": 1}, tkd.PairCollator(bert)
    with tkd.TFRecordWriter(tmp_path / "records") as writer:
        writer.write(item)
    for shape in ([], [1]):
        text = tkd.FixedLenFeature(shape, "string")
        schema = {"question": text, "passage": text, "label": tkd.FixedLenFeature([], "int64")}
        [batch] = tkd.TFRecordDataset(tmp_path / "records", schema, 1)
        row = {key: batch[key][0] for key in item}
        for given in (row, row | {"question": "Où?"}, item | {"passage": np.array(b"Dogs bark.")}):
            assert plain(collate([given])) == plain(collate([item]))
    assert plain(collate([(b"a", bytearray(b"b")), b"c"])) == plain(collate([("a", "b"), "c"]))
    assert plain(collate([item | {"image": b"\xff"}])) == plain(collate([item]))
    with pytest.raises(tkd.DataError, match="keys="):
        collate([item | {"title": b"Dogs"}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("sentiment", ["positive"]),
        ("Category", ["Science and technology"]),
        ("qid", ["q17"]),
        ("reviewID", [b"a b"]),
        ("question_type", ["factoid"]),
        ("answer", ["yes", "no"]),
        ("mood", ["正面"]),
        ("source", ["a1", "b2", "c3"]),
        ("gold", ["ham"] * 8),
        ("target", ["very good", "very bad"] * 4),
        ("target", [[0, 1, 0]]),
        ("ner_tags", [[3, 4]]),
    ],
)
def test_a_segment_that_looks_like_a_label_or_an_id_is_refused(key, values, bert):
    items = [{"text": "Good film", key: value} for value in values]
    rows = [namedtuple("Row", item)(**item) for item in items]
    collate, settled = tkd.PairCollator(bert), tkd.PairCollator(bert, keys=["text", key])
    for given in (items, rows, list(map(pd.Series, items))):
        with pytest.raises(tkd.DataError, match=f"'{key}' looks like a label.*keys=.*label="):
            collate(given)
        assert plain(settled(given)) == plain(settled([tuple(item.values()) for item in items]))


@pytest.mark.parametrize(
    "item",
    [
        {"question": "Which city is it?", "answer": "Paris"},
        {"text_a": "Hello", "text_b": "Good film"},
        {"source": "Good film", "target": "这是一部好电影"},
        {"left": "cat", "right": "dog"},
        {"query_ids": [5], "doc_ids": [6, 7]},
        {"content": "Yes"},
    ],
)
def test_ordinary_segments_are_taken(item, bert):
    assert len(tkd.PairCollator(bert)([item] * 8)["input_ids"]) == 8


def test_real_sentences_are_taken_even_one_at_a_time(files, bert):
    for path in files.values():
        texts = [" ".join(sentence.words) for sentence in tkd.Treebank.load(path)[:300]]
        collate = tkd.PairCollator(bert)
        for pair in zip(texts[::2], texts[1::2], strict=True):
            collate([dict(zip("ab", pair, strict=True))])


@pytest.mark.parametrize(
    "one", [1, True, np.int32(1), np.bool_(1), torch.tensor(1).byte()], ids=repr
)
def test_whole_labels_are_int64(one):
    for labels in ([one, 0], [0, one], [[one, one]], [np.array([one, one])]):
        stacked = of_ids()(labelled(*labels))["labels"]
        assert (stacked.dtype, stacked.tolist()) == (torch.int64, np.array(labels).tolist())


@pytest.mark.parametrize(("mixed", "whole"), [((1, 0.5), (1, 0)), (([1, 0.5],), ([1, 0],))])
def test_a_collators_labels_keep_one_type_or_are_refused(mixed, whole):
    def stacked(collate, *batches):
        return [plain(collate(labelled(*labels))["labels"]) for labels in batches]

    expected = [["torch.float32", list(labels)] for labels in (mixed, whole)]
    assert stacked(of_ids(), mixed, whole) == expected
    with pytest.raises(tkd.DataError, match=r"label_dtype=torch.float32"):
        stacked(of_ids(), whole, mixed)
    assert stacked(of_ids(label_dtype=torch.float32), whole, mixed) == expected[::-1]


def test_a_label_is_never_rounded_to_a_class():
    assert of_ids(label_dtype=torch.int64)(labelled(1.0, 2))["labels"].tolist() == [1, 2]
    with pytest.raises(tkd.DataError, match=r"0\.5 does not fit"):
        of_ids(label_dtype=torch.int64)(labelled(1, 0.5))


@pytest.mark.slow
@pytest.mark.parametrize("keys", [None, ["question", "passage"]])
def test_under_the_hugging_face_trainer_the_advice_keeps_the_columns(keys, bert, tmp_path):
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    def first_batch(**options):
        sizes = {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
        trainer = Trainer(
            BertForSequenceClassification(BertConfig(**sizes)),
            TrainingArguments(tmp_path, use_cpu=True, **options),
            data_collator=tkd.PairCollator(bert, keys=keys),
            train_dataset=[{"question": "a", "passage": "b", "label": 1}],
        )
        return next(iter(trainer.get_train_dataloader()))

    with pytest.raises(ValueError, match="remove_unused_columns=False"):
        first_batch()
    batch = first_batch(remove_unused_columns=False)
    assert batch["input_ids"].tolist() == [[101, 170, 102, 171, 102]]
