"""Finds the file that names a table's numbers, whatever it is called. It may be a plain list."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection

from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.contents import IdMap
from torchkg_data.kg.ingest.readers.id_maps import SparseMapError, named_maps, only_map, parsed_map
from torchkg_data.kg.ingest.source import Source
from torchkg_data.vocabulary import first_repeat, from_list

_TEXT = re.compile(r"[^._].*\.(txt|[ct]sv|tab|del|dict|json|map|vocab|lst|list)(\.gz)?|[^._/]+")
_WORDS = (
    "ents?|entit(y|ies)|nodes?|vert(ex|ices)|concepts?",
    "rels?|relations?|pred(icate)?s?|propert(y|ies)|(edge|rel|relation)_?types?",
)
_LIST = "(names?|labels?|list|vocab|map|ids?)"
# Such a file says something about each entity, or about the folder, and names nothing.
_DESCRIPTION = re.compile(
    "text|desc|class|categ|feat|degree|count|^stat|(?<!edge_)(?<!relation_)type|readme|require"
)
_HEADER = re.compile(f"#.*|({'|'.join(_WORDS)})?[_ ]?({_LIST}|title|ur[il]|mid)?", re.IGNORECASE)
_NUMBERS = re.compile(r"[-+.,;|e\d\s]*", re.IGNORECASE)


def map_of(
    folder: Source, of_relations: bool, largest: int | None, tables: Collection[str] | None
) -> IdMap | None:
    """Return the map for ids up to `largest`.

    A file whose name is not plainly that of a map must have just those ids. If the folder is the
    graph's own, `tables` has the paths of the files that hold triples, and any other may be a map.
    """
    with contextlib.suppress(SparseMapError):  # Such numbers are keys, and cannot be the ids.
        if files := named_maps(folder, of_relations):
            return only_map(folder, list(map(parsed_map, files)))
    own, other = _WORDS[of_relations], _WORDS[not of_relations]
    plain, others = list[IdMap | None](), list[tuple[Source, bool]]()
    for name, path in (folder.listing or {}).items():
        if not _TEXT.fullmatch(name := name.lower()) or _DESCRIPTION.search(name):
            continue
        if re.fullmatch(rf"({own})([_-]?{_LIST})?(\..*)?", name):
            plain.append(_plain_map(folder.at(path), largest))
        elif not _has(other, name) and (_has(own, name) if tables is None else path not in tables):
            others.append((folder.at(path), _has(f"{own}|{_LIST}", name)))
    found = list(filter(None, plain))
    for file, may_be_list in others if not found and largest is not None else ():
        with contextlib.suppress(DataError, OSError):
            read = _read(file, may_be_list, largest)
            found += [read] if read and len(read.labels) - 1 == largest else []
    return only_map(folder, found)


def _has(words: str, name: str) -> bool:
    return bool(re.search(f"(?<![a-z])({words})(?![a-z])", name))


def _plain_map(file: Source, largest: int | None) -> IdMap | None:
    """Read a file such as entities.txt. A list has no ids, so its length has to vouch for it."""
    found = _read(file, True, largest)
    if found is None or found.place or largest is None or len(found.labels) == largest + 1:
        return found
    if file.options["ids"]:  # With one line more, the first may be a header.
        return found if len(found.labels) > largest + 2 else None
    if 2 * len(found.labels) <= largest:
        return None
    raise DataError(
        f"{file.path} lists {len(found.labels):,} labels, but the ids run up to {largest:,}",
        Advice("Remove any header, or write each id beside its label"),
        *[Advice("If the first label has the id 0, pass {}", ids=True)]
        * (len(found.labels) > largest + 2),
    )


def _read(file: Source, may_be_list: bool, largest: int | None) -> IdMap | None:
    """Return the file as a map, if it gives a name of its own to each id."""
    lines = []
    with contextlib.suppress(DataError, OSError):
        lines = [] if file.is_garbled else [line for _, line in file.sample]
    if all(map(_NUMBERS.fullmatch, lines[-1:] + lines[1:])):
        return None
    try:
        found: IdMap | None = parsed_map(file)
    except DataError as error:
        has_ids = sum(bool(re.match(r"\d+[\t,]|.*[\t,]\d+$", line)) for line in lines)
        is_usual = re.match(r"(entities|relations)\.", os.path.basename(file.path))
        if 2 * has_ids > len(lines) and is_usual and not isinstance(error, SparseMapError):
            raise
        found = None
    if found and any(found.unused) and not any("\t" in line for line in lines):
        found = None  # The numbers may be the ends of labels, as in "Apollo 13".
    if may_be_list and (found is None or first_repeat(found.labels) is not None):
        found = _listed(file, lines, largest)
    if found is None or first_repeat(found.labels) is not None:
        return None
    return None if all(map(_NUMBERS.fullmatch, itertools.islice(found.labels, 99))) else found


def _listed(file: Source, top: list[str], largest: int | None) -> IdMap | None:
    """Read a label from each line. The first has the id 0."""
    is_table = all("," in line for line in top) or all(";" in line for line in top)
    if is_table or any(re.search(r"\t|^\d+[,;]|[,;]\d+$|^[{\[]$", line) for line in top):
        return None
    try:
        labels = [line.strip() for _, line in file.lines()]
    except DataError:
        return None
    while not labels[-1]:
        labels.pop()
    is_header = _HEADER.fullmatch(labels[0]) and largest is not None and len(labels) > largest + 1
    if is_header or labels[0] == str(len(labels) - 1):
        del labels[0]
    if "" in labels:
        raise DataError(
            f"{file.path}: a blank line lies among the labels, so their ids are unclear"
        )
    return IdMap(os.path.basename(file.path), from_list(labels), file)
