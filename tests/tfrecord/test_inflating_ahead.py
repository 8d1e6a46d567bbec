import os
import threading

import numpy as np
import pytest

import torchkg_data as tkd
from torchkg_data._runtime.background import in_background

ROWS = np.random.default_rng(0).integers(1 << 40, size=(1500, 500))


@pytest.mark.parametrize("suffix", ["gz", "zlib"])
def test_long_shards_give_their_rows_and_an_abandoned_pass_leaves_no_thread(suffix, tmp_path):
    paths = [tmp_path / f"{name}.tfrecord.{suffix}" for name in "ab"]
    for at, path in enumerate(paths):
        with tkd.TFRecordWriter(path) as writer:
            writer.write_batch({"x": ROWS + at})
    dataset = tkd.TFRecordDataset(paths, {"x": tkd.FixedLenFeature([500], "int64")}, 64, threads=2)
    before, batches = set(threading.enumerate()), iter(dataset)
    first = [next(batches)["x"] for _ in range(3)]
    [inflating] = set(threading.enumerate()) - before
    state = dataset.state_dict()
    del batches
    inflating.join(60)
    assert not inflating.is_alive()
    dataset.load_state_dict(state)
    found = np.concatenate(first + [batch["x"] for batch in dataset])
    assert (found == np.concatenate([ROWS, ROWS + 1])).all()


def test_an_error_comes_after_the_chunks_before_it():
    def chunks():
        yield b"first"
        os.stat("no such file")

    ahead = in_background(chunks())
    assert next(ahead) == b"first"
    with pytest.raises(FileNotFoundError):
        next(ahead)
