"""Every route into a graph, each as a function from one description of the input to the graph.

A route writes its files into the working folder.
"""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import torchkg_data as tkd

KG = tkd.KnowledgeGraph
NAMES = ["head", "relation", "tail"]
ENTITIES, RELATIONS = ("cat", "ann", "dan", "bob"), ("likes", "knows")


@dataclass(frozen=True)
class Input:
    """Triples of ids, and their labels. A route for labels spells each id by its label."""

    train: tuple = ((1, 0, 3), (3, 1, 0), (0, 0, 2))
    test: tuple = ((2, 1, 1),)
    false: tuple = ()  # These belong to train.
    entities: tuple = ENTITIES
    lines: tuple | None = None  # The lines of the map of entities, as (label, id), if they differ.
    others: dict = field(default_factory=dict)  # More columns of train, which get no role.

    def frame(self, rows, as_labels):
        """An id that has no label is spelt as a label that no map has."""
        listed = [dict(enumerate(own)) for own in (self.entities, RELATIONS, self.entities)]
        if as_labels:
            rows = [[own.get(id, "eve") for own, id in zip(listed, r, strict=True)] for r in rows]
        return pd.DataFrame(rows, columns=NAMES, dtype=object if as_labels else np.int64)

    def frames(self, as_labels):
        train = self.frame(self.train, as_labels).assign(**self.others)
        return train, self.frame(self.test, as_labels)

    def marked(self):
        """Return train with the false triples in it, and the option that reads their marks."""
        train = self.frames(True)[0]
        if not self.false:
            return train, {}
        parts = train.assign(holds=1), self.frame(self.false, True).assign(holds=0)
        return pd.concat(parts), {"truth": "holds"}

    @property
    def vocabularies(self):
        return {"entities": self.entities, "relations": RELATIONS}


def write(name, rows):
    Path(name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")


def write_maps(given, entities, relations, order):
    lines = given.lines or [(label, id) for id, label in enumerate(given.entities)]
    write(entities, [line[::order] for line in lines])
    write(relations, [(label, id)[::order] for id, label in enumerate(RELATIONS)])


def write_tables(given, suffix, as_labels):
    tables = dict(zip(("train", "test"), given.frames(as_labels), strict=True))
    tables |= {"train_negatives": given.frame(given.false, as_labels)} if given.false else {}
    for name, frame in tables.items():
        if suffix == "parquet":
            frame.to_parquet(f"{name}.parquet", index=False)
        else:
            frame.to_csv(f"{name}.{suffix}", sep="\t", index=False, quoting=csv.QUOTE_NONE)


def tables(suffix="txt"):
    def prepare(given):
        write_tables(given, suffix, as_labels=True)
        write_maps(given, "entities.dict", "relations.dict", -1)
        return {}

    return prepare


def given_maps(given):
    write_tables(given, "txt", as_labels=True)
    write_maps(given, "e.map", "r.map", 1)
    return {"entities": "e.map", "relations": "r.map"}


def own_ids(given):
    write_tables(given, "txt", as_labels=False)
    write_maps(given, "entity2id.txt", "relation2id.txt", 1)
    return {"ids": True}


def dglke(given):
    write_tables(given, "txt", as_labels=False)
    write_maps(given, "entities.dict", "relations.dict", -1)
    return {"format": "dglke"}


def openke(given):
    for name, rows in (
        ("train", given.train),
        ("test", given.test),
        ("train_negatives", given.false),
    ):
        write(f"{name}2id.txt", [[len(rows)], *((h, t, r) for h, r, t in rows)])
    write_maps(given, "entity2id.txt", "relation2id.txt", 1)
    return {}


def openke_with_its_own_map(given):
    return openke(given) | {"entities": "entity2id.txt"}


def loaded(prepare):
    return lambda given: KG.load(".", **prepare(given))


def built(prepare):
    return lambda given: KG.build(".", "../built.tkg", **prepare(given))


def constructor(given):
    return KG(given.frames(False)[0], test=given.test, **given.vocabularies)


def from_labelled(given):
    train, options = given.marked()
    return KG.from_labelled(train, test=given.frames(True)[1], **given.vocabularies, **options)


def extended(given):
    """The graph starts with the first training row, and then gets test and the other rows."""
    train, options = given.marked()
    kg = KG.from_labelled(train[:1], **given.vocabularies, **options)
    return kg.extend(given.frames(True)[1], "test").extend(train[1:])


def extended_from_files(given):
    train, options = given.marked()
    train[1:].to_parquet("later.parquet", index=False)
    given.frames(True)[1].to_csv("test.csv", index=False)
    kg = KG.from_labelled(train[:1], **given.vocabularies, **options)
    return kg.extend("later.parquet").extend("test.csv", "test")


def encoded(given):
    kg = KG(Input().train, **given.vocabularies)
    train, test = map(kg.encode, given.frames(True))
    return KG(train, test=test, **given.vocabularies)


def datamodule(given):
    return tkd.KGDataModule(".", 2, **own_ids(given)).kg


# What the input of each route can express.
IDS, LABELS, FALSE, MAPS, COLUMNS, GROWS = "ids", "labels", "false", "maps", "columns", "grows"
EXPORTED, FORMS = "exported", ("text", "parquet")  # Such a folder is like one from `export`.
ROUTES = {
    "constructor": (constructor, {IDS, COLUMNS}),
    "from_labelled": (from_labelled, {LABELS, FALSE, COLUMNS}),
    "extend": (extended, {GROWS, FALSE, COLUMNS}),
    "extend from files": (extended_from_files, {GROWS, FALSE, COLUMNS}),
    "encode": (encoded, {LABELS}),
    "datamodule": (datamodule, {IDS, FALSE, MAPS, COLUMNS}),
}
for name, prepare, has in [
    ("text", tables(), {LABELS, COLUMNS}),
    ("parquet", tables("parquet"), {LABELS, COLUMNS}),
    ("given maps", given_maps, {LABELS, COLUMNS}),
    ("ids=True", own_ids, {IDS, COLUMNS}),
    ("dglke", dglke, {IDS, COLUMNS}),
    ("openke", openke, {IDS}),
    ("openke and its own map", openke_with_its_own_map, {IDS}),
]:
    has |= {EXPORTED} if prepare in (openke, openke_with_its_own_map) or name in FORMS else set()
    ROUTES[f"load {name}"] = loaded(prepare), has | {FALSE, MAPS}
    ROUTES[f"build {name}"] = built(prepare), has | {FALSE, MAPS}
