"""Refuses ids with wide gaps, which a sampler would take for entities or relations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.table import IdTable
from torchkg_data.kg.triples import ID_COLUMNS

_HARMLESS = 64  # A toy graph may leave this many ids unused.
_MAKE_ROOM = Advice("If the unused ids are real, make the graph with all of them at the start")


def check(evidence: Evidence) -> None:
    for n, kind in enumerate(("entities", "relations")):
        own, count = evidence.maps[n], len(evidence.labels[n])
        known = len(own.labels) if own else 0
        if not evidence.were_ids[n] or known >= count or evidence.contents.maps[n]:
            continue
        parts = [ids[:, ID_COLUMNS[n]] for ids in evidence.splits.values() if len(ids)]
        used = known + _count_used([ids[ids >= known] for ids in parts] if known else parts, count)
        if count - used > max(used, _HARMLESS):
            raise DataError(
                f"the ids of the {kind} run up to {count - 1:,}, but only {used:,} of them are "
                f"used, so most negatives would have {kind} that do not exist",
                *(
                    [_MAKE_ROOM]
                    if own
                    else _advice(kind, count, isinstance(evidence.first, IdTable))
                ),
            )


def _count_used(parts: list[NDArray[Any]], count: int) -> int:
    """Count the distinct ids, but stop once they are half of `count`."""
    if count > 8 * sum(ids.size for ids in parts):
        return len(np.unique(np.concatenate([ids.ravel() for ids in parts])))
    seen, used, rows = np.zeros(count, bool), 0, max(count, 1 << 14)
    for ids in (part[at : at + rows] for part in parts for at in range(0, len(part), rows)):
        seen[ids] = True
        if 2 * (used := int(np.count_nonzero(seen))) >= count:
            break
    return used


def _advice(kind: str, count: int, for_constructor: bool) -> list[Advice]:
    if for_constructor:
        return [
            Advice("KnowledgeGraph.from_labelled numbers the ids without gaps"),
            Advice("If the unused ids are real, pass {}", **{f"num_{kind}": count}),
        ]
    return [
        Advice("To number them without gaps, pass {}", ids=False),
        Advice("If the unused ids are real, list all labels in {}", **{kind: ...}),
    ]
