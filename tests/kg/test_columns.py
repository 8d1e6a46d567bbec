"""Times, types, truth and extra columns, from a table through all that is done to a graph."""

import datetime
import pickle
import struct

import numpy as np
import pandas as pd
import pytest

import torchkg_data as tkd
from tests.kg.reference import labelled
from tests.kg.tables import NAMES

pytestmark = pytest.mark.filterwarnings("error::torchkg_data.DataWarning")
load, from_labelled = tkd.KnowledgeGraph.load, tkd.KnowledgeGraph.from_labelled

COLUMNS = {"time": "day", "types": ("from", "to"), "truth": "label", "extra": ["score", "note"]}


def frame(size=300, seed=0):
    random = np.random.default_rng(seed)
    table = {name: random.integers(12, size=size).astype(str) for name in ("head", "tail")}
    table |= {name: random.choice(["drug", "gene"], size) for name in ("from", "to")}
    table["relation"] = random.choice(["binds", "blocks"], size)
    table["day"] = (
        np.datetime64("2020-01-01") + 40 * seed + random.integers(30, size=size)
    ).astype(str)
    table = pd.DataFrame(table).drop_duplicates()
    rows = np.arange(len(table))
    return table.assign(
        label=np.where(rows % 10, 1, -1), score=rows / 8, note=[f"n, {n}" for n in rows]
    )


def facts(kg, split="train"):
    """Spell each row from the graph's arrays, as `expected` spells it from the table."""
    days = kg.times[kg.column("time", split)].astype(str)
    others = zip(days, kg.column("score", split), kg.column("note", split), strict=True)
    return [(*triple, *rest) for triple, rest in zip(labelled(kg, split), others, strict=True)]


def expected(table, label=1):
    return [
        (
            f"{r['from']}::{r['head']}",
            r["relation"],
            f"{r['to']}::{r['tail']}",
            r["day"],
            r["score"],
            r["note"],
        )
        for r in table[table.label == label].to_dict("records")
    ]


def negatives(kg, split="train"):
    vocabularies = kg.entities, kg.relations, kg.entities
    return [tuple(map(tkd.Vocabulary.label, vocabularies, row)) for row in kg.negatives(split)]


def test_every_column_is_read_row_for_row(read):
    table = frame()
    kg = read(table.values.tolist(), list(table), **COLUMNS)
    assert facts(kg) == expected(table)
    assert negatives(kg) == [row[:3] for row in expected(table, -1)]
    assert kg.types.labels(kg.entity_types).tolist() == [e.split("::")[0] for e in kg.entities]
    assert kg.num_entities == 24
    summary = kg.summary()
    assert (summary["times"], summary["types"], summary["train_negatives"]) == (
        30,
        2,
        len(negatives(kg)),
    )


def test_columns_may_be_given_by_position(read):
    rows = [(9, "a", "r", "b", 0.5), (10, "b", "r", "c", 0.25), (9, "a", "r", "b", 0.75)]
    kg = read(rows, time=0, extra=[4], repeats="first")
    assert (labelled(kg), kg.times.tolist()) == ([row[1:4] for row in rows[:2]], [9, 10])
    assert (kg.column(4).tolist(), kg.num_duplicates) == ([0.5, 0.25], 1)


@pytest.mark.parametrize(
    "options", [{}, {"by": "time"}, {"keep_pairs": True}, {"relations": ["binds"]}]
)
def test_columns_follow_their_rows_into_the_splits(options):
    kg = from_labelled(frame(), **COLUMNS).split(**options)
    assert min(len(kg.valid), len(kg.test)) > 5
    assert sorted(facts(kg) + facts(kg, "valid") + facts(kg, "test")) == sorted(expected(frame()))


def test_an_inverse_has_the_columns_of_its_fact():
    kg, own = from_labelled(frame(), **COLUMNS).with_inverses(), expected(frame())
    assert facts(kg) == own + [(t, f"{r}_inverse", h, *rest) for h, r, t, *rest in own]


def test_new_rows_bring_their_columns_and_change_no_id():
    kg, new = from_labelled(frame(), **COLUMNS), frame(50, 1).replace({"to": {"gene": "cell"}})
    grown = kg.extend(new)
    assert facts(grown) == expected(frame()) + expected(new)
    assert len(grown.negatives()) == len(kg.negatives()) + (new.label < 0).sum()
    for old, now in [
        (kg.train, grown.train),
        (kg.times, grown.times),
        (kg.entity_types, grown.entity_types),
    ]:
        assert np.array_equal(old, now[: len(old)])
    assert list(grown.types) == ["drug", "gene", "cell"]
    assert facts(kg.extend(grown.to_pandas())) == facts(grown)
    assert np.array_equal(grown.encode(new[new.label > 0]), grown.train[len(kg.train) :])
    with pytest.raises(tkd.DataError, match="no column 'day'"):
        kg.extend(new.drop(columns="day"))


def test_an_earlier_time_moves_the_later_ones_only_on_request():
    old = from_labelled(frame(50, 1), **COLUMNS)
    with pytest.raises(tkd.DataError, match="comes before the graph's last time") as caught:
        old.extend(frame())
    kg = old.extend(frame(), **caught.value.advice[0].arguments)
    assert facts(kg) == expected(frame(50, 1)) + expected(frame())
    assert (np.diff(kg.times).astype(int) > 0).all()


@pytest.mark.parametrize("format", ["saved", "csv", "tsv", "parquet", "pickle"])
def test_a_stored_graph_comes_back_whole(format, tmp_path):
    kg = from_labelled(frame(), **COLUMNS).split()
    if format != "pickle":
        kg.export(tmp_path / "kg", format)
    again = (
        pickle.loads(pickle.dumps(kg)) if format == "pickle" else load(tmp_path / "kg", verify=True)
    )
    for split in ("train", "valid", "test"):
        assert facts(again, split) == facts(kg, split)
        assert np.array_equal(getattr(again, split), getattr(kg, split))
    assert (negatives(again), again.types, again.summary()) == (
        negatives(kg),
        kg.types,
        kg.summary(),
    )


def test_only_a_graph_with_columns_is_saved_as_version_2(tmp_path):
    def version(**options):
        from_labelled([("a", "r", "b", 1), ("b", "r", "c", 0)], **options).save(tmp_path / "kg")
        return struct.unpack_from("<I", (tmp_path / "kg").read_bytes(), 8)[0]

    assert [version(truth=3), version(time=3), version(extra=[3])] == [1, 2, 2]


def test_openkes_files_refuse_times_and_extra_columns(tmp_path):
    with pytest.raises(tkd.DataError, match="no place for the times"):
        from_labelled(frame(), **COLUMNS).export(tmp_path / "a", "openke")
    with pytest.raises(tkd.DataError, match="no place for the column '3'"):
        from_labelled([("a", "r", "b", 0.5)], extra=[3]).export(tmp_path / "b", "openke")


@pytest.mark.parametrize(
    "ordered",
    [
        [-44, 9, 10, 100],
        ["0999-12-31", "2014-02-09", "2014-02-10", "2014-11-01"],
        ["2014-02-09", "2014-02-09 08:00", "2014-02-09T09:00:00", "2014-02-09T09:00:00.25"],
        [
            "2014-01-01T12:00+05:00",
            "2014-01-01T08:00Z",
            "2014-01-01T05:00-04:00",
            "2014-01-01T11:00+01",
        ],
        [datetime.date(2014, month, 1) for month in (1, 2, 10, 11)],
        [pd.Timestamp(2014, 1, 1, hour, tz="Asia/Tokyo") for hour in (1, 2, 10, 11)],
    ],
)
def test_times_are_ordered_as_times(read, ordered):
    order = [2, 0, 3, 1, 0]
    rows = [(f"e{n}", "r", "e9", ordered[at]) for n, at in enumerate(order)]
    assert read(rows, [*NAMES, "when"], time="when").column("time").tolist() == order


@pytest.mark.parametrize(
    "time", ["2014-02-30", "1952-##-##", "03/04/2014", "7", "2014-01-01T01:00Z", ""]
)
def test_a_time_that_cannot_be_read_or_ordered_is_placed(read, time):
    rows = [("a", "r", "b", "2014-01-01"), ("b", "r", "c", "2014-01-02"), ("c", "r", "a", time)]
    with pytest.raises(tkd.DataError, match=r"(row 2|line [34]): (the time|expected 4 fields)"):
        read(rows, [*NAMES, "when"], time="when")


@pytest.mark.parametrize("marks", [(1, -1), (1, 0), (True, False), ("TRUE", "false"), (1.0, 0.0)])
def test_false_rows_stay_out_of_the_graph(read, marks):
    rows = [("a", "r", "b", marks[0]), ("b", "r", "c", marks[1])]
    kg = read(rows, [*NAMES, "label"], truth="label")
    assert (labelled(kg), negatives(kg), negatives(kg, "test")) == (
        [rows[0][:3]],
        [rows[1][:3]],
        [],
    )


def test_a_confidence_is_no_mark_of_truth(read):
    with pytest.raises(tkd.DataError, match=r"(row 1|line [23]): the truth '0\.5'.*extra="):
        read([("a", "r", "b", 1.0), ("b", "r", "c", 0.5)], [*NAMES, "p"], truth="p")


def test_a_triple_that_is_both_true_and_false_is_refused():
    with pytest.raises(tkd.DataError, match="true in one row, and as false in another"):
        from_labelled([("a", "r", "b", 1), ("a", "r", "b", 0)], truth=3)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2"], [1, -2]),
        (["0.5", "1e-3"], [0.5, 0.001]),
        (["", "2"], [np.nan, 2]),
        (["007", "8"], ["007", "8"]),
        (["True", "false"], [True, False]),
    ],
)
def test_a_column_of_text_holds_numbers_only_if_nothing_is_lost(cells, values, tmp_path):
    (tmp_path / "t.csv").write_text("head,relation,tail,x\na,r,b,{}\nb,r,c,{}\n".format(*cells))
    found = load(tmp_path / "t.csv", extra=["x"]).column("x")
    np.testing.assert_equal(found.tolist(), values)
    assert not found.flags.writeable


@pytest.mark.parametrize(
    "options", [{"time": "x"}, {"extra": ["x"]}, {"truth": "x"}, {"types": ("p", "x")}]
)
def test_a_column_that_is_absent_is_named(read, options):
    with pytest.raises(tkd.DataError, match="no column 'x'"):
        read([("a", "r", "b", "1")], [*NAMES, "p"], columns=NAMES, **options)


def test_the_advice_on_a_column_that_is_left_out_keeps_it():
    table = frame().drop(columns=["score", "note"])
    table = table.rename(columns={"from": "head_type", "to": "tail_type"})
    options = {}
    for _ in range(3):
        with pytest.raises(tkd.DataError) as caught:
            from_labelled(table, **options)
        options |= caught.value.advice[0].arguments
    assert len(from_labelled(table, **options).train) == (table.label > 0).sum()


def test_icews14_keeps_its_facts_and_its_ids(data):
    kg = load(data / "kg/ICEWS14", ids=True, time=3)
    rows = np.loadtxt(data / "kg/ICEWS14/train.txt", int)
    assert np.array_equal(np.c_[kg.train, kg.times[kg.column("time")]], rows)
    assert (len(rows), kg.num_entities, kg.entities.label(0)) == (72_826, 7_128, "Cyprian Awiti")


def test_icews14_loads_from_labels_and_dates(data):
    kg = load(data / "kg/icews_2014_valid.txt", time=3)
    lines = (data / "kg/icews_2014_valid.txt").read_text("utf-8").splitlines()
    found = zip(labelled(kg), kg.times[kg.column("time")].astype(str), strict=True)
    assert ["\t".join([*triple, day]) for triple, day in found] == list(dict.fromkeys(lines))


def test_yagos_intervals_are_extra_columns_and_no_times(data):
    kg = load(data / "kg/YAGO11k", ids=True, extra=[3, 4])
    assert (kg.column(3, "test").shape, kg.column(4)[1]) == ((2_051,), "####-##-##")
    assert kg.entities.label(7269) == "<Athletic_Park_(Vancouver)>"
    with pytest.raises(tkd.DataError, match=r"train\.txt, line 1: the time '1952-##-##'.*extra="):
        load(data / "kg/YAGO11k", ids=True, time=3, extra=[4])


def test_codex_has_its_verified_negatives(data):
    kg = load(data / "kg/codex-s")
    for split in ("valid", "test"):
        lines = (data / f"kg/codex-s/{split}_negatives.txt").read_text().splitlines()
        assert negatives(kg, split) == [tuple(line.split()) for line in lines]
    assert (kg.num_entities, len(kg.train), len(kg.negatives("train"))) == (2_034, 32_888, 0)
