"""Asks the maps beside the tables whether the rows' numbers are ids, and which column is which."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from torchkg_data._io.opening import is_url, is_web
from torchkg_data.errors import Advice, DataError, advising
from torchkg_data.kg.ingest.contents import Contents, IdMap, ProvenReading
from torchkg_data.kg.ingest.numbering import Ids, numbers_of
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.ingest.readers.id_maps import with_gaps_reported
from torchkg_data.kg.ingest.readers.other_maps import map_of
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import HEAD, RELATION, SWAPPED, TAIL, distinct_ids
from torchkg_data.vocabulary import find_all

AS_LABELS = Advice("To read the numbers as labels, and leave out the maps, pass {}", ids=False)


class Fit(Enum):
    """How the numbers of a column fit a map."""

    NONE = auto()
    IDS = auto()
    LABELS = auto()
    BOTH = auto()  # The map has them as ids and as labels, and the two readings differ.
    SAME = auto()  # Each is the label of its own id.


def folder_beside(contents: Contents) -> Source | None:
    """Return the folder of the tables. That of one remote file is listed only on request."""
    if contents.has_own_ids:
        return None
    if contents.folder:
        return contents.folder.source
    file = contents.every_table[0].source
    if file is None or is_web(file.path) or (is_url(file.path) and not contents.options["ids"]):
        return None
    folder = file.at(os.path.dirname(file.path) or ".")
    with contextlib.suppress(OSError):
        return folder if folder.listing else None
    return None


def with_maps_beside(contents: Contents, rows: Rows, labels: Sequence[Any]) -> Contents:
    """Add the maps that name the rows' numbers. `labels` has the entities and the relations."""
    if (folder := contents.beside) is None:
        return contents
    _prove_order(folder, contents, rows, labels)
    ids, entities = contents.options["ids"], None
    if ids is not False:
        entities = _numbers(labels[0])
    # Numbers that occur twice have two types, so they restart for each type.
    if entities is None or len(np.unique(entities)) < len(entities):
        return contents
    with advising(*[AS_LABELS] * (not ids)):
        found = [
            _map_and_fit(folder, contents, at, labels[at], numbers)
            for at, numbers in enumerate((entities, _numbers(labels[1])))
        ]
    fits = {fit for _, fit in found}
    if Fit.BOTH in fits and not fits & {Fit.IDS, Fit.LABELS} and not ids and not any(contents.maps):
        _refuse_both(rows, found)
    as_ids = {Fit.IDS, Fit.BOTH, Fit.SAME} if Fit.IDS in fits else set()
    if Fit.LABELS not in fits and not any(contents.maps):
        as_ids.add(Fit.SAME)
    are_ids = found[0][1] in as_ids, found[1][1] in as_ids
    first, second = (
        given or (with_gaps_reported(own) if own and is_id else None)
        for given, (own, _), is_id in zip(contents.maps, found, are_ids, strict=True)
    )
    if ids:
        return replace(contents, maps=(first, second))
    advice = [AS_LABELS] * (any(are_ids) and not any(contents.maps))
    return replace(contents, maps=(first, second), are_ids=are_ids, advice=advice)


def _numbers(labels: Any) -> Ids | None:
    if not labels[0].as_py().isdecimal() or (numbers := numbers_of(labels)).min() < 0:
        return None
    return numbers


def _map_and_fit(
    folder: Source, contents: Contents, at: int, labels: Any, numbers: Ids | None
) -> tuple[IdMap | None, Fit]:
    kept = contents.kept[at]
    if numbers is None or (
        kept and _fit(kept, labels, numbers) in (Fit.LABELS, Fit.BOTH, Fit.SAME)
    ):
        return None, Fit.LABELS
    tables = {file.path for file in contents.sources} if contents.folder else None
    own = contents.maps[at] or map_of(folder, bool(at), int(numbers.max()), tables)
    return own, _fit(own, labels, numbers) if own else Fit.NONE


def _fit(own: IdMap, labels: Any, numbers: Ids) -> Fit:
    """A few numbers that fit neither reading do not decide, and are refused later by their line."""
    found = find_all(own.labels, labels)
    as_labels, as_ids = np.count_nonzero(found != -1), np.count_nonzero(numbers < len(own.labels))
    if 2 * max(as_labels, as_ids) < len(numbers):
        return Fit.NONE
    if as_labels == as_ids:
        return Fit.SAME if np.array_equal(found, numbers) else Fit.BOTH
    return Fit.IDS if as_ids > as_labels else Fit.LABELS


def _refuse_both(rows: Rows, found: Sequence[tuple[IdMap | None, Fit]]) -> None:
    maps = {
        kind: own.source.path
        for kind, (own, _) in zip(("entities", "relations"), found, strict=True)
        if own and own.source
    }
    raise DataError(
        f"{rows.tables[0].table.name}: the numbers are both ids and labels in "
        f"{' and '.join(map(os.path.basename, maps.values()))}, and the two readings differ",
        Advice("If the rows hold ids, pass {}", ids=True),
        Advice(f"If they hold labels, pass {' and '.join(['{}'] * len(maps))}", **maps),
        AS_LABELS,
    )


def _prove_order(folder: Source, contents: Contents, rows: Rows, labels: Sequence[Any]) -> None:
    """Have the tables read again if the map of relations lists another column than the second."""
    table, listed = rows.tables[0].table, contents.maps[1]
    if any(one.table.order_is_settled for one in rows.tables):
        return
    with contextlib.suppress(DataError, OSError):
        listed = listed or map_of(folder, True, None, None)
    if listed is None or (find_all(listed.labels, labels[1]) != -1).all():
        return
    ids = distinct_ids(rows.tables[0].triples)
    columns = [labels[at == RELATION].take(own) for at, own in enumerate(ids)]
    fits = [find_all(listed.labels, own) != -1 for own in columns]
    numbers = list(map(numbers_of, columns))
    if not any(own.all() for own in fits) and all(own.min() >= 0 for own in numbers):
        fits = [own < len(listed.labels) for own in numbers]
    proven = [at for at in (HEAD, TAIL) if fits[at].all()]
    if len(proven) == 1 and 2 * fits[RELATION].mean() <= 1:
        order = tuple(table.chosen[at] for at in SWAPPED[proven[0]])
        problem = f"{table.name}: {listed.name} lists the labels of another column than the second"
        raise ProvenReading(problem, Advice("Pass {}", columns=order))
