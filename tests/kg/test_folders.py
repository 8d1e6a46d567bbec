"""Which files of a folder are read, which are reported, and files that change while they load."""

import textwrap
from pathlib import Path

import pandas as pd
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from torchkg_data.cli import main
from torchkg_data.kg.ingest.readers import TABLE_FORMATS
from torchkg_data.kg.ingest.readers.lines import LineFormat
from torchkg_data.kg.triples import SPLITS

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

TRAIN = [("a", "r", "b"), ("b", "s", "c")]
MORE = [("c", "r", "a"), ("a", "s", "c")]
load = tkd.KnowledgeGraph.load


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".parquet"):
        pd.DataFrame(rows, columns=["head", "relation", "tail"]).to_parquet(name)
    else:
        Path(name).write_text("".join("\t".join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    "names",
    [
        ["valid.snappy.parquet"],
        ["kg_dev.zstd.parquet"],
        ["validation-00000-of-00001-2a1df75c.parquet"],
        ["valid-00000-of-00002-2a1df75c.parquet", "valid-00001-of-00002-0b3e.parquet"],
        ["valid.parquet/part-00000-7c-c000.snappy.parquet", "valid.parquet/part-00001.parquet"],
        ["valid.csv/part-00000.csv"],
        ["valid/0000.parquet"],
    ],
)
def test_a_split_is_found_as_other_programs_name_it(names, server):
    write("train.txt", TRAIN)
    for at, name in enumerate(names):
        write(name, MORE[at :: len(names)])
        (Path(name).parent / "_SUCCESS").touch()
        (Path(name).parent / ".part-00000.crc").write_bytes(b"crc\0")
    assert labelled(load("."), "valid") == labelled(load(f"{server}/"), "valid") == MORE


def test_a_table_in_parts_may_be_train_or_the_whole_graph():
    write("train.parquet/part-0.parquet", TRAIN)
    write("train.parquet/part-1.parquet", MORE)
    assert labelled(load(".")) == labelled(load("train.parquet")) == TRAIN + MORE


def test_inspect_does_not_take_parts_of_records_for_a_table(capsys):
    with tkd.TFRecordWriter("part-r-00000") as writer:
        writer.write({"x": 1})
    assert main(["inspect", "."]) == 0
    assert "tfrecord" in capsys.readouterr().out.lower()


def test_two_versions_of_one_shard_are_not_a_whole_set():
    write("train-00000-of-00002-aa.parquet", TRAIN)
    write("train-00000-of-00002-bb.parquet", MORE)
    with pytest.raises(tkd.DataError, match="whole set"):
        load(".")


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("facts.txt", "train"),
        ("background", "train"),
        ("relations.parquet", "train"),
        ("train_2.tsv", "train"),
        ("train.parquet/part-0.parquet", "train"),
        ("test_hard.txt", "test"),
        ("valid/mine.txt", "valid"),
    ],
)
def test_an_unread_table_is_refused_and_either_advice_settles_it(name, split):
    write("train.txt", TRAIN)
    write(name, MORE)
    with pytest.raises(tkd.DataError, match=f"{name.split('/')[0]}/? seems to hold") as caught:
        load(".")
    take, leave = (advice.arguments for advice in caught.value.advice)
    assert labelled(load(".", **take), split) == TRAIN * (split == "train") + MORE
    assert labelled(load(".", **leave)) == TRAIN


@pytest.mark.parametrize("name", ["facts.txt", "test.jsonl", "valid.parquet/relation=r/part-0"])
def test_an_unread_table_is_refused_without_a_label_in_common(name):
    write("train.txt", TRAIN)
    write(name, [("x", "y", "z")])
    with pytest.raises(tkd.DataError, match="belongs to no split"):
        load(".")


def test_an_unread_table_is_refused_although_it_has_a_bad_row():
    write("train.txt", TRAIN)
    write("facts.txt", [*MORE, ("a",)])
    with pytest.raises(tkd.DataError, match="belongs to no split"):
        load(".")


def test_files_that_describe_the_graph_are_passed_over():
    write("train.txt", TRAIN)
    for name in ("test_negatives.txt", "valid.neg.tsv", ".draft.txt", "other graph/train.txt"):
        write(name, MORE)
    write("stat.txt", [("3", "2", "0")])
    write("entity2text.txt", [("a", "Ann", "a person")])
    write("types.tsv", [("a", "person")])
    Path("notes.txt").write_text("My little graph\n")
    Path("README.md").write_text("a r b\n")
    Path("weights").write_bytes(bytes(range(256)))
    Path("empty.txt").touch()
    assert labelled(load(".")) == TRAIN


@pytest.mark.parametrize("more", [[], [("x", "r", "y")]])
def test_a_table_of_every_triple_is_passed_over(more):
    for name, rows in (("train", TRAIN), ("dev", MORE[:1]), ("test", MORE[1:])):
        write(f"{name}.txt", rows)
    write("all.txt", more + TRAIN + MORE)
    write("train_small.txt", TRAIN[:1])
    assert [labelled(load("."), split) for split in SPLITS] == [TRAIN, MORE[:1], MORE[1:]]


def test_no_advice_puts_a_held_out_triple_in_train():
    write("train.txt", TRAIN)
    write("test.txt", [*MORE, ("b", "r", "a")])
    write("facts.txt", [("b", "s", "b")] * 200 + MORE[:1])
    with pytest.raises(tkd.DataError, match="so it would leak in train") as caught:
        load(".")
    assert [labelled(load(".", **one.arguments)) for one in caught.value.advice] == [TRAIN]


@pytest.mark.parametrize(
    "files", [None, {"train": "train.txt"}, {"train": ["train.txt", "msg.txt"]}]
)
@pytest.mark.parametrize("valid", [("x", "s", "z"), MORE[0]])
def test_an_inductive_folder_is_refused_with_the_two_calls_that_load_it(files, valid):
    seen, test = [("x", "r", "y"), ("y", "new", "z")], [("z", "r", "x")]
    for name, rows in (("train", TRAIN), ("msg", seen), ("valid", [valid]), ("test", test)):
        write(f"{name}.txt", rows)
    with pytest.raises(tkd.DataError, match="holds two graphs") as caught:
        load(".", files=files)
    names = {"KnowledgeGraph": tkd.KnowledgeGraph}
    exec(textwrap.dedent(str(caught.value).partition("\n")[2]), names)
    kg, inference = names["kg"], names["inference"]
    assert (list(kg.entities), list(inference.entities)) == (list("abc"), list("xyz"))
    assert (labelled(inference), labelled(inference, "test")) == (seen, test)
    assert labelled(kg, "valid") + labelled(inference, "valid") == [valid]
    assert list(inference.relations) == [*kg.relations, "new"]


def test_the_commands_take_the_files_that_they_advise(capsys):
    write("kg/train.txt", TRAIN)
    write("kg/facts.txt", MORE)
    assert main(["inspect", "kg"]) == 1
    assert "--files train=train.txt train=facts.txt. " in capsys.readouterr().err
    assert main(["convert", "kg", "out", "--files", "train=train.txt", "train=facts.txt"]) == 0
    assert (labelled(load("out")), capsys.readouterr().err) == (TRAIN + MORE, "")


def test_files_may_give_a_table_to_another_split():
    write("facts.txt", TRAIN)
    write("test.txt", MORE)
    kg = load(".", files={"train": "facts.txt", "valid": "test.txt"})
    assert (labelled(kg), labelled(kg, "valid"), len(kg.test)) == (TRAIN, MORE, 0)


@pytest.mark.parametrize(
    ("path", "files", "error", "message"),
    [
        (".", ["train.txt"], TypeError, "must be a dict"),
        (".", {"dev": "train.txt"}, ValueError, "a split in files"),
        (".", {"test": "absent.txt"}, FileNotFoundError, "has no absent.txt"),
        (".", {"test": "train.txt"}, ValueError, "no table for train"),
        ("train.txt", {}, ValueError, "is no folder"),
    ],
)
def test_a_mistake_in_files_is_named(path, files, error, message):
    write("train.txt", TRAIN)
    with pytest.raises(error, match=message):
        load(path, files=files)


def test_a_map_of_ids_is_reported_unless_the_graph_has_its_ids():
    write("train.txt", TRAIN)
    write("entity2id.txt", zip("abc", "012", strict=True))
    load(".")
    write("entity2id.txt", zip("abc", "210", strict=True))
    with pytest.warns(tkd.DataWarning, match=r"and not entity2id\.txt.*ids=True") as caught:
        assert list(load(".").entities) == list(load(".", ids=False).entities) == list("abc")
    assert [Path(warning.filename).name for warning in caught] == [Path(__file__).name]
    write("entities.dict", zip("210", "abc", strict=True))
    assert list(load(".").entities) == list("cba")


def test_a_map_of_relations_shows_the_order_of_the_columns():
    write("train.txt", [("a", "b", "likes"), ("c", "d", "likes")])
    write("relation2id.txt", [("likes", "0")])
    assert (
        labelled(load("."))
        == labelled(load("train.txt"))
        == [("a", "likes", "b"), ("c", "likes", "d")]
    )


def test_an_unknown_label_is_placed_in_its_own_shard():
    write("train-0-of-2.txt", TRAIN)
    write("train-1-of-2.txt", [MORE[0], ("a", "new", "b")])
    write("relations.dict", zip("01", "rs", strict=True))
    with pytest.raises(tkd.DataError, match=r"train-1-of-2\.txt, line 2: the relation 'new'"):
        load(".")


CHANGES = {
    "overwritten": lambda name: write(name, MORE * 2),
    "cut": lambda name: Path(name).write_bytes(Path(name).read_bytes()[:8]),
    "removed": lambda name: Path(name).unlink(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(
    ("path", "name"), [(".", "train.txt"), (".", "test.parquet"), ("valid.tsv", "valid.tsv")]
)
def test_a_table_that_changes_while_it_loads_is_refused(path, name, change, monkeypatch):
    class Meddler(LineFormat):
        """A format that changes a file at a known moment: when it reads its own first line."""

        description, suffixes = "words", (".tsv",)

        def parse_line(self, line):
            if line.startswith("c"):
                change(name)
            return line.split()

    monkeypatch.setitem(TABLE_FORMATS, "words", Meddler())
    for file, rows in (("train.txt", TRAIN), ("valid.tsv", MORE), ("test.parquet", TRAIN)):
        write(file, rows)
    with pytest.raises(tkd.DataError, match=f"{name} has changed while it was read"):
        load(path)


@pytest.mark.parametrize("names", [("inference", "inference_test"), ("train_ind", "test_ind")])
def test_two_graphs_that_each_have_their_own_splits_are_refused(names):
    tables = (TRAIN, MORE, [("x", "r", "y"), ("y", "s", "z")], [("z", "r", "x")])
    for name, rows in zip(("train", "test", *names), tables, strict=True):
        write(f"{name}.txt", rows)
    with pytest.raises(tkd.DataError, match="holds two graphs") as caught:
        load(".")
    found = {"KnowledgeGraph": tkd.KnowledgeGraph}
    exec(textwrap.dedent(str(caught.value).partition("\n")[2]), found)
    graphs = found["kg"], found["inference"]
    assert tuple(labelled(kg, split) for kg in graphs for split in ("train", "test")) == tables


def test_a_table_of_new_triples_is_refused_although_it_has_the_held_out_ones():
    write("train.txt", TRAIN)
    write("test.txt", MORE)
    write("facts.txt", [("b", "r", "b"), *MORE])
    with pytest.raises(tkd.DataError, match="so it would leak in train"):
        load(".")


def test_files_may_name_a_table_in_a_subfolder():
    write("x/data.txt", TRAIN)
    write("y/z/data.txt", MORE)
    assert labelled(load(".", files={"train": ["x/data.txt", "y/z/data.txt"]})) == TRAIN + MORE
