import pickle

import numpy as np
import pytest

import torchkg_data as tkd
from tests.helpers import assert_follows, epoch, plain
from tests.kg.reference import as_triples, codes, distribution, random_graph, rows, write_openke

KG = random_graph(60, 12, 5)
SIZE = len(KG.train)


@pytest.fixture
def folder(tmp_path):
    return write_openke(tmp_path / "graph", KG)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"batch_size": 7}, (7, SIZE // 7)),
        ({"nbatches": 4}, (SIZE // 4, 4)),
        ({"batch_size": 500, "nbatches": 3}, (500, 3)),
    ],
)
def test_a_missing_size_follows_from_the_other(folder, options, sizes):
    loader = tkd.TrainDataLoader(folder, neg_ent=2, neg_rel=1, **options)
    batches = iter(loader)
    assert isinstance(batches, tkd.TrainDataSampler)
    assert (loader.get_batch_size(), len(loader)) == (loader.batch_size, len(batches)) == sizes
    assert [as_triples(batch)[1].shape for batch in batches] == [(sizes[0], 3, 3)] * sizes[1]
    assert loader.batch_seq_size == 4 * sizes[0]
    assert (loader.get_ent_tot(), loader.get_rel_tot(), loader.get_triple_tot()) == (12, 5, SIZE)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give batch_size or nbatches"),
        ({"batch_size": 999}, "nbatches would be 0"),
        ({"nbatches": 999}, "batch_size would be 0"),
        ({"nbatches": 0}, "nbatches must be at least 1"),
    ],
)
def test_no_size_or_a_size_of_zero_is_an_error(folder, options, cause):
    with pytest.raises(ValueError, match=cause):
        tkd.TrainDataLoader(folder, **options)


def test_the_file_arguments_serve_with_or_without_a_folder(folder):
    expected = epoch(tkd.TrainDataLoader(f"{folder}/", nbatches=2))
    moved = (folder / "train2id.txt").rename(folder.parent / "triples")
    maps = [folder / "entity2id.txt", str(folder / "relation2id.txt")]
    assert epoch(tkd.TrainDataLoader(None, moved, *maps, nbatches=2)) == expected
    assert epoch(tkd.TrainDataLoader(folder, moved, nbatches=2)) == expected
    with pytest.raises(ValueError, match="ent_file"):
        tkd.TrainDataLoader(None, moved, nbatches=2)


def test_batches_are_fresh_numpy_arrays(folder):
    loader = tkd.TrainDataLoader(folder, batch_size=8)
    first = loader.sampling()
    kept = plain(first)
    assert plain(loader.sampling()) != kept
    assert plain(first) == kept
    assert [first[f"batch_{key}"].dtype for key in "htry"] == [np.int64] * 3 + [np.float32]


@pytest.mark.slow
@pytest.mark.parametrize(("bern", "filtered"), [(0, 1), (1, 1), (1, 0)])
def test_positives_and_negatives_follow_the_reference(folder, bern, filtered):
    options = {"bern_flag": bern, "filter_flag": filtered}
    loader = tkd.TrainDataLoader(folder, batch_size=1000, nbatches=200, **options)
    positives, negatives = map(np.concatenate, zip(*map(as_triples, loader), strict=True))
    expected = {
        (positive, negative): p / SIZE
        for positive in rows(KG.train)
        for negative, p in distribution(KG, positive, bernoulli=bern, filtered=filtered).items()
    }
    assert_follows(zip(rows(positives), rows(negatives[:, 0]), strict=True), expected)


def test_cross_sampling_alternates_call_by_call_across_epochs(folder):
    loader = tkd.TrainDataLoader(folder, nbatches=3, sampling_mode="cross")
    modes = [batch["mode"] for _ in range(2) for batch in loader]
    assert modes == ["tail_batch", "head_batch"] * 3
    assert loader.sampling_head()["mode"] == "head_batch"
    assert loader.sampling_tail()["mode"] == "tail_batch"


def test_relation_negatives_have_no_place_in_head_or_tail_batches(folder):
    with pytest.raises(ValueError, match="neg_rel"):
        tkd.TrainDataLoader(folder, nbatches=3, sampling_mode="cross", neg_rel=1)
    with pytest.raises(ValueError, match="neg_rel"):
        tkd.TrainDataLoader(folder, nbatches=3, neg_rel=1).sampling_head()


def test_setters_take_effect_on_the_next_batch(folder):
    loader = tkd.TrainDataLoader(folder, nbatches=2)
    loader.sampling()
    loader.set_batch_size(11)
    assert loader.nbatches == SIZE // 11
    loader.set_nbatches(9)
    loader.set_ent_neg_rate(40)
    loader.set_rel_neg_rate(2)
    loader.set_bern_flag(1)
    loader.set_filter_flag(0)
    loader.set_work_threads(1)
    options = {"neg_ent": 40, "neg_rel": 2, "bern_flag": True, "filter_flag": False}
    made_so = tkd.TrainDataLoader(folder, batch_size=11, nbatches=9, **options)
    made_so.sampling()
    assert (loader.batch_seq_size, len(loader)) == (11 * 43, 9)
    assert epoch(loader) == epoch(made_so)


def test_read_applies_a_new_path_and_leaves_other_loaders_alone(folder, tmp_path):
    other = random_graph(300, 50, 2, seed=1)
    first, second = (tkd.TrainDataLoader(folder, nbatches=2) for _ in range(2))
    second.set_in_path(write_openke(tmp_path / "other", other))
    assert second.entTotal == 12
    second.read()
    assert (second.entTotal, second.batch_size) == (50, len(other.train) // 2)
    for loader, kg in ((first, KG), (second, other)):
        assert np.isin(codes(kg, as_triples(loader.sampling())[0]), codes(kg, kg.train)).all()


def test_the_seed_decides_the_batches_and_a_pickled_loader_continues(folder):
    loader, same, other = (tkd.TrainDataLoader(folder, nbatches=2, seed=s) for s in (5, 5, 6))
    assert epoch(loader) == epoch(same) != epoch(other)
    assert epoch(pickle.loads(pickle.dumps(loader))) == epoch(loader) == epoch(same)


def test_each_rank_gets_other_batches_unless_a_seed_is_given(monkeypatch):
    def batches(**options):
        return epoch(tkd.TrainDataLoader(KG, nbatches=2, **options))

    first, second = batches(), batches(seed=1)
    monkeypatch.setattr(
        "torchkg_data.compat.openke.train_loader.process_group_place", lambda: (1, 2)
    )
    assert batches() == second != first == batches(seed=0)
