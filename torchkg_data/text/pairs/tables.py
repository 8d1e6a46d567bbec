"""Reads the rows of a list or a table, a chunk at a time."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import as_list
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.text.pairs.files import PairFile
from torchkg_data.text.pairs.spec import PairSpec

_CHUNK_ROWS = 1024


def chunks_of(rows: Any, progress: bool) -> Iterator[list[Any]]:
    """Yield lists of items. A table's rows become dicts."""
    if isinstance(rows, (str, bytes, os.PathLike)):
        raise TypeError("rows must be a list or a table, and not a path. Call PairDataset.load")
    if isinstance(rows, PairFile):
        with progress_bar("tokenising", None, show=progress, unit="row") as bar:
            items = iter(rows)
            while chunk := list(itertools.islice(items, _CHUNK_ROWS)):
                yield chunk
                bar.update(len(chunk))
        return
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


def items_in(batch: Mapping[str, Any], spec: PairSpec) -> list[dict[str, Any]]:
    """Turn a batch of columns, such as one of `TFRecordDataset`, into its rows."""
    columns = {}
    for name, values in batch.items():
        if not isinstance(values, (list, tuple)) and not getattr(values, "ndim", 0):
            raise TypeError(f"expected a list of items, not one {type(batch).__name__}")
        cells, shape = as_list(values), tuple[int, ...](getattr(values, "shape", ()))
        is_ids = len(shape) == 2 and shape[0] > 0 and type(cells[0][0]) is int
        if shape[1:] == (1,) and not (is_ids and name in (spec.keys or ())):
            cells = [cell for (cell,) in cells]
        elif is_ids and name not in (*spec.label_keys, *spec.keep):
            # A feature of a fixed length has been filled up, and that padding is no part of it.
            cells = [
                np.trim_zeros(np.array(ids) - spec.fills[0], "b") + spec.fills[0] for ids in cells
            ]
        columns[name] = cells
    if len(set(map(len, columns.values()))) != 1:
        raise TypeError(f"expected a list of items, or columns of one length, not {list(batch)}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
