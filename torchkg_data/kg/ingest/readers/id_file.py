"""Feeds a file that has one row on each line to a native parser, and places any fault.

A plain file, which is local, uncompressed UTF-8, is parsed on several threads.
"""

import codecs
import itertools
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

from torchkg_data._io.opening import is_url
from torchkg_data._io.signatures import other_kind
from torchkg_data._io.text import MAX_LINE_LENGTH, TextBlock, excerpt, from_line, text_blocks
from torchkg_data._runtime.progress import progress_bar
from torchkg_data._runtime.threads import thread_count
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.readers._id_text import bare_newlines
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.triples import MAX_IDS

# A parser returns an array with an entry for each row, or a tuple that starts with one. It also
# returns how many bytes it could read.
Parser = Callable[[bytes], tuple[Any, int]]

_PART_BYTES = 1 << 20
_MOST_THREADS = 8  # With more, the one thread that joins the parts cannot keep up.
_TOP_LINES = 20
_NOT_BLANK = re.compile(rb'[^ \t,;|"\n]')
_COUNT_LINE = re.compile(rb'[ \t,;"]*([+-]?[0-9]+)[ \t,;|"]*')


class IdFile:
    """`top` has the first lines that are not blank, each with its number."""

    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.path
        self._head = _plain_head(source)
        blocks = [TextBlock(bare_newlines(self._head), 1)] if self._head else self._blocks(False)
        self.top = list(itertools.islice(_filled_lines(iter(blocks)), _TOP_LINES))
        self.skips_first = False  # A caller sets this if the first line is a count or a header.

    @property
    def stated(self) -> str | None:
        """The number on the first line, if that line has nothing else."""
        found = _COUNT_LINE.fullmatch(self.top[0][1]) if self.top else None
        return found[1].decode() if found else None

    def most_rows(self, shortest_line: int) -> int | None:
        """Return a bound on the rows that `parse` yields, if one is known."""
        if not self._head:
            return None
        return int(min(self.source.first_stamp[0] // shortest_line + 1, self._stated_rows()))

    def _stated_rows(self) -> float:
        return max(float(self.stated), 0) if self.skips_first and self.stated else float("inf")

    def parse(self, parser: Parser, explain: Callable[[str], str], progress: bool) -> Iterator[Any]:
        """Yield at least one part, and check the count. `explain` says why a line is refused."""
        yield parser(b"")[0]
        rows, most = 0, self._stated_rows()
        for part in (self._in_parallel if self._head else self._in_order)(
            parser, explain, progress
        ):
            rows += len(part[0] if isinstance(part, tuple) else part)
            if rows <= most:
                yield part
        if self.skips_first and self.stated and float(self.stated) != rows:
            problem = f"the count line says {self.stated[:40]}, but the file has {rows} rows"
            raise self.error(self.top[0][0], f"{problem}. Restore the rows, or correct the count")

    def place(self, row: int) -> str:
        """Name the line of a row. Only a message needs it, so this reads the file again."""
        lines = _filled_lines(self._blocks(False))
        return f"{self.path}, line {next(itertools.islice(lines, row + self.skips_first, None))[0]}"

    def error(self, line: int, problem: str) -> DataError:
        return DataError(f"{self.path}, line {line}: {problem}")

    def _blocks(self, progress: bool) -> Iterator[TextBlock]:
        return text_blocks(self.path, encoding=self.source.options["encoding"], progress=progress)

    @property
    def _skipped_lines(self) -> int:
        return self.top[0][0] if self.skips_first else 0

    def _in_order(self, parser: Parser, explain: Callable[[str], str], bar: bool) -> Iterator[Any]:
        for block in from_line(self._blocks(bar), self._skipped_lines + 1):
            part, consumed = parser(block.text)
            if consumed < len(block.text):
                number, line = block.line_at(consumed)
                raise self.error(number, f"{explain(line)}, in {excerpt(line)}")
            yield part

    def _in_parallel(
        self, parser: Parser, explain: Callable[[str], str], show: bool
    ) -> Iterator[Any]:
        first = sum(map(len, self._head.splitlines(True)[: self._skipped_lines]))
        size = self.source.first_stamp[0]
        step = min(_PART_BYTES, max(size // 8, 1 << 18))  # Small files keep each thread busy too.

        def parse(start: int) -> Any:
            """Parse the lines that begin in the part at `start`. Return None at any fault."""
            with open(self.path, "rb") as file:
                begin = _line_start(file, start, size) if start > first else start
                end = _line_start(file, start + step, size)
                file.seek(begin)
                text = bare_newlines(file.read(end - begin))
            part, consumed = parser(text)
            # Only a parser of labels, which returns a tuple, accepts bytes beyond ASCII.
            is_text = not isinstance(part, tuple) or _is_utf8(text)
            return part if is_text and consumed == len(text) <= MAX_LINE_LENGTH else None

        starts = range(first, size, step)
        with progress_bar(os.path.basename(self.path), size, show=show, unit="B") as bar:
            for start, part in zip(starts, _map_ahead(parse, starts), strict=True):
                if part is None:
                    deque(self._in_order(parser, explain, False), 0)  # This names the line.
                    raise self.error(1, f"no line feed within {MAX_LINE_LENGTH:,} bytes")
                bar.update(min(step, size - start))
                yield part


def explain_id(field: str) -> str | None:
    """Say why a field is no id, if it is none."""
    if re.fullmatch("[0-9]+", field):
        digits = field.lstrip("0")
        fits = len(digits) <= 10 and int(digits or 0) <= MAX_IDS
        return None if fits else f"the id {field[:40]} overflows: ids run to {MAX_IDS}"
    if re.fullmatch("-[0-9]+", field):
        return f"the id {field[:40]} is negative"
    decimal = re.fullmatch(r"[+-]?[0-9]*\.[0-9]*(e[+-]?[0-9]+)?", field, re.IGNORECASE)
    kind = "decimal" if decimal else "text"
    return f"expected an integer id but found the {kind} {excerpt(field)}"


def _plain_head(source: Source) -> bytes:
    """Return the first whole lines of a plain file, and nothing for any other."""
    size = source.first_stamp[0]
    if is_url(source.path) or source.options["encoding"] or other_kind(head := source.raw_head):
        return b""
    if len(head) < size:
        head = head[: head.rfind(b"\n") + 1]
        if not re.match(rb"([^0-9]*[0-9].*\n){3}", head):  # The form of the lines cannot be judged.
            return b""
    return head if _is_utf8(head) and not head.startswith(codecs.BOM_UTF8) else b""


def _is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False


def _filled_lines(blocks: Iterator[TextBlock]) -> Iterator[tuple[int, bytes]]:
    for block in blocks:
        for number, line in enumerate(re.finditer(rb".*\n", block.text), block.first_line):
            if _NOT_BLANK.search(line[0]):
                yield number, line[0][:-1]


def _line_start(file: BinaryIO, offset: int, size: int) -> int:
    """Return where the first line begins that does not begin before `offset`."""
    if offset >= size:
        return size
    file.seek(offset - 1)
    return min(offset - 1 + len(file.readline(MAX_LINE_LENGTH + 2)), size)


def _map_ahead(function: Callable[[int], Any], items: range) -> Iterator[Any]:
    """Map in order on several threads. Only a few results wait, which bounds the memory."""
    if len(items) < 2 or (threads := thread_count(min(len(items), _MOST_THREADS))) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as executor:
        waiting: deque[Future[Any]] = deque()
        for item in items:
            waiting.append(executor.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
