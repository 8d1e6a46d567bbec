import hashlib
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import torchkg_data as tkd
from tests.kg.reference import random_graph
from torchkg_data._runtime import _thread_pool
from torchkg_data._runtime.threads import thread_count


def digest(batches):
    hashed = hashlib.sha256()
    for batch in batches:
        for value in batch.values():
            hashed.update(value.encode() if isinstance(value, str) else value.numpy().tobytes())
    return hashed.hexdigest()


def large_dataset(seed=0, **options):
    kg = random_graph(30_000, 400, 12)
    return tkd.NormalSamplingDataset(kg, 3001, neg_ent=35, neg_rel=2, seed=seed, **options)


def test_any_number_of_threads_gives_the_same_bytes(monkeypatch):
    monkeypatch.setattr("torchkg_data._runtime.threads._usable_cores", lambda: 100)
    assert len({digest(large_dataset(threads=n)) for n in (1, 2, 3, 7, 100)}) == 1


@pytest.mark.parametrize("layout", ["flat", "grouped"])
@pytest.mark.parametrize("path", _thread_pool.CPU_PATHS[1:])
def test_every_cpu_path_gives_the_same_bytes(path, layout, monkeypatch, fb15k237):
    if path not in _thread_pool.supported_cpu_paths():
        pytest.skip(f"this processor lacks {path}")
    huge = tkd.KnowledgeGraph([(5, 0, 3 * 2**29), (5, 0, 7)], num_entities=3 * 2**29 + 1)
    # Most of its queries have one answer. The others have from 2 to 40, among only 60 entities.
    hubs = [(n, 500 + n, tail) for n in range(2, 41) for tail in range(n)]
    lone = random_graph(9000, 60, 500).train.tolist()
    sparse = tkd.KnowledgeGraph(lone + hubs + [triple[::-1] for triple in hubs if triple[0] < 9])
    digests = []
    for name in ("portable", path):
        monkeypatch.setenv("TORCHKG_DATA_CPU", name)
        datasets = [
            large_dataset(layout=layout),
            large_dataset(layout=layout, pools="train", degree_power=0.5),
            tkd.NormalSamplingDataset(fb15k237, 1001, neg_ent=35, pools="train", layout=layout),
            tkd.NormalSamplingDataset(fb15k237, 1001, neg_ent=3, bernoulli=True, layout=layout),
            tkd.CrossSamplingDataset(fb15k237, 999, neg_ent=5, layout=layout),
            tkd.NormalSamplingDataset(huge, 2, neg_ent=1000, layout=layout),
            tkd.CrossSamplingDataset(sparse, 301, neg_ent=61, layout=layout),
            tkd.NormalSamplingDataset(sparse, 301, neg_ent=61, layout=layout),
        ]
        digests.append(list(map(digest, datasets)))
    assert digests[0] == digests[1]


def test_an_unknown_cpu_path_is_refused(monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CPU", "sse")
    with pytest.raises(ValueError, match="TORCHKG_DATA_CPU is 'sse'"):
        large_dataset()


def test_datasets_used_from_several_python_threads_do_not_disturb_each_other():
    expected = [digest(large_dataset(seed)) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda seed: digest(large_dataset(seed)), range(6))) == expected
    assert len(set(expected)) == 6


def test_python_threads_that_share_a_dataset_get_an_epoch_each():
    reference, shared = large_dataset(), large_dataset()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(digest, [shared] * 8)) == {digest(reference) for _ in range(8)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_used_dataset_works_after_a_fork_and_after_pickling():
    dataset = large_dataset()
    digest(dataset)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(digest(dataset)), daemon=True)
    child.start()
    copy = pickle.loads(pickle.dumps(dataset))
    assert results.get(timeout=60) == digest(copy) == digest(dataset)
    child.join()


def test_local_ranks_share_out_the_cores(monkeypatch):
    monkeypatch.setattr("torchkg_data._runtime.threads._usable_cores", lambda: 16)
    assert [thread_count(), thread_count(3), thread_count(99)] == [16, 3, 16]
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert [thread_count(), thread_count(3), thread_count(99)] == [4, 3, 4]
