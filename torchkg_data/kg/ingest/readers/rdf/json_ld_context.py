"""Follows the contexts of JSON-LD, as far as is needed to tell which keys they define."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torchkg_data.kg.ingest.readers.rdf import limits

_MAPS = ("@index", "@id", "@type", "@language")
_TERM_BYTES = 32  # The parser copies every term into each new context. This is the charge for one.


class TooLong(Exception):
    """An IRI of a context is over the limit. The argument says which."""


class Term(NamedTuple):
    iri: str | None  # This may be a keyword. None leaves the term undefined.
    links: int = 0  # The term is defined through a chain of this many others.
    is_map: bool = False  # The keys of its value are indexes, and no terms.
    is_json: bool = False  # Its value is a literal of JSON.
    scoped: tuple[Any, ...] = ()  # This holds the term's own context, if it has one.


PLAIN, _UNDEFINED = Term(""), Term(None)
_WORDS = "context direction graph id included index json language list nest none reverse set type"
_KEYWORDS = {f"@{word}": Term(f"@{word}") for word in (*_WORDS.split(), "value", "vocab")}


@dataclass(eq=False)
class Context(dict[str, Term]):
    """Gives the definition of any key, and remembers it.

    The definition's IRI is exact only if it is a keyword or None.
    """

    terms: dict[str, Term] = field(default_factory=dict)
    vocabulary: str | None = None
    base: str = ""
    longest: int = 0  # No term, vocabulary or base adds more characters to an IRI.
    id_keys: set[str] = field(default_factory=lambda: {"@id"})  # The aliases are added.
    has_scoped: bool = False  # Some term has a context of its own.
    previous: "Context | None" = None  # Nested nodes go back to this one.

    def __missing__(self, key: str) -> Term:
        other = PLAIN if self.vocabulary is not None or ":" in key else _UNDEFINED
        return self.setdefault(key, self.terms.get(key) or _KEYWORDS.get(key, other))

    def updated(
        self, local: Any, budget: limits.ExpansionBudget, propagates: bool = True
    ) -> "Context":
        """Apply the value of an @context. What is not valid is left for the parser to refuse."""
        if isinstance(local, dict):
            propagates = local.get("@propagate", propagates)
        previous = self if self.previous is None and not propagates else self.previous
        new = replace(self, terms=dict(self.terms), id_keys=set(self.id_keys), previous=previous)
        budget.spend((_TERM_BYTES + self.longest // 8) * len(self.terms))
        for entries in local if isinstance(local, list) else [local]:
            if entries is None:
                new = Context(previous=None if propagates else previous)
            elif isinstance(entries, dict):
                new._add(entries, budget)
        return new

    def _add(self, entries: dict[str, Any], budget: limits.ExpansionBudget) -> None:
        if isinstance(base := entries.get("@base"), str):
            self.base = self._checked("@base", base if ":" in base else self.base + base)
        if "@vocab" in entries:
            own = entries["@vocab"]
            iri = self._expanded(own, {}, self.base).iri if isinstance(own, str) else None
            self.vocabulary = iri and self._checked("@vocab", iri)
        pending = {key: own for key, own in entries.items() if not re.fullmatch("@[a-zA-Z]+", key)}
        keys = list(pending)
        for key in keys:
            self._define(key, pending)
        for term in filter(None, map(self.terms.get, keys)):
            budget.spend(_TERM_BYTES + len(term.iri or ""))
            for scoped in term.scoped:  # The parser tries each of these out.
                self.updated(scoped, budget)

    def _define(self, key: str, pending: dict[str, Any]) -> None:
        if key not in pending:
            return
        entry = pending.pop(key)
        self.terms.pop(key, None)
        entry = entry if isinstance(entry, dict) else {"@id": entry}
        target = entry.get("@reverse", entry.get("@id", key))
        iri, links, *_ = self._expanded(target, pending) if isinstance(target, str) else _UNDEFINED
        if re.fullmatch("@[a-zA-Z]+", iri or "") and iri not in _KEYWORDS:
            return  # Such a word is reserved, and the definition is ignored.
        if links > limits.MAX_DEPTH:
            raise RecursionError
        self._checked(key, iri or "")
        if isinstance(datatype := entry.get("@type"), str):
            self._checked(key, self._expanded(datatype, pending).iri or "")
        is_map = any(kind in str(entry.get("@container")) for kind in _MAPS)
        scoped = (entry["@context"],) if "@context" in entry else ()
        self.has_scoped |= bool(scoped)
        if iri == "@id":
            self.id_keys.add(key)
        self.terms[key] = Term(iri, links, is_map, datatype == "@json", scoped)

    def _expanded(self, value: str, pending: dict[str, Any], base: str | None = None) -> Term:
        prefix, colon, suffix = value.partition(":")
        for key, rest in ((value, ""), (prefix, suffix)):
            self._define(key, pending)
            if (term := self.terms.get(key)) and (term.iri or key == value):
                return Term(term.iri and term.iri + rest, term.links + 1)
        if colon or value.startswith("@"):
            return Term(value)
        start = base if self.vocabulary is None else self.vocabulary
        return Term(None if start is None else start + value)

    def _checked(self, key: str, iri: str) -> str:
        if len(iri) > limits.MAX_PREFIX_LENGTH:
            raise TooLong(key)
        self.longest = max(self.longest, len(iri))
        return iri
