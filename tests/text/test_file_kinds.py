"""A saved treebank has the format that its name promises, and a file without arcs says so."""

import gzip

import conllu
import pytest
from udtools import udeval

import torchkg_data as tkd
from tests.text.test_treebank import WRITERS, conll, load

TREES = [(["#", "New York", "1"], [2, 0, 2], ["a", "root", "b"]), (["12"], [0], ["root"])]


@pytest.mark.parametrize("format", ["three-line", "conllx", "conllx-8"])
@pytest.mark.parametrize("name", ["x.conllu", "X.CONLLU.gz"])
def test_the_suffix_conllu_means_conllu(format, name, tmp_path):
    load(tmp_path, WRITERS[format](TREES)).save(tmp_path / name)
    written = (tmp_path / name).read_bytes()
    assert (gzip.decompress(written) if "gz" in name else written).decode() == conll(TREES)


def test_predictions_for_three_lines_can_be_scored_officially(tmp_path):
    bank, tags = load(tmp_path, WRITERS["three-line"](TREES)), [["X", "PROPN", "NUM"], ["NUM"]]
    bank.save(gold := tmp_path / "gold.conllu")
    bank.save(system := tmp_path / "system.conllu", heads=[[2, 0, 1], [0]], tags={"upos": tags})
    assert udeval.evaluate(*map(udeval.load_conllu_file, (gold, system)))["UAS"].f1 == 3 / 4
    assert [[word["upos"] for word in own] for own in conllu.parse(system.read_text())] == tags
    bank.save(tmp_path / "x.conllx")
    assert (tmp_path / "x.conllx").read_text() == conll(TREES)
    assert bank.format == "three-line"


def test_conllu_gets_no_projective_arcs_and_a_second_root_is_reported(tmp_path):
    load(tmp_path, "1\ta\t_\t_\t_\t_\t0\tr\t0\tr\n").save(tmp_path / "x.conllu")
    assert (tmp_path / "x.conllu").read_text() == conll([(["a"], [0], ["r"])])
    with pytest.warns(tkd.DataWarning, match="no tree"):
        load(tmp_path, "a\tb\n0\t0\nr\tr\n").save(tmp_path / "x.conllu")


def test_three_lines_under_the_name_conllu_still_open(tmp_path):
    assert list(load(tmp_path, WRITERS["three-line"](TREES), "x.conllu")) == TREES


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("name", ["eng.train", "x.conll", "x.conllu"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("-DOCSTART-|-X-|-X-|O\n\nEU|NNP|B-NP|B-ORG\nrejects|VBZ|B-VP|O\n\n", "CoNLL-2003"),
        ("-DOCSTART-|O\n\nIt|O\nrains|O\n", "CoNLL-2003"),
        ("EU|B-ORG\n1996|O\n#|O\n\nPeter|S-PER\n", "CoNLL-2003"),
        ("EU|I-ORG\n", "CoNLL-2003"),
        ("# id = 1\n1|EU|B-ORG\n2|rejects|O\n", "CoNLL-2003"),
        ("Dogs|NNS\nbark|VBP\n\nHi|UH\n", "a word and its tags"),
        ("The|DT\ndog|NN\nbarks|VBZ\n\n", "a word and its tags"),
        ("EU|3\nrejects|0\nGerman|7\n\n", "a word and its tags"),
    ],
)
def test_a_file_of_words_and_tags_is_said_to_have_no_arcs(text, kind, name, separator, tmp_path):
    with pytest.raises(tkd.DataError, match=rf"{name}, line \d: .*{kind}.*no arcs"):
        load(tmp_path, text.replace("|", separator), name)


def test_malt_tab_is_told_to_declare_its_columns(tmp_path):
    text = "Dogs\tNNS\t2\tnsubj\nbark\tVBP\t0\troot\n\n"
    with pytest.raises(tkd.DataError, match="a first line such as") as caught:
        load(tmp_path, text)
    bank = load(tmp_path, str(caught.value).split("'")[-2] + "\n" + text)
    assert list(bank) == [(["Dogs", "bark"], [2, 0], ["nsubj", "root"])]
