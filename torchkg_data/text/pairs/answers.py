"""Reads SQuAD's answers, and finds the tokens that spell them."""

import bisect
import numbers
from collections.abc import Mapping
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError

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
