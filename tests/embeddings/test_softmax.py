"""`with_log_q` and `sampled_softmax`."""

from collections import Counter

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.embeddings.graphs import clinic, noise
from tests.helpers import assert_follows


def batches(kg, batch_size=12, chunk_size=4, neg_ent=19, **options):
    options = {"compact": True, "with_log_q": True, "degree_power": 0.5, **options}
    return tkd.SharedSamplingDataset(
        kg, batch_size, chunk_size=chunk_size, neg_ent=neg_ent, **options
    )


def by_the_formula(queries, rows, batch, chunk_size):
    losses = []
    for row, triple in enumerate(batch["positives"]):
        answer, chunk = triple[0 if batch["mode"] == "head_batch" else 2], row // chunk_size
        rivals = rows[batch["negatives"][chunk]] @ queries[row] - batch["log_q"][chunk]
        own = rows[answer] @ queries[row]
        losses.append(torch.cat([own[None], rivals[~batch["is_true"][row]]]).logsumexp(0) - own)
    return torch.stack(losses)


def inputs(batch, dimensions, entities=None, dtype=torch.float32):
    random = torch.Generator().manual_seed(0)
    sizes = len(batch["positives"]), entities or len(batch["entity_ids"])
    return [
        torch.randn(n, dimensions, generator=random, dtype=dtype).requires_grad_() for n in sizes
    ]


def assert_same_with_gradients(loss, expected, tensors):
    torch.testing.assert_close(loss, expected)
    gradients = (torch.autograd.grad(3 * own, tensors) for own in (loss, expected))
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"degree_power": 0.75}, {"degree_power": -1.0}])
@pytest.mark.parametrize("pools", [None, "type"])
@pytest.mark.parametrize("split", ["train", "valid"])
def test_log_q_is_the_log_of_how_often_a_candidate_comes(options, pools, split):
    kg = clinic().split(0.2, 0)
    dataset = batches(kg, 8, 8, 3000, **{"degree_power": 0.0, **options}, pools=pools, split=split)
    for batch, _ in zip(dataset, range(2), strict=False):
        ids = batch["entity_ids"][batch["negatives"][0]].tolist()
        expected = dict(zip(ids, batch["log_q"][0].double().exp().tolist(), strict=True))
        total = sum(expected.values())
        assert total == pytest.approx(3000, rel=5e-3)
        common = {id: count for id, count in expected.items() if count > 6}
        share = sum(common.values())
        assert_follows(
            [id for id in ids if id in common], {i: n / share for i, n in common.items()}
        )


def test_log_q_follows_the_degrees_and_changes_no_other_key():
    kg = noise()
    weights = Counter(kg.train[:, ::2].ravel().tolist())
    weights = np.sqrt([weights[id] for id in range(kg.num_entities)])
    plain = batches(kg, compact=False, with_log_q=False)
    for batch, without in zip(batches(kg, compact=False), plain, strict=True):
        expected = np.log(19 * weights / weights.sum())[batch["negatives"]]
        torch.testing.assert_close(batch.pop("log_q"), torch.tensor(expected).float())
        assert (batch.pop("chunk_size").item(), batch.pop("mode")) == (4, without.pop("mode"))
        torch.testing.assert_close(batch, without)


@pytest.mark.parametrize("dimensions", [1, 16, 75])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_loss_and_its_gradients_are_those_of_autograd(cpu_path, dimensions, dtype):
    # The last batch has 9 rows in chunks of 4, which its shapes cannot tell from chunks of 3.
    found = list(batches(tkd.KnowledgeGraph(noise(40, 7, 2).train[:21])))
    assert [len(batch["positives"]) for batch in found] == [12, 9]
    for batch in found:
        assert batch["is_true"].sum() > len(batch["positives"])
        tensors = inputs(batch, dimensions, dtype=dtype)
        expected = by_the_formula(*tensors, batch, 4).mean()
        assert_same_with_gradients(tkd.sampled_softmax(*tensors, batch), expected, tensors)
        with torch.no_grad():
            torch.testing.assert_close(tkd.sampled_softmax(*tensors, batch), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_weights_give_a_weighted_mean_and_default_to_the_batchs(dtype):
    batch = next(iter(batches(noise(), compact=False, subsampling=True)))
    tensors, given = inputs(batch, 5, 25, dtype), torch.arange(12) % 3
    for weights, used in ((None, batch["weights"]), (given, given)):
        expected = (by_the_formula(*tensors, batch, 4) * used).sum() / used.sum()
        assert_same_with_gradients(tkd.sampled_softmax(*tensors, batch, weights), expected, tensors)
    assert tkd.sampled_softmax(*tensors, batch, 0 * given) == 0


def test_many_candidates_estimate_the_filtered_softmax_over_all_entities():
    kg = noise()
    batch = next(iter(batches(kg, 8, 8, 200_000, compact=False, degree_power=1.0)))
    queries, rows = inputs(batch, 2, 25)
    heads, relations, tails = batch["positives"].T
    scores = (queries @ rows.T).detach()
    known = kg.answers(heads, relations, "tail")
    scores[tuple(known[:, known[1] != tails[known[0]]])] = -torch.inf
    expected = torch.nn.functional.cross_entropy(scores, tails).item()
    assert tkd.sampled_softmax(queries, rows, batch).item() == pytest.approx(expected, abs=0.01)


def test_large_scores_and_rows_without_rivals_stay_finite_and_nan_does_not(cpu_path):
    batch = next(iter(batches(noise())))
    batch["is_true"][0] = True
    queries, rows = tensors = inputs(batch, 8)
    expected = by_the_formula(300 * queries, rows, batch, 4).mean()
    loss = tkd.sampled_softmax(300 * queries, rows, batch)
    torch.testing.assert_close(loss, expected)
    assert all(own.isfinite().all() for own in torch.autograd.grad(loss, tensors))
    for bad in (torch.nan, torch.inf):
        spoilt = queries.index_fill(0, torch.tensor(5), bad)
        assert not tkd.sampled_softmax(spoilt, rows, batch).isfinite()


def test_it_runs_on_another_device_and_under_autocast():
    batch = next(iter(batches(noise())))
    queries, rows = inputs(batch, 8)
    tkd.sampled_softmax(
        *(meta := [own.detach().to("meta").requires_grad_() for own in (queries, rows)]), batch
    ).backward()
    assert [own.grad.shape for own in meta] == [queries.shape, rows.shape]
    with torch.autocast("cpu", torch.bfloat16):
        rough = tkd.sampled_softmax(queries @ torch.eye(8), rows, batch)
    assert rough.item() == pytest.approx(tkd.sampled_softmax(queries, rows, batch).item(), rel=0.02)


def test_mistakes_are_named():
    batch = next(iter(batches(noise())))
    queries, rows = inputs(batch, 8)
    with pytest.raises(ValueError, match="with_log_q=True"):
        tkd.sampled_softmax(queries, rows, next(iter(batches(noise(), with_log_q=False))))
    with pytest.raises(ValueError, match=r"queries must be \[12, D\]"):
        tkd.sampled_softmax(queries[1:], rows, batch)
    with pytest.raises(ValueError, match="the batch is compact"):
        tkd.sampled_softmax(queries, torch.cat([rows, rows]), batch)
    with pytest.raises(ValueError, match=r"weights must be \[12\]"):
        tkd.sampled_softmax(queries, rows, batch, torch.ones(3))
    with pytest.raises(ValueError, match="at least 0"):
        tkd.sampled_softmax(queries, rows, batch, -torch.ones(12))
    with pytest.raises(ValueError, match="no candidates"):
        tkd.sampled_softmax(queries, rows, next(iter(batches(noise(), neg_ent=0))))
