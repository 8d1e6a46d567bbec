"""Tokenises a treebank once, and deals its sentences into batches of similar length."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Dataset
from typing_extensions import Unpack

from torchkg_data._runtime.options import unpacks_options
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.loading.annotated_batch import annotated
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.text.parsing.batch import DependencyBatch
from torchkg_data.text.parsing.collator import (
    DependencyCollator,
    as_sentence,
    encode,
    lenient_copy,
    pack,
)
from torchkg_data.text.tokens.bucketed_dataset import BucketedDataset
from torchkg_data.text.tokens.bucketing import Rows
from torchkg_data.text.treebank.sentence import Sentence, bank_of, moved


class DependencyDataset(BucketedDataset[DependencyBatch]):
    """A treebank as `DependencyBatch`es, each of which holds sentences of similar length.

    With several ranks, a batch has `repeated` even without `mark_repeats`, so that each sentence is
    scored and decoded once.

    Args:
        bank: The treebank, which is tokenised once, or another map-style dataset of sentences. If
            it joins several treebanks, a batch's `index` is the position in that dataset.
        collate: The collator whose tokenizer and settings make the batches. If a subclass has its
            own `__call__`, that method gets the sentences of each batch.
        batch_size: The number of sentences in a batch, on each rank. With `max_tokens`, a cap.
        max_tokens: A bound on the size of the padded `input_ids`. With it, whole batches are dealt
            to the ranks, and a state resumes only at the same `world_size`.
        progress: Show a progress bar if tokenising takes a while.
    """

    @unpacks_options()
    def __init__(
        self,
        bank: Dataset[Sentence] | Sequence[Sequence[Any]],
        collate: DependencyCollator,
        batch_size: int | None = None,
        max_tokens: int | None = None,
        *,
        progress: bool = True,
        **options: Unpack[BatchOptions],
    ) -> None:
        if isinstance(bank, (str, bytes, os.PathLike)):
            call = f"Treebank.load({os.fsdecode(bank)!r})"
            raise TypeError(f"bank must be a Treebank, not a path. Pass {call}")
        if not (hasattr(bank, "__len__") and hasattr(bank, "__getitem__")):
            raise TypeError(f"bank must be a Treebank or a list, not {type(bank).__name__}")
        if not isinstance(collate, DependencyCollator):
            raise TypeError(f"collate must be a DependencyCollator, not {type(collate).__name__}")
        super().__init__(batch_size, max_tokens, options)
        self._collate = collate
        self._encode(bank, progress)
        self._set_shapes(
            self._encoded.token_offsets, self._encoded.window_offsets, collate.pad_to_multiple_of
        )

    def _encode(self, bank: Any, progress: bool) -> None:
        collate, banks = self._collate, set()
        has_own_call = type(collate).__call__ is not DependencyCollator.__call__

        def sentences() -> Iterator[Any]:
            for place in range(len(bank)):
                if isinstance(sentence := bank[place], Sentence) and sentence.position >= 0:
                    banks.add(bank_of(sentence))
                yield sentence

        with progress_bar("tokenising", len(bank), show=progress, unit="sentence") as bar:
            encoder = lenient_copy(collate) if has_own_call else collate
            encoded = encode(encoder, sentences(), self.max_tokens, bar)
        places = np.delete(np.arange(len(bank), dtype=np.int64), list(encoded.left_out))
        positions = encoded.index[encoded.index >= 0]
        # The sentences that came out of ConcatDatasets name no bank, and may come from several.
        collide = None in banks and len(np.unique(positions)) < len(positions)
        if isinstance(bank, ConcatDataset) or len(banks) > 1 or collide:
            encoded = encoded._replace(index=places)
        self._bank: Any = None  # It is kept only for a collator that has its own __call__.
        if has_own_call:
            self._bank, self._places = bank, places
        self._encoded = encoded

    def _label_ids(self) -> dict[str, dict[str, int]]:
        return {"rels": self._collate.rels, **self._collate.tags}

    def _runs_user_code(self) -> bool:
        return self._bank is not None or super()._runs_user_code()

    def _collated(self, rows: Rows) -> Any:
        if self._bank is None:
            return pack(self._collate, self._encoded, rows)
        found = (as_sentence(self._bank[place]) for place in self._places[rows].tolist())
        batch: Any = self._collate(list(map(moved, found, self._encoded.index[rows].tolist())))
        return annotated(batch, {"rels": self._collate.rels}) if type(batch) is dict else batch

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> dict[str, Any]:
        batch = super()._make(key, prefetcher)
        if key.plan.world_size > 1 and isinstance(batch, dict) and "index" in batch:
            # Under a token budget, a whole batch has one position in the epoch.
            offsets = np.arange(len(batch["index"])) * (self.max_tokens is None)
            batch["repeated"] = torch.from_numpy(key.span()[0] + offsets >= key.plan.size)
        return batch

    @property
    def num_dropped(self) -> int:
        """The number of sentences that were left out because they are too long."""
        return self._encoded.dropped

    def fingerprint(self) -> str:
        if not self._digest:
            digest = hashlib.sha256(str(self._multiple).encode())
            words, tags = self._encoded.words, len(self._collate.tags)
            for array in (*self._encoded[:2], words[:3], words[len(words) - tags :]):
                digest.update(array.ravel().data)
            self._digest = digest.hexdigest()[:16]
        return f"{self._size} sentences, sha256 {self._digest}"
