"""Graphs that store their edges both ways, against sets of tuples."""

import itertools
import re
import sys

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import epoch, run_python
from tests.kg.reference import facts_of, labelled, rows
from tests.kg.test_subgraphs import assert_is_a_neighbourhood

SPLITS = ("train", "valid", "test")
OPPOSITES = {"knows": "rev_knows", "rev_knows": "knows", "meets": "meets"}
# The ids are fixed, so that the slow reference below can work on them.
RELATIONS = ["knows", "rev_knows", "meets", "likes"]


def both_ways(times=0, seed=0, kinds=("knows", "meets")):
    """Each kind is stored both ways, and "likes" joins some of the same pairs one way."""
    random, table = np.random.default_rng(seed), []
    for number, (head, tail) in enumerate(random.integers(0, 60, (400, 2)).tolist()):
        kind, time = kinds[number % len(kinds)], [int(random.integers(times or 1))] * bool(times)
        table += [(f"e{head}", kind, f"e{tail}", *time)]
        table += [(f"e{tail}", OPPOSITES[kind], f"e{head}", *time)]
        table += [(f"e{head}", "likes", f"e{tail}", *time)] * (number % 3 == 0)
    table = [table[at] for at in random.permutation(len(table))]
    return tkd.KnowledgeGraph.from_labelled(table, relations=RELATIONS, time=3 if times else None)


def mirror_of(fact):
    head, relation, tail, *time = fact
    return (tail, [1, 0, 2, -1][relation], head, *time)


def parted(kg):
    """Count the facts whose mirror is in another split."""
    splits = [set(facts_of(kg, split)) for split in SPLITS]
    pairs = itertools.permutations(splits, 2)
    return sum(mirror_of(fact) in other for own, other in pairs for fact in own)


@pytest.mark.parametrize("times", [0, 5])
@pytest.mark.parametrize("relations", [None, ["knows"], ["meets", "likes"]])
def test_a_triple_and_its_mirror_stay_in_one_split(times, relations):
    whole = both_ways(times)
    kg = whole.split(40, 60, relations=relations)
    assert parted(kg) == kg.num_unseen_entities == 0
    assert parted(whole.split(40, 60, relations=relations, keep_pairs=False)) > 50
    assert (len(kg.valid), len(kg.test)) == pytest.approx((40, 60), abs=2)
    every = [fact for split in SPLITS for fact in facts_of(kg, split)]
    assert sorted(every) == sorted(facts_of(whole, "train"))
    named = relations or RELATIONS
    assert {row[1] for row in labelled(kg, "test")} == {*named, *map(OPPOSITES.get, named, named)}


def test_other_edges_of_a_pair_are_split_freely():
    kg = both_ways().split()
    joined = {(h, t) for h, r, t in rows(kg.train) if r != 3}
    assert np.mean([(h, t) in joined for h, r, t in rows(kg.test) if r == 3]) > 0.6


def test_keep_pairs_takes_the_inverse_of_a_chosen_relation_along():
    kg = both_ways(kinds=["knows"]).split(0, 20, relations="knows", keep_pairs=True)
    assert (parted(kg), set(kg.test[:, 1])) == (0, {0, 1})


@pytest.mark.parametrize(
    "edges",
    [
        [(n, 0, (n + step) % 6) for n in range(6) for step in (1, 2)][:9],  # very few
        [(n, n % 100, (7 * n + 1) % 200) for n in range(200)] + [(0, 0, n) for n in range(200)],
        [(h, 0, t) for h in range(30) for t in range(h) if (h * h + t) % 7],  # dense
    ],
)
@pytest.mark.parametrize("offset", [0, 100])
def test_small_rare_and_dense_relations_are_noticed(edges, offset):
    edges = edges + [(t, r + offset, h) for h, r, t in edges[::-1]]
    kg = tkd.KnowledgeGraph(edges, num_relations=200).split(0, 0.2)
    test = set(rows(kg.test))
    assert test == {(t, (r + offset) % (2 * offset or 200), h) for h, r, t in test} != set()


def outcome(kg, **options):
    try:
        return kg.split(**options).test.tolist()
    except ValueError as error:
        return str(error)


def test_chance_reverses_are_no_mirrors():
    """The graphs run from sparse to complete, with and without hubs."""
    for seed in range(200):
        random = np.random.default_rng(seed)
        size = int(3 * 1000 ** random.random())
        sizes = np.array([2 + size ** random.random(), 1 + 8 * random.random()])[[0, 1, 0]]
        table = (random.random((size, 3)) ** (1 + seed % 3) * sizes).astype(int)
        kg = tkd.KnowledgeGraph(table, None, None, *(sizes[:2].astype(int) + 1).tolist())
        assert outcome(kg) == outcome(kg, keep_pairs=False), seed


def test_a_real_graph_loses_its_leak(wn18rr):
    kg = tkd.KnowledgeGraph(np.concatenate([wn18rr.train, wn18rr.valid, wn18rr.test])).split()
    symmetric = {"_derivationally_related_form", "_also_see", "_verb_group", "_similar_to"}
    train, symmetric = set(rows(kg.train)), set(wn18rr.relations.ids(list(symmetric)).tolist())
    reversed_in_train = [(t, r, h) in train for h, r, t in rows(kg.test) if r in symmetric]
    assert len(reversed_in_train) > 1000
    assert not any(reversed_in_train)


def test_the_advice_of_an_impossible_split_works():
    star = tkd.KnowledgeGraph([e for n in range(1, 99) for e in ((0, 0, n), (n, 0, 0))])
    with pytest.raises(tkd.DataError, match=r"its mirror in one split.*keep_pairs=False"):
        star.split()
    assert len(star.split(keep_pairs=False).test) == 20
    with pytest.raises(tkd.DataError, match="can give") as caught:
        both_ways().split(0, 0.99)
    most = int(re.search(r"can give (\d+)", str(caught.value))[1])
    assert len(both_ways().split(0, most).test) == most


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(SPLITS, 2)))
@pytest.mark.parametrize("kind", OPPOSITES)
def test_extend_refuses_to_part_a_triple_from_its_mirror(first, second, kind):
    kg = both_ways().split().extend([("e1", kind, "new")], first)
    mirror = [("new", OPPOSITES[kind], "e1")]
    with pytest.raises(tkd.DataError, match=f"its mirror.*split='{first}'.*keep_pairs=False"):
        kg.extend(mirror, second)
    assert parted(kg.extend(mirror, first)) == 0
    leaking = kg.extend(mirror, second, keep_pairs=False)
    assert parted(leaking) == 2
    assert parted(leaking.extend([("new", "likes", "e1")], second)) == 2


def test_extend_goes_by_the_time_and_by_keep_pairs():
    kg = both_ways(5).split().extend([("e1", "meets", "new", 2)], "test")
    with pytest.raises(tkd.DataError, match="its mirror"):
        kg.extend([("new", "meets", "e1", 2)])
    assert parted(kg.extend([("new", "meets", "e1", 3)])) == 0
    with pytest.raises(tkd.DataError, match="another of its pair in train"):
        kg.extend([("new", "likes", "e1", 3)], keep_pairs=True)
    assert len(kg.extend([("new", "likes", "e2", 3)], keep_pairs=True).train) > len(kg.train)


def test_extend_refuses_the_second_direction_of_a_graph_that_had_one():
    table = [(f"e{n % 50}", "knows", f"e{n % 47}") for n in range(500)]
    kg = tkd.KnowledgeGraph.from_labelled(table).split()
    with pytest.raises(tkd.DataError, match="its mirror"):
        kg.extend([(t, "rev_knows", h) for h, _, t in table])


@pytest.mark.parametrize("with_inverses", [False, True])
def test_a_graph_whose_held_out_triples_have_mirrors_in_train_still_extends(with_inverses):
    kg = both_ways(kinds=["meets"]).split(keep_pairs=False)
    kg = kg.with_inverses() if with_inverses else kg
    grown = kg.extend([("e1", "meets", "new")], "test").extend([("new", "meets", "e1")])
    assert ("new", "meets", "e1") in labelled(grown)


def assert_hides(dataset, kg, hidden_with, inverses=True):
    facts = facts_of(kg, "train")
    for batch in itertools.islice(dataset, 3):
        unwanted = {other for at in batch["index"].tolist() for other in hidden_with(facts[at])}
        hidden = [at for at, fact in enumerate(facts) if fact in unwanted]
        hidden += [at + len(facts) for at in hidden] * inverses
        places = torch.cat([batch["positives"][:, ::2], batch["negatives"]], 1).unique()
        seeds = batch["entity_ids"][places].tolist()
        assert_is_a_neighbourhood(batch, kg, seeds, [-1], inverses, hidden)


def subgraphs(kg, **options):
    return tkd.SubgraphDataset(kg, 32, fanouts=[-1], history="all", with_index=True, **options)


@pytest.mark.parametrize("times", [0, 5])
def test_a_batch_hides_the_mirrors_of_its_positives(times):
    for kg in (both_ways(times), both_ways(times).split()):
        assert_hides(subgraphs(kg), kg, lambda fact: [fact, mirror_of(fact)])
        assert_hides(subgraphs(kg, hide="triple"), kg, lambda fact: [fact])
    data = tkd.KGDataModule(kg, 32, "subgraph", fanouts=[-1], history="all", with_index=True)
    assert epoch(data.train_dataloader()) == epoch(subgraphs(kg))


def test_mirrors_stay_visible_if_the_held_out_triples_have_theirs_in_train(wn18rr):
    kg = both_ways().split(keep_pairs=False)
    assert_hides(subgraphs(kg), kg, lambda fact: [fact])
    assert subgraphs(wn18rr).state_dict() == subgraphs(wn18rr, hide="triple").state_dict()


def test_each_relation_follows_its_own_held_out_triples():
    kg = both_ways().split(0.1, 0, relations="meets", keep_pairs=False)
    kg = kg.split(0, 0.1, relations="knows")
    assert_hides(subgraphs(kg), kg, lambda fact: [fact, mirror_of(fact) * (fact[1] != 2)])


def test_a_graph_with_inverses_hides_the_inverses_of_the_mirrors():
    def hidden_with(fact):
        head, relation, tail = fact
        fact = fact if relation < 4 else (tail, relation - 4, head)
        own = [fact, mirror_of(fact)][: 2 - (fact[1] == 3)]
        return own + [(t, r + 4, h) for h, r, t in own]

    kg = both_ways().split().with_inverses()
    assert_hides(subgraphs(kg), kg, hidden_with, inverses=False)


def test_a_state_from_before_mirrors_were_hidden_names_its_argument():
    state = subgraphs(kg := both_ways(), hide="triple").state_dict()
    with pytest.raises(ValueError, match="hide is 'triple' in the state"):
        subgraphs(kg).load_state_dict(state)


@pytest.mark.parametrize("route", ["itself", "ids", "openke", "table.tsv"])
def test_inverses_are_never_doubled(route, tmp_path):
    kg = both_ways().with_inverses()
    if route == "ids":
        kg = tkd.KnowledgeGraph(kg.train)
    elif route != "itself":
        kg.export(tmp_path / route, route.removeprefix("table."))
        kg = tkd.KnowledgeGraph.load(tmp_path / route)
    assert kg.edges()[1].tolist() == kg.train[:, 1].tolist()
    assert kg.edges_between(*kg.train[:, ::2].T).tolist() == list(range(len(kg.train)))
    assert kg.subgraph(range(60), [-1])["edge_ids"].max() == len(kg.train) - 1
    assert epoch(subgraphs(kg)) == epoch(subgraphs(kg, inverses=False))
    with pytest.raises(tkd.DataError, match="inverse relations already"):
        kg.with_inverses()


def test_relations_that_only_look_like_inverses_are_not_refused():
    table = [("a", "r", "b", 1), ("b", "r", "c", 1), ("b", "r_inverse", "a", 2)]
    kg = tkd.KnowledgeGraph.from_labelled([*table, ("c", "r_inverse", "b", 2)], time=3)
    assert len(kg.with_inverses().train) == len(kg.edges()[1]) == 8
    assert len(kg.split(0, 1).test) == 1


@pytest.mark.parametrize("name", ["rev_knows", "knows_inverse"])
def test_a_table_whose_second_half_is_inverses_is_split_without_a_leak(name):
    table = [(f"e{n % 5}", "knows", f"e{n % 4 + 5}") for n in range(20)]
    kg = tkd.KnowledgeGraph.from_labelled(table + [(t, name, h) for h, _, t in table])
    if name == "knows_inverse":
        with pytest.raises(tkd.DataError, match=r"before with_inverses.*keep_pairs=True"):
            kg.split()
    kg = kg.split(keep_pairs=True if name == "knows_inverse" else None)
    assert (parted(kg), len(kg.test)) == (0, 4)
    if name == "rev_knows":  # The user's own relations do not make this a graph with inverses.
        assert labelled(kg.extend([("e0", "likes", "e1")]))[32:] == [("e0", "likes", "e1")]


def several_rows_for_a_fact():
    table = [(f"e{n % 20}", "r", f"e{n % 13 + 20}", n) for n in range(600)]
    return tkd.KnowledgeGraph.from_labelled(table, extra=[3], repeats="keep")


@pytest.mark.parametrize("keep_pairs", [None, False, True])
def test_all_rows_of_a_fact_stay_in_one_split(keep_pairs):
    kg = several_rows_for_a_fact().split(keep_pairs=keep_pairs)
    assert sum(len(set(facts_of(kg, split))) for split in SPLITS) == 260
    assert sorted(np.concatenate([kg.column(3, split) for split in SPLITS])) == list(range(600))
    assert len(kg.test) == pytest.approx(60, abs=2)


def test_a_fact_with_several_rows_is_hidden_whole_and_answered_once():
    kg = several_rows_for_a_fact()
    assert_hides(subgraphs(kg), kg, lambda fact: [fact])
    head, _, tail = kg.train[0].tolist()
    assert kg.edges_between([head], [tail], inverses=False).tolist() == [0, 260, 520]
    assert kg.answers(head, 0, "tail")[1].tolist() == sorted({*kg.train[::20, 2].tolist()})
    assert kg.contains(kg.train).all()
    assert not kg.contains(kg.train[:, ::-1]).any()
    both = kg.with_inverses()
    assert rows(both.train) == rows(kg.train) + [(t, 1, h) for h, _, t in rows(kg.train)]
    assert both.column(3).tolist() == list(range(600)) * 2


def test_lookups_among_far_apart_ids_equal_those_among_close_ones():
    close, step = both_ways().split(), np.array([1 << 20, 1, 1 << 20])
    far = tkd.KnowledgeGraph(*(getattr(close, split) * step for split in SPLITS), 1 << 26, 4)
    asked = np.random.default_rng(0).integers(0, [60, 4, 60], (3000, 3))
    assert far.contains(asked * step, SPLITS).tolist() == close.contains(asked, SPLITS).tolist()
    assert not far.contains(close.train * step + [1, 0, 0]).any()
    found = far.answers(asked[:, 0] << 20, asked[:, 1], "head")
    assert np.array_equal(found, close.answers(*asked.T[:2], "head") * [[1], [1 << 20]])
    between = far.edges_between(*(asked * step).T[::2])
    assert between.tolist() == close.edges_between(*asked.T[::2]).tolist()
    assert rows(far.subgraph([5 << 20], [-1, -1])["edge_ids"][None]) == rows(
        close.subgraph([5], [-1, -1])["edge_ids"][None]
    )
    alone = [tkd.KnowledgeGraph(kg.train, None, None, kg.num_entities) for kg in (far, close)]
    assert np.array_equal(alone[0].split().test, alone[1].split().test * step)


def large_ids_and_crowded_pairs(folder):
    import resource
    from pathlib import Path

    import pandas  # noqa: F401 (It is imported before the cap is set.)

    tkd.KnowledgeGraph([(0, 0, 1), (1, 0, 0)]).split(0, 0).to_pandas()
    used = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (used + (600 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    big = 1 << 28
    for triples in ([(0, 0, big), (big, 0, 0)], [(0, big, 1), (1, big, 0)]):
        (_, relation, tail), sizes = triples[0], np.max(triples, 0)[:2] + 1
        kg = tkd.KnowledgeGraph(triples, None, None, *sizes.tolist())
        assert kg.to_pandas().to_numpy().astype(int).tolist() == kg.train.tolist()
        assert len(kg.split(0, 1).test) == 1
        assert kg.contains([triples[0], (1, 0, 1)]).tolist() == [True, False]
        assert kg.answers(0, relation, "tail").tolist() == [[0], [tail]]
        assert kg.edges_between([0], [tail]).tolist() == [0, 1, 2, 3]
        assert kg.subgraph([0], [-1])["entity_ids"].tolist() == [0, tail]
        assert len(kg.with_inverses().train) == 4
        assert kg.summary()["commonest_relations"][0]["relation"] == str(relation)
        if not relation:
            assert len(next(iter(tkd.SubgraphDataset(kg, 1, fanouts=[1])))["positives"]) == 1
            kg.save(f"{folder}/graph")
            assert tkd.KnowledgeGraph.load(f"{folder}/graph").contains(triples).all()

    count, labels = 100_000, {"entities": list("abcd"), "columns": (0, 1, 2)}
    table = [("a", "r", "b", n) for n in range(count)] + [("b", "r", "c", 0)]
    for kg in (
        tkd.KnowledgeGraph([(n % 2, n, 1 - n % 2) for n in range(count)] + [(1, 0, 2)]),
        tkd.KnowledgeGraph.from_labelled(table, time=3, **labels),
        tkd.KnowledgeGraph.from_labelled(table, extra=[3], repeats="keep", **labels),
    ):
        assert len(kg.edges_between([0, 1] * 50_000, [1, 0] * 50_000)) == 2 * count
        options = {"fanouts": [-1], "shuffle": False, "filtered": False, "history": "all"}
        batch = next(iter(tkd.SubgraphDataset(kg, 4096, hide="pair", **options)))
        assert set(batch["edge_ids"].tolist()) <= {count, 2 * count + 1}
        batch = next(iter(tkd.SubgraphDataset(kg, 4096, **options)))
        assert batch["edge_ids"].min() >= 4096


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")
def test_large_ids_and_crowded_pairs_fit_a_cap_on_memory_and_time(tmp_path):
    assert run_python("-m", __name__, tmp_path) == "held\n"


if __name__ == "__main__":
    large_ids_and_crowded_pairs(sys.argv[1])
    print("held")
