"""Finds the head, the relation, the tail and the columns beside them, among those of a table."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from torchkg_data.errors import Advice, DataError

_ROLES = (("head", "subject", "source"), ("relation", "predicate"), ("tail", "object", "target"))
# These names are not trusted to give a role, but a first row that has them may be a header.
_ALIKE = (
    ("h", "s", "from", "src", "subj", "entity1", "node1", "e1", "fromnodeid"),
    ("r", "p", "rel", "type", "label", "edge", "property", "pred", "relationship"),
    ("t", "o", "to", "dst", "obj", "entity2", "node2", "e2", "tonodeid"),
)
_QUALIFIERS = {"id", "entity", "node", "name", "label", "type", "1", "2"}
# Neo4j and RecBole mark the head, the relation and the tail in these ways.
_MARKED = re.compile(
    r"(.*:start[ _]id\b.*|head_id:token)|(.*:type|relation_id:token)"
    r"|(.*:end[ _]id\b.*|tail_id:token)"
)
_SCORES = {"score", "weight", "rating", "relevance", "confidence", "similarity", "probability"}
MAX_COLUMNS = 1 << 12
EDGE = "edge"  # This is the one relation of an edge list.
NAME_THE_COLUMNS = Advice("Give the names of the head, relation and tail in {}", columns=...)

# The `columns` argument: the names or the positions of the head, relation and tail. An edge list
# has only a head and a tail. Where three positions are needed, its relation has that of the head.
Wanted = Sequence[Any] | None

# These are the roles of the columns beside the triple. An extra column's role is its number.
TIME, HEAD_TYPE, TAIL_TYPE, TRUTH = "time", "head_type", "tail_type", "truth"
Beside = Mapping[str | int, Any]  # The name or the position of the column in each role.


def column_names(table: Any) -> list[Any]:
    """List the columns of a dict, a structured array or a data frame. Rows have no names."""
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    if isinstance(table, Mapping):
        return list(table)
    return list(getattr(table, "column_names", None) or getattr(table, "columns", ()))


def take_columns(table: Any, positions: Sequence[int]) -> list[Any]:
    """Extract columns by position, because pandas and Arrow let two columns share a name."""
    if hasattr(table, "iloc"):
        return [table.iloc[:, at] for at in positions]
    names = column_names(table)
    return [table.column(at) if hasattr(table, "column") else table[names[at]] for at in positions]


def position_of(key: Any, names: Sequence[Any]) -> int | None:
    """Find a column by its position or its name. A name that differs in case is the next best."""
    if not isinstance(key, str):
        return int(key) if key < len(names) else None
    alike = [at for at, name in enumerate(names) if str(name).strip().lower() == key.lower()]
    return next((at for at in alike if names[at] == key), alike[0] if alike else None)


def require_few_columns(place: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{place}: there are {width:,} columns, and the limit is {MAX_COLUMNS:,}")


def find_beside(
    place: str, names: Sequence[Any], beside: Beside, wanted: Wanted
) -> dict[str | int, int]:
    """Return the position of each role. A table may lack its truth and its extra columns."""
    require_few_columns(place, len(names))
    found = {}
    for role, key in beside.items():
        at, is_required = position_of(key, names), role in (TIME, HEAD_TYPE, TAIL_TYPE)
        if at is None and is_required:
            problem = f"{place}: there is no column {key!r} for the {str(role).replace('_', ' ')}"
            if all(isinstance(name, str) for name in names):
                raise DataError(f"{problem}, among {list(names)[:20]}")
            raise DataError(f"{problem}. There are {len(names)} columns, and no header names them")
        if at is not None and (is_required or len(names) > len(wanted or _ROLES)):
            found[role] = at
    # KGX marks a false edge in a column of this name.
    if TRUTH not in beside and {"subject", "predicate", "object", "negated"} <= set(names):
        found[TRUTH] = list(names).index("negated")
    return found


def choose_columns(
    place: str, names: Sequence[Any], wanted: Wanted, taken: Collection[int] = ()
) -> tuple[int, ...]:
    """Return the positions of the head, relation and tail, or raise a DataError about `place`.

    The positions in `taken` have other roles.
    """
    free = ["" if at in taken else name for at, name in enumerate(names)]
    if (wanted is None or isinstance(wanted[0], str)) and (found := named_columns(free, wanted)):
        return found
    shown = f"among {list(names)[:20]}"
    if len(names) < 2:
        raise DataError(f"{place}: expected 3 columns but found {len(names)}")
    chosen = unnamed_columns(place, len(names), wanted, shown, taken)
    if wanted is None:
        refuse_scores(place, [names[at] for at in dict.fromkeys(chosen)])
    places = zip((0, 2), chosen[1:], strict=True) if len(names) == 2 else enumerate(chosen)
    if wanted is None and any(role_of(names[at]) not in (None, n) for n, at in places):
        problem = f"the columns {list(names)} are not in the order head, relation, tail"
        raise DataError(f"{place}: {problem}", *advice_on_names(names))
    return chosen


def advice_on_names(names: Sequence[Any]) -> list[Advice]:
    """Say what to do with a header whose names give only some of the roles."""
    ends = {role_of(name): name for name in reversed(names)}
    pair = (ends[0], ends[2]) if ends.keys() >= {0, 2} else ...
    edge_list = Advice("If it is an edge list, which has no relation, pass {}", columns=pair)
    return [NAME_THE_COLUMNS] + [edge_list] * (1 not in ends)


def refuse_scores(place: str, names: Sequence[Any]) -> None:
    """Refuse a header such as `query-id, corpus-id, score`."""
    if len(names) == 3 and words_of(names[2]) & _SCORES and role_of(names[1]) != 1:
        raise DataError(
            f"{place}: {list(names)} is no table of triples. It gives a {names[2]} to each pair, "
            "as an edge list with weights does, and has no column of relations",
            Advice(
                "If every pair is an edge, whatever its value, pass {} and {}",
                columns=tuple(names[:2]),
                extra=tuple(names[2:]),
            ),
            Advice("If the two columns number their ids apart, add {}", types=tuple(names[:2])),
        )


def id_space(name: Any) -> str | None:
    """Return the group within which Neo4j's ids are distinct, as in `:START_ID(Film)`."""
    found = re.fullmatch(r".*:(?:start|end)[ _]id\W(.+)\W", str(name).strip(), re.IGNORECASE)
    return found[1] if found else None


def named_columns(names: Sequence[Any], wanted: Wanted) -> tuple[int, ...] | None:
    """Return the positions of the head, relation and tail, if `names` names all three."""
    given = [str(name) for name in names]
    lowered = [name.strip().lower() for name in given]
    by_name = wanted is not None and isinstance(wanted[0], str)
    marks = [":" in name and _MARKED.fullmatch(name) for name in lowered]
    if not by_name and len({mark.lastindex for mark in marks if mark}) > 1:
        lowered = [_ROLES[(mark.lastindex or 0) - 1][0] if mark else "?" for mark in marks]
    if not by_name and {*_ROLES[1]}.isdisjoint(lowered):
        filled = [at for at, name in enumerate(lowered) if name]
        # A row may hold "s" or "node1", so such names make no header by themselves.
        ends = {
            role_of(lowered[at]): at for at in filled[:3] if re.fullmatch(r"\D\D+", lowered[at])
        }
        return (ends[0], ends[0], ends[2]) if len(filled) == 2 and {*ends} == {0, 2} else None
    roles: Sequence[Sequence[str]] = [[name] for name in wanted or ()] if by_name else _ROLES
    # Head and tail are named as a pair: beside source and target, "subject" means something else.
    for head, tail in zip(_ROLES[0], _ROLES[2], strict=True):
        if not by_name and head in lowered and tail in lowered:
            # Beside subject, predicate and object, as in KGX, "relation" is a note on the edge.
            is_note = head == "subject" and "subject relation object" not in " ".join(lowered)
            roles = [[head], _ROLES[1][:: -1 if is_note else 1], [tail]]
            break
    found = []
    for choices in roles:
        places = [[at for at, name in enumerate(given) if name == c] for c in choices if by_name]
        places += [[at for at, name in enumerate(lowered) if name == c.lower()] for c in choices]
        best = next(filter(None, places), [])
        if len(best) != 1:
            return None
        found += best
    return _three(found)


def _three(positions: Sequence[int]) -> tuple[int, ...]:
    return (positions[0], *positions[-2:])


def unnamed_columns(
    place: str, width: int, wanted: Wanted, shown: str, taken: Collection[int] = ()
) -> tuple[int, ...]:
    """Choose the columns without a header's help. `shown` quotes the table in an error."""
    free = tuple(at for at in range(width) if at not in taken)
    if width == len(free) == 2 and wanted is None:
        return _three(free)
    if len(free) < len(wanted or _ROLES):
        problem = f"only {len(free)} of the {width} columns are left for the triple, {shown}"
        raise DataError(f"{place}: {problem}")
    if wanted is None:
        if len(free) > 3:
            raise DataError(
                f"{place}: there are {width} columns and no known header, {shown}",
                Advice(
                    "Say what the other columns hold, such as {} for times, {} for marks of false "
                    "triples, {} for types or {} for values to keep",
                    time=free[3],
                    truth=free[3],
                    types=...,
                    extra=free[3:],
                ),
                Advice("If they do not matter, give the triple, such as {}", columns=free[:3]),
                Advice("If the first row is a header, give its names in {}", columns=...),
            )
        return free
    if not isinstance(wanted[0], str):
        if max(wanted) >= width:
            raise DataError(f"{place}: there are only {width} columns, {shown}")
        if twice := sorted(set(wanted) - set(free)):
            raise DataError(
                f"{place}: column {twice[0]} is in the triple, and has another role too"
            )
        return _three([*map(int, wanted)])
    # The names of the roles themselves, such as ("head", "tail", "relation"), give the order.
    if len(free) == len(wanted) == 3 and (order := named_columns(wanted, None)):
        return tuple(free[at] for at in order)
    raise DataError(f"{place}: no header has the columns {list(wanted)}, {shown}")


def role_of(name: Any) -> int | None:
    """Return the column that a name such as `head_id`, `dst` or `r` seems to stand for."""
    words = re.split(r"[_ .-]+", str(name).strip().lower())
    first = "".join(words) if words[0] in ("entity", "node") else words[0]
    alike = (role for role, names in enumerate(_ALIKE) if first in (*names, *_ROLES[role]))
    return next(alike, None) if set(words[1:]) <= _QUALIFIERS else None


def words_of(name: Any) -> set[str]:
    """Split a name such as `head_type`, `headType` or `:START_ID` into words in lower case."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", str(name))}
