"""The next batch is begun early. Nothing that happens meanwhile may change it."""

import gc
import os
import sys
from pathlib import Path

import pytest

import torchkg_data as tkd
from tests.helpers import epoch, plain
from tests.kg.reference import random_graph
from tests.tfrecord.reference import example, framed, ids_of, numbered, saved

SCHEMA = {"id": tkd.FixedLenFeature([], "int64"), "text": tkd.VarLenFeature("string")}


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr("torchkg_data._runtime.threads._usable_cores", lambda: 4)


@pytest.fixture(params=["negatives", "few negatives", "records", "shuffled records"])
def make(request, tmp_path):
    """Batches that the threads share, or enough small ones to fill several runs."""
    if "negatives" in request.param:
        kg, few = random_graph(3000, 400, 12), "few" in request.param
        sizes = {"batch_size": 130, "compact": True} if few else {"batch_size": 600, "neg_ent": 50}
        return lambda **options: tkd.NormalSamplingDataset(kg, **sizes, **options)
    path, shuffle = saved(tmp_path / "file", framed(*numbered(1000))), "shuffled" in request.param
    return lambda **options: tkd.TFRecordDataset(path, SCHEMA, 26, shuffle=shuffle, **options)


def test_passes_that_take_turns_with_the_pool_keep_their_batches(make):
    together = zip(make(seed=1), make(seed=2).loader(collate_fn=dict), strict=True)
    expected = zip(make(seed=1, threads=1), make(seed=2, threads=1), strict=True)
    assert epoch(together) == epoch(expected)


def test_a_loader_that_is_moved_drops_the_batch_it_had_begun(make):
    loader, alone = make().loader(collate_fn=dict), make(threads=1)
    next(iter(loader))
    loader.set_epoch(7)
    alone.set_epoch(7)
    assert epoch(loader) == epoch(alone)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's /proc")
@pytest.mark.parametrize("options", [{}, {"collate_fn": dict}])
def test_a_pass_that_is_left_keeps_no_file_open(options, tmp_path):
    path = saved(tmp_path / "file", framed(*numbered(1000)))
    loader = tkd.TFRecordDataset(path, SCHEMA, 20).loader(**options)
    batches = iter(loader)
    next(batches)
    assert path in [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    del batches
    assert path not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]


def test_passes_may_be_dropped_at_any_moment(make):
    dataset, expected = make(), epoch(make(threads=1))
    for _ in range(200):
        cycle = [iter(dataset)]
        cycle.append(cycle)
        next(cycle[0])
        del cycle
        gc.collect(1)
    dataset.set_epoch(0)
    assert epoch(dataset) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_finishes_the_batch_that_its_parent_had_begun(make):
    expected = epoch(make(threads=1))[1:]
    batches = iter(make())
    next(batches)
    if not (child := os.fork()):
        same = False
        try:
            same = epoch(batches) == expected
        finally:
            os._exit(not same)
    assert epoch(batches) == expected
    assert os.waitpid(child, 0)[1] == 0


def test_a_bad_record_is_raised_with_its_own_batch_and_no_sooner(tmp_path):
    records = [*numbered(450), example(id=[1.5]), *numbered(449)]
    batches = iter(tkd.TFRecordDataset(saved(tmp_path / "file", framed(*records)), SCHEMA, 200))
    assert ids_of([next(batches), next(batches)]) == list(range(400))
    with pytest.raises(tkd.DataError, match="record 450 "):
        next(batches)


@pytest.mark.filterwarnings("error")
def test_a_warning_that_is_made_an_error_is_not_lost_with_its_run(tmp_path):
    path = saved(tmp_path / "file", framed(*numbered(1450), example(id=[1, 2])))
    dataset = tkd.TFRecordDataset(path, {"id": tkd.FixedLenFeature([1], "int64", 0, pad=True)}, 200)
    with pytest.raises(tkd.DataWarning, match="is cut"):
        list(dataset)


def test_a_missing_file_is_raised_with_its_own_batch_and_no_sooner(tmp_path):
    paths = [saved(tmp_path / f"{n}", framed(*numbered(200, 200 * n))) for n in range(2)]
    batches = iter(tkd.TFRecordDataset(paths, SCHEMA, 200))
    paths[1].unlink()
    assert ids_of([next(batches)]) == list(range(200))
    with pytest.raises(FileNotFoundError):
        next(batches)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_file_written_anew_during_a_pass_gives_none_of_its_records(shuffle, threads, tmp_path):
    path = saved(tmp_path / "file", framed(*numbered(400, 1000)))
    dataset = tkd.TFRecordDataset(path, SCHEMA, 4, shuffle=shuffle, threads=threads)
    expected, given = ids_of(dataset), []
    dataset.set_epoch(0)
    with pytest.raises(tkd.DataError, match="has changed"):  # noqa: PT012
        for batch in dataset:
            if not given:
                saved(path, framed(*numbered(401, 2000)))
            given += ids_of([batch])
    assert given == expected[: len(given)]


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("raw", [False, True])
def test_a_run_is_cut_into_the_batches_that_one_thread_makes_singly(raw, drop_last, tmp_path):
    def record(n):
        steps = range(n % 4)
        sequences = {"pairs": [[n, s] for s in steps], "words": [[b"w%d" % n] * s for s in steps]}
        return example(sequences, id=[n], text=[b"%d" % n] * (n % 3), hashed=[b"h%d" % n] * (n % 5))

    path = saved(tmp_path / "file", framed(*map(record, range(250))))
    steps = {"pairs": tkd.FixedLenFeature([2], "int64", 0), "words": tkd.VarLenFeature("string")}
    schema = SCHEMA | {"hashed": tkd.VarLenFeature("string", hash_buckets=99)}
    options = {"raw": True} if raw else {"schema": schema, "sequence_schema": steps}
    alone, in_runs = (
        tkd.TFRecordDataset(path, batch_size=7, drop_last=drop_last, threads=threads, **options)
        for threads in (1, 4)
    )
    assert epoch(in_runs) == epoch(alone)


@pytest.mark.parametrize("batch_size", [50, 600])
def test_memory_is_used_again_only_when_no_view_of_it_is_left(batch_size):
    dataset = tkd.NormalSamplingDataset(random_graph(9000, 400, 12), batch_size, neg_ent=50)
    views, copies, addresses = [], [], set()
    for step, batch in enumerate(dataset):
        addresses.add(batch["batch_h"].data_ptr())
        if step % 7 == 0:
            views.append(batch["batch_t"][3:9].numpy() if step % 2 else batch["batch_t"][3:9])
            copies.append(views[-1].tolist())
    assert [view.tolist() for view in views] == copies
    assert len(addresses) < len(dataset) / 2


def test_the_drop_in_still_calls_what_a_subclass_overrides(tmp_path):
    class Marking(tkd.TrainDataLoader):
        def sampling_head(self):
            return {**super().sampling_head(), "marked": True}

    random_graph().export(tmp_path / "graph", "openke")
    loader = Marking(tmp_path / "graph", nbatches=4, sampling_mode="cross")
    assert ["marked" in batch for batch in loader] == [False, True] * 2


def test_the_drop_in_takes_any_call_after_any_other(tmp_path):
    random_graph(3000, 400, 12).export(tmp_path / "graph", "openke")

    def calls(threads):
        loader = tkd.TrainDataLoader(
            tmp_path / "graph", batch_size=600, neg_ent=20, threads=threads
        )
        for call in ["sampling"] * 2 + ["cross_sampling"] * 4 + ["sampling_head", "sampling"] * 2:
            yield plain(getattr(loader, call)())
        for name, value in {"batch_size": 700, "negative_ent": 21, "seed": 1, "bern": 1}.items():
            setattr(loader, name, value)
            yield plain(loader.sampling())

    assert list(calls(4)) == list(calls(1))
