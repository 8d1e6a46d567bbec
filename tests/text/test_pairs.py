import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import torchkg_data as tkd
from tests.helpers import plain, tokenizer
from tests.text.conftest import TOKENIZERS

SEGMENTS = st.lists(st.lists(st.integers(10, 99), max_size=9), min_size=1, max_size=4)


def dealt_in_turn(seqs, budget):
    kept = [[] for _ in seqs]
    places = sorted((at, n) for n, seq in enumerate(seqs) for at in range(len(seq)))
    for at, n in places[:budget]:
        kept[n].append(seqs[n][at])
    return kept


@given(SEGMENTS, st.integers(0, 30))
def test_truncation_deals_the_budget_a_token_at_a_time(seqs, budget):
    assert tkd.truncate_seqs_equal(seqs, budget) == dealt_in_turn(seqs, budget)
    assert tkd.truncate_seqs_equal(sequences=seqs, max_len=budget) == dealt_in_turn(seqs, budget)


def test_concatenation_with_masks_and_more_sequences_than_separators():
    joined = tkd.concat_sequences(
        [["a", None], [], [(1,)]], [["|", "|"]], [[5, 6], [], [7]], [[8, 9]]
    )
    assert joined == (["a", None, "|", "|", (1,)], [0, 0, 0, 0, 2], [5, 6, 8, 9, 7])
    with pytest.raises(ValueError, match=r"seq_mask .* \[2\], not \[1\]"):
        tkd.concat_sequences([[1, 2]], [], seq_mask=[[0]])
    with pytest.raises(TypeError, match="list of lists"):
        tkd.concat_sequences([[1, 2]], ["[SEP]"])


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.integers(4, 30))
def test_the_collator_cuts_and_joins_as_the_two_functions_do(items, max_length):
    separators = [[1], [2, 2], [3]]
    batch = tkd.PairCollator(None, max_length, separators=separators, pad_id=7)(items)
    for row, item in enumerate(items):
        ids, types, mask = tkd.concat_sequences(dealt_in_turn(item, max_length - 4), separators)
        pad = batch["input_ids"].shape[1] - len(ids)
        expected = [
            ids + [7] * pad,
            types + [0] * pad,
            [1] * len(ids) + [0] * pad,
            mask + [1] * pad,
        ]
        assert [values[row].tolist() for values in batch.values()] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "side"), [*((name, "right") for name in TOKENIZERS), ("t5-small", "left")]
)
def test_uncut_batches_equal_the_tokenizers_own(name, side, files):
    theirs = tokenizer(name, padding_side=side)
    texts = [
        " ".join(s.words) for path in files.values() for s in list(tkd.Treebank.load(path))[:20]
    ]
    firsts, seconds = [*texts[::2], "", "a", ""], [*texts[1::2], "b", "", ""]
    collate = tkd.PairCollator(theirs, 512)
    for columns in ([firsts], [firsts, seconds]):
        own = theirs(
            *columns, padding=True, return_token_type_ids=True, return_special_tokens_mask=True
        )
        own["p_mask"] = own.pop("special_tokens_mask")
        ids = [theirs(column, add_special_tokens=False)["input_ids"] for column in columns]
        for given_as in (columns, ids):
            batch = collate(list(zip(*given_as, strict=True)))
            assert {key: value.tolist() for key, value in batch.items()} == dict(own)


def test_three_segments_masks_and_a_fixed_length():
    bert = tokenizer("bert-base-cased")
    collate = tkd.PairCollator(bert, 9, seq_mask=[1, 0, 0], separator_mask=2, fixed_length=True)
    batch = collate([([5] * 9, [6], [7] * 9), ([5], [], [7])])
    assert batch["input_ids"].tolist() == [
        [101, 5, 5, 102, 6, 102, 7, 7, 102],
        [101, 5, 102, 102, 7, 102, 0, 0, 0],
    ]
    assert batch["token_type_ids"][0].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1]
    assert batch["p_mask"][0].tolist() == [2, 1, 1, 2, 0, 2, 0, 0, 2]
    assert tkd.PairCollator(bert, pad_to_multiple_of=8)(["a"])["input_ids"].shape == (1, 8)


def test_items_in_any_form_and_through_a_worker():
    collate = tkd.PairCollator(tokenizer("bert-base-cased"))
    pairs = [("a", [171]), [np.array([170]), torch.tensor([171])], ([np.int64(170)], (171,))]
    items = [{"idx": n, "first": a, "second": b, "label": n} for n, (a, b) in enumerate(pairs)]
    items[1] = dict(reversed(items[1].items()))
    [batch] = DataLoader(items, 3, num_workers=1, collate_fn=collate)
    assert batch.pop("labels").tolist() == [0, 1, 2]
    assert batch["input_ids"].tolist() == [[101, 170, 102, 171, 102]] * 3
    assert plain(collate(pairs)) == plain(batch)
    assert collate(["a", [170], (170,), ("a",)])["input_ids"].tolist() == [[101, 170, 102]] * 4


def test_the_rows_of_a_frame_are_read_by_their_names():
    frame = pd.DataFrame({"note": ["z"], "text": ["a"], "label": [3]})
    collate = tkd.PairCollator(tokenizer("bert-base-cased"), keys="text")
    for row in (frame.iloc[0], *frame.itertuples(), *frame.to_dict("records")):
        batch = collate([row])
        assert (batch["input_ids"].tolist(), batch["labels"].tolist()) == ([[101, 170, 102]], [3])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert-base-cased", "t5-small"])
def test_special_tokens_given_twice_are_refused(name):
    own = tokenizer(name)
    ids, bare = (own("hi", add_special_tokens=add)["input_ids"] for add in (True, False))
    for item in (ids, (bare, ids)):
        with pytest.raises(tkd.DataError, match=r"add_special_tokens=False.*separators=\[\]"):
            tkd.PairCollator(own)([item])
    assert tkd.PairCollator(own)([bare])["input_ids"].tolist() == [ids]
    assert tkd.PairCollator(own, separators=[])([ids])["input_ids"].tolist() == [ids]
    html = "<b>new</b> <s>old</s>"
    assert tkd.PairCollator(own)([html])["input_ids"].tolist() == [own(html)["input_ids"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        ([("a", "b", 1)], TypeError, "neither text nor ids"),
        ([([1.5], [2])], TypeError, "integer"),
        ([{"a": "x", "b": "y", "url": "z"}], ValueError, "keys="),
        ([{"text": "x", "label": 1, "label_text": "good"}], ValueError, "keys="),
        ([{"a": "x", "label": 1}, {"a": "y"}], ValueError, "every item"),
        ([{"a": "x", "b": None}, {"a": "y", "b": "z"}], ValueError, "'b' is missing"),
        ([{"a": "x", "b": float("nan")}], ValueError, "'b' is missing"),
        ([{"a": "x"}, {"a": "y", "b": "z"}], ValueError, "one item has the segments"),
        ([{"a": "x", "b": 3}, {"a": "y", "b": "z"}], ValueError, "one item has the segments"),
        ([b"\xff"], tkd.DataError, "not UTF-8"),
        ([{"a": "x", "label": [{}]}], ValueError, "a list of numbers"),
        ([{"a": "x", "label": b"good"}], ValueError, "is text, but a label must be a number"),
        ([{"a": "x", "label": [1]}, {"a": "x", "label": [1, 0]}], ValueError, "one shape"),
        ([("a",) * 9], ValueError, "separators alone take 10"),
    ],
)
def test_bad_items_are_explained(items, error, message):
    with pytest.raises(error, match=message):
        tkd.PairCollator(tokenizer("bert-base-cased"), 8)(items)


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.integers(4, 300), st.booleans())
def test_marking_rows_and_the_dataset_change_no_token(items, max_length, is_fixed):
    options = {"separators": [[1], [2, 2], [3]], "pad_id": 7, "fixed_length": is_fixed}
    collate = tkd.PairCollator(None, max_length, **options)
    marked = plain(tkd.PairCollator(None, max_length, mark_truncated=True, **options)(items))
    is_cut = [sum(map(len, item)) + 4 > max_length for item in items]
    marks = {"index": torch.arange(len(items)), "truncated": torch.tensor(is_cut)}
    assert marked == plain(collate(items) | marks)
    [batch] = tkd.PairDataset(items, collate, len(items))
    assert marked == plain({key: rows[batch["index"].argsort()] for key, rows in batch.items()})


@pytest.mark.parametrize("options", [{}, {"truncation": "second"}])
def test_ids_keep_all_their_bits_and_a_float_is_no_id(options):
    collate = tkd.PairCollator(separators=[[9], [9]], pad_id=0, **options)
    items = [([1], [np.int64(2), -(2**40)]), ([3], [2**62])]
    expected = [[1, 9, 2, -(2**40), 9], [3, 9, 2**62, 9, 0]]
    [batch] = tkd.PairDataset(items, collate, 2, bucket=True)
    assert collate(items)["input_ids"].tolist() == batch["input_ids"].tolist()[::-1] == expected
    with pytest.raises(TypeError, match="integer"):
        collate([([1], [2, 1.5])])


def test_a_batchs_labels_may_have_a_type_that_numpy_lacks():
    collate = tkd.PairCollator(separators=[[9]], pad_id=0, label_dtype=torch.bfloat16)
    assert plain(collate([{"ids": [5], "label": 0.5}])["labels"]) == ["torch.bfloat16", [0.5]]


def test_a_setting_cannot_be_changed_behind_a_datasets_back():
    with pytest.raises(AttributeError):
        tkd.PairCollator(separators=[[9]], pad_id=0).max_length = 4
