"""Decides which files share their blank nodes, since a name such as _:b0 holds in one document.

A node keeps its name unless another document has that name already. Then its label also has the
tag of its own document, as in _:b0/5e1f09c2.

A graph's `documents` give the tag of each file that it got blank nodes from, both by the file's
checksum and by its key. So a file that comes again, or a later shard, finds the nodes that it has.
"""

import os
import re
from collections.abc import Callable
from functools import partial

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.readers.rdf.statements import RDFTable, Scope
from torchkg_data.kg.ingest.table import Table
from torchkg_data.kg.triples import SPLIT_WORDS

_SHARD = re.compile(r"\d+(?=-of-\d)|(?<![a-z])part[_.-]?\d+")
_SPLIT = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS.values())})(?![a-z])([_.-]neg(ative)?s?)?")

Tag = Callable[[], str]  # Finding a tag may take a pass over a file, so it is put off.


def scope_files(contents: Contents, path: str) -> None:
    """Keep apart the documents that `files` joins in train. Held-out rows name their nodes."""
    tables = [table for part in (contents, *contents.negatives) for table in part.every_table]
    keys = {
        table: _key(table.name.removeprefix(path) or os.path.basename(path))
        for table in tables
        if isinstance(table, RDFTable)
    }
    firsts: dict[str, RDFTable] = {}
    for one in contents.tables.get("train", ()):
        if isinstance(one, RDFTable):
            firsts.setdefault(keys[one], one)
    are_joined = len(firsts) > 1 and "train" in (contents.options["files"] or {})
    owners: dict[str, RDFTable] = {}

    def claimed(owner: RDFTable, name: str) -> str:
        return name if owners.setdefault(name, owner) is owner else f"{name}/{owner.checksum()}"

    for table, key in keys.items():
        named = partial(claimed, firsts[key]) if are_joined and key in firsts else None
        table.scope = Scope(key, firsts.get(key, table).checksum, named, partial(claimed, table))


def scope_later_file(table: Table, graph: GraphData, split: str, *, joins: bool) -> None:
    """Relate a file to the documents of a graph. With `joins`, its rows are to join the graph."""
    if not isinstance(table, RDFTable):
        return
    name, documents = os.path.basename(table.name), graph.documents or {}
    key = _key(name)
    is_sequel = not joins or split != "train" or bool(_SHARD.search(name) and key in documents)

    def is_new() -> bool:
        return joins and table.checksum() not in documents

    def tag() -> str:
        own = table.checksum()
        return documents.get(own) or (documents.get(key, own) if is_sequel else own)

    def label(tag: Tag, is_shared: bool, name: str) -> str:
        tagged = f"{name}/{tag()}"
        is_taken = not is_shared and is_new() and name in graph.entities
        return tagged if is_taken or tagged in graph.entities else name

    named, unnamed = partial(label, tag, is_sequel), partial(label, table.checksum, False)
    table.scope = Scope(key, tag, named, unnamed)


def _key(name: str) -> str:
    """Return what the names of all the shards and splits of one document have in common."""
    name = without_codec_suffix(name).lower().lstrip("/\\")
    name = re.sub(r"(?<=-of-)(\d+)-[0-9a-f]+", r"\1", name)  # Each shard may have its own hash.
    return _SPLIT.sub("*", _SHARD.sub("", name))
