"""RDF in each syntax, against rdflib."""

import bz2
import gzip
import json
import lzma
import re
import socket
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st
from rdflib.compare import isomorphic

import torchkg_data as tkd
from tests.kg.reference import labelled

pytestmark = pytest.mark.filterwarnings(
    "error::torchkg_data.DataWarning", "ignore::DeprecationWarning:rdflib"
)
load = tkd.KnowledgeGraph.load

TURTLE = """\
@prefix : <http://e.org/> .
:ann :knows :bob, [ :lives <http://e.org/K%C3%B6ln#é> ], _:x ; :name "Ann \\"A\\" ."@en ; :age 30 .
_:x :likes ( :ann :bob ) .
"""
SYNTAXES = {"nt": "nt", "ttl": "turtle", "rdf": "xml", "jsonld": "json-ld", "nq": "nquads"}
PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda text: pa.compress(text, "zstd", asbytes=True),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def serialised(suffix):
    graph = rdflib.Graph().parse(data=TURTLE)
    if suffix == "nq":
        return graph.serialize(format="nt").replace(" .\n", " <http://e.org/g> .\n").encode()
    return graph.serialize(format=SYNTAXES[suffix]).encode()


def assert_is_rdflibs(kg, reference):
    ours, theirs = rdflib.Graph(), rdflib.Graph()
    for triple in labelled(kg):
        ours.add(tuple(rdflib.BNode(t) if t.startswith("_:") else rdflib.URIRef(t) for t in triple))
    theirs += (triple for triple in reference if not isinstance(triple[2], rdflib.Literal))
    assert isomorphic(ours, theirs)
    assert kg.summary()["literals_left_out"] == len(reference) - len(theirs)


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("suffix", SYNTAXES)
def test_each_syntax_gives_rdflibs_graph_with_the_same_ids_on_every_load(suffix, packing):
    (path := Path(f"kg.{suffix}{packing}")).write_bytes(PACKERS[packing](serialised(suffix)))
    kg, again = load(path), load(path)
    assert_is_rdflibs(kg, rdflib.Graph().parse(data=TURTLE))
    assert (kg.entities, kg.train.tolist()) == (again.entities, again.train.tolist())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", SYNTAXES)
def test_the_content_shows_the_syntax_however_it_was_saved(suffix, encoding):
    Path("kg.txt").write_bytes(serialised(suffix).decode().replace("\n", "\r\n").encode(encoding))
    assert_is_rdflibs(load("kg.txt"), rdflib.Graph().parse(data=TURTLE))


def test_the_four_real_files_give_one_graph(data):
    graphs = [load(path) for path in sorted((data / "rdf").iterdir())]
    reference = rdflib.Graph().parse(data / "rdf/ext-health-lifesci.nt")
    assert len(graphs) == 4
    for kg in graphs:
        assert_is_rdflibs(kg, reference)
        assert (kg.entities, kg.relations) == (graphs[0].entities, graphs[0].relations)


NODES = ["<http://e/a>", "<http://e/é#b>", r"<http://e/\u00e9#b>", "_:b1", "_:b.2"]
LITERALS = ['"x"', r'"a \" <b> . \\"', '"1"^^<http://e/int>', '"a\tb"@en-GB', r'"\U0001F600"', '""']
STATEMENTS = st.tuples(
    st.sampled_from(
        ["{} {} {} .", "{} {} {} .", "{}\t{}\t{}\t.", " {}  {} {} . # c", "#\n\n{} {} {}."]
    ),
    st.sampled_from(NODES),
    st.sampled_from(NODES[:3]),
    st.sampled_from(NODES + LITERALS),
)


@given(st.lists(STATEMENTS, max_size=30))
def test_canonical_lines_and_others_read_alike_and_in_order(statements):
    lines = [
        "<http://e/a> <http://e/a> <http://e/a> .",
        *(form.format(*t) for form, *t in statements),
    ]
    Path("kg.nt").write_text("\n".join(lines), "utf-8")
    fast, parsed = load("kg.nt"), load("kg.nt", format="turtle")
    assert (labelled(fast), fast.summary()) == (labelled(parsed), parsed.summary())


GOOD = "<http://e/a> <http://e/p> <http://e/b> .\n"
XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://e/">\n'
XML += '<e:T rdf:about="http://e/a"/>\n'


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("kg.nt", GOOD * 30_000 + GOOD[:-2] + "\n" + GOOD, 30_001),
        ("kg.nt", GOOD + "<http://e/a> <http://e/p> <http://e/b c> .\n", 2),
        ("kg.nt", GOOD + '<http://e/a> <http://e/p> "open .\n' + GOOD, 2),
        ("kg.nt", "<http://e/a> <http://e/p> .\n" + GOOD, 1),
        ("kg.nq", GOOD * 2 + GOOD[:20], 3),
        ("kg.ttl", GOOD + "\nx:a x:b x:c .\n", 3),
        ("kg.ttl", GOOD + "\n<a b> <p> <c> .\n", 3),
        ("kg.jsonld", '{"@id": "http://e/a",\n"http://e/p": [\n{"@id": "http://e/b"},}', 3),
        ("kg.rdf", XML + "</e:T>\n</rdf:RDF>", 3),
        ("kg.rdf", XML + '<e:T rdf:about="a" rdf:nodeID="b"/>\n</rdf:RDF>', 3),
        ("kg.rdf", XML, 3),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_syntax_error_gives_its_line(name, text, line):
    Path(name).write_text(text)
    with pytest.raises(tkd.DataError, match=f"{name}, line {line}: "):
        load(name)


@pytest.mark.parametrize("packing", list(PACKERS)[1:])
def test_a_compressed_file_that_is_cut_is_refused(packing):
    Path(f"kg.nt{packing}").write_bytes(PACKERS[packing](GOOD.encode() * 99)[:-9])
    with pytest.raises(tkd.DataError, match="cut short"):
        load(f"kg.nt{packing}")


def test_nothing_is_fetched_because_a_file_refers_to_it():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/x"
        Path("kg.jsonld").write_text(
            f'{{"@context": "{url}", "@id": "a:a", "a:p": {{"@id": "a:b"}}}}'
        )
        Path("kg.rdf").write_text(f'<!DOCTYPE r [<!ENTITY x SYSTEM "{url}">]>{XML}&x;</rdf:RDF>')
        Path("kg.ttl").write_text(f"<a:a> <http://www.w3.org/2002/07/owl#imports> <{url}> .")
        with pytest.raises(tkd.DataError, match=r"line 1: .*nothing is fetched"):
            load("kg.jsonld")
        with pytest.raises(tkd.DataError, match="line 1"):
            load("kg.rdf")
        assert url in load("kg.ttl").entities
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_table_is_still_a_table_whatever_its_name():
    Path("a.nt").write_text(GOOD)
    Path("b.nt").write_text("ann\tlikes\tbob\n")
    assert labelled(load("a.nt", columns=(0, 1, 2))) == [tuple(GOOD.split()[:3])]
    assert labelled(load("b.nt")) == [("ann", "likes", "bob")]


def test_unnamed_nodes_of_two_files_are_apart_and_relative_iris_stay():
    Path("train.ttl").write_text("<a> <p> [] .\n_:x <p> <#b> .")
    Path("test.ttl").write_text("<#b> <p> [] .\n_:x <p> <a> .")
    kg = load(".")
    assert kg.num_entities == 5
    assert np.array_equal(kg.test[1], kg.encode([("_:x", "p", "a")])[0])


def test_an_unknown_iri_is_placed():
    Path("kg.ttl").write_text('@prefix : <e:> .\n:a :p "x" .\n:a :p :a .\n\n:a :p :b .\n')
    with pytest.raises(tkd.DataError, match=r"kg\.ttl, line 5: the entity 'e:b'"):
        load("kg.ttl", entities=["e:a"])


@pytest.mark.parametrize("suffix", ["nt", "jsonld"])
def test_a_line_may_be_of_any_length(suffix, monkeypatch):
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 16)
    monkeypatch.setattr("torchkg_data._io.text.MAX_LINE_LENGTH", 32)
    Path(f"kg.{suffix}").write_bytes(serialised(suffix))
    assert_is_rdflibs(load(f"kg.{suffix}"), rdflib.Graph().parse(data=TURTLE))


def assert_loads_as_in_rdflib(name, text):
    """rdflib resolves relative IRIs against the document, whose name is taken off again."""
    Path(name).write_text(text, "utf-8")
    syntax, reference = SYNTAXES[name.rpartition(".")[2]], rdflib.Dataset(default_union=True)
    reference.parse(data=text, format=syntax, publicID="http://here/doc")

    def relative(term):
        own = re.sub("^http://here/(doc)?", "", term)
        return rdflib.URIRef(own) if isinstance(term, rdflib.URIRef) else term

    triples = {tuple(map(relative, quad[:3])) for quad in reference.quads()}
    assert_is_rdflibs(load(name), triples)


NESTED = {"@id": "e:n", "@type": "e:T", "e:q": [{"e:r": {"@list": [{"@id": "e:m"}]}}, "text"]}
NESTED_GRAPH = {"@id": "e:g", "@graph": [NESTED]}


@pytest.mark.parametrize(
    "node",
    [
        {"key": NESTED},
        {"key": [NESTED_GRAPH, {"@list": [NESTED]}], "other": 1},
        {"@context": {"key": None, "@vocab": "e:"}, "key": NESTED},
        {"@context": {"key": "e:k"}, "key": {"other": NESTED, "key": {"@id": "e:c"}}},
        {"e:p": [{"@context": {"key": "e:k"}, "key": NESTED}, {"key": NESTED_GRAPH}]},
        {"@context": {"@vocab": "http://e/"}, "key": {"@context": None, "key": NESTED}},
        {"@context": {"id": "@id", "r": {"@reverse": "e:r"}}, "r": {"id": "e:c", "key": NESTED}},
        {"@reverse": {"key": NESTED, "e:r": {"@id": "e:c"}}},
        {"@context": {"m": {"@id": "e:m", "@container": "@index"}}, "m": {"key": NESTED}},
        {"@context": {"j": {"@id": "e:j", "@type": "@json"}}, "j": {"key": NESTED}},
        {"@context": {"s": {"@id": "e:s", "@context": {"key": "e:k"}}}, "s": {"key": NESTED}},
        {
            "@context": {"T": {"@id": "e:T", "@context": {"key": "e:k"}}},
            "@type": "T",
            "key": {"@id": "e:c", "key": NESTED},
        },
    ],
)
def test_json_ld_makes_nothing_of_what_lies_under_an_undefined_key(node):
    whole = {"@id": "e:a", "e:first": {"@id": "e:b"}, **node}
    assert_loads_as_in_rdflib("kg.jsonld", json.dumps(whole, indent=1))


def test_an_array_of_json_ld_is_read_across_blocks(monkeypatch):
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 64)
    nodes = [{"@id": f"e:{n}", "key": NESTED, "e:p": [{"@id": "e:b"}, "{"]} for n in range(9)]
    assert_loads_as_in_rdflib("kg.jsonld", text := json.dumps(nodes, indent=1))
    Path("kg.jsonld").write_text(text.replace('"e:8"', "e:8"))
    line = text[: text.index('"e:8"')].count("\n") + 1
    with pytest.raises(tkd.DataError, match=f"line {line}: "):
        load("kg.jsonld")


@pytest.mark.parametrize(
    ("declarations", "elements"),
    [
        (
            "",
            '<e:T xml:base="http://e/a/b#c" rdf:about=""><e:p xml:base="d/"><e:T xml:base="../e/f" '
            'rdf:ID="g"><e:p rdf:resource="h"/></e:T></e:p><e:q rdf:resource="i"/></e:T>',
        ),
        ("<!ENTITY e 'http://e/'>", '<e:T rdf:about="&e;a?b=1&amp;c"/>'),
        (
            '<!-- <!ENTITY a "no"> --><!ENTITY b "&a;b"><!ENTITY a "e:&#97;"><!ENTITY a "second">',
            '<e:T rdf:about="&b;"><e:p>&a; &lt; "</e:p></e:T>',
        ),
        ("<!ENTITY p \"<e:p rdf:resource='e:b'/>\">", '<e:T rdf:about="e:a">&p;</e:T>'),
        ('<!ATTLIST e:p rdf:resource CDATA "e:b">', "<e:T><e:p/></e:T>"),
        (
            "",
            '<e:T><e:p rdf:parseType="Literal"/><e:q rdf:parseType="Literal"><a>b<c/></a></e:q>'
            '<e:r rdf:parseType="Collection"><e:T/></e:r><e:s><![CDATA[<a>]]></e:s></e:T>',
        ),
    ],
)
def test_xml_is_read_with_its_bases_and_its_declarations(declarations, elements):
    head = f'<?xml version="1.0"\n?>\n<!DOCTYPE rdf:RDF [{declarations}]>\n'
    assert_loads_as_in_rdflib("kg.rdf", f"{head}{XML}{elements}</rdf:RDF>")


@pytest.mark.parametrize("encoding", ["iso-8859-1", "utf-8"])
def test_xml_that_declares_an_encoding_may_be_in_it_or_in_utf8(encoding):
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?>{XML}<e:T rdf:about="e:é"/></rdf:RDF>'
    Path("kg.rdf").write_text(text, encoding)
    assert "e:é" in load("kg.rdf").entities


def test_an_entity_of_a_dtd_that_is_not_fetched_is_refused():
    Path("kg.rdf").write_text(f'<!DOCTYPE r SYSTEM "r.dtd">{XML}<e:T rdf:about="&e;a"/></rdf:RDF>')
    with pytest.raises(tkd.DataError, match=r"line 3: .*undefined entity"):
        load("kg.rdf")


@pytest.mark.parametrize(
    "text",
    [
        "@prefix : <#> .\n:a :p :b, <#c> .",
        "PREFIX : # Here\n<> PREFIX d: <d/>\n:a :p d:b%20c, d:é .",
        "@base <http://e/a/> . @base <b/> . @prefix : <#> .\n:a :p :b .",
        '<a> <p> """\n@base <http://e/> .\n\\""" """, "#" . @prefix : <#> .\n:a :p :b .',
        "# @base <http://e/> . '''\n@prefix base: <#> .\nbase:a base:prefix <b> .",
    ],
)
def test_a_relative_prefix_gives_relative_iris_unless_there_is_a_base(text):
    assert_loads_as_in_rdflib("kg.ttl", text)


def test_turtle_may_start_as_n_triples(monkeypatch):
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", 128)
    lines = "".join(f'_:b <e:p> <e:{n}> .\n<e:{n}> <e:p> "x" .\n' for n in range(9))
    assert_loads_as_in_rdflib("kg.ttl", text := lines + '_:b <e:p> [], """a\n""" .\n')
    Path("kg.ttl").write_text(text + "<e:a> <e:b> .\n")
    with pytest.raises(tkd.DataError, match="line 21: "):
        load("kg.ttl")
    Path("kg.txt").write_text(text)
    with pytest.raises(tkd.DataError, match="format='turtle'"):
        load("kg.txt")
    assert_is_rdflibs(load("kg.txt", format="turtle"), rdflib.Graph().parse(data=text))


def test_turtle_is_no_table():
    Path("kg.ttl").write_text("@prefix : <e:> .\n:a :p :b .\n")
    with pytest.raises(ValueError, match="Leave out the option columns"):
        load("kg.ttl", columns=(0, 1, 2))


def test_n_quads_may_start_in_the_default_graph():
    assert_loads_as_in_rdflib("kg.nq", GOOD + "<e:a> <e:p> <e:b> <e:g> .\n")
