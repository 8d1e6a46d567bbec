"""Writes a graph as one table or as a folder of tables, in any format of tables."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import TRUTH
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, columns_of, ids_and_labels
from torchkg_data.kg.export.dropping import KEEP_ALL, NoPlaceError, parts_of, require_place
from torchkg_data.kg.export.files import File, TextFile, write_files, write_folder
from torchkg_data.kg.export.parquet_files import label_column_files
from torchkg_data.kg.export.text_limits import BETWEEN_TABS, require_plain_labels
from torchkg_data.kg.export.trial import reads_back
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.ingest.layout import exported_names
from torchkg_data.kg.ingest.readers import TABLE_FORMATS
from torchkg_data.kg.ingest.readers.folder import DICTIONARIES, MANIFEST
from torchkg_data.kg.triples import NEGATIVES, SPLITS

# This yields the ways to write a table that has these columns, with the plainest first.
Ways = Callable[[dict[str, Column]], Iterable[File]]


def tables_of(data: GraphData, path: str, format: str) -> dict[str, Facts]:
    """Return the rows of each table: of one if `path` has the format's suffix, or of a folder."""
    data.require_distinct_labels()
    is_one = TABLE_FORMATS[format].is_named(path)
    unheld = ["candidates", *["valid", "test", "entity_columns", "relation_columns"] * is_one]
    lost = [part for part in parts_of(data) if part in unheld]
    lost += ["negatives"] * (is_one and any(s not in ("train", *lost) for s in data.negatives))
    names = zip(data.extra["train"], exported_names(data)["extra"], strict=True)
    renamed = [own for own, name in names if own != name]
    folder = Advice("Name a folder, without that suffix, and pass {}", format=format)
    advice = KEEP_ALL if renamed or data.candidates else folder
    target = f"{path} is one file, which" if is_one else path
    require_place(target, lost, renamed, advice)
    tables = {split: data.facts(split) for split in SPLITS if len(data.splits[split])}
    tables |= {NEGATIVES[split]: facts for split, facts in data.negatives.items()}
    if is_one:
        return {"train": concatenated(list(tables.values())) if data.negatives else data.facts()}
    # A load fills in a column that a table other than train lacks.
    return {name: own if name == "train" else _filled(own) for name, own in tables.items()}


def _filled(facts: Facts) -> Facts:
    extra = {name: own for name, own in facts.extra.items() if own.null_count < len(own)}
    return replace(facts, extra=extra)


def write_tables(
    data: GraphData, tables: dict[str, Facts], path: str, progress: bool, format: str, ways: Ways
) -> None:
    """Write what `tables_of` has returned."""
    options, suffix = dict(exported_names(data)), TABLE_FORMATS[format].suffixes[0]

    def readable(columns: dict[str, Column]) -> File | None:
        fitting = (f for f in ways(columns) if reads_back(path, f, suffix, [*columns], options))
        return next(fitting, None)

    def file_of(columns: dict[str, Column]) -> File:
        if file := readable(columns):
            return file
        plain = {name: own for name, own in columns.items() if name not in data.extra["train"]}
        if not readable(plain):
            problem = f"{path} cannot hold these labels: its first rows would be misread"
            raise DataError(problem, KEEP_ALL)
        extra = [name for name in columns if name not in plain]
        unfit = [name for name in extra if not readable(plain | {name: columns[name]})] or extra
        problem = f"the header of {path} cannot hold the names {unfit}, which would be misread"
        raise NoPlaceError(problem, KEEP_ALL, parts=unfit)

    if TABLE_FORMATS[format].is_named(path):
        columns = columns_of(data, tables["train"])
        if data.negatives:
            options[TRUTH] = TRUTH
            while options[TRUTH] in columns:
                options[TRUTH] += "_"
            truth = np.repeat([1, 0], [len(data.train), len(data.negatives["train"])])
            columns[options[TRUTH]] = (truth, None)
        return write_files({path: file_of(columns)}, progress)
    files = dict[str, File]()
    for name, kind in zip(DICTIONARIES, ("entities", "relations"), strict=True):
        require_plain_labels(path, kind, getattr(data, kind), BETWEEN_TABS)
        files[name] = TextFile(ids_and_labels(getattr(data, kind)))
    files |= {name + suffix: file_of(columns_of(data, facts)) for name, facts in tables.items()}
    if data.has_columns or data.negatives:  # With this file, a triple may be true and false too.
        listed = options | _unused_times(data, tables.values())
        files[MANIFEST] = TextFile([], first_line=json.dumps(listed))
    return write_folder(path, files | label_column_files(data, path), progress)


def _unused_times(data: GraphData, tables: Iterable[Facts]) -> dict[str, list[Any]]:
    """List the times that no row has, without which the later times would get other ids."""
    if data.times is None:
        return {}
    is_unused = np.ones(len(data.times), bool)
    for facts in tables:
        is_unused[facts.times] = False
    times = data.times[is_unused]
    values = times.astype(str) if times.dtype.kind == "M" else times
    return {"unused_times": values.tolist()} if len(times) else {}
