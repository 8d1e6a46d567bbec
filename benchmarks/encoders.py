"""Batches for text encoders: graphs with texts, in-batch masks, and retrieval."""

import itertools
from collections import defaultdict

import numpy as np
import torch
from torch.utils.data import DataLoader

import torchkg_data as tkd
from benchmarks.measure import (
    duration,
    in_fresh_process,
    medians,
    memory,
    per_batch,
    print_table,
    ratio,
    seconds,
)

MODEL, SIZE = "sentence-transformers/all-MiniLM-L6-v2", 1024


def load_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL)


def glosses(data):
    kg = tkd.KnowledgeGraph.load(data / "kg/WN18RR")
    kg = kg.with_entity_columns(data / "texts/WN18RR/entity2text.txt")
    return kg.with_relation_columns(data / "texts/WN18RR/relation2text.txt")


def graph_with_texts(kg, tokenizer):
    words, names = kg.entity_column("text"), kg.relation_column("text")
    texts, relations, true = (
        tkd.Texts(words, tokenizer, 64),
        tkd.Texts(names, tokenizer),
        defaultdict(set),
    )
    for head, relation, tail in kg.train.tolist():
        true[head, relation].add(tail)

    def with_inputs(batch, rng):
        queries = [(texts, batch["positives"][:, 0]), (relations, batch["positives"][:, 1])]
        return tkd.pack_texts(queries, 64), texts[batch["negatives"][0]], batch["is_true"]

    def plain():
        cut = {"padding": True, "truncation": True, "max_length": 64, "return_tensors": "pt"}
        heads, kinds, tails = kg.train[np.random.default_rng(0).choice(len(kg.train), SIZE)].T
        queries = tokenizer(words[heads].tolist(), names[kinds].tolist(), **cut)
        answers, listed = tokenizer(words[tails].tolist(), **cut), tails.tolist()
        known = (true[query] for query in zip(heads.tolist(), kinds.tolist(), strict=True))
        yield queries, answers, torch.tensor([[tail in own for tail in listed] for own in known])

    dataset = tkd.SharedSamplingDataset(kg, SIZE, in_batch=True, neg_ent=0, drop_last=True)
    return per_batch(plain), per_batch(dataset.map(with_inputs).__iter__)


def mask_alone(kg):
    dataset = tkd.SharedSamplingDataset(kg, SIZE, in_batch=True, neg_ent=0, drop_last=True)
    positives = next(iter(dataset))["positives"]
    triples = positives[:, None].repeat(1, SIZE, 1)
    triples[..., 2] = positives[:, 2]
    return seconds(lambda: kg.contains(triples)), per_batch(dataset.__iter__)


def retrieval(words, tokenizer, pairs=200_000, size=128, steps=100):
    """The peer's epoch is estimated from its first batches, which are its fastest."""
    from datasets import Dataset
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.data_collator import SentenceTransformerDataCollator
    from sentence_transformers.sampler import NoDuplicatesBatchSampler

    random = np.random.default_rng(0)
    queries = {str(n): f"{words[n % len(words)][:40]} {n}" for n in range(pairs // 2)}
    corpus = {str(n): " ".join(random.choice(words, 4)) for n in range(pairs // 2)}
    qrels = {id: dict.fromkeys(map(str, random.choice(len(corpus), 2)), 1) for id in queries}
    rows = [(queries[query], corpus[id]) for query, own in qrels.items() for id in own]
    table = Dataset.from_dict(
        dict(zip(("anchor", "positive"), zip(*rows, strict=True), strict=True))
    )
    model = SentenceTransformer(MODEL)
    collate = SentenceTransformerDataCollator(getattr(model, "preprocess", None) or model.tokenize)
    sampler = NoDuplicatesBatchSampler(table, size, False, generator=torch.Generator())
    loader = DataLoader(table, batch_sampler=sampler, collate_fn=collate)
    ours = tkd.RetrievalDataset(queries, corpus, qrels, tokenizer, size, max_length=256)
    some = seconds(lambda: sum(1 for _ in itertools.islice(loader, steps)))
    return lambda: some() * len(ours) / steps, seconds(lambda: sum(1 for _ in ours))


def memory_of_texts(data, count=10**6):
    words, tokenizer = glosses(data).entity_column("text"), load_tokenizer()
    tkd.Texts(words, tokenizer)
    before = memory("VmRSS")
    texts = tkd.Texts(itertools.islice(itertools.cycle(words), count), tokenizer, progress=False)
    taken = memory("VmRSS") - before
    tokens = sum(int(texts[ids]["attention_mask"].sum()) for ids in torch.arange(count).split(4096))
    return taken / (4 * (tokens - 2 * count))


def run(options):
    kg, tokenizer = glosses(options.data), load_tokenizer()
    rows = {
        "1,024 WN18RR triples with their texts and the mask": graph_with_texts(kg, tokenizer),
        "The mask alone on FB15K237": mask_alone(
            tkd.KnowledgeGraph.load(options.data / "kg/FB15K237")
        ),
        "An epoch of 200,000 retrieval pairs": retrieval(kg.entity_column("text"), tokenizer),
    }
    table = []
    for work, (theirs, ours) in rows.items():
        times = medians({"Peer": theirs, "Ours": ours}, options.rounds)
        shown = {name: duration(took) for name, took in times.items()}
        table.append({"Work": work, **shown, "Ratio": ratio(*times.values())})
    print_table("Batches for encoders", table)
    share = in_fresh_process(memory_of_texts, options.data)
    print(f"\nA million texts take {share:.2f} times their tokens at 4 bytes each.")
