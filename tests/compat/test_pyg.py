"""Graphs go to PyG and back with their ids, types, times and numbers."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, HeteroData

import torchkg_data as tkd
from torchkg_data.compat.pyg import from_pyg, to_pyg

SPLITS = ("train", "valid", "test")


def typed_graph():
    rows = [
        (f"n{n % 7}", f"r{n % 3}", f"n{n % 5}", f"2020-01-{1 + n // 3:02}", "ab"[n % 2], "b", n / 2)
        for n in range(40)
    ]
    kg = tkd.KnowledgeGraph.from_labelled(rows, time=3, types=(4, 5), extra=[6])
    kg = kg.extend([("new", "r0", "n1", "2020-01-14", "a", "b", 9.0)]).split(by="time")
    labels = list(kg.entities)
    columns = {"x": np.arange(2.0 * len(labels)).reshape(-1, 2), "name": labels}
    return kg.with_entity_columns({"id": labels, **columns})


@pytest.mark.parametrize("hetero", [False, True])
def test_a_graph_comes_back_whole(hetero):
    kg = typed_graph()
    data = to_pyg(kg, hetero)
    assert data.validate()
    back = from_pyg(data.clone())
    assert data.num_edges == len(kg.train)
    assert (back.entities, back.relations, back.types) == (kg.entities, kg.relations, kg.types)
    assert all(back.to_arrow(split) == kg.to_arrow(split) for split in SPLITS)
    assert all((back.entity_column(n) == kg.entity_column(n)).all() for n in ("x", "name"))


def test_each_type_numbers_its_own_nodes_although_its_ids_have_gaps():
    kg = typed_graph()
    data, found = to_pyg(kg, hetero=True), set()
    assert data["a"].entity_id.diff().max() > 1
    for (source, relation, target), store in data.edge_items():
        heads, tails = (
            data[k].x[own, 0] // 2
            for k, own in zip((source, target), store.edge_index, strict=True)
        )
        kinds = [kg.relations.id(relation)] * len(heads)
        found |= set(zip(heads.tolist(), kinds, tails.tolist(), strict=True))
    assert found == set(map(tuple, kg.train.tolist()))


def test_a_subgraph_keeps_its_labels():
    kg = tkd.KnowledgeGraph.from_labelled([("a", "r", "b"), ("b", "r", "c"), ("c", "s", "d")])
    part = from_pyg(to_pyg(kg).subgraph(torch.tensor([3, 2])))
    assert part.to_pandas().values.tolist() == [["c", "s", "d"]]


def test_pygs_own_masks_times_and_features_are_read():
    edges = torch.tensor([[0, 1, 2, 0], [1, 2, 0, 1]])
    test = torch.tensor([False, False, True, False])
    data = Data(torch.eye(3), edges, time=torch.tensor([10, 30, 40, 10]), test_mask=test)
    kg = from_pyg(data)
    assert (kg.train.tolist(), kg.test.tolist()) == ([[0, 0, 1], [1, 0, 2]], [[2, 0, 0]])
    assert (kg.times.tolist(), kg.num_duplicates) == ([10, 30, 40], 1)
    assert (kg.entity_column("x") == np.eye(3)).all()

    data = HeteroData(user={"x": torch.ones(2, 3)}, film={"x": torch.ones(3, 1)})
    data["user", "rates", "film"].update(
        {"edge_index": edges[:, :2], "stars": torch.tensor([4, 5])}
    )
    kg = from_pyg(data)
    assert kg.entities.labels(kg.train[:, 2]).tolist() == ["film::1", "film::2"]
    assert (kg.column("stars").tolist(), kg.entity_column("film.x").shape) == ([4, 5], (5, 1))
    data["user", "rates", "film"].edge_index = edges[:, 1:3]
    with pytest.raises(tkd.DataError, match="out of range"):
        from_pyg(data)
