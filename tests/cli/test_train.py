"""The commands train and predict."""

import csv

import pytest

import torchkg_data as tkd
from tests.embeddings.graphs import HEADER, clinic_rows
from torchkg_data.cli import main

FLAGS = [
    "--types",
    "head_type",
    "tail_type",
    "--weight",
    "confidence",
    "--dimensions",
    "8",
    "--epochs",
    "2",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("facts.csv", "w", newline="") as file:
        csv.writer(file).writerows([HEADER, *clinic_rows()])
    return tmp_path


def test_a_table_becomes_a_model_and_then_a_file_of_links(folder, capsys):
    assert main(["train", "facts.csv", "model", *FLAGS]) == 0
    model = tkd.Embeddings.load("model")
    assert repr(model) in capsys.readouterr().out
    assert (model.settings.weight, model.settings.dimensions) == ("confidence", 8)
    model.kg.save("graph")
    assert main(["train", "graph", "model", *FLAGS[3:]]) == 0
    assert tkd.Embeddings.load("model").entities.equal(model.entities)
    assert main(["train", "facts.csv", "later", *FLAGS[:3], "--start", "model", "--epochs=1"]) == 0
    assert tkd.Embeddings.load("later").entities.equal(
        tkd.fit(model.kg, start=model, epochs=1).entities
    )
    for query in ({"head": ["drug1", "drug2"]}, {"tail": ["gene3"]}, {}):
        words = [word for end, labels in query.items() for word in (f"--{end}", *labels)]
        command = ["predict", "model", *words, "--relation", "binds", "-k", "4"]
        expected = model.predict(**query, relation="binds", k=4).to_pylist()
        capsys.readouterr()
        assert main(command) == 0
        printed = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[2:]]
        assert printed == [[own["head"], "binds", own["tail"]] for own in expected]
        assert main([*command, "--output", "links.csv"]) == 0
        with open("links.csv", newline="") as file:
            for row, own in zip(csv.DictReader(file), expected, strict=True):
                assert row | {key: float(row[key]) for key in ("score", "rank")} == pytest.approx(
                    own
                )


def test_labels_stay_text_in_the_file_and_in_the_terminal(folder, capsys):
    rows = [("=1+1", "@r", 'a,"b"'), ("\x1b[2J", "@r", "=1+1")]
    tkd.fit(tkd.KnowledgeGraph.from_labelled(rows), epochs=1).save("model")
    assert main(["predict", "model", "--relation", "@r"]) == 0
    assert "\x1b" not in capsys.readouterr().out
    assert main(["predict", "model", "--relation", "@r", "--output", "links.csv"]) == 0
    with open("links.csv", newline="") as file:
        cells = {cell for row in list(csv.reader(file))[1:] for cell in row[:3]}
    assert cells == {"'=1+1", "'@r", 'a,"b"', "\x1b[2J"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv facts.csv", "facts.csv exists, and is no model"),
        ("predict . --relation binds", "is no saved model"),
        (
            "predict model --relation bind",
            "error: the graph has no relation 'bind'. Did you mean 'binds'",
        ),
        ("predict model --relation binds --output links.xlsx", "must end in .csv"),
    ],
)
def test_a_mistake_is_one_line_on_stderr(folder, capsys, command, message):
    tkd.fit(tkd.KnowledgeGraph.from_labelled([("a", "binds", "b")]), epochs=1).save("model")
    assert main(command.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
