"""Says which column of a table is asked for in which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torchkg_data.kg.columns import (
    HEAD_TYPE,
    TAIL_TYPE,
    TIME,
    TRUTH,
    Beside,
    Wanted,
    named_columns,
    position_of,
)
from torchkg_data.kg.ingest.options import LoadOptions


@dataclass(frozen=True)
class Roles:
    columns: Wanted = None
    beside: Beside = field(default_factory=dict)
    optional: frozenset[str | int] = frozenset()  # The tables may lack these roles of `beside`.

    @staticmethod
    def of(options: LoadOptions) -> "Roles":
        head_type, tail_type = options["types"] or (None, None)
        named = {TIME: options["time"], HEAD_TYPE: head_type, TAIL_TYPE: tail_type}
        pairs: list[tuple[str | int, Any]]
        pairs = [*named.items(), (TRUTH, options["truth"]), *enumerate(options["extra"])]
        return Roles(options["columns"], {role: key for role, key in pairs if key is not None})

    def taken(self, found: Mapping[str | int, int]) -> list[int]:
        """Return the positions that the triple cannot have. An end's column may give its type."""
        ends = {
            role for role in (HEAD_TYPE, TAIL_TYPE) if self.beside.get(role) in (self.columns or ())
        }
        return [at for role, at in found.items() if role not in ends]

    def is_header(self, fields: Sequence[str]) -> bool:
        """Say whether a line of text names the triple, or a column that is asked for beside it."""
        asked = (key for key in self.beside.values() if isinstance(key, str) and len(fields) > 3)
        names_others = any(position_of(key, fields) is not None for key in asked)
        return names_others or named_columns(fields, self.columns) is not None

    def fitted(self, names: Sequence[Any], spare: int = 0) -> "Roles":
        """Return the roles for a table with these names or positions, and `spare` empty columns.

        Only the roles of rows that join an existing graph depend on the table.
        """
        return self
