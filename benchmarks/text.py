"""Text batches beside Hugging Face's collators."""

import itertools

import torch
from transformers import AutoTokenizer, DataCollatorForTokenClassification, DataCollatorWithPadding

import torchkg_data as tkd
from benchmarks.measure import (
    duration,
    medians,
    per_batch,
    print_table,
    ratio,
)


def in_batches(collate, items):
    return per_batch(lambda: (collate(items[at : at + 64]) for at in range(0, len(items) - 63, 64)))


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


def run(options):
    path = options.data / "treebanks/UD_English-EWT/en_ewt-ud-dev.conllu"
    batching(tkd.Treebank.load(path), options.rounds)
