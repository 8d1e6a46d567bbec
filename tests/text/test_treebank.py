import gzip
import itertools
import pickle
from xml.etree import ElementTree

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.text.conftest import FILES

SENTENCES = [
    (["#", "New York", "_", '"', "1"], [2, 0, 2, None, 2], ["a", "root", "b", "_", "a"]),
    (["12"], [0], ["root"]),
]


def three_lines(sentences):
    rows = (map(str, row) for w, h, r in sentences for row in (w, map(head_text, h), r))
    return "".join("\t".join(row) + "\n" for row in rows)


def head_text(head):
    return "_" if head is None else head


def conll(sentences, columns=10, comment=""):
    def line(id, word, head, rel):
        return "\t".join(map(str, [id, word, *"____", head_text(head), rel, *"__"][:columns]))

    return "".join(
        comment + "\n".join(map(line, itertools.count(1), *sentence)) + "\n\n"
        for sentence in sentences
    )


def load(folder, text, name="bank", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tkd.Treebank.load(folder / name, **options)


WRITERS = {
    "three-line": three_lines,
    "conllu": lambda sentences: conll(sentences, comment="# sent_id = 1\n"),
    "conllx": conll,
    "conllx-8": lambda sentences: conll(sentences, 8),
}


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n \n" + text.replace("\n\n", "\n\t\n\n") + "\n\n",
        lambda text: text.replace("\n", "\t\t\n"),
        lambda text: text.rstrip("\n"),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
)
def test_each_format_as_people_save_it(format, change, tmp_path):
    bank = load(tmp_path, change(WRITERS[format](SENTENCES)))
    assert (list(bank), bank.format) == (SENTENCES, format.removesuffix("-8"))
    assert bank.rels == {"a": 0, "b": 1, "root": 2}
    bank.save(tmp_path / "out")
    assert (tmp_path / "out").read_text() == WRITERS[format](SENTENCES)


@st.composite
def tricky_sentences(draw):
    length = draw(st.sampled_from([1, 2, 8, 10]))
    word = st.sampled_from(["#", "# a", "_", "1", "2", "1-2", "0", "\u2028"])
    words = draw(st.lists(word, min_size=length, max_size=length))
    if draw(st.booleans()):
        return words, [None] * length, ["_"] * length
    return words, [*range(2, length + 1), 0], ["dep"] * length


@given(st.lists(tricky_sentences(), min_size=1, max_size=3), st.sampled_from(list(WRITERS)))
def test_no_word_confuses_the_detection(tmp_path, sentences, format):
    assert list(load(tmp_path, WRITERS[format](sentences))) == sentences


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_real_treebanks_read_as_the_conllu_package_reads_them(name, files, tmp_path):
    bank = tkd.Treebank.load(files[name])
    for ours, theirs in zip(bank, conllu.parse(files[name].read_text("utf-8")), strict=True):
        words = [token for token in theirs if isinstance(token["id"], int)]
        assert ours == tuple([word[key] for word in words] for key in ("form", "head", "deprel"))
        assert [row[3] for row in ours.columns] == [word["upos"] for word in words]
        assert f"# text = {theirs.metadata['text']}" in ours.comments
    assert (bank.summary(progress=False)["words"], bank.summary()["non-projective"]) == FILES[name]
    bank.save(tmp_path / "same.gz")
    assert gzip.decompress((tmp_path / "same.gz").read_bytes()) == files[name].read_bytes()


@pytest.mark.parametrize("format", ["conllu", "three-line"])
def test_predictions_replace_the_arcs_and_nothing_else(format, tmp_path):
    bank = load(tmp_path, WRITERS[format](SENTENCES))
    heads, rels = [[1] * 5, [0]], [list("vwxyz"), ["u"]]
    with pytest.warns(tkd.DataWarning, match="1 of 2 sentences are no tree"):
        bank.save(tmp_path / "out", heads=heads, rels=rels)
    expected = zip((words for words, _, _ in SENTENCES), heads, rels, strict=True)
    assert (tmp_path / "out").read_text() == WRITERS[format](expected)
    for bad, cause in (
        ({"heads": [[1] * 5, [2]]}, "out of range"),
        ({"heads": [[1] * 5, []]}, "0 values for 1 words"),
        ({"rels": [rels[0], [3]]}, "labels, not ids"),
    ):
        with pytest.raises(tkd.DataError, match=f"sentence 1: .*{cause}"):
            bank.save(tmp_path / "bad", **bad)
    assert not (tmp_path / "bad").exists()


GOOD = conll([(["a", "b"], [2, 0], ["x", "root"])], comment="# text = a b\n")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a\tb\n0\nx\ty\n", 2, "1 heads for 2 words"),
        ("a\tb\n0\t1\nx\n", 3, "1 relations for 2 words"),
        ("a\n0\nx\nb\n0\n", 5, "cut"),
        ("a\tb\n0\tone\nx\ty\n", 2, "'one' is no number"),
        ("a b\n0 1\nx y\n", 2, "separated by tabs"),
        ("a\tb\n0\t3\nx\ty\n", 2, "3 is out of range"),
        ("a\tb\n0\t-1\nx\ty\n", 2, "-1 is out of range"),
        ("a\tb\tc\n0\t3\t2\nx\ty\tz\n", 2, "cycle"),
        ("a\t\tc\n0\t1\t1\nx\ty\tz\n", 1, "empty"),
        (GOOD + GOOD[:-8], 7, "cut"),
        (GOOD + "# text = c\n", 5, "cut"),
        (GOOD + conll([(["a"], [0], ["root"])], comment="# text = a b\n")[:-1], 6, "cut"),
        (GOOD.replace("2\tb", "3\tb"), 3, "out of order"),
        (GOOD[:-1] + GOOD, 5, "blank line"),
        (GOOD.replace("\t0\t", "\t2\t"), 3, "cycle"),
        (GOOD.replace("\t2\t", "\t0\t"), 3, "second root"),
        (GOOD.replace("\t", " "), 2, "10 tab-separated columns"),
        ("1 a\t_\t_\t_\t_\t2\tx\t_\t_\n2\tb\t_\t_\t_\t_\t0\tr\t_\t_\n", 1, "not by spaces"),
        ("1 a _ _ _ _ 0 root _ _\n", 1, "not by spaces"),
        ("1\ta _\t_\t_\t_\t0\troot\t_\t_", 1, "not by spaces"),
        ("1\ta\t_ _ _\t_\t0\troot\t_\t_\n", 1, "not by spaces"),
        ("1 a\t_\t_\t_\t_\t0\troot\n", 1, "not by spaces"),
        ("a b\n0\t1\nx\ty\n", 1, "not by spaces"),
        ("a\tb\n0\t1\nx y\n", 3, "not by spaces"),
        ("# global.columns = ID FORM UPOS\n1\ta\tX\n", 1, "must name HEAD once"),
        ("# global.columns = FORM HEAD DEPREL FORM\n", 1, "must name FORM once"),
        ("# global.columns = FORM HEAD DEPREL\na\t0\tr\tx\n", 2, "expected 3"),
        (GOOD + "# global.columns = ID FORM HEAD DEPREL\n", 5, "columns change"),
        (GOOD.replace("\tb", "\té").encode("cp1252"), 3, "not utf-8"),
        ("\n", 1, "no sentences"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_bad_content_is_named_by_file_and_line(text, line, cause, tmp_path):
    with pytest.raises(tkd.DataError, match=f"bank, line {line}: .*{cause}"):
        load(tmp_path, text)


def test_only_conllu_forbids_a_second_root_and_the_checks_can_be_turned_off(tmp_path):
    forest, cycle = ((["a", "b"], heads, ["x", "y"]) for heads in ([0, 0], [2, 1]))
    for write in (conll, three_lines):
        assert list(load(tmp_path, write([forest]))) == [forest]
    with pytest.raises(tkd.DataError, match="second root"):
        load(tmp_path, conll([forest]), "bank.conllu")
    raw = load(tmp_path, conll([forest, cycle]), "bank.conllu", check_trees=False)
    assert list(raw) == [forest, cycle]


def test_a_commented_conllx_file_with_two_roots_is_told_its_format(tmp_path):
    forest = (["a", "b"], [0, 0], ["x", "y"])
    text = conll([forest], comment="# from a parser\n")
    with pytest.raises(tkd.DataError, match="format='conllx'"):
        load(tmp_path, text)
    assert list(load(tmp_path, text, format="conllx")) == [forest]


def test_a_sentence_keeps_its_position_through_a_pickle():
    bank = pickle.loads(pickle.dumps(tkd.Treebank(SENTENCES)))
    assert pickle.loads(pickle.dumps(bank[-1])).position == 1


def test_text_stays_text_in_the_drawing_and_the_summary():
    words, rels = ["<script>", "a&b", "\x07"], ["<b>", "root", '"x"']
    bank = tkd.Treebank([(words, [2, 0, 2], rels)])
    drawn = [
        element.text for element in ElementTree.fromstring(bank[0]._repr_svg_()) if element.text
    ]
    assert sorted(drawn) == sorted(["<script>", "a&b", "\\x07", *rels])
    assert "<b>" in list(ElementTree.fromstring(bank._repr_html_()).itertext())


def test_a_pickle_names_the_classes_of_a_treebank_and_no_function(tmp_path):
    (tmp_path / "bank").write_text("Dogs\tbark\n2\t0\nnsubj\troot\n")
    bank = tkd.Treebank.load(tmp_path / "bank")
    assert b"formats" not in (pickled := pickle.dumps(bank))
    assert list(pickle.loads(pickled)) == list(bank)
