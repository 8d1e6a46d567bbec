"""Ids that outlive a load: given vocabularies, the files' own ids, and graphs that grow."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled, write_openke
from tests.kg.tables import NAMES

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")
load, from_labelled = tkd.KnowledgeGraph.load, tkd.KnowledgeGraph.from_labelled

ROWS = [("ann", "likes", "bob"), ("bob", "knows", "cat"), ("cat", "likes", "ann")]
ENTITIES, RELATIONS = ["cat", "zed", "ann", "bob"], ["likes", "hates", "knows"]
IDS = [[2, 0, 3], [3, 2, 0], [0, 0, 2]]
HELD_OUT = [[3, 0, 2]]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows, separator="\t"):
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def as_dict(labels):
    return {label: id for id, label in reversed(list(enumerate(labels)))}


@pytest.mark.parametrize("form", [list, as_dict, tkd.Vocabulary])
def test_given_vocabularies_keep_their_ids(read, form):
    kg = read(ROWS, NAMES, entities=form(ENTITIES), relations=form(RELATIONS))
    assert (kg.train.tolist(), list(kg.entities), list(kg.relations)) == (IDS, ENTITIES, RELATIONS)


def test_an_unknown_label_is_placed_and_counted_or_gets_the_next_id(read):
    rows = [*ROWS, ("eve", "likes", "dan")]
    with pytest.raises(tkd.DataError, match=r"(row 3|line [45]): .*'eve'.*\(2 labels.*grow=True"):
        read(rows, NAMES, entities=ENTITIES)
    kg = read(rows, NAMES, entities=ENTITIES, grow=True)
    assert (list(kg.entities), labelled(kg)) == ([*ENTITIES, "dan", "eve"], rows)


@pytest.mark.parametrize("format", ["openke", "saved", "tsv", "parquet"])
def test_a_graph_with_ids_of_its_own_takes_the_given_ones(format):
    from_labelled(ROWS).export("graph", format)
    assert load("graph", entities=ENTITIES, relations=RELATIONS).train.tolist() == IDS
    with pytest.raises(tkd.DataError, match="'cat' is not in the given entities"):
        load("graph", entities=["ann", "bob"])


def test_an_inductive_split_shares_the_relations_of_its_training_graph(data):
    first = load(data / "kg/fb237_v1")
    second = load(data / "kg/fb237_v1_ind", relations=first.relations)
    lines = (data / "kg/fb237_v1_ind/test.txt").read_text().splitlines()
    assert second.relations == first.relations
    assert first.relations.labels(second.test[:, 1]).tolist() == [n.split()[1] for n in lines]


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
@pytest.mark.parametrize("order", [1, -1], ids=["id first", "label first"])
@pytest.mark.parametrize("rows", [ROWS, IDS], ids=["labels", "ids"])
@pytest.mark.parametrize(
    "names",
    [
        ("entity2id.txt", "relation2id.txt"),
        ("entities.dict", "relations.dict"),
        ("entity_ids.del", "relation_ids.del"),
    ],
)
def test_the_maps_beside_the_files_give_the_ids(names, rows, order, separator):
    write("train.txt", rows)
    for name, labels in zip(names, (ENTITIES, RELATIONS), strict=True):
        write(name, [pair[::order] for pair in enumerate(labels)][::-1], separator)
    for path in (".", "train.txt"):
        kg = load(path, ids=True)
        assert (kg.train.tolist(), list(kg.entities), list(kg.relations)) == (
            IDS,
            ENTITIES,
            RELATIONS,
        )


@pytest.mark.parametrize("order", [1, -1])
def test_a_map_keeps_a_quoted_label_with_a_tab_whole(order):
    labels = ["a\tb", 'say "c"\td', "e"]
    write("train.txt", [(0, 0, 1), (1, 0, 2)])
    write("relations.dict", [(0, "r")])
    with open("entities.dict", "w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(pair[::order] for pair in enumerate(labels))
    assert list(load(".", ids=True).entities) == labels


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        (
            [("a", 0), ("b", 1), ("c", 1), ("d", 3)],
            r"entity2id\.txt, line 3: the id 1 is given twice",
        ),
        ([("a", 0), ("b", 1), ("c", 2)], r"train\.txt, line 1: the tail id 3 is out of range"),
        ([("a", 0), ("b", 1), ("c",), ("d", 3)], r"entity2id\.txt, line 3: expected a label and"),
        ([(9,), ("a", 0), ("b", 1)], "the count line says 9"),
    ],
)
def test_a_fault_in_a_map_or_an_id_is_placed(entities, message):
    write("train.txt", IDS)
    write("entity2id.txt", entities)
    with pytest.raises(tkd.DataError, match=message):
        load(".", ids=True)


def test_labels_without_a_map_have_no_ids_to_keep(read):
    with pytest.raises(tkd.DataError, match="no ids to keep"):
        read(ROWS, NAMES, ids=True)


@pytest.mark.parametrize(
    "files",
    [
        {"train": "train.del", "entities": "entity_ids.del", "relations": "relation_ids.del"},
        {"train": "train.txt", "entities": "entities.dict", "relations": "relations.dict"},
    ],
    ids=["LibKGE", "DGL-KE"],
)
def test_folders_of_id_triples_need_no_options(files):
    write(files["train"], IDS)
    write(files["train"].replace("train", "test"), HELD_OUT)
    write(files["entities"], enumerate(ENTITIES))
    write(files["relations"], enumerate(RELATIONS))
    kg = load(".")
    assert (kg.train.tolist(), labelled(kg), labelled(kg, "test")) == (IDS, ROWS, [ROWS[0][::-1]])


def test_a_vocabulary_may_be_the_path_of_a_map_or_of_a_graph():
    write("rows.txt", ROWS)
    Path("map.json").write_text(json.dumps(as_dict(ENTITIES)))
    tkd.KnowledgeGraph(IDS, entities=ENTITIES, relations=RELATIONS).save("old.tkg")
    assert load("rows.txt", entities="map.json", relations="old.tkg").train.tolist() == IDS


def test_ids_and_labels_are_given_together():
    assert (
        labelled(tkd.KnowledgeGraph(IDS, entities=ENTITIES, relations=as_dict(RELATIONS))) == ROWS
    )
    with pytest.raises(tkd.DataError, match="row 0: the tail id 3 is out of range"):
        tkd.KnowledgeGraph(IDS, entities=ENTITIES[:3])
    with pytest.raises(ValueError, match="num_entities is 9, but entities has 4 labels"):
        tkd.KnowledgeGraph(IDS, num_entities=9, entities=ENTITIES)


def test_extending_changes_no_id_and_leaves_the_old_graph_alone(data):
    kg = load(data / "kg/codex-s")
    before, rows = pickle.dumps(kg), [("A new one", "P0", "Q30"), labelled(kg)[5]]
    grown = kg.extend(rows)
    assert list(grown.entities) == [*kg.entities, "A new one"]
    assert list(grown.relations) == [*kg.relations, "P0"]
    assert labelled(grown) == [*labelled(kg), rows[0]]
    assert np.array_equal(grown.test, kg.test)
    assert np.array_equal(grown.negatives("test"), kg.negatives("test"))
    assert (grown.num_duplicates, pickle.dumps(kg)) == (1, before)


@pytest.mark.parametrize("store", [False, True], ids=["fresh", "saved"])
def test_later_rows_are_read_as_the_first_table_was(store):
    names = ["drug", "protein", "effect"]
    write("old.csv", [names, *((h, t, r) for h, r, t in ROWS)], ",")
    write("new.csv", [names[::-1], ("likes", "dan", "ann")], ",")
    kg = load("old.csv", columns=["drug", "effect", "protein"])
    if store:
        kg.save("kg.tkg")
        kg = load("kg.tkg")
    for rows in ("new.csv", pd.read_csv("new.csv"), [("ann", "likes", "dan")]):
        assert labelled(kg.extend(rows))[-1] == ("ann", "likes", "dan")
    assert np.array_equal(kg.encode("old.csv"), kg.train)
    with pytest.raises(tkd.DataError, match=r"new\.csv, line 2: the entity 'dan'.*extend"):
        kg.encode("new.csv")


def test_extending_keeps_the_inverses_in_step():
    kg = from_labelled(ROWS)
    new = [("dan", "likes", "ann"), ("eve", "knows_inverse", "bob")]
    expected = kg.extend([new[0], ("bob", "knows", "eve")]).with_inverses()
    assert labelled(kg.with_inverses().extend(new)) == labelled(expected)
    with pytest.raises(ValueError, match="Call extend before with_inverses"):
        kg.with_inverses().extend([("ann", "hates", "bob")])


def test_extending_refuses_a_leak_and_may_add_to_any_split():
    kg = from_labelled(ROWS[:2]).extend(ROWS[2:], "test")
    assert labelled(kg, "test") == ROWS[2:]
    with pytest.raises(tkd.DataError, match="both in train and held out"):
        kg.extend(ROWS[2:])
    assert labelled(kg.extend([])) == ROWS[:2]


def test_a_graph_of_bare_ids_is_extended_by_ids():
    grown = tkd.KnowledgeGraph(IDS).extend(np.array([[10, 1, 2]]))
    assert (grown.train.tolist(), grown.num_entities) == ([*IDS, [10, 1, 2]], 11)


def test_labels_go_out_and_come_back():
    kg = load(write_openke(Path("graph"), tkd.KnowledgeGraph(IDS, test=HELD_OUT)))
    assert list(kg.to_pandas().itertuples(index=False, name=None)) == labelled(kg)
    assert kg.to_arrow("test").to_pylist() == [dict(zip(NAMES, ("e3", "r0", "e2"), strict=True))]
    assert kg.to_pandas("valid").shape == (0, 3)
    for rows in (kg.to_pandas(), kg.to_arrow(), labelled(kg)):
        assert kg.encode(rows).tolist() == IDS


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_an_exported_table_reads_in_pandas_and_here(name):
    rows = [('a, "b"', "1+1", "NaN"), ("0042", "r;s", "x\ty"), ("line\nend", "r", "é")]
    from_labelled(rows).export(name)
    as_text = {"dtype": str, "keep_default_na": False}
    frame = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, **as_text)
    assert list(frame.itertuples(index=False, name=None)) == labelled(load(name)) == rows


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_exported_folder_keeps_the_ids(format):
    tkd.KnowledgeGraph(IDS, test=HELD_OUT, entities=ENTITIES, relations=RELATIONS).export(
        "kg", format
    )
    kg = load("kg")
    assert (kg.train.tolist(), kg.test.tolist(), list(kg.entities)) == (IDS, HELD_OUT, ENTITIES)


def test_a_later_row_is_no_header_because_it_holds_the_position_of_a_column():
    write("old.txt", [(7, "a", "r", "b"), (8, "b", "r", "c")])
    write("new.txt", [(0, "c", "r", "d")])
    kg = load("old.txt", extra=[0]).extend("new.txt")
    assert (labelled(kg)[-1], kg.column(0).tolist()) == (("c", "r", "d"), [7, 8, 0])


@pytest.mark.parametrize("options", [{"columns": ["x", "z", "y"]}, {"columns": (1, 2, 3)}], ids=str)
def test_later_rows_may_be_rdf_or_kgx_whatever_the_first_layout(options):
    header = [["n", "x", "y", "z"]] * (options["columns"][0] == "x")
    write("old.txt", [*header, (0, "e:a", "e:r", "e:b")])
    write("new.nt", [["<e:a> <e:s> <e:c> ."]])
    write("new.jsonl", [[json.dumps({"subject": "e:a", "predicate": "e:s", "object": "e:c"})]])
    for name in ("new.nt", "new.jsonl"):
        assert labelled(load("old.txt", **options).extend(name))[-1] == ("e:a", "e:s", "e:c")


def test_n_triples_that_were_read_as_a_table_are_extended_as_one():
    write("old.nt", [["<a> <r> <b> ."]])
    write("new.nt", [["<b> <r> <c> ."]])
    assert list(load("old.nt", columns=(0, 1, 2)).extend("new.nt").entities) == [
        "<a>",
        "<b>",
        "<c>",
    ]


@pytest.mark.parametrize("false", [[("cat", "likes", "cat")], [(0, 0, 0)]], ids=["labels", "ids"])
def test_the_false_triples_beside_id_triples_may_be_labels_or_ids(false):
    write("train.txt", IDS)
    write("entities.dict", enumerate(ENTITIES))
    write("relations.dict", enumerate(RELATIONS))
    write("valid_negatives.txt", false)
    assert load(".").negatives("valid").tolist() == [[0, 0, 0]]


def test_leaving_out_false_triples_changes_nothing_else():
    write("train.del", IDS)
    write("valid_negatives.txt", [("no", "ids", "here")])
    assert load(".", files={"valid_negatives": []}).train.tolist() == IDS
    Path("train.del").unlink()
    write("train.txt", ROWS)
    write("facts.txt", [row[::-1] for row in ROWS])
    with pytest.raises(tkd.DataError, match=r"facts\.txt seems to hold triples"):
        load(".", files={"valid_negatives": []})
