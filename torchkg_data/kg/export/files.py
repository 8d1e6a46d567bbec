"""Writes columns of ids or labels as files, and puts each in place once it is whole."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

from torchkg_data._io.atomic import AtomicFile, atomic_folder
from torchkg_data._io.compression import compressed_by_suffix
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import DataError
from torchkg_data.kg.export.columns import Column, values_of

_BLOCK_ROWS = 1 << 18


def join_fields(delimiter: str, fields: list[Any]) -> bytes:
    """Join Arrow columns of text into lines."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rows = pc.binary_join_element_wise(*fields, pa.scalar(delimiter, pa.large_string()))
    whole = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    return bytes(pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()) + b"\n"


class File(Protocol):
    """The content of a file to write."""

    @property
    def columns(self) -> list[Column]: ...

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        """Encode blocks of rows, each a list of Arrow arrays, and give the bytes to `put`."""


class TextFile(NamedTuple):
    """`encode` turns Arrow columns of text into lines."""

    columns: list[Column]
    encode: Callable[[list[Any]], bytes] = partial(join_fields, "\t")
    first_line: str = ""

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        put(self.first_line.encode())
        for block in blocks:
            put(self.lines(block))

    def lines(self, block: list[Any]) -> bytes:
        return self.encode(list(map(as_text, block)))


def as_text(values: Any) -> Any:
    """Convert an Arrow array to text. A missing value is empty."""
    import pyarrow as pa

    try:
        return values.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:
        problem = f"text cannot hold a column of {values.type}. Parquet and kg.save hold any column"
        raise DataError(problem) from None


def write_files(files: dict[str, File], progress: bool) -> None:
    sizes = {path: len(file.columns[0][0]) if file.columns else 0 for path, file in files.items()}
    with progress_bar("exporting", sum(sizes.values()), show=progress, unit="row") as bar:

        def blocks(path: str) -> Iterator[list[Any]]:
            for at in range(0, sizes[path], _BLOCK_ROWS):
                yield values_of(files[path].columns, slice(at, at + _BLOCK_ROWS))
                bar.update(min(_BLOCK_ROWS, sizes[path] - at))

        for path, file in files.items():
            with AtomicFile(path) as out:
                file.write(partial(_put, out, path), blocks(path))


def _put(out: AtomicFile, path: str, data: bytes) -> None:
    out.write(compressed_by_suffix(path, bytes(data)))


def write_folder(path: str, files: dict[str, File], progress: bool) -> None:
    with atomic_folder(path) as draft:
        write_files({os.path.join(draft, name): file for name, file in files.items()}, progress)
