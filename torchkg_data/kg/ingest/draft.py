"""What the stage `number` makes, and `finish` turns into a graph."""

from dataclasses import dataclass

import numpy as np

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.triples import Triples, in_parts


@dataclass
class Draft:
    """A graph whose ids are unchecked and whose facts may repeat, with the tables it came from."""

    graph: GraphData
    contents: Contents
    tables: list[NumberedTable]  # These are the tables that have rows, split by split.
    splits: dict[str, Triples]  # The rows of each split's tables, the false ones included.
    were_ids: list[bool]  # For the entities and for the relations, whether the rows held ids.

    def last_place_of(self, graph: GraphData, fact: Facts) -> str:
        """Name the last row that states a fact of `graph`, which has the ids of this draft."""
        for one in self.tables[::-1]:
            marks = ((part == fact.triples).all(1) for part in in_parts(one.triples))
            rows = np.flatnonzero(np.concatenate(list(marks)))
            if graph.times is not None and self.graph.times is not None and one.times is not None:
                rows = rows[np.isin(self.graph.times[one.times[rows]], graph.times[fact.times])]
            if len(rows):
                return one.table.place(int(rows[-1]))
        return self.tables[0].table.name
