"""Writes the saved graph, which `kg/store` lays out."""

from torchkg_data.kg.data import GraphData
from torchkg_data.kg.ingest.workspace.memory import MemoryWorkspace
from torchkg_data.kg.store import graph_file


def write(data: GraphData, path: str, progress: bool) -> None:
    graph_file.save(data, path, progress, MemoryWorkspace(progress).join)
