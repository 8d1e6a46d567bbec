"""Reads SQuAD's answers, and finds the tokens that spell them."""

import bisect
import itertools
import numbers
from collections.abc import Mapping
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.cutting import Window
from torchkg_data.text.tokens.layouts import Layout

Span = tuple[int, int]  # The first character or token, and the one after the last.


def answers_in(given: Any, context: str, row: int) -> list[Span]:
    """Return the characters of each answer. `given` is a list of dicts, or a dict of lists."""
    try:
        if isinstance(given, Mapping) and not isinstance(given["text"], str):
            pairs = list(zip(given["text"], given["answer_start"], strict=True))
        else:
            listed = [] if is_missing(given) else [given] if isinstance(given, Mapping) else given
            pairs = [(answer["text"], answer["answer_start"]) for answer in listed]
        if not all(isinstance(t, str) and isinstance(at, numbers.Integral) for t, at in pairs):
            raise TypeError
    except (KeyError, TypeError, ValueError, IndexError):
        problem = (
            "each answer needs a text and an answer_start, in a list of dicts or a dict of lists"
        )
        raise DataError(f"row {row}: {problem}, but found {given!r:.80}") from None
    found = []
    for text, start in ((text, int(start)) for text, start in pairs if text.strip()):
        if start < 0 or not context.startswith(text, start):
            there = excerpt(context[start : start + len(text)]) if start >= 0 else "nothing"
            problem = f"row {row}: the answer {excerpt(text)} is not at {start}, which has {there}"
            if text in context:
                raise DataError(f"{problem}. It is at {context.index(text)}, counted in characters")
            raise DataError(problem, Advice("The context must be the last of {}", keys=...))
        found.append((start + len(text) - len(text.lstrip()), start + len(text.rstrip())))
    return found


def tokens_of(answers: list[Span], offsets: list[Span]) -> list[Span]:
    """Return the tokens that overlap each answer. If the tokenizer has erased one, it has none."""
    found = (
        (
            bisect.bisect_right(offsets, start, key=lambda token: token[1]),
            bisect.bisect_left(offsets, end, key=lambda token: token[0]),
        )
        for start, end in answers
    )
    return [(first, end) for first, end in found if first < end]


def positions_in(window: Window, layout: Layout, tokens: list[Span]) -> tuple[Span, bool]:
    """Return the first and the last position of an answer, and whether the window has one.

    It is the first answer that the window holds whole. Its first special token stands in for none.
    """
    sizes = (part.stop - part.start for part in window)
    starts = [0, *itertools.accumulate(next(sizes) if id is None else 1 for id, *_ in layout)]
    segments = [start for start, (id, *_) in zip(starts, layout, strict=False) if id is None]
    specials = [start for start, (id, *_) in zip(starts, layout, strict=False) if id is not None]
    if not specials:
        raise ValueError("spans needs a special token, for the windows that have no answer")
    context, shift = window[-1], segments[-1] - window[-1].start
    for first, end in tokens:
        if context.start <= first and end <= context.stop:
            return (first + shift, end - 1 + shift), True
    return (specials[0], specials[0]), False
