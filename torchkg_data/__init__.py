"""PyTorch datasets with exact, fast negative sampling for knowledge-graph embeddings."""

from typing import TYPE_CHECKING, Any

from torchkg_data.compat.openke import TrainDataLoader, TrainDataSampler
from torchkg_data.errors import DataError
from torchkg_data.kg.batches import (
    FlatBatch,
    GroupedBatch,
    LinkPredictionBatch,
    OneToManyBatch,
    SharedBatch,
)
from torchkg_data.kg.downloads import download
from torchkg_data.kg.evaluation import RankAccumulator, evaluate_link_prediction
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.one_to_many import OneToManyDataset
from torchkg_data.kg.queries import LinkPredictionDataset
from torchkg_data.kg.sampling import (
    CrossSamplingDataset,
    NormalSamplingDataset,
    SharedSamplingDataset,
)
from torchkg_data.measurements.collating import MeasurementBatch, MeasurementCollator
from torchkg_data.measurements.collector import MeasurementCollector
from torchkg_data.measurements.table import MeasurementTable, Trial, Trials
from torchkg_data.text.dataset import DependencyDataset
from torchkg_data.text.dependency import DependencyBatch, DependencyCollator
from torchkg_data.text.pairs import PairBatch, PairCollator
from torchkg_data.text.scores import AttachmentScores
from torchkg_data.text.sentence import Sentence
from torchkg_data.text.sequences import concat_sequences, truncate_seqs_equal
from torchkg_data.text.treebank import Treebank
from torchkg_data.tfrecord.config import get_feature_description
from torchkg_data.tfrecord.dataset import TFRecordDataset
from torchkg_data.tfrecord.ragged import FeatureList, Ragged
from torchkg_data.tfrecord.schema import FixedLenFeature, Schema, VarLenFeature
from torchkg_data.tfrecord.writer import TFRecordWriter

if TYPE_CHECKING:
    from torchkg_data.lightning import KGDataModule as KGDataModule
    from torchkg_data.lightning import TFRecordDataModule as TFRecordDataModule
    from torchkg_data.lightning import TreebankDataModule as TreebankDataModule

__version__ = "0.1.0"

__all__ = [
    "AttachmentScores",
    "CrossSamplingDataset",
    "DataError",
    "DependencyBatch",
    "DependencyCollator",
    "DependencyDataset",
    "FeatureList",
    "FixedLenFeature",
    "FlatBatch",
    "GroupedBatch",
    "KnowledgeGraph",
    "LinkPredictionBatch",
    "LinkPredictionDataset",
    "MeasurementBatch",
    "MeasurementCollator",
    "MeasurementCollector",
    "MeasurementTable",
    "NormalSamplingDataset",
    "OneToManyBatch",
    "OneToManyDataset",
    "PairBatch",
    "PairCollator",
    "Ragged",
    "RankAccumulator",
    "Schema",
    "Sentence",
    "SharedBatch",
    "SharedSamplingDataset",
    "TFRecordDataset",
    "TFRecordWriter",
    "TrainDataLoader",
    "TrainDataSampler",
    "Treebank",
    "Trial",
    "Trials",
    "VarLenFeature",
    "concat_sequences",
    "download",
    "evaluate_link_prediction",
    "get_feature_description",
    "truncate_seqs_equal",
]

# These import Lightning, so they come on first use, and `import *` leaves them out.
_DATAMODULES = ("KGDataModule", "TFRecordDataModule", "TreebankDataModule")

if not TYPE_CHECKING:  # A type checker would stop reporting misspelt names.

    def __getattr__(name: str) -> Any:
        if name not in _DATAMODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import torchkg_data.lightning

        return getattr(torchkg_data.lightning, name)
