"""The datamodule for TFRecord files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from torchkg_data._runtime.arguments import integer
from torchkg_data.errors import Advice, DataError
from torchkg_data.lightning.base import CommonOptions, DataModule, Transforms
from torchkg_data.loading.mixing import leaves_of
from torchkg_data.tfrecord.config import as_schema
from torchkg_data.tfrecord.reading.dataset import RecordOptions, TFRecordDataset
from torchkg_data.tfrecord.reading.finding.listing import refuse_overlap
from torchkg_data.tfrecord.schema import Schema

_Paths = str | Path | list[str | Path]


class _Options(CommonOptions, RecordOptions):
    pass


class TFRecordDataModule(DataModule):
    """Reads TFRecord files with one schema for all splits. Training is shuffled by default.

    Args:
        train: The training files, in any form that `TFRecordDataset` takes. Any split may also be a
            dataset, such as a mixture, which keeps its own settings.
        schema: Features by name, a feature config or its path, or None to infer them from `train`.
        batch_size: The number of records in a batch, on each rank.
        valid: The validation files, or the share or number of the training records to hold out.
        split_by: The feature whose records stay together, as in `TFRecordDataset.split`.
        test: The test files.
        num_workers: The number of worker processes.
        transform: A function of (batch, rng) for the training batches, as in `BatchDataset.map`.
            To change other splits too, give a dict with the keys "train", "valid" or "test".
    """

    def __init__(
        self,
        train: _Paths,
        schema: str | Path | Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        *,
        valid: int | float | _Paths | None = None,
        split_by: str | None = None,
        test: _Paths | None = None,
        num_workers: int = 0,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        given = {"shuffle": True, **options}
        super().__init__(num_workers, transform, given, TFRecordDataset, "TFRecordDataModule")
        self._paths: dict[str, Any] = {
            split: list(paths) if isinstance(paths, Iterator) else paths
            for split, paths in self._not_ready(train=train, valid=valid, test=test).items()
        }
        is_needed = batch_size is not None or any(own is not None for own in self._paths.values())
        self.batch_size = integer("batch_size", batch_size, 1) if is_needed else None
        if "train" in self._ready and isinstance(valid, (int, float)):
            raise ValueError("train is a dataset already, so split its sources before you mix them")
        if "train" in self._ready and self._must_infer_from(schema):
            first: Any = leaves_of(self._ready["train"])[0]
            schema, self._options["sequence_schema"] = first.schema, first.sequence_schema
        self._schema = None if schema is None else as_schema(schema)
        self._split: dict[str, Any] = {}
        if isinstance(valid, (int, float)):
            self._paths["valid"], self._split = None, {"valid": valid, "by": split_by}
        elif split_by is not None:
            raise ValueError("split_by needs valid to be a share or a number of the records")

    @property
    def schema(self) -> Schema:
        """The features of every split. If they were not given, they are inferred from `train`."""
        if self._must_infer():
            self._whole("train", **self._options)
        return self._schema or Schema({})

    @property
    def sequence_schema(self) -> Schema:
        """The feature lists of every split, which are given or inferred with `schema`."""
        if self._must_infer():
            self._whole("train", **self._options)
        return as_schema(self._options.get("sequence_schema") or {})

    def _must_infer(self) -> bool:
        return self._must_infer_from(self._schema)

    def _must_infer_from(self, schema: Any) -> bool:
        others = (self._options.get(name) for name in ("raw", "sequence_schema", "example_schema"))
        return schema is None and not any(others)

    def _dataset(self, split: str, **options: Any) -> TFRecordDataset | None:
        if self._split and split in ("train", "valid"):
            parts = self._whole("train", **options).split(
                **self._split, seed=options.get("seed", 0)
            )
            return parts[split == "valid"]
        return None if self._paths[split] is None else self._whole(split, **options)

    def _whole(self, split: str, **options: Any) -> TFRecordDataset:
        if self._must_infer():
            train = self._read("train", options)
            self._schema, self._options["sequence_schema"] = train.schema, train.sequence_schema
            options["sequence_schema"] = train.sequence_schema
            if split == "train":
                return train
        return self._read(split, options)

    def _read(self, split: str, options: Mapping[str, Any]) -> TFRecordDataset:
        """Make the dataset. An error's advice about `paths` gets the name of the split."""
        for held_out in ("valid", "test") if split == "train" else ():
            if self._paths[held_out] is not None:
                refuse_overlap({name: self._paths[name] for name in (split, held_out)})
        try:
            return TFRecordDataset(self._paths[split], self._schema, self.batch_size, **options)
        except DataError as error:
            advice = (
                Advice(own.sentence, **{split: own.arguments["paths"]})
                if "paths" in own.arguments
                else own
                for own in error.advice
            )
            raise DataError(error.problem, *advice) from None
