"""Keeps apart the entities that a header puts in different groups, if they share a label."""

import itertools
import re
from collections import defaultdict

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import HEAD_TYPE, id_space, role_of
from torchkg_data.kg.ingest.contents import ProvenReading
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.triples import ENTITIES, HEAD, TAIL, distinct_ids, in_parts


def check(evidence: Evidence) -> None:
    if HEAD_TYPE in evidence.first.beside or not evidence.first.header:
        return
    _check_neo4js_groups(evidence)
    if not evidence.first.wanted and not evidence.maps[0]:
        _check_named_ends(evidence)


def _check_named_ends(evidence: Evidence) -> None:
    """In an edge list of `user, item`, the numbers of each may count from the same start."""
    table = evidence.first
    names, ends = tuple(dict.fromkeys(table.header or ())), (table.header or ())[::2]
    if not table.is_edge_list and not all(name.lower().endswith("id") for name in ends):
        return
    if any(role_of(n) is not None or not re.fullmatch(r"[^\d:]{2,}", n) for n in ends):
        return
    heads, _, tails = distinct_ids(evidence.tables[0].triples)
    shared = evidence.entities.labels(np.intersect1d(heads, tails))
    if len(shared) and all(label.isdecimal() for label in shared):
        raise DataError(
            f"{table.name}: the id {shared[0]!r} is in both {ends[0]!r} and {ends[1]!r}",
            Advice("If those are two kinds of entity, pass {} and {}", columns=names, types=ends),
            Advice("If they are one kind, pass only {}", columns=names),
        )


def _check_neo4js_groups(evidence: Evidence) -> None:
    first, count = evidence.first, len(evidence.entities)
    seen: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(count, bool))
    for table, _, triples, *_ in evidence.tables:
        spaces = [id_space(table.names[at]) for at in table.chosen]
        for end, part in itertools.product(ENTITIES, in_parts(triples)):
            if space := spaces[end]:
                seen[space][part[:, end]] = True
    if seen and (start := evidence.contents.start) and start.layout and start.layout["names"]:
        # An old entity is in the group of its column, unless other tables have put it in both.
        names, old = start.layout["names"]["columns"], np.zeros((2, count), bool)
        for triples in start.splits.values():
            old[0, triples[:, HEAD]] = old[1, triples[:, TAIL]] = True
        for name, marks in zip((names[0], names[-1]), old & ~old[::-1], strict=True):
            if space := id_space(name):
                seen[space] |= marks
    if len(seen) < 2 or not (shared := np.sum(list(seen.values()), 0, np.uint16) > 1).any():
        return
    id = int(shared.argmax())
    groups = " and ".join(space for space, marks in seen.items() if marks[id])
    problem = f"{first.name}: the id {evidence.entities.label(id)!r} is in the groups {groups}"
    if evidence.contents.start or any(one.table.chosen != first.chosen for one in evidence.tables):
        advice = "Give the tables one order of columns, and load them in one call, with files="
        raise DataError(f"{problem}, but would be one entity", Advice(advice))
    columns = tuple(dict.fromkeys(first.chosen))
    raise ProvenReading(problem, Advice("Pass {} and {}", columns=columns, types=first.chosen[::2]))
