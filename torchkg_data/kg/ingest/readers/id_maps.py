"""Finds and reads the maps that give each entity and each relation its id, in any usual form."""

import contextlib
import copy
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.text import text_blocks
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.kg.ingest.contents import IdMap, Maps
from torchkg_data.kg.ingest.readers._id_text import parse_map
from torchkg_data.kg.ingest.readers.id_file import IdFile, explain_id
from torchkg_data.kg.ingest.source import Source
from torchkg_data.vocabulary import (
    DictVocabulary,
    Vocabulary,
    first_repeat,
    from_arrow,
    from_buffers,
    from_list,
    to_arrow,
)

_KINDS = ("(ent|entity|entities)s?", "(rel|relation)s?")
_ID, _SUFFIX = "(id|idx|index)s?", r"\.(txt|[ct]sv|del|dict|json)(\.gz)?"
_MAP = "{kind}(2|_to_|_){id}{suffix}|{id}(2|_to_){kind}{suffix}|{kind}\\.dict(\\.gz)?"
_MAYBE_A_MAP = "{kind}{suffix}"  # DGL-KE writes entities.tsv, but such a file may hold anything.
_SEPARATORS = "\t,;| "
_HEADER_WORDS = {b"id", b"ids", b"idx", b"index", b"label", b"name", b"entity", b"relation"}


class SparseMapError(DataError):
    """Most ids below a map's largest have no label."""


def find_maps(folder: Source) -> Maps:
    return _find_map(folder, False), _find_map(folder, True)


def named_maps(folder: Source, of_relations: bool, pattern: str = _MAP) -> list[Source]:
    """Return the files whose names say that they are maps, such as entity2id.txt."""
    name = re.compile(pattern.format(kind=_KINDS[of_relations], id=_ID, suffix=_SUFFIX))
    return [
        folder.at(at) for own, at in (folder.listing or {}).items() if name.fullmatch(own.lower())
    ]


def _find_map(folder: Source, of_relations: bool) -> IdMap | None:
    found = list(map(read_map, named_maps(folder, of_relations)))
    for file in [] if found else named_maps(folder, of_relations, _MAYBE_A_MAP):
        with contextlib.suppress(DataError):
            if first_repeat((own := parsed_map(file)).labels) is None:
                found.append(with_gaps_reported(own))
    return only_map(folder, found)


def only_map(folder: Source, found: list[IdMap]) -> IdMap | None:
    if other := next((one for one in found[1:] if one.labels != found[0].labels), None):
        problem = f"{folder.path}: {found[0].name} and {other.name} give different ids"
        raise DataError(f"{problem}. Keep only one of them")
    return found[0] if found else None


def read_map(file: Source, label_first: bool | None = None) -> IdMap:
    """Read a map that is going to be followed, and report any ids that it skips."""
    return with_gaps_reported(parsed_map(file, label_first))


def with_gaps_reported(found: IdMap) -> IdMap:
    if len(unused := found.unused) and (file := found.source):
        afresh = [Advice("To number the labels afresh, pass {}", ids=False)]
        warn(
            f"{file.path} has no label for {len(unused):,} of the ids, such as {unused[0]}. They "
            f"are kept as '(unused {unused[0]})', and can be drawn as negatives",
            *(afresh if file.options["ids"] else []),
        )
    return found


def parsed_map(source: Source, label_first: bool | None = None) -> IdMap:
    """Read lines of a label and an id, in either order, or a JSON object of such pairs.

    If both fields are numbers, the one that counts from 0 is the id. If both do, `label_first`
    decides, or else the file's name.
    """
    name = os.path.basename(source.path).lower()
    if without_codec_suffix(name).endswith(".json"):
        return _read_json(source)
    if label_first is None:
        label_first = bool(re.match(r"(ent|rel)[a-z]*(2|_to_)", name))
    best, best_score, errors = None, (0, False), []
    for form in _likeliest_forms(file := IdFile(source), label_first):
        try:
            rows = _rows(copy.copy(file), form)
        except DataError as error:
            errors.append(error)
            continue
        if (score := (rows.ids_in_range(), bool(rows.ids.min() == 0))) > best_score or best is None:
            best, best_score = rows, score
        if score == (len(rows.ids), True):
            break
    if best is None:
        raise errors[0]
    return _by_id(source, best, best.file.place)


class _Form(NamedTuple):
    separator: str
    label_first: bool
    quoted: bool = False  # The header shows that quotes enclose fields.
    wide: bool = False  # The header shows that further fields follow the two.

    def parse(self, text: bytes, mixed: bool = True) -> tuple[Any, int]:
        return parse_map(text, ord(self.separator), self.label_first, self.quoted, self.wide, mixed)

    def fitting_bytes(self, text: bytes) -> int:
        return self.parse(text, mixed=False)[1]

    def explain(self, line: str) -> str:
        separator = next((own for own in self.separator + _SEPARATORS if own in line), " ")
        fields = [field.strip(" ") for field in line.strip().split(separator) if field]
        id = fields[1 if separator == "\t" else -1] if fields[1:] else None
        cause = id and explain_id(id if self.label_first else fields[0])
        return "expected a label and an id" + (f" ({cause})" if cause else "")


class _Rows(NamedTuple):
    ids: NDArray[Any]
    labels: Vocabulary  # In the order of the rows.
    file: Any = None

    @property
    def are_in_order(self) -> bool:
        return np.array_equal(self.ids, np.arange(len(self.ids), dtype=self.ids.dtype))

    def ids_in_range(self) -> int:
        """Count the distinct ids that a map of this length could have, from 0 or from 1."""
        if self.are_in_order:
            return len(self.ids)
        return int(np.count_nonzero(np.bincount(self.ids[self.ids <= len(self.ids)])))


def _likeliest_forms(file: IdFile, label_first: bool) -> list[_Form]:
    """Return the forms that fit most of the first lines. The very first may be no row."""
    text = b"".join(line + b"\n" for _, line in file.top[len(file.top) > 1 :])
    header = file.top[0][1].decode() if _starts_with_header(file) else ""
    forms = (
        _Form(
            mark,
            order,
            header.startswith('"'),
            mark != " " and mark in header.strip(mark).partition(mark)[2],
        )
        for mark, order in itertools.product(_SEPARATORS, (label_first, not label_first))
    )
    fits = {form: form.fitting_bytes(text) for form in forms}
    likeliest = [form for form, size in fits.items() if size == max(fits.values())]
    if not max(fits.values()) and file.top:  # The first line then shows what the second lacks.
        likeliest.sort(key=lambda form: not form.fitting_bytes(file.top[0][1] + b"\n"))
    return likeliest


def _starts_with_header(file: IdFile) -> bool:
    """A header has one of the usual words, and no field that is a number."""
    words = (
        set(re.findall(rb"[a-z]+|\b[0-9]+\b", file.top[0][1].lower())) if file.top[1:] else set()
    )
    return bool(words & _HEADER_WORDS) and not any(map(bytes.isdigit, words))


def _rows(file: IdFile, form: _Form) -> _Rows:
    is_count = file.stated is not None and not form.fitting_bytes(file.top[0][1] + b"\n")
    file.skips_first = is_count or _starts_with_header(file)
    ids, lengths, texts = zip(
        *file.parse(form.parse, form.explain, file.source.progress), strict=True
    )
    offsets = np.concatenate([[0], *lengths])
    if len(offsets) == 1:
        raise file.error(1, "there are no labels")
    buffers = np.cumsum(offsets, out=offsets), np.concatenate(texts)
    return _Rows(np.concatenate(ids), from_buffers(len(offsets) - 1, buffers), file)


def _read_json(source: Source) -> IdMap:
    path, encoding, _ = source.path, source.options["encoding"], source.first_stamp
    try:
        content = json.loads(b"".join(own.text for own in text_blocks(path, encoding=encoding)))
        content = dict(enumerate(content)) if isinstance(content, list) else content
        if "labels" in content and "format" in content:
            return IdMap(os.path.basename(path), Vocabulary.load(path), source)
        is_by_label = all(isinstance(id, int) for id in content.values())
        pairs = [item if is_by_label else item[::-1] for item in content.items()]
        ids = np.array([int(id) for _, id in pairs], np.uint32).astype(np.int64)
        rows = _Rows(ids, from_list([label for label, _ in pairs]))
        return _by_id(source, rows, lambda row: f"{path}, at {pairs[row][0]!r}")
    except DataError:
        raise
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise DataError(f"{path} is no JSON object from labels to ids ({error})") from None


def _by_id(source: Source, rows: _Rows, place: Callable[[int], str]) -> IdMap:
    """Put labels in the order of their ids. An id without a label gets a placeholder."""
    name, ids, size = os.path.basename(source.path), rows.ids, int(rows.ids.max()) + 1
    if rows.are_in_order:
        return IdMap(name, rows.labels, source, place)

    def place_of(id: int) -> str:
        return place(int(np.argmax(ids == id)))

    order = np.argsort(ids, kind="stable")
    if len(repeats := order[1:][np.diff(ids[order]) == 0]):
        id, row = ids[repeats.min()], int(repeats.min())
        first = place_of(id).removeprefix(f"{source.path}, ")
        raise DataError(f"{place(row)}: the id {id} is given twice, here and on {first}")
    if size > 2 * len(ids) + 64:
        problem = f"the id {size - 1} is out of range, since there are {len(ids):,} labels"
        raise SparseMapError(f"{place_of(size - 1)}: {problem}")
    labels, unused = to_arrow(rows.labels), []
    if size > len(ids):
        import pyarrow as pa

        unused = np.setdiff1d(np.arange(size), ids).tolist()
        placeholders = pa.array([f"(unused {id})" for id in unused], pa.large_string())
        labels, order = pa.concat_arrays([labels, placeholders]), np.argsort(np.append(ids, unused))
    return IdMap(name, from_arrow(labels.take(order)), source, place_of, unused)


def as_vocabulary(name: str, given: Any) -> Vocabulary:
    """Accept a vocabulary, a list of labels or a dict. As in a table, an integer is its digits."""
    if isinstance(given, Vocabulary) and not isinstance(given, DictVocabulary):
        return given

    def text(label: Any) -> Any:
        is_integer = isinstance(label, (int, np.integer)) and not isinstance(label, bool)
        return str(label) if is_integer else label

    try:
        if isinstance(given, Mapping):
            return Vocabulary({text(label): id for label, id in given.items()})
        if isinstance(given, (list, tuple, range)) or getattr(given, "dtype", "") == np.int64:
            given = list(map(text, given))
        return Vocabulary(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
