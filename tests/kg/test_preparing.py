import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import torchkg_data as tkd
from tests.kg.reference import hard_graphs, labelled, rows


def used(triples):
    return set(triples[:, ::2].ravel().tolist()), set(triples[:, 1].tolist())


@pytest.mark.slow
@given(hard_graphs(), st.integers(0, 40), st.integers(0, 3))
def test_a_split_keeps_every_id_in_train_or_says_what_it_can_give(kg, wanted, seed):
    try:
        parts = kg.split(0, wanted, keep_pairs=False, seed=seed)
    except ValueError as error:
        wanted = int(re.search(r"can give (\d+)", str(error))[1])
        parts = kg.split(0, wanted, keep_pairs=False, seed=seed)
    assert len(parts.test) == wanted
    assert used(parts.train) == used(kg.train)
    assert sorted(rows(parts.train) + rows(parts.test)) == sorted(rows(kg.train))


def test_splitting_a_real_sparse_graph(wn18rr):
    kg = tkd.KnowledgeGraph(wn18rr.train)
    first, same, other = (kg.split(0.05, 0.1, seed=seed) for seed in (1, 1, 2))
    assert (len(first.valid), len(first.test), first.num_unseen_entities) == (4342, 8684, 0)
    assert first.test.tolist() == same.test.tolist() != other.test.tolist()
    assert used(kg.split(0.3, 0.35, keep_pairs=False).train) == used(kg.train)
    with pytest.raises(ValueError, match=r"a share of 0\.[67]"):
        kg.split(0.45, 0.45, keep_pairs=False)
    with pytest.raises(ValueError, match="has valid triples already"):
        wn18rr.split()


def test_inverses_are_added_for_train_alone():
    kg = tkd.KnowledgeGraph.from_labelled(
        [("a", "r", "b"), ("b", "r_inverse", "c")], test=[("a", "r", "c")]
    )
    both = kg.with_inverses()
    assert labelled(both)[2:] == [("b", "r_inverse_", "a"), ("c", "r_inverse_inverse_", "b")]
    assert (both.test.tolist(), both.train[2:, 1].tolist()) == (kg.test.tolist(), [2, 3])
    with pytest.raises(ValueError, match="leak"):
        both.split(1, 0)


def test_inverses_are_still_known_after_an_export(tmp_path):
    tkd.KnowledgeGraph.from_labelled([("a", "r", "b")]).with_inverses().export(tmp_path, "tsv")
    with pytest.raises(ValueError, match="leak"):
        tkd.KnowledgeGraph.load(tmp_path).split(0, 0)


def test_the_summary_of_a_real_graph_equals_plain_counting(wn18rr):
    train, test, summary = rows(wn18rr.train), rows(wn18rr.test), wn18rr.summary()
    known, degrees = set(train), Counter(id for h, _, t in train for id in (h, t))
    assert summary["test_reversed_in_train"] == sum((t, r, h) in known for h, r, t in test) > 1000
    assert summary["test_in_train"] == len(known.intersection(test))
    assert summary["largest_degree"] == max(degrees.values())
    assert summary["unseen_entities"] == 40_943 - len(degrees)
    kinds = Counter()
    for relation in range(11):
        heads, _, tails = zip(*(t for t in train if t[1] == relation), strict=True)
        kinds["-".join("1N"[len(heads) / len(set(other)) >= 1.5] for other in (tails, heads))] += 1
    assert Counter({row["kind"]: row["relations"] for row in summary["relation_kinds"]}) == kinds


def test_labels_stay_text_in_the_display_and_the_plots():
    label = r"<b>$\bad$"
    kg = tkd.KnowledgeGraph.from_labelled([("a", label, "b"), ("a", label, "c"), ("b", "r", "c")])
    assert label in list(ElementTree.fromstring(kg._repr_html_()).itertext())
    assert label in repr(kg.summary())
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert np.array_equal(kg.plot_degrees(left).lines[0].get_xydata(), [[2, 3]])
    assert [bar.get_width() for bar in kg.plot_relations(right).patches] == [1, 2]
    figure.draw_without_rendering()


def test_inverses_are_noticed_in_a_folder_of_ids(tmp_path):
    tkd.KnowledgeGraph([(h, 0, t) for h in range(5) for t in range(h)]).with_inverses().export(
        tmp_path, "openke"
    )
    kg = tkd.KnowledgeGraph.load(tmp_path)
    with pytest.raises(tkd.DataError, match="half of train is the inverses"):
        kg.with_inverses()
    test = rows(kg.split(0, 4).test)
    assert sorted(test) == sorted((t, 1 - r, h) for h, r, t in test) != []
    assert kg.edges()[1].tolist() == kg.train[:, 1].tolist()


def test_filtering_by_a_split_covers_its_inverses():
    kg = tkd.KnowledgeGraph([(0, 0, 1)], valid=[(2, 0, 1)], num_entities=4).with_inverses()
    options = {"neg_ent": 99, "layout": "grouped", "shuffle": False, "filter_by": {"valid"}}
    [batch] = tkd.CrossSamplingDataset(kg, 2, **options)
    assert batch["positives"][1].tolist() == [1, 1, 0]
    assert (batch["mode"], set(batch["negatives"][1].tolist())) == ("tail_batch", {1, 3})
