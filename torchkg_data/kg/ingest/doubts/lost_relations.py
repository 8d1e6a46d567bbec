"""Refuses a table of two columns among tables of triples, which has probably lost a column."""

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import EDGE
from torchkg_data.kg.ingest.doubts.evidence import Evidence


def check(evidence: Evidence) -> None:
    tables, known = [one.table for one in evidence.tables], evidence.contents.kept[1]
    pairs = [table for table in tables if table.is_edge_list]
    if known and list(known.labels.labels([0])) == [EDGE] and len(known.labels) == 1:
        # The third column of a later table is more likely a weight than the second is a relation.
        for table in tables if len(evidence.relations) > 1 else ():
            if not table.order_is_settled:
                raise DataError(
                    f"{table.name}: the graph is an edge list, but this table has three columns",
                    Advice("If it is an edge list too, pass {}", columns=table.chosen[:2]),
                    Advice("If it holds triples, pass {}", columns=table.chosen),
                )
    if (
        pairs
        and not pairs[0].wanted
        and (len(pairs) < len(tables) or (known and EDGE not in known.labels))
    ):
        raise DataError(
            f"{pairs[0].place(0)}: expected 3 fields but found 2, so the row has no relation"
        )
