"""Builds the sampler's index from the adjacency lists, in mapped files."""

import itertools

import numpy as np

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.index.adjacency import Adjacency
from torchkg_data.kg.index.answer_index import AnswerIndex, header_words, shift_for
from torchkg_data.kg.ingest.workspace.disk._passes import measure_groups, write_groups
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch
from torchkg_data.kg.ingest.workspace.disk.sorting import sorted_rows
from torchkg_data.kg.triples import COLUMNS, ENTITIES, TAIL


def entity_index(scratch: Scratch, data: GraphData) -> AnswerIndex:
    """The groups lie in another order than those of `build_index`, which changes no batch."""
    sides = [data.adjacencies["train", TAIL - column] for column in ENTITIES]
    queries = np.zeros((len(sides), len(data.relations)), np.uint32)
    measured = [
        [measure_groups(lists, *span, own) for span in _spans(scratch, lists)]
        for lists, own in zip(sides, queries, strict=True)
    ]
    sizes, _, largest = zip(*itertools.chain(*measured), strict=True)
    by_shift = list(map(sum, zip(*sizes, strict=True)))
    used = header_words(shift := shift_for(by_shift))
    words = scratch.zeros((used + by_shift[shift],), np.uint32)
    words[0], links = 1, scratch.zeros((len(data.train), len(sides)), np.uint32)
    for side, lists in enumerate(sides):
        if not (count := sum(grouped for _, grouped, _ in measured[side])):
            continue
        pairs, filled = scratch.zeros((count,), np.uint64), 0
        for span in _spans(scratch, lists):
            used, filled = write_groups(lists, *span, shift, words, used, pairs, filled)
        # Sorted by row, the links are written in order, and not at random all over a large file.
        parts = ([pairs[part]] for part in scratch.parts(count))
        stage = f"indexing {COLUMNS[ENTITIES[side]]}s"
        for [own] in sorted_rows(scratch, stage, parts, count):
            halves = own.to_numpy().view(np.uint32)
            links[halves[1::2], side] = halves[::2]
    return AnswerIndex(ENTITIES, words, links, queries, max(largest), shift)


def _spans(scratch: Scratch, lists: Adjacency) -> list[tuple[int, int]]:
    """Cut the entities into spans with about equal numbers of edges."""
    starts = np.arange(0, len(lists.edges), scratch.budget.part_rows, dtype=np.uint32)
    return list(
        itertools.pairwise([*lists.offsets.searchsorted(starts).tolist(), len(lists.offsets) - 1])
    )
