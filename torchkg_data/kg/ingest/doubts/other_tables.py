"""Compares a folder's file that is not read with the graph. It holds no doubt itself."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError
from torchkg_data.kg.columns import EDGE, TIME
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.numbering import numbers_of
from torchkg_data.kg.ingest.options import checked_options
from torchkg_data.kg.ingest.readers import TABLE_FORMATS
from torchkg_data.kg.ingest.readers.base import open_table
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Block
from torchkg_data.kg.triples import RELATION, SPLIT_WORDS, SPLITS
from torchkg_data.vocabulary import find_all

_ROWS_SEEN = 100


def split_in(name: str) -> str | None:
    """Return the split whose word is in a file's name."""
    found = (
        s for s, word in SPLIT_WORDS.items() if re.search(f"(?<![a-z])({word})(?![a-z])", name)
    )
    return next(found, None)


class OtherTable:
    def __init__(self, name: str, file: Source, evidence: Evidence) -> None:
        self.name, self._file, self._evidence = name, file, evidence

    def _blocks(self) -> Iterator[Block]:
        """Yield what can be read, with the graph's options, with none, or as three columns."""
        import pyarrow as pa

        file, is_edge_list = self._file, self._evidence.first.is_edge_list
        plain = checked_options(
            {n: file.options.get(n) for n in ("delimiter", "quoted", "encoding")}
        )
        for options in (file.options, plain, plain | {"columns": (0, 1, 2)}):
            has_begun = False
            with contextlib.suppress(DataError, OSError, ImportError):
                table = open_table(Source(file.path, options), TABLE_FORMATS)
                for block in table.blocks(False):
                    if table.is_edge_list != is_edge_list:
                        return
                    if is_edge_list:
                        block[RELATION] = pa.array([EDGE] * len(block[0]), pa.large_string())
                    has_begun = True
                    yield block[:3]
                return
            if has_begun:
                return
        with contextlib.suppress(DataError, OSError):  # One of the first rows may be bad.
            rows = [] if file.foreign_kind else [line.split("\t") for _, line in file.sample]
            if 2 * len(whole := [row for row in rows if len(row) == 3]) > len(rows):
                yield [pa.array(own, pa.large_string()) for own in zip(*whole, strict=True)]

    def _ids(self, block: Block) -> NDArray[np.int64]:
        """Return the graph's id of each label, or a negative number."""
        columns, evidence = [], self._evidence
        for at, labels in enumerate(block):
            own, are_ids = evidence.labels[at == RELATION], evidence.were_ids[at == RELATION]
            ids = numbers_of(labels) if are_ids else find_all(own, labels)
            columns.append(np.where(ids < len(own), ids, -1))
        return np.stack(columns, 1)

    @cached_property
    def _top(self) -> list[Any]:
        return [column[:_ROWS_SEEN] for column in next(self._blocks(), [])]

    @property
    def has_rows(self) -> bool:
        return bool(self._top and len(self._top[0]))

    @property
    def has_only_numbers(self) -> bool:
        return all(cell.isdecimal() for column in self._top for cell in column.to_pylist())

    @property
    def has_the_graphs_labels(self) -> bool:
        known = (self._ids(self._top) >= 0).mean(0)
        has_relations = known[RELATION] > 0.5 and not self._evidence.first.is_edge_list
        if self.has_only_numbers:  # Small numbers are in any table.
            return bool(known.min() > 0.75)
        return bool(has_relations or known[::2].mean() > 0.75)

    @cached_property
    def _counts(self) -> tuple[int, dict[str, int]]:
        """The number of rows, and how many of them each split has."""
        rows, shared = 0, dict.fromkeys(SPLITS, 0)
        blocks = map(self._ids, self._blocks())
        while group := list(itertools.islice(blocks, 64)):  # Each group passes over the graph.
            ids = np.concatenate(group)
            rows, known = rows + len(ids), Facts(ids[(ids >= 0).all(1)].astype(np.int32))
            for split, triples in self._evidence.splits.items():
                shared[split] += int(are_among(known, Facts(triples)).sum())
        return rows, shared

    def shared_with(self, splits: Sequence[str]) -> int:
        return sum(self._counts[1][split] for split in splits)

    @property
    def repeats_the_splits(self) -> bool:
        """Whether the file copies rows of the splits, or is the whole of which they are parts."""
        (rows, shared), splits = self._counts, self._evidence.splits
        held_out = sum(len(own) for split, own in splits.items() if split != "train")
        is_whole = 2 * self.shared_with(SPLITS[1:]) > held_out > 0
        if is_whole and 2 * shared["train"] > len(splits["train"]):
            return True
        # Only the triples are compared, so a file of any other name may have them at other times.
        may_be_part = TIME not in self._evidence.first.beside or split_in(self.name.lower())
        return sum(shared.values()) >= rows and bool(may_be_part or "all" in self.name.lower())

    @property
    def has_new_entities(self) -> bool:
        """Whether the first rows are about entities that no split has."""
        return self.has_rows and bool((self._ids(self._top)[:, ::2] < 0).mean() > 0.9)

    def entities(self) -> NDArray[np.bool_]:
        """Mark the graph's entities that the file has."""
        marks = np.zeros(len(self._evidence.entities), bool)
        for ids in map(self._ids, self._blocks()):
            marks[ids[:, ::2][ids[:, ::2] >= 0]] = True
        return marks
