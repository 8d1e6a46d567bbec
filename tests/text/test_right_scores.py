"""Scores count each of the file's own words once, whatever the batches hold in their place."""

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset
from udtools import udeval

import torchkg_data as tkd
from tests.helpers import tokenizer
from torchkg_data.text.parsing import scores as scoring

KNOWN = ["root", "dep", "obl", "nmod:poss", "nsubj", "punct", "case"]
BANK = tkd.Treebank(
    (["a"] * size, range(size), ["root"] + ["obl"] * (size - 1)) for size in (1, 2, 2, 3, 5, 8, 9)
)


@pytest.fixture(scope="module")
def bert():
    return tokenizer("bert-base-cased")


@pytest.fixture(scope="module")
def collate(bert):
    return tkd.DependencyCollator(bert, KNOWN)


@pytest.fixture(scope="module")
def english(files):
    return tkd.Treebank.load(files["UD_English-EWT/en_ewt-ud-dev"])[:120]


@pytest.mark.parametrize("unknown", ["dep", -100, len(KNOWN)])
def test_unknown_labels_are_scored_as_the_file_has_them(unknown, english, bert, tmp_path):
    options = {"unknown_rel": unknown, "unknown_tag": "X", "tags": {"upos": ["NOUN", "X"]}}
    collate = tkd.DependencyCollator(bert, KNOWN, **options)
    official, whole = tkd.AttachmentScores(rels=KNOWN), tkd.AttachmentScores(subtypes=True)
    parses, generator = [], torch.Generator().manual_seed(0)
    for batch in tkd.DependencyDataset(english, collate, 50):
        ids = torch.randint(len(KNOWN), batch["rels"].shape, generator=generator)
        predicted = batch["arcs"], ids, {"upos": ids % 2}
        official.update({key: value.clone() for key, value in batch.items()}, *predicted)
        whole.update(batch, *predicted)
        parses += collate.decode(batch, *predicted)
    parses.sort()
    english.save(tmp_path / "gold")
    tags = {"upos": [parse.tags["upos"] for parse in parses]}
    english.save(tmp_path / "system", rels=[parse.rels for parse in parses], tags=tags)
    theirs = udeval.evaluate(*(udeval.load_conllu_file(tmp_path / n) for n in ("gold", "system")))
    expected = {name: theirs[name.upper()].f1 for name in ("uas", "las", "upos")}
    assert official.compute() == pytest.approx(expected)
    pairs = [zip(s.rels, parse.rels, strict=True) for s, parse in zip(english, parses, strict=True)]
    same = [gold == own for words in pairs for gold, own in words]
    assert whole.compute()["las"] == sum(same) / len(same) < expected["las"]


@pytest.mark.parametrize("unknown", ["dep", -100, 99])
def test_predicting_the_replacement_is_wrong(unknown, bert):
    collate = tkd.DependencyCollator(bert, KNOWN, unknown_rel=unknown)
    batch = collate([(["a", "b", "c"], [0, 1, 1], ["root", "obl:agent", "clf"])])
    for ids, subtypes, right in (
        (batch["rels"], False, 1),
        ([[0, 0, 2, -1]], False, 2),
        ([[0, 0, 2, -1]], True, 1),
    ):
        scores = tkd.AttachmentScores(subtypes=subtypes).update(batch, batch["arcs"], ids)
        assert scores.compute()["las"] == right / 3


def test_no_features_is_an_unknown_tag_like_any_other(english, bert):
    feats = [tag for tag in english.vocabulary("feats") if tag != "_"]
    with pytest.raises(tkd.DataError, match=r"the feats '_'.*unknown_tag="):
        tkd.DependencyCollator(bert, english.rels, tags={"feats": feats})(english[:1])


def scored(batches):
    """Give every word the head 1, which is right for the second word of each chain."""
    scores = tkd.AttachmentScores()
    for batch in batches:
        scores.update(batch, torch.ones_like(batch["arcs"]), batch["rels"])
    return scores


@pytest.mark.parametrize("sizes", [{"batch_size": 2}, {"max_tokens": 12}])
@pytest.mark.parametrize("world_size", [2, 3, 9])
def test_the_datasets_repeats_are_neither_scored_nor_decoded(sizes, world_size, collate):
    places = ({"rank": rank, "world_size": world_size} for rank in range(world_size))
    batches = [b for own in places for b in tkd.DependencyDataset(BANK, collate, **sizes, **own)]
    assert scored(batches).compute() == {"uas": 6 / 30, "las": 6 / 30}
    parses = [p for batch in batches for p in collate.decode(batch, batch["arcs"], batch["rels"])]
    assert sorted(parse.index for parse in parses) == list(range(len(BANK)))


def across_ranks(loaders, monkeypatch):
    monkeypatch.setattr(scoring, "process_group_place", lambda: (0, len(loaders)))
    parts, every = [], list(map(scored, loaders))
    monkeypatch.setattr(scoring, "from_every_rank", lambda own: parts.append(own) or parts)
    return [scores.compute() for scores in every][-1]


@pytest.mark.parametrize("world_size", [2, 5, 9])
def test_a_distributed_samplers_repeats_are_not_scored(world_size, collate, monkeypatch):
    samplers = (DistributedSampler(BANK, world_size, rank) for rank in range(world_size))
    loaders = [DataLoader(BANK, 3, sampler=own, collate_fn=collate) for own in samplers]
    assert across_ranks(loaders, monkeypatch) == {"uas": 6 / 30, "las": 6 / 30}


def test_ranks_with_sentences_of_their_own_lose_none(collate, monkeypatch):
    other_word = tkd.Treebank([(["b"], [0], ["root"])])
    banks = [BANK[::2], BANK[1::2], other_word, [tuple(BANK[1])] * 2]
    loaders = [DataLoader(bank, 3, collate_fn=collate) for bank in banks]
    assert across_ranks(loaders, monkeypatch)["uas"] == 8 / 35


class Adding(tkd.DependencyCollator):
    def __call__(self, sentences):
        return {**super().__call__(sentences), "more": 1}


def test_a_subclasses_own_dict_can_be_scored(bert):
    assert scored(tkd.DependencyDataset(BANK, Adding(bert, KNOWN), 4)).compute()["las"] == 6 / 30


def test_sentences_of_separate_concatenations_do_not_share_an_index(collate):
    mixed = [*(BANK[:2] + BANK[2:3]), *(BANK[3:5] + BANK[5:])]
    [batch] = tkd.DependencyDataset(mixed, collate, 9, shuffle=False)
    assert batch["index"].tolist() == list(range(7))
    with pytest.raises(tkd.DataError, match="of different treebanks"):
        collate([mixed[0], BANK[3:][0]])


def test_batches_stay_on_the_cpu_under_another_default_device(bert):
    collate = tkd.DependencyCollator(bert, KNOWN, unknown_rel="dep", too_long="window")
    with torch.device("meta"):
        batches = [collate(BANK), *tkd.DependencyDataset(BANK, collate, 7, rank=1, world_size=2)]
        assert {value.device.type for batch in batches for value in batch.values()} == {"cpu"}
        assert scored(batches[:1]).compute()["las"] == 6 / 30


def test_a_subset_within_a_concatenation_has_the_joined_positions(collate):
    joined = Subset(BANK, [3, 2]) + BANK[4:]
    indexes = [batch["index"].tolist() for batch in DataLoader(joined, 3, collate_fn=collate)]
    assert indexes == [[0, 1, 2], [3, 4]]


def test_a_part_of_a_batch_is_refused_if_it_would_be_scored_wrongly(bert, monkeypatch):
    collate = tkd.DependencyCollator(bert, KNOWN, unknown_rel="dep")
    batch = collate([(["a", "b"], [0, 1], ["root", "clf"])])
    part, scores = {k: batch[k] for k in ("arcs", "rels")}, tkd.AttachmentScores(rels=collate.rels)
    with pytest.raises(tkd.DataError, match="lacks 'unknown_rels'"):
        scores.update(part, batch["arcs"], batch["rels"])
    assert scores.update({**batch}, batch["arcs"], batch["rels"]).compute()["las"] == 1 / 2
    monkeypatch.setattr(scoring, "process_group_place", lambda: (0, 2))
    with pytest.raises(tkd.DataError, match="neither 'index' nor 'repeated'"):
        scores.update(part, batch["arcs"])


@pytest.mark.parametrize("world_size", [2, 4, 9])
def test_a_samplers_repeat_of_a_tuple_is_refused(world_size, collate, monkeypatch):
    def loaders(rows, size):
        samplers = (DistributedSampler(rows, size, rank) for rank in range(size))
        return [DataLoader(rows, 3, sampler=own, collate_fn=collate) for own in samplers]

    rows = list(map(tuple, BANK[2:]))
    with pytest.raises(tkd.DataError, match=r"Treebank\(sentences\)"):
        across_ranks(loaders(rows, world_size), monkeypatch)
    for own in (loaders(rows, 5), loaders(tkd.Treebank(rows), world_size)):
        assert across_ranks(own, monkeypatch)["uas"] == 5 / 27
