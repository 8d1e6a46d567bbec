import csv
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.kg.reference import labelled

ROWS = [("NaN", "is", "None"), ("0042", "near", "42"), ("1.0", "is", "東京"), ("42", "near", "NaN")]


def table(rows=ROWS, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


@pytest.fixture(params=[7, 1 << 20], ids=["small blocks", "one block"])
def load(request, tmp_path, monkeypatch):
    monkeypatch.setattr("torchkg_data._io.text._BLOCK_BYTES", request.param)
    monkeypatch.setattr("torchkg_data.kg.ingest.workspace.memory._GROUP_ROWS", request.param // 7)

    def load(text, **options):
        (tmp_path / "table").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tkd.KnowledgeGraph.load(tmp_path / "table", **options)

    return load


HEADED = [("Head", "RELATION", "tail"), *ROWS]
SAVED_AS = {
    "plain": lambda d: table(ROWS, d),
    "header": lambda d: table(HEADED, d),
    "any order": lambda d: table(
        [("n", "Object", "subject", "predicate")] + [(1, t, h, r) for h, r, t in ROWS], d
    ),
    "title": lambda d: f"My graph{d}{d}\n{d}{d}\n" + table(HEADED, d),
    "windows": lambda d: "\ufeff" + table(HEADED, d, lineterminator="\r\n"),
    "utf-16": lambda d: table(HEADED, d).encode("utf-16"),
    "gzip": lambda d: gzip.compress(table(ROWS, d).encode()),
    "all quoted": lambda d: table(HEADED, d, quoting=csv.QUOTE_ALL),
    "all quoted, no header": lambda d: table(ROWS, d, quoting=csv.QUOTE_ALL),
    "empty rows": lambda d: table(ROWS, d).replace("\n", f"\n{d}{d}\n\n"),
    "trailing delimiters": lambda d: table(ROWS, d).replace("\n", f"{d}{d}\n"),
    "typed": lambda d: table(ROWS, d).replace(d, f"{d} ").rstrip(),
    "sep line": lambda d: f"sep={d}\n" + table(ROWS, d),
}


@pytest.mark.parametrize("delimiter", "\t,; ")
@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(variant, delimiter, load):
    kg = load(SAVED_AS[variant](delimiter))
    assert labelled(kg) == ROWS
    assert list(kg.entities) == ["0042", "1.0", "42", "NaN", "None", "東京"]


LABELS = st.text('ab,; "\n\t#\\', max_size=5).map(lambda text: f"{text[:2]}a{text[2:]}".strip(" "))


@pytest.mark.slow
@given(
    st.lists(st.tuples(LABELS, LABELS, LABELS), min_size=1, max_size=6, unique=True),
    st.sampled_from(",;"),
)
def test_whatever_the_csv_module_writes_reads_back(load, rows, delimiter):
    assert labelled(load(table([HEADED[0], *rows], delimiter))) == rows


def test_between_tabs_a_quote_is_text(load):
    rows = [('"a', "r", "b c"), ("b, c", "r", '"1990"'), ("d", "r", 'e"')]
    text = "".join("\t".join(row) + "\n" for row in rows)
    assert labelled(load(text)) == rows


def test_between_tabs_a_doubled_quote_means_that_quotes_enclose_fields(load):
    rows = [("a", "r", 'The "Best" One'), ("tab\there", "r", "b")]
    assert labelled(load(table(rows[:1], "\t").encode("utf-16"))) == rows[:1]
    with pytest.raises(tkd.DataError, match="quoted=True"):
        load(table(rows[:1] * 200, "\t").replace('"', "") + table(rows[1:], "\t"))
    assert labelled(load(table(rows, "\t"), quoted=True)) == rows


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("a,r,b,0.5\n", r"line 1: there are 4 columns .* columns=", {"columns": (0, 1, 2)}),
        ("from,type,to\na,r,b\n", "line 1: .* looks like a header", {"header": True}),
        ("to,from,type\nb,a,r\n", "line 1: .* columns=", {"columns": ("from", "type", "to")}),
        ("Export\na,r,b\n", "line 1: .* skip_rows=1", {"skip_rows": 1}),
        ("x,y,z\nhead,relation,tail\na,r,b\n", "line 2: .* skip_rows=1", {"skip_rows": 1}),
        ("x,y,z\nhead,relation,tail,w\na,r,b,1\n", "line 2: .* skip_rows=1", {"skip_rows": 1}),
        (
            "Head Entity,tail_id,rel\na,b,r\n",
            "looks like a header",
            {"columns": (0, 2, 1), "header": True},
        ),
        ("a|r|b\n", "line 1: .* delimiter", {"delimiter": "|"}),
    ],
)
def test_an_ambiguous_table_names_the_argument_that_settles_it(text, message, options, load):
    with pytest.raises(tkd.DataError, match=message):
        load(text)
    assert labelled(load(text, **options)) == [("a", "r", "b")]


def test_a_misleading_first_row_is_read_rightly_or_refused(load):
    assert labelled(load("source,relation,target,subject\na,r,b,maths\n")) == [("a", "r", "b")]
    with pytest.raises(tkd.DataError, match="line 1: this row may be a header"):
        load("h,t,r\na,b,likes\n")
    with pytest.raises(tkd.DataError, match="quoted=True"):
        load('"Paris, TX"\tin\tUSA\n')
    assert labelled(load(",\t,\t,\na\tb\tc\n")) == [(",", ",", ","), ("a", "b", "c")]


def test_gzipped_shards_of_parquet(tmp_path):
    incomplete = [(FileNotFoundError, "no table named train"), (tkd.DataError, "whole set")]
    for shard, (error, message) in enumerate(incomplete):
        with pytest.raises(error, match=message):
            tkd.KnowledgeGraph.load(tmp_path)
        content = gzip.compress(FRAME[2 * shard : 2 * shard + 2].to_parquet())
        (tmp_path / f"train-0000{shard}-of-00002.parquet.gz").write_bytes(content)
    assert labelled(tkd.KnowledgeGraph.load(tmp_path)) == ROWS


def test_role_names_give_the_order_of_a_table_with_no_header(load):
    assert labelled(load("a b r\n", columns=("head", "tail", "relation"))) == [("a", "r", "b")]
    with pytest.raises(tkd.DataError, match="delimiter="):
        load("a,b;c;d,e\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,r", "expected 3 fields but found 2"),
        ("a,r,b,c", "expected 3 fields but found 4"),
        ("a,,b", "the relation is empty"),
        ('a,r,""', "the tail is empty"),
        (" ,r,b", "the head is empty"),
        ('"a,r,b', "quoted field does not end"),
        ("Head,RELATION,tail", "header is repeated"),
    ],
)
def test_a_bad_row_is_named_by_its_line(line, cause, load):
    with pytest.raises(tkd.DataError, match=f"table, line 9: .*{cause}"):
        load(table([*HEADED, ("two\nlines", "r", "b")]) + f"\n{line}\n" + table())


def test_a_folder_of_splits_with_and_without_dictionaries(tmp_path, server):
    (tmp_path / "train.txt").write_text(table(ROWS * 2, "\t"), "utf-8")
    (tmp_path / "kg_dev.csv.gz").write_bytes(gzip.compress(b"new,is,42\nnew,is,42\n"))
    pyarrow.parquet.write_table(
        pa.table({"tail": [42], "head": ["1.0"], "relation": ["is"]}), tmp_path / "test.parquet"
    )
    for path in (tmp_path, f"{server}/"):
        kg = tkd.KnowledgeGraph.load(path)
        assert (labelled(kg), kg.num_duplicates, kg.num_unseen_entities) == (ROWS, 4, 1)
        assert labelled(kg, "valid") == [("new", "is", "42")] * 2
        assert labelled(kg, "test") == [("1.0", "is", "42")]
    names = ["unused", "new", "東京", "None", "NaN", "42", "1.0", "0042"]
    lines = [f"{id}\t{name}\n" for id, name in enumerate(names)]
    (tmp_path / "entities.dict").write_text("".join(lines[::-1]), "utf-8")
    kg = tkd.KnowledgeGraph.load(tmp_path)
    assert (list(kg.entities), labelled(kg)) == (names, ROWS)
    (tmp_path / "entities.dict").write_text("".join(lines[:-1]), "utf-8")
    with pytest.raises(
        tkd.DataError, match=r"train\.txt, line 2: .*'0042' is not in entities\.dict"
    ):
        tkd.KnowledgeGraph.load(tmp_path)
    (tmp_path / "entities.dict").write_text("".join(lines) + "8\tnew\n", "utf-8")
    with pytest.raises(tkd.DataError, match=r"gz, line 1: entities\.dict gives 'new' several ids"):
        tkd.KnowledgeGraph.load(tmp_path)
    (tmp_path / "train.csv").touch()
    with pytest.raises(tkd.DataError, match="could be the train file"):
        tkd.KnowledgeGraph.load(tmp_path)


FRAME = pd.DataFrame(ROWS, columns=["source", "relation", "target"])


@pytest.mark.parametrize(
    "given",
    [
        ROWS,
        iter(ROWS),
        np.array(ROWS),
        np.array(ROWS, object),
        pd.DataFrame(ROWS),
        FRAME[["target", "relation", "source"]].assign(weight=0.5).astype({"relation": "category"}),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        pa.Table.from_pandas(FRAME),
    ],
    ids=lambda given: type(given).__name__,
)
def test_every_kind_of_table_in_memory_gives_the_same_graph(given):
    kg = tkd.KnowledgeGraph.from_labelled(given, test=[("new", "is", 42)])
    assert (labelled(kg), labelled(kg, "test")) == (ROWS, [("new", "is", "42")])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([ROWS[0], ("a", "r")], "train, row 1: there are 2 fields, not 3"),
        ([ROWS[0], ("a", None, "b")], "train, row 1: the relation is None"),
        ([ROWS[0], ("a", "r", "")], "train, row 1: the tail is empty"),
        (FRAME.replace("None", np.nan), "row 0: the tail is nan.*keep_default_na"),
        (pa.table({"a": [1.0], "b": ["r"], "c": ["x"]}), "row 0: the head is a double"),
        (
            pa.table({"a": ["x", None], "b": ["r"] * 2, "c": ["x"] * 2}),
            "row 1: the head is missing",
        ),
        (FRAME.set_axis(list("htr"), axis=1), "not in the order"),
        (FRAME.set_axis(["src", "dst_id", "type"], axis=1), "not in the order"),
        ([], "no training triples"),
    ],
    ids=range(9),
)
def test_a_bad_table_in_memory_is_named_by_its_row(given, message):
    with pytest.raises(tkd.DataError, match=message):
        tkd.KnowledgeGraph.from_labelled(given)


def test_a_real_graph_as_labelled_text(fb15k237, tmp_path):
    rows = labelled(fb15k237)
    (tmp_path / "triples").write_text(table(rows, "\t"))
    assert labelled(tkd.KnowledgeGraph.load(tmp_path / "triples")) == rows
