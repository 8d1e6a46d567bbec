"""`Texts` and `pack_texts`, against real tokenizers."""

import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pyarrow as pa
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import plain, tokenizer

WORDS = ["", "a cat", "unbelievably, Köln [SEP] 北京", " the dog sat on it " * 5, "x"]
TOKENIZERS = [
    ("bert-base-cased", {}),
    ("roberta-base", {}),
    ("bert-base-cased", {"padding_side": "left", "truncation_side": "left"}),
]


@pytest.mark.parametrize("length", [None, 9])
@pytest.mark.parametrize(("name", "options"), TOKENIZERS)
def test_texts_and_pairs_are_the_tokenizers_own(name, options, length):
    own, ids = tokenizer(name, **options), [3, 1, 2, 3, 4]
    cut = {"padding": True, "truncation": True, "max_length": length, "return_tensors": "pt"}
    expected = own([WORDS[id] for id in [0, *ids]], return_token_type_ids=False, **cut)
    assert plain(tkd.Texts(WORDS, own, length)[[0, *ids]]) == plain(expected)
    texts, others = tkd.Texts(pa.array(WORDS), own), [1, 3, 4, 4, 1]
    expected = own(*([WORDS[id] for id in part] for part in (ids, others)), **cut)
    assert plain(tkd.pack_texts([(texts, ids), (texts, torch.tensor(others))], length)) == plain(
        expected
    )


@pytest.mark.parametrize("length", range(7, 40, 3))
def test_three_segments_are_cut_as_the_collator_cuts_them(length):
    own, ids = tokenizer("bert-base-cased"), np.random.default_rng(0).integers(0, 5, (3, 30))
    texts = tkd.Texts(np.array(WORDS), own)
    expected = tkd.PairCollator(own, length)([tuple(WORDS[id] for id in row) for row in ids.T])
    del expected["p_mask"]
    assert plain(tkd.pack_texts([(texts, part) for part in ids], length)) == plain(expected)


def test_ids_keep_their_shape_and_are_broadcast():
    texts = tkd.Texts(WORDS, tokenizer("bert-base-cased"))
    packed = tkd.pack_texts([(texts, [[1], [4]]), (texts, [0, 1, 4])])["input_ids"]
    assert packed.shape == (2, 3, 7)
    assert packed[1, 1, :6].tolist() == tokenizer("bert-base-cased")("x", "a cat")["input_ids"]
    assert texts[[]]["input_ids"].shape == (0, 0)


def test_what_would_be_wrong_is_refused():
    own = tokenizer("bert-base-cased")
    texts = tkd.Texts(["a", "b " * 300, "c " * 600], own)
    with pytest.raises(tkd.DataError, match=r"text 2 has 602 tokens.*max_length=512"):
        texts[[0]]
    with pytest.raises(tkd.DataError, match=r"row 1 has more tokens.*max_length=512"):
        tkd.pack_texts([(texts, [0, 1]), (texts, 1)])
    with pytest.raises(IndexError, match="no text -1"):
        tkd.pack_texts([(texts, [-1])])
    with pytest.raises(tkd.DataError, match="text 1 is missing"):
        tkd.Texts(["a", None], own)
    with pytest.raises(ValueError, match="different tokenizers"):
        tkd.pack_texts([(texts, 0), (tkd.Texts(["a"], tokenizer("roberta-base")), 0)])


def test_a_spawned_worker_gets_the_tokens_without_a_copy():
    texts = tkd.Texts(WORDS * 2000, tokenizer("bert-base-cased"))
    before = plain(texts[-5:])
    assert len(sent := ForkingPickler.dumps(texts)) < len(pickle.dumps(texts)) / 30
    assert plain(pickle.loads(sent)[-5:]) == plain(texts[-5:]) == before
