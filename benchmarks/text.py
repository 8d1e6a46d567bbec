"""Text batches beside Hugging Face's collators, and loading beside the conllu package."""

import itertools
import json
import statistics
import time

import conllu
import torch
from transformers import AutoTokenizer, DataCollatorForTokenClassification, DataCollatorWithPadding

import torchkg_data as tkd
from benchmarks.measure import (
    duration,
    in_fresh_process,
    medians,
    megabytes,
    memory,
    per_batch,
    print_table,
    ratio,
)


def in_batches(collate, items):
    return per_batch(lambda: (collate(items[at : at + 64]) for at in range(0, len(items) - 63, 64)))


def tags_and_windows(bank, rounds):
    tokenizer = AutoTokenizer.from_pretrained("bert-base-cased")
    tags = {"upos": bank.vocabulary("upos")}
    options = {
        "Plain": {},
        "With `upos`, and windows of 48": {"tags": tags, "max_length": 48, "too_long": "window"},
    }
    collators = {
        name: tkd.DependencyCollator(tokenizer, bank.rels, **own) for name, own in options.items()
    }
    times = medians(
        {n: per_batch(tkd.DependencyDataset(bank, c, 64).__iter__) for n, c in collators.items()},
        rounds,
    )
    row = {name: duration(took) for name, took in times.items()}
    print_table("A batch of 64 sentences", [row | {"Cost": ratio(*reversed(times.values()))}])


def pair_batches(name, pairs, max_length, rounds):
    tokenizer = AutoTokenizer.from_pretrained("bert-base-cased")
    collate = tkd.PairCollator(tokenizer, max_length)
    joined = [dict(tokenizer(*pair, truncation=True, max_length=max_length)) for pair in pairs]
    dataset = tkd.PairDataset(pairs, collate, 64, bucket=True)
    # The peer gets the same batches, so it pads no more than the dataset does.
    same = [joined[at] for batch in dataset for at in batch["index"]]
    contenders = {
        "Ours": per_batch(dataset.__iter__),
        "Peer": in_batches(DataCollatorWithPadding(tokenizer), same),
    }
    times, budget = medians(contenders, rounds), tkd.PairDataset(pairs, collate, max_tokens=4096)
    filled = torch.cat([batch["attention_mask"].ravel() for batch in budget]).float().mean()
    return {
        "Pairs": name,
        "`PairDataset`": duration(times["Ours"]),
        "`DataCollatorWithPadding`": duration(times["Peer"]),
        "Ratio": ratio(times["Peer"], times["Ours"]),
        "Padding at `max_tokens=4096`": f"{1 - filled:.1%}",
    }


def batching(bank, rounds):
    tokenizer = AutoTokenizer.from_pretrained("bert-base-cased")
    collate = tkd.DependencyCollator(tokenizer, bank.rels)
    tagged = [dict(tokenizer(sentence.words, is_split_into_words=True)) for sentence in bank]
    tagged = [{**item, "labels": [0] * len(item["input_ids"])} for item in tagged]
    texts = [" ".join(sentence.words) for sentence in bank]
    ids = tokenizer(texts, add_special_tokens=False)["input_ids"]
    joined = [
        dict(tokenizer(a, b, truncation=True, max_length=128)) for a, b in itertools.pairwise(texts)
    ]
    pairs = list(itertools.pairwise(ids))
    contenders = {
        "DependencyDataset": per_batch(tkd.DependencyDataset(bank, collate, 64).__iter__),
        "DataCollatorForTokenClassification": in_batches(
            DataCollatorForTokenClassification(tokenizer), tagged
        ),
        "PairCollator": in_batches(tkd.PairCollator(tokenizer, 128), pairs),
        "DataCollatorWithPadding": in_batches(DataCollatorWithPadding(tokenizer), joined),
    }
    times, names = medians(contenders, rounds), list(contenders)
    rows = [
        {"Ours": a, "Time": duration(times[a]), "Peer": b, "Its time": duration(times[b])}
        | {"Ratio": ratio(times[b], times[a])}
        for a, b in zip(names[::2], names[1::2], strict=True)
    ]
    print_table("A batch of 64 from en_ewt-ud-dev, already tokenised", rows)
    sources = {
        "Bucketed": tkd.DependencyDataset(bank, collate, 32),
        "Random": torch.utils.data.DataLoader(bank, 32, shuffle=True, collate_fn=collate),
    }
    filled = {
        name: torch.cat([batch["attention_mask"].ravel() for batch in source]).float().mean()
        for name, source in sources.items()
    }
    print_table("Padding, 32 a batch", [{name: f"{1 - part:.1%}" for name, part in filled.items()}])


def load(path, ours):
    before, start = memory("VmRSS"), time.perf_counter()
    with open(path, encoding="utf-8") as file:
        loaded = tkd.Treebank.load(path, progress=False) if ours else list(conllu.parse_incr(file))
    return time.perf_counter() - start, memory("VmRSS") - before, len(loaded)


def run(options):
    path = options.data / "treebanks/UD_English-EWT/en_ewt-ud-dev.conllu"
    batching(bank := tkd.Treebank.load(path), options.rounds)
    tags_and_windows(bank, options.rounds)
    articles = json.loads((options.data / "qa/xquad.en.json").read_text("utf-8"))["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    works = {
        "Neighbouring sentences": (list(itertools.pairwise(" ".join(s.words) for s in bank)), 128),
        "XQuAD's questions and paragraphs": (
            [(q["question"], p["context"]) for p in paragraphs for q in p["qas"]],
            384,
        ),
    }
    print_table(
        "A batch of 64 pairs", [pair_batches(n, *own, options.rounds) for n, own in works.items()]
    )
    larger = options.scratch / "larger.conllu"
    larger.write_bytes(path.read_bytes() * 10)
    rows = []
    for file in (path, larger):
        runs = [[in_fresh_process(load, file, ours) for ours in (True, False)] for _ in range(3)]
        row = {"Sentences": f"{runs[0][0][2]:,}"}
        for name, results in zip(("Ours", "conllu"), zip(*runs, strict=True), strict=True):
            took, used, _ = map(statistics.median, zip(*results, strict=True))
            row[name] = f"{duration(took)}, {megabytes(used)}"
        rows.append(row)
    print_table("Loading a treebank", rows)
