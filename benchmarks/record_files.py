"""Writes the TFRecord files of the benchmarks, and names the ways in which they are read."""

from functools import partial

import numpy as np

import torchkg_data as tkd

RECORDS, BATCH = 200_000, 256
SHARDS, BUCKETS, WORDS, LISTS, LIST_SIZE = 8, 1 << 20, 50_000, 20_000, 10


def relevance_schema(data):
    return tkd.get_feature_description(data / "tfrecord/relevance_features.json")


def all_words():
    return np.array([b"word%d" % n for n in range(WORDS)], object)


def click_schema(**ids):
    fixed = dict.fromkeys(["user", "item"], tkd.FixedLenFeature([1], "string", "", **ids))
    label = tkd.FixedLenFeature([1], "int64", 0)
    return fixed | {"query": tkd.VarLenFeature("string", **ids), "label": label}


def make_columns(schema):
    """Return labels, a code, a query, and BERT's ids and masks for texts of varying length."""
    random = np.random.default_rng(0)
    columns = {name: random.integers(0, 4, (RECORDS, 1)) for name in schema.groups["label"]}
    columns["item_code"] = random.integers(0, 10**10, (RECORDS, 1))
    columns["query"] = np.array([[b"query %d" % n] for n in range(RECORDS)], object)
    for part, length in (("query", 10), ("title", 30)):
        mask = np.arange(length) < random.integers(3, length + 1, (RECORDS, 1))
        columns[f"{part}_input_ids"] = random.integers(100, 21128, mask.shape) * mask
        columns[f"{part}_attention_mask"] = mask.astype(np.int64)
        columns[f"{part}_token_type_ids"] = np.zeros(mask.shape, np.int64)
    return columns


def click_columns(words):
    """A user, an item, a query of two to eight words, and a label."""
    random = np.random.default_rng(0)

    def texts(count):
        return words[(WORDS * random.random(count) ** 3).astype(int)]

    ends = random.integers(2, 9, RECORDS).cumsum()
    query = np.split(texts(ends[-1]), ends[:-1])
    return {"user": texts(RECORDS), "item": texts(RECORDS), "query": query, "label": ends % 2}


def write(paths, columns):
    for path, rows in zip(paths, np.split(np.arange(RECORDS), len(paths)), strict=True):
        with tkd.TFRecordWriter(path) as writer:
            writer.write_batch({name: own[rows[0] : rows[-1] + 1] for name, own in columns.items()})


def write_lists(path, plain):
    """Make lists of up to ten documents of the relevance config, each with one as its context."""

    def field(tag, data):
        return bytes([tag, len(data) & 127 | 128, len(data) >> 7]) + data

    with tkd.TFRecordWriter(path) as writer:
        for n, batch in enumerate(tkd.TFRecordDataset(plain, None, RECORDS // LISTS, raw=True)):
            examples = (field(0x0A, own) for own in batch["record"][n % 5 :])
            writer.write_raw(b"".join(examples) + field(0x12, batch["record"][0]))


def datasets(data, scratch):
    """Return a maker of each dataset. Its first argument has the paths."""
    schema = relevance_schema(data)
    plain, clicks, lists = ([scratch / f"{n}.tfrecord"] for n in ("plain", "clicks", "lists"))
    shards = [scratch / f"shard-{n}.tfrecord.gz" for n in range(SHARDS)]
    if not lists[0].exists():
        write(plain, columns := make_columns(schema))
        write(shards, columns)
        write(clicks, click_columns(all_words()))
        write_lists(lists[0], plain)
    read = partial(partial, tkd.TFRecordDataset, batch_size=BATCH, progress=False)
    context, examples = {"query": schema["query"]}, schema.without("query")
    return {
        "Records, plain": read(plain, schema),
        "Records, shuffled": read(plain, schema, shuffle=True),
        "Records, eight gzipped shards": read(shards, schema),
        "Records, strings hashed": read(clicks, click_schema(hash_buckets=BUCKETS)),
        "Records, strings looked up": read(clicks, click_schema(vocabulary=all_words().tolist())),
        "Records, lists": read(lists, context, example_schema=examples),
        "Records, lists of a size": read(
            lists, context, example_schema=examples, list_size=LIST_SIZE
        ),
    }
