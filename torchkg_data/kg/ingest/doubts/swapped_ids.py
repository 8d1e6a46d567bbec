"""Doubts ids without a map whose largest values suggest the order head, tail, relation."""

from torchkg_data.errors import Advice, warn
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.table import IdTable
from torchkg_data.kg.triples import largest_ids

_LEAST_ROWS = 20


def check(evidence: Evidence) -> None:
    table, triples = evidence.first, evidence.splits[evidence.first_split]
    if not all(evidence.were_ids) or evidence.maps[1] or table.order_is_settled:
        return
    # The relations are few in a sound graph, and then no pass over the rows is needed.
    if len(triples) < _LEAST_ROWS or len(evidence.relations) <= 4 * (triples[:99, 2].max() + 1.0):
        return
    head, relation, tail = largest_ids(triples)
    if min(head, relation) + 1 > 4 * (tail + 1):
        count = Advice("If the order is right, pass {}", num_relations=len(evidence.relations))
        warn(
            f"the second column is taken for the relation, but its ids run up to {relation:,} and "
            f"those of the third only up to {tail:,}. If the order is head, tail, relation, as in "
            "OpenKE's files, swap those two columns",
            count if isinstance(table, IdTable) else Advice("Name the order in {}", columns=...),
        )
