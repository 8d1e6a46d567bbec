"""Encodes blocks of labels in mapped files. The provisional ids follow the labels' sorted order."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.kg.entity_types import types_and_names
from torchkg_data.kg.ingest.table import Block
from torchkg_data.kg.ingest.workspace.base import LabelEncoder
from torchkg_data.kg.ingest.workspace.disk.labels import TYPE_END, LabelColumn
from torchkg_data.kg.ingest.workspace.disk.scratch import Scratch
from torchkg_data.kg.triples import ENTITIES, RELATION, Triples
from torchkg_data.vocabulary import Vocabulary, to_arrow


class SortingEncoder(LabelEncoder):
    """A typed entity's label has its type from the start, so that one sort numbers the pairs."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._is_typed, self._blocks = scratch, False, Counter[str]()
        self._entities = LabelColumn(scratch, "entities")
        self._relations = LabelColumn(scratch, "relations")

    def add(self, split: str, block: Block, types: Sequence[Any]) -> None:
        for end, column in enumerate(ENTITIES):
            self._entities.add(_with_types(types[end], block[column]) if types else block[column])
        self._relations.add(block[RELATION])
        self._blocks[split] += 1
        self._is_typed = bool(types)

    def finish(self) -> dict[str, Triples]:
        entities, ends = self._entities.finish(self._is_typed)
        relations, middles = self._relations.finish()
        self._vocabularies = entities, relations
        self.labels = [to_arrow(entities), to_arrow(relations)]
        return {
            split: self._scratch.join(
                np.stack([next(ends), next(middles), next(ends)], 1) for _ in range(blocks)
            )
            for split, blocks in self._blocks.items()
        }

    def sorted_labels(self, of_relations: bool) -> Vocabulary | None:
        return self._vocabularies[of_relations]

    def split_by_types(self, codes: NDArray[Any], names: Any, needed: bool) -> Any:
        if not needed:
            return None
        types, self.labels[0] = types_and_names(self._vocabularies[0])
        return types


def _with_types(types: Any, names: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    end = pa.scalar(TYPE_END, pa.large_string())
    return pc.binary_join_element_wise(types.dictionary_decode(), names, end)
