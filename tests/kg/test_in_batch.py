"""In-batch and hard negatives, against sets of facts and against one process."""

import sys

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.nn.functional import all_gather

import torchkg_data as tkd
from tests.helpers import TORCHRUN, assert_follows, epoch, run_python

ROWS = np.random.default_rng(0).integers(0, [12, 2, 12, 3, 2], (150, 5)).tolist()


def graph(dated=False):
    rows = [(f"e{h}", r, f"e{t}", time, "ab"[h % 2], "ab"[t % 2]) for h, r, t, time, _ in ROWS]
    if dated:
        return tkd.KnowledgeGraph.from_labelled(rows, time=3, types=(4, 5)).split(30, 0)
    return tkd.KnowledgeGraph.from_labelled([row[:3] for row in rows]).split(30, 0)


def lists_for(size):
    lists = np.random.default_rng(1).integers(0, 12, (2, size, 12)).argsort(2)[..., :5]
    lists[:, ::3, 1:4], lists[:, ::7] = -1, -1
    return {"head": lists[0], "tail": torch.from_numpy(lists[1])}


@pytest.mark.parametrize("split", ["train", "valid"])
@pytest.mark.parametrize("in_batch", [False, True, "global"])
@pytest.mark.parametrize("kind", ["plain", "compact", "dated", "typed"])
def test_candidates_are_in_order_and_their_mask_is_exact(kind, in_batch, split):
    kg = graph(kind in ("dated", "typed"))
    lists, times = lists_for(len(getattr(kg, split))), kg.times is not None
    options = {"chunk_size": 4, "in_batch": in_batch, "hard_negatives": lists, "neg_hard": 3}
    options |= {"neg_ent": 2 * times, "compact": kind == "compact", "with_index": True}
    options |= {"pools": "type" if kind == "typed" else None, "split": split, "world_size": 3}
    true = {
        (*triple, kg.column("time", name)[row] if times else 0)
        for name in ("train", split)
        for row, triple in enumerate(getattr(kg, name).tolist())
    }
    ranks = [tkd.SharedSamplingDataset(kg, 8, rank=rank, **options) for rank in range(3)]
    for step in zip(*ranks, strict=True):
        side, column = ("head", 0) if step[0]["mode"] == "head_batch" else ("tail", 2)
        every = [getattr(kg, split)[batch["index"].numpy()] for batch in step]
        for batch, triples in zip(step, every, strict=True):
            ids = batch["negatives"]
            ids = (batch["entity_ids"][ids] if kind == "compact" else ids).tolist()
            size = min(4, len(triples))
            width = {False: 0, True: size, "global": sum(map(len, every))}[in_batch]
            assert len(ids[0]) == width + 3 * size + 2 * times
            for row, triple in enumerate(triples.tolist()):
                own, time = ids[row // 4], int(batch["times"][row]) if times else 0
                facts = [(*triple[:column], id, *triple[column + 1 :], time) for id in own]
                assert batch["is_true"][row].tolist() == [fact in true for fact in facts]
                if in_batch:
                    assert own[batch["labels"][row]] == triple[column]
                listed = set(lists[side][batch["index"][row]].tolist()) - {-1}
                if kind == "typed":
                    type_of = [label[0] for label in kg.entities]
                    listed = {id for id in listed if type_of[id] == type_of[triple[column]]}
                hard = own[width + 3 * (row % 4) :][: min(3, len(listed))]
                assert len(set(hard) & listed) == len(hard)
            if in_batch == "global":
                assert ids[-1][:width] == np.concatenate(every)[:, column].tolist()


def test_each_epoch_draws_anew_and_evenly_from_a_list():
    lists = {side: [[4, -1, 5, 6, 7]] for side in ("head", "tail")}
    kg = tkd.KnowledgeGraph([[0, 0, 1]], num_entities=8)
    dataset = tkd.SharedSamplingDataset(kg, 1, hard_negatives=lists, neg_hard=2, neg_ent=0)
    draws = [frozenset(next(iter(dataset))["negatives"][0].tolist()) for _ in range(300)]
    pairs = {frozenset((a, b)) for a in range(4, 8) for b in range(4, a)}
    assert_follows(draws, dict.fromkeys(pairs, 1 / 6))


def test_log_q_is_the_number_of_times_that_a_candidate_is_expected():
    kg = graph()
    dataset = tkd.SharedSamplingDataset(kg, 16, in_batch=True, neg_ent=5, with_log_q=True)
    batch = next(iter(dataset))
    expected = 16 * np.bincount(kg.train[:, 2], minlength=12) / len(kg.train) + 5 / 12
    np.testing.assert_allclose(batch["log_q"].exp(), expected[batch["negatives"]], 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neg_hard": 1}, "together"),
        ({"neg_hard": 1, "hard_negatives": {"tail": [[0]]}}, "'head' and 'tail'"),
        ({"neg_hard": 1, "hard_negatives": {"head": [[0]] * 2, "tail": [[0]]}}, r"\[1, C\]"),
        ({"neg_hard": 1, "hard_negatives": {"head": [[0]], "tail": [[2]]}}, "row 0.*range"),
        ({"in_batch": "all"}, "'global'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tkd.SharedSamplingDataset(tkd.KnowledgeGraph([[0, 0, 1]]), 1, **options)


def test_the_datamodule_gives_the_lists_to_train_alone():
    kg = graph()
    options = {"in_batch": True, "hard_negatives": lists_for(len(kg.train)), "neg_hard": 2}
    data = tkd.KGDataModule(kg, 8, "shared", validation="loss", **options)
    assert epoch(data.train_dataloader()) == epoch(tkd.SharedSamplingDataset(kg, 8, **options))
    assert next(iter(data.val_dataloader()))["negatives"].shape == (1, 9)


def losses_and_gradients(batch_size, gather):
    """Each process encodes only its own answers, and the candidates that follow the answers."""
    kg, found = graph(), []
    options = {"hard_negatives": lists_for(len(kg.train)), "neg_hard": 1, "drop_last": True}
    weights = torch.randn(14, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    for batch in tkd.SharedSamplingDataset(
        kg, batch_size, chunk_size=8, in_batch="global", **options
    ):
        given, kinds, answers = batch["positives"].T[
            [0, 1, 2] if "tail" in batch["mode"] else [2, 1, 0]
        ]
        queries = weights[given] * weights[12 + kinds]
        shared = queries @ gather(weights[answers]).T
        own = queries.view(-1, 8, 5) @ weights[batch["negatives"][:, 16:]].mT
        others = batch["is_true"].scatter(1, batch["labels"][:, None], False)
        scores = torch.cat([shared, own.flatten(0, 1)], 1).masked_fill(others, -torch.inf)
        loss = torch.nn.functional.cross_entropy(scores, batch["labels"])
        found.append(
            torch.cat([loss.detach()[None], torch.autograd.grad(loss, weights)[0].ravel()])
        )
    return torch.stack(found)


def test_two_ranks_get_the_loss_and_the_gradients_of_one_process(tmp_path):
    run_python(*TORCHRUN, "-m", __name__, tmp_path / "mean.pt")
    expected = losses_and_gradients(16, lambda vectors: vectors)
    torch.testing.assert_close(torch.load(tmp_path / "mean.pt"), expected)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    dist.all_reduce(total := losses_and_gradients(8, lambda own: torch.cat(all_gather(own))))
    if dist.get_rank() == 0:
        torch.save(total / 2, sys.argv[1])
    dist.destroy_process_group()


def test_with_pools_a_hard_negative_has_the_answers_type():
    rows = [(f"d{at}", "treats", f"i{at % 5}", "drug", "illness") for at in range(12)]
    kg = tkd.KnowledgeGraph.from_labelled(rows, columns=(0, 1, 2), types=(3, 4))
    lists = dict.fromkeys(("head", "tail"), np.tile(np.arange(kg.num_entities), (12, 1)))
    dataset = tkd.SharedSamplingDataset(kg, 4, pools="type", hard_negatives=lists, neg_hard=5)
    for batch in dataset:
        kinds = {kg.entities.label(id).split("::")[0] for id in batch["negatives"][0].tolist()}
        assert kinds == {"drug" if batch["mode"] == "head_batch" else "illness"}
