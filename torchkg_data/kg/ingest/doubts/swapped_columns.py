"""Doubts that the second column holds the relations, by how the columns' labels behave."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, warn
from torchkg_data.kg.columns import NAME_THE_COLUMNS
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.table import Table
from torchkg_data.kg.triples import HEAD, RELATION, TAIL, Triples
from torchkg_data.vocabulary import Vocabulary

_SAMPLE_ROWS = 1 << 13
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SWAPPED = {TAIL: (HEAD, TAIL, RELATION), HEAD: (RELATION, HEAD, TAIL)}
_KEEP_THE_ORDER = Advice("If the order is right, pass {}", columns=(0, 1, 2))


def check(evidence: Evidence) -> None:
    first, labels = evidence.first, evidence.labels
    if evidence.are_given[1]:
        if known := evidence.maps[1]:
            _warn_of_grown_order(first, len(known.labels), *labels)
        return
    listed = next((one.labels for one in evidence.unused_maps if one.of_relations), None)
    if not _warn_of_order(first, train := evidence.splits["train"], *labels, listed):
        held_out = {one.split: one.table for one in evidence.tables[::-1] if one.split != "train"}
        for split, table in reversed(held_out.items()):
            _warn_of_other_order(table, evidence.splits[split], train, *labels)


def _warn_of_order(
    table: Table,
    train: Triples,
    entities: Vocabulary,
    relations: Vocabulary,
    listed: Vocabulary | None,
) -> bool:
    """Warn, and return True, if the second column does not behave as relations do.

    `listed` holds the relations that a map beside the table names, if there is one.
    """
    if table.order_is_settled:
        return False
    ids = _distinct_ids(train)
    # Names that say nothing of the roles may come in any order, so the data has to vouch for it.
    is_named = bool(table.header) and not all(re.search(r"\d$", n) for n in table.header or ())
    if 4 * len(ids[RELATION]) <= min(len(ids[HEAD]), len(ids[TAIL])) and listed is None:
        return False
    columns = _labels(ids, entities, relations)
    place = f"{table.name}: the second column is taken for the relation, but"
    if _are_weights(*columns):
        warn(
            f"{place} the third holds numbers such as {excerpt(min(columns[TAIL]))}, as an edge "
            "list with weights does. For an edge list, add a column that names a relation",
            Advice("If the numbers are the relations, pass {}", columns=_SWAPPED[TAIL]),
            _KEEP_THE_ORDER,
        )
        return True
    for at, order in _SWAPPED.items():
        if reason := _why_relations(at, columns, listed, is_named):
            which = "third" if at == TAIL else "first"
            warn(
                f"{place} the {which} looks more like it: {reason}",
                Advice(f"If the {which} column is the relation, pass {{}}", columns=order),
                _KEEP_THE_ORDER,
            )
            return True
    heads, middles, tails = columns
    if is_named and len(middles) >= min(len(heads), len(tails)) > 1 and not heads & tails:
        problem = f"neither the names {table.header} nor the labels show that it is"
        warn(f"{place} {problem}", NAME_THE_COLUMNS)
        return True
    return False


def _warn_of_other_order(
    table: Table, held_out: Triples, train: Triples, entities: Vocabulary, relations: Vocabulary
) -> None:
    """Warn if a held-out table has the relations of train in another column."""
    if table.order_is_settled:
        return
    in_train = np.zeros(len(relations), bool)
    in_train[_sample(train)[:, RELATION]] = True
    if 2 * in_train[held_out[:_SAMPLE_ROWS, RELATION]].mean() >= 1:
        return
    ids, known = _distinct_ids(held_out), np.flatnonzero(in_train)
    names, columns = set(relations.labels(known)), _labels(ids, entities, relations)
    if any(
        2 * len(columns[at] & names) > len(columns[at]) < len(ids[RELATION]) + 1 for at in _SWAPPED
    ):
        warn(
            f"{table.name}: the relations of train are not in this table's second column, but in "
            "another. Give all the tables the same order, or a header",
            _KEEP_THE_ORDER,
        )


def _warn_of_grown_order(
    table: Table, known: int, entities: Vocabulary, relations: Vocabulary
) -> None:
    """Warn if the relations after the `known` ones are entities, as when columns are swapped."""
    new = relations.labels(np.arange(known, min(len(relations), known + _SAMPLE_ROWS)))
    swapped = [label for label in new if label in entities and not label.isdecimal()]
    if 2 * len(swapped) > len(new) and not table.order_is_settled:
        problem = f"{table.name}: the new relation {swapped[0]!r} is an entity too"
        warn(
            problem, Advice("If the order is another, give it in {}", columns=...), _KEEP_THE_ORDER
        )


def _sample(triples: Triples) -> Triples:
    if len(triples) <= _SAMPLE_ROWS:
        return triples
    # Even steps could fall in with a pattern of the rows, and see only one relation.
    return triples.take(np.random.default_rng(0).integers(len(triples), size=_SAMPLE_ROWS), 0)


def _distinct_ids(triples: Triples) -> list[Any]:
    """Return the distinct ids in each column of a sample of the rows."""
    return [ids[np.diff(ids, prepend=-1) > 0] for ids in np.sort(_sample(triples).T)]


def _labels(ids: Sequence[Any], entities: Vocabulary, relations: Vocabulary) -> list[set[str]]:
    vocabularies = entities, relations, entities
    return [set(one.labels(column)) for one, column in zip(vocabularies, ids, strict=True)]


def _are_weights(heads: set[str], middles: set[str], tails: set[str]) -> bool:
    """Tell whether the third column holds numbers, beside two columns of entities."""
    if not all(map(_NUMBER.fullmatch, tails)):
        return False
    if not all(map(str.isdecimal, tails)):
        return bool(heads & middles) or (2 * len(middles) > len(heads) and not heads & tails)
    return not all(map(str.isdecimal, heads)) and bool(heads & middles)


def _why_relations(
    at: int, columns: list[set[str]], listed: Vocabulary | None, is_named: bool
) -> str | None:
    """Say why the column `at` is more likely than the middle one to hold the relations."""
    own, middle, other = columns[at], columns[RELATION], columns[TAIL - at]
    if listed and all(label in listed for label in own) and not all(m in listed for m in middle):
        return "the folder's map of relations lists its labels"
    if listed and all(map(str.isdecimal, own | middle)) and max(map(len, own | middle)) < 19:
        is_within = max(map(int, own)) < len(listed) < max(map(int, middle))
        if is_within and len(own) < len(middle):
            return f"the folder's map has only {len(listed):,} relations"
    # Entities turn up at both ends of triples, and relations do not. Numbers overlap by chance.
    shared = len(middle & other)
    shares_many = 2 * shared > len(middle) or (10 * shared >= len(middle) >= len(own))
    if shares_many and not own & other and not all(map(str.isdecimal, middle)):
        return "the second column shares labels with the remaining one, as entities do"
    if 2 * len(own & other) >= len(own | other):
        return None
    # A graph about a few entities has few heads, so the first column needs more evidence.
    times, least = (1, 2) if is_named else (2, 3 if len(own) > 1 else 6) if at == TAIL else (3, 50)
    if len(middle) > times * len(own) and len(middle) >= least and len(own) <= len(other):
        return f"in a sample, their counts of labels are {len(middle):,} and {len(own):,}"
    return None
