"""Finds the file that names a table's numbers, whatever it is called. It may be a plain list."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterator

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import IdMap
from torchkg_data.kg.ingest.readers.id_maps import named_maps, only_map, parsed_map
from torchkg_data.kg.ingest.source import Source
from torchkg_data.vocabulary import first_repeat, from_list

_TEXT = re.compile(r"[^._].*\.(txt|[ct]sv|tab|del|dict|json|map|vocab|lst|list)(\.gz)?|[^._/]+")
_KINDS = [
    re.compile(f"(?<![a-z])({words})(?![a-z])")
    for words in (
        "e|ents?|entit(y|ies)|nodes?|vert(ex|ices)|concepts?",
        "r|rels?|relations?|pred(icate)?s?|propert(y|ies)|(edge|rel|relation)_?types?",
    )
]
# Such a file says something about each entity, and does not name it.
_DESCRIPTION = re.compile(
    r"text|desc|class|categ|feat|degree|count|^stat|(?<!edge_)(?<!relation_)type"
)
_HEADER = re.compile("(entit(y|ies)|relations?|nodes?)?_?(names?|labels?)?", re.IGNORECASE)
_NUMBERS = re.compile(r"[-+.,;|e\d\s]*", re.IGNORECASE)


def map_of(
    folder: Source, of_relations: bool, largest: int, tables: Collection[str] | None
) -> IdMap | None:
    """Return the map for ids up to `largest`.

    A file whose name does not say what it maps must have just those ids. It is looked for only if
    the folder is the graph's own, and `tables` then has the paths of the files that hold triples.
    """
    if files := named_maps(folder, of_relations):
        return only_map(folder, list(map(parsed_map, files)))
    named, others = list[Source](), list[Source]()
    for name, path in (folder.listing or {}).items():
        if _TEXT.fullmatch(name := name.lower()) and not _DESCRIPTION.search(name):
            if path in (tables or ()) or _KINDS[not of_relations].search(name):
                continue
            (named if _KINDS[of_relations].search(name) else others).append(folder.at(path))
    found = [own for file in named for own in _readings(file, largest, True)]
    if not found and tables is not None:
        maps = (own for file in others for own in _readings(file, largest, False))
        found = [own for own in maps if len(own.labels) == largest + 1]
    return only_map(folder, found)


def _readings(file: Source, largest: int, is_named: bool) -> Iterator[IdMap]:
    """Yield the file as a map, if it gives a name of its own to each id."""
    lines = []
    with contextlib.suppress(DataError, OSError):
        lines = [] if file.is_garbled else [line for _, line in file.sample]
    if all(map(_NUMBERS.fullmatch, lines[-1:] + lines[1:])):
        return
    try:
        found: IdMap | None = parsed_map(file)
    except DataError:
        has_ids = sum(bool(re.match(r"\d+[\t,]|.*[\t,]\d+$", line)) for line in lines)
        if 2 * has_ids > len(lines) and re.match(
            r"(entities|relations)\.", os.path.basename(file.path)
        ):
            raise
        found = None
    if is_named and (found is None or first_repeat(found.labels) is not None):
        found = _listed(file, largest)
    if found is None or first_repeat(found.labels) is not None:
        return
    if not all(map(_NUMBERS.fullmatch, itertools.islice(found.labels, 99))):
        yield found


def _listed(file: Source, largest: int) -> IdMap | None:
    """Read a label from each line. The first has the id 0."""
    try:
        lines = [(number, line.strip()) for number, line in file.lines() if line.strip()]
    except DataError:
        return None
    if any(re.search(r"\t|^\d+[,;]|[,;]\d+$|^[{\[]$", line) for _, line in lines[:99]):
        return None
    is_header = _HEADER.fullmatch(lines[0][1]) and len(lines) - 1 > largest
    lines = lines[bool(is_header or lines[0][1] == str(len(lines) - 1)) :]
    if len(lines) == largest:
        raise DataError(
            f"{file.path} lists {largest:,} labels, but the ids run up to {largest:,}",
            Advice("If they count from 1, write each id beside its label"),
        )
    labels, name = from_list([line for _, line in lines]), os.path.basename(file.path)
    return IdMap(name, labels, file, lambda id: f"{file.path}, line {lines[id][0]}")
