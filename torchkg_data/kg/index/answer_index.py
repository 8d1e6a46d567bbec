"""Builds the sampler's index of true answers, whose layout answer_index.hpp describes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime import huge_pages
from torchkg_data._runtime.progress import progress_bar
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.index._grouping import (
    MAX_LINK,
    MAX_LINK_SHIFT,
    NO_COLUMN,
    Grouping,
    count_ids,
    drop_marked,
)
from torchkg_data.kg.triples import HEAD, RELATION, Triples, first_rows

LEAST_SHIFT = 0  # Tests raise this, so that small graphs get a wide index.
_PARTS = 4  # A Grouping has at most this many passes.


class AnswerIndex(NamedTuple):
    """Holds, for each training triple and each of `columns`, the ids that give a true triple."""

    columns: tuple[int, ...]
    words: NDArray[np.uint32]
    links: NDArray[np.uint32]  # [triples, columns]: where each triple's group starts in `words`
    queries: NDArray[np.uint32]  # [columns, relations]: the number of distinct queries
    largest_group: int
    shift: int = 0  # A link counts units of 2**shift words.

    def answer_counts(self, column: int) -> NDArray[np.uint32]:
        """Count the ids that are true in `column` for each triple, the triple's own id included."""
        links = self.links[:, self.columns.index(column)]
        return self.words[:: 1 << self.shift][
            np.minimum(links, (len(self.words) - 1) >> self.shift)
        ]


def shift_for(words: Sequence[int]) -> int:
    """Return the least shift with which links reach all groups, which take `words[shift]` words."""
    for shift in range(LEAST_SHIFT, MAX_LINK_SHIFT + 1):
        if header_words(shift) + words[shift] <= MAX_LINK << shift:
            return shift
    raise ValueError(
        f"the graph is too large: an index has at most {MAX_LINK << MAX_LINK_SHIFT:,} words"
    )


def header_words(shift: int) -> int:
    """All queries with one answer share the first group. It has a count of 1, and then zeros."""
    return -(-3 >> shift) << shift


def build_index(
    facts: Facts, columns: tuple[int, ...], entities: int, relations: int, *, progress: bool
) -> AnswerIndex:
    """Index facts, either for the head and tail columns or for the relation column.

    A fact's time is part of its queries. The sampler reaches a query's answers by the fact's row,
    so it filters at that time without knowing of times.
    """
    if facts.times is None:
        return _index_triples(facts.triples, columns, entities, relations, progress)
    if columns == (RELATION,):
        return _index_triples(facts.keyed(HEAD), columns, entities, relations, progress)
    keyed = facts.keyed()
    relation_of = np.zeros(keyed[:, RELATION].max() + 1, np.int64)
    relation_of[keyed[:, RELATION]] = facts.triples[:, RELATION]
    index = _index_triples(keyed, columns, entities, len(relation_of), progress)
    queries = [np.bincount(relation_of, counts, relations) for counts in index.queries]
    return index._replace(queries=np.array(queries, np.uint32))


def _index_triples(
    triples: Triples, columns: tuple[int, ...], entities: int, relations: int, progress: bool
) -> AnswerIndex:
    candidates = relations if columns == (RELATION,) else entities
    # By shift, a group takes at most this many words for each answer. Untouched pages are free.
    bounds = [each * len(triples) * len(columns) for each in (3, 3, 4, 4)]
    used, largest = header_words(shift := shift_for(bounds)), 1
    words = huge_pages.zeros((used + bounds[shift],), np.uint32)
    words[0] = 1
    links = huge_pages.zeros((len(triples), len(columns)), np.uint32)
    queries = np.zeros((len(columns), relations), np.uint32)
    with progress_bar("indexing", _PARTS * len(columns), show=progress, unit="part") as bar:
        for number, column in enumerate(columns):
            counts = None if column == RELATION else queries[number]
            if counts is not None:
                count_ids(triples, RELATION, counts, thread_count())
            grouping = Grouping(triples, column, thread_count(), counts)
            for _ in grouping:
                used, most = grouping.append_groups(
                    links[:, number], words, used, candidates, shift
                )
                largest = max(largest, most)
                bar.update(_PARTS // len(grouping))
            del grouping  # Its memory is freed before the next column's is taken.
    return AnswerIndex(columns, words[:used], links, queries, largest, shift)


def without_repeats(facts: Facts, *, progress: bool) -> Facts:
    """Return the first copy of each fact, in order. Triples that are writeable are overwritten."""
    triples = facts.triples
    if triples.dtype != np.int32:
        return facts.take(np.sort(np.unique(triples, axis=0, return_index=True)[1]))
    if not (repeated := mark_repeats(facts, progress=progress)).any():
        return facts
    if facts.times is not None or facts.extra or not triples.flags.writeable:
        return facts.take(repeated == 0)
    return Facts(first_rows(triples, drop_marked(triples, repeated)))


def distinct_facts(parts: list[Facts]) -> Facts:
    """Join some facts, and keep the first copy of each."""
    facts = concatenated(parts)
    return without_repeats(facts, progress=False) if facts else facts


def mark_repeats(facts: Facts, *, progress: bool) -> NDArray[np.uint8]:
    """Return 1 for each fact that an earlier row has too, and 0 for the others."""
    triples = facts.keyed()
    repeated = huge_pages.zeros((len(triples),), np.uint8)
    with progress_bar("finding repeats", _PARTS, show=progress, unit="part") as bar:
        grouping = Grouping(triples, NO_COLUMN, thread_count())
        for _ in grouping:
            grouping.mark_repeats(repeated)
            bar.update(_PARTS // len(grouping))
    return repeated


def id_counts(triples: Triples, columns: tuple[int, ...], ids: int) -> NDArray[np.int64]:
    """Count how often each of `ids` ids is in `columns`."""
    counts = np.zeros(ids, np.int64)
    triples = np.ascontiguousarray(triples, np.int32)
    for column in columns if len(triples) else ():
        count_ids(triples, column, own := np.zeros(ids, np.uint32), thread_count())
        counts += own
    return counts
