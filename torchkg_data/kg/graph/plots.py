"""Plots the degrees and the relations of a graph with matplotlib."""

from typing import Any

import numpy as np

from torchkg_data._runtime.extras import require
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.graph.summary import degrees
from torchkg_data.kg.triples import RELATION


def _axes(given: Any) -> Any:
    return given or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def plot_degrees(data: GraphData, given: Any) -> Any:
    axes, degree = _axes(given), degrees(data)[1]
    axes.loglog(*np.unique(degree, return_counts=True), ".")
    axes.set(xlabel="degree in train", ylabel="entities")
    return axes


def plot_relations(data: GraphData, given: Any, most: int) -> Any:
    axes, (ids, uses) = _axes(given), np.unique(data.train[:, RELATION], return_counts=True)
    shown = np.argsort(-uses, kind="stable")[:most][::-1]
    ids, uses = ids[shown], uses[shown]
    labels = [
        text if len(text) <= 40 else "..." + text[-37:] for text in data.relations.labels(ids)
    ]
    axes.barh(range(len(ids)), uses)
    axes.set_yticks(range(len(ids)), labels, parse_math=False)
    axes.set(xlabel="training triples")
    return axes
