"""Saves a graph's arrays and counts in one file, and checks that they fit together on loading."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.opening import absolute, is_url
from torchkg_data._runtime.arguments import flag, integer
from torchkg_data.errors import DataError
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.index._grouping import MAX_LINK, MAX_LINK_SHIFT
from torchkg_data.kg.index.adjacency import Adjacency, Timeline
from torchkg_data.kg.index.answer_index import AnswerIndex
from torchkg_data.kg.index.time_order import TimeOrder
from torchkg_data.kg.store import array_file
from torchkg_data.kg.store.columns import Join, columns_to_save, saved_columns
from torchkg_data.kg.triples import COLUMNS, ENTITIES, MAX_IDS, RELATION, SPLITS
from torchkg_data.vocabulary import Vocabulary, from_buffers, order_of, to_buffers

_INDEXES = {"entity_index": ENTITIES, "relation_index": (RELATION,)}
_LISTS = {(s, owner): f"{s}.by_{COLUMNS[owner]}" for s in SPLITS for owner in ENTITIES}
_TIMELINES = {owner: f"train.timeline_by_{COLUMNS[owner]}" for owner in ENTITIES}


def save(data: GraphData, path: str, progress: bool, join: Join) -> None:
    """`join` gathers the bytes of the extra columns, which may not fit in the memory."""
    data.index(ENTITIES, progress=progress)
    arrays: dict[str, NDArray[Any]] = dict(data.splits)
    facts: dict[str, Any] = {"duplicates": data.duplicates, "has_inverses": data.has_inverses}
    facts["digests"] = {split: data.digest(split) for split in SPLITS}
    vocabularies = {"entities": data.entities, "relations": data.relations}
    if data.types:
        vocabularies["types"] = data.types.names
    for kind, labels in vocabularies.items():
        facts[kind] = len(labels)
        if buffers := to_buffers(labels):
            offsets, text = buffers
            arrays[f"{kind}.offsets"] = offsets - offsets[0] if offsets[0] else offsets
            arrays[f"{kind}.text"] = text[offsets[0] : offsets[-1]]
            if (order := order_of(labels)) is not None:
                arrays[f"{kind}.order"] = order
    for name, columns in _INDEXES.items():
        if index := data.indexes.get(columns):
            facts[f"{name}.largest_group"] = index.largest_group
            facts |= {f"{name}.shift": index.shift} if index.shift else {}
            for key in ("words", "links", "queries"):
                arrays[f"{name}.{key}"] = getattr(index, key)
    for split_and_column, name in _LISTS.items():
        # Lists with owners belong to a split of few facts, so they are soon built again.
        if (lists := data.adjacencies.get(split_and_column)) and lists.owners is None:
            arrays[f"{name}.offsets"], arrays[f"{name}.edges"] = lists.offsets, lists.edges
    if data.times is not None:
        arrays["train.time_order"] = data.time_order().moments
        for owner, name in _TIMELINES.items():
            if (timeline := data.timeline(owner, progress=progress)).owners is None:
                arrays |= {f"{name}.{key}": getattr(timeline, key) for key in Timeline._fields[:3]}
    more_facts, more_arrays = columns_to_save(data, join)
    # A reader of an earlier version skips what it does not know, so it must not be given these.
    version = 2 if data.has_columns or any(own.shift for own in data.indexes.values()) else 1
    version = 3 if any(data.label_columns.values()) else version
    fingerprint = array_file.write(
        path, facts | more_facts, arrays | more_arrays, version, progress
    )
    if data.mapped_file and os.path.realpath(data.mapped_file[0]) == os.path.realpath(path):
        data.mapped_file = (data.mapped_file[0], fingerprint)


def holds(path: str, fingerprint: str) -> bool:
    """Say whether a file still holds the graph that was mapped from it."""
    try:
        return array_file.read(path, verify=False, progress=False)[2] == fingerprint
    except (OSError, DataError):
        return False


def load(path: str, verify: bool | None, progress: bool, expected: str | None = None) -> GraphData:
    """Map a saved graph. `expected` is the fingerprint that the file had at an earlier load."""
    path = absolute(path)
    facts, arrays, fingerprint = array_file.read(path, verify=verify, progress=progress)
    if expected not in (None, fingerprint):
        raise DataError(f"{path} has been replaced by another graph since this one was loaded")

    def array(name: str, dtype: Any, *shape: int | None) -> NDArray[Any]:
        found = arrays[name]
        sizes = zip(shape, found.shape, strict=True)
        if found.dtype != dtype or any(want not in (None, size) for want, size in sizes):
            raise ValueError(f"{name} is {found.dtype} {list(found.shape)}")
        return found

    def labels(kind: str) -> Vocabulary:
        count = integer(kind, facts[kind], 1, MAX_IDS)
        if f"{kind}.text" not in arrays:
            return from_buffers(count, None)
        text = array(f"{kind}.text", np.uint8, None)
        order = arrays.get(f"{kind}.order")
        if order is not None:
            order = array(f"{kind}.order", np.uint32, count if order.size else 0)
        return from_buffers(count, (array(f"{kind}.offsets", np.int64, count + 1), text), order)

    try:
        splits = {split: array(split, np.int32, None, 3) for split in SPLITS}
        entities, relations = labels("entities"), labels("relations")
        rows = integer("the number of triples", len(splits["train"]), 1, 2**32 - 1)
        indexes: dict[tuple[int, ...], AnswerIndex] = {}
        for name, columns in _INDEXES.items():
            if f"{name}.words" in arrays:
                words = array(f"{name}.words", np.uint32, None)
                shift = integer("shift", facts.get(f"{name}.shift", 0), 0, MAX_LINK_SHIFT)
                integer("the size of an index", len(words), 3, MAX_LINK << shift)
                indexes[columns] = AnswerIndex(
                    columns,
                    words,
                    array(f"{name}.links", np.uint32, rows, len(columns)),
                    array(f"{name}.queries", np.uint32, len(columns), len(relations)),
                    integer("largest_group", facts[f"{name}.largest_group"]),
                    shift,
                )
        digests = {split: str(facts["digests"][split]) for split in SPLITS}
        duplicates = integer("duplicates", facts["duplicates"], 0, 2**63)
        has_inverses = flag("has_inverses", facts["has_inverses"])
        others = saved_columns(facts, arrays, array, labels)
        others["adjacencies"] = {
            (split, owner): Adjacency(
                array(f"{name}.offsets", np.uint32, len(entities) + 1),
                array(f"{name}.edges", np.uint32, len(splits[split]), 3),
                others.get("time_ids", {}).get(split),
            )
            for (split, owner), name in _LISTS.items()
            if f"{name}.edges" in arrays
        }
        if "train.time_order" in arrays:
            moments = array("train.time_order", np.int64, arrays["train.time_order"].size and rows)
            others["time_orders"] = {"train": TimeOrder(others["time_ids"]["train"], moments)}
        others["timelines"] = {
            owner: Timeline(
                array(f"{name}.offsets", np.uint32, len(entities) + 1),
                array(f"{name}.edges", np.uint32, rows, 4),
                array(f"{name}.by_relation", np.uint32, rows),
            )
            for owner, name in _TIMELINES.items()
            if f"{name}.edges" in arrays
        }
    except (ValueError, TypeError, KeyError) as error:
        raise array_file.damaged(path, f"its header does not describe a graph ({error})") from None
    data = GraphData(
        splits, entities, relations, duplicates, has_inverses, indexes, digests, False, **others
    )
    data.mapped_file = None if is_url(path) else (path, fingerprint)
    return data
