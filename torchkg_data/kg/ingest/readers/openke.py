"""Reads OpenKE's folders, whose files hold lines of `head tail relation` and of `label id`."""

import errno
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import Contents, Folder
from torchkg_data.kg.ingest.readers._id_text import parse_triples
from torchkg_data.kg.ingest.readers.base import Format
from torchkg_data.kg.ingest.readers.id_file import IdFile, explain_id
from torchkg_data.kg.ingest.readers.id_maps import read_map
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import IdTable
from torchkg_data.kg.triples import NEGATIVES, SPLITS, Triples, largest_ids

TRIPLE_FILES = {split: f"{split}2id.txt" for split in SPLITS}
NEGATIVE_FILES = {split: f"{name}2id.txt" for split, name in NEGATIVES.items()}  # OpenKE has none.
ENTITY_FILE, RELATION_FILE = "entity2id.txt", "relation2id.txt"


class OpenKEFolder(Format):
    description = "OpenKE's folder of id files"
    has_columns = False

    def recognises(self, source: Source) -> bool:
        is_one_file = source.path.endswith(tuple(TRIPLE_FILES.values())) and source.listing is None
        return is_one_file or bool(source.entry(TRIPLE_FILES["train"]))

    def contents(self, source: Source) -> Contents:
        if source.listing is None:
            problem = "is only one of OpenKE's files: load the folder that holds it"
            raise DataError(f"{source.path} {problem}")

        def file(name: str) -> Source:
            if not (path := source.entry(name)):
                raise FileNotFoundError(errno.ENOENT, f"The folder has no {name}", source.path)
            return source.at(path)

        def names(key: str, usual: str) -> list[str]:
            asked = (source.options["files"] or {}).get(key)
            if asked is None:
                return [usual] if key == "train" or source.entry(usual) else []
            if len(listed := [asked] if isinstance(asked, str) else list(asked)) > 1:
                raise ValueError(f"a split of an OpenKE folder has one file, not {listed}")
            return listed

        splits = {s: file(name) for s, usual in TRIPLE_FILES.items() for name in names(s, usual)}
        if "train" not in splits:
            raise ValueError(f"{source.path}: files leaves no table for train")
        found = contents_of(splits, file(ENTITY_FILE), file(RELATION_FILE))
        negatives = [
            replace(found, tables={split: [_TripleFile(file(name))]}, are_false=True)
            for split, usual in NEGATIVE_FILES.items()
            for name in names(NEGATIVES[split], usual)
        ]
        source.may_be_exported = bool(negatives)  # OpenKE itself has no such files.
        files = {split: {TRIPLE_FILES[split]: own.path} for split, own in splits.items()}
        return replace(found, negatives=negatives, folder=Folder(source, files))


def contents_of(splits: Mapping[str, Source], entities: Source, relations: Source) -> Contents:
    maps = read_map(entities, label_first=True), read_map(relations, label_first=True)
    tables = {split: [_TripleFile(file)] for split, file in splits.items()}
    return Contents(tables, entities.options, maps)


class _TripleFile(IdTable):
    def __init__(self, source: Source) -> None:
        super().__init__(source.path, Roles(), source)
        self._file = IdFile(source)
        self._file.skips_first = self._file.stated is not None
        self.most_rows = self._file.most_rows(len("0 0 0\n"))

    def id_blocks(self, progress: bool) -> Iterator[Triples]:
        return self._file.parse(parse_triples, _explain, progress)

    def place(self, row: int) -> str:
        return self._file.place(row)

    @property
    def top(self) -> str:
        return f"{self.name}, line 1"

    def explain_range(self, triples: Triples, entities: int, relations: int) -> list[Advice]:
        """Guess the cause from the largest id in each of the file's columns."""
        head, third, second = largest_ids(triples)
        order = "head, relation, tail, but OpenKE's are head, tail, relation"
        fits_swapped = second < relations and max(head, third) < entities
        if fits_swapped and third > relations:
            return [Advice(f"The columns look like {order}")]
        spans = [
            (triples[:, ::2].min(), max(head, second), entities),
            (triples[:, 1].min(), third, relations),
        ]
        if all(most < count or (most == count and least >= 1) for least, most, count in spans):
            return [Advice("The ids seem to start at 1, and must start at 0")]
        return [Advice(f"The columns may be {order}")] * fits_swapped


def _explain(line: str) -> str:
    fields = re.findall("[^ \t,;]+", line)
    if len(fields) != 3:
        return f"expected 3 fields (head, tail, relation) but found {len(fields)}"
    return next(filter(None, map(explain_id, fields)))
