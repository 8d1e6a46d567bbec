"""Writes the inputs that fuzzing starts from: python -m tests.fuzz.seeds FOLDER"""

import gzip
import json
import struct
import sys
import zlib
from pathlib import Path

from tests.tfrecord.reference import example, example_list, framed

VALUES = [[b"ab", b""], [1.0, 2.5], [1, 300, 70_000, 0, 5], [-1], list(range(0, 40_000, 99))]
EXAMPLES = [example(x=v, y=[1]) for v in VALUES] + [example({"x": [v, []]}) for v in VALUES]
FEATURE_CHOICES = (0, 1, 2, 6, 56, 62, 130, 145, 146, 186, 208, 209, 210)
RECORDS = framed(EXAMPLES[2], EXAMPLES[3])
LISTS = [example_list({"x": v}, [{"x": v}, {}, {"x": v, "y": [1]}]) for v in VALUES]
CONLLU = (
    "# text = ab\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\tX\t_\t_\t2\tx\t_\t_\n"
    "2\tb\t_\tX\t_\t_\t0\troot\t_\t_\n2.1\tc\t_\t_\t_\t_\t_\t_\t_\t_\n"
)
FEATURE = {"is_use": 1, "feature_length": "fixed_length", "data_type": "int64", "shape": [-1, 2]}
INDEX = [0, 0, 1, 0, 1, 2, 3, 0, 0, 3, 3, 3, 1, 0, 0, 2, 0b111, 1, 2]

SEEDS = {
    "id_text": [b"2\n0 1 0\n2,3;1\n", b'a b\t0\n"c, ""d""",1\n', b'0\t"a\tb"\tx\n"1","c",y\n'],
    "framing": [RECORDS],
    "example": [bytes([choice]) + e for e in EXAMPLES for choice in FEATURE_CHOICES],
    "lists": [bytes([size]) + own for own in LISTS for size in (0, 1, 3, 130, 135)],
    "sampler": [
        bytes([size, 3, mode, mode]) + struct.pack("<19I", *INDEX)
        for mode in range(16)
        for size in (3, 30, 200)
    ],
    "triples": [b"2\n0 1 0\n1,0,0\n"],
    "labels": [b"2\na b\t0\nc\t1\n", b'"a,b",1\nc,0'],
    "dictionary": [b"0\ta\n1\tb\n"],
    "pools": [b"1\n0\t1\t0\n0\t2\t0\t1\n"],
    "table": [
        b"a\tr\tb\nb\tr\tc\n",
        b'Title\nhead,relation,tail\n"a,\n",r,"b"""\n',
        b"a r b\n",
        gzip.compress(b"a;r;b\n", mtime=0),
        "a,r,b".encode("utf-16"),
    ],
    "columns": [
        b"a\tr\tb\t2014-01-02\tx\ty\t1\t0.5\nb\tr\tc\t2014-01-03T01:00\ty\tx\t-1\t2\n",
        b"h1,r,t1,7,x,y,true,\nh2,r,t2,-3,x,x,1,note\n",
    ],
    "map": [b"2\na b\t0\tx\nc\t1\ty\n", b'id,name\n1,"a,b"\n0,c', b"1 a\n0 b\n"],
    "rdf": [
        b'<a:a> <a:p> _:b .\n_:b <a:p> "x\\n"@en .\n',
        b"<a:a> <a:p> <a:b> <a:g> .\n",
        b"@prefix : <a:> .\n:a :p [ :q (:b 1) ] .\n",
        b'{"@id": "a:a", "a:p": [{"@id": "a:b"}, {"a:q": 1}]}',
        b'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n'
        b'<r:Bag r:about="a"/></r:RDF>',
    ],
    "kgx": [b'{"subject": "a", "predicate": "r", "object": "b", "negated": false}\n' * 2],
    "treebank": [CONLLU.encode(), b"a\tb\n2\t0\nx\troot\n"],
    "log": [b"a,s,t,1.5,-2e-9\na,s,t,64.000000,25.064100,,\nt,2,#torn\n"],
    "config": [json.dumps({"label": {"a": {**FEATURE, "default_value": 0}}}).encode()],
    "records": [RECORDS, gzip.compress(RECORDS, mtime=0), zlib.compress(RECORDS)],
    "saved": [(Path(__file__).parents[1] / "fixtures/version-1.tkg").read_bytes()],
}

if __name__ == "__main__":
    for name, inputs in SEEDS.items():
        Path(sys.argv[1], name).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            Path(sys.argv[1], name, str(number)).write_bytes(content)
