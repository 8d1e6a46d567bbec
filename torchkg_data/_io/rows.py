"""Reads the rows of a table whose cells may be any text: CSV, TSV, JSON, JSON Lines or Parquet.

Tables of triples have readers of their own, which judge a file by its three columns of labels.
"""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torchkg_data._io.arrow_text import limit_unpacking, row_bytes, unpacked
from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.opening import is_web, open_binary
from torchkg_data._io.parquet_batches import batches_of, opened
from torchkg_data._io.text import excerpt, numbered_lines, text_blocks
from torchkg_data.errors import Advice, DataError

Row = tuple[int, Any]  # The number of the line, or in a file without lines that of the row.
# This says whether the first of some rows is a header.
HeaderTest = Callable[[list[list[str]]], bool]

_SAMPLE = 200
_QUOTED_ROW = re.compile(r'(?:(?:"(?:[^"]|"")*"|[^"\t\n]*)[\t\n])*')


class FileRows:
    """Yields each row as a dict, or as whatever else a JSON file lists. It can be iterated again.

    Without a header, the columns of delimited text are named by their positions. With
    `may_end_early`, a row between tabs may lack its last cells, since editors strip trailing tabs.
    """

    def __init__(
        self,
        path: str,
        header: bool | HeaderTest = True,
        quoted: bool | None = None,
        encoding: str | None = None,
        may_end_early: bool = False,
    ) -> None:
        self._may_end_early = may_end_early
        self.path, self._header, self._quoted, self._encoding = path, header, quoted, encoding
        self.delimiter: str | None = None  # Only delimited text has one. Its cells are all text.
        with open_binary(path) as file:
            self.is_parquet = file.read(5) == b"PAR1\x15"
        self._unit = "row" if self.is_parquet else "line"
        if not self.is_parquet:
            name, start = without_codec_suffix(path).lower(), self._start()
            is_json = start.startswith(("{", "[")) and not name.endswith((".csv", ".tsv"))
            is_json |= name.endswith((".json", ".jsonl"))
            are_lines = _are_lines(start) or (name.endswith(".jsonl") and start[:1] != "[")
            self._is_document = is_json and not are_lines
            self._unit = "item" if self._is_document else "line"
            self.delimiter = None if is_json else _delimiter_of(start, name)

    def place(self, number: int) -> str:
        return f"{self.path}, {self._unit} {number}"

    def __iter__(self) -> Iterator[Row]:
        if self.is_parquet:
            return enumerate(row for batch in self.batches() for row in batch.to_pylist())
        if self.delimiter:
            return self._named(self._records(self.delimiter))
        return enumerate(self._items()) if self._is_document else self._json_lines()

    def batches(self) -> Iterator[Any]:
        """Yield the rows of a Parquet file as Arrow tables. An index of labels comes first."""
        import pyarrow as pa

        with open_binary(self.path) as file:
            try:
                source: Any = io.BytesIO(file.read()) if is_web(self.path) else file
                stored, parquet, size, rows = source.seek(0, io.SEEK_END), opened(source), 0, 0
                schema = parquet.schema_arrow
                index = (schema.pandas_metadata or {}).get("index_columns", [])
                names = [
                    own.name
                    for own in sorted(schema, key=lambda own: own.name not in index)
                    if not (own.name.startswith("__index_level_") and pa.types.is_integer(own.type))
                ]
                for batch in batches_of(source, parquet.metadata, names, 1 << 13):
                    size += sum(int(row_bytes(own).sum()) for own in batch.columns)
                    limit_unpacking(self.path, size, rows := rows + len(batch), stored)
                    yield pa.table([unpacked(batch[name]) for name in names], names)
            except (pa.ArrowException, OSError) as error:
                raise DataError(f"{self.path}: the Parquet file cannot be read ({error})") from None

    def _blocks(self) -> Iterator[str]:
        blocks = text_blocks(self.path, encoding=self._encoding, cut_long_lines=True)
        return (block.text.decode() for block in blocks)

    def _start(self) -> str:
        return "".join(itertools.islice(self._blocks(), 2)).lstrip("\n ")

    def _lines(self) -> Iterator[tuple[int, str]]:
        return numbered_lines(self.path, encoding=self._encoding)

    def _parsed(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            line, cause = line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
            raise DataError(f"{self.path}, line {line}: the JSON cannot be read: {cause}") from None

    def _json_lines(self) -> Iterator[Row]:
        return ((at, self._parsed(line, at)) for at, line in self._lines() if line.strip())

    def _items(self) -> list[Any]:
        """An object that is not the only row is left for the caller, as the file's one item."""
        found = self._parsed("".join(self._blocks()), 1)
        return found if isinstance(found, list) else [found]

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        if self._quoted is None:
            self._quoted = delimiter != "\t" or self._has_quoted_fields()
        if not self._quoted:
            yield from ((at, line.split(delimiter)) for at, line in self._lines())
            return
        lines = (line + "\n" for _, line in self._lines())
        reader, at = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
        try:
            for fields in reader:
                yield at, fields
                at = reader.line_num + 1
        except csv.Error as error:
            problem = f"{self.place(at)}: a quoted field does not end as it should ({error})"
            raise DataError(problem, _KEEP_QUOTES) from None

    def _has_quoted_fields(self) -> bool:
        """Between tabs a quote is text, unless each one in the file is where a writer puts it."""
        record, first, is_proven, all_have_commas = "", 0, False, True
        for at, line in self._lines():
            if not record and '"' not in line:
                continue
            if (record := f"{record}{line}\n").count('"') % 2:
                if len(record) > csv.field_size_limit() or not re.search('(^|\t)"', record):
                    return False
                continue
            if not _QUOTED_ROW.fullmatch(record):
                return False
            inside = re.findall('"((?:[^"]|"")*)"', record)
            is_proven |= bool(re.search('["\t\n]', "".join(inside)))
            is_proven |= at == 1 and len(inside) == record.count("\t") + 1
            all_have_commas &= all("," in field for field in inside)
            record, first = "", first or at
        if first and not (record or is_proven) and all_have_commas:
            problem = f"{self.place(first)}: a spreadsheet may have added the quotes of this line"
            raise DataError(problem, Advice("If it has, pass {}", quoted=True), _KEEP_QUOTES)
        return is_proven and not record

    def _named(self, records: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
        records = (row for row in records if any(map(str.strip, row[1])))
        if not (top := list(itertools.islice(records, _SAMPLE))):
            return
        widths = [_filled(fields) for _, fields in top]
        if self._header is not False and 2 * widths.count(1) <= len(widths):
            # A title has one field, above rows that have more.
            top = top[next((at for at, width in enumerate(widths[:20]) if width > 1), 0) :]
        rows = [[field.strip() for field in fields] for _, fields in top]
        names = [str(at) for at in range(max(widths[-len(top) :]))]
        is_padded = False
        if self._header(rows) if callable(self._header) else self._header:
            names = rows[0][: _filled(rows[0])]
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise DataError(f"{self.place(top[0][0])}: two columns are named {twice[0]!r}")
            top, is_padded = top[1:], self._may_end_early and self.delimiter == "\t"
        elif len(names) > 2:
            names = names[: Counter(widths).most_common(1)[0][0]]
        for at, fields in itertools.chain(top, records):
            if is_padded and len(fields) > 1:
                fields += [""] * (len(names) - len(fields))
            if len(fields) != len(names) and not _filled(fields) <= len(names) < len(fields):
                found = excerpt((self.delimiter or "").join(fields))
                problem = f"expected {len(names)} fields but found {len(fields)}, in {found}"
                raise DataError(f"{self.place(at)}: {problem}")
            yield at, dict(zip(names, fields, strict=False))


_KEEP_QUOTES = Advice("If quotes are part of the text, pass {}", quoted=False)


def _filled(fields: Sequence[str]) -> int:
    """Count the fields before any empty ones at the end."""
    return max((at for at, field in enumerate(fields, 1) if field.strip()), default=0)


def _are_lines(start: str) -> bool:
    """Say whether JSON has a whole value on its first line, and goes on after it."""
    first, _, rest = start.partition("\n")
    try:
        return bool(rest.strip()) and json.loads(first) is not None
    except (ValueError, RecursionError):
        return False


def _delimiter_of(start: str, name: str) -> str:
    """Choose the mark that gives the most rows one width. Text has commas, so a tab wins a tie."""
    lines = start.split("\n", _SAMPLE)[:_SAMPLE]

    def regular_rows(mark: str) -> int:
        bare = re.sub(f'(?m)(^|{mark}) *"(?:[^"]|"")*"(?={mark}|$)', r"\1x", "\n".join(lines))
        widths = Counter(line.count(mark) for line in bare.split("\n") if mark in line)
        return max(widths.values(), default=0)

    if name.endswith(".tsv") and any("\t" in line for line in lines):
        return "\t"
    # A table of one column has no delimiter in its header, whatever its texts have.
    marks = [mark for mark in "\t;," if any(mark in line for line in lines[:20])]
    best = max(marks, key=regular_rows, default="\t")
    if 2 * regular_rows(best) > sum(map(bool, lines)) and name.endswith(".csv"):
        return best
    return "," if name.endswith(".csv") else best if best in lines[0] + "\t" else "\t"
