"""What the stage `number` makes, and `finish` turns into a graph."""

from dataclasses import dataclass

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.table import NumberedTable
from torchkg_data.kg.triples import Triples


@dataclass
class Draft:
    """A graph whose ids are unchecked and whose facts may repeat, with the tables it came from."""

    graph: GraphData
    contents: Contents
    tables: list[NumberedTable]  # These are the tables that have rows, split by split.
    splits: dict[str, Triples]  # The rows of each split's tables, the false ones included.
    were_ids: list[bool]  # For the entities and for the relations, whether the rows held ids.
