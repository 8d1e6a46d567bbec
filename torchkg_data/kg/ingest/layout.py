"""Stores how a graph's first table was laid out, so that later rows are read in the same way.

A layout is a dict that JSON can hold. Its `names` and `positions` each hold options of a load.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from torchkg_data.errors import DataError
from torchkg_data.kg.columns import (
    HEAD_TYPE,
    TAIL_TYPE,
    TIME,
    TRUTH,
    Beside,
    id_space,
    named_columns,
    position_of,
)
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.options import checked_options
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.table import Table
from torchkg_data.kg.triples import COLUMNS
from torchkg_data.vocabulary import to_buffers

Arguments = Mapping[str, Any]


def layout_of(tables: Sequence[Table], ids: bool) -> dict[str, Any] | None:
    """Return None if later rows need no such help. `ids` says whether the rows held ids."""
    table = max(tables, key=lambda table: len(table.beside))
    usual = named_columns(table.names, None) if table.header else (0, 1, 2)
    is_plain = table.chosen == usual and (table.header or not table.left_out)
    has_groups = any(map(id_space, table.header or ()))  # Later ids are compared with Neo4j's.
    if is_plain and not table.roles.beside and not ids and not has_groups:
        return None

    def arguments(keys: Sequence[Any]) -> Arguments:
        found = {role: keys[at] for role, at in table.beside.items()}
        return {
            "columns": [keys[at] for at in dict.fromkeys(table.chosen)],
            "time": found.get(TIME),
            "types": [found[HEAD_TYPE], found[TAIL_TYPE]] if HEAD_TYPE in found else None,
            "truth": found.get(TRUTH),
            "extra": [key for role, key in found.items() if isinstance(role, int)],
        }

    names = arguments(list(map(str, table.names))) if table.header else None
    width = len(table.names)
    return {"ids": ids, "width": width, "names": names, "positions": arguments(range(width))}


def exported_names(graph: GraphData) -> Arguments:
    """Return the options that read the columns of `to_arrow` and of `export`."""
    time = None if graph.times is None else TIME
    types = [HEAD_TYPE, TAIL_TYPE] if graph.types else None
    extra: list[str] = []
    for name in graph.extra["train"]:
        while name in (*COLUMNS, time, *(types or ()), *extra):
            name += "_"
        extra.append(name)
    return {"time": time, "types": types, "extra": extra}


def _exported_positions(graph: GraphData) -> tuple[int, Arguments]:
    """Return the width of an exported table, and the options that read it without its header."""
    positions = itertools.count(3)
    by_position = {
        name: next(positions) if isinstance(keys, str) else keys and [next(positions) for _ in keys]
        for name, keys in exported_names(graph).items()
    }
    return next(positions), {"columns": (0, 1, 2) if graph.has_columns else None, **by_position}


def takes_ids(graph: GraphData) -> bool:
    """Say whether later rows hold ids, as the graph's first rows did."""
    return bool(graph.layout and graph.layout.get("ids")) or to_buffers(graph.entities) is None


@dataclass(frozen=True)
class LaterRoles(Roles):
    """Picks the stored layout or the exported one, by a table's header or else by its width."""

    by_names: Sequence[Roles] = ()
    by_width: Sequence[tuple[int, Roles]] = ()
    headers: Sequence[Roles] = ()  # A line is a header if it is one for any of these.

    def is_header(self, fields: Sequence[str]) -> bool:
        return any(roles.is_header(fields) for roles in self.headers)

    def fitted(self, names: Sequence[Any], spare: int = 0) -> Roles:
        if all(isinstance(name, str) for name in names):
            best = min(self.by_names, key=lambda roles: _count_missing(roles, names))
            own = [names[at] for at in named_columns(names, None) or ()]
            if HEAD_TYPE in best.beside and own and all(map(id_space, own[::2])):  # As in Neo4j.
                types: Beside = {HEAD_TYPE: own[0], TAIL_TYPE: own[2]}
                return Roles(tuple(dict.fromkeys(own)), {**best.beside, **types}, best.optional)
            return best
        fitting = (roles for width, roles in self.by_width if 0 <= width - len(names) <= spare)
        return next(fitting, self.by_names[-1])


def _count_missing(roles: Roles, names: Sequence[str]) -> int:
    needed = [key for role, key in roles.beside.items() if role not in roles.optional]
    return sum(position_of(key, names) is None for key in (*(roles.columns or ()), *needed))


def later_roles(graph: GraphData, given: Arguments, *, in_memory: bool, whole: bool) -> Roles:
    """Return the roles of a later table's columns. What the caller has `given` always holds.

    Unless the `whole` rows are wanted, only the columns that name the triple are read.
    """
    asked = Roles.of(checked_options(given))

    def roles(stored: Arguments) -> Roles:
        own = {
            name: value for name, value in stored.items() if whole or name in ("columns", "types")
        }
        if not set(asked.beside.values()).isdisjoint(own.get("columns") or ()):
            del own["columns"]
        found = Roles.of(checked_options({**own, **given}))
        return replace(found, optional=frozenset({TRUTH} - given.keys()))

    width, positions = _exported_positions(graph)
    # The labels of a typed graph may also come whole, as in "gene::TP53".
    by_names = [roles(exported_names(graph)), *([] if whole else [roles({})])]
    by_width, columns = [(width, roles(positions))], asked.columns
    try:
        # Three labels in memory are (head, relation, tail), whatever the order of the first file.
        if (layout := graph.layout) and (layout["width"] > 3 or not in_memory):
            by_width.insert(0, (layout["width"], roles(layout["positions"])))
            # Labels in brackets show that N-Triples were read as a table, as later ones must be.
            if not layout["names"] and graph.relations.label(0).startswith("<"):
                columns = by_width[0][1].columns
        if layout and layout["names"]:
            by_names.insert(0, roles(layout["names"]))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise DataError(f"the saved graph is damaged: its layout is not valid ({error})") from None
    headers = [_without_numbers(own, takes_ids(graph)) for own in by_names]
    return LaterRoles(columns, by_names[0].beside, frozenset(), by_names, by_width, headers)


def _without_numbers(roles: Roles, rows_hold_ids: bool) -> Roles:
    """Drop the names such as "3", which a row may hold as well as a header."""
    beside = {role: key for role, key in roles.beside.items() if not str(key).isdecimal()}
    are_ids = rows_hold_ids and all(str(key).isdecimal() for key in roles.columns or ())
    return Roles(None if are_ids else roles.columns, beside)
