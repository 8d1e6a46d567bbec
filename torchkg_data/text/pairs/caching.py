"""Keeps the tokens of a file on the disk, named by its content, its tokenizer and the options.

An entry is a folder with a file for each array, and a list of their types and checksums.
"""

import contextlib
import dataclasses
import hashlib
import json
import mmap
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._io.atomic import atomic_folder
from torchkg_data._io.cache import cache_folder
from torchkg_data._io.opening import stamp
from torchkg_data.errors import DataError, warn
from torchkg_data.text.pairs.columns import Column
from torchkg_data.text.pairs.encoding import EncodedPairs, PairEncoder
from torchkg_data.text.pairs.files import PairFile
from torchkg_data.text.pairs.joining import Sequences
from torchkg_data.text.pairs.tables import chunks_of

_VERSION = 1  # Raise this whenever the same file and options would give other arrays.
_LIST = "arrays.json"


class _NotStorableError(Exception):
    """Arrow would not give back the values of a kept column as they are."""


def encoded_file(
    file: PairFile, encoder: PairEncoder, progress: bool
) -> tuple[EncodedPairs, str | None]:
    """Return the encoded rows, and the folder from which they are mapped."""
    from filelock import FileLock

    before, spec = stamp(file.path), encoder.spec
    settings = {own.name: getattr(spec, own.name) for own in dataclasses.fields(spec)}
    settings |= {
        "tokenizer": spec.tokenizer and spec.tokenizer.digest(),
        "layouts": spec.layouts.settings,
    }
    key = hashlib.sha256(ascii([_VERSION, file.digest(), settings]).encode()).hexdigest()[:32]
    folder = os.path.join(cache_folder(), "pairs", key)

    def chunks() -> Iterator[list[Any]]:
        yield from chunks_of(file, progress)
        if stamp(file.path) != before:
            raise DataError(
                "the file has changed while it was read: load it again once it is whole"
            )

    if found := _sound(folder):
        return found, folder
    try:
        os.makedirs(os.path.dirname(folder), exist_ok=True)
        with FileLock(f"{folder}.lock"):  # The other ranks wait here while one tokenises.
            if not (found := _sound(folder)):
                shutil.rmtree(folder, ignore_errors=True)
                _write(folder, encoder, chunks())
            return found or mapped(folder), folder
    except (OSError, _NotStorableError) as error:
        encoded = encoder.encode_all(chunks())
        warn(f"the tokens of {file.path} cannot be cached, so they are in the memory ({error})")
        return encoded, None


def _sound(folder: str) -> EncodedPairs | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return mapped(folder, verify=True)
    return None


def mapped(folder: str, *, verify: bool = False) -> EncodedPairs:
    import pyarrow as pa
    from zlib_ng.zlib_ng import crc32

    def array(entry: list[Any] | None) -> Any:
        if entry is None:
            return None
        name, dtype, shape, checksum = entry
        with open(os.path.join(folder, name), "rb") as file:
            # Reading, unlike mapping, leaves none of the file in this process's memory.
            found = 0
            while verify and (block := file.read(1 << 20)):
                found = crc32(block, found)
            if verify and found != checksum:
                raise ValueError(f"{name} is damaged")
            is_empty = not os.fstat(file.fileno()).st_size
            data: Any = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if dtype == "arrow":
            return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch().column(0)
        return np.frombuffer(data, dtype).reshape(shape)

    with open(os.path.join(folder, _LIST), encoding="utf-8") as file:
        listed = json.load(file)
    columns = {
        name: Column(array(entry), by_sequence, dtype and getattr(torch, dtype))
        for name, entry, by_sequence, dtype in listed["columns"]
    }
    return EncodedPairs(
        Sequences(list(map(array, listed["lines"])), *map(array, listed["sequences"])),
        listed["size"],
        array(listed["groups"]),
        columns,
        listed["skipped"],
        {name: array(entry) for name, entry in listed["hashes"].items()},
        array(listed["contexts"]),
    )


def _write(folder: str, encoder: PairEncoder, chunks: Iterable[list[Any]]) -> None:
    import pyarrow as pa
    from zlib_ng.zlib_ng import crc32

    with atomic_folder(folder) as draft, contextlib.ExitStack() as stack:
        spills, ranges, names = list[IO[bytes]](), list[list[int]](), iter(range(1 << 30))

        def spill(tokens: NDArray[Any]) -> None:
            """The type that holds a whole line is known only at the end."""
            while len(spills) < len(tokens):
                spills.append(stack.enter_context(tempfile.TemporaryFile(dir=draft)))
                ranges.append([])
            for line, file, own in zip(tokens, spills, ranges, strict=True):
                own += (int(line.min(initial=0)), int(line.max(initial=0)))
                pickle.dump(line.astype(_narrowest(own[-2:])), file)

        def stored(parts: Iterable[Any], dtype: str, shape: Any) -> list[Any]:
            name, checksum = str(next(names)), 0
            with open(os.path.join(draft, name), "wb") as file:
                for part in parts:
                    file.write(part)
                    checksum = crc32(part, checksum)
            return [name, dtype, shape, checksum]

        def array(values: Any) -> list[Any] | None:
            if values is None:
                return None
            if isinstance(values, np.ndarray) and values.dtype != object:
                return stored([values.tobytes()], values.dtype.str, values.shape)
            batch, sink = pa.record_batch([_as_arrow(values)], ["values"]), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            return stored([sink.getvalue()], "arrow", None)

        def line(file: IO[bytes], own: list[int]) -> list[Any]:
            file.seek(0)
            dtype = np.dtype(_narrowest(own))
            return stored(
                (pickle.load(file).astype(dtype).tobytes() for _ in own[::2]), dtype.str, [-1]
            )

        encoded = encoder.encode_all(chunks, spill)
        if not spills:
            raise DataError("there are no rows")
        listed = {
            "lines": list(map(line, spills, ranges)),
            "sequences": list(map(array, encoded.sequences[1:])),
            "size": encoded.size,
            "groups": array(encoded.group_offsets),
            "columns": [
                [
                    name,
                    array(own.values),
                    own.by_sequence,
                    own.dtype and str(own.dtype)[len("torch.") :],
                ]
                for name, own in encoded.columns.items()
            ],
            "skipped": encoded.skipped,
            "hashes": {name: array(own) for name, own in encoded.hashes.items()},
            "contexts": array(encoded.contexts),
        }
        with open(os.path.join(draft, _LIST), "w", encoding="utf-8") as file:
            json.dump(listed, file)


def _narrowest(values: list[int]) -> Any:
    kinds: list[Any] = [np.uint8, np.uint16, np.int32, np.int64]
    least, most = min(values), max(values)
    return next(kind for kind in kinds if np.iinfo(kind).min <= least <= most <= np.iinfo(kind).max)


def _as_arrow(values: Any) -> Any:
    import pyarrow as pa

    if not isinstance(values, np.ndarray):
        return values
    with contextlib.suppress(pa.ArrowException, OverflowError):
        array = pa.array(values, pa.large_string() if type(values[0]) is str else None)
        if array.type == pa.large_string() or repr(array.to_pylist()) == repr(values.tolist()):
            return array
    raise _NotStorableError("a kept column has values of several types")
