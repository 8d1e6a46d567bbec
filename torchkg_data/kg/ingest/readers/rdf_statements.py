"""Parses RDF with pyoxigraph, into blocks of the labels of subjects, predicates and objects."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any
from xml.parsers import expat

import numpy as np

from torchkg_data._io.text import TextBlock, excerpt, text_blocks
from torchkg_data._runtime.extras import require
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Block, Table

_BLOCK_ROWS = 1 << 16
_NOT_IN_IRIS = r'\x00-\x20<>"'
_IRI = rf"<[^{_NOT_IN_IRIS}\\]+>"
_NODE = rf"(?:{_IRI}|_:[A-Za-z0-9_]+)"
_ESCAPE = r"""\\(?:[tbnrf"'\\]|u[0-9A-Ca-cEeFf][0-9A-Fa-f]{3})"""
_LITERAL = rf'"(?:[^"\\\n]|{_ESCAPE})*"(?:@[a-zA-Z]+(?:-[a-zA-Z0-9]+)*|\^\^{_IRI})?'
# The parser gives a node that has no name in the file a random number of 128 bits.
_RANDOM_NAME = re.compile("_:[0-9a-f]{28,32}")


class RDFTable(Table):
    """The statements of a file whose objects are IRIs or blank nodes. Others are only counted.

    `syntax` names one of pyoxigraph's `RdfFormat`s.
    """

    header = names = ("subject", "predicate", "object")
    literals: int = 0

    def __init__(self, source: Source, syntax: str) -> None:
        super().__init__(source.path, Roles(), source)
        self._oxigraph, self._syntax = require("pyoxigraph", "rdf"), syntax
        self._encoding = source.options["encoding"]
        self._unnamed: dict[str, str] = {}

    def blocks(self, progress: bool) -> Iterator[Block]:
        self.literals, self._unnamed = 0, {}
        return self._parsed_blocks(progress)

    def _parsed_blocks(self, progress: bool) -> Iterator[Block]:
        try:
            yield from self._blocks_of(self._rows(self._texts(progress)))
        except SyntaxError as error:
            raise self._syntax_error(error, error.lineno or self._line_of(None)) from None

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._line_of(row)}"

    def _texts(self, progress: bool) -> Iterator[TextBlock]:
        texts = text_blocks(
            self.name, encoding=self._encoding, progress=progress, cut_long_lines=True
        )
        return _well_formed_xml(self.name, texts) if self._syntax == "RDF_XML" else texts

    def _rows(self, texts: Iterable[TextBlock]) -> Iterator[tuple[str, str, str] | None]:
        """Yield each statement's labels, or None if its object is no node."""
        iri, blank = self._oxigraph.NamedNode, self._oxigraph.BlankNode
        syntax = getattr(self._oxigraph.RdfFormat, self._syntax)
        # A lenient parser keeps relative IRIs as they are, so no label depends on the file's path.
        for quad in self._oxigraph.parse(_reader(texts), syntax, lenient=True):
            subject, predicate, end = quad.subject, quad.predicate.value, quad.object
            if self._syntax == "JSON_LD" and ":" not in predicate:
                continue  # A key that the context does not define makes no statement.
            if type(end) not in (iri, blank):
                yield None
                continue
            head = subject.value if type(subject) is iri else self._blank_label(str(subject))
            yield head, predicate, end.value if type(end) is iri else self._blank_label(str(end))

    def _blank_label(self, name: str) -> str:
        if not _RANDOM_NAME.fullmatch(name):
            return name
        return self._unnamed.setdefault(name, f"_:{self._digest}/{len(self._unnamed)}")

    @cached_property
    def _digest(self) -> str:
        """This keeps the unnamed nodes of two files apart. It ignores the layout of the text."""
        digest = hashlib.sha256()
        for block in self._texts(False):
            digest.update(block.text.translate(None, b" \t\n"))
        return digest.hexdigest()[:8]

    def _blocks_of(self, rows: Iterator[tuple[str, str, str] | None]) -> Iterator[Block]:
        import pyarrow as pa
        import pyarrow.compute as pc

        while part := list(itertools.islice(rows, _BLOCK_ROWS)):
            kept = list(filter(None, part))
            self.literals += len(part) - len(kept)
            block = [pa.array(labels, pa.large_string()) for labels in zip(*kept, strict=True)]
            for column, labels in enumerate(block):
                if unfit := labels.filter(pc.match_substring_regex(labels, f"[{_NOT_IN_IRIS}]")):
                    label = unfit[0].as_py()
                    again = enumerate(filter(None, self._rows(self._texts(False))))
                    row = next(at for at, own in again if own[column] == label)
                    problem = "has a space, a quote or a bracket. Write a space as %20"
                    raise DataError(f"{self.place(row)}: the IRI {excerpt(label)} {problem}")
                # The empty IRI stands for the document itself.
                block[column] = pc.if_else(pc.equal(labels, ""), "<>", labels)
            if kept:
                yield block

    def _line_of(self, row: int | None) -> int:
        """Feed the parser a line at a time, until it gives a row, or with None until it fails."""
        line = 1

        def lines() -> Iterator[TextBlock]:
            nonlocal line
            for block in self._texts(False):
                for line, text in enumerate(block.text.splitlines(True), block.first_line):
                    yield TextBlock(text, line)

        try:
            for at, _ in enumerate(filter(None, self._rows(lines()))):
                if at == row:
                    break
        except SyntaxError:
            pass
        return line

    def _syntax_error(self, error: SyntaxError, line: int) -> DataError:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)
        if "remote context" in cause:
            cause = "the @context is a URL, and nothing is fetched. Put the context into the file"
        return DataError(f"{self.name}, line {line}: the RDF cannot be read: {cause}")


class RDFLines(RDFTable):
    """N-Triples and N-Quads, in which each line stands alone.

    A Python object for each term would cost most of the time. So Arrow cuts up the lines that are
    in the canonical form, as nearly all are, and pyoxigraph gets only the others.
    """

    def _parsed_blocks(self, progress: bool) -> Iterator[Block]:
        import pyarrow as pa
        import pyarrow.compute as pc

        graph = f"(?: {_NODE})?" * (self._syntax == "N_QUADS")
        canonical = rf"{_NODE} {_IRI} (?:{_NODE}|{_LITERAL}){graph} \."
        for text in _whole_lines(self._texts(progress)):
            whole = pa.array([text.text[:-1].replace(b"\t", b" ")], pa.large_binary())
            lines = pc.split_pattern(whole, "\n").values
            fits = np.asarray(pc.match_substring_regex(lines, f"^(?:{canonical})$"))
            odd = np.flatnonzero(~fits)
            # The rows keep their order, so a block with many odd lines is parsed whole.
            if len(odd) > 8 + len(lines) // 1000:
                yield from self._parsed_lines(text.text, text.first_line)
                continue
            for start, end in zip([0, *odd + 1], [*odd, len(lines)], strict=True):
                if start < end:
                    yield self._cut_up(lines[start:end].view(pa.large_string()))
                if end < len(lines):
                    yield from self._parsed_lines(lines[end].as_py(), text.first_line + end)

    def _cut_up(self, lines: Any) -> Block:
        import pyarrow.compute as pc

        fields = pc.split_pattern(lines, " ", max_splits=3).values
        starts = np.arange(0, len(fields), 4)
        starts = starts[~np.asarray(pc.starts_with(fields, '"'))[2::4]]
        self.literals += len(lines) - len(starts)
        return [pc.ascii_trim(fields.take(starts + column), "<>") for column in range(3)]

    def _parsed_lines(self, text: bytes, first_line: int) -> Iterator[Block]:
        try:
            yield from self._blocks_of(self._rows([TextBlock(text, first_line)]))
        except SyntaxError as error:
            # A line that lacks its end is noticed only on a later line.
            for number, line in enumerate(text.split(b"\n"), first_line):
                try:
                    list(self._rows([TextBlock(line, number)]))
                except SyntaxError as own:
                    raise self._syntax_error(own, number) from None
            raise self._syntax_error(error, first_line) from None

    def _blank_label(self, name: str) -> str:
        return name


def _whole_lines(texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Join the pieces of a very long line, such as one with an image for its literal."""
    pieces: list[TextBlock] = []
    for text in texts:
        pieces.append(text)
        if text.text.endswith(b"\n"):
            yield TextBlock(b"".join(piece.text for piece in pieces), pieces[0].first_line)
            pieces = []
    if pieces:
        yield TextBlock(b"".join(piece.text for piece in pieces) + b"\n", pieces[0].first_line)


def _reader(texts: Iterable[TextBlock]) -> Any:
    """Return a file whose `read` never takes from more than one block."""
    blocks, rest = iter(texts), memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next((block.text for block in blocks if block.text), b""))
        part, rest = rest[:size], rest[size:]
        return bytes(part)

    return SimpleNamespace(read=read)


def _well_formed_xml(path: str, texts: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """Pass the text on. pyoxigraph takes a file that is cut short for whole, but expat does not."""
    parser = expat.ParserCreate()
    try:
        for text in texts:
            if text.first_line == 1:  # The text is UTF-8 by now, whatever it declares.
                text = text._replace(text=re.sub(rb"^(\s*)<\?xml\s[^>\n]*>", rb"\1", text.text))
            parser.Parse(text.text)
            yield text
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code).replace("no element found", "it is cut short")
        raise DataError(f"{path}, line {error.lineno}: the XML cannot be read: {cause}") from None
