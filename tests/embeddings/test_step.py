"""The fused step and its twin in torch, against the formulas of the manual on whole tables."""

import itertools

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.embeddings.graphs import noise
from torchkg_data.embeddings import _step, table
from torchkg_data.embeddings.steps import NativeStep, TorchStep
from torchkg_data.embeddings.tables import Tables, products

MODELS = ("complex", "distmult", "translation")


def scores_and_penalty(model, given, relation, answers):
    """Return the score of each row of `answers`, and the regulariser of the first."""
    if model == "translation":
        scale, move = relation.chunk(2)
        squared = (scale * given + move - answers).square().sum(1)
        return -squared / 2, squared[0]
    if model == "complex":
        given, relation, answers = (
            torch.complex(*x.chunk(2, -1)) for x in (given, relation, answers)
        )
    cubes = sum(x.abs().pow(3).sum() for x in (given, relation, answers[0]))
    return (given * relation * answers.conj()).real.sum(1), cubes


def random_tables(model, kg, dimensions):
    random = torch.Generator().manual_seed(dimensions)
    width = dimensions * (2 if model == "translation" else 1)
    shapes = (kg.num_entities, dimensions), (2 * kg.num_relations, width), (kg.num_entities,)
    return Tables(model, *(0.5 * torch.randn(shape, generator=random) for shape in shapes))


def check_steps(kind, model, dimensions, batch_size, chunk_size, negatives):
    kg = noise(2 * batch_size + 9)
    ours = random_tables(model, kg, dimensions)
    entities, relations = (own.double().requires_grad_() for own in ours[1:3])
    optimiser = torch.optim.Adagrad([entities, relations], lr=0.05)
    step = kind(ours, 0.03, 2)
    sampling = {"chunk_size": chunk_size, "neg_ent": negatives, "degree_power": 0.5}
    for batch in tkd.SharedSamplingDataset(kg, batch_size, **sampling, with_log_q=True):
        weights = np.arange(len(batch["positives"]), dtype=np.float32) % 3
        softmax = penalties = 0
        for row, (given, relation, answer) in enumerate(batch["positives"].tolist()):
            if batch["mode"] == "head_batch":
                given, relation, answer = answer, relation + kg.num_relations, given
            own, kept = list(dict.fromkeys([answer, given])), ~batch["is_true"][row]
            ids = own + batch["negatives"][row // chunk_size][kept].tolist()
            log_q = torch.cat([torch.zeros(len(own)), batch["log_q"][row // chunk_size][kept]])
            query = entities[given], relations[relation]
            scores, penalty = scores_and_penalty(model, *query, entities[ids])
            softmax -= weights[row] * (scores + ours.prior[ids] - log_q).log_softmax(0)[0]
            penalties += weights[row] * 0.03 * penalty
        optimiser.zero_grad()
        (softmax + penalties).backward()
        optimiser.step()
        assert step(batch, weights, 0.05) == pytest.approx(softmax.item(), rel=1e-4)
    torch.testing.assert_close(ours.entities, entities.float(), atol=2e-4, rtol=0)
    torch.testing.assert_close(ours.relations, relations.float(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "sizes", [(2, 6, 1, 1), (32, 34, 17, 64), (166, 26, 13, 55), (20, 9, 9, 270)]
)
def test_the_fused_step_is_adagrad_on_the_formulas(cpu_path, model, sizes):
    check_steps(NativeStep, model, *sizes)


@pytest.mark.parametrize("model", MODELS)
def test_the_step_for_other_devices_is_too(model, monkeypatch):
    monkeypatch.setattr(table, "is_native", lambda *_: False)
    check_steps(TorchStep, model, 10, 12, 4, 7)


@pytest.mark.parametrize("model", MODELS)
def test_the_number_of_threads_changes_no_bit(cpu_path, model):
    kg = noise(3000, 900, 7)
    dataset = tkd.SharedSamplingDataset(kg, 512, chunk_size=32, neg_ent=64, with_log_q=True)
    batches, results = list(dataset), []
    for threads in (1, 2, 7):
        tables = random_tables(model, kg, 48)
        step = NativeStep(tables, 0.03, threads)
        losses = [step(batch, None, 0.1) for batch in batches]
        scores = products(tables.entities[:333], tables.entities, tables.prior, threads)
        results.append([losses, *(own.numpy().tobytes() for own in (*tables[1:], scores))])
    assert results[0] == results[1] == results[2]


def test_native_scores_are_a_matrix_product(cpu_path):
    for rows, entities, width in itertools.product((1, 7, 50), (1, 47, 300), (1, 18, 128)):
        queries, vectors = torch.randn(rows, width), torch.randn(entities, width)
        biases = torch.randn(entities)
        expected = (queries.double() @ vectors.double().T + biases).float()
        torch.testing.assert_close(
            products(queries, vectors, biases, 2), expected, atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("key", ["positives", "negatives"])
@pytest.mark.parametrize("id", [-1, 25, 2**32])
def test_an_id_outside_the_tables_is_refused_before_any_update(key, id):
    tables = random_tables("complex", kg := noise(), 8)
    batch = next(iter(tkd.SharedSamplingDataset(kg, 4, chunk_size=2, neg_ent=3, with_log_q=True)))
    before = tables.entities.clone()
    for column in range(3):
        wrong = batch | {key: batch[key].index_fill(1, torch.tensor(column), id)}
        with pytest.raises(IndexError, match=f"the id {id} is not among"):
            NativeStep(tables, 0.0, 1)(wrong, None, 0.1)
    assert torch.equal(tables.entities, before)


def test_arrays_whose_shapes_do_not_fit_are_refused():
    ones = np.ones((4, 6), np.float32)
    with pytest.raises(ValueError, match="do not fit the model"):
        _step.FusedStep("translation", (ones, ones), (ones, ones), ones[0, :4], 0, 1)
    with pytest.raises(ValueError, match="do not fit"):
        _step.adagrad(ones, ones[:3], ((np.zeros(4, np.int64), ones),), 0.1, 1)
    with pytest.raises(ValueError, match="do not fit"):
        _step.score_all(ones, ones, ones[0, :4], ones, 1)
