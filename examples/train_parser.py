"""Train a tagger-parser, and score its file: python train_parser.py TRAIN TEST OUTPUT

A small recurrent encoder stands in for BERT, so that the run takes a few minutes on two cores. The
script needs torchkg-data[text] and udtools.
"""

import argparse

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from transformers import AutoTokenizer
from udtools import udeval

import torchkg_data as tkd


class TaggerParser(nn.Module):
    def __init__(self, pieces, tags, rels, width=128):
        super().__init__()
        self.pieces, self.dropout = nn.Embedding(pieces, width), nn.Dropout(0.3)
        nn.init.normal_(self.pieces.weight, std=0.1)
        self.of_pieces = nn.Conv1d(width, width, 3, padding=1)
        self.of_words = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.tagger = nn.Linear(2 * width, tags)
        self.child, self.head = (
            nn.Sequential(nn.Linear(2 * width, width), nn.Tanh()) for _ in "ab"
        )
        self.distance = nn.Embedding(41, width)
        self.labeller = nn.Linear(4 * width, rels)

    def forward(self, batch):
        """Return the words' vectors [B, W + 1, D] and their heads' scores [B, W + 1, W + 1]."""
        x = self.dropout(self.pieces(batch["input_ids"])) * batch["attention_mask"][..., None]
        hidden = x + self.of_pieces(x.mT).mT.relu()  # A row is a window, as it would be for BERT.
        is_node = batch["word_mask"].index_fill(1, torch.tensor(0), True)
        words = hidden[batch["word_rows"], batch["word_starts"]] * is_node[..., None]
        words = self.dropout(self.of_words(self.dropout(words))[0])
        child, places = self.child(words), torch.arange(words.shape[1])
        gaps = ((places - places[:, None]).clamp(-19, 19) + 20).index_fill(1, torch.tensor(0), 0)
        by_gap = (child @ self.distance.weight.T).gather(2, gaps.expand(len(words), -1, -1))
        scores = child @ self.head(words).mT + 0.2 * by_gap
        return words, scores.masked_fill(~is_node[:, None], -1e4)

    def label(self, words, arcs):
        heads = words.gather(1, arcs.clamp(min=0)[..., None].expand_as(words))
        return self.labeller(torch.cat([words, heads], 2))

    def loss(self, batch):
        words, arcs = self(batch)
        found = {"arcs": arcs, "rels": self.label(words, batch["arcs"]), "upos": self.tagger(words)}
        return sum(cross_entropy(scores.mT, batch[key]) for key, scores in found.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "output"):
        parser.add_argument(name)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()

    torch.manual_seed(0)
    train, test = tkd.Treebank.load(options.train), tkd.Treebank.load(options.test)
    # The labels of both files are numbered, so that one which train lacks is scored as an error.
    both = tkd.Treebank.load([options.train, options.test])
    tokenizer, upos = AutoTokenizer.from_pretrained("bert-base-cased"), both.vocabulary("upos")
    windows = {"max_length": 48, "too_long": "window"}
    collate = tkd.DependencyCollator(tokenizer, both.rels, tags={"upos": upos}, **windows)
    model = TaggerParser(len(tokenizer), len(upos), len(both.rels))
    optimiser = torch.optim.Adam(model.parameters(), lr=4e-3, fused=True)
    loader = tkd.DependencyDataset(train, collate, max_tokens=1000).loader()
    for _ in range(options.epochs):
        for batch in loader:
            optimiser.zero_grad()
            model.loss(batch).backward()
            optimiser.step()

    model.eval()
    scores, parses = tkd.AttachmentScores(), []
    for batch in tkd.DependencyDataset(test, collate, max_tokens=2000):
        with torch.no_grad():
            words, arc_scores = model(batch)
            arcs = tkd.best_trees(arc_scores, batch)
            tags = {"upos": model.tagger(words).argmax(2)}
            rels = model.label(words, arcs).argmax(2)
        scores.update(batch, arcs, rels, tags)
        parses += collate.decode(batch, arcs, rels, tags)
    parses.sort()
    _, heads, rels = zip(*parses, strict=True)
    test.save(
        options.output, heads=heads, rels=rels, tags={"upos": [p.tags["upos"] for p in parses]}
    )

    official = udeval.evaluate(*map(udeval.load_conllu_file, (options.test, options.output)))
    for name, ours in scores.compute().items():
        print(f"{name.upper()} {ours:.6f}, by the official scorer {official[name.upper()].f1:.6f}")


if __name__ == "__main__":
    main()
