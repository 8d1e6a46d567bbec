"""Tells whether a graph's splits follow one another in time, as a forecast needs."""

import itertools

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.triples import SPLITS


def overlap_of(data: GraphData) -> str | None:
    """Describe the first split that begins before an earlier one has ended, if there is one."""
    assert data.times is not None
    times = {split: data.checked(split).time_ids[split] for split in SPLITS}
    filled = [(split, own) for split, own in times.items() if len(own)]
    for (early, before), (late, after) in itertools.pairwise(filled):
        if (end := before.max()) >= (start := after.min()):
            return f"{early} runs until {data.times[end]}, and {late} begins at {data.times[start]}"
    return None


def refuse_overlap(data: GraphData) -> None:
    if overlap := overlap_of(data):
        raise DataError(
            f"the splits overlap in time: {overlap}. A model that was trained on them has seen the "
            "future",
            Advice("Split the graph anew, by kg.merged().split({})", by="time"),
        )


def refuse_new_overlap(old: GraphData, new: GraphData) -> None:
    """Refuse rows that would spoil splits which follow one another."""
    if old.times is None or sum(len(rows) > 0 for rows in old.splits.values()) < 2:
        return
    if (overlap := overlap_of(new)) and not overlap_of(old):
        raise DataError(
            f"the graph is split by time, but with the new rows {overlap}",
            Advice("To split it anew, call kg.merged().extend(rows).split({})", by="time"),
            Advice("For a model that trains on, keep the cuts as late as they were, by {}", at=...),
            Advice("Or pass the split whose times the rows have, in {}", split=...),
        )
