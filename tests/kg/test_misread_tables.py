"""Tables that can be misread, each given in every form that a table can take."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import torchkg_data as tkd
from tests.kg.random_tables import SPELLINGS, random_ids, random_table
from tests.kg.reference import labelled
from tests.kg.tables import IN_MEMORY, NAMES
from torchkg_data.cli import main

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

ORDER = "second column is taken for the relation"


def advised(caught, at=0):
    return caught.value.advice[at].arguments


LIKES = [("a", "likes", "b"), ("b", "likes", "c")]
DRUGS = [(f"D{n % 7}", ("binds", "blocks")[n % 2], f"P{n % 11}") for n in range(30)]
CLEAN = {
    "one row": [("Paris", "in", "France")],
    "a chain": LIKES,
    "one head": [("Paris", f"r{n}", f"x{n}") for n in range(30)],
    "one tail": [("Paris", "in", "France"), ("Lyon", "near", "France")],
    "one employer": [(name, f"{name}'s job", "acme") for name in ("ann", "bob", "cat", "dan")],
    "two kinds": DRUGS,
    "more relations than entities": [(f"e{n % 3}", f"r{n}", f"e{n % 4}") for n in range(60)],
    "a schema": [("likes", "implies", "knows"), ("a", "likes", "b"), ("b", "knows", "c")],
    "measures": [("ann", "height", "1.8"), ("bob", "height", "1.7")],
    "companies": [("ann", "owns", "Acme Inc."), ("bob", "runs", "Brio Ltd.")],
    "brackets": [("<a>", "<r>", "<Acme_Inc.>"), ("<b>", "<r>", "<a>")],
    "numbers as names": [("00260881", "_hypernym", "00260622"), ("1332730", "_part", "00260881")],
    "ids that stay": [("0", "0", "1"), ("0", "1", "1"), ("1", "2", "2")],
}


@pytest.mark.slow
@pytest.mark.parametrize("rows", CLEAN.values(), ids=CLEAN)
def test_a_small_clean_graph_loads(rows, read):
    assert labelled(read(rows)) == rows


@pytest.mark.parametrize(
    ("rows", "order"), [(LIKES, (0, 2, 1)), (DRUGS, (0, 2, 1)), (LIKES, (1, 0, 2))]
)
def test_relations_in_another_column_are_refused_with_the_right_order(rows, order, read):
    moved = [[row[at] for at in order] for row in rows]
    with pytest.raises(tkd.DataError, match=ORDER) as caught:
        read(moved)
    assert labelled(read(moved, **advised(caught))) == rows
    assert labelled(read(moved, columns=(0, 1, 2))) == list(map(tuple, moved))


@pytest.mark.parametrize("weights", [("0.5", "0.25"), ("1", "1"), ("-1", "1e-3")])
def test_an_edge_list_with_weights_is_refused(weights, read):
    rows = [("a", "b", weights[0]), ("b", "c", weights[1])]
    with pytest.raises(tkd.DataError, match="edge list with weights") as caught:
        read(rows)
    kg = read(rows, **advised(caught))
    assert labelled(kg) == [("a", "edge", "b"), ("b", "edge", "c")]
    assert list(map(float, kg.column("2"))) == list(map(float, weights))


@pytest.mark.parametrize("rows", [DRUGS, DRUGS[:2], DRUGS[:3]], ids=len)
def test_unknown_names_need_the_data_to_vouch_for_their_order(rows, read):
    moved, names = [(h, t, r) for h, r, t in rows], ["drug", "protein", "effect"]
    with pytest.raises(tkd.DataError, match=f"{ORDER}.*columns="):
        read(moved, names)
    assert labelled(read(moved, names, columns=["drug", "effect", "protein"])) == rows
    assert labelled(read(DRUGS, ["drug", "effect", "protein"])) == DRUGS


def test_the_predicate_goes_with_the_subject_and_the_object(read):
    rows = [(f"edge{at}", *row, "RO:0002434") for at, row in enumerate(DRUGS)]
    assert labelled(read(rows, ["id", "subject", "predicate", "object", "relation"])) == DRUGS
    with pytest.raises(tkd.DataError, match="'predicate' may be the relation"):
        read(rows, ["id", "subject", "relation", "object", "predicate"])


@pytest.mark.parametrize(
    "names", [["drug", "relation", "target", "source"], ["source", "relation", "gene", "target"]]
)
def test_a_source_or_a_target_that_stands_apart_is_in_doubt(names, read):
    rows = [(*row, f"db{at}") for at, row in enumerate(DRUGS)]
    with pytest.raises(tkd.DataError, match=r"may be the (head|tail), and is left out.*columns="):
        read(rows, names)
    assert labelled(read(rows, names, columns=names[:3])) == DRUGS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("true", "false"), [(1, -1), (1, 0), (1.0, 0.0), (True, False), ("yes", "No"), ("1e0", "−1")]
)
@pytest.mark.parametrize("names", [[*NAMES, "label"], [*NAMES, "holds"], None])
def test_false_triples_are_refused(true, false, names, read):
    rows = [(*LIKES[0], true), (*LIKES[1], false)]
    with pytest.raises(tkd.DataError, match=r"(row 1|line \d): .*false triple \(1 in all\)"):
        read(rows, names, columns=None if names else (0, 1, 2))


def test_a_flag_that_says_nothing_of_truth_is_settled_by_naming_the_columns(read):
    rows, names = [("a", "r", "b", True), ("b", "r", "c", False)], [*NAMES, "directed"]
    with pytest.raises(tkd.DataError, match=r"'directed' .* choose the other three with columns="):
        read(rows, names)
    assert len(read(rows, names, columns=NAMES).train) == 2


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("split", ("other", "Test"), "split 'other' is none of"),
        ("qualifier", ("", "NOT"), "a false"),
    ],
)
def test_rows_of_an_unknown_split_and_negated_rows_are_refused(name, values, message, read):
    with pytest.raises(tkd.DataError, match=message):
        read([(*row, value) for row, value in zip(LIKES, values, strict=True)], [*NAMES, name])


def test_an_edge_list_with_a_header_is_told_that_it_lacks_relations(tmp_path):
    frame = pd.DataFrame([("a", "b", 0.5)], columns=["source", "target", "weight"])
    frame.to_csv(tmp_path / "edges.csv", index=False)
    with pytest.raises(tkd.DataError, match="edge list"):
        tkd.KnowledgeGraph.load(tmp_path / "edges.csv")
    with pytest.raises(tkd.DataError, match="edge list"):
        tkd.KnowledgeGraph.from_labelled(frame)


def test_ids_in_the_order_head_tail_relation_are_refused():
    ids = np.array([(n % 37, n % 41, n % 3) for n in range(99)])
    assert tkd.KnowledgeGraph(ids[:, [0, 2, 1]]).num_relations == 3
    with pytest.raises(tkd.DataError, match=ORDER) as caught:
        tkd.KnowledgeGraph(ids)
    assert "triples[:, [0, 2, 1]]" in str(caught.value)
    assert tkd.KnowledgeGraph(ids, **advised(caught, 1)).num_relations == 41


@pytest.mark.parametrize("name", ["dev2id.txt", "test.txt"])
def test_an_openke_folder_refuses_a_split_under_another_name(name, tmp_path):
    tkd.KnowledgeGraph.from_labelled(LIKES).export(folder := tmp_path / "graph", "openke")
    (folder / name).write_text("0 2 0\n")
    assert len(tkd.KnowledgeGraph.load(folder).train) == 2
    for own in ("valid2id.txt", "test2id.txt"):
        (folder / own).unlink()
    with pytest.raises(tkd.DataError, match=f"but there is {name}") as caught:
        tkd.KnowledgeGraph.load(folder)
    graphs = [tkd.KnowledgeGraph.load(folder, **advised(caught, at)) for at in range(2)]
    assert [kg.valid.tolist() + kg.test.tolist() for kg in graphs] == [[[0, 0, 2]], []]


@pytest.mark.parametrize("gaps", ["\t\t ", "\t\t\t", "   "])
def test_n_triples_are_advised_to_give_columns_only_if_that_works(gaps, tmp_path):
    (tmp_path / "graph").write_text("<a>{}<r>{}<b>{}.\n".format(*gaps))
    with pytest.raises(tkd.DataError, match="N-Triples") as caught:
        tkd.KnowledgeGraph.load(tmp_path / "graph", header=False)
    advice = [one.arguments for one in caught.value.advice]
    found = [labelled(tkd.KnowledgeGraph.load(tmp_path / "graph", **one)) for one in advice]
    assert found == [[("a", "r", "b")], [("<a>", "<r>", "<b>")]][: 1 + (len({*gaps}) == 1)]


def test_a_column_may_mark_the_false_triples_as_negated(read):
    with pytest.raises(tkd.DataError, match=r"(row 1|line \d): .*false triple"):
        read([(*LIKES[0], ""), (*LIKES[1], "True")], [*NAMES, "negated"])


def test_a_false_triple_is_found_after_many_true_ones_and_a_stray_cell(read):
    rows = [(f"e{n}", "r", f"e{n + 1}", 1 if n < 9000 else -1) for n in range(9002)]
    rows = [(*row[:3], "#REF!" if at == 5 else str(row[3])) for at, row in enumerate(rows)]
    with pytest.raises(tkd.DataError, match=r"(row|line) 900\d: .*\(2 in all\)"):
        read(rows, [*NAMES, "label"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", (1, 1, 1)),
        ("weight", (0, 1, 0)),
        ("id", (0, 1, 2)),
        ("date", ("2014", "2015", "2014")),
        ("note", ("x", None, "x")),
        ("head_type", ("person", "person", "person")),
    ],
)
def test_a_column_that_changes_nothing_is_left_out_quietly(name, values, read):
    rows = [(*row, value) for row, value in zip([*LIKES, LIKES[0]], values, strict=True)]
    assert labelled(read(rows, [*NAMES, name])) == LIKES


@pytest.mark.parametrize("names", [[*NAMES, "when"], None])
def test_rows_that_differ_only_in_a_column_left_out_are_refused(names, read):
    rows = [(*LIKES[0], 2014), (*LIKES[1], 2014), (*LIKES[0], 2015)]
    with pytest.raises(tkd.DataError, match="'2014' and '2015'") as caught:
        read(rows, names, columns=(0, 1, 2))
    graphs = [read(rows, names, columns=(0, 1, 2), **advised(caught, at)) for at in range(3)]
    assert list(map(labelled, graphs)) == [[*LIKES, LIKES[0]]] * 2 + [LIKES]


def test_a_column_that_is_left_out_matters_only_if_the_kept_ones_are_equal(read):
    rows, options = [(*LIKES[0], 1, 5), (*LIKES[0], 2, 6)], {"extra": [3], "repeats": "keep"}
    assert len(read(rows, columns=(0, 1, 2), **options).train) == 2
    with pytest.raises(tkd.DataError, match="'6' and '7'"):
        read([*rows, (*LIKES[0], 2, 7)], columns=(0, 1, 2), **options)


def test_held_out_rows_that_differ_from_train_only_in_time_are_refused():
    train, test = [(*row, 2014) for row in LIKES], [(*LIKES[0], 2015)]
    with pytest.raises(tkd.DataError, match=r"test, row 0: .* same triple as train, row 0"):
        tkd.KnowledgeGraph.from_labelled(train, test=test, columns=(0, 1, 2))


def test_a_held_out_table_in_another_order_is_refused():
    with pytest.raises(tkd.DataError, match=r"test: the graph's relations.* are not in"):
        tkd.KnowledgeGraph.from_labelled(LIKES, test=[("a", "c", "likes")])


@pytest.mark.parametrize(
    "names",
    [
        [*NAMES, "head_type", "tail_type"],
        None,
        ["x_id", "relation", "y_id", "x_type", "y_type"],
        ["subject", "predicate", "object", "subjectCategory", "objectCategory"],
    ],
)
def test_ids_that_restart_for_each_type_are_refused(names, read):
    rows = [(0, "binds", 0, "drug", "protein"), (1, "binds", 0, "drug", "protein")]
    with pytest.raises(tkd.DataError, match="'0' has the types 'drug' and 'protein'"):
        read(rows, names, columns=(0, 1, 2))
    read([(f"{a}:{h}", r, f"{b}:{t}", a, b) for h, r, t, a, b in rows], names, columns=(0, 1, 2))


@pytest.mark.parametrize("form", list(IN_MEMORY)[:4])
@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"head_type": ["drug"] * 3, "tail_type": ["protein"] * 3}, "has the types"),
        ({"label": [1, 0, 1]}, "false triple"),
        ({"time": [7, 7, 8]}, "tells them apart"),
    ],
)
def test_a_table_of_ids_has_its_other_columns_checked_too(others, message, form):
    ids = {"head": [0, 1, 0], "relation": [0, 0, 0], "tail": [1, 2, 1]}
    with pytest.raises(tkd.DataError, match=message):
        tkd.KnowledgeGraph(IN_MEMORY[form](pd.DataFrame(ids | others)))


def test_a_dict_of_ids_may_hold_matrices_and_settings():
    ids = {"head": np.zeros(2, int), "relation": np.zeros(2, int), "tail": np.ones(2, int)}
    assert len(tkd.KnowledgeGraph(ids | {"head_neg": np.eye(2), "size": 2, "by": "me"}).train) == 1


def test_ids_that_are_renumbered_are_kept_and_reported(read):
    rows = [(n, 0, n + 1) for n in range(11)]
    with pytest.warns(tkd.DataWarning, match="the entity 10 has the id 2.*ids=True"):
        assert read(rows).train[9].tolist() == [11, 0, 2]
    assert read(rows, ids=False).train[9].tolist() == [11, 0, 2]
    assert read(rows, ids=True).train.tolist() == list(map(list, rows))
    tkd.KnowledgeGraph.from_labelled([list(map(str, row)) for row in rows])


@pytest.mark.parametrize("tail", ["<b> .", "<b>.", "_:b1 .", "<b> . # a note"])
def test_the_dot_of_n_triples_is_refused(tail, read):
    with pytest.raises(tkd.DataError, match="is N-Triples"):
        read([("<a>", "<r>", "<c>"), ("<a>", "<r>", tail)])


@pytest.mark.parametrize(
    "line", ["<a> <r> <b>.", "<a>\t<r>\t<b> .", '<a> <r> "x y"@en.', "# a b\n<a> <r> <b> ."]
)
def test_n_triples_are_never_read_as_a_table(line, tmp_path):
    (tmp_path / "graph").write_text(line)
    with pytest.raises(tkd.DataError, match=r"line \d: .* is N-Triples"):
        tkd.KnowledgeGraph.load(tmp_path / "graph", format="tsv")


@pytest.mark.parametrize("dot", [".", " ."])
def test_other_rows_that_end_in_a_dot_are_refused(dot, read):
    rows = [(h, r, t + dot) for h, r, t in LIKES]
    with pytest.raises(tkd.DataError, match="every tail ends in a dot") as caught:
        read(rows)
    assert labelled(read(rows, **advised(caught))) == rows


@pytest.mark.parametrize("command", [["inspect", "t.txt"], ["convert", "t.txt", "out.tkg"]])
def test_the_commands_show_a_refusal_with_its_flags(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.txt").write_text("a\tb\tlikes\nb\tc\tlikes\n")
    assert main(command) == 1
    assert "pass --columns 0 2 1" in capsys.readouterr().err
    assert main([*command, "--columns", "0", "2", "1"]) == 0
    assert not capsys.readouterr().err


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["a", "b", "c", "likes"])])
def test_polars_text_of_every_kind_is_read(kind):
    frame = pl.DataFrame(LIKES, dict.fromkeys(NAMES, kind), orient="row")
    for table in (frame, frame.to_dict(), pa.table(frame), pl.concat([frame[:1], frame[1:]])):
        assert labelled(tkd.KnowledgeGraph.from_labelled(table)) == LIKES


@pytest.mark.slow
def test_a_column_of_arrow_text_may_exceed_2_gib():
    long = "x" * (1 << 20)
    heads = pa.chunked_array([pa.array([long] * 64)] * 33)
    table = pa.table([heads, ["r"] * len(heads), ["b"] * len(heads)], NAMES)
    assert labelled(tkd.KnowledgeGraph.from_labelled(table)) == [(long, "r", "b")]


def test_the_real_graphs_load(data):
    folders = [data / "kg" / name for name in ("codex-s", "fb237_v1", "fb237_v1_ind")]
    for path in (*folders, *(file for folder in folders for file in folder.iterdir())):
        tkd.KnowledgeGraph.load(path)
    for name in ("FB15K237", "WN18RR"):
        kg = tkd.KnowledgeGraph.load(data / "kg" / name)
        for rows in (5, 50, 500, None):
            tkd.KnowledgeGraph.from_labelled(labelled(kg, "valid")[:rows], labelled(kg, "test")[:3])


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2)])
@pytest.mark.parametrize("graph", ["WN18RR", "FB15K237", "codex-s", "fb237_v1"])
def test_a_real_graph_in_another_order_is_refused(graph, order, data):
    rows = np.array(labelled(tkd.KnowledgeGraph.load(data / "kg" / graph), "valid"))[:, order]
    with pytest.raises(tkd.DataError, match=ORDER) as caught:
        tkd.KnowledgeGraph.from_labelled(rows)
    assert advised(caught) == {"columns": order}


def test_real_events_keep_their_times_and_the_ids_of_their_maps(data):
    with pytest.raises(tkd.DataError, match="tells them apart") as caught:
        tkd.KnowledgeGraph.load(data / "kg/ICEWS14", columns=(0, 1, 2))
    kg = tkd.KnowledgeGraph.load(data / "kg/ICEWS14", **advised(caught))
    assert np.array_equal(kg.train, np.loadtxt(data / "kg/ICEWS14/train.txt", int)[:, :3])
    assert kg.entities.label(1) == "Governor (Bermuda)"


def test_sound_random_tables_load(tmp_path):
    for seed in range(250):
        kind, rows = random_table(seed)
        (tmp_path / "t.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
        kg = tkd.KnowledgeGraph.load(tmp_path / "t.tsv", ids=False)
        assert labelled(kg) == list(dict.fromkeys(rows)), (seed, kind)


@pytest.mark.parametrize("shape", ["uniform", "chain", "tree"])
@pytest.mark.parametrize("spelling", [name for name in SPELLINGS if name != "sparse numbers"])
def test_a_random_table_is_refused_in_another_order_or_under_a_header(shape, spelling, tmp_path):
    entity, relation = SPELLINGS[spelling]
    ids = random_ids(shape, 600, np.random.default_rng(3)).tolist()
    rows = [(entity(h), relation(n % 3), entity(t)) for n, (h, _, t) in enumerate(ids)]
    for misread in ([(h, t, r) for h, r, t in rows], [("person", "verb", "place"), *rows]):
        (tmp_path / "t.tsv").write_text("".join("\t".join(row) + "\n" for row in misread))
        with pytest.raises(tkd.DataError) as caught:
            tkd.KnowledgeGraph.load(tmp_path / "t.tsv", ids=False)
        advice = advised(caught, "weights" in str(caught.value))
        kg = tkd.KnowledgeGraph.load(tmp_path / "t.tsv", ids=False, **advice)
        assert set(labelled(kg)) == set(rows)
