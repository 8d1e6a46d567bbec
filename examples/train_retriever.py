"""Train a retriever, and test it on held-out passages: python train_retriever.py xquad.en.json

The file is in SQuAD's format. Every fourth article is held out, with its questions. The script
trains twice: with the batches' exact labels, and with the usual loss, in which another question's
copy of the same passage counts as a negative. It needs ir_measures.
"""

import argparse
import json
from pathlib import Path

import ir_measures
import torch
from torch.nn.functional import cross_entropy
from train_text_encoder import encode_by_length
from transformers import AutoModel, AutoTokenizer

import torchkg_data as tkd


def read(path, every):
    corpus, queries, qrels = {}, {}, {"train": {}, "test": {}}
    for number, article in enumerate(json.loads(path.read_text("utf-8"))["data"][::every]):
        for paragraph in article["paragraphs"]:
            corpus[passage := f"p{len(corpus)}"] = paragraph["context"]
            for question in paragraph["qas"]:
                queries[question["id"]] = question["question"]
                qrels["train" if number % 4 else "test"][question["id"]] = {passage: 1}
    return queries, corpus, qrels


@torch.no_grad()
def ndcg(model, queries, corpus, qrels, tokenizer, length):
    asked, found = (
        encode_by_length(model.eval(), tkd.Texts(texts, tokenizer, length)[:])
        for texts in ([queries[id] for id in qrels], corpus.values())
    )
    scores = (dict(zip(corpus, row, strict=True)) for row in (asked @ found.T).tolist())
    run = dict(zip(qrels, scores, strict=True))
    return (ir_measures.nDCG @ 10).calc_aggregate(qrels, run)


def train(model, dataset, masks):
    optimiser = torch.optim.AdamW(model.train().parameters(), 3e-5, fused=True)
    for batch in dataset:
        queries, documents = (encode_by_length(model, batch[key]) for key in ("query", "document"))
        scores, labels = 20 * queries @ documents.T, batch["labels"]
        if masks:
            others = batch["is_true"].scatter(1, labels[:, None], False)
            loss = cross_entropy(scores.masked_fill(others, -torch.inf), labels)
        else:
            loss = cross_entropy(scores[:, labels], torch.arange(len(labels)))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--length", type=int, default=96, help="the tokens of a passage")
    parser.add_argument("--every", type=int, default=1, help="take only every n-th article")
    options = parser.parse_args()

    queries, corpus, qrels = read(options.file, options.every)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    for name, masks in (("untrained", None), ("with the mask", True), ("without it", False)):
        torch.manual_seed(0)
        model = AutoModel.from_pretrained(options.model)
        if masks is not None:
            data = (queries, corpus, qrels["train"])
            train(
                model, tkd.RetrievalDataset(*data, tokenizer, 64, max_length=options.length), masks
            )
        figure = ndcg(model, queries, corpus, qrels["test"], tokenizer, options.length)
        print(f"{name}: nDCG@10 {figure:.3f}")


if __name__ == "__main__":
    main()
