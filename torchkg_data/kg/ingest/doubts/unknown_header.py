"""Doubts a first row whose labels occur in no other row, apart from once in each shard."""

import re

import numpy as np

from torchkg_data.errors import warn
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.table import SETTLE_THE_HEADER
from torchkg_data.kg.triples import RELATION, in_parts


def check(evidence: Evidence) -> None:
    tables = [one.table for one in evidence.tables if one.split == evidence.first_split]
    train, (entities, relations) = evidence.splits[evidence.first_split], evidence.labels
    if (known := evidence.maps[1]) and train[0, RELATION] < len(known.labels):
        return
    if not tables[0].header_in_doubt or len(train) < 3 * len(relations):
        return
    if all(_are_alike(*pair) for pair in entities.labels(train[:2, ::2].T)):
        return
    uses = sum(
        np.count_nonzero(part[:, RELATION] == train[0, RELATION]) for part in in_parts(train)
    )
    ends = (np.isin(part[:, ::2], train[0, ::2]).sum() for part in in_parts(train))
    if uses <= len(tables) and sum(ends) <= 2 * uses:
        problem = "this row is taken for a triple, but no other row has any of its labels"
        warn(f"{tables[0].place(0)}: {problem}", *SETTLE_THE_HEADER)


def _are_alike(first: str, second: str) -> bool:
    """Tell whether two labels follow one scheme, as Q42 and Q7 do, or /m/01 and /m/0b."""
    shapes = {re.sub(r"\d+", "0", label) for label in (first, second)}
    is_numbered = len(shapes) == 1 and shapes != {"0"}  # pandas writes the header 0, 1, 2.
    prefix = re.match("[^/:<]*[/:<]", first)
    return is_numbered or bool(prefix and second.startswith(prefix[0]))
