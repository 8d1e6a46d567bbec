"""Reads queries, documents, judgements and runs, from dicts, tables and files."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.opening import location
from torchkg_data._io.tables import Columns, columns_of, is_path, keys_as_text, last_rows
from torchkg_data._io.text import excerpt, numbered_lines
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import words_of
from torchkg_data.vocabulary import Vocabulary, find_all, from_arrow, to_arrow

Ids = NDArray[np.int64]
# A column is known by any of these words in its name.
_QUERY = {"query", "qid", "q", "question", "topic"}
_DOCUMENT = {"corpus", "doc", "docid", "docno", "document", "did", "pid", "passage"}
_GRADE = {"score", "relevance", "grade", "label", "rel"}
_ID = {"id", "qid", "pid", "docid", "docno"}
_TEXT = ("text", "contents", "query", "question", "passage", "document", "body")


class Collection(NamedTuple):
    name: str
    ids: Vocabulary
    texts: Any  # An Arrow array.

    @property
    def labels(self) -> Any:
        return to_arrow(self.ids)


class Pairs(NamedTuple):
    queries: Ids
    documents: Ids
    values: NDArray[np.float64]


def read_collection(name: str, given: Any) -> Collection:
    """A title goes before its text, as BEIR's models have it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    table = columns_of(name, given, "metadata", header=lambda rows: bool({*rows[0]} & {*_TEXT}))
    names = list(table.arrays)
    keys = [own for own in ("_id", "id", *names) if own in names and words_of(own) & _ID]
    key = [*keys, names[0]][0]
    others = [own for own in names if own not in (key, "title")]
    if len(found := [own for own in _TEXT if own in others][:1] or others) != 1:
        raise DataError(f"{table.name} needs a column of ids and one named 'text', but has {names}")
    parts = ["title"] * ("title" in names) + found
    ids, texts = keys_as_text(table, key), table.arrays[found[0]]
    if texts.type != pa.large_string() or texts.null_count:
        row = max(texts.is_null().index(True).as_py(), 0)
        raise DataError(f"{table.place(row)}: {texts[row].as_py()!r:.40} is no text")
    if "title" in names:
        titles = table.arrays["title"].cast(pa.large_string()).fill_null("")
        joined = pc.binary_join_element_wise(titles, texts, pa.scalar(" ", texts.type))
        texts = pc.if_else(pc.equal(titles, ""), texts, joined)
    rows = last_rows(table, ids, parts)
    return Collection(table.name, from_arrow(ids.take(rows)), texts.take(rows))


def read_pairs(
    name: str, given: Any, queries: Collection, corpus: Collection, *, is_run: bool
) -> Pairs:
    """Return the positions of each query and document, and their grade or their score.

    A run may have other queries too, which are left out.
    """
    import pyarrow as pa

    table = _table_of(name, given)
    names = list(table.arrays)
    roles = [
        [own for own in names if words_of(own) & words] for words in (_QUERY, _DOCUMENT, _GRADE)
    ]
    if not (roles[0] and roles[1]):
        if len(names) not in (2, 3):
            problem = f"it needs the columns query, document and grade, but has {names}"
            raise DataError(f"{table.name}: {problem}")
        roles = [names[:1], names[1:2], names[2:]]
    keys = [keys_as_text(table, own[0]) for own in roles[:2]]
    found = [find_all(own.ids, ids) for own, ids in zip((queries, corpus), keys, strict=True)]
    is_kept = found[0] >= 0 if is_run and (found[0] >= 0).any() else np.ones(len(keys[0]), bool)
    for own, ids, positions in zip((queries, corpus), keys, found, strict=True):
        if (lacks := (positions < 0) & is_kept).any():
            raise DataError(
                f"{table.place(lacks.argmax())}: {own.name} has no id "
                f"{ids[lacks.argmax()].as_py()!r} ({lacks.sum():,} such rows in all)"
            )
    grades = [own for own in roles[2] if own not in (roles[0][0], roles[1][0])]
    values = np.ones(len(is_kept))
    if grades:
        values = np.array(list(map(_number, table.arrays[grades[0]].to_pylist())))
        if (is_odd := np.isnan(values)).any():
            cell = table.arrays[grades[0]][is_odd.argmax()].as_py()
            raise DataError(f"{table.place(is_odd.argmax())}: {cell!r:.40} is no number")
    if not is_run:
        pairs = pa.array(found[0] << 32 | found[1])
        rows = last_rows(table, pairs, grades[:1], lambda row: tuple(k[row].as_py() for k in keys))
        return Pairs(found[0][rows], found[1][rows], values[rows])
    return Pairs(found[0][is_kept], found[1][is_kept], values[is_kept])


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _table_of(name: str, given: Any) -> Columns:
    if isinstance(given, Mapping) and not _has_roles(list(map(str, given))):
        rows = [
            (query, document, own[document] if isinstance(own, Mapping) else 1)
            for query, own in given.items()
            for document in ([own] if isinstance(own, (str, int)) else own)
        ]
        table = columns_of(name, rows)
        return table._replace(place=lambda row: f"{name}[{rows[row][0]!r}]")
    if is_path(given) and (table_of_trec := _trec_table(location(given))):
        return table_of_trec
    return columns_of(name, given, header=lambda rows: _has_roles(rows[0]))


def _has_roles(names: list[str]) -> bool:
    words = [words_of(name) for name in names[:6] if not any(map(str.isdigit, name))]
    return any(own & _QUERY for own in words) and any(own & _DOCUMENT for own in words)


def _trec_table(path: str) -> Columns | None:
    """Read `query Q0 document rank score tag`, or the judgements `query 0 document grade`."""
    import pyarrow as pa

    if path.endswith(".parquet"):
        return None
    lines = ((at, line.split()) for at, line in numbered_lines(path) if line.strip())
    first = next(lines, (0, []))
    if (width := len(first[1])) not in (4, 6) or first[1][1] not in ("Q0", "0"):
        return None
    numbers, cells = list[int](), (list[str](), list[str](), list[str]())
    for at, fields in itertools.chain([first], lines):
        if len(fields) != width:
            problem = f"expected {width} fields but found {len(fields)}"
            raise DataError(f"{path}, line {at}: {problem}, in {excerpt(' '.join(fields))}")
        numbers.append(at)
        for own, position in zip(cells, (0, 2, 3 if width == 4 else 4), strict=True):
            own.append(fields[position])
    arrays = (pa.array(own, pa.large_string()) for own in cells)
    columns = dict(zip(("query", "document", "score"), arrays, strict=True))
    return Columns(path, columns, lambda row: f"{path}, line {numbers[row]}")
