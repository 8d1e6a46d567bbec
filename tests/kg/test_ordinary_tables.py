"""Tables as other programs write them, which load with no option or with `columns` alone."""

import json
from pathlib import Path

import pandas as pd
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from tests.kg.tables import NAMES
from torchkg_data.cli import main
from torchkg_data.kg.triples import SPLITS

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")

KG = tkd.KnowledgeGraph
ROWS = [("ann", "likes", "bob"), ("bob", "knows", "cat"), ("cat", "likes", "ann")]
EDGES = [(head, "edge", tail) for head, _, tail in ROWS]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, **options):
    Path("table.txt").write_text(text)
    return KG.load("table.txt", **options)


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ([":START_ID(Film)", ":END_ID(Person)", ":TYPE"], (0, 2, 1)),
        ([":TYPE", "film:START_ID", ":END_ID"], (1, 0, 2)),
        (["head_id:token", "relation_id:token", "tail_id:token"], (0, 1, 2)),
    ],
)
def test_the_headers_of_neo4j_and_recbole_name_the_triple(names, order, read):
    rows = [("m1", "STARS", "p1"), ("m1", "STARS", "p2")]
    assert labelled(read([[row[at] for at in order] for row in rows], names)) == rows
    text = lines([[*names, "source"], *([*(row[at] for at in order), "db"] for row in rows)], ",")
    assert labelled(load(text)) == rows


def test_neo4js_ids_that_restart_for_each_group_are_typed(read):
    names = [":START_ID(Film)", ":END_ID(Person)", ":TYPE"]
    kg = read([(1, 1, "STARS"), (1, 2, "STARS")], names)
    kg = kg.extend(pd.DataFrame([(2, 1, "STARS")], columns=names))
    assert list(kg.entities) == ["Film::1", "Person::1", "Person::2", "Film::2"]
    assert kg.train[:, ::2].tolist() == [[0, 1], [0, 2], [3, 1]]


@pytest.mark.parametrize("delimiter", "\t,; ")
@pytest.mark.parametrize(
    "top",
    [
        "",
        "# A graph\n# Nodes: 3 Edges: 3\n# From{}To\n",
        "% sym\n",
        "source{}target\n",
        "node1{}node2\n",
    ],
)
def test_two_columns_are_a_graph_of_one_relation(top, delimiter):
    assert labelled(load(top.format(delimiter) + lines([r[::2] for r in ROWS], delimiter))) == EDGES


def test_an_edge_list_takes_every_route(read):
    pairs = [row[::2] for row in ROWS]
    assert labelled(kg := read(pairs[:2])) == EDGES[:2]
    assert labelled(read([pair[::-1] for pair in pairs], ["to", "from"])) == EDGES
    assert labelled(kg.extend(pairs[2:])) == labelled(kg.extend(EDGES[2:])) == EDGES
    assert kg.encode(pairs).tolist() == [[0, 0, 1], [1, 0, 2], [2, 0, 0]]


def test_an_edge_list_keeps_its_weights_times_and_ids():
    Path("t.txt").write_text("# from to weight day\n0 10 0.5 7\n10 2 1.5 8\n")
    flags = ["--columns", "0", "1", "--extra", "2", "--time", "3", "--ids"]
    assert main(["convert", "t.txt", "t.tkg", *flags, "--memory", "200MB"]) == 0
    kg = KG.load("t.tkg").extend([(2, 3, 2.5, 9)])
    assert kg.train.tolist() == [[0, 0, 10], [10, 0, 2], [2, 0, 3]]
    assert (kg.column("2").tolist(), kg.times.tolist()) == ([0.5, 1.5, 2.5], [7, 8, 9])


def test_labels_of_an_edge_list_may_have_spaces_and_hashes():
    pairs = [("#ai", "New York"), ("Los Angeles", "New York"), ("Rome", "#ai")]
    assert [row[::2] for row in labelled(load(lines(pairs, ",")))] == pairs


def test_an_edge_list_between_two_named_kinds_of_number_is_refused(read):
    rows, names = [(1, 1), (2, 1), (1, 3)], ["user", "item"]
    with pytest.raises(tkd.DataError, match="'1' is in both 'user' and 'item'") as caught:
        read(rows, names)
    graphs = [read(rows, names, ids=False, **one.arguments) for one in caught.value.advice]
    assert [list(kg.entities) for kg in graphs] == [
        ["item::1", "item::3", "user::1", "user::2"],
        list("123"),
    ]


def test_a_column_of_splits_needs_no_header():
    kg = load(lines([(*ROWS[0], "train"), (*ROWS[1], "test")]))
    assert (labelled(kg), labelled(kg, "test")) == (ROWS[:1], ROWS[1:2])


def test_qualifiers_of_kgx_can_be_kept_as_advised():
    edge = {"subject": "a", "predicate": "biolink:affects", "object": "b"}
    text = "".join(json.dumps(edge | {"direction_qualifier": own}) + "\n" for own in ("up", "down"))
    with pytest.raises(tkd.DataError, match="tells them apart") as caught:
        load(text)
    assert "down" in load(text, **caught.value.advice[0].arguments).column("qualifiers")[1]


def test_two_columns_do_not_join_triples():
    Path("train.txt").write_text(lines(ROWS))
    Path("test.txt").write_text("ann\tcat\n")
    for call in (lambda: KG.load("."), lambda: KG.load("train.txt").extend("test.txt")):
        with pytest.raises(tkd.DataError, match=r"test\.txt, line 1: .* no relation"):
            call()
    with pytest.raises(tkd.DataError, match="the graph is an edge list"):
        KG.load("test.txt").extend([("ann", "bob", "high")])


@pytest.mark.parametrize("delimiter", "\t, ")
@pytest.mark.parametrize("order", [1, -1])
def test_rows_may_vary_in_width_if_the_columns_are_named(delimiter, order):
    rows = [ROWS[0], (*ROWS[1], "since", 2003), (*ROWS[1], "until", 2007), ROWS[2]][::order][:-1]
    with pytest.raises(tkd.DataError, match=r"columns=\(0, 1, 2\)"):
        load(lines(rows, delimiter))
    expected = list(dict.fromkeys(row[:3] for row in rows))
    assert labelled(load(lines(rows, delimiter), columns=(0, 1, 2))) == expected
    kg = load(lines(rows, delimiter), columns=(0, 1, 2), extra=[3], repeats="keep")
    assert kg.column("3").tolist() == [row[3] if row[3:] else "" for row in rows]


@pytest.mark.parametrize(
    "first",
    [("#ai", "r", "b", "since", 2003), ("# 1", "r", "b", "since", 2003), ("% z", '"r', "b")],
)
def test_a_first_row_between_tabs_is_no_comment(first):
    assert labelled(load(lines([first, *ROWS]), columns=(0, 1, 2))) == [first[:3], *ROWS]


def test_a_mark_between_spaces_begins_a_comment_unless_its_line_shares_a_label():
    assert labelled(load("# my graph\n" + lines(ROWS, " "))) == ROWS
    assert labelled(load("# likes bob\n" + lines(ROWS, " "))) == [("#", "likes", "bob"), *ROWS]


def test_a_stray_delimiter_or_a_lost_line_end_is_no_varying_width():
    with pytest.raises(tkd.DataError, match="line 2: expected 3 fields but found 4") as caught:
        load(text := "a,in,b\nParis,_Texas,in,b\n", columns=(0, 1, 2))
    assert len(load(text, columns=(0, 1, 2), **caught.value.advice[0].arguments).train) == 2
    with pytest.raises(tkd.DataError, match="line 301: expected 3 fields but found 5"):
        load(lines(ROWS * 100) + "a\tr\tbc\tr\td\n", columns=(0, 1, 2))


@pytest.mark.parametrize("options", [{}, {"time": 3}])
def test_re_nets_folders_are_dated_graphs(options):
    Path("train.txt").write_text(lines([(1, 0, 2, 0, 0), (1, 0, 2, 24, 0), (0, 1, 1, 24, 0)]))
    Path("test.txt").write_text(lines([(2, 1, 0, 48, 0)]))
    Path("stat.txt").write_text("3\t2\t0\n")
    kg = KG.load(".", **options)
    assert (kg.train.tolist(), kg.times.tolist()) == (
        [[1, 0, 2], [1, 0, 2], [0, 1, 1]],
        [0, 24, 48],
    )


@pytest.mark.parametrize("ids", [("q1", "d7", "q2", "d9"), (1, 7, 2, 9)])
def test_judgements_of_relevance_are_no_triples(ids, read):
    rows, names = [(*ids[:2], 1), (*ids[2:], 0)], ["query-id", "corpus-id", "score"]
    for call in (lambda: read(rows, names), lambda: load(lines([names, *rows]))):
        with pytest.raises(tkd.DataError, match=r"no table of triples. It gives a score") as caught:
            call()
    assert len(load(lines([names, *rows]), **caught.value.advice[0].arguments).train) == 2


@pytest.mark.parametrize(("delimiter", "wrapped"), [("\t", 4), ("\t", 1), (",", 4)])
def test_whole_lines_in_quotes_are_rows(delimiter, wrapped):
    text = lines([NAMES, *ROWS[:2], ("a", "r", '"b"')], delimiter).splitlines()
    text[-wrapped:] = ['"' + line.replace('"', '""') + '"' for line in text[-wrapped:]]
    last = ("a", "r", '"b"' if delimiter == "\t" else "b")
    assert labelled(load("\n".join(text))) == [*ROWS[:2], last]


def test_a_line_in_quotes_is_found_far_down_unless_quotes_are_text():
    text = lines(ROWS * 100) + '"a\tr\t""b"""\n'
    assert labelled(load(text))[-1] == ("a", "r", '"b"')
    assert labelled(load(text, quoted=False))[-1] == ('"a', "r", '""b"""')


@pytest.mark.parametrize("name", ["split", "usage"])
def test_a_column_of_splits_gives_the_splits(name, read):
    rows = [(*ROWS[0], "Test", 1, 5), (*ROWS[1], "train", 1, 6), (*ROWS[2], "dev", 1, 7)]
    rows += [("ann", "knows", "ann", "test", 0, 8), ("bob", "knows", "bob", "train", 0, 9)]
    names = [*NAMES, name, "holds", "day"]
    kg = read(rows, names, truth="holds", time="day")
    assert [labelled(kg, split) for split in SPLITS] == [[ROWS[1]], [ROWS[2]], [ROWS[0]]]
    assert [kg.times[kg.column("time", split)].tolist() for split in SPLITS] == [[6], [7], [5]]
    assert [kg.negatives(split).tolist() for split in SPLITS] == [[[1, 0, 1]], [], [[0, 0, 0]]]
    assert len(read(rows, names, truth="holds", extra=[name]).train) == 3


def test_a_table_that_is_all_of_one_split_is_a_graph_but_extends_that_split():
    kg = load(lines([[*NAMES, "split"], *((*row, "test") for row in ROWS)]))
    assert (
        labelled(kg)
        == labelled(KG.from_labelled([ROWS[0][::-1]]).extend("table.txt"), "test")
        == ROWS
    )


def test_limits_of_tables_and_folders_are_named():
    with pytest.raises(tkd.DataError, match="100,000 columns, and the limit is 4,096"):
        load(lines([range(100_000)] * 3, ","), columns=(0, 1, 2))
    Path("train.txt").write_text(lines(ROWS))
    Path("torchkg_data.json").write_text("[" * 100_000)
    with pytest.raises(tkd.DataError, match="does not list the folder's columns"):
        KG.load(".")


@pytest.mark.parametrize(
    "text", ["0 1\n# note\n1 2\n# end\n", "#FromNodeId\tToNodeId\n0\t1\n1\t2\n"]
)
def test_no_comment_becomes_an_edge(text):
    assert load(text).train.tolist() == [[0, 0, 1], [1, 0, 2]]


def test_an_edge_list_of_numbers_with_times_is_refused():
    rows = [(n % 97, n * 7 % 89, 1_082_040_961 + 977 * n) for n in range(300)]
    with pytest.raises(tkd.DataError, match="with weights or times") as caught:
        load(lines(rows, " "))
    assert load(lines(rows, " "), ids=True, **caught.value.advice[0].arguments).num_entities == 97


def test_later_tables_of_neo4j_keep_their_groups_apart():
    def table(head, tail, *rows):
        return pd.DataFrame(rows, columns=[f":START_ID({head})", f":END_ID({tail})", ":TYPE"])

    plain = KG.from_labelled(table("Film", "Person", ("1", "7", "A")))
    assert plain.extend(table("Film", "Person", ("1", "8", "A"))).num_entities == 3
    with pytest.raises(tkd.DataError, match="'1' is in the groups"):
        plain.extend(table("Film", "Person", ("3", "1", "A")))
    typed = KG.from_labelled(table("Film", "Person", ("1", "1", "A")))
    grown = typed.extend(table("Person", "City", ("1", "1", "B")))
    assert labelled(grown)[1] == ("Person::1", "B", "City::1")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("split", ("train", "eval", "train")),
        ("split", (0, 1, 2)),
        ("is_test", (False, True, False)),
    ],
)
def test_splits_that_are_marked_in_another_way_are_refused(name, values):
    text = lines(
        [[*NAMES, name], *((*row, value) for row, value in zip(ROWS, values, strict=True))]
    )
    with pytest.raises(tkd.DataError, match="train, valid and test") as caught:
        load(text)
    assert labelled(load(text, **caught.value.advice[-1].arguments)) == ROWS


def test_a_column_with_one_value_called_test_is_no_column_of_splits():
    stages = zip(ROWS, ("discovery", "test", "approved"), strict=True)
    assert labelled(load(lines([[*NAMES, "stage"], *((*row, own) for row, own in stages)]))) == ROWS
