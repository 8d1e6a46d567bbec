"""The datamodule for dependency treebanks."""

import os
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from torchkg_data.lightning.base import CommonOptions, Transforms
from torchkg_data.lightning.text import TextDataModule, restored_ids, sorted_ids
from torchkg_data.text.label_ids import as_dict
from torchkg_data.text.parsing.collator import DependencyCollator, DependencyOptions, lenient_copy
from torchkg_data.text.parsing.dataset import DependencyDataset
from torchkg_data.text.treebank.treebank import Treebank
from torchkg_data.vocabulary import DictVocabulary, Vocabulary

Source = str | Path | list[str] | Treebank | None


class _Options(CommonOptions, DependencyOptions):
    pass


class TreebankDataModule(TextDataModule):
    """Gives dependency batches, with one vocabulary of relations for all splits.

    Args:
        train: A treebank, or a path or paths for `Treebank.load`, which are read on first use. It
            may be None for a run that only tests or predicts. Any split may also be a dataset, such
            as a mixture, which keeps its own settings.
        tokenizer: A tokenizer, or a name for `AutoTokenizer.from_pretrained`.
        batch_size: The number of sentences in a batch, on each rank.
        max_tokens: A bound on the size of a batch's padded `input_ids`.
        valid: The validation treebank, or its path.
        test: The test treebank, or its path.
        predict: The treebank of `predict_dataloader`, its path, or the words of each sentence. Its
            annotation is in no vocabulary, and may have labels that are unknown.
        rels: The relations and their ids, as a `Vocabulary`, a list or a dict. By default they are
            those of a restored checkpoint, or else those of all the splits in sorted order.
        tags: A list such as `["upos"]`, whose vocabularies are found as `rels` is, or a dict from
            each name to its vocabulary.
        num_workers: The number of worker processes.
        transform: A function of (batch, rng) for the training batches, as in `BatchDataset.map`.
            For other batches too, give a dict with the keys "train", "valid", "test" or "predict".
    """

    _dataset_class, _collator_options = DependencyDataset, DependencyOptions

    def __init__(
        self,
        train: Source,
        tokenizer: Any,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        valid: Source = None,
        test: Source = None,
        predict: Source | list[list[str]] = None,
        rels: Vocabulary | list[str] | dict[str, int] | None = None,
        tags: list[str] | dict[str, Any] | None = None,
        num_workers: int = 0,
        transform: Transforms = None,
        **options: Unpack[_Options],
    ) -> None:
        sources = {"train": train, "valid": valid, "test": test, "predict": predict}
        super().__init__(
            sources, tokenizer, batch_size, max_tokens, num_workers, transform, options
        )
        if rels is None:
            rels = self._ids_of_train(lambda collate: collate.rels, "rels")
        if not isinstance(tags, Mapping):
            tags = self._ids_of_train(lambda collate: collate.tags, "tags") or tags
        if not isinstance(tags, Mapping):
            tags = dict.fromkeys([tags] if isinstance(tags, str) else tags or ())
        self._given_tags = {name: _checked_ids(own) for name, own in tags.items()}
        self._given_rels = _checked_ids(rels)
        if self._given_rels is not None:
            self.rels = self._given_rels

    @cached_property
    def banks(self) -> dict[str, Treebank]:
        """The treebanks that were given, under the keys "train", "valid", "test" and "predict"."""
        progress = self._options.get("progress", True)
        return {split: _as_bank(given, progress) for split, given in self._sources.items()}

    @cached_property
    def rels(self) -> DictVocabulary:
        """The relations, as a `Vocabulary` that is also a dict from label to id."""
        return self._of_all_splits(lambda bank: bank.rels)

    @cached_property
    def tags(self) -> dict[str, DictVocabulary]:
        """The vocabulary of each kind of tag."""
        return {
            name: own or self._of_all_splits(partial(Treebank.vocabulary, column=name))
            for name, own in self._given_tags.items()
        }

    def _of_all_splits(self, labels_of: Callable[[Treebank], Any]) -> DictVocabulary:
        banks = (bank for split, bank in self.banks.items() if split != "predict")
        return sorted_ids(label for bank in banks for label in labels_of(bank))

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's state, with the ids of relations and tags that the model learnt."""
        tags = {"tags": {name: dict(own) for name, own in self.tags.items()}} if self.tags else {}
        return {**super().state_dict(), "rels": dict(self.rels), **tags}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the loader's state and the saved ids, for training and for testing alike."""
        if (saved := state_dict.get("rels")) is not None:
            self.rels = restored_ids(saved, self._given_rels, "relation", "rels")
        self.tags = self.tags | {
            name: restored_ids(own, self._given_tags.get(name), name, "tags")
            for name, own in state_dict.get("tags", {}).items()
        }
        made = vars(self).get("collator")
        if made and (made.rels, made.tags) != (self.rels, self.tags):
            del self.collator
        super().load_state_dict(state_dict)

    @cached_property
    def collator(self) -> DependencyCollator:
        """The collator of all splits, whose `decode` turns predictions into labels."""
        tokenizer = self._loaded_tokenizer()
        return DependencyCollator(tokenizer, self.rels, tags=self.tags, **self._collating)

    def _rows_and_collator(self, split: str) -> tuple[Treebank, DependencyCollator]:
        bank = self.banks[split]
        return bank, lenient_copy(self.collator) if split == "predict" else self.collator


def _checked_ids(labels: Any) -> DictVocabulary | None:
    return None if labels is None else DictVocabulary(as_dict(Vocabulary(labels)))


def _as_bank(given: Any, progress: bool) -> Treebank:
    if isinstance(given, Treebank):
        return given
    is_path = (str, os.PathLike)
    if isinstance(given, is_path) or all(isinstance(one, is_path) for one in given):
        return Treebank.load(given, progress=progress)
    return Treebank.from_words(given)
