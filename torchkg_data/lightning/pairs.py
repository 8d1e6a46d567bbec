"""The datamodule for pairs of texts."""

import copy
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import torch
from typing_extensions import Unpack

from torchkg_data._io.tables import is_path
from torchkg_data._runtime.options import options_of
from torchkg_data.errors import Advice, DataError
from torchkg_data.lightning.base import CommonOptions, Transforms
from torchkg_data.lightning.text import TextDataModule, restored_ids, sorted_ids
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.options import BatchOptions
from torchkg_data.text.label_ids import as_dict
from torchkg_data.text.pairs.classes import FoundLabels, found_labels
from torchkg_data.text.pairs.collator import PairCollator
from torchkg_data.text.pairs.dataset import PairDataset
from torchkg_data.text.pairs.encoding import PairEncoder
from torchkg_data.text.pairs.files import PairFile, PairFileOptions
from torchkg_data.text.pairs.items import as_mapping
from torchkg_data.text.pairs.spec import LABEL_KEYS, PairOptions
from torchkg_data.text.pairs.tables import chunks_of
from torchkg_data.vocabulary import DictVocabulary


class _CollatorOptions(PairOptions, total=False):
    """The options of the collator.

    Attributes:
        max_length: The most tokens in a row, as in `PairCollator`.
    """

    max_length: int | None


class _Options(CommonOptions, _CollatorOptions, PairFileOptions, total=False):
    """The options of the datamodule.

    Attributes:
        bucket: Put rows of similar length in the same batch, as in `PairDataset`.
    """

    bucket: bool


class PairDataModule(TextDataModule):
    """Gives the batches of a `PairDataset` for each split.

    Args:
        train: The rows to train on, in any form that `PairDataset` takes, the path of a file for
            `PairDataset.load`, or None. Any split may also be a dataset, such as a mixture, which
            keeps its own settings.
        tokenizer: A tokenizer, a name for `AutoTokenizer.from_pretrained`, or a `PairCollator`.
        batch_size: The number of rows in a batch, on each rank.
        max_tokens: A bound on the size of a batch's padded `input_ids`.
        valid: The validation rows, or the share or number of the training rows to hold out.
        split_by: The column whose rows stay together, as in `PairDataset.split`.
        test: The test rows.
        predict: The rows of `predict_dataloader`. A batch's `index` says which rows it holds.
        num_workers: The number of worker processes.
        transform: A function of (batch, rng) for the training batches, as in `BatchDataset.map`.
            For other batches too, give a dict with the keys "train", "valid", "test" or "predict".
    """

    _dataset_class, _collator_options = PairDataset, _CollatorOptions

    def __init__(
        self,
        train: Any,
        tokenizer: Any,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        valid: Any = None,
        split_by: str | None = None,
        test: Any = None,
        predict: Any = None,
        num_workers: int = 0,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        sources = {"train": train, "valid": valid, "test": test, "predict": predict}
        # The rows are read more than once, which a csv.DictReader does not allow.
        sources = {k: list(v) if isinstance(v, Iterator) else v for k, v in sources.items()}
        self._split: dict[str, Any] = {}
        if isinstance(valid, (int, float)):
            if train is None or isinstance(train, BatchDataset):
                raise ValueError("a share in valid needs rows in train. Split a dataset yourself")
            sources["valid"], self._split = None, {"valid": valid, "by": split_by}
        elif split_by is not None:
            raise ValueError("split_by needs valid to be a share or a number of the rows")
        reading = options_of(PairFileOptions, options)
        sources = {k: PairFile(own, reading) if is_path(own) else own for k, own in sources.items()}
        rest = {name: value for name, value in options.items() if name not in reading}
        super().__init__(sources, tokenizer, batch_size, max_tokens, num_workers, transform, rest)
        self._parts: tuple[Any, tuple[PairDataset, PairDataset]] | None = None
        labels = self._collating.pop("labels", None)
        if labels is None and not isinstance(tokenizer, PairCollator):
            labels = self._ids_of_train(lambda collate: collate.labels, "labels")
        if isinstance(tokenizer, PairCollator):
            if self._collating or labels:
                name = min(self._collating, default="labels")
                raise TypeError(f"{name} is for the collator, which was given")
            labels = tokenizer.labels or {}
        self._given_labels = labels is not None
        if labels is not None:
            self.labels = DictVocabulary(as_dict(labels))

    @cached_property
    def labels(self) -> DictVocabulary:
        """The classes: those given, those of a checkpoint, or the text labels of all splits.

        Texts that all spell numbers are those numbers, and no classes.
        """
        return sorted_ids(self._found.classes)

    @cached_property
    def _found(self) -> FoundLabels:
        label, dtype = self._collating.get("label"), self._collating.get("label_dtype")
        keys = LABEL_KEYS if label is None else (label,)
        return found_labels(self._sources, keys, getattr(dtype, "is_floating_point", False))

    @cached_property
    def collator(self) -> PairCollator:
        """The collator of all splits."""
        if isinstance(tokenizer := self._loaded_tokenizer(), PairCollator):
            return tokenizer
        options: dict[str, Any] = {**self._collating, "labels": self.labels or None}
        if not self.labels and options.get("label_dtype") is None and self._found.has_floats:
            options["label_dtype"] = torch.float32  # A split of whole scores gets floats too.
        return PairCollator(tokenizer, **options)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's state and the labels, whose ids the model has learnt."""
        return {**super().state_dict(), "labels": dict(self.labels)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the loader's state and the labels' ids, for training and for testing alike."""
        given = self.labels if self._given_labels else None
        self.labels = restored_ids(state_dict["labels"], given, "label", "labels")
        vars(self).pop("collator", None)
        super().load_state_dict(state_dict)

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if not self._split or split not in ("train", "valid"):
            return super()._dataset(split, **options)
        if self._parts is None or self._parts[0] is not self.collator:
            whole: Any = super()._dataset("train", **self._options)
            self._parts = self.collator, whole.split(**self._split, seed=options.get("seed", 0))
        return self._parts[1][split == "valid"]._variant(
            **options_of(BatchOptions, options) | {"seed": self._parts[1][0].seed}
        )

    def _rows_and_collator(self, split: str) -> tuple[Any, PairCollator]:
        rows, collate = self._sources[split], self.collator
        spec = collate.encoder.spec
        items = [as_mapping(item, [spec.label]) for item in _first_items(rows)]
        has_label = any(isinstance(item, Mapping) and spec.label in item for item in items)
        if spec.label is not None and items and not has_label:
            if split == "train":
                raise DataError(
                    f"train has no column {spec.label!r}. Its row 0 is {items[0]!r:.200}",
                    Advice("Correct {}, or leave it out for rows without labels", label=...),
                )
            if split == "predict":
                collate = copy.copy(collate)
                collate.encoder = PairEncoder(dataclasses.replace(spec, label=None))
        self._refuse_other_segments(split)
        return rows, collate

    def _refuse_other_segments(self, split: str) -> None:
        """Compare a split with the first. Only among several segments does a name say anything."""
        if split == (first := next(iter(self._sources))):
            return
        found = self.collator.encoder.segments_in
        theirs, own = (found(_first_items(self._sources[name])) for name in (first, split))
        pairs = list(itertools.product(theirs, own))
        if pairs and not any(
            len(a) == len(b) and (a == b or len(a) == 1 or None in a + b) for a, b in pairs
        ):
            a, b = (len(keys) if None in keys else list(keys) for keys in pairs[0])
            raise DataError(
                f"the splits differ in their segments: {first} has {a}, but {split} has {b}",
                Advice("Give them the same columns, or name those they share with {}", keys=...),
            )


def _first_items(rows: Any) -> list[Any]:
    return next(chunks_of(rows, False), [])
