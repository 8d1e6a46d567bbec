"""`KnowledgeGraph`, and what it does with its triples: building, splitting, summaries and plots."""

from torchkg_data._migrations import moved_names
from torchkg_data.kg.graph.knowledge_graph import KnowledgeGraph, data_of, graph_of

__all__ = ["KnowledgeGraph", "data_of", "graph_of"]
__getattr__ = moved_names(__name__)
