"""Small graphs with a rule that a model can find."""

import numpy as np

import torchkg_data as tkd

QUICK = {"dimensions": 16, "epochs": 12, "regularisation": 0.02}
HEADER = ("head", "head_type", "relation", "tail", "tail_type", "confidence")
COLUMNS = {"types": ["head_type", "tail_type"], "extra": ["confidence"]}


def clinic_rows(drugs=range(60)):
    """Things are joined if their numbers are equal modulo 6. A quarter of those rows is absent."""
    links = [("drug", "binds", "gene", 48), ("drug", "treats", "disease", 24)]
    return [
        (f"{first}{i}", first, relation, f"{second}{j}", second, 0.5 + i % 5 / 10)
        for first, relation, second, count in links
        for i in drugs
        for j in range(i % 6, count, 6)
        if (i // 6 + j // 6) % 4
    ]


def as_table(rows):
    return dict(zip(HEADER, map(list, zip(*rows, strict=True)), strict=True))


def clinic(rows=None):
    return tkd.KnowledgeGraph.from_labelled(as_table(rows or clinic_rows()), **COLUMNS)


def follows_the_rule(link):
    head, tail = (int("".join(filter(str.isdigit, link[end]))) for end in ("head", "tail"))
    return head % 6 == tail % 6


def noise(size=300, entities=25, relations=3):
    """Random triples, of which some are loops."""
    random = np.random.default_rng(0)
    return tkd.KnowledgeGraph(random.integers(0, [entities, relations, entities], (size, 3)))
