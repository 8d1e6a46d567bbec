"""Writes a graph as one table or as a folder of tables, in any format of tables."""

import json
from collections.abc import Callable

import numpy as np

from torchkg_data.kg.columns import TRUTH
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import (
    Column,
    columns_of,
    ids_and_labels,
    require_plain_labels,
    warn_of_omissions,
)
from torchkg_data.kg.export.files import File, TextFile, write_files, write_folder
from torchkg_data.kg.facts import concatenated
from torchkg_data.kg.ingest.layout import exported_names
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.folder import DICTIONARIES, MANIFEST
from torchkg_data.kg.triples import NEGATIVES, SPLITS

# This describes the file that holds the head, the relation, the tail and any other columns.
FileOf = Callable[[dict[str, Column]], File]


def write_tables(
    data: GraphData, path: str, progress: bool, format: TableFormat, file_of: FileOf
) -> None:
    """Write one table if `path` has the format's suffix, and otherwise a folder of tables."""
    data.require_distinct_labels()
    warn_of_omissions(data, path, keeps_columns=True)
    parts = {split: data.facts(split) for split in SPLITS if len(data.splits[split])}
    parts |= {NEGATIVES[split]: facts for split, facts in data.negatives.items()}
    if format.is_named(path):
        if set(parts) - {"train", "train_negatives"}:
            raise ValueError(
                f"{path} names one file, which cannot hold valid and test triples. Name a "
                "folder, without that suffix"
            )
        columns = columns_of(data, concatenated(list(parts.values())))
        if data.negatives:
            truth = np.repeat([1, 0], list(map(len, parts.values())))
            columns[TRUTH + "_" * (TRUTH in columns)] = (truth, None)
        return write_files({path: file_of(columns)}, progress)
    require_plain_labels(data)
    files = {
        name + format.suffixes[0]: file_of(columns_of(data, facts)) for name, facts in parts.items()
    }
    for name, vocabulary in zip(DICTIONARIES, (data.entities, data.relations), strict=True):
        files[name] = TextFile(ids_and_labels(vocabulary))
    if data.has_columns:
        files[MANIFEST] = TextFile([], first_line=json.dumps(exported_names(data)))
    return write_folder(path, files, progress)
