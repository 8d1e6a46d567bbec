"""Makes a graph of other rows, with the same ids: all splits as one, or a part of train."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torchkg_data.errors import DataError
from torchkg_data.kg import inverses
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph.given import as_array, ids_below
from torchkg_data.kg.index.answer_table import Int64s
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.ingest.repeats import are_new
from torchkg_data.kg.triples import SPLITS


def merged(data: GraphData) -> GraphData:
    facts = concatenated([data.facts(split) for split in SPLITS])
    # The second half of train goes on mirroring the first, which is how files of ids show inverses.
    if in_halves := inverses.has_inverses(data) and inverses.came_from_with_inverses(data):
        facts = inverses.forward(facts, len(data.relations) // 2)
    train = facts.take(are_new(facts))
    added = len(train) * (1 + in_halves) - len(data.train)
    repeats = len(data.splits["valid"]) + len(data.splits["test"]) - added // (1 + in_halves)
    if (turned := inverses.added_inverses(data, train)) is not None:
        train = concatenated([train, turned])
        train = train.take(are_new(train))
    none, false = train.take(np.empty(0, np.int64)), list(data.negatives.values())
    return data.with_facts(
        {"train": train, "valid": none, "test": none},
        negatives={"train": concatenated(false)} if false else {},
        candidates={},
        duplicates=data.duplicates + repeats,
    )


def held_out_as_train(data: GraphData, splits: Sequence[str]) -> tuple[GraphData, Int64s]:
    """Return the held-out facts of dated splits as train would have them, and each one's place.

    They have no repeats, and they have their inverses if train has. A place counts the rows of
    valid and of test, and then the inverses of those rows.
    """
    held_out = [data.checked(split).facts(split) for split in SPLITS[1:]]
    facts = concatenated([data.facts().take(np.empty(0, np.int64)), *held_out])
    is_wanted = np.repeat([split in splits for split in SPLITS[1:]], [*map(len, held_out)])
    if (turned := inverses.added_inverses(data, facts)) is not None:
        facts, is_wanted = concatenated([facts, turned]), np.tile(is_wanted, 2)
    places, known = np.flatnonzero(is_wanted), list[Facts]()
    facts = facts.take(places)
    if "train" in splits and facts.times is not None:
        times = int(facts.times.min()), int(facts.times.max()) + 1
        beside = data.time_order().during(data.facts(), *times)
        known.append(beside.take(are_among(beside, facts)))
    is_new = are_new(concatenated([*known, facts]))[-len(facts) :]
    part = GraphData({"train": facts.triples}, data.entities, data.relations, times=data.times)
    return part.with_facts({"train": facts.take(is_new)}), places[is_new]


def selected(data: GraphData, mask: Any) -> GraphData:
    marks, size = as_array(mask), len(data.train)
    if marks.dtype != bool:
        rows = ids_below("mask", marks, size)
        marks = np.bincount(rows, minlength=size) > 0
        if np.count_nonzero(marks) < len(rows):
            raise ValueError("mask must hold bools, or the numbers of rows without any repeat")
    if marks.shape != (size,):
        shape = list(marks.shape)
        raise ValueError(
            f"mask must have a bool for each of the {size:,} rows of train, not {shape}"
        )
    if not marks.any():
        raise ValueError("mask selects no row, and a graph needs a training triple")
    train = data.facts().take(marks)
    turned = inverses.added_inverses(data, train)
    if turned is not None and not (has_inverse := are_among(turned, train)).all():
        raise DataError(
            f"mask keeps the triple {data.describe(train.triples[has_inverse.argmin()])}, but not "
            "its inverse. Call select before with_inverses"
        )
    return data.with_facts({"train": train})
