"""Neighbourhoods, against a slow walk over `kg.edges()`."""

import itertools
import math
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from tests.helpers import assert_follows, epoch, plain
from tests.kg.reference import facts_of, mixed_graph

GRAPHS = st.builds(
    mixed_graph, st.integers(0, 999), st.sampled_from([30, 200]), st.sampled_from([0, 4])
)
FANOUTS = st.lists(st.sampled_from([-1, 0, 1, 3, 70]), max_size=3)


def assert_is_a_neighbourhood(found, kg, seeds, fanouts, inverses=True, hidden=()):
    """Walk the hops, and check that each node has just as many of its legal edges as it should."""
    (sources, targets), types = (tensor.numpy() for tensor in kg.edges(inverses))
    ids, drawn = found["entity_ids"].numpy(), found["edge_ids"].tolist()
    assert len(set(drawn)) == len(drawn)
    assert ids[found["edge_index"].numpy()].tolist() == [
        sources[drawn].tolist(),
        targets[drawn].tolist(),
    ]
    assert found["edge_type"].tolist() == types[drawn].tolist()
    assert not set(drawn) & set(hidden)
    legal, into = Counter(np.delete(targets, list(hidden)).tolist()), defaultdict(list)
    for edge in drawn:
        into[targets[edge]].append(sources[edge])
    frontier = list(dict.fromkeys(seeds))
    assert ids[: len(frontier)].tolist() == frontier
    reached = set(frontier)
    for fanout in fanouts:
        new = set()
        for node in frontier:
            own = into.pop(node, [])
            assert len(own) == (legal[node] if fanout < 0 else min(fanout, legal[node]))
            new.update(own)
        frontier, reached = new - reached, reached | new
    assert not into
    assert sorted(ids.tolist()) == sorted(reached)


@given(GRAPHS, st.lists(st.integers(0, 29), max_size=9), FANOUTS, st.booleans())
def test_a_subgraph_has_each_nodes_fanout(kg, seeds, fanouts, inverses):
    found = kg.subgraph(seeds, fanouts, seed=len(seeds), inverses=inverses)
    assert_is_a_neighbourhood(found, kg, seeds, fanouts, inverses)


def edges_to_hide(kg, positives, hide, inverses):
    if hide == "pair":
        pairs = {frozenset(fact[:3:2]) for fact in positives}
        rows = [
            at for at, fact in enumerate(facts_of(kg, "train")) if frozenset(fact[:3:2]) in pairs
        ]
    else:
        rows = [at for at, fact in enumerate(facts_of(kg, "train")) if hide and fact in positives]
    return rows + [at + len(kg.train) for at in rows] * inverses


@given(
    GRAPHS,
    FANOUTS,
    st.sampled_from(["triple", "pair", None]),
    st.booleans(),
    st.sampled_from(["train", "valid"]),
)
def test_a_batch_hides_its_edges_before_the_draw(kg, fanouts, hide, inverses, split):
    options = {"neg_ent": 2, "split": split, "with_index": True, "filtered": False}
    own = {"fanouts": fanouts, "hide": hide, "inverses": inverses, "history": "all"}
    dataset = tkd.SubgraphDataset(kg, 16, **own, **options)
    cross = tkd.CrossSamplingDataset(kg, 16, layout="grouped", compact=True, **options)
    for batch, twin in itertools.islice(zip(dataset, cross, strict=True), 2):
        seeds = twin.pop("entity_ids").tolist()
        assert plain({key: batch[key] for key in twin}) == plain(twin)
        positives = {facts_of(kg, split)[at] for at in batch["index"].tolist()}
        hidden = edges_to_hide(kg, positives, hide, inverses)
        assert_is_a_neighbourhood(batch, kg, seeds, fanouts, inverses, hidden)


@pytest.mark.parametrize("hide", ["triple", "pair"])
def test_threads_and_a_mapped_file_change_no_real_batch(fb15k237, hide, tmp_path):
    def first(kg, threads):
        options = {"fanouts": (10, 5), "hide": hide, "with_index": True, "threads": threads}
        return next(iter(tkd.SubgraphDataset(kg, 1024, **options)))

    kg, batch = fb15k237, first(fb15k237, None)
    kg.save(tmp_path / "graph.tkg")
    assert plain(first(tkd.KnowledgeGraph.load(tmp_path / "graph.tkg"), 1)) == plain(batch)
    seeds = batch["entity_ids"][
        torch.cat([batch["positives"][:, ::2], batch["negatives"]], 1).unique()
    ]
    hidden = edges_to_hide(kg, set(map(tuple, kg.train[batch["index"]].tolist())), hide, True)
    assert_is_a_neighbourhood(batch, kg, seeds.tolist(), (10, 5), True, hidden)


def test_few_seeds_among_many_entities_are_numbered_right():
    triples = np.random.default_rng(0).integers(0, [50_000, 3, 50_000], (200_000, 3))
    kg, seeds = tkd.KnowledgeGraph(triples), list(range(0, 50_000, 997))
    for fanouts in ([3, 3], [-1, -1, -1]):
        assert_is_a_neighbourhood(kg.subgraph(seeds, fanouts), kg, seeds, fanouts)


def star(incoming, outgoing):
    spokes = [(n, 0, 0) for n in range(1, incoming + 1)] + [
        (0, 1, n) for n in range(1, outgoing + 1)
    ]
    return tkd.KnowledgeGraph(spokes)


def test_every_set_of_edges_is_equally_likely():
    kg = star(4, 2)
    draws = [frozenset(kg.subgraph([0], [3], seed)["edge_ids"].tolist()) for seed in range(2000)]
    sets = itertools.combinations([0, 1, 2, 3, 10, 11], 3)
    assert_follows(draws, dict.fromkeys(map(frozenset, sets), 1 / math.comb(6, 3)))


@pytest.mark.parametrize("fanout", [5, 90])
def test_a_hubs_edges_are_equally_likely_beside_the_hidden_ones(fanout):
    dataset, draws = tkd.SubgraphDataset(star(60, 40), 4, fanouts=[fanout], shuffle=False), []
    for number in range(600):
        dataset.set_epoch(number)
        batch = next(iter(dataset))
        draws += batch["edge_ids"][batch["edge_index"][1] == 0].tolist()
    legal = [*range(4, 60), *range(160, 200)]
    assert_follows(draws, dict.fromkeys(legal, 1 / len(legal)))


def test_a_graph_with_inverse_relations_leaks_no_positive():
    kg = mixed_graph(0, 30).with_inverses()
    half = len(kg.train) // 2
    for batch in tkd.SubgraphDataset(kg, 8, fanouts=[-1], inverses=False, with_index=True):
        hidden = torch.cat([batch["index"], (batch["index"] + half) % (2 * half)]).unique()
        seeds = batch["entity_ids"][
            torch.cat([batch["positives"][:, ::2], batch["negatives"]], 1).unique()
        ]
        assert_is_a_neighbourhood(batch, kg, seeds.tolist(), [-1], False, hidden.tolist())
    with pytest.raises(tkd.DataError, match=r"would come twice\. Pass inverses=False"):
        tkd.SubgraphDataset(kg, 8, fanouts=[1], inverses=True)


def test_python_threads_may_share_a_dataset():
    dataset = tkd.SubgraphDataset(mixed_graph(0, 200), 8, fanouts=[5, 5])
    copies = [dataset.map(lambda batch, rng: batch) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(epoch, copies)) == [epoch(dataset)] * 4


@pytest.mark.slow
def test_damaged_lists_give_an_answer_or_a_data_error(tmp_path):
    def use(kg):
        for history in ("all", "past"):
            options = {"hide": "pair", "filtered": False, "history": history}
            list(tkd.SubgraphDataset(kg, 400, fanouts=[3, -1], **options))
        kg.history(range(200), 0, "tail", 3), kg.history(range(200), None, "head", 2)
        kg.answers(range(200), 0, "tail", times=0), kg.contains(facts, ["train", "test"])
        kg.edges_between(range(200), 0)

    kg, chance, refused = mixed_graph(0, 200, 4), random.Random(0), 0
    facts = facts_of(kg, "train")
    use(kg)
    kg.save(path := tmp_path / "graph.tkg")
    whole = path.read_bytes()
    for number in range(200):
        words = np.frombuffer(whole, np.uint32).copy()
        for _ in range(9):
            words[chance.randrange(1024, len(words))] = chance.choice([0, 1, 199, 200, 2**32 - 1])
        words.tofile(damaged := tmp_path / f"{number}.tkg")
        try:
            use(tkd.KnowledgeGraph.load(damaged, verify=False))
        except tkd.DataError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.slow
def test_the_tensors_go_straight_into_pygs_rgcnconv():
    from torch_geometric.nn import RGCNConv

    kg = mixed_graph(0, 200)
    x = torch.randn(200, 4, dtype=torch.float64)
    layer = RGCNConv(4, 4, 2 * kg.num_relations).double()
    batch = next(iter(tkd.SubgraphDataset(kg, 8, fanouts=[-1, -1], with_index=True)))
    edge_index, edge_type = kg.edges()
    kept = ~torch.isin(torch.arange(len(edge_type)) % len(kg.train), batch["index"])
    whole, part = x, x[batch["entity_ids"]]
    for _ in range(2):
        whole = layer(whole, edge_index[:, kept], edge_type[kept])
        part = layer(part, batch["edge_index"], batch["edge_type"])
    for seeds in (batch["positives"][:, ::2], batch["negatives"]):
        torch.testing.assert_close(part[seeds], whole[batch["entity_ids"][seeds]])


@pytest.mark.parametrize(
    ("seeds", "fanouts", "error", "message"),
    [
        ([0, 5], [1], ValueError, r"seeds\[1\]: the id 5 is out of range"),
        ([-1], [1], ValueError, "the id -1 is out of range"),
        ([0], [1, -2], ValueError, "a fanout must be at least -1, not -2"),
        ([0], 10, TypeError, "a number for each hop"),
        ([0.5], [1], TypeError, "integer ids"),
    ],
)
def test_wrong_seeds_and_fanouts_are_refused(seeds, fanouts, error, message):
    with pytest.raises(error, match=message):
        star(4, 2).subgraph(seeds, fanouts)


def test_a_seed_without_edges_is_a_node():
    found = tkd.KnowledgeGraph([[0, 0, 1]], test=[[2, 0, 1]]).subgraph([2], [5, 5])
    assert (found["entity_ids"].tolist(), found["edge_index"].shape) == ([2], (2, 0))
