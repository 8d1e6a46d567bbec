"""Exchanges files with real TensorFlow. `make test-peers` runs these; CI does not."""

import numpy as np
import pytest
import tensorflow as tf

import torchkg_data as tkd
from benchmarks.records import split_lists

# The tfrecord package, which the other tests use, cannot be imported beside TensorFlow.
RANDOM = np.random.default_rng(0)
ROWS = [
    {
        "ids": RANDOM.integers(-(2**63), 2**63, 3).tolist(),
        "scores": RANDOM.random(n % 4, np.float32).tolist(),
        "text": [RANDOM.bytes(n)],
        "steps": RANDOM.integers(0, 999, (n % 5, 2)).tolist(),
    }
    for n in range(300)
]
COMPRESSIONS = pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])


def context(row):
    return {name: value for name, value in row.items() if name != "steps"}


@COMPRESSIONS
def test_we_read_what_tensorflow_writes(compression, tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "file"), compression) as writer:
        for row in ROWS:
            example = tf.train.SequenceExample()
            example.context.feature["ids"].int64_list.value.extend(row["ids"])
            example.context.feature["scores"].float_list.value.extend(row["scores"])
            example.context.feature["text"].bytes_list.value.extend(row["text"])
            steps = example.feature_lists.feature_list["steps"].feature
            for step in row["steps"]:
                steps.add().int64_list.value.extend(step)
            writer.write(example.SerializeToString())
    [batch] = tkd.TFRecordDataset(tmp_path / "file", batch_size=len(ROWS))
    for name in ROWS[0]:
        assert batch[name].tolist() == [row[name] for row in ROWS]


@COMPRESSIONS
def test_tensorflow_reads_what_we_write(compression, tmp_path):
    with tkd.TFRecordWriter(tmp_path / "file", compression=compression or None) as writer:
        for row in ROWS:
            writer.write(context(row), sequences={"steps": row["steps"]})
        writer.write_batch({name: [row[name] for row in ROWS] for name in context(ROWS[0])})
    records = list(tf.data.TFRecordDataset(str(tmp_path / "file"), compression).as_numpy_iterator())
    features = {
        "ids": tf.io.FixedLenFeature([3], tf.int64),
        "scores": tf.io.RaggedFeature(tf.float32),
        "text": tf.io.FixedLenFeature([1], tf.string),
    }
    for name, column in tf.io.parse_example(records, features).items():
        values = column.to_list() if name == "scores" else column.numpy().tolist()
        assert values == [row[name] for row in ROWS] * 2
    steps = {"steps": tf.io.FixedLenSequenceFeature([2], tf.int64)}
    for record, row in zip(records[: len(ROWS)], ROWS, strict=True):
        parsed = tf.io.parse_single_sequence_example(record, sequence_features=steps)[1]
        assert parsed["steps"].numpy().tolist() == row["steps"]


@pytest.mark.parametrize("buckets", [1, 1000, 2**63 - 1])
def test_buckets_equal_tensorflows(buckets, tmp_path):
    texts = [row["text"][0] for row in ROWS] + [RANDOM.bytes(5000)]
    with tkd.TFRecordWriter(tmp_path / "file") as writer:
        writer.write_batch({"text": texts})
    schema = {"text": tkd.FixedLenFeature([], "string", hash_buckets=buckets)}
    [batch] = tkd.TFRecordDataset(tmp_path / "file", schema, len(texts))
    assert batch["text"].tolist() == tf.strings.to_hash_bucket_fast(texts, buckets).numpy().tolist()


@pytest.mark.parametrize("name", ["ranking_train_elwc", "ranking_train_numerical_elwc"])
def test_real_lists_equal_what_tensorflow_parses(name, data):
    path = data / f"tfrecord/{name}.tfrecord"
    if "numerical" in name:
        kinds = {f"custom_features_{n}": "float32" for n in range(1, 137)} | {"utility": "int64"}
    else:
        kinds = {"document_tokens": "string", "relevance": "int64"}
    records = list(tf.data.TFRecordDataset(str(path)).as_numpy_iterator())
    sizes, examples, _ = split_lists(tf, records)
    theirs = {key: tf.io.RaggedFeature(tf.as_dtype(dtype)) for key, dtype in kinds.items()}
    ours = {key: tkd.VarLenFeature(dtype) for key, dtype in kinds.items()}
    [batch] = tkd.TFRecordDataset(path, None, len(records), example_schema=ours)
    assert batch["list_mask"].sum(1).tolist() == sizes.numpy().tolist()
    for key, column in tf.io.parse_example(tf.reshape(examples, [-1]), theirs).items():
        assert batch[key].values.tolist() == column.to_list()
