"""The labels of a graph's entities or relations, and their ids."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data.errors import DataError

_AMBIGUOUS = -1
_DAMAGED = "the saved graph is damaged: its labels are not text"


class Labels:
    """Maps ids to labels and back. In a graph made from ids alone, a label is its id as text.

    The labels lie end to end as UTF-8 in one array, so forked workers share them.
    """

    def __init__(
        self,
        count: int,
        offsets: NDArray[np.int64] | None = None,
        text: NDArray[np.uint8] | None = None,
    ) -> None:
        self._count = count
        self._arrays = None if offsets is None or text is None else (offsets, text)

    @classmethod
    def _from_arrow(cls, labels: Any) -> "Labels":
        """From a `large_string` array with no nulls."""
        _, offsets, text = labels.buffers()
        ends = np.frombuffer(offsets, np.int64)[labels.offset : labels.offset + len(labels) + 1]
        return cls(len(labels), ends, np.frombuffer(text or b"", np.uint8))

    @classmethod
    def _from_list(cls, labels: list[str]) -> "Labels":
        encoded = [label.encode() for label in labels]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(len(labels), offsets, np.frombuffer(b"".join(encoded), np.uint8))

    def _to_arrow(self) -> Any:
        import pyarrow as pa

        if self._arrays is None:
            return pa.array(np.arange(self._count)).cast(pa.large_string())
        try:
            labels = pa.LargeStringArray.from_buffers(self._count, *map(pa.py_buffer, self._arrays))
            labels.validate(full=True)
        except pa.ArrowException:
            raise DataError(_DAMAGED) from None
        return labels

    def label(self, id: int) -> str:
        """The label of an id. Raises IndexError if there is no such id."""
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

    def id(self, label: str) -> int:
        """The id of a label. Raises KeyError if it has none, or several."""
        found = self._find(label)
        if found is None:
            hint = "" if isinstance(label, str) else ": labels are text, even if they are numbers"
            raise KeyError(f"there is no label {label!r}{hint}")
        if found == _AMBIGUOUS:
            ids = [id for id, other in enumerate(self) if other == label]
            raise KeyError(f"the label {label!r} has several ids: {ids}")
        return found

    def _find(self, label: object) -> int | None:
        if not isinstance(label, str):
            return None
        if self._arrays is not None:
            return self._ids.get(label)
        is_id = label.isdecimal() and len(label) < 20 and str(int(label)) == label
        return int(label) if is_id and int(label) < self._count else None

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids: dict[str, int] = {}
        for id, label in enumerate(self):
            ids[label] = _AMBIGUOUS if label in ids else id
        return ids

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        """The labels in the order of their ids."""
        return map(self.label, range(self._count))

    def __contains__(self, label: object) -> bool:
        return self._find(label) is not None

    def __getstate__(self) -> dict[str, Any]:
        return {"_count": self._count, "_arrays": self._arrays}

    def __repr__(self) -> str:
        first = ", ".join(repr(self.label(id)) for id in range(min(3, self._count)))
        return f"Labels({self._count:,}: {first}{', ...' if self._count > 3 else ''})"
