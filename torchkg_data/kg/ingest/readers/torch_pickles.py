"""Reads the containers, text, tensors and NumPy arrays of a `torch.save` file, and runs no code.

`torch.load` cannot serve. With `weights_only` it reads only protocol 2, and its list of allowed
names belongs to the whole process. Without it, it runs the TorchScript that an archive holds.
"""

import io
import math
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._io.compression import CompressionError, codec_by_content, decompressed
from torchkg_data._io.opening import open_binary
from torchkg_data.errors import DataError

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C  # This starts a file from before torch 1.6.
_STORAGES = {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
_STORAGES |= {"Double": "<f8", "Float": "<f4", "Half": "<f2"}


def read_torch_pickle(path: str) -> Any:
    """Return what was saved, with an array in place of each tensor."""
    with open_binary(path) as opened:
        try:
            file: IO[bytes] = opened
            if not opened.seekable() or codec_by_content(_head(opened)):
                file = io.BytesIO(b"".join(decompressed(opened.read)))
            return _read_archive(file) if _head(file)[:4] == b"PK\x03\x04" else _read_stream(file)
        except (MemoryError, DataError):
            raise
        except CompressionError as error:
            raise DataError(f"{path}: {error}") from None
        except _ForeignCode as code:
            raise DataError(f"{path} is not read, because it would run {code}") from None
        except Exception as error:  # A damaged pickle can raise an error of any kind.
            cause = "it is damaged, or no file of torch.save"
            raise DataError(f"{path} is not read, because {cause}") from error


def _head(file: IO[bytes]) -> bytes:
    head = file.read(16)
    file.seek(0)
    return head


def _read_archive(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if any(info.compress_type != zipfile.ZIP_STORED for info in members.values()):
            raise ValueError("torch.save compresses nothing")
        for info in members.values():
            if not info.CRC:  # torch can be told to write no checksums.
                del info.CRC
        with archive.open(members["data.pkl"]) as member:
            saved = (unpickler := _Unpickler(member)).load()
        is_big_endian = "byteorder" in members and archive.read(members["byteorder"]) == b"big"
        for key, storage in unpickler.storages.items():
            with archive.open(members[f"data/{key}"]) as member:
                _fill(storage, member)
            if is_big_endian:
                storage.byteswap(inplace=True)
        return saved


def _read_stream(file: IO[bytes]) -> Any:
    """Read five pickles, of which the fourth is the data, and then the tensors' storages."""
    if _Unpickler(file).load() != _MAGIC_NUMBER:
        raise ValueError("the magic number is wrong")
    for _ in ("version", "system"):
        _Unpickler(file).load()
    saved = (unpickler := _Unpickler(file)).load()
    for key in _Unpickler(file).load():
        storage = unpickler.storages.pop(key)
        if int.from_bytes(file.read(8), "little") != len(storage):
            raise ValueError("a storage has another size than its tensor says")
        _fill(storage, file)
    if unpickler.storages:
        raise ValueError("a storage is missing")
    return saved


def _fill(storage: NDArray[Any], file: IO[bytes]) -> None:
    rest = storage.view(np.uint8).data
    while rest:
        if not (part := file.read(min(len(rest), 1 << 22))):
            raise EOFError("a storage is cut short")
        rest[: len(part)] = part
        rest = rest[len(part) :]


class _ForeignCode(Exception):
    """A pickle names a function or a class that makes no plain data."""


# The C unpickler keeps its memo in an array, which one damaged index would grow to many gigabytes.
class _Unpickler(pickle._Unpickler):
    """Gives each tensor an empty storage, which the caller fills from the rest of the file."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, NDArray[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and (kind := name.removesuffix("Storage")) in _STORAGES:
            return _STORAGES[kind]
        known = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if not (make := _MAKERS.get(f"{known}.{name}")):
            raise _ForeignCode(f"{module}.{name}")
        # A pickle can set the attributes of whatever it names, so it gets a new function.
        return lambda *arguments: make(*arguments)

    def persistent_load(self, pid: Any) -> NDArray[Any]:
        _, kind, key, _, size, *view = pid
        if kind not in _STORAGES.values() or any(view):
            raise ValueError("the storage is of an unknown kind")
        if key not in self.storages:
            self.storages[key] = np.zeros(size, kind)
        return self.storages[key]


class _Dtype:
    """Stands for a dtype, whose own pickled state could pass raw bytes off as Python objects."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        version, shape, kind, is_fortran, values = state
        if (dtype := _dtype_of(kind)).hasobject and len(values) != math.prod(shape):
            raise ValueError("the objects do not fill their array")
        super().__setstate__((version, shape, dtype, is_fortran, values))


def _dtype_of(kind: _Dtype) -> "np.dtype[Any]":
    return np.dtype(kind.dtype.str)


def _from_buffer(values: bytes, kind: _Dtype, shape: Any, order: Any) -> NDArray[Any]:
    return np.frombuffer(bytes(memoryview(values)), _dtype_of(kind)).reshape(shape, order=order)


def _scalar(kind: _Dtype, value: bytes) -> Any:
    return _from_buffer(value, kind, (), "C")[()] if value else ""


def _tensor(storage: NDArray[Any], offset: int, shape: Any, strides: Any, *_: object) -> Any:
    """Make a view, which NumPy refuses if it reaches beyond the storage."""
    if type(storage) is not np.ndarray or storage.dtype.hasobject or min((offset, *strides)) < 0:
        raise ValueError("the tensor has no storage")
    if not math.prod(shape):
        return np.empty(shape, storage.dtype)
    steps = [int(stride) * storage.itemsize for stride in strides]
    return np.ndarray(shape, storage.dtype, storage, int(offset) * storage.itemsize, steps)


_MAKERS: dict[str, Callable[..., Any]] = {
    "builtins.bytes": lambda: b"",
    "builtins.set": set,
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # Protocol 2 spells bytes so.
    "collections.OrderedDict": OrderedDict,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,  # It is only named, as an argument of the next function.
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.Size": tuple,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
}
