"""PyTorch datasets with exact, fast negative sampling for knowledge-graph embeddings."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchkg_data.compat.openke import TrainDataLoader as TrainDataLoader
    from torchkg_data.compat.openke import TrainDataSampler as TrainDataSampler
    from torchkg_data.errors import DataError as DataError
    from torchkg_data.kg.batches import FlatBatch as FlatBatch
    from torchkg_data.kg.batches import GroupedBatch as GroupedBatch
    from torchkg_data.kg.batches import LinkPredictionBatch as LinkPredictionBatch
    from torchkg_data.kg.batches import OneToManyBatch as OneToManyBatch
    from torchkg_data.kg.batches import SharedBatch as SharedBatch
    from torchkg_data.kg.downloads import download as download
    from torchkg_data.kg.evaluation import RankAccumulator as RankAccumulator
    from torchkg_data.kg.evaluation import evaluate_link_prediction as evaluate_link_prediction
    from torchkg_data.kg.graph import KnowledgeGraph as KnowledgeGraph
    from torchkg_data.kg.one_to_many import OneToManyDataset as OneToManyDataset
    from torchkg_data.kg.queries import LinkPredictionDataset as LinkPredictionDataset
    from torchkg_data.kg.sampling import CrossSamplingDataset as CrossSamplingDataset
    from torchkg_data.kg.sampling import NormalSamplingDataset as NormalSamplingDataset
    from torchkg_data.kg.sampling import SharedSamplingDataset as SharedSamplingDataset
    from torchkg_data.lightning import KGDataModule as KGDataModule
    from torchkg_data.lightning import TFRecordDataModule as TFRecordDataModule
    from torchkg_data.lightning import TreebankDataModule as TreebankDataModule
    from torchkg_data.measurements.collating import MeasurementBatch as MeasurementBatch
    from torchkg_data.measurements.collating import MeasurementCollator as MeasurementCollator
    from torchkg_data.measurements.collector import MeasurementCollector as MeasurementCollector
    from torchkg_data.measurements.table import MeasurementTable as MeasurementTable
    from torchkg_data.measurements.table import Trial as Trial
    from torchkg_data.measurements.table import Trials as Trials
    from torchkg_data.text.dataset import DependencyDataset as DependencyDataset
    from torchkg_data.text.dependency import DependencyBatch as DependencyBatch
    from torchkg_data.text.dependency import DependencyCollator as DependencyCollator
    from torchkg_data.text.pairs import PairBatch as PairBatch
    from torchkg_data.text.pairs import PairCollator as PairCollator
    from torchkg_data.text.scores import AttachmentScores as AttachmentScores
    from torchkg_data.text.sentence import Sentence as Sentence
    from torchkg_data.text.sequences import concat_sequences as concat_sequences
    from torchkg_data.text.sequences import truncate_seqs_equal as truncate_seqs_equal
    from torchkg_data.text.treebank import Treebank as Treebank
    from torchkg_data.tfrecord.config import get_feature_description as get_feature_description
    from torchkg_data.tfrecord.dataset import TFRecordDataset as TFRecordDataset
    from torchkg_data.tfrecord.ragged import FeatureList as FeatureList
    from torchkg_data.tfrecord.ragged import Ragged as Ragged
    from torchkg_data.tfrecord.schema import FixedLenFeature as FixedLenFeature
    from torchkg_data.tfrecord.schema import Schema as Schema
    from torchkg_data.tfrecord.schema import VarLenFeature as VarLenFeature
    from torchkg_data.tfrecord.writer import TFRecordWriter as TFRecordWriter

__version__ = "0.1.0"

# A name's module is imported on first use, so that a program loads only the parts that it needs.
_NAMES = {
    "compat.openke": ["TrainDataLoader", "TrainDataSampler"],
    "errors": ["DataError"],
    "kg.batches": [
        "FlatBatch",
        "GroupedBatch",
        "LinkPredictionBatch",
        "OneToManyBatch",
        "SharedBatch",
    ],
    "kg.downloads": ["download"],
    "kg.evaluation": ["RankAccumulator", "evaluate_link_prediction"],
    "kg.graph": ["KnowledgeGraph"],
    "kg.one_to_many": ["OneToManyDataset"],
    "kg.queries": ["LinkPredictionDataset"],
    "kg.sampling": ["CrossSamplingDataset", "NormalSamplingDataset", "SharedSamplingDataset"],
    "lightning": ["KGDataModule", "TFRecordDataModule", "TreebankDataModule"],
    "measurements.collating": ["MeasurementBatch", "MeasurementCollator"],
    "measurements.collector": ["MeasurementCollector"],
    "measurements.table": ["MeasurementTable", "Trial", "Trials"],
    "text.dataset": ["DependencyDataset"],
    "text.dependency": ["DependencyBatch", "DependencyCollator"],
    "text.pairs": ["PairBatch", "PairCollator"],
    "text.scores": ["AttachmentScores"],
    "text.sentence": ["Sentence"],
    "text.sequences": ["concat_sequences", "truncate_seqs_equal"],
    "text.treebank": ["Treebank"],
    "tfrecord.config": ["get_feature_description"],
    "tfrecord.dataset": ["TFRecordDataset"],
    "tfrecord.ragged": ["FeatureList", "Ragged"],
    "tfrecord.schema": ["FixedLenFeature", "Schema", "VarLenFeature"],
    "tfrecord.writer": ["TFRecordWriter"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # A type checker would stop reporting misspelt names.
    # `import *` leaves out those that need Lightning.
    __all__ = sorted(_HOMES.keys() - _NAMES["lightning"])

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
