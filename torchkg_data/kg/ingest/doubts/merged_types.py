"""Refuses a label that has two types in columns that were left out, and would be one entity."""

from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import role_of, words_of
from torchkg_data.kg.ingest.doubts.evidence import Column, Evidence
from torchkg_data.kg.ingest.doubts.left_out import (
    TYPE_WORDS,
    coded_text,
    fields_at,
    first_clash,
    shown,
)
from torchkg_data.kg.ingest.table import Table
from torchkg_data.kg.triples import ENTITIES, HEAD, RELATION, TAIL
from torchkg_data.vocabulary import Vocabulary


def check(evidence: Evidence) -> None:
    columns, entities = evidence.left_out, evidence.entities
    ends = {name: _typed_end(column[0][0].table, name) for name, column in columns.items()}
    typed = {name: end for name, end in ends.items() if end is not None}
    if not (typed := typed or _unnamed_types(columns, entities)):
        return
    parts = [(one, at, end) for name, end in typed.items() for one, at in columns[name]]
    ids = np.concatenate([one.triples[:, end] for one, _, end in parts])
    codes, types = coded_text(
        block
        for one, at, _ in parts
        for block in (
            one.table.other_text(at)
            if one.rows is None
            else fields_at(one.table, one.rows, [at])[at]
        )
    )
    has_type = codes != types.index("").as_py()
    ids, codes = ids[has_type], codes[has_type]
    if (clash := first_clash(ids, codes)) is None:
        return
    first, second = (types[codes[row]].as_py() for row in clash)
    raise DataError(
        f"{parts[0][0].table.name}: the entity {entities.label(ids[clash[0]])!r} has the types "
        f"{first!r} and {second!r} in {' and '.join(map(shown, typed))}",
        Advice("If they are two entities, pass {}", types=_both_ends(typed)),
        Advice("If they are one, keep the columns with {}", extra=tuple(typed)),
    )


def _typed_end(table: Table, name: Any) -> int | None:
    """Return HEAD or TAIL if a name such as `head_type` or `x_type` gives that end's type."""
    words = words_of(name)
    if not words & TYPE_WORDS or not (stem := words - TYPE_WORDS - {"id", "entity", "node"}):
        return None
    for end in ENTITIES:
        own, other = (words_of(table.names[table.chosen[at]]) for at in (end, TAIL - end))
        if stem & (own - other) or end in map(role_of, stem):
            return end
    return None


def _unnamed_types(columns: dict[Any, Column], entities: Vocabulary) -> dict[Any, int]:
    """Without a header, take two columns of words beside entities that are numbers for types."""
    if len(columns) != 2 or not all(str(name).isdecimal() for name in columns):
        return {}
    firsts = (next(own[0][0].table.other_text(own[0][1]))[:100] for own in columns.values())
    cells = [values.to_pylist() for values in firsts]
    words = {word for values in cells for word in values}
    are_types = len(words) <= 20 and all(word[:1].isalpha() for word in words)
    is_numbered = entities.label(len(entities) - 1).isdecimal()
    # Types follow from the relation. Words that do not, such as sources or months, are no types.
    relations = next(iter(columns.values()))[0][0].triples[: len(cells[0]), RELATION].tolist()
    follow = len(set(zip(relations, *cells, strict=False))) <= 1.25 * len(set(relations))
    return dict(zip(columns, ENTITIES, strict=True)) if are_types and is_numbered and follow else {}


def _both_ends(typed: dict[Any, int]) -> Any:
    """Return the names of the head's and the tail's types, or `...` if they are not plain."""
    return (
        tuple(sorted(typed, key=typed.__getitem__))
        if sorted(typed.values()) == [HEAD, TAIL]
        else ...
    )
