"""Every route into a graph, against every defect that its input can have."""

import argparse
import re
import warnings
from dataclasses import dataclass, replace

import pytest

import torchkg_data as tkd
from tests.kg import routes
from tests.kg.routes import COLUMNS, ENTITIES, FALSE, GROWS, IDS, LABELS, MAPS, ROUTES, Input
from tests.kg.test_other_formats import edge_split
from torchkg_data.cli import main
from torchkg_data.cli.load_flags import add_load_flags
from torchkg_data.kg.ingest.options import OPTIONS

TRAIN, TEST = Input().train, Input().test
AT_ONCE = "at once"  # The route takes all the splits in one call.
LINES = tuple((label, id) for id, label in enumerate(ENTITIES))
QUOTED = tuple(f'"{label}"' for label in ENTITIES)


@dataclass
class Defect:
    """A route that can express the defect gives `error`, or else just this graph and `warning`."""

    given: Input
    needs: str | None = None
    error: str | None = None
    warning: str | None = None
    train: tuple = TRAIN
    entities: tuple = ENTITIES
    duplicates: int = 0
    moved: tuple = ()  # These rows of the training table belong to test.


DEFECTS = {
    "none": Defect(Input()),
    "a repeat in train": Defect(Input(train=TRAIN + TRAIN[:2]), duplicates=2),
    "a repeat in test": Defect(Input(test=TEST * 2)),
    "no test triples": Defect(Input(test=())),
    "no training triples": Defect(Input(train=()), error="no training triples"),
    "a test triple in train": Defect(
        Input(test=(TRAIN[1], *TEST, TRAIN[1])),
        AT_ONCE,
        warning=r"\('bob', 'knows', 'cat'\) is both in train and held out \(1 in all\)",
    ),
    "a new training triple that is held out": Defect(
        Input(test=(TRAIN[1], *TEST)),
        GROWS,
        r"(row|line) \d: .*'cat'\) would be both in train and held out",
    ),
    "a false triple": Defect(Input(false=((0, 0, 0),)), FALSE),
    "a training triple that is false too": Defect(
        Input(false=(TRAIN[2],)),
        FALSE,
        r"(row|line) \d: .*'likes', 'dan'\) is marked as true .* as false",
    ),
    "a test triple that is false too": Defect(
        Input(false=TEST), FALSE, r"'knows', 'ann'\) is marked as true .* as false"
    ),
    "an entity out of range": Defect(
        Input(test=(*TEST, (0, 0, 4))), IDS, r"(row 1|line 3): the tail id 4 is out of range"
    ),
    "a relation out of range": Defect(
        Input(train=(*TRAIN, (0, 2, 1))), IDS, r"(row 3|line 5): the relation id 2 is out of range"
    ),
    "a negative id": Defect(Input(train=(*TRAIN, (-1, 0, 1))), IDS, r"(row 3|line 5): .*-1"),
    "an id past 31 bits": Defect(
        Input(train=(*TRAIN, (2**32, 0, 1))), IDS, r"(row 3|line 5): .*4294967296"
    ),
    "an unknown label": Defect(
        Input(train=(*TRAIN, (4, 0, 1))), LABELS, r"(row 3|line 5): the entity 'eve' is not in"
    ),
    "a new label": Defect(
        Input(train=(*TRAIN, (4, 0, 1))),
        GROWS,
        train=(*TRAIN, (4, 0, 1)),
        entities=(*ENTITIES, "eve"),
    ),
    "an unknown entity in a false triple": Defect(
        Input(false=((0, 0, 4),)), MAPS, "train_negatives.*('eve' is not in|4 is out of range)"
    ),
    "an empty label": Defect(
        Input(entities=("cat", "ann", "", "bob"), lines=LINES), LABELS, r"(row|line) \d: .*is empty"
    ),
    "a map in another order": Defect(Input(lines=LINES[::-1]), MAPS),
    "a map with a count": Defect(Input(lines=((4,), *LINES)), MAPS),
    "a map with a header": Defect(Input(lines=(("name", "id"), *LINES)), MAPS),
    "a map with its fields swapped": Defect(Input(lines=tuple(n[::-1] for n in LINES)), MAPS),
    "a map with quoted labels": Defect(Input(entities=QUOTED), MAPS, entities=QUOTED),
    "a map with a gap": Defect(
        Input(lines=(*LINES, ("eve", 5))),
        MAPS,
        warning="has no label for 1 of the ids, such as 4",
        entities=(*ENTITIES, "(unused 4)", "eve"),
    ),
    "a map with a wrong count": Defect(
        Input(lines=((5,), *LINES)), MAPS, "line 1: the count line says 5, but the file has 4"
    ),
    "a map with an id twice": Defect(
        Input(lines=(*LINES, ("eve", 1))),
        MAPS,
        "line 5: the id 1 is given twice, here and on line 2",
    ),
    "a map with a short line": Defect(
        Input(lines=(*LINES, ("eve",))), MAPS, "line 5: expected a label and an id"
    ),
    "a map with a huge id": Defect(
        Input(lines=(*LINES, ("eve", 999))), MAPS, "line 5: the id 999 is out of range"
    ),
    "a column of marks": Defect(
        Input(others={"label": [1, 1, -1]}), COLUMNS, "'label' .* as a false triple"
    ),
    "a column of splits": Defect(
        Input(others={"split": ["train", "train", "test"]}),
        COLUMNS,
        train=TRAIN[:2],
        moved=TRAIN[2:],
    ),
    "a column that tells rows apart": Defect(
        Input(train=TRAIN + TRAIN[2:], others={"year": [1, 2, 3, 4]}),
        COLUMNS,
        r"'year', which is left out, tells them apart \('3' and '4'\)",
    ),
    "a column of other types": Defect(
        Input(others={"head_type": ["a", "a", "b"], "tail_type": ["a", "a", "a"]}),
        COLUMNS,
        "the entity 'cat' has the types",
    ),
}


def as_met(defect, has):
    """An exported folder opens with any triple that was both true and false in its graph."""
    is_kept = routes.EXPORTED in has and "marked as true" in (defect.error or "")
    return replace(defect, error=None, warning=defect.error) if is_kept else defect


MATRIX = [
    pytest.param(
        route, as_met(defect, has), id=f"{name}-{cause}", marks=[pytest.mark.slow] * is_slow
    )
    for name, (route, has) in ROUTES.items()
    for is_slow in [name.startswith(("build", "datamodule"))]
    for cause, defect in DEFECTS.items()
    if defect.needs in (None, *has, *[AT_ONCE] * (GROWS not in has))
]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    monkeypatch.chdir(tmp_path / "in")


@pytest.mark.parametrize(("route", "defect"), MATRIX)
def test_every_route_treats_a_defect_alike(route, defect):
    if defect.error:
        with pytest.raises(tkd.DataError, match=defect.error):
            route(defect.given)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", tkd.DataWarning)
        kg = route(defect.given)
    messages = {
        re.sub("^[./]*", "", str(w.message)) for w in caught if w.category is tkd.DataWarning
    }
    assert [bool(re.search(defect.warning or "", m)) for m in messages] == [True] * bool(
        defect.warning
    )
    found = [tuple(map(tuple, rows.tolist())) for rows in (kg.train, kg.test, kg.negatives())]
    tests = (defect.moved + defect.given.test, defect.given.test + defect.moved)
    assert found in [[defect.train, test, defect.given.false] for test in tests]
    assert (tuple(kg.entities), kg.num_duplicates) == (defect.entities, defect.duplicates)


@pytest.mark.parametrize("name", [name for name, (_, has) in ROUTES.items() if has >= {IDS, MAPS}])
def test_a_map_from_1_is_refused_if_the_triples_count_from_0(name):
    lines = tuple((label, id + 1) for label, id in LINES)
    with (
        pytest.warns(tkd.DataWarning, match="no label for 1 of the ids"),
        pytest.raises(tkd.DataError, match="line 1: the ids start at 1, but those of the triples"),
    ):
        ROUTES[name][0](Input(lines=lines))


def test_a_map_has_the_quotes_that_its_table_has():
    routes.write("train.txt", [('"head"', '"relation"', '"tail"'), ('"a"', '"r"', '"b ""c"""')])
    routes.write("entity2id.txt", [('"b ""c"""', 0), ('"a"', 1)])
    for options in ({"ids": True}, {"entities": "entity2id.txt"}):
        kg = tkd.KnowledgeGraph.load("train.txt", **options)
        assert (list(kg.entities), kg.train.tolist()) == (['b "c"', "a"], [[1, 0, 0]])


def test_the_advice_leaves_out_a_table_of_false_triples_that_cannot_be_read():
    routes.tables()(Input(false=((0, 0, 4),)))
    with pytest.raises(tkd.DataError) as caught:
        tkd.KnowledgeGraph.load(".")
    grow, leave_out = (advice.arguments for advice in caught.value.advice[-2:])
    assert tkd.KnowledgeGraph.load(".", **grow).negatives().tolist() == [[0, 0, 4]]
    assert len(tkd.KnowledgeGraph.load(".", **leave_out).negatives()) == 0
    assert main(["convert", ".", "../out.tkg", "--files", "train_negatives="]) == 0


def test_only_what_new_rows_bring_is_reported():
    with pytest.warns(tkd.DataWarning, match="both in train and held out"):
        kg = tkd.KnowledgeGraph(TRAIN, test=TRAIN[:1] + TEST)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kg.extend([(0, 1, 0)])
    # The new row is the inverse of the second test triple.
    with pytest.raises(tkd.DataError, match=r"\(2, 1, 1\) would be both .* \(1 in all\)"):
        kg.with_inverses().extend([(1, 3, 2)])
    with pytest.raises(tkd.DataError, match="run up to 9,999, but only 5 of them are used"):
        kg.extend([(9999, 0, 0)])


@pytest.mark.parametrize(("split", "known"), [("train", TEST[0]), ("valid", TRAIN[0])])
def test_the_advice_leaves_a_fact_in_the_split_that_has_it(split, known):
    kg, rows = tkd.KnowledgeGraph(TRAIN, test=TEST), [known, (0, 1, 0)]
    with pytest.raises(tkd.DataError, match="rows, row 0") as caught:
        kg.extend(rows, split)
    grown = kg.extend(rows, split, **caught.value.advice[0].arguments)
    assert getattr(grown, split).tolist() == [*getattr(kg, split).tolist(), [0, 1, 0]]
    assert grown.num_duplicates == 1


def test_the_advice_keeps_a_triple_that_is_true_and_false_or_leaves_the_false_ones_out():
    routes.write_tables(Input(false=TEST), "txt", as_labels=True)
    with pytest.raises(tkd.DataError, match=r"train_negatives\.txt, line 2") as caught:
        tkd.KnowledgeGraph.load(".")
    graphs = [tkd.KnowledgeGraph.load(".", **one.arguments) for one in caught.value.advice[1:]]
    assert [len(kg.negatives()) for kg in graphs] == [0, 1]


@pytest.mark.parametrize("kind", ["openke", "saved", "ogb", "ntriples"])
@pytest.mark.parametrize(
    "option",
    [
        {"columns": (0, 2, 1)},
        {"time": 3},
        {"types": (3, 4)},
        {"truth": 3},
        {"extra": [3]},
        {"delimiter": ","},
        {"header": False},
        {"quoted": False},
        {"skip_rows": 1},
    ],
    ids=min,
)
def test_an_option_of_tables_is_refused_where_there_is_no_table(kind, option):
    if kind == "ntriples":
        routes.write("graph", [["<a> <r> <b> ."]])
    elif kind != "ogb":
        tkd.KnowledgeGraph(TRAIN).export("graph", kind)
    given = edge_split(False) if kind == "ogb" else "graph"
    with pytest.raises(
        ValueError, match=f"no columns to choose. Leave out the option {min(option)}"
    ):
        tkd.KnowledgeGraph.load(given, format=kind, **option)


def test_a_folder_like_an_export_keeps_labels_that_look_like_quotes_or_a_header():
    rows = [("a", "r", "weight"), ('"b', "s", '7"'), ("a", "s", "7")]
    routes.write("train.txt", rows)
    routes.write("entities.dict", enumerate(sorted({label for row in rows for label in row[::2]})))
    routes.write("relations.dict", enumerate("rs"))
    assert list(tkd.KnowledgeGraph.load(".").to_pandas().itertuples(False, None)) == rows


def test_each_option_has_a_flag_with_help():
    add_load_flags(parser := argparse.ArgumentParser())
    helped = {action.dest for action in parser._actions if action.help}
    assert helped == {*OPTIONS, "help"} - {"verify"}


@pytest.mark.parametrize(
    "call",
    [
        lambda **o: tkd.KnowledgeGraph.load("x", **o),
        lambda **o: tkd.KnowledgeGraph.from_labelled(TRAIN, **o),
        lambda **o: tkd.KnowledgeGraph(TRAIN).extend(TEST, **o),
        lambda **o: tkd.KnowledgeGraph(TRAIN).encode(TEST, **o),
    ],
)
def test_a_misspelt_option_is_named(call):
    with pytest.raises(TypeError, match="'colums'"):
        call(colums=(0, 1, 2))
