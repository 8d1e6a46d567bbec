"""Finds the tables and the maps of a folder that holds a table of triples for each split."""

import errno
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from torchkg_data._io.text import text_blocks
from torchkg_data.errors import Advice, DataError, advising
from torchkg_data.kg.columns import TRUTH
from torchkg_data.kg.ingest.contents import Contents, Files, Folder, Maps
from torchkg_data.kg.ingest.options import checked_options, options_of_tables
from torchkg_data.kg.ingest.readers.base import Format, TableFormat, open_table
from torchkg_data.kg.ingest.readers.id_maps import find_maps, read_map
from torchkg_data.kg.ingest.readers.split_files import (
    files_of,
    negatives_of,
    require_one_table,
    table_suffix,
)
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import NEGATIVES, SPLITS

# A folder may fix its ids in these files, as RotatE's folders do.
DICTIONARIES = ("entities.dict", "relations.dict")
# An exported folder has this file if its tables have columns beside the triples. It names them.
MANIFEST = "torchkg_data.json"
_EXPORTED = re.compile(
    r"(train|valid|test)(_negatives)?\.\w+|\w+(\.dict|_columns\.parquet)|torchkg_data\.json|\..*"
)


class FolderOfTables(Format):
    description = "a folder of train, valid and test tables"
    holds_ids = False

    def __init__(self, table_formats: Mapping[str, TableFormat]) -> None:
        self._formats = table_formats

    def recognises(self, source: Source) -> bool:
        return bool(source.listing and self.train_files(source))

    def train_files(self, folder: Source) -> Files:
        return files_of(folder, "train", self._suffix(folder))

    def _suffix(self, folder: Source) -> str:
        return table_suffix(folder, (s for one in self._formats.values() for s in one.suffixes))

    def contents(self, source: Source) -> Contents:
        if source.listing is None:
            raise DataError(f"{source.path} is only one file: load the folder that holds it")
        files = _split_files(source, suffix := self._suffix(source))
        folder, unused_times = _with_listed_columns(source)
        options = (folder := _with_times(folder, files["train"])).options
        maps: Maps = (None, None)
        if self.holds_ids or options["ids"]:
            maps = find_maps(source)
        else:
            entities, relations = (
                read_map(source.at(path)) if path else None
                for path in map(source.entry, DICTIONARIES)
            )
            maps = entities, relations
            folder.may_be_exported = all(maps) and all(map(_EXPORTED.fullmatch, source.listing))
        are_ids = (True, True) if self.holds_ids else None
        tables = {
            split: [open_table(folder.at(path), self._formats) for path in own.values()]
            for split, own in files.items()
            if own
        }
        found = Contents(tables, options, maps, are_ids, folder=Folder(folder, files))
        taken = {name for own in files.values() for name in own}
        negatives = [
            self._negatives(found, split, folder.at(path))
            for split in SPLITS
            for name, path in negatives_of(source, split, suffix).items()
            if name not in taken
        ]
        return replace(found, negatives=negatives, unused_times=unused_times)

    def _negatives(self, true: Contents, split: str, file: Source) -> Contents:
        """A table of false triples needs no column of truth, and may lack the extra columns."""
        beside = {role: key for role, key in file.roles.beside.items() if role != TRUTH}
        extra = frozenset(role for role in beside if isinstance(role, int))
        file.roles = replace(file.roles, beside=beside, optional=extra)
        leave_out = Advice(
            "To leave out these false triples, pass {}", files={NEGATIVES[split]: []}
        )
        with advising(leave_out):
            table = open_table(file, self._formats)
        return replace(true, tables={split: [table]}, are_false=True, advice=[leave_out])


class DGLKEFolder(FolderOfTables):
    """With entities.dict and relations.dict, such a folder is read without this format's name."""

    description = "DGL-KE's folder of id triples and dictionaries"
    holds_ids = True

    def recognises(self, source: Source) -> bool:
        return False


class LibKGEFolder(FolderOfTables):
    description = "LibKGE's folder of .del files"
    holds_ids = True

    def recognises(self, source: Source) -> bool:
        return bool(source.entry("train.del"))

    def contents(self, source: Source) -> Contents:
        found = {split: source.entry(f"{split}.del") for split in SPLITS}
        files = {
            s: [f"{s}.del" + ".gz" * at.endswith(".gz")] if at else [] for s, at in found.items()
        }
        options = source.options | {"files": {**files, **(source.options["files"] or {})}}
        return super().contents(Source(source.path, options, source.progress))


def _split_files(folder: Source, suffix: str) -> dict[str, Files]:
    asked = folder.options["files"] or {}
    files = {split: files_of(folder, split, suffix) for split in SPLITS}
    if not files["train"]:
        raise FileNotFoundError(errno.ENOENT, "There is no table named train in", folder.path)
    # A file that is asked for in one split is not also found for another.
    taken = {name for split in SPLITS if split in asked for name in files[split]}
    for split in (split for split in SPLITS if split not in asked):
        files[split] = {name: at for name, at in files[split].items() if name not in taken}
        require_one_table(folder.path, split, files[split])
    if not files["train"]:
        raise ValueError(f"{folder.path}: files leaves no table for train")
    return files


def _with_times(folder: Source, train: Files) -> Source:
    """Read RE-Net's rows of `head relation tail time 0`, beside its stat.txt, as dated facts."""
    if not folder.entry("stat.txt") or options_of_tables(folder.options):
        return folder
    file = folder.at(next(iter(train.values())))
    lines = [] if file.foreign_kind else [line for _, line in file.sample]
    if lines and all(re.fullmatch(r"(\d+\s+){4}(0|-1)\s*", line) for line in lines):
        return Source(folder.path, folder.options | {"time": 3}, folder.progress)
    return folder


def _with_listed_columns(folder: Source) -> tuple[Source, Any]:
    """Read the columns that an exported folder lists, unless the caller has chosen some.

    Also return an array of any times that the graph had, and that no row has.
    """
    if not (path := folder.entry(MANIFEST)):
        return folder, None
    options, given = folder.options, folder.roles.beside.values()
    try:
        listed = json.loads(b"".join(block.text for block in text_blocks(path)))
        # A column that the caller has given a role does not keep the one that it had.
        listed["extra"] = [name for name in listed["extra"] if name not in given]
        unset = {n: listed[n] for n in ("time", "types", "extra") if options.get(n) in (None, ())}
        unset["repeats"] = options["repeats"] or "keep"  # Each row was a row of the graph.
        if times := ("time" in unset and listed.get("unused_times")) or None:
            times = np.array(times, np.int64 if isinstance(times[0], int) else "datetime64").ravel()
        return Source(folder.path, checked_options({**options, **unset}), folder.progress), times
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise DataError(f"{path} does not list the folder's columns ({error})") from None
