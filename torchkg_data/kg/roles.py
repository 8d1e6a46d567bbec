"""Tells from the names of a table's columns which are the head, the relation and the tail."""

import re
from collections.abc import Sequence
from typing import Any

ROLES = (("head", "subject", "source"), ("relation", "predicate"), ("tail", "object", "target"))
# Names that are not trusted to give a role, but make a first row too much like a header.
_ALIKE = (
    ("h", "s", "from", "src", "subj", "entity1", "node1", "e1"),
    ("r", "p", "rel", "type", "label", "edge", "property", "pred", "relationship"),
    ("t", "o", "to", "dst", "obj", "entity2", "node2", "e2"),
)
_QUALIFIERS = {"id", "entity", "node", "name", "label", "type", "1", "2"}


def named_columns(names: Sequence[Any], wanted: Sequence[Any] | None) -> tuple[int, ...] | None:
    """Where head, relation and tail are, if `names` is a header that says so."""
    given = [str(name) for name in names]
    lowered = [name.strip().lower() for name in given]
    by_name = wanted is not None and isinstance(wanted[0], str)
    roles: Sequence[Sequence[str]] = [[name] for name in wanted or ()] if by_name else ROLES
    # A head goes with its own kind of tail: beside source and target, subject is something else.
    for head, tail in zip(ROLES[0], ROLES[2], strict=True):
        if not by_name and head in lowered and tail in lowered:
            roles = [[head], ROLES[1], [tail]]
            break
    found = []
    for choices in roles:
        places = [[at for at, name in enumerate(given) if name == c] for c in choices if by_name]
        places += [[at for at, name in enumerate(lowered) if name == c.lower()] for c in choices]
        best = next(filter(None, places), [])
        if len(best) != 1:
            return None
        found += best
    return tuple(found)


def role_of(name: Any) -> int | None:
    """The column that a name such as `head_id`, `dst` or `r` seems to stand for."""
    words = re.split(r"[_ .-]+", str(name).strip().lower())
    first = "".join(words) if words[0] in ("entity", "node") else words[0]
    alike = (role for role, names in enumerate(_ALIKE) if first in (*names, *ROLES[role]))
    return next(alike, None) if set(words[1:]) <= _QUALIFIERS else None


def misplaces_a_role(names: Sequence[Any]) -> bool:
    return any(role_of(name) not in (None, at) for at, name in enumerate(names))
