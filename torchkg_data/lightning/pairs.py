"""The datamodule for pairs of texts."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

import torch
from typing_extensions import Unpack

from torchkg_data._runtime.extras import require
from torchkg_data.lightning.base import CommonOptions, DataModule, Transforms
from torchkg_data.lightning.saved_ids import restored_ids
from torchkg_data.text.label_ids import as_dict
from torchkg_data.text.pairs.collator import PairCollator
from torchkg_data.text.pairs.columns import is_list
from torchkg_data.text.pairs.dataset import PairDataset
from torchkg_data.text.pairs.labels import labels_of
from torchkg_data.text.pairs.tables import chunks_of
from torchkg_data.vocabulary import DictVocabulary, Vocabulary


class _CollatorOptions(TypedDict, total=False):
    max_length: int
    keys: list[str] | None
    truncation: Literal["equal", "second"]
    keep: list[str]
    group: str | None
    stride: int | None
    spans: str | None
    labels: Vocabulary | list[str] | dict[str, int] | None
    mark_truncated: bool
    label_dtype: torch.dtype | None
    separators: list[list[int]] | None
    prefix: list[int]
    pad_id: int | None
    seq_mask: int | list[int]
    separator_mask: int | list[int] | list[list[int]]
    fixed_length: bool
    pad_to_multiple_of: int | None


class _Options(CommonOptions, _CollatorOptions, total=False):
    pass


class PairDataModule(DataModule):
    """Gives the batches of a `PairDataset` for each split.

    Args:
        train: The rows to train on, in any form that `PairDataset` takes, or None.
        tokenizer: A tokenizer, a name for `AutoTokenizer.from_pretrained`, or a `PairCollator`.
        batch_size: The number of rows in a batch, on each rank.
        max_tokens: A bound on the size of a batch's padded `input_ids`.
        valid: The validation rows.
        test: The test rows.
        predict: The rows of `predict_dataloader`. A batch's `index` says which rows it holds.
        num_workers: The number of worker processes.
        transform: A function of (batch, rng) for the training batches, as in `BatchDataset.map`.
            For other batches too, give a dict with the keys "train", "valid", "test" or "predict".
        options: The options of `PairDataset`, of `PairCollator` and of a DataLoader.
    """

    def __init__(
        self,
        train: Any,
        tokenizer: Any,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        valid: Any = None,
        test: Any = None,
        predict: Any = None,
        num_workers: int = 0,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        if batch_size is None and max_tokens is None:
            raise ValueError("give batch_size or max_tokens")
        rest: dict[str, Any] = dict(options)
        collating = {key: rest.pop(key) for key in _CollatorOptions.__annotations__ if key in rest}
        super().__init__(num_workers, transform, rest, PairDataset, "PairDataModule")
        self.batch_size, self.max_tokens = batch_size, max_tokens
        sources = {"train": train, "valid": valid, "test": test, "predict": predict}
        self._sources = {split: rows for split, rows in sources.items() if rows is not None}
        self._tokenizer, self._collating = tokenizer, collating
        labels = collating.pop("labels", None)
        if isinstance(tokenizer, PairCollator):
            if collating or labels:
                raise TypeError(
                    f"{min(collating, default='labels')} is for the collator, which was given"
                )
            labels = tokenizer.labels or {}
        self._given_labels = labels is not None
        if labels is not None:
            self.labels = DictVocabulary(as_dict(labels))

    @cached_property
    def labels(self) -> DictVocabulary:
        """The labels that are text: those given, those of a checkpoint, or those of all splits."""
        chunks = (chunk for rows in self._sources.values() for chunk in chunks_of(rows, False))
        values = (value for chunk in chunks for value in labels_of(chunk))
        found = (one for value in values for one in (value if is_list(value) else [value]))
        return DictVocabulary(as_dict(sorted({one for one in found if isinstance(one, str)})))

    @cached_property
    def collator(self) -> PairCollator:
        """The collator of all splits."""
        if isinstance(tokenizer := self._tokenizer, PairCollator):
            return tokenizer
        if isinstance(tokenizer, str | Path):
            tokenizer = require("transformers", "text").AutoTokenizer.from_pretrained(tokenizer)
        return PairCollator(tokenizer, labels=self.labels or None, **self._collating)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's state and the labels, whose ids the model has learnt."""
        return {**super().state_dict(), "labels": dict(self.labels)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the loader's state and the labels' ids, for training and for testing alike."""
        given = self.labels if self._given_labels else None
        self.labels = restored_ids(state_dict["labels"], given, "label", "labels")
        vars(self).pop("collator", None)
        super().load_state_dict(state_dict)

    def predict_dataloader(self) -> Any:
        return self._predict_loader()

    def _dataset(self, split: str, **options: Any) -> PairDataset | None:
        if split not in self._sources:
            return None
        sizes = (self.batch_size, self.max_tokens)
        return PairDataset(self._sources[split], self.collator, *sizes, **options)
