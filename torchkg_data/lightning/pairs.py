"""The datamodule for pairs of texts."""

from functools import cached_property
from typing import Any

from typing_extensions import Unpack

from torchkg_data.lightning.base import CommonOptions, Transforms
from torchkg_data.lightning.text import TextDataModule, restored_ids, sorted_ids
from torchkg_data.text.label_ids import as_dict
from torchkg_data.text.pairs.collator import PairCollator
from torchkg_data.text.pairs.columns import is_list
from torchkg_data.text.pairs.dataset import PairDataset
from torchkg_data.text.pairs.labels import labels_of
from torchkg_data.text.pairs.spec import PairOptions
from torchkg_data.text.pairs.tables import chunks_of
from torchkg_data.vocabulary import DictVocabulary


class _CollatorOptions(PairOptions, total=False):
    """The options of the collator.

    Attributes:
        max_length: The most tokens in a row, as in `PairCollator`.
    """

    max_length: int


class _Options(CommonOptions, _CollatorOptions):
    pass


class PairDataModule(TextDataModule):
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
        test: Any = None,
        predict: Any = None,
        num_workers: int = 0,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        sources = {"train": train, "valid": valid, "test": test, "predict": predict}
        super().__init__(
            sources, tokenizer, batch_size, max_tokens, num_workers, transform, options
        )
        labels = self._collating.pop("labels", None)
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
        """The labels that are text: those given, those of a checkpoint, or those of all splits."""
        chunks = (chunk for rows in self._sources.values() for chunk in chunks_of(rows, False))
        values = (value for chunk in chunks for value in labels_of(chunk))
        found = (one for value in values for one in (value if is_list(value) else [value]))
        return sorted_ids(one for one in found if isinstance(one, str))

    @cached_property
    def collator(self) -> PairCollator:
        """The collator of all splits."""
        if isinstance(tokenizer := self._loaded_tokenizer(), PairCollator):
            return tokenizer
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

    def _rows_and_collator(self, split: str) -> tuple[Any, PairCollator]:
        return self._sources[split], self.collator
