import pickle

import pytest

import torchkg_data as tkd
from tests.contract.cases import CASES, SIZE, case_in
from tests.helpers import TORCHRUN, epoch, run_python


def ranks(case, world_size, size=SIZE, **options):
    return [case.make(size, rank=r, world_size=world_size, **options) for r in range(world_size)]


@pytest.mark.slow
@pytest.mark.parametrize(("size", "world_size"), [(SIZE, 2), (SIZE, 3), (49, 4), (48, 4), (2, 5)])
def test_ranks_take_equal_steps_and_mark_the_few_repeats(case, size, world_size):
    datasets = ranks(case, world_size, size, mark_repeats=True)
    fresh, repeats = [], 0
    for dataset in datasets:
        batches = list(dataset)
        assert len(batches) == len(dataset) == len(datasets[0])
        for batch in batches:
            keys, repeated = case.keys([batch]), batch["repeated"].tolist()
            assert keys
            fresh += [key for key, again in zip(keys, repeated, strict=True) if not again]
            repeats += sum(repeated)
    assert sorted(fresh) == sorted(case.keys(case.make(size)))
    assert repeats < world_size


def test_drop_last_repeats_nothing(case, elastic):
    datasets = ranks(case, 3, drop_last=True)
    keys = [key for dataset in datasets for key in case.keys(dataset)]
    assert len(keys) == len(set(keys)) == SIZE // 18 * 18
    assert [len(dataset) for dataset in datasets] == [SIZE // 18] * 3


def test_drop_last_is_refused_if_it_leaves_no_step(case):
    for use in (len, list, lambda dataset: list(dataset.loader())):
        with pytest.raises(tkd.DataError, match=r"every epoch is empty.*drop_last=False"):
            use(case.make(2, rank=0, world_size=3, drop_last=True))
    assert len(list(case.make(2, rank=0, world_size=3, drop_last=False))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("world_size", [2, 3, 6])
def test_ranks_hold_a_single_processs_rows_in_rank_order(case, elastic, world_size):
    single = case.make(drop_last=True)
    datasets = ranks(case, world_size, batch_size=6 // world_size, drop_last=True)
    for _ in range(2):
        for whole, *parts in zip(single, *datasets, strict=True):
            assert [row for part in parts for row in case.rows(part)] == case.rows(whole)


@pytest.mark.slow
def test_torchrun_shards_datasets_made_before_the_process_group(tmp_path):
    run_python(*TORCHRUN, "-m", "tests.contract.under_torchrun", tmp_path)
    results = [pickle.loads((tmp_path / f"{rank}.pickle").read_bytes()) for rank in range(2)]
    for name in CASES:
        for result, dataset in zip(results, ranks(case_in(tmp_path, name), 2), strict=True):
            passes, state = result[name]
            assert passes == [epoch(dataset) for _ in passes]
            assert state == results[0][name][1]
