"""The table of formats: what it refuses, how a format is named, and how one is added."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from torchkg_data.cli import main
from torchkg_data.kg.ingest.readers import TABLE_FORMATS
from torchkg_data.kg.ingest.readers.lines import LineFormat

ROWS = [("a", "r", "b"), ("b", "s", "c d"), ("é", "r", "a")]
TEXT = "".join("\t".join(row) + "\n" for row in ROWS)
load = tkd.KnowledgeGraph.load


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="file"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def written_by(write):
    write(file := io.BytesIO())
    return file.getvalue()


FOREIGN = {
    "a list": (json.dumps(ROWS), "JSON"),
    "a long list": (json.dumps(ROWS * 99, indent=1), "JSON"),
    "json lines": ("[1,2,3]\n[4,5,6]\n", "JSON"),
    "declared": ('<?xml version="1.0"?>\n<a b="c" d="e"/>\n', "XML"),
    "undeclared": ('<graph>\n  <edge a="1" b="2"/>\n</graph>\n', "XML"),
    "html": ("<html><body>404 Not Found</body></html>", "XML or HTML"),
    "pickle": (pickle.dumps(ROWS), "binary"),
    "text pickle": (pickle.dumps(ROWS[:1], 0), "text without columns"),
    "npy": (written_by(lambda file: np.save(file, np.eye(3))), "binary"),
    "noise": (np.random.default_rng(0).bytes(999), "binary"),
    "zeros": (bytes(9999), "binary"),
    "tar": (tarfile.TarInfo("a b c").tobuf(), "binary"),
    "zip": (written_by(lambda file: zipfile.ZipFile(file, "w").writestr("a", TEXT)), "a zip"),
    "unmarked utf-16": (TEXT.encode("utf-16-le"), ".*encoding"),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("content", "kind"), FOREIGN.values(), ids=FOREIGN)
def test_an_unknown_file_is_refused_with_the_list_of_formats(content, kind, pack, capsys):
    saved(pack(content if isinstance(content, bytes) else content.encode()), "train.txt")
    for path, formats in (("train.txt", "openke.*parquet.*tsv"), (".", "parquet.*tsv")):
        with pytest.raises(tkd.DataError, match=f"train.txt .* it is {kind}.*{formats}"):
            load(path)
    assert main(["inspect", "train.txt"]) == 1
    assert capsys.readouterr().err.endswith("name that one in --format\n")


@pytest.mark.parametrize("name", ["file.json", "file.xml", "file.parquet"])
@pytest.mark.parametrize("delimiter", "\t, ")
@pytest.mark.parametrize("label", ["<a>", "[1]", "{}", "<b><i>x</i></b>", "PAR2", "a\0\1b"])
def test_a_table_loads_whatever_its_labels_and_its_suffix_resemble(label, delimiter, name):
    assert labelled(load(saved(delimiter.join([label] * 3), name))) == [(label,) * 3]


def test_a_named_format_overrides_detection():
    saved("[1,2,3]\n", "train.csv")
    for path in ("train.csv", "."):
        assert labelled(load(path, format="csv")) == [("[1", "2", "3]")]
    assert main(["convert", "train.csv", "out.tkg", "--format", "csv"]) == 0
    assert main(["inspect", "train.csv", "--format", "csv"]) == 0
    for format, error in (("parquet", "Parquet file cannot"), ("saved", "damaged"), ("x", "'tsv'")):
        with pytest.raises(ValueError, match=error):
            load("train.csv", format=format)


@pytest.mark.slow
def test_graphs_of_ids_are_read_and_saved_without_pyarrow():
    tkd.KnowledgeGraph.from_labelled(ROWS).export("ids", "openke")
    program = """if True:
        import sys
        from torchkg_data.cli import main
        assert main(["convert", "ids", "graph"]) == main(["inspect", "graph"]) == 0
        assert "pyarrow" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_advice_is_spelt_as_flags_and_labels_are_left_alone(capsys):
    saved("a header=True r,s,\nx\ty\tz\nx\ty\tw\n")
    assert main(["inspect", "file"]) == 1
    error = capsys.readouterr().err
    assert "'a header=True r,s,'" in error
    assert "pass --skip-rows 1. " in error
    assert main(["inspect", saved("h,t,r\na,b,likes\n")]) == 1
    assert capsys.readouterr().err.endswith("--header. If it is a triple, pass --no-header\n")
    assert main(["inspect", saved(TEXT.encode("cp1252"))]) == 1
    assert capsys.readouterr().err.endswith("--encoding cp1252\n")


def test_an_error_keeps_its_advice_when_it_is_pickled():
    with pytest.raises(tkd.DataError) as caught:
        load(saved("a,b;c;d,e\n"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert [advice.arguments for advice in copy.advice] == [{"delimiter": ";"}]


class JsonLines(LineFormat):
    description = "JSON Lines"
    suffixes = (".jsonl",)

    def parse_line(self, line):
        return json.loads(line)


@pytest.fixture
def _with_json_lines(monkeypatch):
    monkeypatch.setitem(TABLE_FORMATS, "jsonl", JsonLines())


@pytest.mark.usefixtures("_with_json_lines")
def test_a_new_format_works_everywhere(capsys):
    rows = [*ROWS, ("two\nlines", "r", " a")]
    lines = [json.dumps({"tail": t, "head": h, "relation": r}) + "\n" for h, r, t in rows]
    assert labelled(load(saved(gzip.compress("".join(lines).encode()), "one.jsonl.gz"))) == rows
    saved("".join(lines[:3]), "train.jsonl")
    saved(lines[3], "test.jsonl")
    assert (labelled(load(".")), labelled(load("."), "test")) == (ROWS, rows[3:])
    assert labelled(load("train.jsonl").extend("test.jsonl")) == rows
    assert main(["convert", "train.jsonl", "two.csv"]) == 0
    assert labelled(load("two.csv")) == ROWS
    capsys.readouterr()
    assert main(["inspect", "train.jsonl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["train"] == 3
    kg = load(saved('["a", 7, "b", 0.5]'), format="jsonl", columns=(2, 1, 0))
    assert labelled(kg) == [("b", "7", "a")]


@pytest.mark.usefixtures("_with_json_lines")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('["a", "r"', "not valid JSON Lines"),
        ('["a", "r"]', "there are 2 fields, not 3"),
        ('{"a": 1, "b": 2, "c": 3}', "expected a triple"),
        ('["a", "r", "b", "c"]', "4 fields, not 3"),
        ('["a", 0.5, "b"]', "the relation is 0.5"),
    ],
)
def test_a_new_format_names_the_line_of_a_bad_row(line, cause):
    with pytest.raises(tkd.DataError, match=f"x.jsonl, line 3: .*{cause}"):
        load(saved(f'["a", "r", "b"]\n\n{line}\n', "x.jsonl"))
