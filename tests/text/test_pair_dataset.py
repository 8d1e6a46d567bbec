"""`PairDataset`, groups, windows and answers, against the tokenizers' own output."""

import json

import pandas as pd
import polars
import pyarrow as pa
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import epoch, plain, tokenizer

ROWS = [
    {"qid": f"q{n}", "query": "Who barks? " * (1 + n % 3), "passage": "Dogs bark. " * (n % 7)}
    | {"score": n / 2, "label": ["no", "yes"][n % 2]}
    for n in range(40)
]
OPTIONS = {"keep": ["qid", "score"], "labels": ["no", "yes"], "truncation": "second"}
BY_IDS = {"separators": [[8], [9]], "pad_id": 0}


def bert(max_length=24, **options):
    return tkd.PairCollator(tokenizer("bert-base-cased"), max_length, **options)


def test_each_row_equals_the_tokenizers_own_with_its_query_whole():
    seen, reference = [], tokenizer("bert-base-cased")
    for batch in tkd.PairDataset(ROWS, bert(**OPTIONS), max_tokens=100):
        rows = [ROWS[at] for at in batch["index"]]
        texts = [row["query"] for row in rows], [row["passage"] for row in rows]
        theirs = reference(*texts, truncation="only_second", max_length=24, padding=True)
        assert {key: batch[key].tolist() for key in theirs} == dict(theirs)
        assert batch["truncated"].tolist() == [len(ids) > 24 for ids in reference(*texts).input_ids]
        assert batch["qid"] == [row["qid"] for row in rows]
        assert (2 * batch["score"]).tolist() == batch["index"].tolist()
        assert batch["labels"].equal(batch["index"] % 2)
        assert batch["input_ids"].numel() <= 100
        seen += batch["index"].tolist()
    assert sorted(seen) == list(range(40))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pandas", "arrow", "polars", "columns", "datasets", "tuples"])
def test_any_table_gives_the_batches_of_a_list(kind, monkeypatch):
    import datasets

    monkeypatch.setattr("torchkg_data.text.pairs.tables._CHUNK_ROWS", 7)
    frame = pd.DataFrame(ROWS, index=range(40, 0, -1))
    rows = {
        "pandas": frame,
        "arrow": pa.Table.from_pylist(ROWS),
        "polars": polars.DataFrame(ROWS),
        "columns": frame.to_dict("list"),
        "datasets": datasets.Dataset.from_list(ROWS).with_format("torch"),
        "tuples": frame.itertuples(index=False),
    }[kind]
    collate = bert(**OPTIONS)
    assert epoch(tkd.PairDataset(rows, collate, 6)) == epoch(tkd.PairDataset(ROWS, collate, 6))


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_dataset_pads_and_cuts_as_the_plain_collator_does(side):
    own = tokenizer("bert-base-cased", padding_side=side, truncation_side=side)
    collate = tkd.PairCollator(own, 15, pad_to_multiple_of=4, seq_mask=[2, 3])
    pairs = [(row["query"], row["passage"]) for row in ROWS]
    for batch in tkd.PairDataset(pairs, collate, 6):
        theirs = collate([pairs[at] for at in batch.pop("index")])
        assert list(batch) == [*theirs, "truncated"]
        assert plain({key: batch[key] for key in theirs}) == plain(theirs)


def test_a_group_packs_its_query_with_each_passage():
    rows = [
        {"query": [1], "passages": [[2], [3, 3, 3, 3]], "labels": [1, 0.5], "teacher": [7, 6]},
        {"query": [4, 4], "passages": [[5]], "labels": [1], "teacher": [5]},
    ]
    collate = tkd.PairCollator(None, 6, group="passages", keep=["teacher"], **BY_IDS)
    [batch] = tkd.PairDataset(rows, collate, 2, bucket=True)
    assert batch["input_ids"].tolist() == [
        [[4, 4, 8, 5, 9, 0], [0] * 6],
        [[1, 8, 2, 9, 0, 0], [1, 8, 3, 3, 3, 9]],
    ]
    assert (
        batch["group_mask"].tolist() == batch["attention_mask"].any(2).tolist() == [[1, 0], [1, 1]]
    )
    assert (batch["labels"].tolist(), batch["labels"].dtype) == ([[1, 0], [1, 0.5]], torch.float32)
    assert batch["teacher"].tolist() == [[5, 0], [7, 6]]
    assert batch["truncated"].tolist() == [[0, 0], [0, 1]]
    assert collate(rows[1:])["input_ids"].tolist() == [[[4, 4, 8, 5, 9]]]
    shapes = [
        b["input_ids"].shape for b in tkd.PairDataset(rows * 3, collate, None, 24, shuffle=False)
    ]
    assert shapes == [(3, 1, 5), (2, 2, 6), (1, 2, 6)]


def test_separator_mask_takes_a_value_for_each_special_token():
    separators, masks = [[8], [8, 9]], [[1], [2, 0]]
    collate = tkd.PairCollator(separators=separators, pad_id=0, separator_mask=masks)
    expected = tkd.concat_sequences([[1], [2]], separators, 0, masks)[2]
    assert collate([([1], [2])])["p_mask"].tolist() == [expected]
    assert bert(separator_mask=[0, 1, 2])([("a", "b")])["p_mask"].tolist() == [[0, 0, 1, 0, 2]]
    with pytest.raises(ValueError, match="has 2 values, but an item has 3 special tokens"):
        bert(separator_mask=[0, 1])([("a", "b")])


def questions(data, language):
    articles = json.loads((data / f"qa/xquad.{language}.json").read_text("utf-8"))["data"]
    return [
        q | {"context": p["context"]} for a in articles for p in a["paragraphs"] for q in p["qas"]
    ]


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("bert-base-cased", "en"),
        ("bert-base-chinese", "zh"),
        ("xlm-roberta-base", "en"),
        ("xlm-roberta-base", "zh"),
    ],
)
def test_windows_are_the_tokenizers_and_every_answer_lies_in_one(name, language, data):
    rows, reference = questions(data, language), tokenizer(name)
    max_length, stride = (128, 48) if language == "en" else (256, 96)
    options = {"keys": ["question", "context"], "stride": stride, "spans": "answers"}
    batch, answered = tkd.PairCollator(reference, max_length, **options)(rows), set()
    theirs = reference(
        *([row[key] for row in rows] for key in options["keys"]),
        truncation="only_second",
        max_length=max_length,
        stride=stride,
        padding=True,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
        return_tensors="pt",
    )
    assert batch["input_ids"].equal(theirs["input_ids"])
    assert batch["offsets"].equal(theirs["offset_mapping"])
    assert batch["index"].equal(theirs["overflow_to_sample_mapping"])
    columns = (
        batch[key].tolist() for key in ("index", "start_positions", "end_positions", "offsets")
    )
    for at, (index, first, last, offsets) in enumerate(zip(*columns, strict=True)):
        assert batch["context_mask"][at].tolist() == [n == 1 for n in theirs.sequence_ids(at)]
        if first:
            [answer] = rows[index]["answers"]
            start = answer["answer_start"]
            end = answer["answer_start"] + len(answer["text"].rstrip())
            assert offsets[first][0] <= start + answer["text"].startswith(" ") < offsets[first][1]
            assert offsets[last][0] < end <= offsets[last][1]
            answered.add(index)
    assert len(answered) == len(rows) == 1190


CONTEXT = "Cats purr. " * 9 + "Dogs bark."


@pytest.mark.parametrize("side", ["left", "right"])
def test_answers_come_in_either_shape_or_not_at_all(side):
    one = {"text": "Dogs bark", "answer_start": 99}
    answers = [[one], {key: [value] for key, value in one.items()}, one, [], None]
    answers.append({"text": [], "answer_start": []})
    own = tokenizer("bert-base-cased", padding_side=side, truncation_side=side)
    rows = [{"question": "Who?", "context": CONTEXT, "answers": given} for given in answers]
    batch, found = tkd.PairCollator(own, 20, stride=4, spans="answers")(rows), []
    for row, ids in enumerate(batch["input_ids"]):
        text = own.decode(ids[batch["start_positions"][row] : batch["end_positions"][row] + 1])
        found += [(int(batch["index"][row]), text)] * (text != "[CLS]")
    assert found == [(index, "Dogs bark") for index in range(3)]
    cutting = {"truncation": "only_second", "max_length": 20, "stride": 4, "padding": True}
    theirs = own("Who?", CONTEXT, **cutting, return_overflowing_tokens=True)
    assert batch["input_ids"][batch["index"] == 0].tolist() == theirs["input_ids"]


FINE = {"query": "a", "passage": "b c"}
ANSWER = {"answers": [{"text": "c", "answer_start": 2}]}


@pytest.mark.parametrize(
    ("options", "usual", "last", "message"),
    [
        (
            {"truncation": "second"},
            {},
            {"query": "a " * 21},
            "the query has 21 tokens. That leaves 0",
        ),
        ({"stride": 9}, {}, {"query": "a " * 12, "passage": "b " * 30}, "must exceed stride=9"),
        ({"spans": "answers"}, ANSWER, {"passage": "b  c"}, "'c' is not at 2, .* It is at 3"),
        ({"spans": "answers"}, ANSWER, {"answers": ["c"]}, "needs a text and an answer_start"),
        (
            {"labels": ["x"]},
            {"label": "x"},
            {"label": "y"},
            "the label 'y', which is not in labels",
        ),
        ({}, {"label": 1}, {"label": float("nan")}, "the label is missing"),
        (
            {"group": "passage"},
            {"passage": ["b"]},
            {"passage": "b"},
            "a list of one or more passages",
        ),
        ({"group": "passage"}, {"passage": ["b"], "label": [1]}, {"label": [1, 0]}, "1 passages"),
        ({"group": "passage"}, {"passage": ["b"]}, {"passage": ["b"] * 30}, "over max_tokens=99"),
    ],
)
def test_a_bad_row_is_named(options, usual, last, message):
    rows = [FINE | usual] * 1500 + [FINE | usual | last]
    with pytest.raises(tkd.DataError, match=f"row 1500.*{message}"):
        tkd.PairDataset(rows, bert(keys=["query", "passage"], **options), max_tokens=99)


def test_a_token_budget_leaves_little_padding(data):
    dataset = tkd.PairDataset(
        questions(data, "en"), bert(384, keys=["question", "context"]), None, 4096
    )
    assert torch.cat([batch["attention_mask"].ravel() for batch in dataset]).float().mean() > 0.98


@pytest.mark.slow
def test_the_datamodule_numbers_text_labels_once_and_for_all():
    options = {"keys": ["query", "passage"], "max_length": 24}
    data = tkd.PairDataModule(ROWS, "bert-base-cased", 6, valid=ROWS[:3], seed=1, **options)
    expected = tkd.PairDataset(ROWS, bert(labels=["no", "yes"], keys=options["keys"]), 6, seed=1)
    assert epoch(data.train_dataloader()) == epoch(expected)
    later = tkd.PairDataModule(
        None, "bert-base-cased", 6, test=ROWS[1:2], predict=[FINE], **options
    )
    later.load_state_dict(data.state_dict())
    assert next(iter(later.test_dataloader()))["labels"].tolist() == [1]
    assert next(iter(later.predict_dataloader()))["index"].tolist() == [0]
