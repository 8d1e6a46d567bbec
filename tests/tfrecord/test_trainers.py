"""Batches of records pass through other libraries' trainers, and stay on the CPU."""

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from tests.tfrecord.reference import example, example_list, framed, rows_of, saved
from torchkg_data.tfrecord.reading import hashing


@pytest.fixture
def dataset(tmp_path):
    records = [example({"s": [[n], []]}, ids=[n] * n, words=[b"a"] * n) for n in range(4)]
    return tkd.TFRecordDataset(saved(tmp_path / "file", framed(*records)), None, 2)


def test_the_hugging_face_trainer_gives_its_model_ragged_features_whole(dataset, tmp_path):
    transformers, seen = pytest.importorskip("transformers"), []

    class Model(torch.nn.EmbeddingBag):
        def forward(self, ids, words, s):
            seen.append({"ids": ids, "words": words, "s": s})
            return {"loss": super().forward(ids.values, ids.offsets).sum()}

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            return dataset.loader()

    arguments = transformers.TrainingArguments(
        tmp_path, num_train_epochs=1, use_cpu=True, report_to=[], save_strategy="no"
    )
    Trainer(Model(4, 2, include_last_offset=True), arguments).train()
    assert rows_of(seen) == rows_of(dataset)
    assert (type(seen[0]["s"]), type(seen[0]["s"].values)) == (tkd.FeatureList, tkd.Ragged)


def test_ragged_labels_that_the_trainer_would_join_wrongly_are_refused(dataset):
    utilities = pytest.importorskip("transformers.trainer_pt_utils")
    first, second = (batch["ids"] for batch in dataset)
    assert utilities.nested_numpify(second).tolist() == [[2, 2], [3, 3, 3]]
    with pytest.raises(ValueError, match=r"\.padded\(\)"):
        utilities.nested_concat(first, second)
    with pytest.raises(TypeError, match="values and offsets"):
        tkd.Ragged(np.zeros((2, 3)))


@pytest.mark.parametrize("native_hash", [True, False])
def test_batches_are_on_the_cpu_whatever_the_default_device(native_hash, tmp_path, monkeypatch):
    if not native_hash:
        monkeypatch.setattr(hashing, "fingerprint", lambda: len)
    records = [example_list({"q": [n]}, [{"t": [b"a", b"bc"]}] * n) for n in range(4)]
    path = saved(tmp_path / "file", framed(*records))

    def read():
        words = {"t": tkd.VarLenFeature("string", hash_buckets=7)}
        dataset = tkd.TFRecordDataset(
            path, {"q": tkd.VarLenFeature("int64")}, 2, example_schema=words
        )
        batches = [*dataset.split(1, by="q")[0]]
        return rows_of(batches), [batch["t"].padded().tolist() for batch in batches]

    expected = read()
    with torch.device("meta"):
        assert read() == expected
