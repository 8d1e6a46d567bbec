"""The first stage: finds the format, the tables and the maps of what a caller has given."""

import errno
import os
from collections.abc import Mapping, Sequence
from typing import Any

from torchkg_data._io.opening import location
from torchkg_data._runtime.arguments import choice
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.layout import later_roles, takes_ids
from torchkg_data.kg.ingest.options import FileOptions, LoadOptions, checked_options
from torchkg_data.kg.ingest.readers import FORMATS, TABLE_FORMATS, ogb
from torchkg_data.kg.ingest.readers.base import Format, open_table, recognised, unknown_format
from torchkg_data.kg.ingest.readers.folder import FolderOfTables
from torchkg_data.kg.ingest.readers.memory import MemoryTable
from torchkg_data.kg.ingest.readers.rdf.blank_nodes import scope_files, scope_later_file
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Table
from torchkg_data.kg.triples import SPLITS


def locate(given: Any, options: LoadOptions, progress: bool) -> Contents:
    """Look into a file or a folder, or into the dict of an OGB dataset."""
    if isinstance(given, Mapping):
        FORMATS["ogb"].check_options("the dict", options)
        return ogb.contents_of("the splits", given, options)
    source = Source(location(given), options, progress)
    format = format_of(source)
    format.check_options(source.path, options)
    scope_files(contents := format.contents(source), source.path)
    return contents


def format_of(source: Source) -> Format:
    """Return the format that the options name, or else the one that recognises `source`."""
    name = choice("format", source.options["format"], (*FORMATS, None))
    named, is_folder = FORMATS.get(name or ""), source.listing is not None
    if source.options["files"] is not None:
        if not is_folder:
            raise ValueError(f"files names the tables of a folder, but {source.path} is no folder")
        if isinstance(named, FolderOfTables):
            return named
        folders = {name: own for name, own in FORMATS.items() if isinstance(own, FolderOfTables)}
        own = None if name == "openke" else recognised(source, folders)
        return own or FORMATS["openke" if FORMATS["openke"].recognises(source) else "folder"]
    if named:
        is_of_each_table = name in TABLE_FORMATS and is_folder and not named.recognises(source)
        return FORMATS["folder"] if is_of_each_table else named
    if found := recognised(source, FORMATS):
        return found
    if is_folder:
        wanted = "train2id.txt, and no table named train, such as train.txt"
        problem = f"The folder has no {wanted}. Other tables can be named in the argument files"
        raise FileNotFoundError(errno.ENOENT, problem, source.path)
    raise unknown_format(source, FORMATS)


def locate_tables(tables: Sequence[Any], options: LoadOptions) -> Contents:
    """Take tables of labels in memory, of which there is one or None for each split."""
    train: Any = [] if tables[0] is None else tables[0]
    given, roles = zip(SPLITS, (train, *tables[1:]), strict=True), Roles.of(options)
    opened = {split: [MemoryTable(split, roles, own)] for split, own in given if own is not None}
    return Contents(opened, options)


def locate_later_rows(
    graph: GraphData, rows: Any, split: str, given: Mapping[str, Any], *, whole: bool
) -> Contents:
    """Take one table for a graph that exists. With `whole`, its rows are to join the graph."""
    options = checked_options({"ids": takes_ids(graph), **given}, FileOptions)
    options["grow"], in_memory = whole, not isinstance(rows, (str, os.PathLike))
    choice("format", options["format"], (*TABLE_FORMATS, None))
    roles = later_roles(graph, given, in_memory=in_memory, whole=whole)
    if in_memory:
        table: Table = MemoryTable("rows", roles, rows)
    elif (source := Source(location(rows), options, roles=roles)).listing is None:
        table = open_table(source, TABLE_FORMATS)
        scope_later_file(table, graph, split, joins=whole)
    else:
        raise ValueError(f"{source.path} is a folder. Name one table of it")
    extra = graph.extra["train"] if whole else {}
    return Contents(
        {split: [table]}, options, earlier_extra=extra, start=graph if whole else None
    ).with_ids_of(graph)
