"""Reads the option `filter_by`, which lists facts that are true although train may lack them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torchkg_data.errors import warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated, pair_ids
from torchkg_data.kg.graph.given import as_array, as_facts, digest_of, split_names
from torchkg_data.kg.index.answer_index import without_repeats
from torchkg_data.kg.index.answer_table import AnswerTable
from torchkg_data.kg.inverses import has_inverses, inverted
from torchkg_data.kg.triples import RELATION, as_triples, check_range


class FilterBy(NamedTuple):
    splits: list[str]
    facts: Facts | None = None
    timeless: Facts | None = None  # On a graph with times, these triples hold at every time.

    def digests(self) -> list[str]:
        found = [digest_of(self.facts)] if self.facts else []
        return [*found, f"{digest_of(self.timeless)} at any time"] if self.timeless else found


def read_filter_by(data: GraphData, given: Any) -> FilterBy:
    """Accept the names of splits, ids, or a list of both kinds."""
    is_mixed = isinstance(given, (list, tuple)) and any(isinstance(p, str) for p in given)
    splits, facts, timeless = list[str](), [], []
    for part in given if is_mixed else [given]:
        if (names := split_names("filter_by", part)) is not None:
            splits += names
        elif data.times is not None and as_array(part).shape[1:] == (3,):
            triples = as_triples("filter_by", part, "kg.encode turns labels into ids")
            check_range("filter_by", triples, *data.sizes)
            timeless.append(Facts(np.asarray(triples, np.int32)))
        else:
            facts.append(as_facts(data, "filter_by", part))
    if empty := [name for name in splits if not len(data.splits[name])]:
        warn(f"filter_by names the {empty[0]} split, which is empty")
    return FilterBy(splits, joined(facts), joined(timeless))


def facts_to_avoid(data: GraphData, given: Any) -> FilterBy:
    """Read `filter_by` for a sampler. The facts then include the splits, and any inverses."""
    splits, facts, timeless = read_filter_by(data, given)
    parts = [data.checked().facts(name).without_extra() for name in splits]
    facts = joined([*parts, facts])
    return FilterBy([], _with_inverses(data, facts), _with_inverses(data, timeless))


def at_times_of(positives: Facts, timeless: Facts, columns: tuple[int, ...]) -> Facts:
    """Date each triple with the times of the positives that differ from it in one of `columns`.

    A negative has its positive's time, so the triple cannot be drawn at any other time.
    """
    assert positives.times is not None
    triples, parts = without_repeats(timeless, progress=False).triples, []
    both = np.concatenate([positives.triples, triples])
    for column in columns:
        queries = pair_ids(*np.delete(both, column, 1).T)[0].astype(np.int64)
        asked, own = np.split(queries, [len(positives)])
        table = AnswerTable.of(asked, positives.times)
        met = np.flatnonzero(np.isin(own, table.keys))
        rows, times = table.lookup(np.searchsorted(table.keys, own[met]))
        parts.append(Facts(triples[met[rows]], times))
    return concatenated(parts)


def joined(parts: Sequence[Facts | None]) -> Facts | None:
    """Join the parts that have rows. Return None if there are none."""
    filled = [part for part in parts if part]
    return concatenated(filled) if filled else None


def _with_inverses(data: GraphData, facts: Facts | None) -> Facts | None:
    if not facts or not has_inverses(data):
        return facts
    count = len(data.relations) // 2
    return concatenated([facts, inverted(facts.take(facts.triples[:, RELATION] < count), count)])
