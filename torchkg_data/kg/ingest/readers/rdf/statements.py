"""Parses RDF with pyoxigraph, into blocks of the labels of subjects, predicates and objects."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.text import TextBlock, excerpt, text_blocks
from torchkg_data._runtime.extras import require
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers.rdf import json_ld, limits, rdf_xml, turtle
from torchkg_data.kg.ingest.readers.rdf.literals import Literal
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Block, Table

NOT_IN_IRIS = r'\x00-\x20<>"'
_UNFIT_BYTES = bytes(range(0x21)) + b'<>"'
_BLOCK_ROWS = 1 << 14
_CHARGED_TOGETHER = 64
# The parser gives a node that has no name in the file a random number of 128 bits.
_RANDOM_NAME = re.compile("_:[a-f][0-9a-f]{15,31}")
_SUCH_A_NAME = r"([a-f][0-9a-f]{15,31})(?![0-9a-f])"


class Scope(NamedTuple):
    """How a file's blank nodes stand to those of other files. `blank_nodes.py` decides it."""

    key: str  # The names of a document's files have this in common.
    tag: Callable[[], str]  # This marks those labels of the document that another has too.
    named: Callable[[str], str] | None  # This turns a name into a label. None keeps every name.
    unnamed: Callable[[str], str]  # This does the same for the file's first unnamed node.


class RDFTable(Table):
    """The statements of a file whose objects are IRIs or blank nodes. Others are only counted.

    `syntax` names one of pyoxigraph's `RdfFormat`s.
    """

    header = names = ("subject", "predicate", "object")
    literals: int = 0
    has_unnamed_nodes = True  # The syntax can have such nodes.

    def __init__(self, source: Source, syntax: str) -> None:
        super().__init__(source.path, Roles(), source)
        self._oxigraph, self._syntax = require("pyoxigraph", "rdf"), syntax
        self._encoding = source.options["encoding"]
        if syntax == "RDF_XML":
            self._encoding = self._encoding or rdf_xml.declared_encoding(source)
        self.scope = Scope("", self.checksum, None, str)
        self._wanted, self._kept = source.options["literals"], list[Literal]()
        self._checksum, self._unnamed = "", dict[str, str]()

    def blocks(self, progress: bool) -> Iterator[Block]:
        self.literals, self._rows, self._has_blank_nodes = 0, 0, False
        self._unnamed, self._kept = {}, []
        self._budget = limits.ExpansionBudget(self.name)
        try:
            yield from self._parsed_blocks(self._earning(self._texts(progress)))
        except SyntaxError as error:
            has_line = error.lineno and self._syntax != "RDF_XML"
            raise self._syntax_error(error, has_line and error.lineno) from None
        except MemoryError as error:
            if "buffer" not in str(error):
                raise
            raise limits.too_large(f"{self.name}, line {self._line_of(None)}") from None
        if self._has_blank_nodes:
            self.documents = dict.fromkeys((self.scope.key, self.checksum()), self.scope.tag())

    @property
    def kept_literals(self) -> Iterator[Literal]:
        """Subjects get their labels only now, so that asking for literals changes no id."""
        for subject, predicate, *rest in self._kept:
            if subject.startswith("_:"):
                named = self.scope.named or str
                subject = self._unnamed.get(subject) or named(subject)
            yield (subject.removeprefix(turtle.RELATIVE) or "<>", predicate, *rest)  # type: ignore[misc]

    def _keep_literals(self, quads: Iterable[Any]) -> None:
        for quad in (quad for quad in quads if type(quad.object) is self._oxigraph.Literal):
            predicate = quad.predicate.value.removeprefix(turtle.RELATIVE)
            if self._wanted is True or predicate in (self._wanted or ()):
                start, end = quad.subject, quad.object
                subject = start.value if type(start) is self._oxigraph.NamedNode else str(start)
                self._kept.append((subject, predicate, end.language, end.datatype.value, end.value))

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._line_of(row)}"

    def checksum(self) -> str:
        """Identify the file by its name and its text. Once it has been read, this costs nothing."""
        if not self._checksum:
            for _ in self._texts(False):
                pass
        return self._checksum

    def _texts(self, progress: bool) -> Iterator[TextBlock]:
        from zlib_ng.zlib_ng import crc32

        texts = text_blocks(
            self.name, encoding=self._encoding, progress=progress, cut_long_lines=True
        )
        checksum = crc32(os.fsencode(without_codec_suffix(os.path.basename(self.name))))
        for text in rdf_xml.without_declaration(texts) if self._syntax == "RDF_XML" else texts:
            checksum = crc32(text.text, checksum)
            yield text
        self._checksum = f"{checksum:08x}"

    def _earning(self, texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
        for text in texts:
            self._budget.earn(len(text.text))
            yield text

    def _prepared(self, texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
        if self._syntax == "JSON_LD":
            return json_ld.prepared(self.name, texts)
        prepare = rdf_xml.prepared if self._syntax == "RDF_XML" else turtle.prepared
        return prepare(self.name, texts, keeps_literals=bool(self._wanted))

    def _quads(self, prepared: Iterable[TextBlock]) -> Iterator[Any]:
        syntax = getattr(self._oxigraph.RdfFormat, self._syntax)
        # A lenient parser keeps relative IRIs as they are, so no label depends on the file's path.
        quads: Iterator[Any] = self._oxigraph.parse(_reader(prepared), syntax, lenient=True)
        return quads

    def _parsed_blocks(self, texts: Iterator[TextBlock]) -> Iterator[Block]:
        return self._blocks_of(self._quads(self._prepared(texts)))

    def _blocks_of(self, quads: Iterator[Any]) -> Iterator[Block]:
        labels: list[str] = []
        while part := list(itertools.islice(quads, _CHARGED_TOGETHER)):
            own = self._labels_of(part)
            if self._wanted:
                self._keep_literals(part)
            self.literals += len(part) - len(own) // 3
            # What makes no label still takes the parser's time. One statement stands for the rest.
            last = part[-1]
            end = getattr(last.object, "datatype", last.object)  # A literal is never abbreviated.
            size = len(f"{last.subject}{last.predicate}{end}{last.graph_name}")
            self._budget.spend(max(sum(map(len, own)), len(part) * size))
            labels += own
            if len(labels) >= 3 * _BLOCK_ROWS:
                yield self._block(labels)
                labels = []
        if labels:
            yield self._block(labels)

    def _labels_of(self, quads: Iterable[Any]) -> list[str]:
        """Return three labels for each statement whose object is a node."""
        iri, blank, labels = self._oxigraph.NamedNode, self._oxigraph.BlankNode, list[str]()
        for quad in quads:
            end = quad.object
            if type(end) is iri or type(end) is blank:
                start, predicate = quad.subject, quad.predicate.value
                if predicate[:2] != "_:":  # JSON-LD allows such a predicate, but RDF does not.
                    labels += (
                        start.value if type(start) is iri else self._blank_label(str(start)),
                        predicate,
                        end.value if type(end) is iri else self._blank_label(str(end)),
                    )
        return labels

    def _block(self, texts: list[str]) -> Block:
        import pyarrow as pa
        import pyarrow.compute as pc

        labels = pa.array(texts, pa.large_string())
        if pc.starts_with(labels, turtle.RELATIVE).true_count:
            labels = pc.replace_substring(labels, turtle.RELATIVE, "", max_replacements=1)
        text = labels.buffers()[2].to_pybytes()
        if len(text.translate(None, _UNFIT_BYTES)) < len(text):
            at = pc.index(pc.match_substring_regex(labels, f"[{NOT_IN_IRIS}]"), True).as_py()
            if at >= 0:
                place, label = self.place(self._rows + at // 3), excerpt(labels[at].as_py())
                problem = "has a space, a quote or a bracket. Write a space as %20"
                raise DataError(f"{place}: the IRI {label} {problem}")
        if (is_empty := pc.equal(labels, "")).true_count:  # This IRI is the document itself.
            labels = pc.if_else(is_empty, "<>", labels)
        self._rows += len(labels) // 3
        return [labels.take(np.arange(column, len(labels), 3)) for column in range(3)]

    def _blank_label(self, name: str) -> str:
        self._has_blank_nodes = True
        if self.has_unnamed_nodes and _RANDOM_NAME.fullmatch(name):
            pattern, own_names = self._unnamed_labels
            if name[2:] not in own_names:
                return self._unnamed.setdefault(name, pattern.format(len(self._unnamed)))
        return self.scope.named(name) if self.scope.named else name

    @cached_property
    def _unnamed_labels(self) -> tuple[str, set[str]]:
        """The pattern of an unnamed node's label, and the file's names that look like random ones.

        The label has a digest of the file, which ignores the layout of the text.
        """
        digest, names = hashlib.sha256(), set[bytes]()
        before = r"""nodeID\s*=\s*["']""" if self._syntax == "RDF_XML" else "_:"
        tail = b""
        for block in self._texts(False):
            digest.update(block.text.translate(None, b" \t\n"))
            names.update(re.findall((before + _SUCH_A_NAME).encode(), tail + block.text))
            tail = block.text[-64:]
        start = f"_:{digest.hexdigest()[:8]}/"
        tag = self.scope.unnamed(f"{start}0").removeprefix(f"{start}0")
        return f"{start}{{}}{tag}", set(map(bytes.decode, names))

    def _line_of(self, row: int | None) -> int:
        """Feed the parser a line at a time, until it gives a row, or with None until it fails."""
        line = 1

        def lines(texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
            nonlocal line
            for block in texts:
                for line, text in enumerate(block.text.splitlines(True), block.first_line):
                    yield TextBlock(text, line)

        texts = self._texts(False)
        is_xml = self._syntax == "RDF_XML"  # Prepared XML does not have the file's lines.
        quads = self._quads(
            self._prepared(lines(texts)) if is_xml else lines(self._prepared(texts))
        )
        try:
            for at, _ in enumerate(quad for quad in quads if self._labels_of([quad])):
                if at == row:
                    break
        except (SyntaxError, MemoryError):
            pass
        return line

    def _syntax_error(self, error: SyntaxError, line: int | None) -> DataError:
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).replace(turtle.RELATIVE, "")
        if "remote context" in cause:
            cause = "the @context is a URL, and nothing is fetched. Put the context into the file"
        place = f"{self.name}, line {line or self._line_of(None)}"
        return DataError(f"{place}: the RDF cannot be read: {cause}")


def _reader(texts: Iterable[TextBlock]) -> Any:
    """Return a file whose `read` never takes from more than one block."""
    blocks, rest = iter(texts), memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next((block.text for block in blocks if block.text), b""))
        part, rest = rest[:size], rest[size:]
        return bytes(part)

    return SimpleNamespace(read=read)
