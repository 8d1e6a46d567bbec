"""Find each question's paragraph, and its answer there: python answer_questions.py xquad.en.json

The file is in SQuAD's format. A reranker scores the paragraphs of the question's article, and a
reader looks at the best one, window by window. Both models are trained already.
"""

import argparse
import json
from pathlib import Path

import torch
import transformers

import torchkg_data as tkd

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
READER = "distilbert/distilbert-base-cased-distilled-squad"


def questions_in(path):
    for article in json.loads(Path(path).read_text("utf-8"))["data"]:
        paragraphs = [paragraph["context"] for paragraph in article["paragraphs"]]
        for number, paragraph in enumerate(article["paragraphs"]):
            for question in paragraph["qas"]:
                yield question | {"paragraphs": paragraphs, "label": number}


@torch.no_grad()
def best_paragraphs(rows):
    tokenizer = transformers.AutoTokenizer.from_pretrained(RERANKER)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(RERANKER)
    collate = tkd.PairCollator(
        tokenizer, 256, keys=["question"], group="paragraphs", truncation="second"
    )
    best = torch.empty(len(rows), dtype=torch.int64)
    for batch in tkd.PairDataset(rows, collate, batch_size=2, bucket=True):
        real = batch["group_mask"]
        scores = torch.full(real.shape, -torch.inf)
        scores[real] = model(
            **{key: batch[key][real] for key in tokenizer.model_input_names}
        ).logits[:, 0]
        best[batch["index"]] = scores.argmax(1)
    return best.tolist()


@torch.no_grad()
def best_answers(rows):
    """Turn the logits of all windows into one answer for each row."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(READER)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(READER)
    collate = tkd.PairCollator(tokenizer, 128, keys=["question", "context"], stride=48)
    dataset = tkd.PairDataset(rows, collate, max_tokens=2048, shuffle=False)
    outputs = [model(batch["input_ids"], batch["attention_mask"]).to_tuple() for batch in dataset]
    return dataset.best_answers(*zip(*outputs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--every", type=int, default=10, help="take one question in so many")
    options = parser.parse_args()

    rows = list(questions_in(options.file))[:: options.every]
    chosen = list(zip(rows, best_paragraphs(rows), strict=True))
    answers = best_answers([row | {"context": row["paragraphs"][at]} for row, at in chosen])
    found = sum(row["label"] == at for row, at in chosen)
    pairs = list(zip(rows, answers, strict=True))
    exact = sum(any(own["text"] == answer for own in row["answers"]) for row, answer in pairs)
    print(f"of {len(rows)} questions, {found} got their paragraph, and {exact} their exact answer")
    for row, answer in pairs[:3]:
        print(row["question"], "->", answer)


if __name__ == "__main__":
    main()
