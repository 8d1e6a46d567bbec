"""Describes how labels are spelt, which shows whether two columns hold the same kind of thing."""

import re
from collections.abc import Collection

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
DIGITS = "0"  # This is the scheme of labels that begin with a digit.
_RELATION = re.compile(r"(r|rel|relation|pred|predicate|prop|property)[ _-]?0", re.IGNORECASE)


def scheme_of(labels: Collection[str]) -> str | None:
    """Return what all the labels have up to their first digit, such as "Q0" for Q42 and Q7."""
    starts = (re.match(r"\D*(?=\d)", label) for label in labels)
    schemes = {start and f"{start[0]}0" for start in starts}
    return schemes.pop() if len(schemes) == 1 else None


def are_words(labels: Collection[str]) -> bool:
    return not any(re.search(r"\d", label) for label in labels)


def are_spelt_as_relations(labels: Collection[str], entities: Collection[str]) -> bool:
    """Recognise r7 or relation_7, and P31 beside Wikidata's Q42."""
    scheme = scheme_of(labels) or ""
    is_property = scheme == "p0" or (scheme, scheme_of(entities)) == ("P0", "Q0")
    return is_property or (bool(_RELATION.fullmatch(scheme)) and scheme != scheme_of(entities))
