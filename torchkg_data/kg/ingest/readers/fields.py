"""Cuts lines of delimited text into fields."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from torchkg_data.kg.ingest.source import NumberedLine


@functools.cache
def _csv_settings(delimiter: str, strict: bool) -> Any:
    return csv.reader((), delimiter=delimiter, skipinitialspace=True, strict=strict).dialect


def split_fields(
    line: str, delimiter: str, quoted: bool, following: Iterator[str] | None = None
) -> list[str]:
    """Split a row, and drop each field's outer spaces and the empty fields at the end.

    With `following` lines, a quoted field may run on into them, and a bad quote raises csv.Error.
    """
    if quoted and '"' in line:
        # A strict reader would refuse a space after the closing quote.
        first = line.rstrip(" ") if line[-1] == " " and line.count('"') % 2 == 0 else line
        strict = following is not None
        lines = itertools.chain([first + "\n" * strict], following or ())
        try:
            fields = next(csv.reader(lines, _csv_settings(delimiter, strict)))
        except csv.Error:
            if strict:
                raise
            return split_fields(line, delimiter, False)
    else:
        fields = list(filter(None, line.split(" "))) if delimiter == " " else line.split(delimiter)
    fields = [field.strip(" ") for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def width_of(line: str, delimiter: str, quoted: bool) -> int:
    """Count a row's fields, with the empty ones at its end."""
    empty = 0 if delimiter == " " else len(line) - len(line.rstrip(delimiter))
    return len(split_fields(line, delimiter, quoted)) + empty


def do_vary(widths: Counter[int]) -> bool:
    """Tell whether so many rows have an unusual width that it is no slip."""
    return 100 * max(widths.values()) < 99 * widths.total()


def unwrapped(text: bytes, delimiter: str) -> bytes:
    """Drop the quotes around whole lines, which a spreadsheet adds if a row is all in one cell."""
    if b'"\n' not in text:
        return text

    def bare(line: re.Match[bytes]) -> bytes:
        is_row = delimiter.encode() in line[1] and b'"' not in line[1].replace(b'""', b"")
        return line[1].replace(b'""', b'"') if is_row else line[0]

    return re.sub(b'(?m)^"(.*)"$', bare, text)


def unwrapped_sample(lines: list[NumberedLine]) -> tuple[list[NumberedLine], str | None]:
    """Also return the delimiter within such lines. Only a tab shows it if some lines are bare."""
    if not any(line.endswith('"') for _, line in lines):
        return lines, None
    for delimiter in "\t,;":
        bare = [(n, unwrapped(f"{line}\n".encode(), delimiter).decode()[:-1]) for n, line in lines]
        if (any if delimiter == "\t" else all)(map(tuple.__ne__, lines, bare)):
            return bare, delimiter
    return lines, None
