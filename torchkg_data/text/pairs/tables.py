"""Reads the rows of a list or a table, a chunk at a time."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from torchkg_data._runtime.progress import progress_bar

_CHUNK_ROWS = 1024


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
