"""A million pairs from a file and from its cache, and what a mixture adds to its sources."""

import itertools
import os
import time

import numpy as np
from torch.utils.data import DataLoader

import torchkg_data as tkd
from benchmarks.encoders import glosses, load_tokenizer
from benchmarks.measure import (
    duration,
    in_fresh_process,
    medians,
    megabytes,
    memory,
    per_batch,
    print_table,
    ratio,
    seconds,
)

SIZE = 64


def first_batch(path):
    """Return the seconds to a run's first batch, and the memory that it has taken by then."""
    collate, load = (
        tkd.PairCollator(load_tokenizer(), 128, keys=["query", "passage"]),
        tkd.PairDataset.load,
    )
    before, start = memory(), time.perf_counter()
    next(iter(load(path, collate, SIZE, progress=False)))
    return time.perf_counter() - start, memory() - before


def write_pairs(path, words, count):
    picks = np.random.default_rng(0).integers(len(words), size=(count, 2)).tolist()
    with open(path, "w", encoding="utf-8") as file:
        file.write("query\tpassage\tlabel\n")
        file.writelines(f"{words[a]}\t{words[b]}\t{a % 2}\n" for a, b in picks)


def epochs(path, scratch):
    """Both sides read a tenth of the pairs, because the peer would take minutes."""
    import datasets
    from transformers import DataCollatorWithPadding

    tokenizer, keys = load_tokenizer(), ["query", "passage"]
    table = datasets.Dataset.from_csv(str(path), delimiter="\t", quoting=3, cache_dir=str(scratch))
    cut = {"truncation": True, "max_length": 128}
    table = table.map(
        lambda rows: tokenizer(*map(rows.get, keys), **cut), batched=True, remove_columns=keys
    )
    theirs = DataLoader(table, SIZE, shuffle=True, collate_fn=DataCollatorWithPadding(tokenizer))
    ours = tkd.PairDataset.load(path, tkd.PairCollator(tokenizer, 128, keys=keys), SIZE)
    return per_batch(lambda: itertools.islice(theirs, 50)), per_batch(ours.__iter__)


def resumed(mixture, step):
    state = {**mixture.state_dict(), "step": step}
    return seconds(lambda: mixture.load_state_dict(state) or next(iter(mixture)))


def run(options):
    os.environ["TORCHKG_DATA_CACHE"] = str(options.scratch / "cache")
    words = glosses(options.data).entity_column("text")
    write_pairs(large := options.scratch / "large.tsv", words, 10**6)
    write_pairs(small := options.scratch / "small.tsv", words, 10**5)
    (first, peak), (second, _) = (in_fresh_process(first_batch, large) for _ in range(2))
    kg = tkd.KnowledgeGraph.load(options.data / "kg/FB15K237")
    sources = {
        name: tkd.NormalSamplingDataset(kg, 1024, neg_ent=25, seed=len(name))
        for name in ("a", "bb")
    }
    mixture, long = tkd.mix(sources), tkd.mix(sources, steps=2 * 10**6)
    rows = [("A second run's first batch, beside the first run's", first, second)]
    for work, contenders in {
        "A batch from the cache, beside Hugging Face datasets": epochs(small, options.scratch),
        "A mixture's batch, beside its source's": (
            per_batch(own.__iter__) for own in (sources["a"], mixture)
        ),
        "Resuming at step 1,000,000, beside step 10": (resumed(long, step) for step in (10, 10**6)),
    }.items():
        rows.append((work, *medians(dict(enumerate(contenders)), options.rounds).values()))
    table = [
        {"Work": w, "Beside": duration(a), "Ours": duration(b), "Ratio": ratio(a, b)}
        for w, a, b in rows
    ]
    print_table("Files and mixtures", table)
    print(f"\nA file of {megabytes(large.stat().st_size)} took {megabytes(peak)} of memory.")
