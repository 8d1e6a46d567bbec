"""Doubts a graph whose ids are not those that its rows, or the maps beside them, have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchkg_data.errors import Advice, warn
from torchkg_data.kg.ingest.doubts.evidence import Evidence, UnusedMap
from torchkg_data.kg.ingest.readers.memory import MemoryTable
from torchkg_data.kg.ingest.table import Table
from torchkg_data.vocabulary import Vocabulary, to_arrow

_KEEP_THE_IDS = Advice("To keep those ids, pass {}", ids=True)


def check(evidence: Evidence) -> None:
    table, labels, are_given = evidence.first, evidence.labels, evidence.are_given
    numbers = [None if g else _as_numbers(v) for v, g in zip(labels, are_given, strict=True)]
    unused = [
        one
        for one in evidence.unused_maps
        if not _agrees(one, labels[one.of_relations], numbers[one.of_relations])
    ]
    names = " and ".join(one.name for one in unused)
    ignored = f"{names} {'are' if unused[1:] else 'is'} not read"
    if changed := _changed_id(table, labels, numbers):
        as_text = [Advice("If they are labels, give them as text")] * isinstance(table, MemoryTable)
        warn(
            f"{table.name}: the numbers are read as labels and get new ids, so that {changed}"
            f"{f', and {ignored}' * bool(unused)}. The graph is sound, but anything that is "
            "indexed by the old ids does not fit it",
            _KEEP_THE_IDS,
            *as_text,
        )
    elif unused:
        warn(
            f"{table.name}: the ids follow the sorted labels, and {ignored}. The graph is sound, "
            "but anything that is indexed by the old ids does not fit it",
            _KEEP_THE_IDS,
        )


def _changed_id(
    table: Table, labels: tuple[Vocabulary, Vocabulary], numbers: Sequence[Any]
) -> str | None:
    """Describe a number that looks like an id of the data's own, and has got another id."""
    in_memory = isinstance(table, MemoryTable)
    if numbers[0] is None or (isinstance(table, MemoryTable) and not table.has_integers):
        return None
    # Numbers with wide gaps between them are names, unless a file holds nothing but numbers.
    if numbers[0].max() > 2 * len(numbers[0]) and (in_memory or numbers[1] is None):
        return None
    for kind, vocabulary, own in zip(("entity", "relation"), labels, numbers, strict=True):
        if own is None or (in_memory and own.max() > 2 * len(own)):
            continue
        if len(moved := np.flatnonzero(own != np.arange(len(own)))):
            return f"the {kind} {vocabulary.label(moved[0])} has the id {moved[0]}"
    return None


def _as_numbers(vocabulary: Vocabulary) -> Any:
    """Return the labels as integers, or None unless each is the plain digits of an integer."""
    import pyarrow.compute as pc

    labels = to_arrow(vocabulary)
    if not vocabulary.label(len(vocabulary) - 1).isdecimal():
        return None
    are_plain = pc.all(pc.match_substring_regex(labels, "^(0|[1-9][0-9]{0,17})$")).as_py()
    return labels.cast("int64").to_numpy() if are_plain else None


def _agrees(one: UnusedMap, vocabulary: Vocabulary, numbers: Any) -> bool:
    """Tell whether the graph has just the ids of a map, whether its rows hold labels or ids."""
    if one.labels is None or len(one.labels) != len(vocabulary):
        return False
    return one.labels == vocabulary or np.array_equal(numbers, np.arange(len(vocabulary)))
