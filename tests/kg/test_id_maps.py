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
        ("entities.dict", "0\t,\n1\ta\n", [",", "a"]),
    ],
)
def test_the_form_of_a_map_is_found(name, text, labels, tmp_path):
    (tmp_path / name).write_text(text)
    row = (labels[0], "r", labels[0])
    assert (
        list(tkd.KnowledgeGraph.from_labelled([row], entities=tmp_path / name).entities) == labels
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name,note\n0,a,x\n1,b,y\n", "line 1: there are 3 columns"),
        ("id,name\n0.0,a\n1.0,b\n", "line 2: .*the decimal '0.0'"),
    ],
)
def test_a_map_that_a_spreadsheet_has_changed_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(tkd.DataError, match=message):
        tkd.KnowledgeGraph.from_labelled([(0, 0, 1)], entities=tmp_path / "map.csv", ids=True)
