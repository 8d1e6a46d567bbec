"""From a parser's scores to a file that the official scorer takes."""

import itertools

import conllu
import pytest
import torch
from udtools import udeval

import torchkg_data as tkd
from torchkg_data.text.treebank.formats import word_in_cycle


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_is_the_best_of_all_that_have_one_root(seed):
    random = torch.Generator().manual_seed(seed)
    scores, mask = torch.randn(4, 5, 5, generator=random), torch.ones(4, 5).tril(1).bool()
    scores[:, :, 0] += 2 * (seed % 2)
    scores[:, 2, 1], mask[:, 0] = (-torch.inf, -1e9)[seed % 3 == 0], False
    scores[0, 2:], scores[0, :, 2:] = torch.nan, torch.nan
    for size, (own, heads) in enumerate(
        zip(scores, tkd.best_trees(scores, {"word_mask": mask}), strict=True), 1
    ):
        every = map(list, itertools.product(range(size + 1), repeat=size))
        trees = [tree for tree in every if tree.count(0) == 1 and not word_in_cycle(tree)]
        best = max(trees, key=lambda tree: own[range(1, size + 1), tree].sum())
        assert heads.tolist() == [0, *best] + [0] * (4 - size)


def test_ids_texts_and_multiword_tokens_satisfy_the_official_scorer(data, tmp_path):
    gold = tkd.Treebank.load(data / "treebanks/UD_English-EWT/en_ewt-ud-dev.conllu")[:400]
    gold.save(tmp_path / "gold.conllu")
    parsed, sentences = conllu.parse((tmp_path / "gold.conllu").read_text("utf-8")), []
    for sentence in parsed:
        tokens = {row["id"]: row["form"] for row in sentence if isinstance(row["id"], int)}
        for row in (row for row in sentence if "-" in str(row["id"])):
            first, _, last = row["id"]
            tokens[first] = (row["form"], [tokens.pop(id) for id in range(first, last + 1)])
        sentences.append([token for _, token in sorted(tokens.items())])
    ids, texts = ([own.metadata[key] for own in parsed] for key in ("sent_id", "text"))
    bank = tkd.Treebank.from_words(sentences, ids=ids, texts=texts)
    bank.save(tmp_path / "own.conllu", heads=[s.heads for s in gold], rels=[s.rels for s in gold])
    scores = udeval.evaluate(
        *(udeval.load_conllu_file(str(tmp_path / f"{n}.conllu")) for n in ("gold", "own"))
    )
    assert [scores[name].f1 for name in ("Tokens", "Words", "LAS")] == [1, 1, 1]


def test_a_french_sentence_is_written_with_its_spacing(tmp_path):
    tokens = [["L'", "eau", ("du", ["de", "le"]), "lac", "."]]
    tkd.Treebank.from_words(tokens, ids=[7], texts=["L'eau du lac."]).save(
        path := tmp_path / "f.conllu"
    )
    assert path.read_text().replace("\t_", "").split("\n")[:6] == [
        *("# sent_id = 7", "# text = L'eau du lac.", "1\tL'\tSpaceAfter=No"),
        *("2\teau", "3-4\tdu", "3\tde"),
    ]
    with pytest.raises(
        tkd.DataError, match="sentence 0: the token is 'du', where the text has 'de"
    ):
        tkd.Treebank.from_words(tokens, texts=["L'eau de le lac."])
