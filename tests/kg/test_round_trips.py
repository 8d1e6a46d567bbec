"""Whatever is exported comes back equal, or is refused with advice that works."""

import csv
import datetime
import decimal
import random
import re
import shlex
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from torchkg_data.cli import main

load, from_labelled = tkd.KnowledgeGraph.load, tkd.KnowledgeGraph.from_labelled
SPLITS = ("train", "valid", "test")
FORMULAS = ["=1+1", "+a", "-a", "@a", "-", "-1+1", '"=1"', "'=x", "''-x", "'-1", "'", "'a"]
ODD = [*FORMULAS, "-1", "-2.5e3", "0", "1", "007", "NaN", "true", "é", "a b", "a,b", "a;b", "#a"]
ODD += ['"a"', '"a,b"', '"a""b"', '"', "{", "[1]", "<a>", "<?xml a", "a .", "sep=;", "PAR1", "a\0"]
ODD += ["head", "relation", "tail", "Head", "h", "r", "time", "truth", "a.b", "__index_level_0__"]
UNFIT = ["a ", " a", "a\tb", "\t=1", "a\nb", "\n", "a\n\nb", "\r=1", "a\r\nb", "\ufeffa"]
VALUES = [
    ([-1, 0, 7], pa.int32()),
    ([-1, None, 2**53 + 1], pa.int64()),
    ([1, 2**63], pa.uint64()),
    ([-1.0, 2.0, 1e20], pa.float64()),
    ([-0.1, None, float("-inf"), float("nan")], pa.float32()),
    ([True, False], pa.bool_()),
    ([True, None], pa.bool_()),
    (["a", "", None], pa.string()),
    (["1", "2.5", ""], pa.string()),
    ([b"a", b"\xff"], pa.binary()),
    ([datetime.date(2020, 1, 2)], pa.date32()),
    ([decimal.Decimal("0.1")], pa.decimal128(3, 2)),
    ([["a"], []], pa.list_(pa.string())),
    ([{}], pa.struct([])),
]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def awkward_graph(chance):
    def words(count):
        return [chance.choice(UNFIT if chance.random() < 0.04 else ODD) for _ in range(count)]

    def cells(values):
        return chance.choices(values, k=len(rows))

    entities, relations = words(4), words(2)
    rows = [(chance.choice(entities), r, chance.choice(entities)) for r in relations * 2]
    rows = list(dict.fromkeys(rows))
    table = dict(zip(("H", "R", "T"), map(list, zip(*rows, strict=True)), strict=True))
    options = {"columns": ["H", "R", "T"], "extra": []}
    if chance.random() < 0.3:
        table["when"], options["time"] = cells([-44, 3]), "when"
    if chance.random() < 0.3:
        table["from"], table["to"] = cells(words(2)), cells(words(1))
        options["types"] = [list(table).index(name) for name in ("from", "to")]
    for name in dict.fromkeys(words(chance.choice([0, 1, 1, 2]))):
        values, kind = chance.choice(VALUES) if chance.random() < 0.4 else (words(3), pa.string())
        options["extra"].append(len(table))
        table[name] = pa.array(cells(values), kind)
    try:
        return from_labelled(table, **options)
    except tkd.DataError:  # No graph can have such a type, or such a name.
        return awkward_graph(chance)


def content(kg):
    """A missing number is NaN in `column`, and whole numbers beside it are floats."""
    table = kg.to_arrow().to_pydict()
    return {name: [None if v != v else v for v in values] for name, values in table.items()}


def formulas_in(path, delimiter):
    with open(path, newline="", encoding="utf-8") as file:
        lines = file if delimiter == "," else file.read().split("\n")
        # A row is read alone, because a label between tabs may have an odd quote.
        rows = csv.reader(lines) if delimiter == "," else (own.split("\t") for own in lines)
        cells = [cell.strip('"' * (delimiter != ",")) for row in rows for cell in row]
    number = r"-(inf|[\d.]+(e[+-]?\d+)?)"
    return [c for c in cells if c.startswith(tuple("=+-@\t\r")) and not re.fullmatch(number, c)]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["csv", "tsv", "parquet", "openke", ".csv", ".tsv", ".parquet"])
def test_an_awkward_graph_comes_back_equal_or_is_refused(target):
    outcomes, format = Counter(), target.lstrip(".")
    for seed in range(SEEDS := 30):
        kg, path = awkward_graph(random.Random(f"{target}{seed}")), Path(f"{seed}{target}")
        try:
            kg.export(path, format)
        except tkd.DataError:
            assert not path.exists()
            continue
        options = {}
        if path.is_file():
            names = kg.to_arrow().column_names[3:]
            options["time"] = None if kg.times is None else names.pop(0)
            options["types"] = kg.types and [names.pop(0), names.pop(0)]
            options["extra"] = names
        again = load(path, **options)
        assert content(again) == content(kg), seed
        if path.is_dir():
            assert (again.entities, again.types) == (kg.entities, kg.types), seed
            assert again.train.tolist() == kg.train.tolist(), seed
        if format in ("csv", "tsv"):
            table = path if path.is_file() else next(path.glob("train.*"))
            assert not formulas_in(table, ",\t"[format == "tsv"]), seed
        outcomes["equal"] += 1
    assert outcomes["equal"] > SEEDS * (0.05 if format == "openke" else 0.3)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz"])
def test_a_formula_is_text_to_other_readers_and_numbers_stay_numbers(name):
    rows = {"head": ["=1+1", "'=x"], "relation": ["r", "r"], "tail": ["-5", "'s"]}
    kg = from_labelled(rows | {"@w": [-1.5, -2.0], "n": [-1, 2]}, extra=["@w", "n"])
    kg.export(name)
    assert pd.read_csv(name, sep=",\t"["tsv" in name]).to_dict("list") == rows | {
        "head": ["'=1+1", "''=x"],
        "'@w": [-1.5, -2.0],
        "n": [-1, 2],
    }
    assert load(name, extra=["@w", "n"]).to_arrow() == kg.to_arrow()
    assert kg.encode(name).tolist() == kg.train.tolist()


@pytest.mark.parametrize("header", ['"head","relation","tail"\n', "head,relation,tail\n"])
def test_an_apostrophe_in_another_programs_file_is_part_of_the_label(header):
    Path("t.csv").write_text(header + '"\'=x","r","=x"\n')
    assert list(load("t.csv").entities) == ["'=x", "=x"]
    from_labelled([("'=x", "r", "b")]).export("own.csv")
    assert Path("own.csv").read_text() == '"head","relation","tail"\n"\'=x","r","b"\n'


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_a_formula_far_down_is_escaped_too(format):
    rows = [(f"e{n}", "r", f"e{n + 1}") for n in range(300)] + [("e1", "r", "=1+1")]
    from_labelled(rows).export(name := f"t.{format}")
    assert not formulas_in(name, ",\t"[format == "tsv"])
    assert labelled(load(name)) == rows


def rich_graph():
    def table(*rows):
        return pd.DataFrame(rows, columns=["head", "relation", "tail", "a", "b", "day", "-w", "ok"])

    def row(head, tail, day, ok=1):
        return head, "r", tail, "gene", "gene", day, 0.5, ok

    train = table(row("a", "b", 1), row("a", "b", 2), row("b", "c", 2), row("c", "a", 1, 0))
    test = table(row("a", "b", 3), row("c", "a", 3), row("c", "a", 4), row("c", "b", 4, 0))
    return from_labelled(train, None, test, time="day", types=["a", "b"], truth="ok", extra=["-w"])


def test_dropping_the_times_leaks_nothing():
    kg = rich_graph()
    with pytest.raises(tkd.DataError, match=r"the times or the types or the column '-w'") as error:
        kg.export("out", "openke", drop=["valid"])
    assert str(error.value).endswith("pass drop=['valid', 'time', 'types', '-w']")
    kg.export("out", "openke", drop=["valid", "time", "types", "-w"])
    again = load("out")
    assert again.entities == kg.entities
    assert (again.train.tolist(), again.test.tolist()) == ([[0, 0, 1], [1, 0, 2]], [[2, 0, 0]])
    assert [again.negatives(split).tolist() for split in SPLITS] == [[], [], [[2, 0, 1]]]


@pytest.mark.parametrize(("target", "rows"), [("out --to openke", 2), ("out.csv", 3)])
def test_the_commands_advice_works(target, rows, capsys):
    rich_graph().save("in.tkg")
    assert main(command := ["convert", "in.tkg", *target.split()]) == 1
    keep, drop = re.findall(r"pass (--to \w+|--drop.*)", capsys.readouterr().err)
    assert main(["convert", "in.tkg", "whole", *keep.split()]) == 0
    assert load("whole").to_arrow("test") == rich_graph().to_arrow("test")
    assert main([*command, *shlex.split(drop)]) == 0
    assert f"train={rows}" in capsys.readouterr().out.splitlines()[-1]


def test_official_candidates_are_kept_or_dropped_on_request():
    def split(*triple):
        ids = dict(zip(("head", "relation", "tail"), ([id] for id in triple), strict=True))
        return ids | {"head_neg": [[1]], "tail_neg": [[2]]}

    kg = load({"train": split(0, 0, 1), "valid": split(1, 0, 2), "test": split(2, 0, 0)})
    for format in ("openke", "parquet"):
        with pytest.raises(tkd.DataError, match=r"official candidates.*drop=\['candidates'\]"):
            kg.export(format, format)
        kg.export(format, format, drop=["candidates"])
        assert load(format).test.tolist() == [[2, 0, 0]]


def test_a_column_that_only_train_has_comes_back_so():
    kg = from_labelled([("a", "r", "b", "note")], [("b", "r", "a")], extra=[3])
    kg.export("out", "csv")
    assert [load("out").column("3", split).tolist() for split in SPLITS] == [["note"], [None], []]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("a", "r", "b"), ("head", "relation", "tail")], "which is its header"),
        ([("a" * 140_000, "r", "b\nc")], "over 131,072 bytes"),
    ],
)
def test_rows_that_the_reader_would_refuse_are_not_written(rows, cause):
    first = [(f"e{n}", "r", "a") for n in range(300)]
    with pytest.raises(tkd.DataError, match=cause):
        tkd.KnowledgeGraph.from_labelled(first + rows).export("t.csv")


def test_a_triple_that_was_kept_as_true_and_as_false_comes_back_so():
    kg = from_labelled([("a", "r", "b", 1), ("a", "r", "b", 0)], truth=3, repeats="keep")
    kg.export("out", "tsv")
    assert load("out").negatives().tolist() == load("out").train.tolist() == [[0, 0, 1]]
