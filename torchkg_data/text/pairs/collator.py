"""Makes batches from items of one or more segments, which it cuts evenly and joins."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from torch import Tensor
from typing_extensions import Unpack

from torchkg_data._runtime.options import unpacks_options
from torchkg_data.text.pairs.batch import PairBatch
from torchkg_data.text.pairs.encoding import PairEncoder
from torchkg_data.text.pairs.padding import pack
from torchkg_data.text.pairs.spec import PairOptions, checked_spec
from torchkg_data.text.pairs.tables import items_in
from torchkg_data.text.tokens.tokenizer import NO_LIMIT


class PairCollator:
    """A `collate_fn` that cuts an item's segments as `truncate_seqs_equal` does, and joins them.

    An item is a tuple of segments, each of which is text, or ids without special tokens. An item
    may also be a single segment, or a mapping that holds segments and a label.
    Bytes are read as UTF-8 text. In place of a list of items, it takes a batch of columns, such as
    one of `TFRecordDataset`.

    Args:
        tokenizer: Gives the special tokens, the type ids, the padding, and the side on which a
            segment is cut. The collator uses a copy.
        max_length: The most tokens in a row, special tokens included. Longer items are cut. By
            default the limit is the model's own, and a longer item is a `DataError` unless
            `stride` or `truncation="second"` says how to cut it.

    Examples:
        >>> collate = PairCollator(separators=[[9], [9]], pad_id=0, max_length=5)
        >>> collate([([1, 2, 3], [4, 5]), ([1], [])])["input_ids"].tolist()
        [[1, 2, 9, 4, 9], [1, 9, 9, 0, 0]]
    """

    @unpacks_options()
    def __init__(
        self, tokenizer: Any = None, max_length: int | None = None, **options: Unpack[PairOptions]
    ) -> None:
        self.encoder = PairEncoder(checked_spec(tokenizer, max_length, options))

    def __call__(self, items: Sequence[Any] | Mapping[str, Any]) -> PairBatch:
        if isinstance(items, Mapping):
            # A dataset or a mixture may have added these to its batch.
            kinds = {"repeated": Tensor, "source": str}
            added = {k: items[k] for k, kind in kinds.items() if isinstance(items.get(k), kind)}
            columns = {name: values for name, values in items.items() if name not in added}
            return cast(PairBatch, {**self(items_in(columns, self.encoder.spec)), **added})
        if type(items) is not list:
            if isinstance(items, (str, bytes)):
                raise TypeError(f"expected a list of items, not one {type(items).__name__}")
            items = list(items)
        encoded = self.encoder.encode_batch(items)
        batch: PairBatch = pack(self.encoder.spec, encoded, np.arange(encoded.size, dtype=np.int64))
        return batch

    @property
    def max_length(self) -> int | None:
        """The most tokens in a row, or None if there is no limit."""
        return None if (most := self.encoder.spec.max_length) == NO_LIMIT else most

    @property
    def pad_to_multiple_of(self) -> int:
        return self.encoder.spec.multiple

    @property
    def labels(self) -> dict[str, int] | None:
        return self.encoder.spec.labels

    @property
    def truncation(self) -> str:
        return self.encoder.spec.truncation

    @property
    def keep(self) -> tuple[str, ...]:
        return self.encoder.spec.keep

    @property
    def group(self) -> str | None:
        return self.encoder.spec.group

    @property
    def stride(self) -> int | None:
        return self.encoder.spec.stride

    @property
    def spans(self) -> str | None:
        return self.encoder.spec.spans

    @property
    def has_offsets(self) -> bool:
        return self.encoder.spec.has_offsets

    def __repr__(self) -> str:
        return f"PairCollator(max_length={self.max_length})"
