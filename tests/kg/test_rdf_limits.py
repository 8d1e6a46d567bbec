"""RDF that is small but expands, or is deep or long. It is read in a process with caps."""

import json
import sys
from pathlib import Path

import pytest

import torchkg_data as tkd
from tests.helpers import run_python

LONG = "http://e/" + "a" * 100_000
WIDE = "http://e/" + "a" * 2000  # This is within the limit on a prefix.
GOOD = "<e:a> <e:p> <e:b> .\n"
RDF = 'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:"'


def xml(elements="", declarations="", attributes=""):
    root = f'<r:RDF {RDF} {attributes}><e:T r:about="e:a"/>{elements}</r:RDF>'
    return f"<!DOCTYPE r:RDF [{declarations}]>{root}"


def entities(count, copies):
    nested = (f'<!ENTITY e{n + 1} "{f"&e{n};" * copies}">' for n in range(count))
    return '<!ENTITY e0 "lol">' + "".join(nested)


def json_ld(context, values, name="e:a"):
    return json.dumps({"@context": context, "@id": name, "e:p": values})


def deep_json(depth, middle="{}"):
    return '{"e:p":' * depth + middle + "}" * depth


def deep_terms(depth):
    return GOOD + "<e:a> <e:p> " + "<<( <e:a> <e:p> " * depth + "<e:b>" + " )>>" * depth + " .\n"


def refused():
    """Yield the suffix, the text, and the limit that the message names."""
    many = range(20_000)
    yield "rdf", xml("<e:T><e:p>&e9;</e:p></e:T>", entities(9, 10)), "100 times"
    yield "rdf", xml('<e:T r:about="&e9;"/>', entities(9, 10)), "100 times"
    yield "rdf", xml('<e:T r:about="&e40000;"/>', entities(40_000, 1)), "1,024"
    yield "rdf", xml('<e:T r:about="&e;"/>' * 20_000, f'<!ENTITY e "{LONG}">'), "100 times"
    yield "rdf", xml("<e:T/>" * 20_000, f'<!ATTLIST e:T r:about CDATA "{LONG}">'), "200 times"
    yield "rdf", xml("<e:T><e:p>" * 15_000 + "</e:p></e:T>" * 15_000), "4,096 levels"
    yield "rdf", xml("<x:T/>" * 20_000, attributes=f'xmlns:x="{LONG}"'), "2,048"
    yield "rdf", xml('<e:T r:ID="a"/>' * 20_000, attributes=f'xml:base="{LONG}"'), "2,048"
    yield "rdf", xml(attributes=" ".join(f'xmlns:n{n}="e:"' for n in many)), "4,096"
    properties = " ".join(f'e:p{n}=""' for n in range(4000))
    yield "rdf", xml(f'<e:T r:about="{LONG * 9}" {properties}/>'), "200 times"
    yield "jsonld", deep_json(10_000), "256 levels"
    yield "jsonld", deep_json(257), "256 levels"
    yield "jsonld", deep_json(1, "[" * 10_000 + "]" * 10_000), "256 levels"
    yield "jsonld", deep_json(250, json.dumps([0] * 100_000)), "200 times"
    for context in ({"x": f"{LONG}/"}, {"@base": LONG}, {"@vocab": LONG}):
        yield "jsonld", json_ld(context, [{"@id": f"x:{n}"} for n in many]), "2,048"
    chain = {"t0": "e:t"} | {f"t{n + 1}": f"t{n}" for n in many}
    yield "jsonld", json_ld(chain, {}), "256 levels"
    yield "jsonld", json_ld({f"t{n}": "e:t" for n in many}, [{"@context": {}}] * 9999), "200 times"
    yield "jsonld", json_ld({"x": f"{WIDE}/"}, [0] * 100_000, "x:a"), "200 times"
    yield "jsonld", json_ld({}, [0] * 20_000, LONG), "200 times"
    yield "jsonld", json.dumps({LONG: [0] * 20_000}), "200 times"
    for suffix in ("ttl", "nt", "nq"):
        yield suffix, deep_terms(30_000), "256 levels"
    yield "ttl", deep_terms(30_000).replace("<<(", "<<( # )>>\n"), "256 levels"
    yield "ttl", f"@prefix : <{LONG}> .\n" + ":a :p :b .\n" * 5000, "2,048"
    yield "ttl", f"BASE <{LONG}>\n" + "<#a> <#p> <#b> .\n" * 5000, "2,048"
    yield "ttl", "@base <http://e/> .\n" + "@base <abc/> .\n" * 20_000, "2,048"
    yield "ttl", f"@prefix : <{WIDE}> .\n:a :p " + ":b," * 100_000 + ":b .", "200 times"
    yield "ttl", f"@prefix : <{WIDE}> .\n:a :p " + "[:p " * 400_000, "200 times"
    yield "ttl", f"<e:a> <{LONG}> " + "1," * 20_000 + "1 .", "200 times"
    for end in ("[]", "1"):
        yield "ttl", f"<{LONG}> <e:p> " + f"{end}," * 20_000 + "1 .", "200 times"
    yield "ttl", f"@prefix : <e:> .\n:a :p :{'b' * 9_000_000} .", "8,388,608"


def loaded():
    """Yield the suffix, the text, and the number of its triples."""
    yield "rdf", xml(declarations=entities(9, 10)), 1
    yield "rdf", xml("<e:T><e:p>" * 2047 + "</e:p></e:T>" * 2047), 2 * 2047
    yield "jsonld", deep_json(255), 255
    yield "nt", deep_terms(256), 1
    yield "ttl", "<e:a> <e:p> " + "[ <e:p> " * 30_000 + "1" + " ]" * 30_000 + " .", 30_000
    yield "ttl", f"@prefix : <e:> .\n<{LONG}> :p :a, :b, ({' 1' * 20_000}) .", 20_003
    for literal in ('"' + 'ab\\" ' * 4_000_000 + '"', "'''" + ("a" * 99 + "\n") * 200_000 + "'''"):
        yield "ttl", f"@prefix : <e:> .\n:a :p {literal}@en, :b .\n:b :p :c .", 2


def read_all(folder):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    for suffix, text, limit in refused():
        (path := folder / f"kg.{suffix}").write_text(text)
        with pytest.raises(tkd.DataError, match=f"kg.{suffix}.* limit of {limit}"):
            tkd.KnowledgeGraph.load(path)
    for suffix, text, count in loaded():
        (path := folder / f"kg.{suffix}").write_text(text)
        assert len(tkd.KnowledgeGraph.load(path).train) == count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the memory in this way")
def test_each_file_is_loaded_or_refused_within_the_caps(tmp_path):
    run_python("-m", __name__, tmp_path)


if __name__ == "__main__":
    read_all(Path(sys.argv[1]))
