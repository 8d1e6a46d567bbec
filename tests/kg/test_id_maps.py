"""The one parser of id maps, against the programs that write such files."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")


def labels_from(characters):
    label = st.text(characters, min_size=1, max_size=6).map(lambda text: text.strip(" \t"))
    return st.lists(label.filter(bool), min_size=1, max_size=5, unique=True)


@pytest.mark.parametrize("delimiter", "\t,;| ")
@pytest.mark.parametrize(("name", "order"), [("entity2id.txt", -1), ("entities.dict", 1)])
@given(labels=labels_from('aé1 ,;|\t"').map(lambda labels: [f"x{label}" for label in labels]))
def test_a_map_from_a_csv_writer_reads_back(labels, name, order, delimiter, tmp_path):
    # Between tabs or spaces, only a quoted id shows that quotes are no part of the labels.
    quoting = csv.QUOTE_ALL if delimiter in "\t " else csv.QUOTE_MINIMAL
    with open(tmp_path / name, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows(pair[::order] for pair in list(enumerate(labels))[::-1])
    kg = tkd.KnowledgeGraph.from_labelled([(labels[0], "r", labels[0])], entities=tmp_path / name)
    assert list(kg.entities) == labels


@pytest.mark.parametrize("format", ["openke", "parquet"])
@given(labels=labels_from('a01 ,;|"'))
def test_an_exported_map_reads_back_whatever_its_labels_resemble(labels, format, tmp_path_factory):
    kg = tkd.KnowledgeGraph([(0, 0, len(labels) - 1)], entities=labels, relations=["r"])
    kg.export(folder := tmp_path_factory.mktemp("exported"), format)
    again = tkd.KnowledgeGraph.load(folder)
    assert (list(again.entities), again.train.tolist()) == (labels, kg.train.tolist())


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("entity2id.txt", "1\t0\n0\t1\n2\t2\n", ["1", "0", "2"]),
        ("entity2id.txt", "0\t700\n1\t500\n", ["700", "500"]),
        ("entities.dict", "700\t1\n500\t0\n", ["500", "700"]),
        ("entities.dict", "0 Apollo 13\n1 Apollo 11\n", ["Apollo 13", "Apollo 11"]),
        ("entity2id.txt", "Acme, 0\nBrio;1\nNew York 2\nx\t3\n", ["Acme", "Brio", "New York", "x"]),
        ("entity2id.txt", "a\t1\t1913\t-\nb\t0\t1999\t-\n", ["b", "a"]),
        ("entity2id.txt", '"entity"\t"id"\n"a"\t0\n"b"\t1\n', ["a", "b"]),
        ("entity2id.txt", '"name","id"\n"""a""","0"\n"b","1"\n', ['"a"', "b"]),
        ("map.txt", "1\t0\n2\t1\n3\t2\n", ["1", "2", "3"]),
        ("map.csv", 'id,name,type\n1,"a, b",x\n0,c,y\n', ["c", "a, b"]),
        ("map.csv", "name;id;size\na;1;0\nb;0;1\n", ["b", "a"]),
        ("map.csv", "name,id,,\na, b,0,,\n", ["a, b"]),
        ("entities.dict", "0\t,\n1\ta\n", [",", "a"]),
    ],
)
def test_the_form_of_a_map_is_found(name, text, labels, tmp_path):
    (tmp_path / name).write_text(text)
    row = (labels[0], "r", labels[0])
    assert (
        list(tkd.KnowledgeGraph.from_labelled([row], entities=tmp_path / name).entities) == labels
    )


def test_a_map_whose_ids_a_spreadsheet_has_made_decimals_is_refused_with_the_cause(tmp_path):
    (tmp_path / "map.csv").write_text("id,name\n0.0,a\n1.0,b\n")
    with pytest.raises(tkd.DataError, match=r"line 2: .*the decimal '0\.0'"):
        tkd.KnowledgeGraph.from_labelled([(0, 0, 1)], entities=tmp_path / "map.csv", ids=True)


def test_a_quoted_map_of_id_triples_finds_its_labels_in_a_given_vocabulary(tmp_path):
    files = {"train.del": "0\t0\t1", "entity_ids.del": '0\t"b"\n1\t"a"', "relation_ids.del": "0\tr"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    kg = tkd.KnowledgeGraph.load(tmp_path, entities=["a", "b"], grow=True)
    assert (list(kg.entities), kg.train.tolist()) == (["a", "b"], [[1, 0, 0]])
