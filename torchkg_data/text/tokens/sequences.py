"""Cuts and joins sequences of tokens, as the input of a BERT-style model needs."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from torchkg_data._runtime.arguments import integer
from torchkg_data.text.tokens._packing import shared_lengths

T = TypeVar("T")

Mask = int | Sequence[Sequence[int]]


def truncate_seqs_equal(
    seqs: Iterable[Sequence[T]] | None = None,
    max_len: int | None = None,
    *,
    sequences: Iterable[Sequence[T]] | None = None,
) -> list[list[T]]:
    """Cut sequences to a total length. Short sequences stay whole, and the others share the rest.

    Args:
        seqs: The sequences, whose tokens may be of any type.
        max_len: The most tokens to keep in all. Earlier sequences get any remainder.
        sequences: Another name for `seqs`, which gluonnlp uses.

    Examples:
        >>> truncate_seqs_equal([[1, 2, 3], [4, 5, 6]], 5)
        [[1, 2, 3], [4, 5]]
    """
    given = sequences if seqs is None else seqs
    if given is None or (seqs is not None and sequences is not None):
        raise TypeError("give the sequences once, as seqs or as sequences")
    budget, whole = integer("max_len", max_len, 0, 2**62), list(given)
    lengths = shared_lengths(list(map(len, whole)), budget)
    return [list(sequence[:length]) for sequence, length in zip(whole, lengths, strict=True)]


def concat_sequences(
    seqs: Sequence[Sequence[Any]],
    separators: Sequence[Sequence[Any]],
    seq_mask: Mask = 0,
    separator_mask: Mask = 1,
) -> tuple[list[Any], list[int], list[int]]:
    """Join sequences and separators, and return the tokens, the segment ids and the p_mask.

    Args:
        seqs: The sequences, as lists of tokens.
        separators: Lists of tokens. Separator i follows sequence i, and belongs to segment i.
        seq_mask: The p_mask of the sequences: one integer, or lists with a value for each token.
        separator_mask: The p_mask of the separators, in the same form.

    Examples:
        >>> concat_sequences([["a", "b"], ["c"]], [["SEP"], ["SEP"], ["CLS"]])
        (['a', 'b', 'SEP', 'c', 'SEP', 'CLS'], [0, 0, 0, 1, 1, 2], [0, 0, 1, 0, 1, 1])
    """
    tokens: list[Any] = []
    segments: list[int] = []
    p_mask: list[int] = []
    both = itertools.zip_longest(
        _masked("seqs", seqs, "seq_mask", seq_mask),
        _masked("separators", separators, "separator_mask", separator_mask),
        fillvalue=((), ()),
    )
    for segment, parts in enumerate(both):
        for part, mask in parts:
            tokens.extend(part)
            segments.extend([segment] * len(part))
            p_mask.extend(mask)
    return tokens, segments, p_mask


def _masked(name: str, parts: Sequence[Any], mask_name: str, mask: Any) -> list[tuple[Any, Any]]:
    if any(isinstance(part, str) or not hasattr(part, "__len__") for part in parts):
        raise TypeError(f"{name} must be a list of lists of tokens")
    lengths = list(map(len, parts))
    if not hasattr(mask, "__len__"):
        value = integer(mask_name, int(mask) if isinstance(mask, bool) else mask, -(2**31))
        mask = [[value] * length for length in lengths]
    found = [len(values) if hasattr(values, "__len__") else None for values in mask]
    if found != lengths:
        raise ValueError(f"{mask_name} must be lists of the lengths {lengths}, not {found}")
    return list(zip(parts, mask, strict=True))
