"""Recognises the syntaxes of RDF, by a file's name or by its first statement."""

import re

from torchkg_data.kg.ingest.options import options_of_tables
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.n_triples import RDF_TRIPLE
from torchkg_data.kg.ingest.readers.rdf.line_statements import RDFLines, TurtleLines
from torchkg_data.kg.ingest.readers.rdf.statements import RDFTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Table

_END = r"\.\s*(#.*)?"


class RDFSyntax(TableFormat):
    syntax: str  # This names one of pyoxigraph's formats.
    has_columns = False

    def recognises(self, source: Source) -> bool:
        if source.listing is not None or source.roles.columns or options_of_tables(source.options):
            return False
        if self.is_named(source.path) and not _is_table(source):
            return True
        return self.has_marks(source)

    def has_marks(self, source: Source) -> bool:
        """Say whether a file's content shows this syntax."""
        raise NotImplementedError

    def open(self, source: Source) -> Table:
        return (RDFLines if self.syntax.startswith("N_") else RDFTable)(source, self.syntax)


class NTriples(RDFSyntax):
    description, suffixes, syntax = "RDF as N-Triples", (".nt", ".ntriples"), "N_TRIPLES"

    def has_marks(self, source: Source) -> bool:
        is_triple = bool(re.fullmatch(RDF_TRIPLE + _END, source.first_statement))
        return is_triple and not NQuads().is_named(source.path)

    def open(self, source: Source) -> Table:
        # Many large dumps are named as Turtle, but are N-Triples, which is read much faster.
        may_be_turtle = Turtle().is_named(source.path) or RDFXML().is_named(source.path)
        return (TurtleLines if may_be_turtle else RDFLines)(source, self.syntax)


class NQuads(RDFSyntax):
    description, suffixes, syntax = "RDF as N-Quads", (".nq", ".nquads"), "N_QUADS"

    def has_marks(self, source: Source) -> bool:
        return bool(
            re.fullmatch(rf"{RDF_TRIPLE}(<[^<>\s]*>|_:\S+)\s*{_END}", source.first_statement)
        )


class Turtle(RDFSyntax):
    # TriG is Turtle with named graphs.
    description, suffixes, syntax = "RDF as Turtle or TriG", (".ttl", ".n3", ".trig"), "TRIG"

    def recognises(self, source: Source) -> bool:
        # With its prefixes, it is no table even if the options describe one.
        return super().recognises(source) or (source.listing is None and self.has_marks(source))

    def has_marks(self, source: Source) -> bool:
        return bool(re.match(r"(?i)@?(prefix\s+[\w.-]*:|base)\s*<[^>]*>", source.first_statement))


class RDFXML(RDFSyntax):
    description, suffixes, syntax = "RDF as XML", (".rdf", ".owl", ".rdfs"), "RDF_XML"

    def recognises(self, source: Source) -> bool:
        # An ontology is named .owl in any syntax.
        others = (Turtle(), NTriples())
        return super().recognises(source) and not any(one.has_marks(source) for one in others)

    def has_marks(self, source: Source) -> bool:
        namespace = r"""xmlns(:\w+)?=["'](&|http://www.w3.org/1999/02/22-rdf-syntax-ns#)"""
        return source.first_statement.startswith("<") and _top_has(source, namespace)


class JSONLD(RDFSyntax):
    description, suffixes, syntax = "RDF as JSON-LD", (".jsonld",), "JSON_LD"

    def has_marks(self, source: Source) -> bool:
        keyword = r'"@(context|graph|id)"\s*:'
        return source.first_statement.startswith(("{", "[")) and _top_has(source, keyword)


def _top_has(source: Source, pattern: str) -> bool:
    """Search the first lines of a file that cannot be a table."""
    return bool(source.foreign_kind) and any(re.search(pattern, line) for _, line in source.sample)


def _is_table(source: Source) -> bool:
    """Tell whether a file that is named as RDF has rows of three fields, without final dots."""
    if not source.first_statement or source.foreign_kind:
        return False
    rows = [line for _, line in source.sample]
    has_ends = sum(bool(re.search(r"[.;,}]\s*(\s#.*)?$", row)) for row in rows)
    are_triples = (
        all(len(row.split(mark)) == 3 for row in rows) for mark in ("\t", ",", ";", None)
    )
    return any(are_triples) and 2 * has_ends < len(rows)
