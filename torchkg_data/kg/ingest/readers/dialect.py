"""Works out how delimited text is written: its delimiter, quotes, header and columns."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import (
    advice_on_names,
    choose_columns,
    find_beside,
    refuse_scores,
    require_few_columns,
    role_of,
    unnamed_columns,
)
from torchkg_data.kg.ingest.options import DELIMITERS, LoadOptions
from torchkg_data.kg.ingest.readers.comments import COMMENT, below_comments
from torchkg_data.kg.ingest.readers.fields import do_vary, split_fields, width_of
from torchkg_data.kg.ingest.readers.n_triples import refuse_n_triples
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import NumberedLine
from torchkg_data.kg.ingest.table import SETTLE_THE_HEADER
from torchkg_data.kg.triples import SPLIT_WORDS

_MAX_TITLE_LINES = 20
_SPLIT = re.compile("|".join(SPLIT_WORDS.values()), re.IGNORECASE)
KEEP_QUOTES = Advice("If quotes are part of the labels, pass {}", quoted=False)
DROP_QUOTES = Advice("If quotes enclose fields, pass {}", quoted=True)


class Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    width: int
    columns: tuple[int, ...]  # The positions of the head, relation and tail.
    first_line: int  # The number of the line at which the data starts.
    header: tuple[str, ...] | None  # The names of the three columns.
    names: tuple[str, ...]  # The names of all the columns, if there is a header.
    beside: dict[str | int, int]  # The position of the column in each other role.
    roles: Roles  # These are the roles that were asked of this table.


def detect(path: str, lines: Sequence[NumberedLine], options: LoadOptions, roles: Roles) -> Dialect:
    """Detect what `options` leaves open, from a sample of at least one line that is not blank."""
    delimiter = options["delimiter"]
    for mark in delimiter or "\t,;":
        require_few_columns(f"{path}, line {lines[0][0]}", _outside_quotes(lines[0][1], mark) + 1)
    if roles.columns is None:
        number, line = next((one for one in lines if not one[1].startswith("#")), lines[0])
        refuse_n_triples(f"{path}, line {number}", line)
    if len(lines) > 1 and lines[0][1].lower().removeprefix("sep=") in DELIMITERS:
        delimiter, lines = delimiter or lines[0][1][-1], lines[1:]
    if options["quoted"] is None and _quoted_by_a_spreadsheet(path, lines):
        options = options | {"quoted": True}
    candidates = [delimiter] if delimiter else list(DELIMITERS)
    if roles.beside and not delimiter and all(re.search("[\t,;]", text) for _, text in lines[-2:]):
        candidates.remove(" ")  # A title may have the name of a column among its words.
    if options["header"] is not False:
        for at in range(min(_MAX_TITLE_LINES, len(lines))):
            for candidate in candidates:
                if candidate in lines[at][1] and (
                    dialect := _with_header(path, lines[: at + 1], candidate, options, roles)
                ):
                    return dialect
    lines = below_comments(path, lines, lambda rows: delimiter or _delimiter(path, rows))
    return _without_known_header(path, lines, delimiter or _delimiter(path, lines), options, roles)


def _outside_quotes(line: str, delimiter: str) -> int:
    return sum(part.count(delimiter) for part in line.split('"')[::2])


def _without_known_header(
    path: str, lines: Sequence[NumberedLine], delimiter: str, options: LoadOptions, roles: Roles
) -> Dialect:
    number, line = lines[0]
    place, quoted = f"{path}, line {number}", _is_quoted(lines, delimiter, options)
    fields = split_fields(line, delimiter, quoted)
    require_few_columns(place, len(fields))

    def rows() -> Iterator[list[str]]:
        return (split_fields(text, delimiter, quoted) for _, text in lines)

    options = options | {
        "header": _has_header(place, line, list(itertools.islice(rows(), 3)), options, roles)
    }
    empty = width_of(line, delimiter, quoted) - len(fields)
    roles = roles.fitted(fields if options["header"] else range(len(fields)), empty)
    least = len(roles.columns) if roles.columns else 3
    is_pair = len(fields) == 2 and (lines[1:] or not empty) and line.count("|") < 2
    if roles.columns is None and is_pair:
        least -= 2 * sum(len(row) == 2 for row in rows()) > len(lines)
    width = _width(lines, delimiter, quoted, roles, bool(options["header"]), least)
    names = tuple(fields) if options["header"] and len(fields) == width else ()
    beside = find_beside(place, names or range(width), roles.beside, roles.columns)
    wanted, taken = roles.columns, roles.taken(beside)
    free = [at for at in range(width) if at not in taken]
    if wanted is None and free[3:] and not names:
        ends = {"\t".join(row[at] for at in free[3:] if at < len(row)) for row in rows()}
        # RE-Net's rows end in a number that is always the same.
        is_constant = taken and len(ends) == 1 and re.fullmatch("-?[01]", min(ends))
        if is_constant or all(map(_SPLIT.fullmatch, ends)):
            wanted = free[:3]
    columns = unnamed_columns(place, width, wanted, f"in {excerpt(line)}", taken)
    header, first = tuple(names[at] for at in columns if names), number + bool(options["header"])
    return Dialect(delimiter, quoted, width, columns, first, header or None, names, beside, roles)


def _has_header(
    place: str, line: str, rows: list[list[str]], options: LoadOptions, roles: Roles
) -> bool | None:
    """Judge a first `line` that does not name all of the triple. None leaves it to the doubts."""
    fields, header = rows[0], options["header"]
    # Above e7 or node_7, e1 and node_1 are labels.
    below = {re.sub(r"\d+", "0", field) for row in rows[1:3] for field in row}
    names = (f for f in fields if not f[-1:].isdigit() or re.sub(r"\d+", "0", f) not in below)
    is_known = len({role_of(name) for name in names if name[1:]} - {None}) > 1
    if roles.columns is None and (header or (header is None and is_known)):
        refuse_scores(place, fields)
    if header is not None or not is_known:
        return header
    if [*map(role_of, fields)] == [0, 2]:
        return True
    raise DataError(
        f"{place}: {excerpt(line)} looks like a header, but its names are not all known",
        *advice_on_names(fields),
        Advice("If the columns are in just that order, pass {}", header=True),
        SETTLE_THE_HEADER[1],
    )


def _width(
    lines: Sequence[NumberedLine],
    delimiter: str,
    quoted: bool,
    roles: Roles,
    has_header: bool,
    least: int,
) -> int:
    """Count the table's columns. If its rows vary, the fields that only some have do not count."""
    first = lines[0][1]
    width, widest = len(split_fields(first, delimiter, quoted)), width_of(first, delimiter, quoted)
    positions = [at for at in roles.columns or () if isinstance(at, int)]
    if positions and not has_header:
        widths = Counter(width_of(line, delimiter, quoted) for _, line in lines)
        if do_vary(widths):
            width = min((own for own in widths if own > max(positions)), default=width)
            widest = max(widths)
    # A column that is asked for may be empty in the first row.
    asked = [at + 1 for at in roles.beside.values() if isinstance(at, int) and at < widest]
    return max(width, least, *asked)


def _with_header(
    path: str, lines: Sequence[NumberedLine], delimiter: str, options: LoadOptions, roles: Roles
) -> Dialect | None:
    """Return the dialect if the last of `lines` is a header, and those above it are a title."""
    number, line = lines[-1]
    place, names = f"{path}, line {number}", split_fields(line, delimiter, True)
    if not roles.is_header(names):
        return None
    roles = roles.fitted(names)
    for above, text in lines[:-1]:
        filled = sum(map(bool, split_fields(text, delimiter, True)))
        is_row = filled in (3, len(names)) or (filled > 3 and delimiter != " ")
        if is_row and not COMMENT.match(text):
            raise DataError(
                f"{place}: this looks like a header, but line {above} above it looks like data",
                Advice("To start at this line, pass {}", skip_rows=number - 1),
                SETTLE_THE_HEADER[1],
            )
    beside = find_beside(place, names, roles.beside, roles.columns)
    columns = choose_columns(place, names, roles.columns, roles.taken(beside))
    quoted, header = _is_quoted(lines[-1:], delimiter, options), tuple(names[c] for c in columns)
    return Dialect(
        delimiter, quoted, len(names), columns, number + 1, header, tuple(names), beside, roles
    )


def _is_quoted(lines: Sequence[NumberedLine], delimiter: str, options: LoadOptions) -> bool:
    """Between tabs a quote is text, unless every field has a pair of them, as R writes them."""
    if options["quoted"] is not None:
        return options["quoted"]
    fields = (field for _, line in lines for field in split_fields(line, delimiter, False))
    return delimiter != "\t" or all(len(f) > 1 and f[0] == f[-1] == '"' for f in fields)


def _quoted_by_a_spreadsheet(path: str, lines: Sequence[NumberedLine]) -> bool:
    """Between tabs, a spreadsheet quotes only fields with a comma or a quote, which it doubles."""
    tabbed = [(number, line.split("\t")) for number, line in lines if "\t" in line and '"' in line]
    found = [(number, field) for number, fields in tabbed for field in fields if '"' in field]
    if not found or not all(re.fullmatch('"(?:[^"]|"")+"', field) for _, field in found):
        return False
    if any('""' in field[1:-1] for _, field in found):
        return True
    if all("," in field for _, field in found):
        problem = f"a spreadsheet may have added the quotes of {excerpt(found[0][1])}"
        raise DataError(f"{path}, line {found[0][0]}: {problem}", DROP_QUOTES, KEEP_QUOTES)
    return False


def _delimiter(path: str, lines: Sequence[NumberedLine]) -> str:
    """Choose the delimiter that gives most lines three fields, or else more than three."""
    # Each shard of a folder is asked, so a plain table of tabs takes a short cut.
    if all(line.strip("\t ").count("\t") > 1 for _, line in lines):
        return "\t"
    widths = {
        d: [len(split_fields(line, d, d != "\t")) if d in line else 1 for _, line in lines]
        for d in DELIMITERS
    }
    plausible = [d for d in DELIMITERS if 2 * sum(w >= 3 for w in widths[d]) >= len(lines)]
    exact = [d for d in plausible if 2 * widths[d].count(3) >= len(lines)]
    if "\t" in plausible or 2 * sum(width > 1 for width in widths["\t"]) > len(lines):
        return "\t"
    candidates = exact or plausible
    if "," in candidates and ";" in candidates:
        raise DataError(
            f"{path}, line {lines[0][0]}: either commas or semicolons could separate the fields",
            Advice("Say which, such as {}", delimiter=";"),
        )
    # Spaces are common in labels, so any other delimiter that gives equal rows comes first.
    regular = [d for d in plausible if d != " " and len(set(widths[d])) == 1]
    if candidates == [" "] and regular:
        return regular[0]
    if candidates in ([], [" "]) and (pairs := [d for d in ",;" if set(widths[d]) == {2}]):
        if set(widths[" "]) == {3} and not any(f"{pairs[0]} " in line for _, line in lines):
            if len(lines) == 1:
                return " "
            raise DataError(
                f"{path}, line {lines[0][0]}: spaces give three fields, and {pairs[0]!r} gives two",
                Advice("For triples, pass {}", delimiter=" "),
                Advice("For an edge list, pass {}", delimiter=pairs[0]),
            )
        return pairs[0]
    return candidates[0] if candidates else max(DELIMITERS, key=lambda d: widths[d][0])
