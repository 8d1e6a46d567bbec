"""Writes OpenKE's folder of id files."""

from functools import partial

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import (
    Column,
    ids_and_labels,
    require_plain_labels,
    warn_of_omissions,
)
from torchkg_data.kg.export.files import File, TextFile, join_fields, write_folder
from torchkg_data.kg.ingest.readers.openke import (
    ENTITY_FILE,
    NEGATIVE_FILES,
    RELATION_FILE,
    TRIPLE_FILES,
)
from torchkg_data.kg.triples import HEAD, RELATION, TAIL


def write(data: GraphData, path: str, progress: bool) -> None:
    if data.times is not None:
        raise ValueError("OpenKE's files have no place for times. Export csv, tsv or parquet")
    require_plain_labels(data)
    warn_of_omissions(data, path, keeps_columns=False)
    files, with_spaces = dict[str, File](), partial(join_fields, " ")
    parts = {TRIPLE_FILES[split]: rows for split, rows in data.splits.items()}
    parts |= {NEGATIVE_FILES[split]: own.triples for split, own in data.negatives.items()}
    for name, rows in parts.items():
        columns: list[Column] = [(rows[:, at], None) for at in (HEAD, TAIL, RELATION)]
        files[name] = TextFile(columns, with_spaces, f"{len(rows)}\n")
    for name, labels in ((ENTITY_FILE, data.entities), (RELATION_FILE, data.relations)):
        columns = ids_and_labels(labels)[::-1]
        files[name] = TextFile(columns, first_line=f"{len(labels)}\n")
    write_folder(path, files, progress)
