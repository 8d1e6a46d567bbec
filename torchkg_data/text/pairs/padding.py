"""Pads encoded pairs into a batch."""

from typing import Any

import numpy as np
from torch import from_numpy

from torchkg_data.text.pairs.batch import POSITION_KEYS, TOKEN_KEYS
from torchkg_data.text.pairs.encoding import EncodedPairs
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import pad_rows
from torchkg_data.text.tokens.bucketing import Rows


def pack(spec: PairSpec, encoded: EncodedPairs, rows: Rows) -> Any:
    """Return the `PairBatch` of these rows."""
    (tokens, token_offsets, _, owners), _, groups, columns, *_ = encoded
    sequences = items = rows
    if groups is not None:
        starts, ends = groups.take([rows, rows + 1])
        sequences = starts[:, None] + np.arange((ends - starts).max(initial=0))
        is_real = sequences < ends[:, None]
        sequences = np.where(is_real, sequences, len(owners))
    elif spec.has_offsets:
        items = owners.take(rows)
    fills = (*spec.fills, False, 0, 0) if spec.has_offsets else spec.fills
    own, shape = sequences.ravel(), (spec.multiple, spec.pads_left)
    if type(tokens) is list:
        lines = zip(tokens, fills, strict=False)
        arrays = [
            pad_rows(line[None], token_offsets, own, (fill,), *shape)[0] for line, fill in lines
        ]
    else:
        arrays = pad_rows(tokens, token_offsets, own, fills, *shape)
    if groups is not None:
        arrays = [array.reshape(*sequences.shape, array.shape[1]) for array in arrays]
    batch = dict(zip(TOKEN_KEYS, map(from_numpy, arrays), strict=False))
    if groups is not None:
        batch["group_mask"] = from_numpy(is_real)
    for name, column in columns.items():
        batch[name] = column.take(sequences if column.by_sequence else items)
    if spec.has_offsets:
        batch["context_mask"] = from_numpy(arrays[4])
        batch["offsets"] = from_numpy(np.stack(arrays[5:], -1))
    for name in POSITION_KEYS if spec.spans is not None and spec.pads_left else ():
        batch[name] += from_numpy((arrays[2] == 0).sum(-1))
    if spec.tokenizer and not spec.tokenizer.gives_types:
        del batch["token_type_ids"]
    return batch
