"""Tells of a sound graph whose ids are not those that its rows, or the maps beside them, have."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.numbering import numbers_of
from torchkg_data.kg.ingest.readers.id_maps import named_maps, parsed_map
from torchkg_data.kg.ingest.readers.memory import MemoryTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Table
from torchkg_data.vocabulary import Vocabulary, to_arrow


def check(evidence: Evidence) -> None:
    table, labels, folder = evidence.first, evidence.labels, evidence.contents.folder
    if evidence.contents.options["ids"] is not None or all(evidence.are_given):
        return
    numbers = [
        None if g else _as_numbers(v) for v, g in zip(labels, evidence.are_given, strict=True)
    ]
    unread = [
        os.path.basename(file.path)
        for at in (False, True)
        for file in (named_maps(folder.source, at) if folder and not evidence.are_given[at] else ())
        if not _agrees(file, labels[at])
    ]
    if unread:
        cause = f"the ids follow the sorted labels, and not {' and '.join(unread)}"
    elif changed := _changed_id(table, labels, numbers):
        cause = f"the numbers are read as labels and get new ids, so that {changed}"
    else:
        return
    warn(
        f"{table.name}: {cause}. The graph is sound, but anything that is indexed by the old ids "
        "does not fit it",
        Advice("To keep those ids, pass {}", ids=True),
        Advice("If they do not matter, pass {}", ids=False),
    )


def _changed_id(
    table: Table, labels: tuple[Vocabulary, Vocabulary], numbers: Sequence[Any]
) -> str | None:
    """Describe a number that looks like an id of the data's own, and has got another id."""
    if numbers[0] is None or (isinstance(table, MemoryTable) and not table.has_integers):
        return None
    # Numbers with wide gaps between them are names.
    if any(own is not None and own.max() >= 2 * len(own) for own in numbers):
        return None
    for kind, vocabulary, own in zip(("entity", "relation"), labels, numbers, strict=True):
        if own is not None and len(moved := np.flatnonzero(own != np.arange(len(own)))):
            return f"the {kind} {vocabulary.label(moved[0])} has the id {moved[0]}"
    return None


def _as_numbers(vocabulary: Vocabulary) -> Any:
    """Return the labels as integers, or None unless each is the plain digits of an integer."""
    if not vocabulary.label(len(vocabulary) - 1).isdecimal():
        return None
    return numbers if (numbers := numbers_of(to_arrow(vocabulary))).min() >= 0 else None


def _agrees(file: Source, vocabulary: Vocabulary) -> bool:
    with contextlib.suppress(DataError, OSError):
        return parsed_map(file).labels == vocabulary
    return False
