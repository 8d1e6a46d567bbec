"""The columns of entities and relations: their sources, and all that they must follow."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rdflib
import torch

import torchkg_data as tkd
from torchkg_data.cli import main

Graph = tkd.KnowledgeGraph
ROWS = [(f"e{n % 7}", f"r{n % 2}", f"e{n * n % 11}") for n in range(60)]
LABELS = sorted({row[at] for row in ROWS for at in (0, 2)})
TABLE = pd.DataFrame(
    {
        "id": LABELS,
        "name": [f'={label}, "the\tonly"\none' for label in LABELS],
        "size": [int(label[1:]) for label in LABELS],
    }
)[::-1]

pytestmark = pytest.mark.filterwarnings("ignore:.*has no values in the table")


def by_label(kg, name):
    return dict(zip(kg.entities, kg.entity_column(name).tolist(), strict=True))


def described():
    vectors = {
        "id": LABELS[1:],
        "vector": np.arange(2.0 * len(LABELS[1:]), dtype="f").reshape(-1, 2),
    }
    kg = Graph.from_labelled(ROWS).with_entity_columns(TABLE).with_entity_columns(vectors)
    return kg.with_relation_columns({"r0": "zero", "r1": "one"})


def written(write, name):
    def source(folder):
        write(folder / name)
        return folder / name

    return source


SOURCES = {
    "pandas": lambda _: TABLE,
    "index": lambda _: TABLE.set_index("id"),
    "polars": lambda _: pl.from_pandas(TABLE),
    "records": lambda _: TABLE.to_dict("records"),
    "columns": lambda _: TABLE.to_dict("list"),
    "csv": written(lambda path: TABLE.to_csv(path, index=False), "t.csv"),
    "semicolons": written(lambda path: TABLE.to_csv(path, index=False, sep=";"), "t.csv"),
    "tsv": written(lambda path: TABLE.to_csv(path, index=False, sep="\t"), "t.tsv.gz"),
    "parquet": written(TABLE.set_index("id").to_parquet, "t.parquet"),
    "jsonl": written(lambda path: TABLE.to_json(path, orient="records", lines=True), "t.json"),
    "json": written(lambda path: TABLE.to_json(path, orient="records", indent=1), "t.json"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_table_gives_each_entity_its_own_row(source, tmp_path):
    kg = Graph.from_labelled(ROWS).with_entity_columns(SOURCES[source](tmp_path))
    for name in ("name", "size"):
        assert by_label(kg, name) == dict(zip(TABLE["id"], TABLE[name], strict=True))


def test_two_bare_columns_are_texts_and_an_entity_without_a_row_is_counted(tmp_path):
    (path := tmp_path / "names.txt").write_text('other\tx\ne1\t"one", he said\ne2\t007\ne2\t007\n')
    with pytest.warns(tkd.DataWarning, match=f"'e0' has no values.*{len(LABELS) - 2} of"):
        kg = Graph.from_labelled(ROWS).with_entity_columns(path)
    assert kg.entity_column("text")[:3].tolist() == [None, '"one", he said', "007"]
    assert kg.summary()["entity_columns"][0]["missing"] == len(LABELS) - 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([("e1", "a"), ("e2", "b"), ("e1", "c")], "row 2: the key 'e1' has 'c'.*'a' at.*row 0"),
        ([("x", "a")], "no key in the column '0' is the label of any entity"),
        ([("e1", "a"), (None, "b")], "row 1: the key.*is missing"),
        ([("e1", "a"), ("e2",)], "row 1"),
        ({"id": [7], "name": ["Bond"]}, "cannot match a label such as '007'"),
    ],
)
def test_a_table_that_would_give_wrong_values_is_refused(table, message):
    with pytest.raises(tkd.DataError, match=message):
        Graph.from_labelled([*ROWS, ("007", "r0", "7")]).with_entity_columns(table)


def stored(format):
    def route(kg, folder):
        kg.save(folder / "g") if format == "saved" else kg.export(folder / "g", format)
        return Graph.load(folder / "g")

    return route


ROUTES = {
    "split": lambda kg, _: kg.split(3, 3).merged().select(np.arange(9)),
    "extend": lambda kg, _: kg.extend([("a", "new", "e1")]),
    "inverses": lambda kg, _: kg.with_inverses(),
    "pickle": lambda kg, _: pickle.loads(pickle.dumps(kg)),
    "other ids": lambda kg, folder: (
        kg.save(folder / "g") or Graph.load(folder / "g", entities=["z", *LABELS[::-1]])
    ),
    **{format: stored(format) for format in ("saved", "csv", "tsv", "parquet", "openke")},
}


@pytest.mark.parametrize("route", ROUTES)
def test_columns_follow_their_labels(route, tmp_path):
    kg, other = described(), ROUTES[route](described(), tmp_path)
    ids = other.entities.ids(LABELS)
    for name in ("name", "size", "vector"):
        assert len(other.entity_column(name)) == other.num_entities
        np.testing.assert_array_equal(other.entity_column(name)[ids], kg.entity_column(name))
    assert np.isnan(kg.entity_column("vector")[0]).all()
    more = {"extend": [None], "inverses": ["inverse zero", "inverse one"]}.get(route, [])
    assert other.relation_column("text").tolist() == ["zero", "one", *more]


def test_a_mapped_graph_maps_its_vectors_and_later_rows_keep_the_old_values(tmp_path):
    table = {"id": LABELS, "vector": np.ones((len(LABELS), 3))}
    Graph.from_labelled(ROWS).with_entity_columns(table).save(tmp_path / "g")
    kg = Graph.load(tmp_path / "g")
    assert np.shares_memory(kg.entity_column("vector"), kg.entity_column("vector"))
    grown = kg.extend([("new", "r0", "e1")]).with_entity_columns(
        [{"id": "new", "vector": [2.0] * 3}]
    )
    sums = pickle.loads(pickle.dumps(grown)).entity_column("vector").sum(1)
    assert sums.tolist() == [3] * len(LABELS) + [6]


def test_one_table_cannot_hold_them(tmp_path):
    with pytest.raises(tkd.DataError, match=r"drop=\['entity_columns', 'relation_columns'\]"):
        described().export(tmp_path / "g.csv")
    described().export(tmp_path / "g.csv", drop=["entity_columns", "relation_columns"])
    assert len(Graph.load(tmp_path / "g.csv").train) == len(described().train)


def test_a_folders_texts_are_read_with_it(data):
    kg = Graph.load(folder := data / "kg/umls")
    for name, file in (("text", "entity2text.txt"), ("long_text", "entity2textlong.txt")):
        lines = (folder / file).read_text("utf-8").split("\n")
        assert by_label(kg, name) == dict(map(str.strip, line.split("\t")) for line in lines)
    assert kg.relation_column("text")[kg.relations.id("derivative_of")] == "derivative of"


def test_kgx_nodes_are_read_beside_their_edges(tmp_path):
    edge = {"subject": "HGNC:1", "predicate": "biolink:causes", "object": "MONDO:2"}
    (tmp_path / "x_edges.jsonl").write_text(json.dumps(edge))
    nodes = (
        "category\tid\tname\nbiolink:Disease\tMONDO:2\t\nbiolink:Gene\tHGNC:1\t5' A1\nx\tX:3\ty\n"
    )
    (tmp_path / "x_nodes.tsv").write_text(nodes)
    for kg in map(Graph.load, (tmp_path, tmp_path / "x_edges.jsonl")):
        assert by_label(kg, "category") == {"HGNC:1": "biolink:Gene", "MONDO:2": "biolink:Disease"}
        assert kg.entity_column("name").tolist() == ["5' A1", None]
    (tmp_path / "x_nodes.tsv").write_text(nodes + "other\tHGNC:1\t\n")
    with pytest.warns(tkd.DataWarning, match="line 5: the key 'HGNC:1'.*without this file"):
        assert "entity_columns" not in Graph.load(tmp_path).summary()


@pytest.mark.parametrize("syntax", ["turtle", "nt", "xml", "json-ld"])
def test_literals_keep_their_languages_and_types(syntax, tmp_path):
    long = "a line\n" * 200_000  # This spans several blocks of the file.
    text = f"""@prefix : <http://x/> .
        :a :in :b, [ :size 3 ] ; :size 12 ; :mass 1.5 ; :tag "y", "x" ;
        :name "Köln"@de, "Cologne"@en . :b :mass 2 ; :note \"""{long}\""" . :alone :size 1 ."""
    rdflib.Graph().parse(data=text).serialize(path := tmp_path / "g.rdf", syntax, encoding="utf-8")
    path = path.rename(
        path.with_suffix({"turtle": ".ttl", "nt": ".nt", "xml": ".rdf"}.get(syntax, ".jsonld"))
    )
    kg = Graph.load(path, literals=True)
    assert kg.entities == Graph.load(path).entities
    found = {name: kg.entity_column(f"http://x/{name}")[1:] for name in ("mass", "name@de", "note")}
    assert [own.tolist() for own in found.values()] == [[1.5, 2], ["Köln", None], [None, long]]
    np.testing.assert_array_equal(kg.entity_column("http://x/size"), [3, 12, np.nan])
    assert kg.entity_column("http://x/tag")[1].tolist() == ["x", "y"]
    names = Graph.load(path, literals=["http://x/name"]).summary()["entity_columns"]
    assert [own["column"] for own in names] == ["http://x/name@de", "http://x/name@en"]
    with pytest.raises(tkd.DataError, match="no statement with the predicate 'name'"):
        Graph.load(path, literals=["name"])


def test_predictions_show_a_column_and_a_spreadsheet_computes_none_of_it(tmp_path):
    model = tkd.fit(kg := described(), epochs=1, dimensions=4, regularisation=0.01)
    links = model.predict(head="e1", relation="r0", show=["name", "text"]).to_pylist()
    names = by_label(kg, "name")
    assert {(row["tail_name"], row["relation_text"]) for row in links} == {
        (names[row["tail"]], "zero") for row in links
    }
    assert model.similar("e1", 1, show="name")["entity_name"].to_pylist() == [names["e1"]]
    model.save(tmp_path / "m")
    asked = ["--head", "e1", "--relation", "r0", "--show", "name"]
    main(["predict", str(tmp_path / "m"), *asked, "--output", str(tmp_path / "o.csv")])
    assert set(pd.read_csv(tmp_path / "o.csv")["head_name"]) == {"'" + names["e1"]}


def test_dicts_by_label_give_vectors_and_fields_and_no_digit_is_lost():
    kg = tkd.KnowledgeGraph.from_labelled([("a", "r", "b")])
    ones = torch.ones(3, dtype=torch.bfloat16)
    kg = kg.with_entity_columns({"b": ones, "a": 2 * ones})
    kg = kg.with_entity_columns({"b": {"name": "y", "n": 2**53 + 1}, "a": {"name": "x"}})
    kg = kg.with_entity_columns(pd.Series({"b": "B", "a": "A"}))
    columns = {name: kg.entity_column(name).tolist() for name in ("vector", "name", "n", "text")}
    assert columns == {
        "vector": [[2] * 3, [1] * 3],
        "name": ["x", "y"],
        "n": [None, 2**53 + 1],
        "text": ["A", "B"],
    }


@pytest.mark.parametrize("options", [{}, {"columns": ("subject", "predicate", "object")}])
def test_nodes_need_no_biolink_in_their_edges_and_no_tabs_at_their_ends(tmp_path, options):
    (tmp_path / "my_edges.tsv").write_text("subject\tpredicate\tobject\na\tr\tb\n")
    (tmp_path / "my_nodes.tsv").write_text("id\tname\tnote\na\tx\nb\ty\tz\n")
    kg = tkd.KnowledgeGraph.load(tmp_path / "my_edges.tsv", **options)
    assert kg.entity_column("note").tolist() == [None, "z"]
