"""Converts between `KnowledgeGraph` and PyTorch Geometric's `Data` and `HeteroData`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._runtime.arguments import flag
from torchkg_data._runtime.extras import require
from torchkg_data.errors import DataError
from torchkg_data.kg import label_columns
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.entity_types import EntityTypes, types_of
from torchkg_data.kg.facts import Extra, Facts, concatenated
from torchkg_data.kg.graph import KnowledgeGraph, data_of, graph_of
from torchkg_data.kg.ingest.repeats import are_new
from torchkg_data.kg.triples import HEAD, RELATION, SPLITS, TAIL
from torchkg_data.vocabulary import Vocabulary, from_buffers, from_list

__all__ = ["from_pyg", "to_pyg"]

_PREFIXES = {"train": "", "valid": "valid_", "test": "test_"}
_MASKS = {"train_mask": "train", "val_mask": "valid", "valid_mask": "valid", "test_mask": "test"}
_OF_EDGES = ("edge_index", "edge_type", "edge_time", "edge_row")
_OF_NODES = ("entity_id", "node_type", "num_nodes", "graph_labels")


@dataclass(frozen=True, repr=False)
class _Labels:
    """What tensors cannot hold. PyG carries such an object through its transforms as it is."""

    graph: GraphData  # This has no rows.
    of_edges: tuple[str, ...]  # These attributes are columns of the edges, and the next of nodes.
    of_nodes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<{len(self.graph.entities):,} entities, {len(self.graph.relations):,} relations>"


def to_pyg(kg: KnowledgeGraph, hetero: bool = False) -> Any:
    """Return a `Data`, or a `HeteroData` with a kind of node for each type.

    `edge_index`, `edge_type`, `edge_time` and the numeric extra columns are those of train, so no
    held-out edge passes messages. Those of the other splits begin with `valid_` and `test_`. A time
    is a position in `kg.times`. The nodes have `entity_id` and the numeric columns of the entities,
    and in a `Data` they have any `node_type`. `graph_labels` lets `from_pyg` restore the labels.

    Args:
        kg: The graph.
        hetero: Make a `HeteroData`, in which each type numbers its nodes from 0, in the order of
            their ids. An edge's `edge_row` is its row in its split. Without types, there is one
            kind of node, "entity".
    """
    pyg, data = require("torch_geometric.data", "pyg"), data_of(kg).checked()
    of_nodes, of_edges = _numeric(data.label_columns["entity"]), _numeric(data.extra["train"])
    of_splits = {prefix + name for prefix in _PREFIXES.values() for name in (*_OF_EDGES, *of_edges)}
    if taken := ({*of_nodes} & {*_OF_NODES, *of_splits}) | ({*of_edges} & {*_OF_EDGES, *_OF_NODES}):
        raise DataError(f"two attributes would have the name {min(taken)!r}. Rename that column")
    types = data.types or EntityTypes(from_list(["entity"]), np.zeros(kg.num_entities, np.int32))
    result = pyg.HeteroData() if flag("hetero", hetero) else pyg.Data()
    places = np.arange(kg.num_entities)
    for kind, name in enumerate(types.names if hetero else [None]):
        ids = np.flatnonzero(types.ids == kind) if hetero else np.arange(kg.num_entities)
        places[ids], store = np.arange(len(ids)), result[name] if hetero else result
        store.num_nodes, store.entity_id = len(ids), _tensor(ids)
        for column, values in of_nodes.items():
            store[column] = _tensor(values[ids])
    if data.types and not hetero:
        result.node_type = _tensor(types.ids.astype(np.int64))
    for split, prefix in _PREFIXES.items():
        facts = data.facts(split)
        columns = {name: _as_numbers(facts.extra[name], of_edges[name]) for name in of_edges}
        columns |= {} if facts.times is None else {"edge_time": facts.times}
        groups = _by_kind(data, types, facts) if hetero else [(None, np.arange(len(facts)))]
        for kind_of_edge, rows in groups if len(facts) else ():
            store, triples = result[kind_of_edge] if hetero else result, facts.triples[rows]
            own = {"edge_index": places[triples[:, ::2].T]}
            own |= {"edge_row": rows} if hetero else {"edge_type": triples[:, RELATION].astype(int)}
            for name, values in (own | {k: v[rows] for k, v in columns.items()}).items():
                store[prefix + name] = _tensor(values)
            if "edge_index" not in store:  # Only held-out edges have this kind.
                store.edge_index = torch.empty(2, 0, dtype=torch.int64)
    none = Facts(data.train[:0], None if data.times is None else np.empty(0, np.int64))
    bare = data.with_facts(dict.fromkeys(SPLITS, none), negatives={}, candidates={}, layout=None)
    rest = {k: v for k, v in data.label_columns["entity"].items() if k not in of_nodes}
    bare = bare.with_label_columns(data.label_columns | {"entity": rest})
    result.graph_labels = _Labels(bare, tuple(of_edges), tuple(of_nodes))
    return result


def _numeric(columns: Extra) -> dict[str, NDArray[Any]]:
    import pyarrow as pa

    def is_numeric(kind: Any) -> bool:
        kind = kind.value_type if pa.types.is_fixed_size_list(kind) else kind
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())

    return {name: _as_numbers(own) for name, own in columns.items() if is_numeric(own.type)}


def _as_numbers(values: Any, like: NDArray[Any] | None = None) -> NDArray[Any]:
    if like is not None and values.null_count == len(values):
        return np.full((len(values), *like.shape[1:]), np.nan)
    found = label_columns.as_numpy(values)
    return found.astype(float) if found.dtype == object else found


def _tensor(values: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(np.array(values, order="C"))


def _by_kind(data: GraphData, types: EntityTypes, facts: Facts) -> Iterator[tuple[Any, Any]]:
    data.require_distinct_labels()
    heads, relations, tails = facts.triples.T
    kinds = np.stack([types.ids[heads], relations, types.ids[tails]])
    order = np.lexsort(kinds)
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[:, order]).any(0)) + 1):
        names = (types.names, data.relations, types.names)
        yield tuple(map(Vocabulary.label, names, kinds[:, rows[0]].tolist())), rows


def from_pyg(data: Any) -> KnowledgeGraph:
    """Return the graph of a `Data` or a `HeteroData`. What `to_pyg` made gets its labels back.

    Tensors of the nodes become columns of the entities, and those of the edges extra columns.
    `edge_time` or `time` gives the times. Masks of the edges, such as `test_mask`, give the splits,
    and so do attributes such as `test_edge_index`. Repeated training edges are dropped.

    Args:
        data: The graph. In a `HeteroData` from elsewhere, a node's label is its type and its
            number, as in "user::7".
    """
    pyg = require("torch_geometric.data", "pyg")
    if not isinstance(data, (pyg.Data, pyg.HeteroData)):
        raise TypeError(f"expected a Data or a HeteroData, not {type(data).__name__}")
    hetero, known = isinstance(data, pyg.HeteroData), data.stores[0].get("graph_labels")
    nodes = dict(data.node_items()) if hetero else {None: data.stores[0]}
    edges = dict(data.edge_items()) if hetero else {(None, None, None): data.stores[0]}
    ids, graph = _entities(nodes, known)
    names = [*graph.relations] if known else []
    names += [name for _, name, _ in edges if hetero and name not in names]
    relations = {name: id for id, name in enumerate(dict.fromkeys(names))}
    parts = {split: list[Facts]() for split in SPLITS}
    for (source, name, target), store in edges.items():
        for split, facts in _facts_in(store, ids[source], ids[target], relations.get(name), known):
            parts[split].append(facts)
    if not any(map(len, parts["train"])):
        raise DataError("the data has no edges to train on")
    splits = _joined(parts)
    if not known or len(relations) > len(graph.relations):
        count = max(int(own.triples[:, RELATION].max(initial=0)) for own in splits.values()) + 1
        graph.relations = from_list([*relations]) if hetero else from_buffers(count, None)
    elif any(own.triples[:, RELATION].max(initial=0) >= len(names) for own in splits.values()):
        raise DataError(f"an edge_type is over the {len(names):,} relations of graph_labels")
    if splits["train"].times is not None and graph.times is None:
        values: dict[str, Any] = {split: own.times for split, own in splits.items()}
        graph.times = np.unique(np.concatenate([*values.values()]))
        splits = {
            split: Facts(own.triples, graph.times.searchsorted(values[split]), own.extra)
            for split, own in splits.items()
        }
    is_new, times = are_new(splits["train"]), None if splits["train"].times is None else graph.times
    splits["train"] = splits["train"].take(is_new)
    return graph_of(graph.with_facts(splits, times=times, duplicates=int((~is_new).sum())))


def _array(values: Any) -> NDArray[Any]:
    return np.array(
        (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    )


def _column(values: NDArray[Any]) -> Any:
    import pyarrow as pa

    if values.ndim == 1:
        return pa.array(values)
    return pa.FixedSizeListArray.from_arrays(values.ravel(), int(np.prod(values.shape[1:])))


def _entities(nodes: dict[Any, Any], known: _Labels | None) -> tuple[dict[Any, Any], GraphData]:
    """Return the id of each type's nodes, and a graph of those entities that has no rows."""
    sizes = [store.num_nodes or 0 for store in nodes.values()]
    total, one = sum(sizes), from_buffers(1, None)
    graph = GraphData({"train": np.empty((0, 3), np.int32)}, one, one)
    order, columns = np.arange(total), dict[str, Any]()
    if known and all("entity_id" in store for store in nodes.values()):
        old = np.concatenate([_array(store.entity_id) for store in nodes.values()])
        kept, order = np.unique(old, return_inverse=True)  # A subgraph has only some of them.
        graph = known.graph.with_facts({}, ids_checked=True)
        columns = {name: own.take(kept) for name, own in graph.label_columns["entity"].items()}
        if len(kept) < len(graph.entities):
            graph.entities = from_list(graph.entities.labels(kept).tolist())
            graph.types = graph.types and types_of(graph.entities)
    elif known:
        raise DataError("some nodes have no entity_id. To number them anew, delete graph_labels")
    elif None in nodes and "node_type" not in nodes[None]:
        graph.entities = from_buffers(max(total, 1), None)
    else:
        kinds = _array(nodes[None].node_type) if None in nodes else np.repeat([*nodes], sizes)
        numbers = np.concatenate([np.arange(size) for size in sizes])
        graph.entities = from_list([f"{k}::{n}" for k, n in zip(kinds, numbers, strict=True)])
        graph.types = types_of(graph.entities)
    ids = dict(zip(nodes, np.split(order, np.cumsum(sizes)), strict=False))
    found: dict[str, dict[Any, NDArray[Any]]] = {}
    for kind, store in nodes.items():
        for name in _attributes(store, known, of_edges=False):
            found.setdefault(name, {})[kind] = _array(store[name])
    for name, own in found.items():
        # The features of two types may differ in width, and are then two columns.
        are_alike = len({values.shape[1:] for values in own.values()}) == 1
        groups = {name: [*own]} if are_alike else {f"{k}.{name}": [k] for k in own}
        for column, group in groups.items():
            values, at = (np.concatenate([part[k] for k in group]) for part in (own, ids))
            columns |= label_columns.moved({column: _column(values)}, at, len(graph.entities))
    graph.label_columns = graph.label_columns | {"entity": columns}
    return ids, graph


def _attributes(store: Any, known: _Labels | None, *, of_edges: bool) -> list[str]:
    """Name the tensors that are columns of a store's nodes or edges."""

    def is_wanted(name: str) -> bool:
        if known and name in (*known.of_edges, *known.of_nodes):
            return name in (known.of_edges if of_edges else known.of_nodes)
        if not name.endswith("_mask") and name.startswith(("train_", "valid_", "test_")):
            return False
        return bool(store.is_edge_attr(name) if of_edges else store.is_node_attr(name))

    tensors = [name for name, value in store.items() if torch.is_tensor(value) and value.ndim]
    return [name for name in tensors if name not in (*_OF_EDGES, *_OF_NODES) and is_wanted(name)]


def _facts_in(
    store: Any, heads: Any, tails: Any, relation: int | None, known: _Labels | None
) -> Iterator[tuple[str, Facts]]:
    names = [
        *dict.fromkeys(
            [*_attributes(store, known, of_edges=True), *(known.of_edges if known else ())]
        )
    ]
    time = "time" if "time" in names and "edge_time" not in store and not known else "edge_time"
    for split, prefix in _PREFIXES.items():
        prefix = "train_" if split == "train" and "train_edge_index" in store else prefix
        if f"{prefix}edge_index" not in store or not store[f"{prefix}edge_index"].numel():
            continue
        own = {
            name: _array(store[prefix + name])
            for name in (*_OF_EDGES, *names)
            if prefix + name in store
        }
        index = own.pop("edge_index")
        if odd := [name for name, values in own.items() if len(values) != index.shape[1]]:
            raise DataError(f"{prefix}{odd[0]} does not have a value for each edge")
        kinds, times = own.pop("edge_type", relation or 0), own.pop(time, None)
        if index.min() < 0 or np.min(kinds) < 0 or (index.max(1) >= [len(heads), len(tails)]).any():
            raise DataError(
                f"{prefix}edge_index or {prefix}edge_type has an id that is out of range"
            )
        if times is not None and (times % 1).any():
            raise DataError(f"{prefix}{time} must hold whole numbers")
        triples = np.empty((index.shape[1], 3), np.int32)
        triples[:, HEAD], triples[:, TAIL] = heads[index[0]], tails[index[1]]
        triples[:, RELATION] = kinds if relation is None else relation
        masks = {_MASKS[name]: own.pop(name).astype(bool) for name in _MASKS if name in own}
        extra = {name: _column(values) for name, values in own.items()}
        facts = Facts(triples, None if times is None else times.astype(np.int64), extra)
        if masks:
            masks.setdefault("train", ~np.logical_or.reduce([*masks.values()]))
            if (counts := np.sum([*masks.values()], 0)).max() > 1 or not counts.min():
                raise DataError(f"edge {(counts != 1).argmax()} is not in just one of the masks")
        yield from (
            ((name, facts.take(mask)) for name, mask in masks.items())
            if masks
            else [(split, facts)]
        )


def _joined(parts: dict[str, list[Facts]]) -> dict[str, Facts]:
    """Give every split the same columns, and its rows the order that `edge_row` has."""
    every = [facts for own in parts.values() for facts in own]
    if len({facts.times is None for facts in every}) > 1:
        raise DataError("only some of the edges have a time")
    none, splits = concatenated([own.take(np.empty(0, np.int64)) for own in every]), {}
    for split, own in parts.items():
        facts = concatenated([none, *own])
        if "edge_row" in facts.extra:
            facts = facts.take(
                np.argsort(label_columns.as_numpy(facts.extra["edge_row"]), kind="stable")
            )
        extra = {name: values for name, values in facts.extra.items() if name != "edge_row"}
        splits[split] = Facts(facts.triples, facts.times, extra)
    return splits
