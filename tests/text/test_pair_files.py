"""Pairs from files: the formats, the cache, splits, batches of columns, and answers."""

import json
import os
import pickle

import pandas as pd
import pytest
import torch

import torchkg_data as tkd
from tests.helpers import epoch, plain, tokenizer
from torchkg_data.text.tokens.tokenizer import Tokenizer

ROWS = [
    {
        "qid": f"q{n // 3}",
        "query": f'"Who" is {n // 3}?',
        "passage": 'A 5" cat, ' * (1 + n % 4) + "sat",
        "label": n % 2,
    }
    for n in range(30)
]
TABLE = pd.DataFrame(ROWS)


def collator(name="bert-base-cased", **options):
    return tkd.PairCollator(tokenizer(name), keys=["query", "passage"], **options)


def write_glue(path):
    lines = ["\t".join(map(str, row)) for row in [TABLE.columns, *TABLE.values]]
    path.write_text("\r\n".join(lines), "utf-8-sig")


WRITERS = {
    "glue.tsv": write_glue,
    "pandas.tsv": lambda path: TABLE.to_csv(path, sep="\t", index=False),
    "a.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "a.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "a.parquet": TABLE.to_parquet,
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/pairs"


@pytest.fixture
def glue(tmp_path):
    write_glue(tmp_path / "glue.tsv")
    return tmp_path / "glue.tsv"


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_the_batches_and_the_states_of_its_rows(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    for _ in range(2):
        expected = tkd.PairDataset(ROWS, collator(keep=["qid"]), max_tokens=100)
        loaded = tkd.PairDataset.load(path, collator(keep=["qid"]), max_tokens=100)
        assert loaded.state_dict() == expected.state_dict()
        assert epoch(pickle.loads(pickle.dumps(loaded))) == epoch(loaded) == epoch(expected)


def test_the_cache_serves_only_the_same_content_tokenizer_and_options(glue, cache, monkeypatch):
    def check(**options):
        rows = pd.read_csv(glue, sep="\t", quoting=3)
        expected = epoch(tkd.PairDataset(rows, collator(**options), 8))
        assert epoch(tkd.PairDataset.load(glue, collator(**options), 8)) == expected

    for options in ({}, {"max_length": 9}, {"seq_mask": 2}, {"name": "roberta-base"}):
        check(**options)
    stamp = glue.stat()
    glue.write_bytes(glue.read_bytes().replace(b"cat", b"dog"))
    os.utime(glue, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    check()
    for entry in cache.glob("*/0"):
        entry.write_bytes(entry.read_bytes()[::-1])
    check()
    collate = collator()
    monkeypatch.setattr(Tokenizer, "with_offsets", lambda *_: 1 / 0)
    assert len(tkd.PairDataset.load(glue.rename(glue.with_name("moved.tsv")), collate, 8)) == 4


def test_a_cache_that_cannot_be_written_loses_nothing(glue, monkeypatch):
    monkeypatch.setenv("TORCHKG_DATA_CACHE", str(glue))
    with pytest.warns(tkd.DataWarning, match="cannot be cached"):
        loaded = tkd.PairDataset.load(glue, collator(), 8)
    assert epoch(loaded) == epoch(tkd.PairDataset(ROWS, collator(), 8))


def test_a_file_without_a_header_loses_no_row_and_a_fault_names_its_file(tmp_path):
    (path := tmp_path / "cola.tsv").write_text("gj04\t1\t\tIt sat.\ngj04\t0\t*\tSat it.\n")
    collate = tkd.PairCollator(tokenizer("bert-base-cased"), keys=[3], label=1)
    with pytest.raises(tkd.DataError, match=r"cola\.tsv: the first row.*header=False"):
        tkd.PairDataset.load(path, collate, 2)
    [batch] = tkd.PairDataset.load(path, collate, 2, header=False, shuffle=False)
    assert batch["labels"].tolist() == [1, 0]
    path.write_text("a\tb\nx\ty\nx\n")
    with pytest.raises(tkd.DataError, match=r"cola\.tsv, line 3: expected 2 fields"):
        tkd.PairDataset.load(path, collate, 2)


@pytest.mark.parametrize("options", [{}, {"max_length": 16, "stride": 2}])
def test_a_split_keeps_the_rows_of_a_query_together(options, glue):
    parts = tkd.PairDataset.load(glue, collator(**options), max_tokens=90).split(0.2, by="qid")
    train, valid = ({int(row) for batch in part for row in batch["index"]} for part in parts)
    assert (sorted([*train, *valid]), len(valid)) == (list(range(30)), 6)
    assert {row // 3 for row in train}.isdisjoint(row // 3 for row in valid)
    with pytest.raises(ValueError, match="other data"):
        parts[0].load_state_dict(parts[1].state_dict())


@pytest.mark.slow
def test_the_datamodule_takes_paths_and_a_share(glue):
    options = {"valid": 0.2, "split_by": "qid", "predict": glue, "keys": ["query", "passage"]}
    data = tkd.PairDataModule(glue, "bert-base-cased", 8, seed=3, **options)
    train, valid = tkd.PairDataset(ROWS, collator(), 8, seed=3).split(0.2, "qid", 3)
    assert epoch(data.train_dataloader()) == epoch(train)
    [batch] = data.val_dataloader()
    assert batch["index"].tolist() == sorted(next(iter(valid))["index"].tolist())
    assert len(data.predict_dataloader()) == 4


@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_of_records_is_collated_as_its_rows_are(workers, tmp_path):
    rows = [row | {"ids": [7] * (1 + n % 3)} for n, row in enumerate(ROWS)]
    with tkd.TFRecordWriter(tmp_path / "r") as writer:
        for row in rows:
            writer.write(row | {"padded": [*row["ids"], 0, 0][:3]})
    records = tkd.TFRecordDataset(tmp_path / "r", None, 30, mark_repeats=True)
    collate = tkd.PairCollator(tokenizer("bert-base-cased"), keys=["query", "ids", "padded"])
    [batch] = records.loader(collate_fn=collate, num_workers=workers)
    assert not batch.pop("repeated").any()
    assert plain(batch) == plain(collate([row | {"padded": row["ids"]} for row in rows]))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("sizes", [{"batch_size": 16}, {"max_tokens": 900}])
def test_the_gold_positions_give_back_squads_answers(sizes, side, data, tmp_path):
    articles = json.loads((data / "qa/xquad.en.json").read_text("utf-8"))["data"][:2]
    (path := tmp_path / "squad.json").write_text(json.dumps({"version": 1, "data": articles}))
    own = tokenizer("bert-base-cased", padding_side=side)
    collate = tkd.PairCollator(own, 96, stride=40, spans="answers")
    dataset, logits = tkd.PairDataset.load(path, collate, shuffle=False, **sizes), ([], [])
    for batch in dataset:
        for found, key in zip(logits, ("start_positions", "end_positions"), strict=True):
            found.append(torch.nn.functional.one_hot(batch[key], batch["input_ids"].shape[1]) * 9.0)
    gold = [q["answers"][0]["text"] for a in articles for p in a["paragraphs"] for q in p["qas"]]
    padded = [
        torch.nn.utils.rnn.pad_sequence([row for part in own for row in part], True, -100)
        for own in logits
    ]
    answers = dataset.best_answers(*logits, longest=60)
    assert answers == dataset.best_answers(*padded, longest=60, allow_empty=True)
    assert all(text in found for text, found in zip(gold, answers, strict=True))
    assert sum(map(str.__eq__, gold, answers)) > 0.97 * len(gold)
    with pytest.raises(ValueError, match="windows"):
        dataset.best_answers(padded[0][1:], padded[1][1:])


def test_a_mistyped_label_is_answered_with_the_nearest_name():
    row = {"query": "a", "passage": "b", "score": 0.5, "entailment_judgment": 1}
    with pytest.raises(tkd.DataError, match="but it has 'entailment_judgment'"):
        collator(label="entailment")([row])
