"""Pickles a batch without the data of its large tensors and arrays, which travels in segments."""

import contextlib
import io
import pickle
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch

from torchkg_data.loading.annotated_batch import AnnotatedBatch, annotated
from torchkg_data.loading.transport.borrowing import borrow
from torchkg_data.loading.transport.lending import Loan, own_pool

_SMALL = 4096  # A buffer of fewer bytes goes through the DataLoader's pipe.


class Parcel:
    """A batch that is packed for the parent. Unpickling a parcel gives the batch itself."""

    def __init__(self, batch: Any) -> None:
        large = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if (data := buffer.raw()).nbytes >= _SMALL:
                large.append(np.frombuffer(data, np.uint8))
            return data.nbytes < _SMALL

        try:
            _ArrayPickler(file := io.BytesIO(), 5, False, is_small).dump(batch)
            self._contents = file.getvalue(), own_pool().lend(large) if large else None
        except _NotAnArray:
            # Torch's route moves a tensor's storage, which would leave the buffers of other views
            # of it dangling. So the two routes are never mixed in one batch.
            self._contents = bytes(ForkingPickler.dumps(batch)), None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, self._contents


class _NotAnArray(Exception):
    """A tensor would lose something if it travelled as a NumPy array."""


class _ArrayPickler(ForkingPickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, (torch.Tensor, torch.UntypedStorage, torch.TypedStorage)):
            return NotImplemented
        # NumPy refuses a tensor that is sparse, has a gradient or has a type that it lacks.
        with contextlib.suppress(TypeError, RuntimeError):
            if type(value) is torch.Tensor and not value.untyped_storage().is_shared():
                array = value.numpy()
                if array.flags.forc:
                    return _tensor, (array,)
                if 0 not in array.strides:  # A copy of an expanded tensor could be huge.
                    # Old versions of NumPy pickle only the C and Fortran orders of memory.
                    axes = np.argsort(array.strides)[::-1]
                    return _permuted, (array.transpose(axes).copy(), np.argsort(axes).tolist())
        raise _NotAnArray


def _tensor(array: Any) -> torch.Tensor:
    return torch.from_numpy(array)


def _permuted(array: Any, axes: list[int]) -> torch.Tensor:
    return torch.from_numpy(array).permute(axes)


def _unpack(pickled: bytes, loan: Loan | None) -> Any:
    return pickle.loads(pickled, buffers=borrow(loan) if loan else ())


class Packing:
    """A collate function for workers, which packs the result of another collate function."""

    def __init__(self, collate: Callable[[Any], Any] | None) -> None:
        self._collate = collate

    def __call__(self, batch: Any) -> Parcel:
        return Parcel(batch if self._collate is None else self._collate(batch))


class PackedOnSending(dict[Any, Any]):
    """A batch inside a plain DataLoader's worker. It reaches the parent as the batch that it was.

    A parcel would not do there, because the loader's collate function must still see a dict.
    """

    def __init__(self, batch: Any = ()) -> None:
        super().__init__(batch)
        self.notes = getattr(batch, "notes", None)

    def unwrapped(self) -> dict[Any, Any]:
        return annotated(self, self.notes) if self.notes else dict(self)

    def __copy__(self) -> "PackedOnSending":
        return PackedOnSending(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def packed_on_sending(batch: Any) -> Any:
    return PackedOnSending(batch) if type(batch) in (dict, AnnotatedBatch) else batch


ForkingPickler.register(PackedOnSending, lambda batch: Parcel(batch.unwrapped()).__reduce__())
