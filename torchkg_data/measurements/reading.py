"""Reads the rows of logs, and reports the place and the cause of a bad row."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, MutableSequence
from typing import Any

import numpy as np

from torchkg_data._io.text import excerpt, text_blocks
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.measurements._scanning import scan
from torchkg_data.measurements.rows import TORN_MARK, Structure, reads_as_number

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def parse_row(line: str) -> tuple[Structure, list[float]]:
    """Return the names and the numbers of a row, or raise a DataError that gives the cause."""
    if "," not in line and (mark := re.search(r"[;\t](?=[^;\t]*[0-9][;\t ]*$)", line)):
        # A spreadsheet has saved the log with semicolons or tabs.
        line = line.replace(mark[0], ",")
    fields = [field.strip(' \t"') for field in line.rstrip(', \t"').split(",")]
    count = next((at for at, field in enumerate(fields) if reads_as_number(field)), len(fields))
    if "\ufffd" in line:
        raise DataError("the text is in another encoding", Advice("Name it with {}", encoding=...))
    if "" in fields:
        raise DataError(f"field {fields.index('') + 1} is empty")
    if count == len(fields) or re.search(r"[;\t][+-]?[0-9]+$", fields[max(count - 1, 0)]):
        raise DataError("the row does not end in its performance. Fields are separated by commas")
    if not count:
        raise DataError("the row does not start with the names of its structure")
    for at, field in enumerate(fields[count:], count + 1):
        if not _NUMBER.fullmatch(field) or not math.isfinite(float(field)):
            raise DataError(f"field {at} must be a finite number, and is {excerpt(field)}")
    return tuple(fields[:count]), list(map(float, fields[count:]))


class LogReader:
    """Gathers the rows of several files, whose structures share one numbering."""

    def __init__(
        self,
        keep_unterminated: bool,
        skip: bool,
        encoding: str | None,
        like: Mapping[Structure, int] = {},
    ) -> None:
        self._keep_unterminated, self._skip, self._encoding = keep_unterminated, skip, encoding
        self.widths = dict(like)  # A width counts the numbers in a structure's rows.
        self.parts: MutableSequence[tuple[Any, Any]] = []
        self.skipped = self.malformed = 0
        # The values are (id, place).
        self._first_seen = {names: (id, "the table given as like") for id, names in enumerate(like)}
        self._without_template: dict[tuple[Structure, int], tuple[str, str]] = {}
        self._known: dict[bytes, tuple[int, int]] = {}
        self._given = len(like)
        self._misfits: Counter[tuple[Structure, int]] = Counter()  # Rows of another width.

    def read(self, path: str, progress: bool, most_blocks: int | None = None) -> bool:
        """Read a log, or its first blocks, and return whether that was all of it."""
        left_out: dict[str, list[str]] = defaultdict(list)

        def parse(number: int, raw: bytes) -> tuple[int, list[float]] | None:
            line, place = raw.decode(), f"{path}, line {number}"
            if line.rstrip(', \t"').replace('"', "").endswith(TORN_MARK):
                left_out["torn by a crash"].append(f"{place}: {_ending(line)}")
            elif line.strip(', \t"'):
                try:
                    return self._row(line, place)
                except DataError as error:
                    if not self._skip:
                        problem = f"{place}: {error.problem}, in {_ending(line)}"
                        skip = Advice("To leave out such rows, pass on_error='skip'")
                        raise DataError(problem, *error.advice, skip) from None
                    self.malformed += 1
                    left_out["malformed"].append(f"{place}: {error}")
            return None

        # A crash can also cut a character in two, so bad bytes matter only in a row that is kept.
        blocks = text_blocks(path, encoding=self._encoding, errors="replace", progress=progress)
        for block in itertools.islice(blocks, most_blocks):
            if block.unterminated and not self._keep_unterminated and block.text.strip(b", \t\n"):
                line = _ending(block.text.decode().rstrip("\n"))
                note = f"{line}. If the row is whole, pass keep_unterminated=True"
                left_out["without a newline"].append(f"{path}, line {block.first_line}: {note}")
            else:
                self.parts.append(scan(block.text, block.first_line, self._known, parse))
        for kind, notes in left_out.items():
            self.skipped += len(notes)
            count = "a row" if len(notes) == 1 else f"{len(notes):,} rows"
            warn(f"left out {count}, {kind}: {notes[0]}")
        return next(blocks, None) is None

    def refuse_odd_first_rows(self) -> None:
        """A structure's first row sets its width, so a damaged one makes the sound rows misfits."""
        if not self._misfits:
            return
        kept = np.bincount(np.concatenate([ids for ids, _ in self.parts]))
        for (names, width), rows in self._misfits.items():
            id, first = self._first_seen[names]
            # In a tie the wider rows are the sound ones, since damage takes numbers away.
            if id >= self._given and (rows, width) > (kept[id], self.widths[names]):
                raise DataError(
                    f"{first}: the row has {self.widths[names]} numbers, but {rows:,} later rows "
                    f"of its structure have {width}. Mend or delete the rows that are wrong"
                )

    def _row(self, line: str, place: str) -> tuple[int, list[float]]:
        names, values = parse_row(line)
        if names not in self.widths:
            self._refuse_a_spoilt_number(names, len(values), place)
        id, first = self._first_seen.setdefault(names, (len(self.widths), place))
        if (width := self.widths.setdefault(names, len(values))) != len(values):
            self._misfits[names, len(values)] += 1
            raise DataError(
                f"the row has {len(values)} numbers, but its structure has {width} at {first}"
            )
        self._known[",".join(names).encode()] = (id, width)
        return id, values

    def _refuse_a_spoilt_number(self, names: Structure, width: int, place: str) -> None:
        """Catch a first parameter that has become `n/a` or `#DIV/0!`, and so looks like a name."""
        # Pairs of node and strategy, and then a template, make an odd number of names.
        if len(names) % 2:
            spoilt = self._without_template.get((names, width))
        else:
            spoilt = (names[-1], place) if self.widths.get(names[:-1]) == width + 1 else None
            self._without_template[names[:-1], width + 1] = (names[-1], place)
        if spoilt:
            raise DataError(f"{spoilt[0]!r} at {spoilt[1]} stands where other rows have a number")


def _ending(line: str) -> str:
    """Quote the end of a row, because rows are long and most faults are at the end."""
    return repr(line) if len(line) <= 1000 else "..." + repr(line[-1000:])
