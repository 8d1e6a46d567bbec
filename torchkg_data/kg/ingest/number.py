"""The third stage: gives the labels their final ids, and the other cells their meaning."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import HEAD_TYPE, TIME, TRUTH
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import types_of
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.ingest.cells.extra import read_extra
from torchkg_data.kg.ingest.cells.splits import read_splits
from torchkg_data.kg.ingest.cells.times import read_times
from torchkg_data.kg.ingest.cells.truth import read_truth
from torchkg_data.kg.ingest.cells.types import read_types
from torchkg_data.kg.ingest.contents import Contents
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.layout import layout_of
from torchkg_data.kg.ingest.maps_beside import with_maps_beside
from torchkg_data.kg.ingest.numbering import Numbering
from torchkg_data.kg.ingest.read import Rows
from torchkg_data.kg.ingest.table import NAME_THE_ORDER, Table
from torchkg_data.kg.ingest.workspace.base import LabelEncoder, Workspace
from torchkg_data.kg.triples import SPLITS, in_parts, largest_ids
from torchkg_data.vocabulary import Vocabulary, from_buffers


def number(rows: Rows, contents: Contents) -> Draft:
    layout = None
    if rows.encoder is None or not rows.tables:
        vocabularies, were_ids = _own_vocabularies(rows, contents), [True, True]
    else:
        _require_columns(rows)
        vocabularies, were_ids, contents = _number_labels(rows, rows.encoder, contents)
        keeps_ids = any(were_ids) and not contents.kept[0]
        layout = layout_of([one.table for one in rows.tables], keeps_ids)
    times, time_ids = (
        read_times(rows, contents.unused_times) if TIME in rows.cells else (None, None)
    )
    facts, negatives = _facts(rows, contents, time_ids)
    literals = [one.table.literals for one in rows.tables if one.table.literals is not None]
    graph = GraphData(
        {split: own.triples for split, own in facts.items()},
        *vocabularies,
        times=times,
        time_ids={split: own.times for split, own in facts.items() if own.times is not None},
        extra={split: own.extra for split, own in facts.items()},
        negatives=negatives,
        candidates=contents.candidates,
        types=types_of(vocabularies[0]) if contents.has_types or HEAD_TYPE in rows.cells else None,
        literals=sum(literals) if literals else None,
        documents={k: tag for one in rows.tables for k, tag in one.table.documents.items()} or None,
        layout=layout,
    )
    tables = rows.tables
    if time_ids is not None:
        parts = np.split(time_ids, np.cumsum([len(one.triples) for one in tables]))
        tables = [one._replace(times=own) for one, own in zip(tables, parts, strict=False)]
    return Draft(graph, contents, tables, rows.splits, were_ids)


def _own_vocabularies(rows: Rows, contents: Contents) -> tuple[Vocabulary, Vocabulary]:
    """Return the labels of ids that stay as they are. Without a map, the largest id is the last."""
    maps, counts = contents.maps if rows.encoder is None else contents.kept, (0, 0)
    if not all(maps):
        head, relation, tail = map(max, zip(*map(largest_ids, rows.splits.values()), strict=True))
        counts = max(head, tail) + 1, relation + 1
    entities, relations = (
        own.labels if own else from_buffers(min(max(count, 1), 2**63 - 1), None)
        for own, count in zip(maps, counts, strict=True)
    )
    return entities, relations


def _require_columns(rows: Rows) -> None:
    table = rows.tables[0].table
    for role, key in table.roles.beside.items():
        if role not in rows.cells and role not in table.roles.optional:
            names = list(table.names)[:20]
            raise DataError(f"{table.name}: there is no column {key!r}, among {names}")


def _number_labels(
    rows: Rows, encoder: LabelEncoder, contents: Contents
) -> tuple[tuple[Vocabulary, Vocabulary], list[bool], Contents]:
    """Replace the provisional ids.

    Also say whether the entities and the relations were ids, and which maps were followed.
    """
    types = None
    if HEAD_TYPE in rows.cells:
        may_be_ids = contents.options["ids"] or contents.are_ids or _are_numbers(contents, encoder)
        needed = bool(may_be_ids or contents.maps[0] or contents.kept[0])
        types = encoder.split_by_types(*read_types(rows), needed)
    if contents.are_ids is None:
        contents = with_maps_beside(contents, rows, encoder.labels)
    numberings = [
        Numbering(
            kind,
            encoder.labels[at],
            partial(_locate, rows, bool(at)),
            contents.kept[at],
            contents.maps[at],
            contents.options["grow"],
            None if at else types,
            contents.on_unknown,
        )
        for at, kind in enumerate(("entity", "relation"))
    ]
    were_ids, vocabularies = _are_ids(numberings, contents, rows.tables[0].table), []
    for at, (numbering, is_id) in enumerate(zip(numberings, were_ids, strict=True)):
        is_free = not (is_id or numbering.kept or numbering.map)
        if not (vocabulary := encoder.sorted_labels(bool(at)) if is_free else None):
            final, vocabulary = numbering.as_ids() if is_id else numbering.as_labels()
            rows.renumber(final, bool(at))
        vocabularies.append(vocabulary)
    return (vocabularies[0], vocabularies[1]), were_ids, contents


def _are_numbers(contents: Contents, encoder: LabelEncoder) -> bool:
    """Tell whether a map beside the tables could name the typed entities."""
    return contents.beside is not None and encoder.labels[0][0].as_py()[-1].isdecimal()


def _are_ids(numberings: list[Numbering], contents: Contents, table: Table) -> list[bool]:
    """Say for the entities and for the relations whether the rows hold ids."""
    if contents.are_ids and contents.are_false:  # Beside a table of ids, these may be labels.
        pairs = zip(contents.are_ids, numberings, strict=True)
        return [is_id and numbering.evidence_of_ids() >= 0 for is_id, numbering in pairs]
    if contents.are_ids or not contents.options["ids"]:
        return list(contents.are_ids or (False, False))
    evidence = [numbering.evidence_of_ids() for numbering in numberings]
    # Where both readings fit, the entities follow the relations, or the relations the entities.
    are_ids = [(own or other) >= 0 for own, other in zip(evidence, evidence[::-1], strict=True)]
    if not any(are_ids) and not any(one.map or one.kept for one in numberings):
        raise DataError(
            f"{table.name} holds labels, and no map such as entity2id.txt or entities.dict lies "
            "beside it, so there are no ids to keep",
            Advice("Leave out {}, or give a vocabulary in {}", ids=True, entities=...),
        )
    # A typed vocabulary has its ids in its labels, because they may restart for each type.
    entities = numberings[0]
    are_ids[0] &= not (entities.types is not None and entities.kept and not entities.map)
    return are_ids


def _locate(
    rows: Rows, of_relations: bool, marked: NDArray[np.bool_]
) -> tuple[str, int, list[Advice]]:
    table, row, label = rows.first_with(marked, of_relations)
    # If most labels are unknown, or the very first is, the columns may be in another order.
    in_doubt = table.wanted is None and (not row or 2 * marked.sum() > len(marked))
    return table.place(row), label, [NAME_THE_ORDER] if in_doubt else []


def _facts(
    rows: Rows, contents: Contents, time_ids: Any
) -> tuple[dict[str, Facts], dict[str, Facts]]:
    """Return the true and the false facts of each split."""
    extra = read_extra(rows, contents.earlier_extra)
    facts = {
        split: Facts(
            triples,
            None if time_ids is None else rows.by_split(time_ids)[split],
            {name: rows.by_split(values)[split] for name, values in extra.items()},
        )
        for split, triples in rows.splits.items()
    }
    if contents.are_false:
        none = {split: own.take(np.empty(0, np.int64)) for split, own in facts.items()}
        return none, {split: own for split, own in facts.items() if own}
    true = rows.by_split(read_truth(rows)) if TRUTH in rows.cells else {}
    codes, negatives = read_splits(rows, contents.start is not None), {}
    for split, marks in true.items():
        if not marks.all():
            facts[split], negatives[split] = rows.work.divided(facts[split], marks)
    if codes is not None:
        for own, mark in ((facts, True), (negatives, False)):
            parts = zip(in_parts(codes), in_parts(true.get("train", codes)), strict=True)
            if "train" in own:
                picked = rows.work.join(c[m == mark] for c, m in parts) if true else codes
                _hold_out(own, picked, rows.work)
    return facts, {split: own for split, own in negatives.items() if own}


def _hold_out(splits: dict[str, Facts], codes: NDArray[Any], work: Workspace) -> None:
    """Move each row of train to the split whose position in `SPLITS` is its code."""
    if not len(whole := splits["train"]):
        return
    for code, split in enumerate(SPLITS):
        own = work.divided(whole, work.join(part == code for part in in_parts(codes)))[0]
        splits[split] = concatenated([own, splits[split]]) if code and splits.get(split) else own
