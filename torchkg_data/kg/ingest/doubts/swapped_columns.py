"""Refuses a table in which another column behaves as the relations do, and the second does not.

Counts of labels alone prove little, because a sound star has more relations than tails. So each
sign here needs a second one, or a table that is too large for chance.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.label_forms import (
    DIGITS,
    NUMBER,
    are_spelt_as_relations,
    are_words,
    scheme_of,
)
from torchkg_data.kg.ingest.table import IdTable, NumberedTable, Table
from torchkg_data.kg.triples import HEAD, RELATION, SAMPLE_ROWS, SWAPPED, TAIL, distinct_ids

Labels = set[str]
_SEVERAL, _MANY = 20, 50


def check(evidence: Evidence) -> None:
    first = evidence.tables[0]
    if known := evidence.maps[1]:
        if len(known.labels) < len(evidence.relations):
            _check_beside(evidence, first, np.arange(len(known.labels)))
        return
    if not first.table.order_is_settled:
        _check_order(evidence, first.table, evidence.splits[first.split])
    held_out = [one for one in evidence.tables if one.split != first.split]
    if held_out and not evidence.were_ids[1]:
        known_ids = distinct_ids(evidence.splits[first.split])[RELATION]
        for one in held_out:
            _check_beside(evidence, one, known_ids)


def _labels(evidence: Evidence, ids: Sequence[Any]) -> list[Labels]:
    vocabularies = evidence.entities, evidence.relations, evidence.entities
    return [set(one.labels(column)) for one, column in zip(vocabularies, ids, strict=True)]


def _check_order(evidence: Evidence, table: Table, train: Any) -> None:
    are_ids = all(evidence.were_ids)
    if are_ids and len(evidence.relations) <= max(_SEVERAL - 1, 4.0 * train[:99, TAIL].max()):
        return
    ids, first_tail = distinct_ids(train), evidence.entities.labels(train[:1, TAIL])[0]
    may_be_weight = NUMBER.fullmatch(first_tail) and not first_tail.isdecimal()
    if 4 * len(ids[RELATION]) <= min(len(ids[HEAD]), len(ids[TAIL])) and not may_be_weight:
        return
    columns, chosen = _labels(evidence, ids), table.chosen
    place = f"{table.name}: the second column is taken for the relation, but"
    keep = Advice("If the order is right, pass {}", columns=chosen)
    edges = Advice("For an edge list, pass {} and {}", columns=chosen[:2], extra=chosen[2:])
    if not are_ids and _are_weights(*columns):
        raise DataError(
            f"{place} the third holds numbers such as {excerpt(min(columns[TAIL]))}, as an edge "
            "list with weights or times does",
            edges,
            Advice("If the numbers are the relations, pass {}", columns=_moved(table, TAIL)),
            keep,
        )
    # Names that say nothing of the roles may come in any order, so less evidence is enough.
    is_named = bool(table.header) and not all(re.search(r"\d$", n) for n in table.header or ())
    for at, which in ((TAIL, "third"), (HEAD, "first")):
        if reason := _why_relations(at, columns, min(len(train), SAMPLE_ROWS), is_named):
            move = Advice(
                f"If the {which} column is the relation, pass {{}}", columns=_moved(table, at)
            )
            if isinstance(table, IdTable):
                move = Advice(f"If it is, pass triples[:, {list(SWAPPED[at])}]")
                keep = Advice(
                    "If the order is right, pass {}", num_relations=len(evidence.relations)
                )
            raise DataError(
                f"{place} the {which} looks more like it: {reason}",
                move,
                keep,
                *[edges] * (at == TAIL and not isinstance(table, IdTable)),
            )


def _moved(table: Table, at: int) -> tuple[int, ...]:
    return tuple(table.chosen[own] for own in SWAPPED[at])


def _check_beside(evidence: Evidence, one: NumberedTable, known: Any) -> None:
    """Refuse a table that has the `known` relations in another column than the second."""
    table = one.table
    if (
        table.order_is_settled
        or 2 * np.isin(one.triples[:SAMPLE_ROWS, RELATION], known).mean() >= 1
    ):
        return
    columns = _labels(evidence, distinct_ids(one.triples))
    names, middle = set(evidence.relations.labels(known[:SAMPLE_ROWS])), columns[RELATION]
    for at in SWAPPED:
        own = columns[at]
        is_chance = all(map(str.isdecimal, own)) and len(middle) < max(_SEVERAL, 4 * len(own))
        if 2 * len(own & names) > len(own) and len(own) <= len(middle) and not is_chance:
            raise DataError(
                f"{table.name}: the graph's relations, such as {excerpt(min(own & names))}, are "
                "not in this table's second column, but in another",
                Advice("Give every table the same order, or a header"),
                Advice("If the order is right, pass {}", columns=table.chosen),
            )


def _are_entities(middle: Labels, other: Labels) -> bool:
    """Entities turn up at both ends of triples, and relations do not. Numbers overlap by chance."""
    return 10 * len(middle & other) >= len(middle) and not all(map(str.isdecimal, middle))


def _are_weights(heads: Labels, middle: Labels, tails: Labels) -> bool:
    """Tell whether the third column holds numbers, beside two columns of entities."""
    if not all(map(NUMBER.fullmatch, tails)):
        return False
    are_fractions = not all(map(str.isdecimal, tails))
    if all(map(NUMBER.fullmatch, heads)):
        if not all(label.isdecimal() and len(label) < 19 for label in heads | middle):
            return False
        # Times lie above the ids of the entities, which run equally far in both their columns.
        tops = sorted(max(map(int, own)) for own in (heads, middle))
        are_alike = len(middle) >= max(_MANY, len(heads) / 2) and tops[0] > 0.8 * tops[1]
        return are_fractions or (are_alike and min(map(float, tails)) > 2 * tops[1])
    if are_spelt_as_relations(middle, heads):
        return False
    scheme = scheme_of(middle)
    if _are_entities(middle, heads) or (scheme and scheme == scheme_of(heads)):
        return True
    return are_fractions and (len(middle) >= _MANY or bool(scheme and len(middle) > 2))


def _why_relations(at: int, columns: list[Labels], rows: int, is_named: bool) -> str | None:
    """Say why the column `at` is more likely than the middle one to hold the relations."""
    own, middle, other = columns[at], columns[RELATION], columns[TAIL - at]
    counts = f"in a sample, their counts of labels are {len(middle):,} and {len(own):,}"
    # One relation between many entities is like a star, but the leaves of a star seldom recur.
    is_wide = 4 * len(own) < len(middle) and len(other) <= 4 * len(middle)
    is_wide &= len(own) > 1 or (len(middle) >= _MANY and 2 * rows >= 3 * len(other))
    if all(label.isdecimal() and len(label) < 19 for label in own | middle | other):
        tops = [max(map(int, labels)) + 1 for labels in (own, middle, other)]
        is_large = len(middle) >= (_SEVERAL if at == TAIL else _MANY)
        return counts if is_wide and is_large and 4 * tops[0] < min(tops[1:]) else None
    if 20 * len(own & other) > len(own) or are_spelt_as_relations(middle, other):
        return None
    if _are_entities(middle, other) and (
        len(middle) > len(own) or 2 * len(middle & other) > len(middle)
    ):
        return "the second column shares labels with the remaining one, as entities do"
    scheme, usual = scheme_of(middle), scheme_of(other)
    is_unusual = scheme not in (None, DIGITS) and are_spelt_as_relations(own, other)
    if is_unusual and (scheme == usual or len(middle) > len(own)):
        return f"it has labels such as {excerpt(min(own))}"
    if len(middle) < max(len(own), 2) or (usual and usual == scheme_of(own)):
        return None
    if scheme and scheme == usual and (scheme != DIGITS or len(middle) >= _SEVERAL):
        return "the second column's labels are spelt as those of the remaining one are"
    if at == HEAD:  # A graph about a few entities has few heads.
        return None
    are_codes = bool(scheme) and scheme != DIGITS and are_words(own)
    are_names = 4 * len(own) < len(middle) and all(label[0].isupper() for label in middle)
    if is_named and (are_codes or (are_names and all(label[0].islower() for label in own))):
        return counts
    return counts if is_wide and (are_codes or len(middle) >= _MANY) else None
