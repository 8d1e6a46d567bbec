"""Chooses the part of each segment that each of an item's sequences holds."""

from torchkg_data.errors import DataError
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import shared_lengths
from torchkg_data.text.tokens.windows import token_windows

Window = list[slice]  # The part of each segment that one sequence holds.


def windows_of(spec: PairSpec, lengths: list[int], row: int) -> list[Window]:
    """Return the windows of segments of these lengths. Without a stride, there is one."""
    room = spec.room(len(lengths))
    if spec.truncation == "equal" and spec.stride is None:
        pairs = zip(lengths, shared_lengths(lengths, room), strict=True)
        return [[slice(n - k, n) if spec.cuts_left else slice(0, k) for n, k in pairs]]
    room, overlap = room - sum(lengths[:-1]), spec.stride or 0
    if lengths[-1] > room <= overlap:
        need = f"which must exceed stride={overlap}" if overlap else "and it is never cut itself"
        raise DataError(
            f"row {row}: the query has {sum(lengths[:-1])} tokens. That leaves {max(room, 0)} "
            f"of max_length={spec.max_length} for the last segment, {need}"
        )
    windows = token_windows(lengths[-1], room, overlap, spec.cuts_left)
    whole = [slice(0, length) for length in lengths[:-1]]
    return [[*whole, window] for window in windows[: 1 if spec.stride is None else None]]
