import pickle

import numpy as np
import pytest
import torch
from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory

import torchkg_data as tkd
from tests.helpers import assert_follows
from tests.kg.reference import distribution, labelled, random_graph, rows
from torchkg_data.compat.pykeen import NegativeSampler, from_triples_factory, to_triples_factory

KG = random_graph(150, 14, 3)
TRIPLES = torch.tensor(KG.train, dtype=torch.int64)


@pytest.mark.parametrize("bernoulli", [False, True])
def test_negatives_follow_the_reference_in_any_batch_shape(bernoulli):
    torch.manual_seed(0)
    sampler = NegativeSampler(mapped_triples=TRIPLES, num_negs_per_pos=5000, bernoulli=bernoulli)
    positives = TRIPLES[[9, 3, 9, 70]].view(2, 2, 3)
    negatives = sampler.corrupt_batch(positives)
    assert negatives.shape == (2, 2, 5000, 3)
    assert not torch.equal(negatives[0, 0], negatives[1, 0])
    for positive, own in zip(rows(positives.view(4, 3)), negatives.view(4, -1, 3), strict=True):
        assert_follows(rows(own), distribution(KG, positive, bernoulli=bernoulli))


@pytest.mark.parametrize("entities", [14, 2**31 - 1])
def test_torchs_seed_decides_and_unseen_positives_serve(entities):
    sampler = NegativeSampler(mapped_triples=TRIPLES, num_negs_per_pos=50, num_entities=entities)
    positives, drawn = torch.tensor(KG.test, dtype=torch.int64), []
    for seed, source in ((1, sampler), (1, pickle.loads(pickle.dumps(sampler))), (2, sampler)):
        torch.manual_seed(seed)
        drawn.append(source.corrupt_batch(positives))
    assert drawn[0].tolist() == drawn[1].tolist() != drawn[2].tolist()
    assert ((drawn[0] != positives[:, None]).sum(-1) == 1).all()
    assert not set(rows(drawn[0].view(-1, 3))) & set(rows(KG.train))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_pykeens_pipeline_trains_on_exactly_filtered_negatives():
    drawn, known = set(), set()

    class Watched(NegativeSampler):
        def corrupt_batch(self, positive_batch):
            negatives = super().corrupt_batch(positive_batch)
            drawn.update(rows(negatives.view(-1, 3)))
            known.update(rows(positive_batch))
            return negatives

    result = pipeline(
        dataset="nations",
        model="TransE",
        negative_sampler=Watched,
        negative_sampler_kwargs={"num_negs_per_pos": 4},
        epochs=20,
        random_seed=0,
        use_tqdm=False,
        device="cpu",
    )
    assert result.losses[-1] < result.losses[0]
    assert len(known) == result.training.num_triples
    assert drawn
    assert not drawn & known


@pytest.mark.parametrize("inverses", [False, True])
def test_a_graph_goes_to_pykeen_and_back_with_its_ids_and_labels(inverses):
    labels = {"entities": [f"e{99 - n}" for n in range(15)], "relations": ["c", "a", "b"]}
    kg = tkd.KnowledgeGraph(KG.train, KG.valid, KG.test, **labels)
    splits = ("train", "valid", "test")
    factories = [to_triples_factory(kg, s, create_inverse_triples=inverses) for s in splits]
    again = from_triples_factory(*factories)
    assert (again.entities, again.relations) == (kg.entities, kg.relations)
    for split, factory in zip(splits, factories, strict=True):
        assert rows(factory.triples) == labelled(kg, split) == labelled(again, split)


def test_pykeens_own_factories_keep_their_ids_and_must_agree():
    train, other = (
        TriplesFactory.from_labeled_triples(np.array([row]))
        for row in (["b", "r", "a"], ["b", "r", "c"])
    )
    assert from_triples_factory(train).train.tolist() == train.mapped_triples.tolist()
    assert from_triples_factory(train.to_core_triples_factory()).num_entities == 2
    with pytest.raises(ValueError, match="test has other ids than train"):
        from_triples_factory(train, test=other)


@pytest.mark.parametrize(
    ("options", "part"),
    [({"time": 3}, "time"), ({"extra": [3]}, "3"), ({"truth": 3}, "negatives")],
)
def test_what_a_factory_cannot_hold_is_dropped_only_on_request(options, part):
    kg = tkd.KnowledgeGraph.from_labelled([("a", "r", "b", 1), ("b", "r", "c", 0)], **options)
    with pytest.raises(tkd.DataError, match=rf"has no place for .*pass drop=\['{part}'\]"):
        to_triples_factory(kg)
    assert rows(to_triples_factory(kg, drop=[part]).triples) == labelled(kg)


def test_without_times_a_held_out_triple_is_in_no_earlier_factory():
    train, test = [("a", "r", "b", 1), ("a", "r", "b", 2)], [("a", "r", "b", 3), ("b", "r", "a", 3)]
    kg = tkd.KnowledgeGraph.from_labelled(train, test=test, time=3)
    factories = [to_triples_factory(kg, split, drop=["time"]) for split in ("train", "test")]
    assert [rows(own.triples) for own in factories] == [[("a", "r", "b")], [("b", "r", "a")]]
