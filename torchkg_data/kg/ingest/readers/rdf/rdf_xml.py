"""Prepares RDF/XML for the parser: expat reads the XML, and its elements are written out again.

pyoxigraph alone would take a file that is cut short for whole, expand entities without a limit,
know only a part of a DTD's syntax, and take every xml:base for absolute.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat

from torchkg_data._io.text import TextBlock, text_blocks
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers.rdf import limits
from torchkg_data.kg.ingest.readers.rdf.turtle import resolved
from torchkg_data.kg.ingest.source import Source

# In a document that does not stand alone, expat drops an unknown entity from an attribute.
_DECLARATION = b'<?xml version="1.0" standalone="yes"?>'
# No XML has the characters 1 and 2. They stand for markup until the text has been escaped.
_ESCAPES = ((b"&", b"&amp;"), (b"<", b"&lt;"), (b'"', b"&quot;"), (b"\1", b"<"), (b"\2", b'"'))


def declared_encoding(source: Source) -> str | None:
    """Return the declared encoding, unless the text is UTF-8, as an editor may have left it."""
    found = re.match(rb"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)""", source.head)
    if not found or found[1].lower().startswith(b"utf"):
        return None
    with contextlib.suppress(DataError):
        for _ in text_blocks(source.path, cut_long_lines=True):
            pass
        return None
    with contextlib.suppress(LookupError):
        "".encode(name := found[1].decode())
        return name
    return None


def without_declaration(texts: Iterator[TextBlock]) -> Iterator[TextBlock]:
    """The text is UTF-8 by now, whatever it declares."""
    if first := next(texts, None):
        text = re.sub(rb"^\s*<\?xml\s[^>]*>", lambda own: b"\n" * own[0].count(b"\n"), first.text)
        yield first._replace(text=text)
    yield from texts


def prepared(path: str, texts: Iterable[TextBlock], keeps_literals: bool) -> Iterator[TextBlock]:
    writer = _Writer(path, keeps_literals)
    try:
        writer.parser.Parse(_DECLARATION)
        for text in texts:
            writer.budget.earn(len(text.text))
            writer.parser.Parse(text.text)
            yield TextBlock(writer.take(), text.first_line)
        writer.parser.Parse(b"", True)
        yield TextBlock(writer.take(), writer.parser.CurrentLineNumber)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code).replace("no element found", "it is cut short")
        if "amplification" in cause:
            cause = "its entities expand beyond the limit of 100 times the size of the text"
        raise DataError(f"{path}, line {error.lineno}: the XML cannot be read: {cause}") from None


class _Writer:
    """Writes plain elements with whole attributes. Those within a literal may be left out."""

    def __init__(self, path: str, keeps_literals: bool) -> None:
        self._keeps_literals = keeps_literals
        self._path, self.budget = path, limits.ExpansionBudget(path)
        self._parts: list[str] = []
        self._plain: set[str] = set()  # The attributes of these names need no care.
        self._depth = self._nested_entities = 0
        self._literal_depth = 0  # The element at this depth holds a literal of XML, if any does.
        self._bases: list[tuple[int, str]] = []  # Each xml:base in force, with its depth.
        self._urls: dict[str | None, str] = {}  # The place that declares each external entity.
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._parts.append, self._entity
        parser.ExternalEntityRefHandler = self._external

    def take(self) -> bytes:
        text = "".join(self._parts).encode()
        self._parts.clear()
        for old, new in _ESCAPES:
            text = text.replace(old, new)
        return text

    @property
    def _place(self) -> str:
        return f"{self._path}, line {self.parser.CurrentLineNumber}"

    def _external(self, context: str | None, base: str | None, url: str | None, *_: object) -> int:
        problem = f"the entity stands for {url}, and nothing is fetched. Put its text into the file"
        raise DataError(f"{self._urls[url]}: {problem}")

    def _entity(
        self, name: str, kind: bool, value: str | None, base: object, url: str | None, *_: object
    ) -> None:
        self._urls[url] = self._place
        # expat expands an entity within an entity by recursion.
        self._nested_entities += "&" in (value or "")
        if self._nested_entities > limits.MAX_NESTED_ENTITIES:
            problem = f"more entities than the limit of {limits.MAX_NESTED_ENTITIES:,}"
            raise DataError(f"{self._place}: {problem} refer to other entities")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.MAX_XML_DEPTH:
            raise limits.too_deep(self._place, "elements", limits.MAX_XML_DEPTH)
        if self._literal_depth:
            return
        tag = name
        for key in attributes:
            value = attributes[key] if key in self._plain else self._special(key, attributes[key])
            tag += f" {key}=\2{value}\2"
        if len(tag) > limits.MAX_EXPANSION:
            if len(attributes) > limits.MAX_ATTRIBUTES:
                problem = f"more attributes than the limit of {limits.MAX_ATTRIBUTES:,}"
                raise DataError(f"{self._place}: the element {name} has {problem}")
            # The parser copies the subject for each attribute.
            longest = max(map(len, attributes.values()), default=0)
            self.budget.spend(len(tag) + len(attributes) * longest)
        self._parts.append(f"\1{tag}> " if self._literal_depth else f"\1{tag}>")

    def _special(self, key: str, value: str) -> str:
        if key.endswith(":parseType"):
            if value not in ("Resource", "Collection", "Triple"):
                self._literal_depth, value = 0 if self._keeps_literals else self._depth, "Literal"
        elif key == "xml:base" or key.startswith("xmlns"):
            if key == "xml:base":
                value = resolved(self._bases[-1][1], value) if self._bases else value
                self._bases.append((self._depth, value))
            if len(value) > limits.MAX_PREFIX_LENGTH:
                raise limits.too_long(self._place, key)
        else:
            self._plain.add(key)
        return value

    def _end(self, name: str) -> None:
        depth = self._depth
        self._depth = depth - 1
        if self._literal_depth:
            if self._literal_depth < depth:
                return
            self._literal_depth = 0
        if self._bases and self._bases[-1][0] == depth:
            self._bases.pop()
        self._parts.append(f"\1/{name}>")
