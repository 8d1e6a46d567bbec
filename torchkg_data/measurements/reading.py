"""Reads logs, and says where and why a row is wrong."""

import math
import re
import warnings
from typing import Any

from torchkg_data._io.text import excerpt, text_blocks
from torchkg_data.errors import DataError
from torchkg_data.measurements._scanning import scan
from torchkg_data.measurements.rows import TORN, Structure, reads_as_number

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def parse_row(line: str) -> tuple[Structure, list[float]]:
    """Raises ValueError with the cause."""
    if "," not in line and (mark := re.search(r"[;\t](?=[^;\t]*[0-9][;\t ]*$)", line)):
        # A spreadsheet in another locale, or its tab-separated export.
        line = line.replace(mark[0], ",")
    fields = [field.strip(' \t"') for field in line.rstrip(', \t"').split(",")]
    count = next((at for at, field in enumerate(fields) if reads_as_number(field)), len(fields))
    if "\ufffd" in line:
        raise ValueError(
            "the text is not in the encoding that it was read with; name its encoding="
        )
    if "" in fields:
        raise ValueError(f"field {fields.index('') + 1} is empty")
    if count == len(fields) or re.search(r"[;\t][+-]?[0-9]+$", fields[max(count - 1, 0)]):
        raise ValueError("the row does not end in its performance. Fields are separated by commas")
    if not count:
        raise ValueError("the row does not start with the names of its structure")
    for at, field in enumerate(fields[count:], count + 1):
        if not _NUMBER.fullmatch(field) or not math.isfinite(float(field)):
            raise ValueError(f"field {at} must be a finite number, and is {excerpt(field)}")
    return tuple(fields[:count]), list(map(float, fields[count:]))


class LogReader:
    """Gathers the rows of several files, whose structures share one numbering."""

    def __init__(self, keep_unterminated: bool, skip: bool, encoding: str | None) -> None:
        self._keep_unterminated, self._skip, self._encoding = keep_unterminated, skip, encoding
        # Each structure's id, how many numbers its rows have, and where it was first seen.
        self.structures: dict[Structure, tuple[int, int, str]] = {}
        self.parts: list[tuple[Any, Any]] = []
        self.skipped = self.malformed = 0
        self._without_template: dict[tuple[Structure, int], tuple[str, str]] = {}
        self._known: dict[bytes, tuple[int, int]] = {}

    def widths(self) -> dict[Structure, int]:
        """How many numbers each structure's rows have."""
        return {structure: width for structure, (_, width, _) in self.structures.items()}

    def read(self, path: str, progress: bool) -> None:
        left_out: dict[str, list[str]] = {}

        def leave_out(kind: str, note: str) -> None:
            left_out.setdefault(kind, []).append(note)

        def other(number: int, raw: bytes) -> tuple[int, list[float]] | None:
            line, place = raw.decode(), f"{path}, line {number}"
            if line.rstrip(', \t"').replace('"', "").endswith(TORN):
                leave_out("torn by a crash", f"{place}: {_ending(line)}")
            elif line.strip(', \t"'):
                try:
                    return self._row(line, place)
                except ValueError as error:
                    if not self._skip:
                        hint = "To leave out such rows, pass on_error='skip'"
                        raise DataError(f"{place}: {error}, in {_ending(line)}. {hint}") from None
                    self.malformed += 1
                    leave_out("malformed", f"{place}: {error}")
            return None

        # A crash can tear a character too, so bad bytes count only in a row that is kept.
        for block in text_blocks(
            path, encoding=self._encoding, errors="replace", progress=progress
        ):
            if block.unterminated and not self._keep_unterminated and block.text.strip(b", \t\n"):
                line = _ending(block.text.decode().rstrip("\n"))
                hint = "If it is whole, pass keep_unterminated=True"
                leave_out("without a newline", f"{path}, line {block.first_line}: {line}. {hint}")
            else:
                self.parts.append(scan(block.text, block.first_line, self._known, other))
        for kind, notes in left_out.items():
            self.skipped += len(notes)
            count = "a row" if len(notes) == 1 else f"{len(notes):,} rows"
            warnings.warn(f"left out {count}, {kind}: {notes[0]}", stacklevel=3)

    def _row(self, line: str, place: str) -> tuple[int, list[float]]:
        names, values = parse_row(line)
        if names not in self.structures:
            self._refuse_a_spoilt_number(names, len(values), place)
        entry = (len(self.structures), len(values), place)
        id, width, first = self.structures.setdefault(names, entry)
        if width != len(values):
            raise ValueError(
                f"the row has {len(values)} numbers, but its structure has {width} at {first}"
            )
        self._known[",".join(names).encode()] = (id, width)
        return id, values

    def _refuse_a_spoilt_number(self, names: Structure, width: int, place: str) -> None:
        """A first parameter that has become `n/a` or `#DIV/0!` would pass for one more name."""
        if len(names) % 2:
            spoilt = self._without_template.get((names, width))
        else:
            fits = self.structures.get(names[:-1], (0, 0, ""))[1] == width + 1
            spoilt = (names[-1], place) if fits else None
            self._without_template[names[:-1], width + 1] = (names[-1], place)
        if spoilt:
            raise ValueError(f"{spoilt[0]!r} at {spoilt[1]} stands where other rows have a number")


def _ending(line: str) -> str:
    """Rows are long, and what is wrong is mostly at their end."""
    return repr(line) if len(line) <= 1000 else "..." + repr(line[-1000:])
