"""Mixtures: their shares, their sources' own epochs, and the datamodules that take them."""

import itertools

import numpy as np
import pytest

import torchkg_data as tkd
from tests.contract.cases import Squares, graph
from tests.helpers import epoch, tokenizer

SIZES = {"small": 6, "middle": 50, "large": 900, "other": 31}


def sources(**options):
    return {name: Squares(size, 2, **options) for name, size in SIZES.items()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [3, 25, 450, 16]),
        ({"temperature": 5}, np.array([3, 25, 450, 16]) ** 0.2),
        ({"weights": [0.3, 0.1, 0.6, 0]}, [3, 1, 6, 0]),
        ({"weights": {"other": 1, "large": 1, "middle": 1, "small": 2}}, [2, 1, 1, 1]),
    ],
)
def test_shares_hold_over_any_stretch_of_steps(options, weights, seed):
    mixture = tkd.mix(sources(), steps=150, seed=seed, **options)
    names = np.array([batch["source"] for _ in range(4) for batch in mixture])
    for name, share in zip(SIZES, np.divide(weights, sum(weights)), strict=True):
        assert np.ptp(np.cumsum([0, *(names == name) - share])) < 2


def test_each_source_goes_through_its_own_epochs_across_those_of_the_mixture():
    mixture = tkd.mix(sources(), weights=[1, 1, 3, 1], steps=70)
    batches = [batch for _ in range(14) for batch in epoch(mixture)]
    for name, source in sources().items():
        own = [batch for batch in batches if batch["source"] == name]
        alone = itertools.chain.from_iterable(map(epoch, itertools.repeat(source)))
        assert len(own) > len(source)
        assert own == [batch | {"source": name} for batch in itertools.islice(alone, len(own))]


def test_every_rank_takes_the_same_source():
    ranks = (tkd.mix(sources(rank=rank, world_size=3), temperature=2) for rank in range(3))
    assert len({tuple(batch["source"] for batch in own) for own in ranks}) == 1


def test_a_late_step_is_reached_at_once_and_follows_on_from_the_one_before():
    mixture = tkd.mix(sources(), temperature=3, steps=2**31)

    def from_step(step, count):
        mixture.load_state_dict({**mixture.state_dict(), "epoch": 7, "step": step})
        return epoch(itertools.islice(mixture, count))

    assert from_step(2 * 10**9, 40)[20:] == from_step(2 * 10**9 + 20, 20)


def test_graphs_records_and_mixtures_mix(tmp_path):
    with tkd.TFRecordWriter(path := tmp_path / "r.gz") as writer:
        for n in range(30):
            writer.write({"n": n})
    inner = {"kg": tkd.CrossSamplingDataset(graph(40), 8), "r": tkd.TFRecordDataset(path, None, 4)}
    mixture = tkd.mix({"in": tkd.mix(inner), "own": Squares(4, 2)})
    batches = epoch(mixture.loader(num_workers=2))
    for name, source in inner.items():
        own = [batch for batch in batches if batch["source"] == f"in/{name}"]
        assert own == [batch | {"source": f"in/{name}"} for batch in epoch(source)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tkd.mix(sources(), [1, 2]), "one number for each"),
        (lambda: tkd.mix(sources(), [1, 2, 3, -1]), "a weight must be"),
        (lambda: tkd.mix(sources(), [1] * 4, 2), "not both"),
        (lambda: tkd.mix({"a": [1]}), "'a' has a list"),
        (lambda: tkd.mix({"a": Squares(0, 2)}), "'a' has no rows"),
        (lambda: tkd.mix(sources() | {"a": Squares(9, 2, rank=0, world_size=2)}), "differ"),
        (lambda: list(tkd.mix({"a": Squares(2, 2).map(lambda *_: {"source": 1})})), "already"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def of_graphs():
    kg = graph(60).split(5, 0)
    return (
        tkd.KGDataModule,
        {n: tkd.NormalSamplingDataset(kg, 9, seed=len(n)) for n in ("a", "bb")},
        {},
    )


def of_treebanks():
    bank = tkd.Treebank([(["a", "cat"], [2, 0], ["det", "root"])] * 9)
    collate = tkd.DependencyCollator(tokenizer("bert-base-cased"), ["root", "x", "det"])
    own = {name: tkd.DependencyDataset(bank, collate, 2) for name in "ab"}
    return (
        tkd.TreebankDataModule,
        own,
        {"tokenizer": "bert-base-cased", "batch_size": 9, "valid": bank},
    )


def of_pairs():
    rows = [{"text": "a cat", "label": "no"}] * 9
    collate = tkd.PairCollator(tokenizer("bert-base-cased"), labels=["yes", "no"])
    own = {name: tkd.PairDataset(rows, collate, 2) for name in "ab"}
    return tkd.PairDataModule, own, {"tokenizer": "bert-base-cased", "batch_size": 9, "valid": rows}


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        of_graphs,
        of_treebanks,
        of_pairs,
        lambda: (tkd.TFRecordDataModule, sources(), {"schema": {}}),
    ],
)
def test_a_datamodule_resumes_a_mixture_and_gives_its_ids_to_the_other_splits(case):
    kind, own, options = case()
    first, second = (kind(tkd.mix(own), **options) for _ in range(2))
    batches = iter(first.train_dataloader())
    batch = next(batches)
    second.load_state_dict(first.state_dict())
    assert epoch(second.train_dataloader()) == epoch(batches) == epoch(tkd.mix(own))[1:]
    for key in batch.keys() & {"rels", "labels"}:
        assert next(iter(second.val_dataloader()))[key][0].tolist() == batch[key][0].tolist()


def test_treebanks_that_give_one_label_two_ids_are_refused():
    bank = tkd.Treebank([(["Dogs", "bark"], [2, 0], ["nsubj", "root"])])
    own = {
        rels[0]: tkd.DependencyDataset(
            bank, tkd.DependencyCollator(tokenizer("bert-base-cased"), rels), 1
        )
        for rels in (["nsubj", "root"], ["root", "nsubj"])
    }
    with pytest.raises(tkd.DataError, match="'root' has the id 1 in one source and 0 in another"):
        tkd.mix(own)
