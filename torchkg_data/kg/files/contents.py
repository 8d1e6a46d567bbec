"""Which arrays and facts of a graph are saved, and the checks that they fit each other."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchkg_data._arguments import flag, integer
from torchkg_data.kg.files import stored
from torchkg_data.kg.files.parts import Parts
from torchkg_data.kg.index import AnswerIndex
from torchkg_data.kg.labels import Labels
from torchkg_data.kg.triples import ENTITIES, MAX_IDS, RELATION, SPLITS

_INDEXES = {"entity_index": ENTITIES, "relation_index": (RELATION,)}


class Contents(NamedTuple):
    parts: Parts
    indexes: dict[tuple[int, ...], AnswerIndex]
    digests: dict[str, str]
    duplicates: int
    has_inverses: bool


def save(path: str, contents: Contents, progress: bool) -> None:
    arrays: dict[str, NDArray[Any]] = dict(contents.parts.splits)
    facts: dict[str, Any] = {key: getattr(contents, key) for key in Contents._fields[2:]}
    for kind in ("entities", "relations"):
        labels = getattr(contents.parts, kind)
        facts[kind] = len(labels)
        if labels._arrays is not None:
            offsets, text = labels._arrays
            arrays[f"{kind}.offsets"] = offsets - offsets[0]
            arrays[f"{kind}.text"] = text[offsets[0] : offsets[-1]]
    for name, columns in _INDEXES.items():
        if index := contents.indexes.get(columns):
            facts[f"{name}.largest_group"] = index.largest_group
            arrays |= {
                f"{name}.{key}": getattr(index, key) for key in ("words", "links", "queries")
            }
    stored.write(path, facts, arrays, progress)


def load(path: str, *, verify: bool, progress: bool) -> tuple[Contents, str]:
    """The contents, which are mapped and not read, and the file's fingerprint."""
    facts, arrays, fingerprint = stored.read(path, verify=verify, progress=progress)

    def array(name: str, dtype: Any, *shape: int | None) -> NDArray[Any]:
        found = arrays[name]
        sizes = zip(shape, found.shape, strict=True)
        if found.dtype != dtype or any(want not in (None, size) for want, size in sizes):
            raise ValueError(f"{name} is {found.dtype} {list(found.shape)}")
        return found

    def labels(kind: str) -> Labels:
        count = integer(kind, facts[kind], 1, MAX_IDS)
        if f"{kind}.text" not in arrays:
            return Labels(count)
        text = array(f"{kind}.text", np.uint8, None)
        return Labels(count, array(f"{kind}.offsets", np.int64, count + 1), text)

    try:
        splits = {split: array(split, np.int32, None, 3) for split in SPLITS}
        parts = Parts(splits, labels("entities"), labels("relations"))
        rows = integer("the number of triples", len(splits["train"]), 1, 2**32 - 1)
        indexes: dict[tuple[int, ...], AnswerIndex] = {}
        for name, columns in _INDEXES.items():
            if f"{name}.words" in arrays:
                words = array(f"{name}.words", np.uint32, None)
                integer("the size of an index", len(words), 3, 2**32 - 1)
                indexes[columns] = AnswerIndex(
                    columns,
                    words,
                    array(f"{name}.links", np.uint32, rows, len(columns)),
                    array(f"{name}.queries", np.uint32, len(columns), len(parts.relations)),
                    integer("largest_group", facts[f"{name}.largest_group"]),
                )
        digests = {split: str(facts["digests"][split]) for split in SPLITS}
        duplicates = integer("duplicates", facts["duplicates"], 0, 2**63)
        has_inverses = flag("has_inverses", facts["has_inverses"])
    except (ValueError, TypeError, KeyError) as error:
        raise stored.damaged(path, f"its header does not describe a graph ({error})") from None
    return Contents(parts, indexes, digests, duplicates, has_inverses), fingerprint
