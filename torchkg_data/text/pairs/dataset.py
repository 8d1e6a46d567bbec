"""Tokenises pairs of texts once, and deals them into batches."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from typing_extensions import Unpack

from torchkg_data._runtime.arguments import flag
from torchkg_data._runtime.options import unpacks_options
from torchkg_data.errors import Advice, DataError
from torchkg_data.loading.options import BatchOptions
from torchkg_data.loading.plan import BatchKey
from torchkg_data.loading.prefetching import Prefetcher
from torchkg_data.text.pairs.batch import PairBatch
from torchkg_data.text.pairs.collator import PairCollator
from torchkg_data.text.pairs.padding import pack
from torchkg_data.text.pairs.tables import chunks_of
from torchkg_data.text.tokens import bucketing
from torchkg_data.text.tokens.bucketed_dataset import BucketedDataset
from torchkg_data.text.tokens.bucketing import Rows

_IF_CUT_BY_DEFAULT = Advice(
    "If the state is from release 847e152, which cut rows by default, pass {}", max_length=128
)


class PairDataset(BucketedDataset[PairBatch]):
    """Rows of texts as `PairBatch`es. The batches are random, or in order with `shuffle=False`.

    A batch always has `index` and `truncated`. With the collator's `stride`, each window is a row
    of its own.

    Args:
        rows: A list of the collator's items, a data frame, an Arrow table, a dict of columns, or a
            Hugging Face dataset. It is tokenised once, and is not kept.
        collate: The collator whose tokenizer and settings make the batches.
        batch_size: The number of rows in a batch, on each rank. With `max_tokens`, a cap.
        max_tokens: A bound on the size of the padded `input_ids`. With it, whole batches are dealt
            to the ranks, and a state resumes only at the same `world_size`. It implies `bucket`.
        bucket: Put rows of similar length in the same batch. That saves padding, but a row meets
            much the same rows in every epoch, which harms a loss with in-batch negatives.
        progress: Show a progress bar if tokenising takes a while.

    Attributes:
        num_skipped: The number of rows that the collator's `bad_answers="skip"` has left out.

    Examples:
        >>> collate = PairCollator(separators=[[9], [9]], pad_id=0)
        >>> [batch] = PairDataset([([1, 2], [3]), ([1], [])], collate, 2, shuffle=False)
        >>> batch["index"].tolist(), batch["input_ids"].tolist()
        ([0, 1], [[1, 2, 9, 3, 9], [1, 9, 9, 0, 0]])
    """

    bucket: bool
    num_skipped: int
    _packing = bucketing.Packing(pads_counts=True, most_padding=0.03)

    @unpacks_options()
    def __init__(
        self,
        rows: Any,
        collate: PairCollator,
        batch_size: int | None = None,
        max_tokens: int | None = None,
        *,
        bucket: bool = False,
        progress: bool = True,
        **options: Unpack[BatchOptions],
    ) -> None:
        if not isinstance(collate, PairCollator):
            raise TypeError(f"collate must be a PairCollator, not {type(collate).__name__}")
        if type(collate).__call__ is not PairCollator.__call__:
            raise TypeError(
                f"the dataset tokenises only once, so it would bypass {type(collate).__name__}."
                "__call__. Give it a plain PairCollator, and change the batches with dataset.map"
            )
        super().__init__(batch_size, max_tokens, options)
        self._declare(bucket=flag("bucket", bucket) or max_tokens is not None)
        self._spec = collate.encoder.spec
        self._encoded = collate.encoder.encode_all(chunks_of(rows, progress))
        self.num_skipped = self._encoded.skipped
        sequences, groups = self._encoded.sequences, self._encoded.group_offsets
        self._set_shapes(sequences.token_offsets[:-1], groups, self._spec.multiple)
        counts, widths = bucketing.counts_and_widths(self._lengths, self._multiple)
        if len(over := np.flatnonzero(counts * widths > (self.max_tokens or np.inf))):
            row = over[0] if groups is not None else sequences.items[over[0]]
            size = counts[over[0]] * widths[over[0]]
            raise DataError(f"row {row} takes {size:,} tokens, over max_tokens={self.max_tokens}")

    def _collated(self, rows: Rows) -> Any:
        return pack(self._spec, self._encoded, rows)

    def _make(self, key: BatchKey, prefetcher: Prefetcher) -> Any:
        return super()._make(key, prefetcher) if self.bucket else self._collated(self._rows(key))

    def _identity(self) -> dict[str, Any]:
        identity = super()._identity()
        if self.bucket:
            del identity["bucket"]  # The states of release 847e152 are bucketed, and do not say so.
        return identity

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state` in the next pass. Other data or settings raise a ValueError."""
        saved = state.get("identity") if isinstance(state, Mapping) else None
        if not isinstance(saved, Mapping) or saved.get("dataset") != self._kind():
            return super().load_state_dict(state)
        is_other_data = saved.get("data") != self.fingerprint()
        advice = [_IF_CUT_BY_DEFAULT] * (is_other_data and not self._spec.has_length)
        if (bucket := saved.get("bucket", True)) != self.bucket:
            problem = f"the state is from batches that were {'' if bucket else 'not '}bucketed"
            raise DataError(problem, Advice("To resume it, pass {}", bucket=bucket), *advice)
        try:
            return super().load_state_dict(state)
        except ValueError as error:
            raise DataError(error, *advice) from None

    def fingerprint(self) -> str:
        if not self._digest:
            digest = hashlib.sha256(str(self._multiple).encode())
            tokens, token_offsets, _, items = self._encoded.sequences
            columns = {name: column.values for name, column in self._encoded.columns.items()}
            for name in self._spec.keep:
                if columns[name].dtype == np.float64:  # Stored states have digests of float32.
                    with np.errstate(over="ignore"):
                        columns[name] = columns[name].astype(np.float32)
            for array in [*columns.values(), tokens, token_offsets, items]:
                digest.update(b"" if array.dtype == object else array.ravel().data)
            self._digest = digest.hexdigest()[:16]
        return f"{self._size} rows, sha256 {self._digest}"
