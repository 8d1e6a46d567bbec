"""A path that is being loaded, with a look at its content."""

import codecs
import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from torchkg_data._io.compression import CompressionError, codec_by_content, decompressed
from torchkg_data._io.opening import files_in, open_binary, stamp
from torchkg_data._io.signatures import other_kind
from torchkg_data._io.text import numbered_lines
from torchkg_data.errors import DataError
from torchkg_data.kg.ingest.options import LoadOptions
from torchkg_data.kg.ingest.roles import Roles

NumberedLine = tuple[int, str]

SAMPLE_LINES = 200
_HEAD_BYTES = 4096
_EMPTY_ROW = re.compile(r'(?:[ \t]|"")*|(?:[ ,]|"")*|(?:[ ;]|"")*')
# A declaration, or a line of tags whose root does not close before the end. <Paris> is a label.
_XML = re.compile(
    r"""\s*<(\?xml\s|!doctype\s|(?P<root>[\w:.-]+)(?!.*</(?P=root)>\s*\S)"""
    r"""((\s+[\w:]+=["']|><)[^\t\n]*>$|>\n\s*<))""",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


class Source:
    """A file or a folder, local or remote. Each look at it is taken once, on first use."""

    def __init__(
        self, path: str, options: LoadOptions, progress: bool = False, roles: Roles | None = None
    ) -> None:
        self.path, self.options, self.progress = path, options, progress
        self.roles = roles or Roles.of(options)
        self.may_be_exported = False  # Its folder is like one that `export` has written.

    def at(self, path: str) -> "Source":
        """Return another file or folder, which is read in the same way."""
        other = Source(path, self.options, self.progress, self.roles)
        other.may_be_exported = self.may_be_exported
        return other

    @cached_property
    def listing(self) -> dict[str, str] | None:
        """The names and paths of a folder's entries, or None for a file."""
        return files_in(self.path)

    def entry(self, name: str) -> str | None:
        """Return the path of the folder's file `name`, which may be gzipped."""
        return (self.listing and (self.listing.get(name) or self.listing.get(f"{name}.gz"))) or None

    @cached_property
    def first_stamp(self) -> tuple[Any, ...]:
        """The file's size and time of change, from before any of it was read."""
        return stamp(self.path)

    @cached_property
    def raw_head(self) -> bytes:
        """The first bytes of the file as it is stored. A folder has none."""
        if self.listing is not None:
            return b""
        with open_binary(self.path) as file:
            _ = self.first_stamp
            return file.read(_HEAD_BYTES)

    @cached_property
    def head(self) -> bytes:
        """The first bytes of the file's content, inflated if it is compressed."""
        if not codec_by_content(self.raw_head):
            return self.raw_head
        # The reader reports damage, with its place.
        with contextlib.suppress(CompressionError), open_binary(self.path) as file:
            return next(decompressed(file.read, block_bytes=_HEAD_BYTES), b"")[:_HEAD_BYTES]
        return b""

    def lines(self, progress: bool = False) -> Iterator[NumberedLine]:
        """Yield the numbered lines after `skip_rows`, inflated, decoded and without line ends."""
        lines = numbered_lines(self.path, encoding=self.options["encoding"], progress=progress)
        return itertools.islice(lines, self.options["skip_rows"], None)

    @cached_property
    def sample(self) -> list[NumberedLine]:
        """The first lines that are not empty rows, up to a megabyte of them."""
        sample, size = [], 0
        for line in self.lines():
            if not _EMPTY_ROW.fullmatch(line[1]):
                sample.append(line)
                if (size := size + len(line[1])) > 1 << 20 or len(sample) == SAMPLE_LINES:
                    break
        return sample

    @cached_property
    def first_statement(self) -> str:
        """The first line that is no comment, or nothing if the file cannot be read as text."""
        with contextlib.suppress(DataError):
            lines = (line.strip() for _, line in ([] if self.is_garbled else self.sample))
            return next((line for line in lines if not line.startswith("#")), "")
        return ""

    @cached_property
    def is_garbled(self) -> bool:
        """Whether the file starts with both control bytes and invalid UTF-8, as no text does."""
        if self.options["encoding"] or self.head.startswith((codecs.BOM_LE, codecs.BOM_BE)):
            return False
        text = self.head.decode(errors="surrogateescape")[:-3]  # The last character may be cut.
        return bool(re.search("[\0-\x08\x0e-\x19]", text) and re.search("[\udc80-\udcff]", text))

    @cached_property
    def foreign_kind(self) -> str | None:
        """Words for what the file is, if it cannot be delimited text."""
        if kind := other_kind(self.head):
            return kind
        lines = [] if self.is_garbled else [line for _, line in self.sample]
        text = "\n".join(lines)
        if self.is_garbled or 4 * text.count("\0") > len(text):
            return "binary data, or text whose encoding has to be named"
        if re.match(r"\s*[\[{]", text) and (_starts_json(text) or all(map(_starts_json, lines))):
            return "JSON"
        if _XML.match(text):
            return "XML or HTML"
        return "text without columns" if lines[1:] and not re.search("[\t,; |]", text) else None


@contextlib.contextmanager
def unchanged(sources: Iterable[Source]) -> Iterator[None]:
    """Refuse files that change before the block ends. That also explains any other fault."""
    stamps = {source.path: source.first_stamp for source in sources}

    def check() -> None:
        for path, first in stamps.items():
            with contextlib.suppress(FileNotFoundError):
                if stamp(path) == first:
                    continue
            raise DataError(f"{path} has changed while it was read: load it again once it is whole")

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _starts_json(text: str) -> bool:
    """Tell whether `text` is JSON, or JSON that is cut short at the end of a line."""
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return not isinstance(error, json.JSONDecodeError) or error.pos == len(text)
    return True
