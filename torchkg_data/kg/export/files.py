"""Writes columns of ids or labels as files, and puts each in place once it is whole."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol

from torchkg_data._io.arrow_text import unpacked
from torchkg_data._io.atomic import AtomicFile, atomic_folder
from torchkg_data._io.compression import compressed_by_suffix
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.kg.export.columns import Column, blocks_of


def join_fields(delimiter: str, fields: list[Any]) -> bytes:
    """Join Arrow columns into lines."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rows = pc.binary_join_element_wise(
        *map(as_text, fields), pa.scalar(delimiter, pa.large_string())
    )
    rows = unpacked(rows)
    whole = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    return bytes(pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0].as_buffer()) + b"\n"


class File(Protocol):
    """The content of a file to write."""

    @property
    def columns(self) -> list[Column]: ...

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        """Encode blocks of rows, each a list of Arrow arrays, and give the bytes to `put`."""


class TextFile(NamedTuple):
    """`encode` turns Arrow columns into lines."""

    columns: list[Column]
    encode: Callable[[list[Any]], bytes] = partial(join_fields, "\t")
    first_line: str = ""

    def write(self, put: Callable[[bytes], object], blocks: Iterator[list[Any]]) -> None:
        put(self.first_line.encode())
        for block in blocks:
            put(self.encode(block))


def as_text(values: Any) -> Any:
    """Convert an Arrow array to text. A missing value is empty, and a float reads as the same."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_floating(values.type):
        return values.cast(pa.large_string()).fill_null("")
    values = values.cast(pa.float64())
    text = values.cast(pa.large_string()).fill_null("")
    if pc.any(pc.equal(values, pc.floor(values))).as_py():
        return pc.replace_substring_regex(text, r"^-?\d+$", r"\0.0")
    return text


def write_files(files: dict[str, File], progress: bool) -> None:
    sizes = {path: len(file.columns[0][0]) if file.columns else 0 for path, file in files.items()}
    with progress_bar("exporting", sum(sizes.values()), show=progress, unit="row") as bar:

        def blocks(path: str) -> Iterator[list[Any]]:
            for block in blocks_of(files[path].columns):
                yield block
                bar.update(len(block[0]))

        for path, file in files.items():
            with AtomicFile(path) as out:
                file.write(partial(_put, out, path), blocks(path))


def _put(out: AtomicFile, path: str, data: bytes) -> None:
    out.write(compressed_by_suffix(path, bytes(data)))


def write_folder(path: str, files: dict[str, File], progress: bool) -> None:
    with atomic_folder(path) as draft:
        write_files({os.path.join(draft, name): file for name, file in files.items()}, progress)
