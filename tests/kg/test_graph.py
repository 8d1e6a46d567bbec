import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchkg_data as tkd
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.index.overlap import are_among

TRIPLES = [[4, 1, 0], [0, 0, 2], [3, 1, 3]]


@pytest.mark.parametrize(
    "given",
    [
        TRIPLES,
        *(np.array(TRIPLES, dtype) for dtype in ("i1", "u1", "i2", "u4", "u8", ">i4", object)),
        np.asfortranarray(TRIPLES),
        np.array(TRIPLES[::-1]).repeat(2, 1)[::-1, ::2],
        torch.tensor(TRIPLES, dtype=torch.int16).T.contiguous().T,
    ],
)
def test_any_integer_type_and_stride_serves(given):
    kg = tkd.KnowledgeGraph(given)
    assert kg.train.tolist() == TRIPLES
    assert kg.train.dtype == np.int32
    assert (kg.num_entities, kg.num_relations, kg.valid.shape) == (5, 2, (0, 3))


def test_the_triples_are_a_read_only_copy():
    given = np.array(TRIPLES, np.int32)
    kg = tkd.KnowledgeGraph(given)
    given[:] = 0
    for graph in (kg, pickle.loads(pickle.dumps(kg))):
        assert graph.train.tolist() == TRIPLES
        with pytest.raises(ValueError, match="read-only"):
            graph.train[0, 0] = 1


def test_only_training_repeats_are_dropped():
    kg = tkd.KnowledgeGraph(TRIPLES * 3, TRIPLES * 2, [[9, 5, 9]] * 2)
    assert (kg.train.tolist(), kg.num_duplicates) == (TRIPLES, 6)
    assert (len(kg.valid), len(kg.test), kg.num_entities, kg.num_relations) == (6, 2, 10, 6)


def test_ids_past_32_bits_are_kept_but_cannot_be_sampled():
    kg = tkd.KnowledgeGraph([[2**40, 0, 1]] * 2, num_entities=2**40 + 1)
    assert kg.train.tolist() == [[2**40, 0, 1]]
    with pytest.raises(ValueError, match="without gaps"):
        tkd.NormalSamplingDataset(kg, 1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([[]], tkd.DataError, "no training triples"),
        ([[[0, 0, 1], [0, -1, 1]]], tkd.DataError, "train, row 1: the relation id -1 is negative"),
        ([TRIPLES, None, [[0, 0, 5]], 5], tkd.DataError, "test, row 0: the tail id 5 is out of"),
        ([np.array([[2**64 - 1, 0, 0]], "u8")], tkd.DataError, "out of range"),
        ([[[2**70, 0, 0]]], tkd.DataError, "overflows"),
        ([[[0.0, 0, 1]]], TypeError, "integer ids"),
        ([[[0, 1]]], ValueError, r"\[N, 3\]"),
        ([[[0, 0, 1], [0, 1]]], ValueError, "rows differ"),
    ],
)
def test_bad_triples_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        tkd.KnowledgeGraph(*arguments)


def test_without_labels_an_id_is_its_own_label():
    entities = tkd.KnowledgeGraph(TRIPLES).entities
    assert (entities.label(3), entities.id("3"), list(entities)) == ("3", 3, list("01234"))
    assert "03" not in entities
    with pytest.raises(IndexError, match="no id -1"):
        entities.label(-1)
    with pytest.raises(KeyError, match="no label '5'"):
        entities.id("5")


FACTS = st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1, max_size=90)


@pytest.mark.parametrize("largest", [3, 2**40])
@pytest.mark.parametrize("width", [3, 4], ids=["triples", "with times"])
@given(first=FACTS, second=FACTS)
def test_the_facts_that_two_lists_share_are_those_of_their_sets(first, second, width, largest):
    def facts(rows):
        rows = np.where(np.array(rows) == 3, largest, rows)
        triples = rows[:, :3].astype(np.int32 if largest == 3 else np.int64)
        return Facts(triples, rows[:, 3].copy() if width == 4 else None)

    others = {row[:width] for row in second}
    expected = [row[:width] in others for row in first]
    assert are_among(facts(first), facts(second)).tolist() == expected


def test_a_leak_is_counted_among_many_triples():
    triples = np.unique(np.random.default_rng(0).integers(0, 300, (200_000, 3)), axis=0)
    with pytest.warns(tkd.DataWarning, match=r"held out \(1,234 in all\)"):
        tkd.KnowledgeGraph(triples[5000:], triples[:3000], triples[3000:6234])
