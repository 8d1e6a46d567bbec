"""Chooses the part of each segment that each of an item's sequences holds."""

from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens._packing import shared_lengths
from torchkg_data.text.tokens.windows import token_windows

Window = list[slice]  # The part of each segment that one sequence holds.


def refuse_if_long(spec: PairSpec, lengths: list[int], row: int) -> None:
    """Refuse segments that do not fit the model, unless an option has said how to cut them."""
    if not spec.may_cut and (over := sum(lengths) - spec.room(len(lengths))) > 0:
        most = spec.max_length
        problem = f"row {row} has {most + over:,} tokens, but the model takes {most:,}"
        cut = Advice("To cut long rows, pass {}", max_length=most)
        windows = Advice("To keep all of a long text, in windows, pass {}", stride=most // 4)
        raise DataError(problem, cut, *[windows] * (spec.group is None))


def windows_of(spec: PairSpec, lengths: list[int], context: int, row: int) -> list[Window]:
    """Return the windows of segments of these lengths. Without a stride, there is one.

    Unless all the segments are cut evenly, only segment number `context` is cut.
    """
    refuse_if_long(spec, lengths, row)
    room = spec.room(len(lengths))
    if spec.truncation == "equal" and spec.stride is None:
        pairs = zip(lengths, shared_lengths(lengths, room), strict=True)
        return [[slice(n - k, n) if spec.cuts_left else slice(0, k) for n, k in pairs]]
    query = sum(lengths) - lengths[context]
    room, overlap = room - query, spec.stride or 0
    if lengths[context] > room <= overlap:
        need = f"which must exceed stride={overlap}" if overlap else "and it is never cut itself"
        raise DataError(
            f"row {row}: the query has {query} tokens. That leaves {max(room, 0)} "
            f"of max_length={spec.max_length} for the other segment, {need}",
            Advice("If the other segment is the query, give their order with {}", keys=...),
        )
    parts = token_windows(lengths[context], room, overlap, spec.cuts_left)
    whole = [slice(0, length) for length in lengths]
    before, after = whole[:context], whole[context:][1:]
    return [[*before, part, *after] for part in parts[: 1 if spec.stride is None else None]]
