"""Refuses a column of the triple if one that was left out has a better claim to its role."""

from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import NAME_THE_COLUMNS, words_of
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.left_out import KNOWN_WORDS
from torchkg_data.kg.ingest.table import IdTable, Table
from torchkg_data.kg.triples import COLUMNS, HEAD, RELATION, TAIL, distinct_ids


def check(evidence: Evidence) -> None:
    for table, _, triples, *_ in evidence.tables:
        if table.wanted is None and table.left_out and (doubt := _rival(table)):
            role, rival = doubt
            heads, _, tails = distinct_ids(triples)
            if role != RELATION and 4 * len(np.intersect1d(heads, tails)) > min(
                len(heads), len(tails)
            ):
                continue  # The two columns hold the same entities.
            problem = (
                f"{table.name}: the column {table.names[table.chosen[role]]!r} is taken for the "
                f"{COLUMNS[role]}, but {rival!r} may be the {COLUMNS[role]}, and is left out"
            )
            only_three = Advice("Pass only the head, relation and tail")
            raise DataError(problem, only_three if isinstance(table, IdTable) else NAME_THE_COLUMNS)


def _rival(table: Table) -> tuple[int, Any] | None:
    names, chosen = [str(name).strip().lower() for name in table.names], table.chosen
    pair = names[chosen[HEAD]], names[chosen[TAIL]]
    predicate = next((at for at in table.left_out if names[at] == "predicate"), None)
    if predicate is not None:
        return RELATION, table.names[predicate]
    if pair in (("head", "tail"), ("subject", "object")):
        return None
    # "source" often means provenance, and "target" the class to be predicted. If either stands
    # apart from the triple, the unknown column in its usual place may be the true one.
    usual = {HEAD: min(chosen[1:]) - 1, TAIL: max(chosen[:2]) + 1}
    for role, at in usual.items():
        stands_apart = role == HEAD or chosen[TAIL] > at
        is_unknown = at in table.left_out and not words_of(table.names[at]) & KNOWN_WORDS
        if (
            names[chosen[role]] not in ("head", "tail")
            and stands_apart
            and is_unknown
            and names[at]
        ):
            return role, table.names[at]
    return None
