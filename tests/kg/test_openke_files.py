import re

import numpy as np
import pytest

import torchkg_data as tkd

LABELS = ["New York", "東京", 'a, "b"', "7", "x;y"]
CLEAN = {
    "train2id.txt": "3\n0 4 1\n2 3 0\n4 4 1\n",
    "valid2id.txt": "1\n1 2 0\n",
    "entity2id.txt": "5\n" + "".join(f"{LABELS[id]}\t{id}\n" for id in (3, 0, 4, 1, 2)),
    "relation2id.txt": "2\nin\t0\nnear to\t1\n",
}


def load(folder, files=(), change=lambda name, text: text, **options):
    folder.mkdir(exist_ok=True)
    for name, text in {**CLEAN, **dict(files)}.items():
        text = change(name, text)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tkd.KnowledgeGraph.load(folder, **options)


def assert_clean(kg):
    assert kg.train.tolist() == [[0, 1, 4], [2, 0, 3], [4, 1, 4]]
    assert (kg.valid.tolist(), kg.test.shape) == ([[1, 0, 2]], (0, 3))
    assert (list(kg.entities), list(kg.relations)) == (LABELS, ["in", "near to"])
    assert kg.entities.id("東京") == 1


def separated_by(separator):
    def change(name, text):
        if name.startswith(("entity", "relation")):
            return text.replace("\t", separator)
        return text.replace(" ", separator)

    return change


VARIANTS = {
    "clean": lambda name, text: text,
    "crlf": lambda name, text: text.replace("\n", "\r\n"),
    "cr": lambda name, text: text.replace("\n", "\r"),
    "bom": lambda name, text: "\ufeff" + text,
    "utf-16": lambda name, text: text.encode("utf-16"),
    "tabs": separated_by("\t"),
    "spaces": separated_by("   "),
    "commas": separated_by(","),
    "runs of commas": separated_by(",,"),
    "commas and spaces": separated_by(", "),
    "trailing tabs": lambda name, text: text.replace("\n", "\t \n"),
    "trailing commas": lambda name, text: text.replace("\n", ",,\n"),
    "blank lines": lambda name, text: "\n" + text.replace("\n", "\n \n\n"),
    "no last newline": lambda name, text: text[:-1],
    "no count line": lambda name, text: text.partition("\n")[2],
}


@pytest.mark.parametrize("block", [3, 1 << 20])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_folder_as_people_save_it_reads_like_the_clean_one(variant, block, tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", block)
    assert_clean(load(tmp_path, change=VARIANTS[variant]))


def test_any_spelling_of_the_path_serves(tmp_path):
    folder = tmp_path / "données 图"
    load(folder)
    for path in (str(folder), f"{folder}/", f"file://{folder}", f"simplecache::file://{folder}"):
        assert_clean(tkd.KnowledgeGraph.load(path))


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("train2id.txt", "3\n0 1 0\n", 1, "count line says 3, but the file has 1"),
        ("train2id.txt", "\n1\n0 1 0\n1 1 0\n", 2, "count line says 1, but the file has 2"),
        ("train2id.txt", f"{10**30}\n0 1 0\n", 1, "count line says 1000"),
        ("train2id.txt", "-1\n0 1 0\n", 1, "count line says -1"),
        ("train2id.txt", "0\n", 1, "no training triples"),
        ("train2id.txt", "", 1, "no training triples"),
        ("train2id.txt", "2\n0 1 0\n\n0 1\n", 4, "expected 3 fields .* found 2"),
        ("train2id.txt", "0 1 0 1\n", 1, "expected 3 fields .* found 4"),
        ("train2id.txt", "1\nParis France in\n", 2, "the text 'Paris'"),
        ("train2id.txt", "1\n0 1.0 0\n", 2, "the decimal '1.0'"),
        ("train2id.txt", "1\n0 -1 0\n", 2, "-1 is negative"),
        ("train2id.txt", "1\n0 4294967296 0\n", 2, "overflows"),
        ("train2id.txt", f"1\n0 {2**64} 0\n", 2, "overflows"),
        ("train2id.txt", "2\n0 1 0\n\n9 4 0\n", 4, "head id 9 is out of range"),
        ("train2id.txt", "2\n0 1 1\n2 0 4\n", 3, "columns look like head, relation, tail"),
        ("train2id.txt", "2\n1 2 1\n5 4 2\n", 3, "start at 1"),
        ("train2id.txt", "2\n1 2 0\n5 4 1\n", 3, "start at 1"),
        ("valid2id.txt", "1\n0 4 2\n", 2, "relation id 2 is out of range"),
        ("relation2id.txt", "2\na\t0\nb\t0\n", 3, "id 0 is given twice, here and on line 2"),
        ("relation2id.txt", "", 1, "no labels"),
        ("relation2id.txt", "3\na\t0\nb\t1\n", 1, "count line says 3"),
        ("relation2id.txt", "2\na\t0\nb\n", 3, "expected a label and an id, in 'b'"),
        ("relation2id.txt", "2\na\t0\nb\tc\t1\n", 3, "found the text 'c'"),
        ("relation2id.txt", "2\na\t0\nb\t-1\n", 3, "negative"),
        ("relation2id.txt", "2\na\t0\nb\t1.0\n", 3, "decimal"),
        ("relation2id.txt", b"2\na\t0\ncaf\xe9\t1\n", 3, "not utf-8 .* encoding="),
    ],
)
def test_bad_content_is_named_by_file_and_line(name, text, line, cause, tmp_path):
    with pytest.raises(tkd.DataError, match=f"{re.escape(name)}, line {line}: .*{cause}"):
        load(tmp_path, {name: text})


def test_another_encoding_can_be_named(tmp_path):
    files = {"relation2id.txt": b"a\t0\ncaf\xe9\t1", "entity2id.txt": "a 0\nb 1\nc 2\nd 3\ne 4"}
    assert load(tmp_path, files, encoding="cp1252").relations.label(1) == "café"


def test_a_label_with_two_ids_loads_but_cannot_be_looked_up(tmp_path):
    relations = load(tmp_path, {"relation2id.txt": "a\t0\na\t1\n"}).relations
    with pytest.raises(KeyError, match=r"several ids: \[0, 1\]"):
        relations.id("a")


def test_a_missing_file_is_named(tmp_path):
    load(tmp_path)
    (tmp_path / "entity2id.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"entity2id\.txt"):
        tkd.KnowledgeGraph.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "entities", "relations"), [("FB15K237", 14_541, 237), ("WN18RR", 40_943, 11)]
)
def test_real_graphs_read_as_numpy_reads_them(name, entities, relations, data):
    folder = data / "kg" / name
    kg = tkd.KnowledgeGraph.load(folder)
    assert (kg.num_entities, kg.num_relations) == (entities, relations)
    for split in ("train", "valid", "test"):
        expected = np.loadtxt(folder / f"{split}2id.txt", int, skiprows=1)[:, [0, 2, 1]]
        assert np.array_equal(getattr(kg, split), expected)
    for line in (folder / "entity2id.txt").read_text().splitlines()[1:]:
        label, id = line.split("\t")
        assert kg.entities.label(int(id)) == label


def many_rows(separator):
    """Return rows whose ids have from one to ten digits, leading zeros included, and their text."""
    random = np.random.default_rng(0)
    ids, widths = random.integers(0, [5, 5, 2], (400, 3)), random.integers(1, 11, (400, 3))
    ids[:, :2] += 3 * 7 ** random.integers(0, 5, (400, 2))
    lines = (
        separator.join(map(str.zfill, map(str, row), w)) for row, w in zip(ids, widths, strict=True)
    )
    labels = "".join(f"é{id}\t{id}\n" for id in range(ids.max() + 1))
    return ids[:, [0, 2, 1]], {"entity2id.txt": labels, "valid2id.txt": "\n".join(lines)}


@pytest.mark.parametrize(("separator", "end"), [(" ", "\n"), ("\t", "\r\n"), (", ", "\n\n")])
@pytest.mark.parametrize("part", [1000, 1 << 20])
def test_plain_files_are_read_in_parts_without_the_sequential_reader(
    separator, end, part, tmp_path, monkeypatch
):
    monkeypatch.setattr("torchkg_data.kg.ingest.readers.id_file._PART_BYTES", part)
    monkeypatch.delattr("torchkg_data.kg.ingest.readers.id_file.text_blocks")
    expected, files = many_rows(separator)
    kg = load(tmp_path, files, lambda _, text: text.replace("\n", end))
    assert kg.valid.tolist() == expected.tolist()
    assert list(kg.entities) == [f"é{id}" for id in range(expected.max() + 1)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2 2", "the relation id 2 is out of range"),
        ("1 87654321 0", "the tail id 87654321 is out of range"),
        ("987654321 1 0", "the head id 987654321 is out of range"),
        ("1 2: 0", "found the text '2:'"),
        ("1 /2 0", "found the text '/2'"),
        ("1 2 0 1", "but found 4"),
    ],
)
def test_a_fault_in_a_later_part_is_named_by_its_line(line, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data.kg.ingest.readers.id_file._PART_BYTES", 1000)
    files = many_rows(" ")[1]
    files["valid2id.txt"] += f"\n{line}\n" + "0 0 0\n" * 9
    with pytest.raises(tkd.DataError, match=f"valid2id.txt, line 401: .*{cause}"):
        load(tmp_path, files)
