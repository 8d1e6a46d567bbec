"""Tokenises pairs of texts once, and deals them into batches of similar length."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from typing_extensions import Unpack

from torchkg_data._runtime.options import unpacks_options
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import DataError
from torchkg_data.loading.options import BatchOptions
from torchkg_data.text.pairs.collator import PairBatch, PairCollator
from torchkg_data.text.pairs.encoding import encode, pack
from torchkg_data.text.tokens import bucketing
from torchkg_data.text.tokens.bucketed_dataset import BucketedDataset
from torchkg_data.text.tokens.bucketing import Rows

_CHUNK_ROWS = 1024


class PairDataset(BucketedDataset[PairBatch]):
    """Rows of texts as `PairBatch`es, each of which holds rows of similar length.

    A batch always has `index` and `truncated`. With the collator's `stride`, each window is a row
    of its own.

    Args:
        rows: A list of the collator's items, a data frame, an Arrow table, a dict of columns, or a
            Hugging Face dataset. It is tokenised once, and is not kept.
        collate: The collator whose tokenizer and settings make the batches.
        batch_size: The number of rows in a batch, on each rank. With `max_tokens`, a cap.
        max_tokens: A bound on the size of the padded `input_ids`. With it, whole batches are dealt
            to the ranks, and a state resumes only at the same `world_size`.
        progress: Show a progress bar if tokenising takes a while.

    Examples:
        >>> collate = PairCollator(separators=[[9], [9]], pad_id=0)
        >>> [batch] = PairDataset([([1, 2], [3]), ([1], [])], collate, 2)
        >>> batch["index"].tolist(), batch["input_ids"].tolist()
        ([1, 0], [[1, 9, 9, 0, 0], [1, 2, 9, 3, 9]])
    """

    _packing = bucketing.Packing(pads_counts=True, most_padding=0.03)

    @unpacks_options()
    def __init__(
        self,
        rows: Any,
        collate: PairCollator,
        batch_size: int | None = None,
        max_tokens: int | None = None,
        *,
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
        self._collate, self._encoded = collate, encode(collate, chunks_of(rows, progress), True)
        self._set_shapes(self._encoded.token_offsets[:-1], self._encoded.group_offsets)
        counts, widths = bucketing.counts_and_widths(self._lengths, collate.pad_to_multiple_of)
        if len(over := np.flatnonzero(counts * widths > (self.max_tokens or np.inf))):
            row = over[0] if collate.group else self._encoded.items[over[0]]
            size = counts[over[0]] * widths[over[0]]
            raise DataError(f"row {row} takes {size:,} tokens, over max_tokens={self.max_tokens}")

    def _collated(self, rows: Rows) -> Any:
        return pack(self._collate, self._encoded, rows)

    def fingerprint(self) -> str:
        if not self._digest:
            digest = hashlib.sha256(str(self._collate.pad_to_multiple_of).encode())
            encoded = self._encoded
            columns = [column.values for column in encoded.columns.values()]
            for array in [*columns, encoded.tokens, encoded.token_offsets, encoded.items]:
                digest.update(b"" if array.dtype == object else array.ravel().data)
            self._digest = digest.hexdigest()[:16]
        return f"{self._size} rows, sha256 {self._digest}"


def chunks_of(rows: Any, progress: bool) -> Iterator[list[Any]]:
    """Yield lists of items. A table's rows become dicts."""
    if isinstance(rows, (str, bytes, os.PathLike)):
        raise TypeError("rows must be a list or a table, and not a path. Read the file with pandas")
    is_columns = isinstance(rows, Mapping)
    if is_columns and (len(set(map(len, rows.values()))) != 1 or hasattr(rows, "num_rows")):
        raise ValueError(f"the columns {list(rows)} differ in length. If they are splits, pick one")
    if not hasattr(rows, "__getitem__"):
        rows = list(rows)
    size = len(next(iter(rows.values()))) if is_columns else len(rows)
    with progress_bar("tokenising", size, show=progress, unit="row") as bar:
        for start in range(0, size, _CHUNK_ROWS):
            part = slice(start, min(start + _CHUNK_ROWS, size))
            if hasattr(rows, "iloc"):
                yield rows.iloc[part].to_dict("records")
            elif convert := next((m for m in ("to_pylist", "to_dicts") if hasattr(rows, m)), None):
                yield getattr(rows[part], convert)()
            elif is_columns or hasattr(rows, "with_format"):
                own = (
                    {k: v[part] for k, v in rows.items()}
                    if is_columns
                    else rows.with_format(None)[part]
                )
                yield [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
            else:
                yield [rows[at] for at in range(part.start, part.stop)]
            bar.update(part.stop - start)
