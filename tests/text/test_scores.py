"""Attachment scores, with and without the subtypes of relations."""

import copy
import io

import pytest
import torch
from torch.utils._pytree import tree_map
from torch.utils.data import DataLoader
from udtools import udeval

import torchkg_data as tkd
from tests.helpers import plain, run_python, tokenizer

RELS = {"nmod:poss": 9, "root": 0, "nmod": 4, "nmod:tmod": 2}
SENTENCE = (["a", "b", "c"], [0, 1, 1], ["root", "nmod:poss", "nmod"])
PREDICTED = [[-100, 77, 2, 9]]


def test_by_default_the_scores_are_the_official_scorers(files, tmp_path):
    bank = tkd.Treebank.load(files["UD_English-EWT/en_ewt-ud-dev"])[:500]
    collate = tkd.DependencyCollator(tokenizer("bert-base-cased"), bank.rels)
    official, whole = tkd.AttachmentScores(), tkd.AttachmentScores(subtypes=True)
    heads, rels = [None] * len(bank), [None] * len(bank)
    for batch in tkd.DependencyDataset(bank, collate, 50):
        arcs, ids = batch["arcs"].clone(), batch["rels"].clone()
        arcs[::2] = torch.arange(arcs.shape[1]) - 1
        ids[:, ::3] = (ids[:, ::3] + 1) % len(bank.rels)
        for scores in (official, whole):
            scores.update(batch, arcs, ids)
        for row, (index, words) in enumerate(zip(batch["index"], batch["word_mask"], strict=True)):
            heads[index], rels[index] = arcs[row, words], bank.rels.labels(ids[row, words])
    bank.save(tmp_path / "gold")
    bank.save(tmp_path / "system", heads=heads, rels=rels)
    theirs = udeval.evaluate(*(udeval.load_conllu_file(tmp_path / n) for n in ("gold", "system")))
    assert official.compute() == pytest.approx({"uas": theirs["UAS"].f1, "las": theirs["LAS"].f1})
    assert whole.compute()["las"] < official.compute()["las"]


def test_among_several_collators_a_copied_batch_needs_its_relations():
    bert = tokenizer("bert-base-cased")
    batch = tkd.DependencyCollator(bert, RELS)([SENTENCE])
    tkd.DependencyCollator(bert, ["other"])
    copied = {key: value.clone() for key, value in batch.items()}
    for given, options in ((batch, {}), (copied, {"rels": RELS})):
        scores = tkd.AttachmentScores(subtypes=False, **options)
        assert scores.update(given, batch["arcs"], PREDICTED).compute()["las"] == 2 / 3
    with pytest.raises(ValueError, match=r"rels=collate\.rels"):
        tkd.AttachmentScores(subtypes=False).update(copied, batch["arcs"], PREDICTED)
    torch.save(batch, file := io.BytesIO())
    assert plain(torch.load(io.BytesIO(file.getvalue()), weights_only=True)) == plain(batch)


@pytest.mark.slow
def test_with_one_collator_a_workers_batch_needs_nothing_more():
    program = f"""
import torch, transformers, torchkg_data as tkd
collate = tkd.DependencyCollator(transformers.CanineTokenizer(), {RELS})
[batch] = torch.utils.data.DataLoader([{SENTENCE}], collate_fn=collate, num_workers=1)
print(tkd.AttachmentScores(subtypes=False).update(batch, batch["arcs"], {PREDICTED}).compute())
"""
    assert run_python("-c", program).strip() == str({"uas": 1.0, "las": 2 / 3})


def through_lightning(dataset):
    from lightning.pytorch.utilities import move_data_to_device

    return [move_data_to_device(batch, "cpu") for batch in dataset]


ROUTES = {
    "loader": lambda dataset: dataset.loader(num_workers=1),
    "plain loader": lambda dataset: DataLoader(dataset, None, num_workers=1),
    "copy": lambda dataset: map(copy.deepcopy, dataset),
    "to": lambda dataset: (batch.to("cpu", copy=True) for batch in dataset),
    "tree_map": lambda dataset: (tree_map(torch.clone, batch) for batch in dataset),
    "lightning": pytest.param(through_lightning, marks=pytest.mark.slow),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_each_batch_carries_the_relations_of_its_own_collator(route):
    swapped = RELS | {"root": 2, "nmod:tmod": 0}
    collators = [tkd.DependencyCollator(tokenizer("bert-base-cased"), r) for r in (RELS, swapped)]
    for collate, las in zip(collators, (2 / 3, 1 / 3), strict=True):
        [batch] = route(tkd.DependencyDataset([SENTENCE], collate, 1))
        assert plain(batch) == plain(collate([SENTENCE]))
        scores = tkd.AttachmentScores(subtypes=False).update(batch, batch["arcs"], PREDICTED)
        assert scores.compute()["las"] == las
