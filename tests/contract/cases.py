"""The datasets that must keep the contract. A new one joins by a line in CASES."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass

import torch

import torchkg_data as tkd
from tests.helpers import tokenizer
from tests.kg.reference import as_triples
from tests.tfrecord.reference import example_list, framed
from torchkg_data.kg.evaluation.open_queries import OpenQueryDataset

# A prime, so that no batch size or number of ranks divides it.
SIZE = 53
WORDS = ["a", "cat", "unbelievably", "sat", "!"]


@dataclass
class Case:
    # (folder, size, **options) -> a dataset of `size` rows, whose files may go in `folder`
    build: Callable
    # batch -> [(what identifies the row, all else about it that no layout or padding changes)]
    rows: Callable
    # False if whole batches are dealt to the ranks
    elastic: bool = True

    def make(self, size=SIZE, **options):
        return self.build(self.folder, size, **{"batch_size": 6, "shuffle": True, **options})

    def keys(self, batches):
        return [key for batch in batches for key, _ in self.rows(batch)]


def graph(size):
    triples = [(i % 17, i % 3, i * i % 19) for i in range(size)]
    return tkd.KnowledgeGraph(triples, num_entities=40, num_relations=6)


def on_graph(kind, **settings):
    return lambda folder, size, **options: kind(graph(size), **settings, **options)


def on_typed_facts(kind, **settings):
    def build(folder, size, **options):
        rows = [
            (f"e{i % 17}", i % 3, f"e{i * i % 19}", i % 5, "ab"[i % 2], "b") for i in range(size)
        ]
        kg = tkd.KnowledgeGraph.from_labelled(rows, time=3, types=(4, 5))
        return kind(kg, neg_ent=3, pools="type", **settings, **options)

    return build


def timed_rows(rows):
    def with_times(batch):
        return [
            ((*key, t), rest)
            for t, (key, rest) in zip(batch["times"].tolist(), rows(batch), strict=True)
        ]

    return with_times


def triple_rows(batch):
    positives, negatives = as_triples(batch)
    return list(zip(map(tuple, positives.tolist()), negatives.tolist(), strict=True))


def on_records(suffix):
    def build(folder, size, **options):
        # Shards of uneven sizes, one of them empty.
        bounds = [0, size // 7, size // 7, size // 4, size // 3, size // 2, size - 1, size]
        paths = [folder / f"{size}-{shard}.tfrecord{suffix}" for shard in range(7)]
        for path, start, end in zip(paths, bounds, bounds[1:], strict=False):
            if not path.exists():
                with tkd.TFRecordWriter(path) as writer:
                    for i in range(start, end):
                        features = {"id": i, "text": f"t{i}", "list": [i / 2] * (i % 3)}
                        writer.write(features, sequences={"steps": [[i] * n for n in range(i % 4)]})
        return tkd.TFRecordDataset(paths, **options)

    return build


def split_records(suffix, part):
    def build(folder, size, **options):
        whole = on_records(suffix)(folder, 2 * size + 2, **options)
        return whole.split(size if part else size + 2)[part]

    return build


def on_lists(folder, size, **options):
    if not (path := folder / f"lists-{size}").exists():
        lists = (
            example_list({"id": [i]}, [{"t": [b"%d" % n] * n} for n in range(i % 5)])
            for i in range(size)
        )
        path.write_bytes(framed(*lists))
    context = {"id": tkd.FixedLenFeature([1], "int64")}
    words = tkd.VarLenFeature("string", vocabulary=["2"])
    return tkd.TFRecordDataset(path, context, example_schema={"t": words}, list_size=3, **options)


def record_rows(batch):
    columns = [value.tolist() for name, value in batch.items() if name != "repeated"]
    return list(zip(batch["id"].ravel().tolist(), zip(*columns, strict=True), strict=True))


def on_sentences(**settings):
    def build(folder, size, **options):
        lengths = [1 + i * i % 7 for i in range(size)]
        words = [[WORDS[(i + k) % 5] for k in range(n)] for i, n in enumerate(lengths)]
        bank = tkd.Treebank((w, range(len(w)), ["root"] + ["dep"] * (len(w) - 1)) for w in words)
        collate = tkd.DependencyCollator(tokenizer("bert-base-cased"), bank.rels)
        return tkd.DependencyDataset(bank, collate, **settings, **options)

    return build


def sentence_rows(batch):
    tokens, words = batch["attention_mask"].bool(), batch["word_mask"]
    return [
        (
            index,
            (
                batch["input_ids"][row][tokens[row]].tolist(),
                batch["arcs"][row][words[row]].tolist(),
            ),
        )
        for row, index in enumerate(batch["index"].tolist())
    ]


def on_windows(folder, size, **options):
    bank = tkd.Treebank.from_words(
        [WORDS[(i + k) % 5] for k in range(1 + i % 7)] for i in range(size)
    )
    cutting = {"max_length": 9, "too_long": "window", "tags": {"upos": ["X"]}}
    collate = tkd.DependencyCollator(tokenizer("bert-base-cased"), [], **cutting)
    return tkd.DependencyDataset(bank, collate, **options)


def window_rows(batch):
    firsts = batch["input_ids"][batch["word_rows"], batch["word_starts"]]
    words = (own[real].tolist() for own, real in zip(firsts, batch["word_mask"], strict=True))
    return list(zip(batch["index"].tolist(), words, strict=True))


def on_pairs(group=None, **settings):
    def build(folder, size, **options):
        passages = [[[2 + i] * (1 + i * k % 5) for k in range(1 + i % 3)] for i in range(size)]
        rows = [
            {"query": [1], "text": own if group else own[-1], "qid": f"q{i}"}
            for i, own in enumerate(passages)
        ]
        collate = tkd.PairCollator(separators=[[98], [99]], pad_id=0, group=group, keep=["qid"])
        return tkd.PairDataset(rows, collate, **settings, **options)

    return build


def pair_rows(batch):
    tokens = (ids[ids > 0].tolist() for ids in batch["input_ids"])
    return list(zip(batch["index"].tolist(), zip(batch["qid"], tokens, strict=True), strict=True))


def shared_rows(batch):
    return [
        (key, (own, mask))
        for (key, own), mask in zip(triple_rows(batch), batch["is_true"].tolist(), strict=True)
    ]


def compact_rows(rows):
    def expanded_rows(batch):
        ids, positives = batch["entity_ids"], batch["positives"].clone()
        positives[:, ::2] = ids[positives[:, ::2]]
        found = rows({**batch, "positives": positives, "negatives": ids[batch["negatives"]]})
        return [
            (key, (i, rest)) for i, (key, rest) in zip(batch["index"].tolist(), found, strict=True)
        ]

    return expanded_rows


def with_distinct_queries(folder, size, **options):
    triples = [(i // 2, i % 2, tail) for i in range(size) for tail in range(1 + i % 3)]
    return tkd.OneToManyDataset(tkd.KnowledgeGraph(triples), **options)


def with_test_split(folder, size, **options):
    kg = tkd.KnowledgeGraph(graph(200).train[60:], None, graph(size).train)
    return tkd.LinkPredictionDataset(kg, **{"mark_repeats": False, **options})


def held_out_subgraphs(folder, size, **options):
    kg = tkd.KnowledgeGraph(graph(200).train[60:], graph(size).train, None, 40, 6)
    return tkd.SubgraphDataset(kg, fanouts=[2, 2], split="valid", with_index=True, **options)


def dated_graph(size):
    rows = [(i % 17, i % 3, i * i % 19, i % 4) for i in range(size)]
    return tkd.KnowledgeGraph.from_labelled([*rows, (30, 0, 31, -1)], time=3, ids=False).split(
        at=(None, 0)
    )


def subgraphs_of_the_past(folder, size, **options):
    own = {"fanouts": [3, 2], "window": 2, "split": "test", "with_index": True}
    return tkd.SubgraphDataset(dated_graph(size), **own, **options)


def queries_by_time(folder, size, **options):
    own = {"by_time": True, "mark_repeats": False}
    return tkd.LinkPredictionDataset(dated_graph(size), **own | options)


def with_given_candidates(folder, size, **options):
    lists = [[(i + k) % 40 if k < i % 5 else -1 for k in range(4)] for i in range(size)]
    own = {"hard_negatives": {"head": lists, "tail": lists[::-1]}, "neg_hard": 2, "in_batch": True}
    return tkd.SharedSamplingDataset(graph(size), chunk_size=1, **own, **COMPACT, **options)


def on_judgements(folder, size, **options):
    queries, corpus = ({str(i): WORDS[i % 5] * (1 + i % 3) for i in range(n)} for n in (size, 9))
    qrels = [(i // 2, i % 9, 1) for i in range(size)]
    own = {"hard_negatives": dict.fromkeys(queries, ("0", "3", "6")), "neg_hard": 1}
    data = (queries, corpus, qrels, tokenizer("bert-base-cased"))
    return tkd.RetrievalDataset(*data, **own, **options)


def judged_rows(batch):
    documents, tokens = batch["document_ids"][batch["labels"]], batch["query"]["input_ids"]
    pairs = zip(batch["query_ids"].tolist(), documents.tolist(), strict=True)
    return [(pair, ids[ids > 0].tolist()) for pair, ids in zip(pairs, tokens, strict=True)]


def from_a_file(folder, size, **options):
    if not (path := folder / f"pairs-{size}.jsonl").exists():
        rows = ({"a": [1], "b": [2 + i] * (1 + i % 5), "qid": f"q{i}"} for i in range(size + 3))
        # Several ranks may write this at once.
        (draft := folder / str(os.getpid())).write_text("\n".join(map(json.dumps, rows)))
        draft.replace(path)
    collate = tkd.PairCollator(separators=[[98], [99]], pad_id=0, keep=["qid"])
    return tkd.PairDataset.load(path, collate, **options).split(3)[0]


def mixed(folder, size, **options):
    """The second source has a number of rows that all the tests' ranks divide."""
    sizes = {"a": size - 24, "b": 24} if size > 30 else {"a": size}
    sources = {name: Squares(own, **options) for name, own in sizes.items()}
    return tkd.mix(sources, seed=options.get("seed", 0) * options["shuffle"])


def mixed_rows(batch):
    return [((batch["source"], key), rest) for key, rest in square_rows(batch)]


def open_queries(folder, size, **options):
    return OpenQueryDataset(graph(9), [n % 40 for n in range(size)], 1, **options)


def query_rows(keys, pairs):
    def rows(batch):
        owners, answers = batch[pairs]
        queries = torch.column_stack([batch[key] for key in keys]).tolist()
        return [
            (tuple(query), answers[owners == row].tolist()) for row, query in enumerate(queries)
        ]

    return rows


class Squares(tkd.BatchDataset):
    """A user's own dataset, written with public names alone."""

    def make_batch(self, rows, rng):
        x = torch.from_numpy(rows)
        return {"x": x, "square": x**2, "noise": torch.from_numpy(rng.random(len(rows)))}


def square_rows(batch):
    return list(zip(batch["x"].tolist(), batch["square"].tolist(), strict=True))


def add_noise(batch, rng):
    return {**batch, "more_noise": torch.from_numpy(rng.random(3))}


def mapped(build):
    return lambda folder, size, **options: build(folder, size, **options).map(add_noise)


RICH = {"pools": "train", "degree_power": 0.75, "subsampling": True, "filter_by": [(0, 0, 1)]}
COMPACT = {"neg_ent": 3, "compact": True, "with_index": True}

CASES = {
    "normal": Case(on_graph(tkd.NormalSamplingDataset, neg_ent=3, neg_rel=1), triple_rows),
    "cross": Case(on_graph(tkd.CrossSamplingDataset, neg_ent=3, layout="grouped"), triple_rows),
    "pooled": Case(on_graph(tkd.NormalSamplingDataset, neg_ent=3, pools="train"), triple_rows),
    "weighted": Case(on_graph(tkd.NormalSamplingDataset, neg_ent=3, **RICH), triple_rows),
    "shared": Case(on_graph(tkd.SharedSamplingDataset, neg_ent=3, chunk_size=1), shared_rows),
    "compact": Case(
        on_graph(tkd.CrossSamplingDataset, layout="grouped", **COMPACT), compact_rows(triple_rows)
    ),
    "compact-shared": Case(
        on_graph(tkd.SharedSamplingDataset, chunk_size=1, **COMPACT), compact_rows(shared_rows)
    ),
    "hard": Case(with_given_candidates, compact_rows(shared_rows)),
    "global": Case(
        on_graph(tkd.SharedSamplingDataset, chunk_size=1, in_batch="global"),
        lambda b: [
            (tuple(p), int(own[at]))
            for p, own, at in zip(b["positives"].tolist(), b["negatives"], b["labels"], strict=True)
        ],
    ),
    "retrieval": Case(on_judgements, judged_rows),
    "log-q": Case(
        on_graph(tkd.SharedSamplingDataset, chunk_size=1, degree_power=0.5, with_log_q=True),
        lambda b: list(zip(map(tuple, b["positives"].tolist()), b["log_q"].tolist(), strict=True)),
    ),
    "typed-shared": Case(
        on_typed_facts(tkd.SharedSamplingDataset, chunk_size=1),
        timed_rows(shared_rows),
        elastic=False,
    ),
    "typed": Case(on_typed_facts(tkd.CrossSamplingDataset), timed_rows(triple_rows)),
    "subgraph": Case(
        on_graph(tkd.SubgraphDataset, fanouts=[3, 2], neg_ent=3, with_index=True),
        compact_rows(triple_rows),
    ),
    "subgraph-valid": Case(held_out_subgraphs, compact_rows(triple_rows)),
    "subgraph-past": Case(subgraphs_of_the_past, compact_rows(triple_rows), elastic=False),
    "queries-by-time": Case(queries_by_time, query_rows(["triples"], "tail_known"), elastic=False),
    "open-queries": Case(
        open_queries, lambda b: list(zip(b["index"].tolist(), b["entities"].tolist(), strict=True))
    ),
    "one-to-many": Case(with_distinct_queries, query_rows(["entities", "relations"], "answers")),
    "link-prediction": Case(with_test_split, query_rows(["triples"], "tail_known")),
    "tfrecord": Case(on_records(""), record_rows),
    "tfrecord-gzip": Case(on_records(".gz"), record_rows),
    "tfrecord-train-part": Case(split_records("", 0), record_rows),
    "tfrecord-valid-part": Case(split_records(".gz", 1), record_rows),
    "tfrecord-lists": Case(on_lists, record_rows),
    "dependency": Case(on_sentences(), sentence_rows),
    "dependency-budget": Case(on_sentences(max_tokens=60), sentence_rows, elastic=False),
    "dependency-windows": Case(on_windows, window_rows),
    "pairs": Case(on_pairs(bucket=True), pair_rows),
    "pairs-random": Case(on_pairs(), pair_rows),
    "pair-groups-budget": Case(on_pairs("text", max_tokens=90), pair_rows, elastic=False),
    "own": Case(lambda folder, size, **options: Squares(size, **options), square_rows),
    "pairs-cached": Case(from_a_file, pair_rows),
    "mixture": Case(mixed, mixed_rows),
    "mapped": Case(mapped(on_graph(tkd.CrossSamplingDataset, neg_ent=3)), triple_rows),
}


def case_in(folder, name):
    case = Case(**{field: getattr(CASES[name], field) for field in Case.__dataclass_fields__})
    case.folder, case.name = folder, name
    return case
