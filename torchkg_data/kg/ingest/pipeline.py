"""Runs the four stages: `locate`, `read`, `number` and `finish`. Each has a module of its name.

A route into a graph is a function here that locates its input, and has `run` do the rest.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from torchkg_data._io.opening import location
from torchkg_data.errors import Advice, advising
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.contents import Contents, IdMap, ProvenReading
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.files_beside import with_files_beside
from torchkg_data.kg.ingest.finish import check_ranges, finish
from torchkg_data.kg.ingest.keyed_tables import with_columns
from torchkg_data.kg.ingest.locate import locate, locate_later_rows, locate_tables
from torchkg_data.kg.ingest.maps_beside import folder_beside
from torchkg_data.kg.ingest.number import number
from torchkg_data.kg.ingest.options import DEFAULTS, LoadOptions
from torchkg_data.kg.ingest.read import read
from torchkg_data.kg.ingest.readers import FORMATS, arrays
from torchkg_data.kg.ingest.readers.id_maps import as_vocabulary, read_map
from torchkg_data.kg.ingest.readers.rdf import literals
from torchkg_data.kg.ingest.readers.rdf.statements import RDFTable
from torchkg_data.kg.ingest.renumbering import renumbered
from torchkg_data.kg.ingest.source import Source, unchanged
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.kg.ingest.workspace.memory import MemoryWorkspace
from torchkg_data.kg.store import graph_file
from torchkg_data.kg.triples import Triples


def load(given: Any, options: LoadOptions, work: Workspace) -> GraphData:
    """Make a graph from a path, or from the dict of an OGB dataset."""

    def located(options: LoadOptions) -> Contents:
        contents = locate(given, options, work.progress)
        return replace(contents, beside=folder_beside(contents))

    return _settled(located, options, work)


def from_labelled(tables: Sequence[Any], options: LoadOptions, work: Workspace) -> GraphData:
    tables = [list(table) if isinstance(table, Iterator) else table for table in tables]
    return _settled(partial(locate_tables, tables), options, work)


def _settled(
    located: Callable[[LoadOptions], Contents], options: LoadOptions, work: Workspace
) -> GraphData:
    """Begin again whenever the tables prove that they need other options."""
    while True:
        try:
            return _with_given_ids(located(options), work)
        except ProvenReading as proof:
            if (proven := options | proof.options) == options:
                raise
            options = proven


def from_ids(
    tables: Sequence[Any], counts: Sequence[int | None], labels: Sequence[Any], work: Workspace
) -> GraphData:
    """`tables` has an item for each split. The next two have one for entities and relations."""
    return run(arrays.contents_of(tables, counts, labels), work)


def extend(
    graph: GraphData,
    rows: Any,
    split: str,
    options: Mapping[str, Any],
    move_times: bool,
    work: Workspace,
) -> GraphData:
    if split in graph.candidates:
        raise ValueError(f"{split} has official candidates, which new rows would lack")
    contents = locate_later_rows(graph, rows, split, options, whole=True)
    return run(replace(contents, may_move_times=move_times), work)


def encode(graph: GraphData, rows: Any, options: Mapping[str, Any], work: Workspace) -> Triples:
    """Return the ids of each row's triple. Of the last stage, only the ranges concern them."""
    contents = locate_later_rows(graph, rows, "train", options, whole=False)
    contents = replace(contents, on_unknown=Advice("kg.extend gives new labels their ids"))
    with unchanged(contents.sources):
        check_ranges(draft := _draft(contents, work))
    return draft.splits["train"].astype(np.int64)


def run(contents: Contents, work: Workspace) -> GraphData:
    """Read, number and finish what has been located."""
    with unchanged(contents.sources):
        drafts = [_draft(contents, work)]
        # A file of false triples has no say in the ids, so it is numbered after the others.
        for false in contents.negatives:
            true, (entities, relations) = drafts[0], drafts[0].were_ids
            are_ids = None if contents.options["ids"] else (entities, relations)
            extra, maps = true.graph.extra["train"], true.contents.maps
            false = replace(false, earlier_extra=extra, are_ids=are_ids, maps=maps)
            drafts.append(_draft(false.with_ids_of(drafts[-1].graph), work))
        return finish(drafts, work)


def _draft(contents: Contents, work: Workspace) -> Draft:
    with advising(*contents.advice):
        return number(read(contents, work), contents)


def _with_given_ids(contents: Contents, work: Workspace) -> GraphData:
    """Make the graph, with the ids that the options `entities` and `relations` ask for."""
    options = contents.options
    contents = replace(contents, kept=(_given("entities", options), _given("relations", options)))
    rdf = [table for table in contents.every_table if isinstance(table, RDFTable)]
    if options["literals"] and not rdf:
        raise ValueError("only RDF has literals, so leave out that option")
    if contents.saved:
        graph = graph_file.load(contents.saved.path, options["verify"], work.progress)
    else:
        graph = run(contents, work)
    graph = renumbered(graph, contents, work) if contents.has_own_ids else graph
    if wanted := options["literals"]:
        found = (own for table in rdf for own in table.kept_literals)
        columns = literals.columns_of(
            found, graph.entities, () if wanted is True else wanted, rdf[0].name
        )
        graph = with_columns(graph, "entity", columns)
    return with_files_beside(graph, contents)


def _given(kind: str, options: Mapping[str, Any]) -> IdMap | None:
    name, given = f"the given {kind}", options[kind]
    if not isinstance(given, (str, os.PathLike)):
        return None if given is None else IdMap(name, as_vocabulary(kind, given))
    source = Source(location(given), DEFAULTS | {"encoding": options["encoding"]})
    if source.listing is None and not FORMATS["saved"].recognises(source):
        return read_map(source)._replace(name=name)
    return IdMap(name, getattr(load(source.path, DEFAULTS, MemoryWorkspace(False)), kind))
