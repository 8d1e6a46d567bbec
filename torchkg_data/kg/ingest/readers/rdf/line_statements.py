"""Reads N-Triples and N-Quads, in which each line stands alone."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from torchkg_data._io.text import TextBlock
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.readers.rdf.statements import NOT_IN_IRIS, RDFTable
from torchkg_data.kg.ingest.readers.rdf.turtle import whole_lines
from torchkg_data.kg.ingest.table import Block
from torchkg_data.kg.triples import ENTITIES

_IRI = rf"<[^{NOT_IN_IRIS}\\]+>"
_NODE = rf"(?:{_IRI}|_:[A-Za-z0-9_]+)"
_ESCAPE = r"""\\(?:[tbnrf"'\\]|u[0-9A-Ca-cEeFf][0-9A-Fa-f]{3})"""
_LITERAL = rf'"(?:[^"\\\n]|{_ESCAPE})*"(?:@[a-zA-Z]+(?:-[a-zA-Z0-9]+)*|\^\^{_IRI})?'


class RDFLines(RDFTable):
    """Lines in the canonical form, as nearly all are, need no parser. It gets only the others."""

    has_unnamed_nodes = False

    def _parsed_blocks(self, texts: Iterator[TextBlock]) -> Iterator[Block]:
        for text in whole_lines(texts):
            yield from self._blocks_of_lines(text)

    def _blocks_of_lines(self, text: TextBlock) -> Iterator[Block]:
        import pyarrow as pa
        import pyarrow.compute as pc

        graph = f"(?: {_NODE})?" * (self._syntax == "N_QUADS")
        canonical = rf"{_NODE} {_IRI} (?:{_NODE}|{_LITERAL}){graph} \."
        whole = pa.array([text.text[:-1].replace(b"\t", b" ")], pa.large_binary())
        lines = pc.split_pattern(whole, "\n").values
        fits = np.asarray(pc.match_substring_regex(lines, f"^(?:{canonical})$"))
        odd = np.flatnonzero(~fits)
        # The rows keep their order, so a block with many odd lines is parsed whole.
        if len(odd) > 8 + len(lines) // 1000 or self._wanted:
            yield from self._parsed_lines(text.text, text.first_line)
            return
        for start, end in zip([0, *odd + 1], [*odd, len(lines)], strict=True):
            if start < end:
                yield self._cut_up(lines[start:end].view(pa.large_string()))
            if end < len(lines) and (line := lines[end].as_py()):
                yield from self._parsed_lines(line, text.first_line + end)

    def _cut_up(self, lines: Any) -> Block:
        import pyarrow as pa
        import pyarrow.compute as pc

        fields = pc.split_pattern(lines, " ", max_splits=3).values
        starts = np.arange(0, len(fields), 4)
        starts = starts[~np.asarray(pc.starts_with(fields, '"'))[2::4]]
        self.literals += len(lines) - len(starts)
        self._rows += len(starts)
        block = [pc.ascii_trim(fields.take(starts + column), "<>") for column in range(3)]
        for column in ENTITIES:
            if (is_blank := pc.starts_with(block[column], "_:")).true_count:
                self._has_blank_nodes = True
                if self.scope.named:
                    names = block[column].filter(is_blank).to_pylist()
                    labels = pa.array(map(self.scope.named, names), pa.large_string())
                    block[column] = pc.replace_with_mask(block[column], is_blank, labels)
        return block

    def _parsed_lines(self, text: bytes, first_line: int) -> Iterator[Block]:
        try:
            yield from self._blocks_of(self._quads(self._prepared([TextBlock(text, first_line)])))
        except SyntaxError as error:
            # A line that lacks its end is noticed only on a later line.
            for number, line in enumerate(text.split(b"\n"), first_line):
                try:
                    list(self._quads(self._prepared([TextBlock(line, number)])))
                except SyntaxError as own:
                    raise self._syntax_error(own, number) from None
            raise self._syntax_error(error, first_line) from None

    def _syntax_error(self, error: SyntaxError, line: int | None) -> DataError:
        advice = [Advice("If the file is Turtle, pass {}", format="turtle")]
        if self._syntax == "N_TRIPLES":
            advice.append(Advice("If it is N-Quads, pass {}", format="nquads"))
        return DataError(super()._syntax_error(error, line).problem, *advice)


class TurtleLines(RDFLines):
    """Turtle that starts as N-Triples. It is read as such, for as long as it is."""

    def _parsed_blocks(self, texts: Iterator[TextBlock]) -> Iterator[Block]:
        self._syntax, self.has_unnamed_nodes = "N_TRIPLES", False
        for text in (texts := whole_lines(texts)):
            counts = self.literals, self._rows
            try:
                blocks = list(self._blocks_of_lines(text))
            except DataError:
                self.literals, self._rows = counts
                break
            yield from blocks
        else:
            return
        self._syntax, self.has_unnamed_nodes = "TRIG", True
        try:
            yield from self._blocks_of(self._quads(self._prepared(itertools.chain([text], texts))))
        except SyntaxError as error:
            line = error.lineno and text.first_line - 1 + error.lineno
            raise RDFTable._syntax_error(self, error, line) from None
