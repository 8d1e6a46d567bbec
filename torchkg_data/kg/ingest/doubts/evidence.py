"""What a doubt may look at. Whatever is costly is made once, on first use."""

import contextlib
import os
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.readers.id_maps import parsed_map
from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.ingest.workspace.base import Workspace
from torchkg_data.vocabulary import Vocabulary

# The tables that have a column, and its position in each.
Column = list[tuple[NumberedTable, int]]


class UnusedMap(NamedTuple):
    """A file such as entity2id.txt, which lies beside the tables and is not followed."""

    name: str
    of_relations: bool
    labels: Vocabulary | None  # This is None if the file cannot be read as a map.


class Evidence:
    """A draft whose ids are in range. A pair has an item for entities, and one for relations."""

    def __init__(self, draft: Draft, work: Workspace) -> None:
        self.contents, self.tables, self.splits = draft.contents, draft.tables, draft.splits
        self.labels = self.entities, self.relations = draft.graph.entities, draft.graph.relations
        # The first split is train, unless a graph gets more rows of another.
        self.first, self.first_split = draft.tables[0].table, draft.tables[0].split
        self.were_ids, self._work = draft.were_ids, work
        # These maps gave the ids. For a graph that grows, they are its vocabularies so far.
        self.maps = [a or b for a, b in zip(self.contents.kept, self.contents.maps, strict=True)]
        self.are_given = [bool(a or b) for a, b in zip(self.were_ids, self.maps, strict=True)]
        self.explained: set[Any] = set()  # A doubt has spoken of these columns of `left_out`.

    @cached_property
    def sampled(self) -> list[NumberedTable]:
        """The tables, or samples of them if they are larger than the memory."""
        return self._work.sampled(self.tables)

    @cached_property
    def left_out(self) -> dict[Any, Column]:
        """The sampled columns that are not read, each by its name or else its position."""
        columns: dict[Any, Column] = defaultdict(list)
        for one in self.sampled if any(one.table.left_out for one in self.tables) else ():
            for at in one.table.left_out:
                columns[one.table.names[at]].append((one, at))
        return columns

    @cached_property
    def unused_maps(self) -> list[UnusedMap]:
        """The folder's maps of the entities or the relations, if those got ids of their own."""
        found = []
        for file in self.contents.folder.unused_maps if self.contents.folder else ():
            name, labels = os.path.basename(file.path), None
            if not self.are_given[of_relations := name.lower().startswith("rel")]:
                with contextlib.suppress(DataError, OSError):
                    labels = parsed_map(file).labels
                found.append(UnusedMap(name, of_relations, labels))
        return found
