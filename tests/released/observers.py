"""Reduces a stored object to a digest of all that a user can see in it.

An archive holds the digests that its release computed, so an observer never changes what it
sees. Where a default has changed, it passes the option that gives the old batches.
"""

import hashlib

import torchkg_data as tkd
from tests.helpers import epoch, plain

SPLITS = ("train", "valid", "test")


def graph_facts(kg):
    arrays = [kg.train, kg.valid, kg.test, kg.num_duplicates]
    labels = [list(kg.entities), list(kg.relations), kg.entities.id(kg.entities.label(1))]
    return [arrays, labels, dict(kg.summary()), epoch(tkd.NormalSamplingDataset(kg, 7, neg_rel=1))]


def column_facts(kg):
    rows = [(kg.to_arrow(s).to_pydict(), str(kg.to_arrow(s).schema)) for s in SPLITS]
    ids = [getattr(kg, s) for s in SPLITS] + [kg.negatives(s) for s in SPLITS]
    labels = [list(own or ()) for own in (kg.entities, kg.relations, kg.types)]
    others = [kg.entity_types, kg.times, kg.num_duplicates, kg.entities.ids(list(kg.entities))]
    subgraphs = tkd.SubgraphDataset(kg, 7, fanouts=[2], neg_ent=2, history="all")
    return [rows, ids, labels, others, epoch(subgraphs)]


def layout_facts(kg):
    """A graph remembers how its table was laid out, and reads later rows in the same way."""
    return [column_facts(kg), column_facts(kg.extend("later.csv")), kg.encode("first.csv")]


def candidate_facts(kg):
    return [column_facts(kg), epoch(tkd.LinkPredictionDataset(kg, "test", candidates="official"))]


def bank_facts(bank):
    return [[(*s, s.comments, s.columns) for s in bank], dict(bank.rels), dict(bank.summary())]


def schema_facts(schema):
    labels = {name: list(feature.vocabulary or ()) for name, feature in schema.items()}
    return [repr(dict(schema)), schema.groups, labels]


# How to observe an object, by the start of its name.
OBSERVERS = {
    "graph": graph_facts,
    "columns": column_facts,
    "layout": layout_facts,
    "candidates": candidate_facts,
    "labels": lambda labels: [list(labels), labels.id(labels.label(1)), "x" in labels],
    "bank": bank_facts,
    "sentence": lambda s: [*s, s.position, s.comments, s.columns, s.is_projective],
    "schema": lambda schema: [repr(dict(schema)), schema.groups],
    "numbering-schema": schema_facts,
    "records": epoch,
    "ragged": lambda rows: [type(rows).__name__, rows.tolist()],
    "summary": dict,
    "table": lambda table: [list(table), table.best(), table.arrays()],
    "trial": list,
}


def kind_of(name):
    return name.partition("/")[0]


def observe(name, value):
    seen = OBSERVERS[kind_of(name)](value)
    return hashlib.sha256(ascii(plain(seen)).encode()).hexdigest()[:24]


def opened(name):
    """Open the stored file or folder whose name is its kind, a slash and its path."""
    kind, _, path = name.partition("/")
    openers = {
        "labels": tkd.Vocabulary.load,
        "numbering-schema": tkd.get_feature_description,
        "records": lambda path: tkd.TFRecordDataset(path, batch_size=4),
        "table": tkd.MeasurementTable.load,
    }
    return openers.get(kind, lambda path: tkd.KnowledgeGraph.load(path, verify=True))(path)
