"""`RetrievalDataset`, against the dicts that it was given."""

import json

import pandas as pd
import pytest

import torchkg_data as tkd
from tests.helpers import epoch, plain, tokenizer

QUERIES = {f"q{n}": f"what is {n}?" for n in range(14)}
CORPUS = {f"{n:03}": f"It is {n}" + ", or so" * n for n in range(9)}
QRELS = {f"q{n}": {f"{(n + k) % 9:03}": (n + k) % 3 for k in range(4)} for n in range(12)}
RUN = {f"q{n}": [f"{k:03}" for k in range(n % 4, 8, 1 + n % 3)] for n in range(1, 14)}
JUDGED = [(query, id, grade) for query, own in QRELS.items() for id, grade in own.items()]


def dataset(queries=QUERIES, corpus=CORPUS, qrels=QRELS, **options):
    return tkd.RetrievalDataset(queries, corpus, qrels, tokenizer("bert-base-cased"), 5, **options)


@pytest.mark.parametrize("options", [{}, {"hard_negatives": RUN, "neg_hard": 2}])
def test_each_relevant_pair_comes_once_with_its_texts_and_an_exact_mask(options):
    pairs, own = [], tokenizer("bert-base-cased")
    for batch in dataset(**options):
        queries = [[*QUERIES][at] for at in batch["query_ids"]]
        documents = [[*CORPUS][at] for at in batch["document_ids"]]
        for key, texts, ids in (("query", QUERIES, queries), ("document", CORPUS, documents)):
            expected = own([texts[id] for id in ids], padding=True, return_tensors="pt")
            assert plain(batch[key]["input_ids"]) == plain(expected["input_ids"])
        expected = [[QRELS[query].get(id, 0) > 0 for id in documents] for query in queries]
        assert batch["is_true"].tolist() == expected
        answers = [documents[at] for at in batch["labels"]]
        mined = [{id for id in RUN.get(q, ()) if not QRELS[q].get(id)} for q in queries if options]
        assert len(set(documents)) == len(documents)
        assert set(documents) <= set(answers).union(*mined)
        assert all(len(listed & set(documents)) >= min(2, len(listed)) for listed in mined)
        pairs += zip(queries, answers, strict=True)
    assert sorted(pairs) == sorted((query, id) for query, id, grade in JUDGED if grade)


def test_files_and_tables_give_the_batches_of_the_dicts(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    (tmp_path / "qrels").mkdir()
    write("queries.jsonl", (json.dumps({"_id": k, "text": v}) for k, v in QUERIES.items()))
    documents = (
        {"_id": k, "title": "It", "text": v[3:], "metadata": {}} for k, v in CORPUS.items()
    )
    write("corpus.jsonl", map(json.dumps, documents))
    write(
        "qrels/dev.tsv", ["query-id\tcorpus-id\tscore", *("{}\t{}\t{}".format(*r) for r in JUDGED)]
    )
    lines = [f"{query} Q0 {id} 1 0.5 bm25" for query, own in RUN.items() for id in own]
    run = {"hard_negatives": write("run.trec", ["other Q0 x 1 1 bm25", *lines]), "neg_hard": 2}
    expected = epoch(dataset(hard_negatives=RUN, neg_hard=2))
    loaded = tkd.RetrievalDataset.load(tmp_path, tokenizer("bert-base-cased"), 5, "dev", **run)
    assert epoch(loaded) == expected
    assert [tuple(row.values()) for row in loaded.qrels.to_pylist()] == JUDGED
    table = pd.DataFrame(JUDGED, columns=["query_id", "doc_id", "relevance"]).iloc[:, ::-1]
    trec = write("qrels.txt", ("{} 0 {} {}".format(*row) for row in JUDGED))
    marco = write("collection.tsv", map("\t".join, CORPUS.items()))
    for qrels in (table, trec, JUDGED):
        assert epoch(dataset(corpus=marco, qrels=qrels, **run)) == expected
    with pytest.raises(FileNotFoundError, match=r"no train\.tsv, among \['dev.tsv'\]"):
        tkd.RetrievalDataset.load(tmp_path, tokenizer("bert-base-cased"), 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"qrels": {"q1": {"001": 1, "99": 0}}}, r"qrels\['q1'\]: the corpus has no id '99'"),
        ({"qrels": {"x": {"001": 1}}}, "queries has no id 'x'"),
        ({"qrels": {"q1": {"001": 0}}}, "every grade is 0"),
        ({"qrels": [("q1", "001", 1), ("q1", "001", 0)]}, r"row 1: the key \('q1', '001'\)"),
        ({"hard_negatives": {"q1": ["99"]}, "neg_hard": 1}, "the corpus has no id '99'"),
        ({"corpus": [*CORPUS.items(), ("001", "other")]}, "the key '001'"),
    ],
)
def test_wrong_input_is_refused(options, message):
    with pytest.raises(tkd.DataError, match=message):
        dataset(**options)


def test_a_state_is_for_these_texts_alone_and_long_ones_are_counted():
    corpus = CORPUS | {"001": "long " * 600}
    with pytest.raises(tkd.DataError, match=r"1 texts of the corpus are over.*max_length=512"):
        dataset(corpus=corpus)
    other = dataset(corpus=corpus, max_length=512)
    with pytest.raises(ValueError, match="other data"):
        other.load_state_dict(dataset().state_dict())


def test_a_documents_metadata_is_not_read():
    corpus = {id: {"text": "Dogs.", "metadata": {"u": u}} for id, u in (("a", 1), ("b", "x"))}
    [batch] = tkd.RetrievalDataset(
        {"q": "Who?"}, corpus, {"q": {"b": 1}}, tokenizer("bert-base-cased"), 2
    )
    assert batch["is_true"].tolist() == [[True]]
