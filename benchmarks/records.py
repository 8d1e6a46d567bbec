"""Times reading and writing TFRecord, beside TensorFlow."""

import collections
import os
from functools import partial

import numpy as np

from benchmarks import record_files, tf_data
from benchmarks.measure import medians, print_table, ratio, seconds
from benchmarks.record_files import BATCH, BUCKETS, RECORDS, WORDS

# TensorFlow writes a record at a time in Python, so it is timed on this many records.
SLOW_RECORDS = 10_000


def drain(batches):
    collections.deque(batches, 0)


def split_lists(tf, records):
    """Take ExampleListWithContext apart in TensorFlow, into sizes, examples [B, L] and contexts."""
    from google.protobuf import descriptor_pb2 as pb

    file, field = pb.FileDescriptorProto(name="lists"), pb.FieldDescriptorProto
    fields = file.message_type.add(name="Lists").field
    fields.add(name="examples", number=1, label=field.LABEL_REPEATED, type=field.TYPE_BYTES)
    fields.add(name="context", number=2, label=field.LABEL_OPTIONAL, type=field.TYPE_BYTES)
    source = b"bytes://" + pb.FileDescriptorSet(file=[file]).SerializeToString()
    names = ["examples", "context"]
    sizes, (examples, contexts) = tf.io.decode_proto(
        records, "Lists", names, [tf.string] * 2, source
    )
    return sizes[:, 0], examples, contexts[:, 0]


def parsers(tf, relevance):
    """Return what tf.data does with a batch of records, by a word in the name of the work."""
    keys = tf.lookup.KeyValueTensorInitializer(record_files.all_words().tolist(), np.arange(WORDS))
    table = tf.lookup.StaticHashTable(keys, WORDS)

    def parse(records, schema=relevance):
        return tf_data.parser(tf, schema)(records)

    def with_ids(convert):
        return lambda records: {
            name: own if name == "label" else tf.ragged.map_flat_values(convert, own)
            for name, own in parse(records, record_files.click_schema()).items()
        }

    def parse_lists(records):
        sizes, items, contexts = split_lists(tf, records)
        found = parse(tf.reshape(items, [-1]), relevance.without("query"))
        found = {n: tf.reshape(own, [len(sizes), -1, own.shape[1]]) for n, own in found.items()}
        return parse(contexts, {"query": relevance["query"]}), found, tf.sequence_mask(sizes)

    hashing = with_ids(lambda own: tf.strings.to_hash_bucket_fast(own, BUCKETS))
    return {"hashed": hashing, "looked": with_ids(table.lookup), "lists": parse_lists, "": parse}


def tensorflow_writer(tf, path, columns):
    lists = {name: rows[:SLOW_RECORDS].tolist() for name, rows in columns.items()}

    def work():
        with tf.io.TFRecordWriter(str(path)) as writer:
            for row in range(SLOW_RECORDS):
                example = tf.train.Example()
                for name, rows in lists.items():
                    feature = example.features.feature[name]
                    kind = feature.bytes_list if name == "query" else feature.int64_list
                    kind.value.extend(rows[row])
                writer.write(example.SerializeToString())

    return work


def read_bytes(paths):
    """This is the floor: one thread reads the bytes, and inflates them if need be."""
    from isal import isal_zlib

    for path in paths:
        inflate = isal_zlib.decompressobj(31).decompress if path.endswith(".gz") else len
        with open(path, "rb", buffering=0) as file:
            drain(map(inflate, iter(lambda: file.read(1 << 16), b"")))


def row(work, records, ours, theirs, floor):
    rates = {
        name: f"{records / took / 1000:,.0f}k"
        for name, took in (("Ours", ours), ("TensorFlow", theirs))
    }
    return {"Work": work} | rates | {"Ratio": ratio(theirs, ours), "The floor": floor}


def run(options):
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    os.environ["TORCHKG_DATA_CACHE"] = str(options.scratch / "cache")
    import tensorflow as tf

    schema, rows, times = record_files.relevance_schema(options.data), [], {}
    theirs, groups = parsers(tf, schema), collections.defaultdict(dict)
    for work, make in record_files.datasets(options.data, options.scratch).items():
        groups[tuple(make.args[0]), next(word for word in theirs if word in work)][work] = make()
    for (paths, word), ours in groups.items():
        paths = list(map(str, paths))
        contenders = tf_data.contenders(tf, paths, BATCH, theirs[word])
        contenders |= {work: seconds(partial(drain, own)) for work, own in ours.items()}
        contenders["floor"] = seconds(partial(read_bytes, paths))
        times = medians(contenders, options.rounds)
        for work, own in ours.items():
            floor = ratio(times[work], times["floor"])
            rows.append(
                row(work, own.num_records, times[work], tf_data.fastest(times, paths), floor)
            )
    path, columns = options.scratch / "written.tfrecord", record_files.make_columns(schema)
    works = {"ours": partial(record_files.write, [path], columns)}
    works["theirs"] = tensorflow_writer(tf, path, columns)
    times = medians({name: seconds(work) for name, work in works.items()}, 3)
    rows.append(
        row("Writing", RECORDS, times["ours"], times["theirs"] * RECORDS / SLOW_RECORDS, "")
    )
    print_table(f"Records a second, in batches of {BATCH}, and our time against the floor's", rows)
