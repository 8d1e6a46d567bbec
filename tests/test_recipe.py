"""The training recipe in examples/, and its copy in the demo."""

import itertools
import re

import numpy as np
import pytest
import torch

import torchkg_data as tkd
from examples import recipe
from tests.contract.cases import graph
from torchkg_data.cli.demo_model import TranslationModel


def two_chunks(kg):
    return tkd.SharedSamplingDataset(kg, 6, chunk_size=3, neg_ent=8, compact=True)


def as_complex(rows):
    return torch.complex(*rows.chunk(2, -1))


def by_the_formula(name, given, relation, answer):
    """Return a triple's score and its penalty, as the recipe's docstrings state them."""
    if name == "translation":
        scale, move = relation.chunk(2)
        squared = (scale * given + move - answer).square().sum()
        return -squared / 2, 0.06 * squared
    query, answer = as_complex(given) * as_complex(relation), as_complex(answer)
    return (query * answer.conj()).real.sum(), 0.05 * (query.norm() ** 2 + answer.norm() ** 2)


@pytest.mark.parametrize("name", recipe.MODELS)
def test_a_step_is_adagrad_by_row_on_the_softmax_loss_of_the_whole_tables(name):
    kg = graph(200)
    true = set(map(tuple, kg.train.tolist()))
    embeddings = recipe.Embeddings(kg, recipe.MODELS[name], 4)
    tables = embeddings.entities, embeddings.relations
    sums, masked = [table.sums.clone() for table in tables], 0
    for batch in itertools.islice(two_chunks(kg), 4):
        entities, relations = (table.weights.clone().requires_grad_() for table in tables)
        ids, asks_tail, loss = batch["entity_ids"].tolist(), batch["mode"] == "tail_batch", 0
        for row, (head, r, tail) in enumerate(batch["positives"].tolist()):
            given, answer = (ids[head], ids[tail]) if asks_tail else (ids[tail], ids[head])
            query = entities[given], relations[r if asks_tail else r + kg.num_relations]
            positive, penalty = by_the_formula(name, *query, entities[answer])
            scores = [positive]
            for other in (ids[place] for place in batch["negatives"][row // 3]):
                if ((given, r, other) if asks_tail else (other, r, given)) in true:
                    masked += 1
                else:
                    scores.append(by_the_formula(name, *query, entities[other])[0] + recipe.MARGIN)
            loss = loss + penalty - torch.stack(scores).log_softmax(0)[0]
        loss.backward()

        assert embeddings.step(batch) == pytest.approx(loss.item() / 6, rel=1e-4)
        for table, old, total in zip(tables, (entities, relations), sums, strict=True):
            total += old.grad.square().mean(1)
            expected = old.detach() - table.rate * old.grad / total.sqrt()[:, None]
            torch.testing.assert_close(table.weights, expected)
    assert masked


def test_the_demo_trains_the_recipes_model():
    kg = graph(200)
    torch.manual_seed(0)
    embeddings = recipe.Embeddings(kg, recipe.MODELS["translation"], 8)
    demo = TranslationModel(kg, 8)
    for batch in itertools.islice(two_chunks(kg), 6):
        assert demo.step(batch) == pytest.approx(embeddings.step(batch).item(), rel=1e-4)
    heads, relations, _ = torch.tensor(kg.train).long().T
    for side in ("head", "tail"):
        expected = embeddings.score(heads, relations, side)
        torch.testing.assert_close(demo.score(heads, relations, side), expected)


@pytest.mark.parametrize("name", recipe.MODELS)
def test_the_recipe_learns_a_table_and_predicts_new_tails_by_label(name, data, monkeypatch, capsys):
    folder = data / "kg/codex-s"
    monkeypatch.setattr("sys.argv", ["recipe.py", str(folder), "--model", name, "--epochs", "6"])
    recipe.main()
    output = capsys.readouterr().out
    assert float(re.search(r"test MRR ([\d.]+)", output)[1]) > 0.3
    train = set(map(tuple, np.loadtxt(folder / "train.txt", str).tolist()))
    predictions = re.findall(r"\((\w+), (\w+), \?\) predicted (.*); held out", output)
    assert len(predictions) == 5
    for head, relation, tails in predictions:
        assert re.fullmatch(r"Q\d+, Q\d+, Q\d+", tails)
        assert train.isdisjoint((head, relation, tail) for tail in tails.split(", "))
