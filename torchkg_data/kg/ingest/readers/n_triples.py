"""Knows the shape of a statement of N-Triples, which must never be read as a row of a table."""

import re

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError

_NODE = r"(<[^<>\s]*>|_:[^\s<]+)"
RDF_TRIPLE = rf"""\s*{_NODE}\s*<[^<>\s]*>\s*({_NODE}|".*"(@[\w-]+|\^\^<[^<>\s]*>)?)\s*"""
STATEMENT = re.compile(rf"{RDF_TRIPLE}\.\s*(#.*)?")


def refuse_n_triples(place: str, line: str) -> None:
    """Raise if `line` is a statement of N-Triples, whose final dot would join the tail."""
    if STATEMENT.fullmatch(line):
        problem = (
            f"{place}: {excerpt(line)} is N-Triples, and no table: its final dot is no part of the "
            "tail"
        )
        as_rdf = Advice("Load the file with {}, and no options for tables", format="ntriples")
        is_apart = line.strip().split("\t" if "\t" in line else None)[3:] == ["."]
        advice = Advice("If no term has a space, it is enough to pass {}", columns=(0, 1, 2))
        raise DataError(problem, as_rdf, *[advice] * is_apart)
