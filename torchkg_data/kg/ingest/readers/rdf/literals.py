"""Turns the literals of RDF into columns of the entities."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from torchkg_data.errors import DataError
from torchkg_data.kg.facts import Extra
from torchkg_data.vocabulary import Vocabulary, find_all

# A subject's label, a predicate, a language, a datatype and a text.
Literal = tuple[str, str, str | None, str, str]

_XSD = "http://www.w3.org/2001/XMLSchema#"
_WHOLE = ("integer", "int", "long", "short", "byte")  # Other names end in these.
_TYPES = {"decimal": "double", "double": "double", "float": "double", "boolean": "bool"}


def columns_of(
    literals: Iterable[Literal], entities: Vocabulary, wanted: Collection[str], path: str
) -> Extra:
    """Return a column for each predicate and language. It has lists if a subject has several."""
    import pyarrow as pa

    groups, predicates = defaultdict[str, dict[tuple[str, str], str]](dict), set()
    for subject, predicate, language, datatype, text in literals:
        groups[f"{predicate}@{language}" if language else predicate][subject, text] = datatype
        predicates.add(predicate)
    if absent := [predicate for predicate in wanted if predicate not in predicates]:
        raise DataError(
            f"{path}: no statement with the predicate {absent[0]!r} has a literal. Give a whole "
            "IRI, without its brackets. With literals=True, kg.summary() lists them all"
        )
    columns = {}
    for name, group in sorted(groups.items()):
        subjects, texts = (pa.array(own, pa.large_string()) for own in zip(*group, strict=True))
        places: list[list[int]] = [[] for _ in range(len(entities))]
        for at, id in enumerate(find_all(entities, subjects).tolist()):
            if id >= 0:
                places[id].append(at)
        values = _typed(texts, set(group.values()))
        if max(map(len, places)) > 1:
            listed = values.to_pylist()
            own = [sorted(listed[at] for at in own) or None for own in places]
            columns[name] = pa.array(own, pa.large_list(values.type))
        else:
            columns[name] = values.take(pa.array([[*own, None][0] for own in places], pa.int64()))
    return columns


def _typed(texts: Any, datatypes: set[str]) -> Any:
    """Convert numbers, bools and dates. A column stays text if any of its values would be lost."""
    import pyarrow as pa
    import pyarrow.compute as pc

    names = {own.removeprefix(_XSD) if own.startswith(_XSD) else "" for own in datatypes}
    kinds = {
        "int64" if own.lower().endswith(_WHOLE) else "date32" if own == "date" else _TYPES.get(own)
        for own in names
    }
    kinds = {"double"} if kinds == {"int64", "double"} else kinds
    if len(kinds) == 1 and (kind := kinds.pop()):
        with contextlib.suppress(pa.ArrowException):
            return pc.ascii_ltrim(pc.ascii_trim_whitespace(texts), "+").cast(kind)
    return texts
