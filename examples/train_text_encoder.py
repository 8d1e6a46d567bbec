"""Rank unseen entities by their names: python train_text_encoder.py fb237_v1 fb237_v1_ind TEXTS

TEXTS is a folder with entity2text.txt and relation2text.txt. One encoder reads a query, which is an
entity and a relation, and an answer. The other answers of its batch are a query's negatives.
"""

import argparse
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoTokenizer

import torchkg_data as tkd


def encode(model, inputs):
    """Return the mean of each row's token vectors, with a length of 1."""
    vectors = model(**inputs).last_hidden_state
    return normalize((vectors * inputs["attention_mask"][..., None]).sum(1))


def encode_by_length(model, inputs, size=32):
    """Encode rows of similar length together, which saves most of the padding."""
    order = inputs["attention_mask"].sum(1).argsort()
    parts = []
    for rows in order.split(size):
        width = inputs["attention_mask"][rows[-1]].sum()
        parts.append(encode(model, {key: own[rows, :width] for key, own in inputs.items()}))
    return torch.cat(parts)[order.argsort()]


class GraphTexts:
    def __init__(self, kg, folder, tokenizer):
        kg = kg.with_entity_columns(folder / "entity2text.txt")
        kg = kg.with_relation_columns(folder / "relation2text.txt").with_inverses()
        self.entities = tkd.Texts(kg.entity_column("text"), tokenizer, max_length=16)
        self.relations = tkd.Texts(kg.relation_column("text"), tokenizer)

    def queries(self, entities, relations, side):
        relations = relations + len(self.relations) // 2 * (side == "head")
        return tkd.pack_texts([(self.entities, entities), (self.relations, relations)], 40)


@torch.no_grad()
def mrr_of(model, kg, texts):
    answers = encode_by_length(model.eval(), texts.entities[:])

    def score(entities, relations, side):
        scores = encode_by_length(model, texts.queries(entities, relations, side)) @ answers.T
        return scores.scatter(1, entities[:, None], -1.0)  # A query resembles its own entity.

    return tkd.evaluate_link_prediction(score, kg)["mrr"]


def counting_mrr(kg):
    """Expect the answers that a relation has most often."""
    (_, answers), kinds = kg.edges()
    counts = torch.zeros(2 * kg.num_relations, kg.num_entities)
    counts.index_put_((kinds, answers), torch.tensor(1.0), accumulate=True)
    score = lambda _, relations, side: counts[relations + kg.num_relations * (side == "head")]  # noqa: E731
    return tkd.evaluate_link_prediction(score, kg)["mrr"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("unseen")
    parser.add_argument("texts", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--steps", type=int, default=66)
    options = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModel.from_pretrained(options.model)
    kg = tkd.KnowledgeGraph.load(options.train)
    unseen = tkd.KnowledgeGraph.load(options.unseen, relations=kg.relations)
    texts, unseen_texts = (GraphTexts(own, options.texts, tokenizer) for own in (kg, unseen))
    print(f"counting: MRR {counting_mrr(unseen):.3f}")
    print(f"untrained: MRR {mrr_of(model, unseen, unseen_texts):.3f}")

    negatives = {"in_batch": True, "neg_ent": 0, "with_log_q": True}
    dataset = tkd.SharedSamplingDataset(kg, 128, drop_last=True, **negatives)
    batches = (batch for _ in range(options.steps) for batch in dataset)
    optimiser = torch.optim.AdamW(model.train().parameters(), 2e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, options.steps)
    for _, batch in zip(range(options.steps), batches, strict=False):
        side, given = ("tail", 0) if batch["mode"] == "tail_batch" else ("head", 2)
        queries = texts.queries(batch["positives"][:, given], batch["positives"][:, 1], side)
        distinct, places = batch["negatives"][0].unique(return_inverse=True)
        answers = encode_by_length(model, texts.entities[distinct])[places]
        scores, labels = 20 * encode_by_length(model, queries) @ answers.T, batch["labels"]
        scores = scores - batch["log_q"]  # A common answer is a common negative too.
        others = batch["is_true"].scatter(1, labels[:, None], False)
        optimiser.zero_grad()
        cross_entropy(scores.masked_fill(others, -torch.inf), labels).backward()
        optimiser.step()
        schedule.step()
    print(f"trained: MRR {mrr_of(model, unseen, unseen_texts):.3f}")


if __name__ == "__main__":
    main()
