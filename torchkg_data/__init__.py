"""PyTorch datasets with exact, fast negative sampling for knowledge-graph embeddings."""

from typing import TYPE_CHECKING, Any

from torchkg_data.compat.openke import TrainDataLoader, TrainDataSampler
from torchkg_data.errors import DataError
from torchkg_data.kg.batches import FlatBatch, GroupedBatch
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.sampling import CrossSamplingDataset, NormalSamplingDataset

if TYPE_CHECKING:
    from torchkg_data.lightning import KGDataModule as KGDataModule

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

# These import Lightning, so they come on first use, and `import *` leaves them out.
_DATAMODULES = ("KGDataModule",)

if not TYPE_CHECKING:  # A type checker would stop reporting misspelt names.

    def __getattr__(name: str) -> Any:
        if name not in _DATAMODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import torchkg_data.lightning

        return getattr(torchkg_data.lightning, name)
