"""Maps labels to ids, and ids to labels."""

import json
import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
import torch
from numpy.typing import NDArray

from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.compression import compressed_by_suffix
from torchkg_data._io.opening import PathLike, location
from torchkg_data._io.text import text_blocks
from torchkg_data._runtime._hash_index import HashIndex, LabelIndex, SortedIndex
from torchkg_data.errors import DataError

# Label i is the UTF-8 in text[offsets[i] : offsets[i + 1]].
Buffers = tuple[NDArray[np.int64], NDArray[np.uint8]]

_ABSENT, _AMBIGUOUS = -1, -2
_DAMAGED = "the saved graph is damaged: its labels are not text"
_FILE_HEADER = {"format": "torchkg_data vocabulary", "version": 1}


class Vocabulary:
    """Text labels and their ids, which run from 0 without gaps.

    A vocabulary has a length, iterates over its labels in the order of their ids, and answers
    `label in vocabulary`. The labels lie end to end in one array, so forked workers share them.

    Args:
        labels: Distinct labels, of which label i gets id i, or a dict from label to id.

    Examples:
        >>> cities = Vocabulary(["Paris", "Rome"])
        >>> cities.id("Rome"), cities.labels(torch.tensor([[1, 0]])).tolist()
        (1, [['Rome', 'Paris']])
    """

    _count: int
    _arrays: Buffers | None  # None if every label is the digits of its id
    _order: NDArray[np.uint32] | None = None  # A built graph stores this, for a SortedIndex.

    def __init__(self, labels: Iterable[str] | Mapping[str, int]) -> None:
        if isinstance(labels, (str, bytes, set, frozenset)):
            raise TypeError(f"give the labels as a list, not as a {type(labels).__name__}")
        if isinstance(labels, Mapping):
            if sorted(labels.values()) != list(range(len(labels))):
                raise ValueError(f"the ids of {len(labels)} labels must run from 0 without gaps")
            labels = sorted(labels, key=labels.__getitem__)
        elif isinstance(labels, Vocabulary):
            labels = to_arrow(labels)
        array, shape = _as_text(labels)
        if len(shape) != 1:
            raise ValueError(f"the labels must be one list, but have the shape {list(shape)}")
        self._count, self._arrays = len(array), _buffers(array)
        if (label := first_repeat(self)) is not None:
            raise ValueError(f"the label {label!r} is given twice")

    def id(self, label: str) -> int:
        """Return the id of a label. An unknown label raises a KeyError that names it."""
        if (found := self._find(label)) < 0:
            raise self._key_error(label)
        return found

    def label(self, id: int) -> str:
        """Return the label of an id. An unknown id raises an IndexError."""
        id = operator.index(id)
        if not 0 <= id < self._count:
            raise IndexError(f"there is no id {id}: the ids run from 0 to {self._count - 1}")
        if self._arrays is None:
            return str(id)
        offsets, text = self._arrays
        try:
            return text[offsets[id] : offsets[id + 1]].tobytes().decode()
        except UnicodeDecodeError:
            raise DataError(_DAMAGED) from None

    def ids(self, labels: Any) -> NDArray[np.int64]:
        """Map a list, an array or a column of labels to an int64 array of the same shape."""
        try:
            array, shape = _as_text(labels)
        except TypeError as error:
            raise KeyError(str(error)) from None
        ids = find_all(self, array)
        if ids.min(initial=0) < 0:
            raise self._key_error(array[int(np.argmax(ids < 0))].as_py())
        return ids.reshape(shape)

    def labels(self, ids: Any) -> NDArray[np.object_]:
        """Map a list, an array or a tensor of ids to an array of `str` of the same shape."""
        ids = ids.numpy(force=True) if isinstance(ids, torch.Tensor) else np.asarray(ids)
        if not ids.size:
            return np.empty(ids.shape, object)
        if ids.dtype.kind not in "iu":
            raise TypeError(f"ids must be integers, not {ids.dtype}")
        for extreme in (ids.min(), ids.max()):
            self.label(extreme)  # This raises if the id is out of range.
        if self._arrays is None:
            return np.asarray(ids.astype(str).astype(object))
        if ids.size < self._count >> 8 and "_arrow" not in vars(
            self
        ):  # Arrow would check them all.
            return np.array(list(map(self.label, ids.flat)), object).reshape(ids.shape)
        found = self._arrow.take(ids.astype(np.int64).ravel()).to_numpy(zero_copy_only=False)
        return np.asarray(found).reshape(ids.shape)

    def save(self, path: PathLike) -> None:
        """Write a JSON file, which holds any label unchanged. A name ending in .gz is gzipped."""
        content, path = {**_FILE_HEADER, "labels": list(self)}, location(path)
        text = json.dumps(content, ensure_ascii=False, separators=(",\n", ": "))
        with AtomicFile(path) as file:
            file.write(compressed_by_suffix(path, text.encode()))

    @staticmethod
    def load(path: PathLike) -> "Vocabulary":
        """Read a file that `save` wrote."""
        text = b"".join(block.text for block in text_blocks(location(path)))
        try:
            content = json.loads(text)
            labels = content.pop("labels")
            if content != _FILE_HEADER or not isinstance(labels, list):
                raise ValueError(f"its header is {content}, not {_FILE_HEADER}")
            return from_list(labels)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path} is not a whole file from Vocabulary.save ({error}). For a file with one "
                "label on each line, pass its lines to Vocabulary"
            ) from None

    def _find(self, label: object) -> int:
        if not isinstance(label, str):
            return _ABSENT
        if self._arrays is not None:
            return self._index.find(label.encode(errors="surrogatepass"))
        is_id = label.isdecimal() and len(label) < 20 and str(int(label)) == label
        return int(label) if is_id and int(label) < self._count else _ABSENT

    def _key_error(self, label: object) -> KeyError:
        # OpenKE's files may give one label several ids.
        if self._find(label) == _AMBIGUOUS:
            ids = [id for id, other in enumerate(self) if other == label]
            return KeyError(f"the label {label!r} has several ids: {ids}")
        hint = "" if isinstance(label, str) else ": labels are text, even if they are numbers"
        return KeyError(f"there is no label {label!r}{hint}")

    @cached_property
    def _index(self) -> HashIndex | SortedIndex:
        assert self._arrays is not None
        if self._order is not None:
            return SortedIndex(*self._arrays, self._order)
        return HashIndex(*self._arrays)

    @cached_property
    def _arrow(self) -> Any:
        import pyarrow as pa

        if self._arrays is None:
            return pa.array(np.arange(self._count)).cast(pa.large_string())
        try:
            labels = pa.LargeStringArray.from_buffers(self._count, *map(pa.py_buffer, self._arrays))
            labels.validate(full=True)
        except pa.ArrowException:
            raise DataError(_DAMAGED) from None
        return labels

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        for start in range(0, self._count, 1 << 16):
            yield from self.labels(np.arange(start, min(start + (1 << 16), self._count))).tolist()

    def __contains__(self, label: object) -> bool:
        return self._find(label) != _ABSENT

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        if self._arrays is None and other._arrays is None:
            return len(self) == len(other)
        return len(self) == len(other) and bool(self._arrow.equals(other._arrow))

    def __hash__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        return {"_count": self._count, "_arrays": self._arrays}

    def __repr__(self) -> str:
        first = ", ".join(repr(self.label(id)) for id in range(min(3, self._count)))
        return f"Vocabulary({self._count:,}: {first}{', ...' if self._count > 3 else ''})"


class DictVocabulary(dict[str, int], Vocabulary):  # type: ignore[misc]
    """A small vocabulary that is also a dict from label to id. It follows changes to the dict."""

    def _current(self) -> Vocabulary:
        if vars(self).get("_items") != self:
            self._vocabulary, self._items = Vocabulary(dict(self)), dict(self)
        return self._vocabulary

    _count = property(lambda self: self._current()._count)
    _arrays = property(lambda self: self._current()._arrays)
    _index = property(lambda self: self._current()._index)
    _arrow = property(lambda self: self._current()._arrow)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # torch.save uses protocol 2, and torch.load refuses any class that it does not know.
        if protocol == 2:
            return OrderedDict, (), None, None, iter(self.items())
        return DictVocabulary, (dict(self),)


def from_buffers(
    count: int, buffers: Buffers | None, order: NDArray[np.uint32] | None = None
) -> Vocabulary:
    """Wrap labels without a copy or a check. Without buffers, a label is the digits of its id."""
    vocabulary = Vocabulary.__new__(Vocabulary)
    vocabulary._count, vocabulary._arrays, vocabulary._order = count, buffers, order
    return vocabulary


def from_arrow(labels: Any) -> Vocabulary:
    """Wrap a `large_string` array that has no nulls."""
    return from_buffers(len(labels), _buffers(labels))


def from_list(labels: list[str]) -> Vocabulary:
    """Wrap labels that may repeat."""
    return from_arrow(_as_text(labels)[0])


def to_buffers(vocabulary: Vocabulary) -> Buffers | None:
    return vocabulary._arrays


def order_of(vocabulary: Vocabulary) -> NDArray[np.uint32] | None:
    return vocabulary._order


def to_arrow(vocabulary: Vocabulary) -> Any:
    return vocabulary._arrow


def find_all(vocabulary: Vocabulary, labels: Any) -> NDArray[np.int64]:
    """Look up a `large_string` array. An absent label gives -1, and one with several ids -2."""
    if vocabulary._arrays is None:
        return np.fromiter(map(vocabulary._find, labels.to_pylist()), np.int64, len(labels))
    return vocabulary._index.find_all(*_buffers(labels))


def index_of(vocabulary: Vocabulary) -> LabelIndex:
    """Return the native index of a vocabulary that has buffers."""
    return vocabulary._index


def first_repeat(vocabulary: Vocabulary) -> str | None:
    """Return a label that has several ids, if there is one."""
    id = _ABSENT if vocabulary._arrays is None else vocabulary._index.first_repeat
    return None if id == _ABSENT else vocabulary.label(id)


def _buffers(labels: Any) -> Buffers:
    _, offsets, text = labels.buffers()
    bounds = np.frombuffer(offsets or bytes(8), np.int64)[labels.offset :][: len(labels) + 1]
    return bounds, np.frombuffer(text or b"", np.uint8)


def _as_text(labels: Any) -> tuple[Any, tuple[int, ...]]:
    """Return the labels as one flat Arrow array, and the shape in which they came."""
    import pyarrow as pa

    if isinstance(labels, pa.ChunkedArray) and pa.types.is_string(labels.type):
        labels = labels.cast(pa.large_string()).combine_chunks()
    if isinstance(labels, pa.Array) and labels.type in (pa.string(), pa.large_string()):
        array, shape = labels.cast(pa.large_string()), (len(labels),)
    else:
        is_array = hasattr(labels, "__array__") or isinstance(labels, (str, list, tuple))
        objects = np.asarray(
            labels if is_array or not isinstance(labels, Iterable) else [*labels], object
        )
        try:
            array, shape = pa.array(objects.ravel(), pa.large_string()), objects.shape
        except pa.ArrowException:
            odd = next(label for label in objects.flat if not isinstance(label, str))
            raise TypeError(
                f"{odd!r} is no label: labels are text, even if they are numbers"
            ) from None
    if array.null_count:
        raise TypeError(f"the label at position {array.is_null().index(True)} is missing")
    return array, shape
