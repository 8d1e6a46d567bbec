"""The base of the text datamodules, whose splits share a collator and the ids of their labels."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from torchkg_data._runtime.extras import require
from torchkg_data._runtime.options import options_of
from torchkg_data.lightning.base import DataModule, Transforms
from torchkg_data.loading.dataset import BatchDataset
from torchkg_data.loading.mixing import leaves_of
from torchkg_data.text.label_ids import as_dict
from torchkg_data.vocabulary import DictVocabulary


class TextDataModule(DataModule):
    """A subclass names its dataset and its collator's options, and writes `_rows_and_collator`."""

    _dataset_class: Callable[..., BatchDataset[Any]]
    _collator_options: type

    def __init__(
        self,
        sources: Mapping[str, Any],
        tokenizer: Any,
        batch_size: int | None,
        max_tokens: int | None,
        num_workers: int,
        transform: Transforms,
        options: Mapping[str, Any],
    ) -> None:
        collating = options_of(self._collator_options, options)
        rest = {name: value for name, value in options.items() if name not in collating}
        super().__init__(num_workers, transform, rest, self._dataset_class, type(self).__name__)
        self.batch_size, self.max_tokens = batch_size, max_tokens
        self._sources = {k: own for k, own in self._not_ready(**sources).items() if own is not None}
        if batch_size is None and max_tokens is None and (self._sources or not self._ready):
            raise ValueError("give batch_size or max_tokens")
        self._tokenizer, self._collating = tokenizer, collating

    def _loaded_tokenizer(self) -> Any:
        if isinstance(self._tokenizer, str | Path):
            return require("transformers", "text").AutoTokenizer.from_pretrained(self._tokenizer)
        return self._tokenizer

    def _ids_of_train(self, ids_of: Callable[[Any], Any], name: str) -> Any:
        """Return the ids that a training dataset's collators use, which the other splits need."""
        leaves: list[Any] = leaves_of(self._ready["train"]) if "train" in self._ready else []
        kind: Any = self._dataset_class
        found = [ids_of(own._collate) for own in leaves if isinstance(own, kind)]
        if any(own != found[0] for own in found):
            raise ValueError(f"the sources of train differ in their {name}. Give them one collator")
        return found[0] if found else None

    def _rows_and_collator(self, split: str) -> tuple[Any, Any]:
        raise NotImplementedError

    def _dataset(self, split: str, **options: Any) -> BatchDataset[Any] | None:
        if split not in self._sources:
            return None
        rows, collate = self._rows_and_collator(split)
        return self._dataset_class(rows, collate, self.batch_size, self.max_tokens, **options)

    def predict_dataloader(self) -> Any:
        return self._predict_loader()


def sorted_ids(labels: Iterable[str]) -> DictVocabulary:
    """Number the distinct labels in sorted order."""
    return DictVocabulary(as_dict(sorted(set(labels))))


def restored_ids(
    saved: Mapping[str, int], given: DictVocabulary | None, kind: str, option: str
) -> DictVocabulary:
    """Return the saved ids, or those that the user has given if they agree with the saved ones."""
    if given is None:
        return DictVocabulary(saved)
    if moved := [label for label, id in saved.items() if given.get(label) != id]:
        raise ValueError(
            f"the {kind} {moved[0]!r} has the id {saved[moved[0]]} in the checkpoint, but "
            f"{given.get(moved[0])} in {option}. Leave {option} out to use the saved ids"
        )
    return given
