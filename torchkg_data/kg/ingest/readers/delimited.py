"""Reads text whose fields are separated by tabs, commas, semicolons, bars or spaces."""

import csv
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from torchkg_data._io.text import TextBlock, excerpt, from_line, text_blocks
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.ingest.readers.base import TableFormat
from torchkg_data.kg.ingest.readers.comments import blanked_comments
from torchkg_data.kg.ingest.readers.dialect import (
    DROP_QUOTES,
    KEEP_QUOTES,
    Dialect,
    detect,
)
from torchkg_data.kg.ingest.readers.escapes import unescaped, without_mark
from torchkg_data.kg.ingest.readers.fields import (
    do_vary,
    split_fields,
    unwrapped,
    unwrapped_sample,
    width_of,
)
from torchkg_data.kg.ingest.readers.lines import RowTable
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import Block, Table
from torchkg_data.kg.triples import COLUMNS

NumberedRow = tuple[int, list[str]]


class DelimitedText(TableFormat):
    description = "text separated by commas, semicolons, tabs or spaces"
    suffixes: tuple[str, ...] = (".csv",)
    is_fallback = True

    def recognises(self, source: Source) -> bool:
        return source.listing is None and source.foreign_kind is None

    def open(self, source: Source) -> Table:
        return DelimitedTable(source) if source.sample else RowTable(source, lambda _: iter(()))


class TabSeparatedText(DelimitedText):
    description = "the same as csv, but written with tabs"
    suffixes = (".txt", ".tsv")


class DelimitedTable(RowTable):
    def __init__(self, source: Source) -> None:
        super().__init__(source, self._all_rows)
        self._encoding, self._top_line = source.options["encoding"], source.sample[0][0]
        sample, self._escapes = without_mark(source.sample)
        self._options, self._wrapped = source.options, None
        may_be_wrapped = source.options["quoted"] is None and not source.may_be_exported
        if may_be_wrapped:
            sample, self._wrapped = unwrapped_sample(sample)
        self._dialect = detect(source.path, sample, source.options, source.roles)
        if may_be_wrapped and not self._dialect.quoted:
            self._wrapped = "\t"
        self.header, self._pick = self._dialect.header, itemgetter(*self._dialect.columns)
        self.header_in_doubt = source.options["header"] is None and self.header is None
        self.names = self._dialect.names or range(self._dialect.width)
        self.chosen, self.beside = self._dialect.columns, self._dialect.beside
        self.roles, self._columns = self._dialect.roles, tuple(dict.fromkeys(self.chosen))
        self.decimal_mark = "," if self._dialect.delimiter == ";" else "."

    def blocks(self, progress: bool) -> Iterator[Block]:
        return self._blocks(progress, list(self.beside.values()))

    def other_blocks(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        return (block[3:] for block in self._blocks(False, positions))

    def _blocks(self, progress: bool, others: Sequence[int]) -> Iterator[Block]:
        """Yield the three columns of the triples, followed by the `others`."""
        # pyarrow.csv has no line numbers, and misreads `a, "b, c"` and unclosed quotes. The csv
        # module is ten times slower, so it gets only the blocks that are irregular.
        import pyarrow as pa

        texts, columns = self._texts(progress), (*self.chosen, *others)
        for text in texts:
            if (block := _parse_regular(text.text, self._dialect, others)) is None:
                rows = [row for _, row in self._rows_of(text, texts)]
                block = [pa.array([row[at] for row in rows], pa.large_string()) for at in columns]
            yield [unescaped(own, self._escapes) for own in block] if self._escapes else block

    def _texts(self, progress: bool) -> Iterator[TextBlock]:
        blocks = text_blocks(self.name, encoding=self._encoding, progress=progress)
        if delimiter := self._wrapped:
            blocks = (own._replace(text=unwrapped(own.text, delimiter)) for own in blocks)
        if self.is_edge_list:
            blocks = (own._replace(text=blanked_comments(own.text)) for own in blocks)
        return from_line(blocks, self._dialect.first_line)

    @cached_property
    def _rows_vary(self) -> bool:
        """Whether the rows differ in width on purpose, as those with qualifiers do."""
        if self.wanted is None:
            return False
        delimiter, quoted = self._dialect.delimiter, self._dialect.quoted
        lines = (line for text in self._texts(False) for _, line in text.lines() if line.strip())
        widths = Counter(width_of(line, delimiter, quoted) for line in lines)
        # One field more is what a label gives that holds a comma or a space.
        is_clear = delimiter == "\t" or self._options["delimiter"] or min(widths) + 1 not in widths
        return bool(is_clear) and do_vary(widths)

    def _all_rows(self, progress: bool) -> Iterator[NumberedRow]:
        texts = self._texts(progress)
        return (row for text in texts for row in self._rows_of(text, texts))

    def _rows_of(self, text: TextBlock, later: Iterator[TextBlock]) -> Iterator[NumberedRow]:
        """Yield the rows of `text`, and of any `later` block into which a quoted field runs on."""
        pending = deque(text.lines())

        def following() -> Iterator[str]:
            while True:
                if not pending:
                    if (more := next(later, None)) is None:
                        return
                    pending.extend(more.lines())
                yield pending.popleft()[1] + "\n"

        delimiter, quoted, more_lines = self._dialect.delimiter, self._dialect.quoted, following()
        while pending:
            number, line = pending.popleft()
            try:
                fields = split_fields(line, delimiter, quoted, more_lines)
            except csv.Error as error:
                problem = f"a quoted field does not end as it should ({error}), in {excerpt(line)}"
                raise DataError(f"{self.name}, line {number}: {problem}", KEEP_QUOTES) from None
            if fields and line.strip(" \t"):
                yield number, self._checked(fields, number, line)

    def _checked(self, fields: list[str], number: int, line: str) -> list[str]:
        """Return a row's fields, padded to the width of the table, or raise a DataError."""
        dialect, found, advice = self._dialect, len(fields), []
        fields += [""] * (dialect.width - found)
        row: tuple[str, ...] = self._pick(fields)
        is_short = found < dialect.width and line.count(dialect.delimiter) + 1 < dialect.width
        is_odd = is_short or found > dialect.width
        may_vary = found > max(self.chosen) and (is_short or not dialect.names)
        if is_odd and not (may_vary and self._rows_vary):
            problem = f"expected {dialect.width} fields but found {found}, in {excerpt(line)}"
            if '"' in line and not dialect.quoted:
                advice.append(DROP_QUOTES)
            elif not is_short:
                problem += ". A label may hold the delimiter"
            if may_vary and self.wanted is None:
                advice.append(Advice("If the rows vary in width, pass {}", columns=self._columns))
            elif may_vary and dialect.delimiter != "\t" and not self._options["delimiter"]:
                advice.append(
                    Advice("If the rows vary in width, pass {}", delimiter=dialect.delimiter)
                )
        elif "" in row:
            problem = f"the {COLUMNS[row.index('')]} is empty, in {excerpt(line)}"
        elif row == dialect.header:
            problem = "the header is repeated, as when files are joined. Remove this line"
        else:
            return fields
        if number == self._top_line:
            advice.append(Advice("If this line is a title, pass {}", skip_rows=number))
            advice.append(Advice("If it is a row, name its delimiter in {}", delimiter=...))
        raise DataError(f"{self.name}, line {number}: {problem}", *advice)


def _parse_regular(text: bytes, dialect: Dialect, others: Sequence[int]) -> Block | None:
    """Parse with pyarrow. Return None unless every line is a whole row with nothing to report."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

    delimiter, quoted = dialect.delimiter, dialect.quoted and b'"' in text
    if text.startswith(b"\xef\xbb\xbf"):  # pyarrow would drop this character from a label.
        return None
    if quoted:  # Each quote must open or close a field within one line.
        mark = f"\\x{ord(delimiter):02x}"
        regular = f'^(?:(?:"(?:[^"\\n]|"")*"|[^"\\n{mark}]*)[{mark}\\n])*$'
        if not pc.match_substring_regex(pa.array([text], pa.large_binary()), regular)[0].as_py():
            return None
    names = [str(column) for column in range(dialect.width)]
    wanted = [names[column] for column in (*dialect.columns, *others)]
    try:
        table = read_csv(
            pa.BufferReader(text),
            ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            ParseOptions(delimiter=delimiter, quote_char='"' if quoted else False),
            ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=names if delimiter == " " else list(dict.fromkeys(wanted)),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if b" " in text and (delimiter != " " or quoted):
        columns = {name: pc.ascii_trim(column, " ") for name, column in columns.items()}
    required = names if delimiter == " " else wanted[:3]
    if any(pc.min(pc.binary_length(columns[name])).as_py() == 0 for name in required):
        return None
    if dialect.header and pc.any(pc.equal(columns[wanted[1]], dialect.header[1])).as_py():
        return None
    return [columns[name] for name in wanted]
