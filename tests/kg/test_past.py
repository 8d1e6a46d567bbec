"""The past of a dated graph, against lists of facts that plain Python filters."""

import datetime
import itertools
import pickle
import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import assert_follows, epoch, plain
from tests.kg.reference import facts_of
from tests.kg.test_subgraphs import FANOUTS, assert_is_a_neighbourhood

ENTITIES, RELATIONS, TIMES = 12, 3, 9
SPLITS = ("train", "valid", "test")
pytestmark = pytest.mark.filterwarnings("ignore:.*both in train and held out")


def dated_graph(seed, layout, inverses=False):
    """Entity 0 is a hub. Held-out facts repeat each other, and those of train if times overlap."""
    random = np.random.default_rng(seed)
    rows = random.integers(0, [ENTITIES, RELATIONS, ENTITIES, TIMES], (240, 4))
    rows[:80, 0], rows[60:100, 2] = 0, 0
    rows = random.permutation(np.concatenate([rows, rows[:60]]))
    if layout == "sorted":
        rows = rows[np.argsort(rows[:, 3], kind="stable")]
    marks = random.integers(0, TIMES, len(rows)) if layout == "overlapping" else rows[:, 3]
    tables = [rows[marks < 5], rows[(marks == 5) | (marks == 6)], rows[marks > 6]]
    kg = tkd.KnowledgeGraph.from_labelled(*tables, time=3, ids=True)
    return kg.with_inverses() if inverses else kg


LAYOUTS = ["sorted", "shuffled", "overlapping"]
GRAPHS = st.builds(dated_graph, st.integers(0, 30), st.sampled_from(LAYOUTS), st.booleans())
SOME_SPLITS = st.sets(st.sampled_from(SPLITS)).map(tuple)
TIME, WINDOW = st.integers(0, TIMES), st.none() | st.integers(1, 4)


def known(kg, splits, time, window=None):
    facts = {fact for split in splits for fact in facts_of(kg, split)}
    if kg.num_relations > RELATIONS:
        facts |= {(t, (r + RELATIONS) % (2 * RELATIONS), h, when) for h, r, t, when in facts}
    return {fact for fact in facts if time - (window or time) <= fact[3] < time}


@given(GRAPHS, TIME, WINDOW, SOME_SPLITS)
def test_a_past_has_the_earlier_facts_and_no_others(kg, time, window, splits):
    past, expected = kg.before(time, window, splits), known(kg, splits, time, window)
    everything = sorted(known(kg, SPLITS, TIMES))
    assert past.contains(everything).tolist() == [fact in expected for fact in everything]
    triples = {fact[:3] for fact in expected}
    assert past.contains([fact[:3] for fact in everything]).tolist() == [
        fact[:3] in triples for fact in everything
    ]
    assert not past.contains(everything, ("valid", "test")).any()
    for (side, own, other), when in itertools.product([("tail", 0, 2), ("head", 2, 0)], [None, 3]):
        assert list(
            zip(*past.answers(range(ENTITIES), 1, side, times=when), strict=True)
        ) == sorted({(f[own], f[other]) for f in expected if f[1] == 1 and when in (None, f[3])})
    for copy in (past, pickle.loads(pickle.dumps(past))):
        assert sorted(facts_of(copy, "train")) == sorted(expected)
        assert (len(copy.valid), len(copy.test), copy.times.tolist()) == (0, 0, [*range(TIMES)])
        assert (copy.entities, copy.relations) == (kg.entities, kg.relations)
        assert copy.edges()[0].shape == (2, len(expected) * 2 * RELATIONS // kg.num_relations)


@given(GRAPHS, TIME, WINDOW, TIME, WINDOW)
def test_the_past_of_a_past_is_within_both(kg, time, window, second, its_window):
    found = kg.before(time, window, SPLITS).before(second, its_window, SPLITS)
    expected = known(kg, SPLITS, time, window) & known(kg, SPLITS, second, its_window)
    assert sorted(facts_of(found, "train")) == sorted(expected)


@given(GRAPHS, SOME_SPLITS, st.none() | st.integers(0, 5), st.booleans(), st.none() | TIME)
def test_a_history_has_each_querys_latest_facts(kg, splits, last, any_relation, until):
    random = np.random.default_rng(last)
    entities, relations, before = random.integers(
        0, [ENTITIES, kg.num_relations, TIMES + 1], (30, 3)
    ).T
    facts = known(kg, splits, TIMES) if until is None else known(kg, splits, until, 4)
    graph, own_splits = (kg, splits) if until is None else (kg.before(until, 4, splits), SPLITS)
    for side, own, other in (("tail", 0, 2), ("head", 2, 0)):
        found = graph.history(
            entities, None if any_relation else relations, side, before, last, own_splits
        )
        assert (np.diff(found[0]) >= 0).all()
        for row, (entity, relation, time) in enumerate(
            zip(entities, relations, before, strict=True)
        ):
            legal = {
                (fact[1], fact[other], fact[3])
                for fact in facts
                if fact[own] == entity and fact[3] < time and (any_relation or fact[1] == relation)
            }
            mine = list(map(tuple, found[1:, found[0] == row].T.tolist()))
            assert len(set(mine)) == len(mine)
            assert set(mine) <= legal
            assert [fact[2] for fact in mine] == sorted((f[2] for f in legal), reverse=True)[:last]


@given(
    GRAPHS, TIME, WINDOW, SOME_SPLITS, st.lists(st.integers(0, ENTITIES - 1), max_size=4), FANOUTS
)
def test_a_subgraph_of_a_past_is_drawn_from_its_edges(kg, time, window, splits, seeds, fanouts):
    past = kg.before(time, window, splits)
    for inverses in (None, False):
        found = past.subgraph(seeds, fanouts, inverses=inverses)
        assert_is_a_neighbourhood(found, past, seeds, fanouts, inverses)
        times = np.tile(past.column("time"), 2)
        assert found["edge_times"].tolist() == times[found["edge_ids"].numpy()].tolist()


def edge_table(kg):
    """Each id's (source, type, target, time): train's edges, and then those of valid and test."""

    def turned(facts):
        return [(t, r + RELATIONS, h, when) for h, r, t, when in facts]

    train, held_out = facts_of(kg, "train"), facts_of(kg, "valid") + facts_of(kg, "test")
    return train + turned(train) * (kg.num_relations == RELATIONS) + held_out + turned(held_out)


@given(GRAPHS, st.sampled_from(SPLITS), WINDOW, FANOUTS, st.sampled_from(["auto", "pair", None]))
def test_a_batch_has_one_time_and_draws_from_all_earlier_facts(kg, split, window, fanouts, hide):
    options = {"fanouts": fanouts, "window": window, "hide": hide, "with_index": True}
    batches, table = list(tkd.SubgraphDataset(kg, 16, split=split, **options)), edge_table(kg)
    rows = facts_of(kg, split)
    assert sorted(i for batch in batches for i in batch["index"].tolist()) == [*range(len(rows))]
    for batch in batches[:3]:
        ids, positives = batch["entity_ids"], [rows[i] for i in batch["index"].tolist()]
        [time] = {fact[3] for fact in positives} | set(batch["times"].tolist())
        assert ids[batch["positives"][:, ::2]].tolist() == [[f[0], f[2]] for f in positives]
        sources, targets = ids[batch["edge_index"]]
        edges = torch.stack([sources, batch["edge_type"], targets, batch["edge_times"]], 1)
        edges = list(map(tuple, edges.tolist()))
        assert edges == [table[id] for id in batch["edge_ids"].tolist()]
        past = kg.before(time, window, SPLITS[: SPLITS.index(split) + 1])
        (starts, ends), types = past.edges()
        legal = zip(
            starts.tolist(),
            types.tolist(),
            ends.tolist(),
            itertools.cycle(past.column("time").tolist()),
        )
        numbers = {edge: number for number, edge in enumerate(legal)}
        pairs = [{fact[0], fact[2]} for fact in positives] * (hide == "pair")
        hidden = [number for edge, number in numbers.items() if {edge[0], edge[2]} in pairs]
        seeds = ids[torch.cat([batch["positives"][:, ::2], batch["negatives"]], 1).unique()]
        renumbered = batch | {"edge_ids": torch.tensor([numbers[edge] for edge in edges])}
        assert_is_a_neighbourhood(renumbered, past, seeds.tolist(), fanouts, None, hidden)


def test_the_edges_of_both_parts_are_equally_likely():
    past = dated_graph(0, "overlapping").before(6, 4, SPLITS)
    draws = [id for seed in range(400) for id in past.subgraph([0], [5], seed)["edge_ids"].tolist()]
    legal = torch.nonzero(past.edges()[0][1] == 0).ravel().tolist()
    assert_follows(draws, dict.fromkeys(legal, 1 / len(legal)))


@pytest.mark.parametrize("world_size", [1, 2, 3])
@pytest.mark.parametrize("shuffle", [True, False])
def test_each_time_takes_both_sides_in_any_two_epochs(world_size, shuffle):
    kg = dated_graph(0, "shuffled").merged()
    options = {"fanouts": [1], "world_size": world_size, "shuffle": shuffle, "mark_repeats": True}
    ranks = [tkd.SubgraphDataset(kg, 100, rank=rank, **options) for rank in range(world_size)]
    modes = defaultdict(list)
    for _ in range(4):
        for step in zip(*ranks, strict=True):
            assert len({batch["mode"] for batch in step}) == 1
            for batch in step:
                modes[int(batch["times"][0])] += [batch["mode"]] * (not batch["repeated"][0])
    assert [len(own) for own in modes.values()] == [4] * TIMES
    assert all(a != b for own in modes.values() for a, b in itertools.pairwise(own))


def test_drop_last_refuses_to_lose_a_time_and_its_advice_works():
    kg = dated_graph(0, "sorted")
    least = int(np.bincount(kg.column("time")).min())
    with pytest.raises(tkd.DataError, match=rf"no batch would have a fact.*batch_size={least}$"):
        tkd.SubgraphDataset(kg, least + 1, fanouts=[1], drop_last=True)
    batches = list(tkd.SubgraphDataset(kg, least, fanouts=[1], drop_last=True))
    assert {len(batch["times"]) for batch in batches} == {least}
    assert {int(batch["times"][0]) for batch in batches} == set(kg.column("time").tolist())


def test_a_state_names_the_history_and_the_window():
    def make(**options):
        return tkd.SubgraphDataset(dated_graph(0, "sorted"), 8, fanouts=[1], **options)

    assert not {"history", "window"} & set(make(history="all").state_dict()["identity"])
    for options, message in (
        ({"history": "all"}, "history is None"),
        ({"window": 2}, "window is 2"),
    ):
        with pytest.raises(ValueError, match=message):
            make().load_state_dict(make(**options).state_dict())
    with pytest.raises(ValueError, match="no effect with history='all'"):
        make(history="all", window=2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_saved_a_built_and_an_unpickled_graph_have_the_same_past(layout, tmp_path):
    def seen(kg):
        histories = [kg.history(range(ENTITIES), r, "head", 8, splits=SPLITS) for r in (None, 1)]
        batches = epoch(tkd.SubgraphDataset(kg, 9, fanouts=[2, 2], split="test"))
        return plain([histories, kg.before(4).train, kg.before(4).subgraph([0], [3])]), batches

    kg = dated_graph(1, layout)
    kg.save(tmp_path / "saved.tkg")
    kg.export(tmp_path / "folder", "tsv")
    built = tkd.KnowledgeGraph.build(tmp_path / "folder", tmp_path / "built.tkg")
    for other in (tkd.KnowledgeGraph.load(tmp_path / "saved.tkg"), built):
        assert len(other._data.timelines) == 2
        assert "train" in other._data.time_orders
        assert seen(other) == seen(kg)
    assert seen(pickle.loads(pickle.dumps(kg))) == seen(kg)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_asking_a_past_copies_no_facts(is_sorted, tmp_path):
    rows = np.random.default_rng(0).integers(0, [2, 50, 3000, 1000], (200_000, 4))
    rows = rows[np.argsort(rows[:, 3])] if is_sorted else rows
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3, ids=True)
    kg.contains(rows[:1])
    kg.save(tmp_path / "graph.tkg")
    kg = tkd.KnowledgeGraph.load(tmp_path / "graph.tkg")
    tracemalloc.start()
    past = kg.before(900)
    assert past.history([0, 1], 7, "tail", 1000, last=5).shape == (4, 10)
    assert len(past.subgraph([0], [5])["edge_ids"]) == 5
    assert past.contains(rows[:50]).tolist() == (rows[:50, 3] < 900).tolist()
    assert past.num_entities == 3000
    assert len(kg.before(900, window=1).train) < 300
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert np.shares_memory(past.train, kg.train) == is_sorted
    assert (np.diff(past.column("time")) >= 0).all()


def test_threads_change_no_history(monkeypatch):
    kg, queries = dated_graph(0, "overlapping"), np.arange(6000) % ENTITIES
    found = kg.history(torch.tensor(queries), None, "tail", queries % TIMES, splits=SPLITS)
    parts = [
        kg.history(part, None, "tail", part % TIMES, splits=SPLITS)
        for part in np.split(queries, 100)
    ]
    assert found[1:].tolist() == np.concatenate(parts, 1)[1:].tolist()


def visits():
    return tkd.KnowledgeGraph.from_labelled(
        [
            ("a", "visits", "c", "2014-03-05", 0.5, 1),
            ("a", "visits", "b", "2014-03-01", 0.1, 1),
            ("b", "visits", "a", "2014-03-01", 0.2, 0),
            ("b", "visits", "c", "2014-03-09", 0.3, 0),
            ("c", "visits", "b", "2014-03-09", 0.9, 1),
        ],
        time=3,
        extra=[4],
        truth=5,
    )


@pytest.mark.parametrize(
    ("time", "facts"),
    [
        ("2014-03-05", 1),
        ("2014-03-06", 2),
        ("2014-03-05T00:00:01", 2),
        ("2014-03-05T00:30+01:00", 1),
        (datetime.date(2014, 3, 9), 2),
        (datetime.datetime(2014, 3, 9, 12), 3),
        (np.datetime64("1900-01-01"), 0),
        (pd.Timestamp("2030-01-01"), 3),
        (torch.tensor(2), 2),
        (3, 3),
    ],
)
def test_a_time_is_a_position_a_date_or_its_text(time, facts):
    past = visits().before(time)
    assert past.column(4).tolist() == [0.1, 0.5, 0.9][:facts]
    assert len(past.negatives()) == [0, 1, 1, 2][facts]
    assert visits().history(0, 0, "tail", time).shape[1] == min(facts, 2)


def test_a_date_without_facts_is_not_the_next_date():
    kg, dates = visits(), ["2014-03-04", "2014-03-05", "2014-03-05T01:00", "2015-01-01"]
    assert kg.contains([[0, 0, 2]] * 4, times=dates).tolist() == [False, True, False, False]
    assert kg.answers(0, 0, "tail", times=pd.Series(dates)).tolist() == [[1], [2]]


def test_a_date_beyond_the_range_of_nanoseconds_is_still_late():
    kg = tkd.KnowledgeGraph.from_labelled(
        [("a", "r", "b", "2014-03-05T00:00:00.000000001")], time=3
    )
    assert [len(kg.before(time).train) for time in ("0001-01-01", "2500-01-01", "9999-12-31")] == [
        0,
        1,
        1,
    ]


def test_text_gives_a_whole_number_as_the_file_has_it():
    kg = tkd.KnowledgeGraph.from_labelled([("a", "r", "b", year) for year in (1990, 2000)], time=3)
    assert len(kg.before("1995").train) == 1
    with pytest.raises(tkd.DataError, match=r"1995 is out of range.*position.*pass text"):
        kg.before(1995)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kg: kg.before("March"), r"time\[0\]: the time 'March' is no whole number"),
        (lambda kg: kg.before("3"), "cannot be ordered beside the graph's 2014-03-01"),
        (lambda kg: kg.before(np.datetime64("NaT")), "'NaT' is no whole number"),
        (lambda kg: kg.before(-1), "-1 is out of range"),
        (lambda kg: kg.before(1.5), "integer ids"),
        (lambda kg: kg.before([1, 2]), "one time"),
        (lambda kg: kg.before(1, window=0), "window must be at least 1"),
        (lambda kg: kg.before(1, splits="dev"), "splits must be"),
        (lambda kg: kg.history([0, 1], [0] * 3, "tail", 1), "differ in length"),
        (lambda kg: kg.history(9, 0, "tail", 1), "the id 9 is out of range"),
        (lambda kg: kg.without_times().before(0), "before needs a graph with times"),
        (lambda kg: kg.without_times().history(0, 0, "tail", 0), "needs a graph with times"),
        (
            lambda kg: tkd.SubgraphDataset(kg.without_times(), 1, fanouts=[], window=1),
            "window needs",
        ),
        (lambda kg: tkd.CrossSamplingDataset(kg.before(0), 1), "train split is empty"),
        (lambda kg: kg.before(0).save("empty.tkg"), "no training triples"),
    ],
)
def test_a_wrong_time_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(visits())


def test_an_empty_past_can_be_asked_and_shown():
    past = visits().before(0)
    assert past.edges_between([0], [1]).size == len(past.to_pandas()) == 0
    assert "train=0" in repr(past)
    assert past._repr_html_() is None
    with pytest.raises(ValueError, match=r"train split is empty$"):
        past.summary()


@pytest.mark.parametrize("inverses", [False, True])
def test_a_past_trains_saves_and_exports_like_any_graph(inverses, tmp_path):
    past = dated_graph(2, "shuffled", inverses).before(7, 4, SPLITS)
    past.save(tmp_path / "past.tkg")
    past.export(tmp_path / "past", "csv")
    for path in ("past", "past.tkg"):
        copy = tkd.KnowledgeGraph.load(tmp_path / path)
        assert sorted(facts_of(copy, "train")) == sorted(facts_of(past, "train"))
        assert copy.times.tolist() == past.times.tolist()
        assert sorted(copy.edges()[1]) == sorted(past.edges()[1])
    for make in (
        lambda kg: tkd.NormalSamplingDataset(kg, 32, neg_ent=2),
        lambda kg: tkd.SharedSamplingDataset(kg, 32, chunk_size=8, neg_ent=2),
        lambda kg: tkd.OneToManyDataset(kg, 32),
        lambda kg: tkd.SubgraphDataset(kg, 32, fanouts=[2]),
        lambda kg: tkd.SubgraphDataset(kg, 32, fanouts=[2], history="all"),
    ):
        assert epoch(make(past)) == epoch(make(copy))
