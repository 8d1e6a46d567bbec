"""Reads RDF. pyoxigraph parses it, after the module of its syntax has prepared the text."""

from torchkg_data.kg.ingest.readers.rdf.syntaxes import JSONLD, RDFXML, NQuads, NTriples, Turtle

__all__ = ["JSONLD", "RDFXML", "NQuads", "NTriples", "Turtle"]
