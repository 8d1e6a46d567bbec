"""Keeps the ids of structures and of names, so that a model can read another table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torchkg_data.measurements.rows import Structure, checked_numbers, checked_structure


class Numbering(NamedTuple):
    widths: dict[Structure, int]  # In the order of the ids. A width counts the performance too.
    names: dict[str, int]  # The ids start at 1, because 0 is padding.

    @classmethod
    def restored(cls, saved: Any) -> "Numbering":
        """Read the dict that `as_dict` gave."""
        if not isinstance(saved, Mapping) or {"structures", "parameters", "names"} - saved.keys():
            raise TypeError(f"like must be a table, or its `vocabularies`, not {saved!r:.80}")
        pairs = list(zip(saved["structures"], saved["parameters"], strict=True))
        widths = {tuple(names): int(count) + 1 for names, count in pairs}
        names = {name: id for id, name in enumerate(saved["names"], 1)}
        if len(widths) < len(pairs) or len(names) < len(saved["names"]):
            raise ValueError("like lists a structure or a name twice")
        return cls(widths, names).grown({})

    def as_dict(self) -> dict[str, list[Any]]:
        return {
            "structures": list(map(list, self.widths)),
            "parameters": [width - 1 for width in self.widths.values()],
            "names": list(self.names),
        }

    def grown(self, widths: Mapping[Structure, int]) -> "Numbering":
        """Add structures in their order, and their new names in sorted order."""
        widths = {**self.widths, **widths}
        new = sorted({name for names in widths for name in names} - self.names.keys())
        return Numbering(widths, {name: id for id, name in enumerate([*self.names, *new], 1)})


class Encoder:
    """Checks a candidate, which need not have been measured, and finds its structure's id."""

    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.most_params = max(numbering.widths.values(), default=1) - 1
        self._ids = {structure: id for id, structure in enumerate(numbering.widths)}

    def id_of(self, structure: Sequence[str], count: int) -> int:
        """`count` is the number of parameters. Any new structure gets the next free id."""
        known = type(structure) is tuple and structure in self._ids
        names = tuple(structure) if known else checked_structure(structure)
        if (id := self._ids.get(names)) is not None:
            wanted = self.numbering.widths[names] - 1
            if count != wanted:
                raise ValueError(f"the structure {names} takes {wanted} parameters, not {count}")
            return id
        if unknown := [name for name in names if name not in self.numbering.names]:
            raise ValueError(f"the table has no such trial: the name {unknown[0]!r} is new to it")
        if count > self.most_params:
            raise ValueError(
                f"the new structure {names} has {count} parameters, but the table's rows have "
                f"room for {self.most_params}"
            )
        return len(self._ids)


def rows_of(trials: Iterable[Any]) -> list[tuple[Structure, tuple[float, ...]]]:
    """Check triples of (structure, params, performance), and join the numbers of each."""
    rows = []
    for at, trial in enumerate(trials):
        try:
            names, params, performance = trial
            numbers = (*checked_numbers(params), *checked_numbers([performance]))
            rows.append((checked_structure(names), numbers))
        except (TypeError, ValueError) as error:
            raise type(error)(f"trial {at}: {error}") from None
    return rows
