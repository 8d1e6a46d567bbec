"""Writes OpenKE's folder of id files."""

from functools import partial

from torchkg_data.kg.columns import TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import Column, ids_and_labels
from torchkg_data.kg.export.dropping import KEEP_ALL, parts_of, require_place
from torchkg_data.kg.export.files import File, TextFile, join_fields, write_folder
from torchkg_data.kg.export.parquet_files import label_column_files
from torchkg_data.kg.export.text_limits import BETWEEN_TABS, require_plain_labels
from torchkg_data.kg.ingest.readers.openke import (
    ENTITY_FILE,
    NEGATIVE_FILES,
    RELATION_FILE,
    TRIPLE_FILES,
)
from torchkg_data.kg.triples import HEAD, RELATION, TAIL


def write(data: GraphData, path: str, progress: bool) -> None:
    lost = [part for part in parts_of(data) if part in (TIME, "types", "candidates")]
    require_place(f"{path} is in OpenKE's format, which", lost, data.extra["train"], KEEP_ALL)
    files, with_spaces = dict[str, File](), partial(join_fields, " ")
    parts = {TRIPLE_FILES[split]: rows for split, rows in data.splits.items()}
    parts |= {NEGATIVE_FILES[split]: own.triples for split, own in data.negatives.items()}
    for name, rows in parts.items():
        columns: list[Column] = [(rows[:, at], None) for at in (HEAD, TAIL, RELATION)]
        files[name] = TextFile(columns, with_spaces, f"{len(rows)}\n")
    for name, kind in ((ENTITY_FILE, "entities"), (RELATION_FILE, "relations")):
        require_plain_labels(path, kind, labels := getattr(data, kind), BETWEEN_TABS)
        columns = ids_and_labels(labels)[::-1]
        files[name] = TextFile(columns, first_line=f"{len(labels)}\n")
    write_folder(path, files | label_column_files(data, path), progress)
