import functools

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Subset

import torchkg_data as tkd
from tests.helpers import plain, tokenizer
from tests.text.conftest import TOKENIZERS

RELS = {"root": 0, "dep": 1, "punct": 2}


def chain(words):
    return tkd.Sentence(words, list(range(len(words))), ["root"] + ["dep"] * (len(words) - 1))


def collator(name="bert-base-cased", rels=RELS, **options):
    return tkd.DependencyCollator(tokenizer(name), rels, **options)


@pytest.fixture(scope="module")
def dev(files):
    return tkd.Treebank.load(files["UD_English-EWT/en_ewt-ud-dev"])


@pytest.mark.slow
@pytest.mark.parametrize("name", TOKENIZERS)
def test_every_real_sentence_lines_up_with_the_tokenizers_own_words(name, files):
    banks = list(map(tkd.Treebank.load, files.values()))
    labels = sorted({rel for bank in banks for rel in bank.rels})
    collate = collator(name, {rel: id for id, rel in enumerate(labels)})
    reference = (
        tokenizer(name, add_prefix_space=True) if name == "roberta-base" else tokenizer(name)
    )
    for bank in banks:
        for batch in DataLoader(bank, batch_size=64, collate_fn=collate):
            sentences = [bank[index] for index in batch["index"].tolist()]
            # The reference would lose a word that it erases.
            words = [
                [
                    w if w.isascii() or reference.tokenize(w) else reference.unk_token
                    for w in s.words
                ]
                for s in sentences
            ]
            own = reference(
                words, is_split_into_words=True, padding=True, return_token_type_ids=True
            )
            for key in ("input_ids", "token_type_ids", "attention_mask"):
                assert batch[key].tolist() == own[key]
            for row, (_, heads, rels) in enumerate(sentences):
                word_ids = [0 if word is None else word + 1 for word in own.word_ids(row)]
                padding = batch["arcs"].shape[1] - 1 - len(heads)
                expected = {
                    "word_ids": word_ids,
                    "word_starts": [*map(word_ids.index, range(len(heads) + 1)), *[0] * padding],
                    "arcs": [-100, *heads, *[-100] * padding],
                    "rels": [-100, *map(labels.index, rels), *[-100] * padding],
                    "word_mask": [False, *[True] * len(heads), *[False] * padding],
                }
                assert {key: batch[key][row].tolist() for key in expected} == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TOKENIZERS, "gpt2", "t5-small"])
def test_no_word_vanishes_and_the_callers_tokenizer_is_unchanged(name):
    theirs = tokenizer(name)
    theirs("a", truncation=True, max_length=3)
    before = theirs.backend_tokenizer.to_str()
    batch = collator(name)(
        [chain(["a", "\u200b", "New York", theirs.pad_token or "x", "\xad", "end"])]
    )
    starts = batch["word_starts"][0]
    assert batch["word_ids"][0, starts].tolist() == list(range(7))
    assert batch["input_ids"][0, starts[0]] in theirs.all_special_ids
    assert theirs.pad_token_id not in batch["input_ids"][0].tolist()
    assert theirs.backend_tokenizer.to_str() == before
    if name.startswith("bert"):
        assert batch["input_ids"][0, starts[2]] == theirs.unk_token_id


def test_unannotated_words_are_ignored_and_punctuation_is_marked():
    sentence = (["Hi", "...", "$", "``"], [0, None, 1, 1], ["root", "_", "dep", "punct"])
    batch = collator(pad_to_multiple_of=16, punct_mask=True)([sentence])
    assert batch["input_ids"].shape == (1, 16)
    assert batch["arcs"].tolist() == [[-100, 0, -100, 1, 1]]
    assert batch["rels"].tolist() == [[-100, 0, -100, 1, 2]]
    assert batch["punct_mask"].tolist() == [[False, False, True, False, True]]
    assert batch["punct_mask"].dtype == batch["word_mask"].dtype == torch.bool


@pytest.mark.parametrize(
    "rels",
    [
        ["root", "dep", "punct"],
        ("root", "dep", "punct"),
        {"punct": 2, "root": 0, "dep": 1},
        tkd.Vocabulary(["root", "dep", "punct"]),
    ],
    ids=lambda rels: type(rels).__name__,
)
def test_the_relations_are_a_list_a_dict_or_a_vocabulary(rels):
    batch = collator(rels=rels, unknown_rel="dep")(
        [(["a", "b", "c"], [0, 1, 1], ["root", "punct", "x"])]
    )
    assert batch["rels"].tolist() == [[-100, 0, 2, 1]]


def test_a_dict_of_relations_may_have_gaps_but_a_list_may_not_repeat():
    assert collator(rels={"root": 7})([chain(["a"])])["rels"].tolist() == [[-100, 7]]
    with pytest.raises(ValueError, match="'root' is given twice"):
        collator(rels=["root", "root"])


def test_a_banks_relations_are_a_vocabulary_and_a_dict():
    bank = tkd.Treebank([chain(["a", "b"])])
    ids = collator(rels=bank.rels)([bank[0]])["rels"][0, 1:]
    assert isinstance(bank.rels, tkd.Vocabulary)
    assert bank.rels.labels(ids).tolist() == ["root", "dep"]
    assert dict(bank.rels) == {"dep": 0, "root": 1}


def test_an_unknown_relation_is_named_unless_it_has_a_fallback():
    sentences = [(["a"], [0], ["odd"])]
    with pytest.raises(tkd.DataError, match="'odd'"):
        collator()(sentences)
    assert collator(unknown_rel="dep")(sentences)["rels"][0, 1] == 1


def test_a_long_sentence_is_named_or_dropped_but_never_cut():
    bank = tkd.Treebank([chain(["a"] * 510), chain(["b"] * 511), chain(["c"])])
    with pytest.raises(tkd.DataError, match=r"sentence 1 \('b b .* 513 subwords"):
        tkd.DependencyDataset(bank, collator(), 2)
    dropping = collator(too_long="drop")
    with pytest.warns(tkd.DataWarning, match="1 too long"):
        dataset = tkd.DependencyDataset(bank, dropping, 2, shuffle=False)
    with pytest.warns(tkd.DataWarning, match="1 too long"):
        batch = dropping([bank[2], bank[1], bank[0]])
    assert plain(list(dataset)) == plain([batch])
    assert (batch["index"].tolist(), dataset.num_dropped, dropping.num_dropped) == ([2, 0], 1, 1)
    with pytest.raises(tkd.DataError, match="over max_tokens=100"):
        tkd.DependencyDataset(bank, collator(), max_tokens=100)


def test_bucketed_batches_are_the_collators_with_little_padding(dev):
    collate = collator(rels=dev.rels)
    dataset = tkd.DependencyDataset(dev, collate, 32)
    assert len(dataset) == 63
    for batch in dataset:
        assert plain(batch) == plain(collate([dev[index] for index in batch["index"]]))
    for _ in range(10):
        masks = torch.cat([batch["attention_mask"].ravel() for batch in dataset])
        assert 1 - masks.float().mean() <= 0.10


@pytest.mark.slow
@pytest.mark.parametrize("world_size", [1, 3, 7])
def test_a_token_budget_holds_on_every_rank_while_members_vary(dev, world_size):
    collate = collator(rels=dev.rels, pad_to_multiple_of=8)
    ranks = [
        tkd.DependencyDataset(dev, collate, max_tokens=1000, rank=rank, world_size=world_size)
        for rank in range(world_size)
    ]
    groupings = []
    for _ in range(2):
        batches = [batch for step in zip(*ranks, strict=True) for batch in step]
        assert len(batches) == len(ranks[0]) * world_size
        assert all(0 < batch["input_ids"].numel() <= 1000 for batch in batches)
        groupings.append({frozenset(batch["index"].tolist()) for batch in batches})
        assert sorted(i for batch in batches for i in batch["index"].tolist()) == list(range(2001))
    assert len(groupings[0] & groupings[1]) < len(groupings[0]) / 2
    other = tkd.DependencyDataset(dev, collate, max_tokens=1000, rank=0, world_size=2)
    with pytest.raises(ValueError, match=f"world_size is {world_size} in the state but 2"):
        other.load_state_dict(ranks[0].state_dict())


def test_attachment_scores_leave_out_repeats_unannotated_words_and_punctuation():
    sentence = (["a", "b", "c", ".", "d"], [0, 1, 1, 1, None], ["root", "dep", "dep", "punct", "_"])
    batch = collator(punct_mask=True)([sentence] * 2) | {"repeated": torch.tensor([False, True])}
    arcs = torch.tensor([[0, 0, 1, 2, 1, 0], [9] * 6])
    rels = torch.tensor([[0, 0, 2, 1, 2, 0], [9] * 6])
    assert tkd.AttachmentScores().update(batch, arcs, rels).compute() == {
        "uas": 3 / 4,
        "las": 2 / 4,
    }
    scores = tkd.AttachmentScores(punctuation=False)
    assert scores.update(batch, arcs, rels).compute() == {"uas": 2 / 3, "las": 1 / 3}
    assert scores.update(batch, batch["arcs"], batch["rels"]).compute()["uas"] == 5 / 6
    with pytest.raises(ValueError, match="root in column 0"):
        scores.update(batch, arcs[:, 1:])


def test_the_index_of_joined_banks_is_the_position_in_the_whole():
    first = tkd.Treebank([chain(["a"]), chain(["long"] * 9), chain(["b"])])
    second, collate = tkd.Treebank([chain(["c"]), chain(["d"])]), collator()
    for joined in (first + second, first + first, Subset(first, [2]) + second, [*second, *first]):
        [batch] = tkd.DependencyDataset(joined, collate, 9)
        assert sorted(batch["index"].tolist()) == list(range(len(joined)))
        rebuilt = tkd.Treebank(joined)
        assert plain(batch) == plain(collate([rebuilt[index] for index in batch["index"]]))
    with pytest.warns(tkd.DataWarning, match="too long"):
        [batch] = tkd.DependencyDataset(first + second, collator(max_length=5, too_long="drop"), 9)
    assert sorted(batch["index"].tolist()) == [0, 2, 3, 4]
    [batch] = tkd.DependencyDataset(Subset(first, [2]), collate, 9)
    assert batch["index"].tolist() == [2]
    with pytest.raises(tkd.DataError, match=r"collide.*Treebank\(\[\*first, \*second\]\)"):
        collate([*first, *second])
    nested = first + second + first
    for size in (1, 20):
        indexes = [batch["index"] for batch in DataLoader(nested, size, collate_fn=collate)]
        assert [index for part in indexes for index in part.tolist()] == list(range(len(nested)))


class Renaming(tkd.DependencyCollator):
    def __call__(self, sentences):
        renamed = [s._replace(rels=[rel.lower() for rel in s.rels]) for s in sentences]
        return super().__call__(renamed) | {"firsts": [s.words[0] for s in sentences]}


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [{"batch_size": 2}, {"max_tokens": 6}])
def test_the_dataset_calls_a_collators_subclass(sizes):
    short = [([word], [0], ["ROOT"]) for word in "abc"]
    joined = tkd.Treebank([chain(["long"] * 9), *short]) + tkd.Treebank(short[::-1])
    collate = Renaming(tokenizer("bert-base-cased"), RELS, max_length=5, too_long="drop")
    with pytest.warns(tkd.DataWarning, match="1 too long"):
        dataset = tkd.DependencyDataset(joined, collate, **sizes, mark_repeats=True)
    found = {}
    for batch in dataset.loader(num_workers=1):
        assert (batch["rels"].tolist(), batch["repeated"].any()) == ([[-100, 0]] * 2, False)
        found.update(zip(batch["index"].tolist(), batch["firsts"], strict=True))
    assert found == dict(enumerate("abccba", 1))


def test_batches_do_not_depend_on_numpys_default_integer(monkeypatch):
    """That integer has 32 bits on Windows before NumPy 2."""
    bank, collate = tkd.Treebank([chain(["a"]), chain(["b", "c"])]), collator()
    expected = plain([collate(bank)] * 3)
    monkeypatch.setattr(np, "arange", functools.partial(np.arange, dtype=np.int32))
    datasets = [tkd.DependencyDataset(bank, collate, 2, most, shuffle=False) for most in (None, 99)]
    assert plain([collate(bank), *datasets[0], *datasets[1]]) == expected
