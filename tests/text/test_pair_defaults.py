"""With no options, pairs are read right, or refused with advice that gives the right result."""

import csv
import io
import random
import re

import numpy as np
import pandas as pd
import pytest
import tokenizers
import torch
import transformers

import torchkg_data as tkd
from tests.helpers import epoch, plain, tokenizer
from tests.text.test_pair_dataset import BY_IDS, CONTEXT, bert, questions
from torchkg_data.text.pairs.segment_keys import SegmentKeys

IDS = [([1] * (1 + n), [2]) for n in range(100)]


def joined(batches, key):
    return [value for batch in batches for value in plain(batch[key])[1]]


def module(rows, **options):
    return tkd.PairDataModule(rows, tokenizer("bert-base-cased"), 2, shuffle=False, **options)


def with_labels(*labels, key="label"):
    return [{"text": "a", key: label} for label in labels]


def test_batches_are_random_or_in_order_unless_they_are_bucketed():
    def batches(**options):
        dataset = tkd.PairDataset(IDS, tkd.PairCollator(**BY_IDS), 10, **options)
        return [batch["index"].tolist() for _ in range(3) for batch in dataset]

    assert len(set(map(frozenset, batches()))) == 30
    tens = [list(range(n, n + 10)) for n in range(0, 100, 10)]
    assert sorted(batches(bucket=True)) == sorted(batches(max_tokens=9999)) == sorted(tens * 3)
    in_order = tkd.PairDataset(IDS[::-1], tkd.PairCollator(**BY_IDS), 10, shuffle=False)
    assert joined(in_order, "index") == list(range(100))


def test_the_refusal_of_an_old_state_gives_the_arguments_that_resume_it():
    def dataset(max_length=None, **options):
        rows = [{"ids": [1] * (9 * n), "score": n / 10} for n in range(20)]
        collate = tkd.PairCollator(None, max_length, keep=["score"], **BY_IDS)
        return tkd.PairDataset(rows, collate, 4, **options)

    # This was the state of `dataset()` while bucketing and max_length=128 were the defaults.
    identity = {"dataset": "PairDataset", "data": "20 rows, sha256 3aaff4f81d96154c", "seed": 0}
    identity |= {"shuffle": True, "drop_last": False, "max_tokens": None, "global_batch_size": 4}
    state = {"version": 1, "epoch": 0, "step": 2, "identity": identity}
    with pytest.raises(ValueError, match=r"bucket=True.*max_length=128"):
        dataset().loader().load_state_dict(state)
    with pytest.raises(ValueError, match=r"other data.*max_length=128"):
        dataset(bucket=True).load_state_dict(state)
    (resumed := dataset(128, bucket=True)).load_state_dict(state)
    assert epoch(resumed) == epoch(dataset(128, bucket=True))[2:]
    with pytest.raises(ValueError, match=r"bucket=False$"):
        resumed.load_state_dict(dataset(128).state_dict())


def test_the_limit_is_the_models_own_and_a_longer_row_is_refused():
    own, rows = tokenizer("bert-base-cased"), [("Who?", "a " * n) for n in (1, 507, 508)]
    assert bert(None)(rows[:2])["input_ids"][1].tolist() == own(*rows[1])["input_ids"]
    for make in (bert(None), lambda rows: tkd.PairDataset(rows, bert(None), 2)):
        with pytest.raises(tkd.DataError, match=r"row 2 has 513 .*max_length=512.*stride=128"):
            make(rows)
    cut = own(*rows[2], truncation=True)["input_ids"]
    for collate in (bert(512), bert(None, truncation="second"), bert(None, stride=128)):
        assert collate(rows[2:])["input_ids"][0].tolist() == cut
    assert tkd.PairCollator(**BY_IDS)([[1] * 9000])["input_ids"].shape == (1, 9002)
    with pytest.raises(ValueError, match="need max_length"):
        tkd.PairCollator(**BY_IDS, fixed_length=True)


@pytest.mark.parametrize("options", [{}, {"label_dtype": torch.float32}])
def test_labels_from_a_csv_reader_are_numbers_of_one_type_in_every_split(options):
    train = csv.DictReader(io.StringIO("text,gold\na,0.5\nb,4.2\nc,10\n"))
    data = module(train, valid=with_labels("3", key="gold"), label="gold", **options)
    found = [plain(b["labels"]) for b in (*data.train_dataloader(), *data.val_dataloader())]
    assert found == [plain(torch.tensor(own)) for own in ([0.5, 4.2], [10.0], [3.0])]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["10", "2", "-1"], [10, 2, -1]),
        (["1", "3+", "2"], [0, 2, 1]),
        (["02", "01"], [1, 0]),
        ([b"yes", b"no"], [1, 0]),
        (["0.5", "1", ""], "row 2: the label is missing"),
        (["1", "2", "NA"], "row 2 of train.*'NA'.*labels="),
        (["0.5", "high"], "row 1 of train.*'high'.*labels="),
        (["0,5", "4,2"], "row 0 of train.*labels="),
    ],
)
def test_text_labels_are_numbers_or_classes_or_refused(labels, expected):
    rows, options = with_labels(*labels), {}
    if isinstance(expected, str):
        with pytest.raises(tkd.DataError, match=expected):
            module(rows).train_dataloader()
        expected, options = list(range(len(labels))), {"labels": labels}
    assert joined(module(rows, **options).train_dataloader(), "labels") == expected


def test_label_names_the_labels_column():
    frame = pd.DataFrame({"text": ["a", "b"], "sentiment": ["good", "bad"], "year": [1999, 2000]})
    with pytest.raises(tkd.DataError, match=r"'sentiment'.*keys=.*label="):
        module(frame).train_dataloader()
    with pytest.raises(tkd.DataError, match=r"no column 'sentimnet'.*'sentiment'"):
        module(frame, keys=["text"], label="sentimnet").train_dataloader()
    unlabelled = frame.drop(columns="sentiment")
    data = module(frame.itertuples(), label="sentiment", predict=unlabelled, keys="text")
    [batch], [bare] = data.train_dataloader(), data.predict_dataloader()
    assert (batch["labels"].tolist(), "labels" in bare) == ([1, 0], False)
    assert batch["input_ids"].tolist() == [[101, 170, 102], [101, 171, 102]]
    both = [{"text": "a", "label": 3, "labels": 4}]
    with pytest.raises(tkd.DataError, match=r"row 0 .* differ.*label="):
        bert()(both)
    assert bert(label="label")(both)["labels"].tolist() == [3]


def test_a_label_among_the_segments_is_found_one_row_at_a_time():
    rows = [{"text": f"Film number {n}", "gold": ["ham", "spam"][n % 2]} for n in range(9)]
    collate = bert()
    with pytest.raises(tkd.DataError, match="'gold' looks like a label"):
        [collate([row]) for row in rows]


def test_sound_tables_are_not_refused(data):
    rows = questions(data, "en") + questions(data, "zh")
    words = sorted({word for row in rows[:1190] for word in row["question"].split()})
    kinds = {
        "question": lambda row, rng: row["question"],
        "context": lambda row, rng: row["context"][:60],
        "answer": lambda row, rng: row["answers"][0]["text"],
        "word": lambda row, rng: rng.choice(words),
    }
    names = ["a b", "s1 s2", "source target", "left right", "text text_pair", "anchor positive"]
    spec = bert().encoder.spec
    for seed in range(300):
        rng = random.Random(seed)
        columns = dict(zip(rng.choice(names).split(), rng.sample(list(kinds), 2), strict=True))
        own = rng.sample(rows[:1190] if seed % 3 else rows[1190:], rng.choice([1, 2, 5, 9, 40]))
        table = [{k: kinds[kind](row, rng) for k, kind in columns.items()} for row in own]
        # Only the choice of keys is under test, so nothing is tokenised.
        chooser, size = SegmentKeys(spec), rng.choice([1, 4, 40])
        for start in [*range(0, len(table), size)] * 3:
            assert chooser.of(table[start : start + size], 0) == list(columns), seed
        assert SegmentKeys(spec).of([tuple(row.values()) for row in table], 0) == [], seed


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([20000001.0, 1700000001.25, 0.1, 3], torch.float64),
        (list(np.float32([0.1, 2])), torch.float32),
        ([2**53 + 1, 7], torch.int64),
        ([2**53 + 1, 0.5], None),
    ],
)
def test_kept_values_are_unchanged_even_under_the_name_index(values, dtype):
    rows = [{"ids": [1], "index": value} for value in values]
    collate = tkd.PairCollator(keep=["index"], **BY_IDS)
    for batch in (collate(rows), *tkd.PairDataset(rows, collate, 9, shuffle=False)):
        assert plain(batch["index"]) == (values if dtype is None else [str(dtype), values])


def test_a_kept_date_stays_a_date():
    date = np.datetime64("2020-01-01", "ns")
    [kept] = tkd.PairCollator(keep=["at"], **BY_IDS)([{"ids": [1], "at": date}])["at"]
    assert kept is date


def answers_of(batch, rows):
    keys = ("index", "start_positions", "end_positions", "offsets")
    return {
        index: rows[index]["context"][offsets[first][0] : offsets[last][1]]
        for index, first, last, offsets in zip(*(batch[key].tolist() for key in keys), strict=True)
        if first
    }


def asked(text, start=None, context=CONTEXT):
    answers = {"text": [text], "answer_start": [context.index(text) if start is None else start]}
    return {"context": context, "question": "Who barks?", "answers": answers}


@pytest.mark.parametrize("extra", [{}, {"id": "5733be", "title": "Pets"}])
def test_the_context_is_found_in_any_order(extra):
    rows, options = [extra | asked("Dogs")], {"stride": 4, "spans": "answers"}
    expected = bert(keys=["question", "context"], **options)(rows)
    assert plain(bert(**options)(rows)) == plain(expected)
    first = bert(keys=["context", "question"], **options)(rows)
    assert first["context_mask"][:, 1].all()
    inside = [batch["input_ids"][batch["context_mask"]].tolist() for batch in (first, expected)]
    assert (inside[0], answers_of(first, rows)) == (inside[1], {0: "Dogs"})


def test_a_query_is_never_the_segment_that_is_cut():
    expected = bert(truncation="second")([("Who?", CONTEXT)])
    frame = pd.DataFrame([{"text": CONTEXT, "query": "Who?"}])
    for rows in (frame.to_dict("records"), frame.itertuples(index=False)):
        assert plain(bert(truncation="second")(rows)) == plain(expected)
    with pytest.raises(tkd.DataError, match=r"'a' is far longer.*keys="):
        bert(512, stride=4)([{"a": CONTEXT * 3, "b": "Who?"}])


@pytest.mark.parametrize("options", [{"max_length": 24}, {"max_length": 14, "stride": 0}])
def test_the_advised_stride_puts_every_answer_in_a_window(options):
    texts = ["Cats", "Dogs bark", "purr. Cats purr. Cats purr. Dogs"]
    rows = [asked(text) for text in texts]
    with pytest.raises(tkd.DataError, match=r"lies whole in no window.*stride=.*skip") as caught:
        tkd.PairDataset(rows, bert(spans="answers", **options), 99)
    advice = {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", str(caught.value))}
    [batch] = tkd.PairDataset(rows, bert(spans="answers", **options | advice), 99)
    assert answers_of(batch, rows) == dict(enumerate(texts))


@pytest.mark.parametrize("stride", [None, 0])
def test_bad_answers_are_refused_by_their_cause_or_skipped_and_counted(stride):
    bad = {
        "is not at 3.*It is at 99": asked("Dogs", 3),
        "answer_start -1, which is no position.*does not hold": asked("Mice", -1),
        "answer_start -1, which is no position.*It is at 99": asked("Dogs", -1),
        "no window": asked(CONTEXT),
        "erases": asked("\u200b", context="a \u200b b"),
    }
    for cause, row in bad.items():
        with pytest.raises(tkd.DataError, match=f"row 1: .*{cause}.*bad_answers='skip'"):
            bert(spans="answers", stride=stride)([asked("Cats"), row])
    rows = [*bad.values(), asked("Cats"), asked("", -1), asked("purr")]
    rows = [row | {"n": n} for n, row in enumerate(rows)]
    collate = bert(spans="answers", stride=stride, bad_answers="skip", keep=["n"])
    with pytest.warns(tkd.DataWarning, match="5 rows are left out"):
        batch, dataset = collate(rows), tkd.PairDataset(rows, collate, 99, shuffle=False)
    assert (epoch(dataset), dataset.num_skipped) == ([plain(batch)], 5)
    assert answers_of(batch, rows) == {5: "Cats", 7: "purr"}
    assert (batch["n"].tolist(), {*batch["n"].tolist()}) == (batch["index"].tolist(), {5, 6, 7})


def test_a_first_letter_that_the_tokenizer_trims_is_part_of_the_span():
    # As in RobBERT, the text gets a space in front, of which the trimming knows nothing.
    backend = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
    backend.train_from_iterator(["Rotterdam A Who barks?"] * 2, special_tokens=["<s>", "</s>"])
    backend.post_processor = tokenizers.processors.RobertaProcessing(
        ("</s>", 1), ("<s>", 0), trim_offsets=True, add_prefix_space=False
    )
    own = transformers.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, pad_token="<s>")
    assert own("Rotterdam", return_offsets_mapping=True)["offset_mapping"][1] == (1, 9)
    texts = ["Rotterdam", "A", "Één"]
    for before in ("", " ", "In ", "Who</s>"):
        rows = [asked(text, context=f"{before}{text} barks") for text in texts]
        batch = tkd.PairCollator(own, spans="answers")(rows)
        assert answers_of(batch, rows) == dict(enumerate(texts))


@pytest.mark.parametrize("keys", [None, ["a", "b"]])
@pytest.mark.parametrize("row", [0, 1024])
@pytest.mark.parametrize("flaw", [None, float("nan"), 42, ...])
def test_a_missing_text_is_named_by_its_row_and_column(keys, row, flaw):
    rows = [{"a": [5], "b": [6]} for _ in range(1025)]
    rows[row] = {"a": [5]} if flaw is ... else {"a": [5], "b": flaw}
    with pytest.raises(tkd.DataError, match=rf"(?=.*\brow {row}\b).*'b'"):
        tkd.PairDataset(rows, tkd.PairCollator(keys=keys, **BY_IDS), 2)


def test_a_missing_value_is_refused_only_where_a_text_belongs():
    with pytest.raises(tkd.DataError, match="row 1: the text in column 0 is missing"):
        bert()([("a", "b"), (None, "b")])
    with pytest.raises(tkd.DataError, match="row 0: the text in column 'p' is missing"):
        bert(group="p")([{"q": "a", "p": ["b", None]}])
    rows = [{"text": "a", "year": year} for year in (None, 1999)]
    assert plain(bert()(rows)) == plain(bert()(["a", "a"]))


@pytest.mark.parametrize("label", [1, 0.5, "2", [1, 0]])
def test_batches_are_on_the_cpu_whatever_the_default_device(label):
    rows = [{"ids": [n], "label": label, "score": n / 3} for n in range(3)]

    def batches():
        collate = tkd.PairCollator(keep=["score"], **BY_IDS)
        sizes = [{"batch_size": 2}, {"max_tokens": 9}]
        datasets = (tkd.PairDataset(rows, collate, mark_repeats=True, **own) for own in sizes)
        return [plain(collate(rows)), *map(epoch, datasets)]

    with torch.device("meta"):
        found = batches()  # A tensor on that device has no values to list.
    assert found == batches()
