"""Gives labels their final ids: in sorted order, from a vocabulary, or as the files number them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.text import excerpt
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.entity_types import UNKNOWN, typed_labels, typed_vocabulary
from torchkg_data.kg.ingest.contents import GROW, IdMap
from torchkg_data.kg.triples import MAX_IDS
from torchkg_data.vocabulary import (
    Vocabulary,
    find_all,
    from_arrow,
    from_buffers,
    to_arrow,
    to_buffers,
)

Ids = NDArray[np.int64]
# This returns the place of the first marked label, that label's position, and advice about it.
Locate = Callable[[NDArray[np.bool_]], tuple[str, int, list[Advice]]]


@dataclass
class Numbering:
    """Numbers the distinct `labels` of the entities or of the relations, an Arrow array.

    Each method returns the id of each of those labels, and the vocabulary of the graph.
    """

    kind: str  # This is "entity" or "relation".
    labels: Any
    locate: Locate
    kept: IdMap | None = None  # The graph must have the ids of this vocabulary.
    map: IdMap | None = None  # This lies beside the files.
    grow: bool = False
    types: Any = None  # The type of each label, as an Arrow array.
    on_unknown: Advice = GROW

    def __post_init__(self) -> None:
        self.map = self.map and _spelt_like(self.map, self.labels)
        if self.map and self.kept and to_buffers(self.kept.labels):
            self.map = _spelt_like(self.map, to_arrow(self.kept.labels))
        if self.kept:
            self.kept = _spelt_like(
                self.kept, to_arrow(self.map.labels) if self.map else self.labels
            )
        if self.map and self.kept and self.map.labels == self.kept.labels:
            self.map = None

    def evidence_of_ids(self) -> int:
        """Return how many more of the labels fit as ids than as labels."""
        numbers, source = numbers_of(self.labels), self.map or self.kept
        if source is None or to_buffers(source.labels) is None:
            return 1 if source else int(np.sign(np.sign(numbers + 1).mean() - 0.5)) or 1
        if numbers.max() < 0:
            return -len(numbers)
        as_labels = max(
            np.count_nonzero(find_all(source.labels, own) >= 0) for own in self._spellings()
        )
        return int(np.count_nonzero((numbers >= 0) & (numbers < len(source.labels))) - as_labels)

    def as_ids(self) -> tuple[Ids, Vocabulary]:
        """Take the labels for the files' own ids."""
        numbers, source = numbers_of(self.labels), self.map or self.kept
        if (unfit := (numbers < 0) | (numbers >= MAX_IDS)).any():
            place, at, advice = self.locate(unfit)
            problem = f"expected the {self.kind}'s id, but found {excerpt(self.labels[at].as_py())}"
            limit = f". Ids run to {MAX_IDS - 1}" * bool(numbers[at] >= 0)
            raise DataError(f"{place}: {problem}{limit}", *advice)
        can_grow = source is None or (self.grow and to_buffers(source.labels) is None)
        if source and not can_grow and numbers.max() >= len(source.labels):
            return numbers, source.labels  # `finish` refuses the ids that are out of range.
        if self.map and self.kept:
            self.labels = to_arrow(self.map.labels).take(numbers)
            return self.as_labels()
        if source is None and self.types is not None and len(np.unique(numbers)) < len(numbers):
            return with_offsets(numbers, self.types)
        if source is None or can_grow:
            size = max(int(numbers.max()) + 1, len(source.labels) if source else 0)
            source = IdMap("the ids", from_buffers(size, None))
        return numbers, self._with_types(numbers, source)

    def as_labels(self) -> tuple[Ids, Vocabulary]:
        import pyarrow as pa

        source, spellings = self.kept or self.map, self._spellings()
        if source is None:
            return self._in_sorted_order(np.arange(len(self.labels)), spellings[0], 0)
        found = [find_all(source.labels, own) for own in spellings]
        # A vocabulary from a typed graph has the types in its labels. Another one lacks them.
        best = int(np.argmax([np.count_nonzero(ids != -1) for ids in found]))
        ids, labels, vocabulary = found[best], spellings[best], source.labels
        if (ids < -1).any():
            place, at, _ = self.locate(ids < -1)
            raise DataError(f"{place}: {source.name} gives {labels[at].as_py()!r} several ids")
        if (ids < 0).any() and not self.grow:
            place, at, advice = self.locate(ids < 0)
            count = np.count_nonzero(ids < 0)
            problem = f"the {self.kind} {labels[at].as_py()!r} is not in {source.name}"
            problem += f" ({count:,} {'labels are' if count > 1 else 'label is'} unknown)"
            raise DataError(f"{place}: {problem}", *advice, self.on_unknown)
        if best:
            vocabulary = self._with_types(ids, source)
        if len(new := np.flatnonzero(ids < 0)):
            ids[new], added = self._in_sorted_order(new, spellings[0], len(vocabulary))
            vocabulary = from_arrow(pa.concat_arrays([to_arrow(vocabulary), to_arrow(added)]))
        return ids, vocabulary

    def _spellings(self) -> list[Any]:
        """Return the labels as the graph spells them, and then without any types."""
        if self.types is None:
            return [self.labels]
        return [typed_labels(self.types, self.labels), self.labels]

    def _in_sorted_order(self, chosen: Ids, spelt: Any, first: int) -> tuple[Ids, Vocabulary]:
        """Number some of the labels from `first` on, so that the order of rows does not matter."""
        import pyarrow.compute as pc

        own = self.labels if len(chosen) == len(spelt) else self.labels.take(chosen)
        order = pc.sort_indices(own).to_numpy()
        if self.types is not None:
            order = order[pc.sort_indices(self.types.take(chosen[order])).to_numpy()]
        ids = np.empty(len(order), np.int64)
        ids[order] = np.arange(first, first + len(order))
        return ids, from_arrow(spelt.take(chosen[order]))

    def _with_types(self, ids: Ids, source: IdMap) -> Vocabulary:
        """Join the types of the rows to a vocabulary's labels, unless it has them already."""
        import pyarrow as pa

        if self.types is None:
            return source.labels
        names, listed = to_arrow(source.labels), np.flatnonzero(ids >= 0)
        owners = np.full(len(names), len(ids))
        owners[ids[listed]] = listed
        if (twice := (ids >= 0) & (owners[ids] != np.arange(len(ids)))).any():
            place, at, _ = self.locate(twice)
            types = " and ".join(repr(self.types[n].as_py()) for n in (at, owners[ids[at]]))
            problem = f"{self.labels[at].as_py()!r} has the types {types}, but one id in"
            raise DataError(f"{place}: {problem} {source.name}")
        types = pa.concat_arrays([self.types, pa.array([UNKNOWN], self.types.type)]).take(owners)
        return from_arrow(typed_labels(types, names))


def numbers_of(labels: Any) -> Ids:
    """Return the number that each label spells, or -1."""
    import pyarrow as pa
    import pyarrow.compute as pc

    plain = pc.match_substring_regex(labels, "^(0|[1-9][0-9]{0,17})$")
    return np.asarray(pc.if_else(plain, labels, "-1").cast(pa.int64()))


def _spelt_like(own: IdMap, labels: Any) -> IdMap:
    """Drop the quotes around a file's labels, if more of `labels` are then among them."""
    import pyarrow.compute as pc

    if own.source is None or not pc.starts_with(listed := to_arrow(own.labels), '"').true_count:
        return own
    inner = pc.replace_substring(pc.utf8_slice_codeunits(listed, 1, -1), '""', '"')
    is_quoted = pc.match_substring_regex(listed, '^"([^"]|"")+"$')
    forms = own, own._replace(labels=from_arrow(pc.if_else(is_quoted, inner, listed)))
    return max(forms, key=lambda form: np.count_nonzero(find_all(form.labels, labels) != -1))


def with_offsets(numbers: Ids, types: Any) -> tuple[Ids, Vocabulary]:
    """Number ids that restart for each type, with the types in sorted order, as OGB does."""
    import pyarrow.compute as pc

    names = pc.unique(types).sort()
    codes = pc.index_in(types, names).to_numpy()
    sizes = np.zeros(len(names), np.int64)
    np.maximum.at(sizes, codes, numbers + 1)
    if sizes.sum() > MAX_IDS:
        raise DataError(
            f"the ids of the types add up to {sizes.sum():,}, which is over {MAX_IDS:,}"
        )
    parts = [from_buffers(size, None) for size in sizes.tolist()]
    return (np.cumsum(sizes) - sizes)[codes] + numbers, typed_vocabulary(names.to_pylist(), parts)
