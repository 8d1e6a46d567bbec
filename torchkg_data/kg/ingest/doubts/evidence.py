"""What a doubt may look at. Whatever is costly is made once, on first use."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.ingest.workspace.base import Workspace

# The tables that have a column, and its position in each.
Column = list[tuple[NumberedTable, int]]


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
