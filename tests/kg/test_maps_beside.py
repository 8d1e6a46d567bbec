"""Triples of integers, beside files that may name them."""

import json
from pathlib import Path

import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from tests.kg.routes import write

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

load = tkd.KnowledgeGraph.load
ENTITIES, RELATIONS = [f"Apollo {n}" for n in range(20, 8, -1)], ["name", "follows"]
IDS = [[n, n % 2, n + 1] for n in range(11)]
FORMS = {
    "label first": lambda name, labels: write(name, [(own, id) for id, own in enumerate(labels)]),
    "id first": lambda name, labels: write(name, list(enumerate(labels))[::-1]),
    "list": lambda name, labels: write(name, zip(labels)),
    "counted list": lambda name, labels: write(name, zip([len(labels), *labels])),
    "list with a header": lambda name, labels: write(name, zip(["label", *labels])),
    "json": lambda name, labels: Path(name).write_text(json.dumps(dict(enumerate(labels)))),
}


@pytest.fixture(autouse=True)
def _triples_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("train.txt", IDS)


def is_named(kg):
    return (kg.train.tolist(), list(kg.entities), list(kg.relations)) == (IDS, ENTITIES, RELATIONS)


@pytest.mark.parametrize(
    ("names", "form"),
    [
        *((("entities.txt", "relations.txt"), form) for form in list(FORMS)[:-1]),
        (("entity2id.txt", "relation2id.txt"), "label first"),
        (("nodes.tsv", "edge_types.tsv"), "id first"),
        (("my_entity_names.json", "rel_vocab.json"), "json"),
        (("things", "verbs.txt"), "id first"),
    ],
)
def test_integers_get_the_ids_and_labels_of_a_map_of_any_name(names, form):
    for name, labels in zip(names, (ENTITIES, RELATIONS), strict=True):
        FORMS[form](name, labels)
    write("types.txt", [(id, "mission") for id in range(12)])
    write("test_negatives.txt", [(10, 1, 2)])
    assert is_named(kg := load("."))
    assert is_named(load(".", ids=True))
    assert is_named(tkd.KnowledgeGraph.build(".", ".built.tkg"))
    assert is_named(load("train.txt", ids=names[0] != "things" and None)) == (names[0] != "things")
    assert kg.negatives("test").tolist() == [[10, 1, 2]]
    assert kg.extend([(11, 0, 2)]).train[-1].tolist() == [11, 0, 2]
    assert list(load(".", ids=False).entities) == sorted(map(str, range(12)))
    assert labelled(load(".", entities=ENTITIES[::-1])) == labelled(kg)


def test_the_maps_prove_the_order_of_integers():
    write("train.txt", [(h, t, r) for h, r, t in IDS])
    FORMS["id first"]("entities.txt", ENTITIES)
    FORMS["id first"]("relations.txt", RELATIONS)
    assert is_named(load("."))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("entities.txt", [(n,) for n in range(11, -1, -1)]),
        ("entity2text.txt", list(enumerate(ENTITIES))),
        ("nodes.tsv", [(n, n / 7, n / 3) for n in range(12)]),
        ("colours.txt", list(enumerate(ENTITIES[:5]))),
        ("yago_entities.txt", list(zip([*ENTITIES, "more"]))),
        ("README-nodes.txt", list(zip(ENTITIES))),
        ("nodes.csv", [(f"{name},Rome",) for name in ENTITIES]),
        ("entities.csv", [(f"{7000 * n},{name}",) for n, name in enumerate(ENTITIES)]),
        ("notes.txt", [("First",), ("Second",)]),
    ],
)
def test_integers_that_no_file_names_keep_the_ids_of_sorted_labels(name, rows):
    write(name, rows)
    with pytest.warns(tkd.DataWarning, match="the entity 10 has the id 2"):
        assert list(load(".").entities) == sorted(map(str, range(12)))


def test_numbers_that_a_map_has_only_as_labels_stay_labels():
    write("train.txt", [(h + 95, r, t + 95) for h, r, t in IDS])
    FORMS["label first"]("entity2id.txt", range(95, 107))
    with pytest.warns(tkd.DataWarning, match="and not entity2id.txt"):
        assert list(load(".").entities) == sorted(map(str, range(95, 107)))


def test_numbers_that_a_map_has_as_ids_and_as_labels_are_refused():
    FORMS["label first"]("entity2id.txt", range(11, -1, -1))
    with pytest.raises(tkd.DataError, match=r"both ids and labels in entity2id.txt") as caught:
        load(".")
    graphs = [load(".", **advice.arguments) for advice in caught.value.advice]
    assert [(kg.train[0, 0], labelled(kg)[0][0]) for kg in graphs] == [
        (0, "11"),
        (11, "0"),
        (0, "0"),
    ]


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("entities.txt", [*enumerate(ENTITIES), (3, "x")], "line 13: the id 3 is given twice"),
        ("entities.txt", list(zip(["Missions", *ENTITIES])), "lists 13 labels"),
        ("entities.txt", list(zip([ENTITIES[0], "", *ENTITIES[2:]])), "a blank line"),
        ("entities.txt", list(zip(ENTITIES[1:])), "lists 11 labels, but the ids run up to 11"),
        (
            "entity2id.txt",
            list(zip(ENTITIES[1:], range(11), strict=True)),
            "line 11: the tail id 11",
        ),
        ("entities.txt", list(enumerate(ENTITIES[1:])), "line 11: the tail id 11"),
    ],
)
def test_a_map_that_does_not_fit_is_refused_until_it_is_left_out(name, rows, message):
    write(name, rows)
    with pytest.raises(tkd.DataError, match=message) as caught:
        load(".")
    assert load(".", **caught.value.advice[-1].arguments).num_entities == 12
