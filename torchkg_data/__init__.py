"""PyTorch datasets with exact, fast negative sampling for knowledge-graph embeddings."""

from torchkg_data.compat.openke import TrainDataLoader, TrainDataSampler
from torchkg_data.errors import DataError
from torchkg_data.kg.batches import FlatBatch, GroupedBatch
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.sampling import CrossSamplingDataset, NormalSamplingDataset

__version__ = "0.1.0"

__all__ = [
    "CrossSamplingDataset",
    "DataError",
    "FlatBatch",
    "GroupedBatch",
    "KnowledgeGraph",
    "NormalSamplingDataset",
    "TrainDataLoader",
    "TrainDataSampler",
]
