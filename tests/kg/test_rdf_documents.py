"""Which files of RDF share their blank nodes. rdflib's merge of the documents is the reference."""

from pathlib import Path

import pytest
import rdflib

import torchkg_data as tkd
from tests.kg.reference import labelled
from tests.kg.test_rdf import SYNTAXES, assert_is_rdflibs

pytestmark = pytest.mark.filterwarnings(
    "error::torchkg_data.DataWarning", "ignore::DeprecationWarning:rdflib"
)
load = tkd.KnowledgeGraph.load
HEX = "f" * 8 + "0123456789abcdef" + "e" * 8
RDF = 'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:"'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *edges):
    """Write statements from blank nodes to IRIs, each given as (node's name, IRI's name)."""
    form, whole = {
        "rdf": (
            '<r:Description r:nodeID="{}"><e:p r:resource="e:{}"/></r:Description>',
            f"<r:RDF {RDF}>{{}}</r:RDF>",
        ),
        "jsonld": ('{{"@id": "_:{}", "e:p": {{"@id": "e:{}"}}}},', "[{} {{}}]"),
        "ttl": ("_:{} e:p e:{} .\n", "@prefix e: <e:> .\n{}"),
    }.get(name.rpartition(".")[2], ("_:{} <e:p> <e:{}> .\n", "{}"))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(whole.format("".join(form.format(*edge) for edge in edges)))
    return name


def merge(*names):
    graph = rdflib.Graph()
    for name in names:  # rdflib keeps the names in JSON-LD, but makes new nodes for N-Triples.
        syntax = SYNTAXES[name.rpartition(".")[2]].replace("nquads", "nt")
        text = rdflib.Graph().parse(name, format=syntax).serialize(format="nt")
        graph.parse(data=text, format="nt")
    return graph


def heads(kg, split="train"):
    return {
        kg.entities.label(tail): kg.entities.label(head) for head, _, tail in getattr(kg, split)
    }


@pytest.mark.parametrize("suffix", SYNTAXES)
def test_joined_documents_keep_their_nodes_apart(suffix):
    names = [
        write(f"{name}.{suffix}", ("b0", name), ("b0", "x"), (f"only{name}", "y")) for name in "abc"
    ]
    joined, grown = load(".", files={"train": names}), load(names[0])
    for name in names[1:]:
        grown.save("saved")
        grown = load("saved").extend(name)
    for kg in (joined, grown):
        assert_is_rdflibs(kg, merge(*names))
        assert {"_:b0", "_:onlya", "_:onlyb", "_:onlyc"} < set(kg.entities)
        assert [row for name in names for row in kg.encode(name).tolist()] == kg.train.tolist()
        for name in names:
            assert labelled(kg.extend(name)) == labelled(kg)


def test_a_file_with_new_content_is_a_new_document():
    kg = load(write("new.nt", ("b0", "a")))
    for tail in "bc":
        kg = kg.extend(write("new.nt", ("b0", tail)))
    assert len(set(heads(kg).values())) == 3


@pytest.mark.parametrize(
    "names",
    [
        ("train-00000-of-00002.nt", "train-00001-of-00002.nt"),
        ("kg-0-of-2-a1.ttl", "kg-1-of-2-b2.ttl"),
        ("part-0.nt", "part-1.nt"),
    ],
)
def test_shards_share_their_nodes(names):
    for name, tail in zip(names, "ab", strict=True):
        write(name, ("b0", tail))
    write("other.nt", ("b0", "c"))
    for kg in (load(".", files={"train": names}), load(names[0]).extend(names[1])):
        assert heads(kg) == {"e:a": "_:b0", "e:b": "_:b0"}
    for kg in (
        load(".", files={"train": ["other.nt", *names]}),
        load("other.nt").extend(names[0]).extend(names[1]),
    ):
        assert heads(kg)["e:a"] == heads(kg)["e:b"] != heads(kg)["e:c"]


@pytest.mark.parametrize("suffix", SYNTAXES)
@pytest.mark.parametrize("node", ["b0", HEX])
def test_splits_and_false_triples_share_their_nodes(suffix, node):
    train = write(f"train.{suffix}", (node, "a"), ("b1", "b"), ("b1", "c"))
    test = write(f"test.{suffix}", (node, "b"))
    write(f"test_negatives.{suffix}", (node, "c"))
    folder, renamed = load("."), write(f"held_out.{suffix}", (node, "b"))
    assert folder.negatives("test")[0, 0] == folder.entities.id(f"_:{node}")
    named = load(".", files={"train": train, "test": renamed})
    for kg in (folder, named, load(train).extend(renamed, split="test")):
        assert list(kg.entities) == sorted([f"_:{node}", "_:b1", "e:a", "e:b", "e:c"])
        assert heads(kg, "test") == {"e:b": f"_:{node}"}
        assert kg.encode(test).tolist() == kg.test.tolist()


def test_held_out_rows_go_with_the_document_that_they_are_named_for():
    write("schema.nt", ("b0", "b"), ("b0", "c"))
    write("train.nt", ("b0", "a"))
    write("test.nt", ("b0", "b"))
    write("test_neg.nt", ("b0", "c"))
    joined = load(".", files={"train": ["schema.nt", "train.nt"]})
    assert joined.negatives("test")[0, 0] == joined.test[0, 0]
    for kg in (joined, load("schema.nt").extend("train.nt").extend("test.nt", split="test")):
        assert heads(kg, "test")["e:b"] == heads(kg)["e:a"] != heads(kg)["e:b"]


def test_a_folder_named_in_files_may_hold_many_documents():
    names = [write(f"all/{name}.nt", ("b0", "a")) for name in "ab"]
    assert_is_rdflibs(load(".", files={"train": "all"}), merge(*names))


def test_files_that_differ_in_a_space_keep_their_unnamed_nodes_apart():
    for name, text in (("train.ttl", "a b"), ("test.ttl", "ab")):
        Path(name).write_text(f'[] <e:p> [ <e:name> "{text}" ] .\n')
    names = ["train.ttl", "test.ttl"]
    assert load(".").num_entities == 4
    for kg in (load(".", files={"train": names}), load(names[0]).extend(names[1])):
        assert_is_rdflibs(kg, merge(*names))
        assert kg.encode(names[1]).tolist() == kg.train[1:].tolist()
        assert kg.extend(names[1]).num_entities == 4


def test_the_labels_of_unnamed_nodes_stay_as_released():
    Path("kg.ttl").write_text('<e:a> <e:p> [ <e:p> [] ; <e:name> "a b" ], _:z .\n')
    assert list(load("kg.ttl").entities) == ["_:91eaf341/0", "_:91eaf341/1", "_:z", "e:a"]
