"""Refuses a first row whose labels occur in no other row, if chance does not explain that."""

import re

import numpy as np

from torchkg_data.errors import DataError
from torchkg_data.kg.columns import refuse_scores, role_of
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.doubts.label_forms import DIGITS, NUMBER, are_words, scheme_of
from torchkg_data.kg.ingest.table import SETTLE_THE_HEADER
from torchkg_data.kg.triples import RELATION, Triples, counts_of, in_parts

_ROWS_SEEN = 100
_CHANCE = 1 / 200
_MARKS = [re.compile(mark) for mark in (r".*\d", r".*[/:]", r"[A-Z]")]
_NAMES = {"head", "subject", "source", "relation", "predicate", "rel", "tail", "object", "target"}
_VAGUE_NAMES = {"entity", "property", "attribute", "value", "start", "edge", "end", "from", "to"}


def check(evidence: Evidence) -> None:
    tables = [one.table for one in evidence.tables if one.split == evidence.first_split]
    train, table = evidence.splits[evidence.first_split], tables[0]
    if not table.header_in_doubt or len(train) <= len(tables):
        return
    is_edge_list, first, at = table.is_edge_list, train[0], RELATION * (not table.is_edge_list)
    if first[0] == first[2] or ((known := evidence.maps[at]) and first[at] < len(known.labels)):
        return
    # Each shard may have the header.
    uses = sum(np.count_nonzero(part[:, at] == first[at]) for part in in_parts(train))
    if (
        uses > len(tables)
        or sum(np.isin(p[:, ::2], first[::2]).sum() for p in in_parts(train)) > 2 * uses
    ):
        return
    others = train[:_ROWS_SEEN][train[:_ROWS_SEEN, at] != first[at]]
    ends, columns = (evidence.entities.labels(own[..., ::2].T).tolist() for own in (first, others))
    names = [ends[0], *[evidence.relations.label(first[RELATION])] * (not is_edge_list), ends[1]]
    schemes = {scheme_of([end, *own[:1]]) for end, own in zip(ends, columns, strict=True)}
    if not len(others) or schemes - {None, DIGITS}:  # Q42 above Q7 is a label.
        return
    if not table.wanted and all(map(NUMBER.fullmatch, columns[1])):
        refuse_scores(table.place(0), names)
    if (
        _are_names(names, columns)
        or (len(others) > 2 and all(map(_differs, ends, columns)))
        or (
            any(are_words([end]) for end in ends)
            and _chance(evidence, train, is_edge_list) < _CHANCE
        )
    ):
        problem = f"{table.place(0)}: this row may be a header, since no other row has its labels"
        raise DataError(problem, *SETTLE_THE_HEADER)


def _are_names(names: list[str], columns: list[list[str]]) -> bool:
    """Recognise `h, r, t`, a word such as "relation", and the positions that pandas writes."""
    if names == [str(at) for at in range(len(names))]:
        return not any(label.isdecimal() for own in columns for label in own)
    if sum(name.lower() in _VAGUE_NAMES for name in names) > 1:
        return True
    return None not in map(role_of, names) or not _NAMES.isdisjoint(map(str.lower, names))


def _differs(first: str, others: list[str]) -> bool:
    """Tell whether the other labels all have a mark that the first lacks, such as a digit."""
    return any(not mark.match(first) and all(map(mark.match, others)) for mark in _MARKS)


def _chance(evidence: Evidence, train: Triples, is_edge_list: bool) -> float:
    """Estimate how likely a row is to have only labels of its own, from those that occur once."""
    ends, relations = (
        np.count_nonzero(counts_of(ids, len(labels)) == 1) / ids.size
        for ids, labels in zip((train[:, ::2], train[:, RELATION]), evidence.labels, strict=True)
    )
    return float(ends**2 * (1 if is_edge_list else relations))
