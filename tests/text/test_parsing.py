"""Tags, windows and predictions: from a treebank to batches, and back to a file."""

import conllu
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import plain, tokenizer

DEV, TEST = "UD_English-EWT/en_ewt-ud-dev", "UD_English-EWT/en_ewt-ud-test"
COLUMNS = {"lemma": 2, "upos": 3, "xpos": 4, "feats": 5}
TEXT = (
    "# text = Dogs can't\n1\tDogs\tdog\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t2:nsubj\t_\n"
    "2-3\tcan't\t_\t_\t_\t_\t_\t_\t_\t_\n2\tca\tcan\tAUX\tMD\t_\t0\troot\t0:root\t_\n"
    "3\tn't\tnot\tPART\t_\t_\t2\tadvmod\t2:advmod\t_\n3.1\tbark\tbark\tVERB\t_\t_\t_\t_\t2:x\t_\n\n"
)


@pytest.fixture
def bank(tmp_path):
    (tmp_path / "one.conllu").write_text(TEXT)
    return tkd.Treebank.load(tmp_path / "one.conllu")


def collator(bank, tags=COLUMNS, name="bert-base-cased", **options):
    vocabularies = {column: bank.vocabulary(column) for column in tags}
    return tkd.DependencyCollator(tokenizer(name), bank.rels, tags=vocabularies, **options)


def test_gold_ids_decode_into_the_very_file_even_through_windows(files, tmp_path):
    bank, parses, scores = tkd.Treebank.load(files[TEST]), [], tkd.AttachmentScores()
    collate = collator(bank, max_length=48, too_long="window")
    for batch in tkd.DependencyDataset(bank, collate, max_tokens=900):
        assert batch["input_ids"].numel() <= 900
        assert batch["input_ids"].shape[1] <= 48
        gold = batch["arcs"], batch["rels"], {name: batch[name] for name in COLUMNS}
        scores.update(batch, *gold)
        parses += collate.decode(batch, *gold)
    assert scores.compute() == dict.fromkeys(["uas", "las", *COLUMNS], 1)
    parses.sort()
    with open(files[TEST], encoding="utf-8") as file:
        theirs = [[w["upos"] for w in s if type(w["id"]) is int] for s in conllu.parse_incr(file)]
    assert [parse.tags["upos"] for parse in parses] == theirs
    _, heads, rels = zip(*parses, strict=True)
    tags = {name: [parse.tags[name] for parse in parses] for name in COLUMNS}
    bank.save(tmp_path / "out.conllu", heads=heads, rels=rels, tags=tags)
    assert (tmp_path / "out.conllu").read_bytes() == files[TEST].read_bytes()


def test_no_features_is_a_tag_and_no_tag_is_unannotated(bank):
    batch = collator(bank)(tkd.Treebank([bank[0], *tkd.Treebank.from_words([["a"]])]))
    assert bank.vocabulary("feats") == {"Number=Plur": 0, "_": 1}
    assert batch["feats"].tolist() == [[-100, 0, 1, 1], [-100] * 4]
    assert batch["xpos"].tolist() == [[-100, 1, 0, -100], [-100] * 4]


def test_an_unseen_tag_is_refused_or_replaced_and_accuracy_counts_words(bank):
    def make(**options):
        tags = {"upos": ["NOUN", "AUX", "X"]}
        return tkd.DependencyCollator(tokenizer("bert-base-cased"), bank.rels, tags=tags, **options)

    with pytest.raises(
        tkd.DataError, match=r"one\.conllu, line 1: .* the upos 'PART'.*unknown_tag"
    ):
        make()(bank)
    assert make(unknown_tag={"upos": -100})(bank)["upos"].tolist() == [[-100, 0, 1, -100]]
    batch = make(unknown_tag="X")(bank)
    scores = tkd.AttachmentScores().update(batch, batch["arcs"], tags={"upos": [[0, 0, 0, 2]]})
    assert scores.compute() == {"uas": 1, "upos": 1 / 3}  # The file says PART, and not X.


def test_saved_tags_leave_all_else_alone(bank, tmp_path):
    bank.save(tmp_path / "out.conllu", tags={"upos": [["X", "AUX", "ADV"]]})
    assert (tmp_path / "out.conllu").read_text() == TEXT.replace("NOUN", "X").replace("PART", "ADV")
    with pytest.raises(tkd.DataError, match="sentence 0: tags must be labels, not ids"):
        bank.save(tmp_path / "out.conllu", tags={"upos": [[1, 2, 3]]})


@pytest.mark.parametrize("heads", [[2, 1, 0], [0, 0, 2], [1, 0, 2]])
def test_saving_warns_of_heads_that_load_would_refuse(heads, bank, tmp_path):
    with pytest.warns(tkd.DataWarning, match="1 of 1 sentences are no tree.*check_trees=False"):
        bank.save(tmp_path / "out.conllu", heads=[heads])
    with pytest.raises(tkd.DataError):
        tkd.Treebank.load(tmp_path / "out.conllu")


WORDS = st.lists(
    st.sampled_from(["a", "cat", "unbelievably", "zqxjk" * 5]), min_size=1, max_size=30
)


@pytest.mark.parametrize("name", ["bert-base-cased", "roberta-base"])
@given(st.lists(WORDS, min_size=1, max_size=3), st.integers(3, 40))
def test_each_word_comes_from_the_window_with_most_context(name, sentences, max_length):
    bank, room = tkd.Treebank.from_words(sentences), max_length - 2
    whole = COLLATORS.get(name) or COLLATORS.setdefault(
        name, collator(bank, (), name, max_length=512, too_long="window")
    )
    whole.max_length = 512
    uncut = [whole([sentence]) for sentence in bank]
    whole.max_length = max_length
    batch = whole(bank)
    firsts = [*batch["word_rows"][:, 0].tolist(), len(batch["input_ids"])]
    assert batch["input_ids"].shape[1] <= max_length
    for at, (words, alone) in enumerate(zip(sentences, uncut, strict=True)):
        if alone["input_ids"].shape[1] <= max_length:
            assert firsts[at + 1] - firsts[at] == 1
        for word in range(1, len(words) + 1):
            contexts, pieces = {}, alone["input_ids"][alone["word_ids"] == word][:room]
            for row in range(firsts[at], firsts[at + 1]):
                owners = batch["word_ids"][row]
                if (owners == word).any():
                    assert batch["input_ids"][row, owners == word].equal(pieces)
                    contexts[row] = min(
                        ((owners > 0) & (owners < word)).sum(), (owners > word).sum()
                    )
            row, start = int(batch["word_rows"][at, word]), batch["word_starts"][at, word]
            assert contexts[row] == max(contexts.values())
            assert start == (batch["word_ids"][row] == word).byte().argmax()


COLLATORS = {}  # Copying a tokenizer takes longer than many examples do.


def test_sentences_that_fit_give_the_usual_batch(bank):
    windowed, usual = (
        collator(bank, (), too_long=way)([bank[0]] * 2) for way in ("window", "raise")
    )
    assert windowed.pop("word_rows").tolist() == [[0] * 4, [1] * 4]
    assert plain(windowed) == plain(usual)


def test_limits_that_cannot_hold_are_named(bank):
    with pytest.warns(tkd.DataWarning, match="max_length is 600, but the model takes only 512"):
        collator(bank, max_length=600)
    with pytest.raises(
        tkd.DataError, match=r"takes \d+ subwords, over max_tokens=6. Raise max_tokens"
    ):
        tkd.DependencyDataset(bank, collator(bank, max_length=5, too_long="window"), max_tokens=6)
    with pytest.raises(ValueError, match="no room for a word"):
        collator(bank, max_length=2, too_long="window")


def test_raw_words_become_a_file_of_predictions(bank, tmp_path):
    raw, collate = tkd.Treebank.from_words([["#", "bark"], ["Hi"]]), collator(bank)
    batch = collate(raw) | {"repeated": torch.tensor([False, True])}
    arcs, ids = torch.tensor([[0, 2, 0], [0, 0, 9]]), torch.tensor([[0, 1, 2], [0, 2, 0]])
    assert collate.decode(batch, arcs, ids) == [(0, [2, 0], ["nsubj", "root"])]
    raw.save(tmp_path / "out.conllu", heads=[[2, 0], [0]], tags={"lemma": [["#", "b"], ["hi"]]})
    assert tkd.Treebank.load(tmp_path / "out.conllu")[0].columns[1][:3] == ["2", "bark", "b"]
    with pytest.raises(ValueError, match="sentence 1 has 1 words, but a head is 2"):
        collate.decode(collate(raw), torch.full_like(arcs, 2), ids)
    with pytest.raises(ValueError, match="sentence 0: no label of rels has the id 7"):
        collate.decode(batch, arcs, ids * 7)
    with pytest.raises(TypeError, match="a list of words, not the text 'Dogs bark'"):
        tkd.Treebank.from_words(["Dogs bark"])


def test_joined_and_split_banks_lose_nothing(files, tmp_path):
    def blocks(bank):
        bank.save(tmp_path / "out.conllu")
        return (tmp_path / "out.conllu").read_text("utf-8").split("\n\n")[:-1]

    both = tkd.Treebank.load([files[DEV], files[TEST]])
    text = files[DEV].read_text("utf-8") + files[TEST].read_text("utf-8")
    assert blocks(both) == text.split("\n\n")[:-1]
    train, valid = both.split(0.25, seed=1)
    assert (len(valid), valid.rels) == (pytest.approx(len(both) / 4, abs=0.5), both.rels)
    assert sorted(blocks(train) + blocks(valid)) == sorted(blocks(both))
    assert blocks(valid) == blocks(both.split(0.25, seed=1)[1]) != blocks(both.split(0.25)[1])
    with pytest.raises(tkd.DataError, match=r"en_ewt-ud-test\.conllu, line 1:"):
        tkd.DependencyCollator(tokenizer("bert-base-cased"), [])(both[2001:][:1])


@pytest.mark.slow
def test_the_datamodule_restores_its_tags_and_predicts_raw_words(bank):
    data = tkd.TreebankDataModule(bank, "bert-base-cased", 2, tags=["upos"], too_long="window")
    assert next(iter(data.train_dataloader()))["upos"].tolist() == [[-100, 1, 0, 2]]
    later = tkd.TreebankDataModule(None, "bert-base-cased", 2, predict=[["Cats", "purr"]])
    later.load_state_dict(data.state_dict())
    [batch] = later.predict_dataloader()
    [parse] = later.collator.decode(batch, [[0, 2, 0]], [[0, 1, 2]], {"upos": [[0, 1, 0]]})
    assert (parse.rels, parse.tags) == (["nsubj", "root"], {"upos": ["NOUN", "AUX"]})
