"""Reads OGB's knowledge graphs, ogbl-biokg and ogbl-wikikg2, from a folder or from their dicts."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data._io.text import numbered_lines
from torchkg_data.errors import DataError
from torchkg_data.kg.entity_types import typed_vocabulary
from torchkg_data.kg.ingest.contents import Contents, IdMap
from torchkg_data.kg.ingest.options import LoadOptions
from torchkg_data.kg.ingest.readers.base import Format
from torchkg_data.kg.ingest.readers.id_maps import read_map
from torchkg_data.kg.ingest.readers.torch_pickles import read_torch_pickle
from torchkg_data.kg.ingest.roles import Roles
from torchkg_data.kg.ingest.source import Source
from torchkg_data.kg.ingest.table import IdTable
from torchkg_data.kg.triples import COLUMNS, MAX_IDS, SPLITS, in_parts, read_only
from torchkg_data.vocabulary import Vocabulary, from_buffers

_SIDES = ("head", "tail")
_UNTYPED = ""  # This is the one type of a graph that has none.
Ids = NDArray[np.integer[Any]]


class OGBFolder(Format):
    description = "OGB's folder of a link dataset"
    has_columns = is_streamed = False

    def recognises(self, source: Source) -> bool:
        return bool(_split_folders(source))

    def contents(self, source: Source) -> Contents:
        if len(found := _split_folders(source)) != 1:
            problem = "one folder in split/ that holds train.pt or split_dict.pt"
            raise DataError(f"{source.path} should have {problem}, but has {len(found)}")
        if whole := found[0].entry("split_dict.pt"):
            splits = read_torch_pickle(whole)
        else:
            splits = {s: read_torch_pickle(at) for s in SPLITS if (at := found[0].entry(f"{s}.pt"))}
        known = {kind: from_buffers(count, None) for kind, count in _counts(source).items()}
        relations = None
        for name, path in (_inner(source, "mapping").listing or {}).items():
            if re.match(r"rel\w*2rel\w*\.csv", name):
                relations = read_map(source.at(path))
            elif kind := re.match(r"(?:(.+)_entidx2name|nodeidx2entityid)\.csv", name):
                known[kind[1] or _UNTYPED] = read_map(source.at(path)).labels
        return contents_of(found[0].path, splits, source.options, known, relations)


def contents_of(
    name: str,
    splits: Any,
    options: LoadOptions,
    known: Mapping[str, Vocabulary] | None = None,
    relations: IdMap | None = None,
) -> Contents:
    """Read what `get_edge_split()` returns. `known` holds the entities of any of the types."""
    if not isinstance(splits, Mapping) or "train" not in splits:
        raise DataError(f"{name}: expected OGB's dict with the keys 'train', 'valid' and 'test'")
    edges = {s: _Edges(f"{name}, {s}", splits[s]) for s in SPLITS if s in splits}
    sizes: dict[str, int] = {}
    for kind, size in (pair for own in edges.values() for pair in own.sizes()):
        sizes[kind] = max(size, sizes.get(kind, 0))
    if _UNTYPED in sizes and len(sizes) > 1:
        raise DataError(f"{name}: only some of the triples have a head_type and a tail_type")
    parts = {kind: from_buffers(size, None) for kind, size in sizes.items()}
    parts |= {k: own for k, own in (known or {}).items() if (k == _UNTYPED) == (_UNTYPED in sizes)}
    count = max(int(own.ids["relation"].max(initial=0)) for own in edges.values()) + 1
    # An id counts within its type, so its range no longer shows once the types have their offsets.
    for kind, size in sizes.items():
        if size > len(parts[kind]):
            listed = f"{len(parts[kind]):,} {f'{kind} entities'.strip()}"
            raise DataError(f"{name}: the id {size - 1} is out of range: there are {listed}")
    kinds = sorted(parts)
    starts = np.cumsum([0, *(len(parts[kind]) for kind in kinds)])
    if max(starts[-1], count) > MAX_IDS:
        raise DataError(f"{name}: there can be at most {MAX_IDS:,} entities and relations")
    for own in edges.values():
        own.add_offsets(dict(zip(kinds, starts, strict=False)))
    entities = parts.get(_UNTYPED) or typed_vocabulary(kinds, [parts[kind] for kind in kinds])
    maps = IdMap(name, entities), relations or IdMap(name, from_buffers(count, None))
    candidates = {
        split: {side: read_only(own.ids[f"{side}_neg"]) for side in _SIDES}
        for split, own in edges.items()
        if split != "train" and {"head_neg", "tail_neg"} <= set(own.ids)
    }
    tables = {split: [own] for split, own in edges.items()}
    return Contents(tables, options, maps, has_types=_UNTYPED not in parts, candidates=candidates)


class _Edges(IdTable):
    """One split's checked ids, which restart for each type until they get their offsets."""

    def __init__(self, name: str, given: Any) -> None:
        super().__init__(name, Roles())
        if not isinstance(given, Mapping) or not set(COLUMNS) <= set(given):
            keys = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise DataError(f"{name}: expected the keys head, relation and tail, but found {keys}")
        keys = [key for key in (*COLUMNS, "head_neg", "tail_neg") if key in given]
        self.ids: dict[str, Ids] = {key: np.asarray(given[key]) for key in keys}
        rows = self.most_rows = self.ids["head"].size
        for key, ids in self.ids.items():
            if ids.dtype.kind not in "iu" or ids.ndim != 1 + ("neg" in key) or len(ids) != rows:
                problem = f"{key} should hold ids for {rows:,} rows"
                raise DataError(f"{name}: {problem}, but is {ids.dtype} {list(ids.shape)}")
            if ids.min(initial=0) < 0:
                raise DataError(f"{name}, row {np.argwhere(ids < 0)[0, 0]}: a {key} id is negative")
        self._types = {side: (np.zeros(rows, np.int8), [_UNTYPED]) for side in _SIDES}
        for side in (side for side in _SIDES if f"{side}_type" in given):
            encoded = any_as_text(given[f"{side}_type"]).dictionary_encode()
            if len(encoded) != rows:
                raise DataError(f"{name}: {side}_type has {len(encoded):,} rows, and not {rows:,}")
            self._types[side] = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def sizes(self) -> list[tuple[str, int]]:
        """Return types, each with a number of entities that it has at least."""
        found = []
        for key in self.ids.keys() - {"relation"}:
            (codes, kinds), ids = self._types[key[:4]], self.ids[key]
            largest = ids if ids.ndim == 1 else ids.max(1, initial=0)
            found += [(k, int(largest[codes == n].max(initial=0)) + 1) for n, k in enumerate(kinds)]
        return found

    def add_offsets(self, starts: Mapping[str, int]) -> None:
        self.ids = {key: own.astype(np.int32) for key, own in self.ids.items()}
        for key in self.ids.keys() - {"relation"}:
            codes, kinds = self._types[key[:4]]
            self.ids[key].T[:] += np.array([starts[kind] for kind in kinds], np.int32).take(codes)

    def id_blocks(self, progress: bool) -> Iterator[Ids]:
        parts = zip(*(in_parts(self.ids[column]) for column in COLUMNS), strict=True)
        return (np.stack(columns, 1) for columns in parts)


def _inner(folder: Source, name: str) -> Source:
    """Return a folder inside another. If it is absent, its listing is None."""
    inner = folder.at(folder.entry(f"{name}/") or "")
    if not inner.path:
        inner.listing = None
    return inner


def _split_folders(folder: Source) -> list[Source]:
    split = _inner(folder, "split")
    inside = (_inner(split, name[:-1]) for name in split.listing or () if name.endswith("/"))
    return [one for one in inside if one.entry("train.pt") or one.entry("split_dict.pt")]


def _counts(folder: Source) -> dict[str, int]:
    """Read the number of entities of each type, which counts those without a triple too."""
    raw = _inner(folder, "raw")
    if not (path := raw.entry("num-node-dict.csv") or raw.entry("num-node-list.csv")):
        return {}
    rows = [line.strip().split(",") for _, line in numbered_lines(path) if line.strip()]
    try:
        kinds, counts = rows if "dict" in path.rpartition("/")[2] else [[_UNTYPED], *rows]
        return dict(zip(kinds, map(int, counts), strict=True))
    except ValueError:
        raise DataError(f"{path}, line 1: expected the numbers of nodes of one graph") from None
