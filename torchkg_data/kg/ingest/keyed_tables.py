"""Joins a table that is keyed by label to a graph's entities or relations."""

import re
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from torchkg_data._io.tables import Columns, columns_of, from_tensor, keys_as_text, last_rows
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.kg import label_columns
from torchkg_data.kg.columns import position_of, words_of
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Extra
from torchkg_data.kg.ingest.cells.extra import typed_cells
from torchkg_data.vocabulary import Vocabulary, find_all, to_arrow, to_buffers

_NAMES = {"id", "key", "label", "entity", "relation", "node", "uri", "iri", "name", "text", "title"}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


class KeyedOptions(TypedDict, total=False):
    """The options of a file that is keyed by label. What is left as None is detected.

    Attributes:
        header: Whether the first row names the columns.
        quoted: Whether a pair of quotes encloses a field. If False, quotes are text.
        encoding: The encoding of text that is neither UTF-8 nor marked as UTF-16.
    """

    header: bool | None
    quoted: bool | None
    encoding: str | None


def read_keyed(
    labels: Vocabulary, given: Any, key: str | int, header: bool | None = None, **options: Any
) -> Columns:
    """Read a table. A first row is a header only if its key is no label, and it has names."""

    def is_header(rows: list[list[str]]) -> bool:
        if isinstance(key, str):
            return True
        first, below = rows[0], rows[1:]
        if key >= len(first) or first[key] in labels or any(map(_NUMBER.fullmatch, first)):
            return False
        if not re.fullmatch(r"[^\W\d]*([ -][^\W\d]+)*", first[key]):
            return words_of(first[key]) & _NAMES != set() and ":" in first[key]
        has_numbers = bool(below) and any(map(_NUMBER.fullmatch, below[0]))
        is_named = any(words_of(name) & _NAMES and len(name.split()) < 3 for name in first)
        return bool(len(first) > 2 or is_named or has_numbers or not first[key])

    if isinstance(given, Mapping) and all(getattr(v, "ndim", 0) == 1 for v in given.values()):
        first: Any = next(iter(given.values()), [])
        if len(first) and not isinstance(first[0], str) and key == 0 and _are_keys(labels, given):
            given = {"label": [*given], "vector": [*map(from_tensor, given.values())]}
    options |= {"header": is_header if header is None else header, "may_end_early": True}
    return columns_of("the table", given, **options)


def _are_keys(labels: Vocabulary, given: Mapping[Any, Any]) -> bool:
    return any(str(key) in labels for key in given)


def by_id(labels: Vocabulary, table: Columns, key: str | int, kind: str) -> Extra:
    """Return the other columns in the order of the ids. A key that is no label is passed over."""
    import pyarrow as pa

    names = list(table.arrays)
    if (at := position_of(key, names)) is None or len(names) < 2:
        problem = f"it needs the key {key!r} and another column, but has {names[:20]}"
        raise DataError(f"{table.name}: {problem}")
    keys = keys_as_text(table, key_name := names.pop(at))
    if pa.types.is_integer(table.arrays[key_name].type):
        _refuse_lost_zeros(labels, table)
    rows = last_rows(table, keys, names)
    ids = find_all(labels, keys.take(rows))
    if (ids == -2).any():
        row = rows[(ids == -2).argmax()]
        raise DataError(f"{table.place(row)}: {keys[row].as_py()!r} is the label of several ids")
    if not (ids >= 0).any():
        raise DataError(
            f"{table.name}: no key in the column {key_name!r} is the label of any {kind}. The "
            f"first key is {keys[0].as_py()!r:.60}, and the first label is {labels.label(0)!r:.60}",
            Advice("If another column has the labels, name it in {}", key=...),
        )
    columns = {name: table.arrays[name] for name in names}
    if is_text := list(table.arrays) == ["0", "1"]:
        columns = {"text": columns[names[0]]}
    for name, values in columns.items():
        if table.delimiter:
            values = typed_cells(values, "," if table.delimiter == ";" else ".", is_text)
        columns[name] = label_columns.as_vectors(values).take(rows[ids >= 0])
    return label_columns.moved(columns, ids[ids >= 0], len(labels))


def _refuse_lost_zeros(labels: Vocabulary, table: Columns) -> None:
    import pyarrow.compute as pc

    if to_buffers(labels):
        padded = to_arrow(labels).filter(pc.match_substring_regex(to_arrow(labels), r"^0\d+$"))
        if len(padded):
            problem = f"its keys are numbers, which cannot match a label such as '{padded[0]}'"
            raise DataError(f"{table.name}: {problem}. Read the keys as text")


def with_columns(data: GraphData, kind: str, columns: Extra) -> GraphData:
    """Add columns by id. Where the graph has such a column, a new null keeps the old value."""
    import pyarrow as pa

    merged = dict(data.label_columns[kind])
    if kind == "relation" and data.has_inverses:
        half = {name: own[: len(own) // 2] for name, own in columns.items()}
        both = label_columns.with_inverses(half)
        columns = {name: label_columns.overlaid(both[name], own) for name, own in columns.items()}
    for name, values in columns.items():
        try:
            is_partial = name in merged and values.null_count
            merged[name] = label_columns.overlaid(merged[name], values) if is_partial else values
        except pa.ArrowException:
            problem = (
                f"the column {name!r} is {values.type}, but the graph's is {merged[name].type}"
            )
            raise DataError(f"{problem}. Give the new column another name") from None
    return data.with_label_columns(data.label_columns | {kind: merged})


def joined(data: GraphData, kind: str, given: Any, key: str | int, **options: Any) -> GraphData:
    labels = data.labels_of(kind)
    columns = by_id(labels, read_keyed(labels, given, key, **options), key, kind)
    grown = with_columns(data, kind, columns)
    lack = np.logical_and.reduce([grown.label_columns[kind][name].is_null() for name in columns])
    if lack.any():
        warn(
            f"the {kind} {labels.label(lack.argmax())!r:.60} has no values in the table, so it has "
            f"nulls ({lack.sum():,} of {len(labels):,} in all)"
        )
    return grown
