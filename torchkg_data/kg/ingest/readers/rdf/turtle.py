"""Prepares Turtle, TriG, N-Triples and N-Quads for the parser."""

import re
from collections.abc import Iterable, Iterator

from torchkg_data._io.text import TextBlock
from torchkg_data._runtime.extras import require
from torchkg_data.kg.ingest.readers.rdf import limits

# The parser takes only absolute prefixes. So a relative one gets this start, which labels lose.
RELATIVE = "x-torchkg-relative:/"
_LONG_TOKEN = 1 << 20
# Only the lines that have one of these are cut into tokens. One pattern for all would be slower.
_MARKS = list(map(re.compile, (b'"""', b"'''", rb"<<\(", rb"\)>>", b"prefix", rb"base[\s<#]")))
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:")
_TOKEN = re.compile(
    rb"""(?P<quotes>"{3}|'{3})|(?P<string>"[^"\n]*"?|'[^'\n]*'?)(?:@[a-z]+)?|(?P<comment>#.*)"""
    rb"|(?P<open><<\()|(?P<close>\)>>)|<<|(?P<iri><[^>]*>?)"
    rb"|@[a-z]+|[a-z_:\x80-\xff][\w:.%\x80-\xff-]*"
)


def prepared(path: str, texts: Iterable[TextBlock], keeps_literals: bool) -> Iterator[TextBlock]:
    """Check the limits, empty huge literals that nobody wants, and make every prefix absolute."""
    return map(_Scanner(path, keeps_literals).rewritten, whole_lines(texts))


def whole_lines(texts: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Join the pieces of a very long line, such as one with an image for its literal."""
    pieces: list[TextBlock] = []
    for text in texts:
        pieces.append(text)
        if text.text.endswith(b"\n"):
            yield TextBlock(b"".join(piece.text for piece in pieces), pieces[0].first_line)
            pieces = []
    if pieces:
        yield TextBlock(b"".join(piece.text for piece in pieces) + b"\n", pieces[0].first_line)


def resolved(base: str, iri: str) -> str:
    """Resolve an IRI as the parser does. Unlike `urljoin`, it keeps a final # in any scheme."""
    oxigraph = require("pyoxigraph", "rdf")
    text = f"@base <{_escaped(base)}> . <{_escaped(iri)}> <> <> ."
    return str(next(oxigraph.parse(text, oxigraph.RdfFormat.TRIG, lenient=True)).subject.value)


def _escaped(iri: str) -> str:
    unfit = r"[<>\n]|\\(?!u[0-9A-Ca-cEeFf][0-9A-Fa-f]{3}|U000[0-9A-Fa-f]{5})"
    return re.sub(unfit, lambda found: rf"\u{ord(found[0]):04x}", iri)


class _Scanner:
    """Follows the tokens just closely enough to tell strings and comments from the rest."""

    def __init__(self, path: str, keeps_literals: bool) -> None:
        self._keeps_literals = keeps_literals
        self._path, self._budget = path, limits.ExpansionBudget(path)
        self._base, self._depth, self._longest_prefix = "", 0, 0
        self._quotes = b""  # These will close the long string that is open.
        self._directive = b""  # This keyword waits for its IRI.

    def rewritten(self, block: TextBlock) -> TextBlock:
        self._block, self._edits = block, list[tuple[int, int, bytes]]()
        masked = block.text.lower()
        if b"\\" in masked:
            for escape in (rb"\\", rb"\"", rb"\'", rb"\#"):
                masked = masked.replace(escape, b"__")
        marks = sorted(found.start() for mark in _MARKS for found in mark.finditer(masked))
        if len(masked) > 4 * _LONG_TOKEN:
            marks = [0, *(found.start() for found in re.finditer(b"\n", masked))]
        at = self._end_of_string(masked, 0) if self._quotes else 0
        for mark in (-1, *marks):
            if at <= mark:
                at = max(at, masked.rfind(b"\n", at, mark) + 1)
            while (at <= mark or self._directive) and at < len(masked):
                token = _TOKEN.search(masked, at)
                at = self._after(token) if token else len(masked)
        # For each open bracket, the parser holds terms that are in no statement yet.
        self._budget.earn(len(masked))
        if self._longest_prefix > limits.MAX_EXPANSION:
            brackets = sum(map(masked.count, (b"[", b"{|", b"<<")))
            self._budget.spend(2 * self._longest_prefix * brackets)
        parts, at = [], 0
        for start, end, text in self._edits:
            parts += [block.text[at:start], text]
            at = end
        return TextBlock(b"".join([*parts, block.text[at:]]), block.first_line)

    def _after(self, token: re.Match[bytes]) -> int:
        """Take a token, and return the position at which to go on."""
        kind = token.lastgroup
        if kind == "quotes":
            self._quotes = token[0]
            return self._end_of_string(token.string, token.end())
        if kind in ("string", "comment"):
            if token.end() - token.start() > _LONG_TOKEN:
                self._leave_out(token.start() + 1, token.end(kind) - 1)
        elif token.end() - token.start() > limits.MAX_TOKEN_BYTES:
            raise limits.too_large(self._place(token.start()))
        elif kind == "open":
            self._depth += 1
            if self._depth > limits.MAX_DEPTH:
                raise limits.too_deep(self._place(token.start()), "triple terms")
        elif kind == "close":
            self._depth -= 1
        elif kind == "iri":
            if self._directive:
                self._declare(token.start() + 1, token.end() - 1)
            self._directive = b""
        elif (word := token[0].lstrip(b"@")) in (b"prefix", b"base"):
            self._directive = word
        return token.end()

    def _end_of_string(self, masked: bytes, start: int) -> int:
        end = masked.find(self._quotes, start)
        if end < 0:
            self._leave_out(start, len(masked))
            return len(masked)
        if end - start > _LONG_TOKEN:
            self._leave_out(start, end)
        self._quotes = b""
        return end + 3

    def _leave_out(self, start: int, end: int) -> None:
        """Drop text that makes no label, and may not fit the parser's buffer. Lines stay."""
        if not self._keeps_literals:
            self._edits.append((start, end, b"\n" * self._block.text.count(b"\n", start, end)))

    def _declare(self, start: int, end: int) -> None:
        iri = self._block.text[start:end].decode(errors="replace")
        if self._base and not _SCHEME.match(iri) and len(iri) <= limits.MAX_PREFIX_LENGTH:
            iri = resolved(self._base, iri)
        if len(iri) > limits.MAX_PREFIX_LENGTH:
            raise limits.too_long(self._place(start), f"the {self._directive.decode()}")
        self._longest_prefix = max(self._longest_prefix, len(iri))
        if self._directive == b"base":
            self._base = iri
        elif not _SCHEME.match(iri):
            self._edits.append((start, end, (RELATIVE + _escaped(iri)).encode()))

    def _place(self, at: int) -> str:
        line = self._block.first_line + self._block.text.count(b"\n", 0, at)
        return f"{self._path}, line {line}"
