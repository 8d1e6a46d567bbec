"""Reads SQuAD's answers, and finds the tokens that spell them."""

import bisect
import itertools
import numbers
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from torchkg_data._io.text import excerpt
from torchkg_data._runtime.arguments import is_missing
from torchkg_data.errors import Advice, DataError, warn
from torchkg_data.text.pairs.cutting import Window
from torchkg_data.text.pairs.spec import PairSpec
from torchkg_data.text.tokens.layouts import Layout

Span = tuple[int, int]  # The first character or token, and the one after the last.


_SKIP = Advice("To leave such rows out, pass {}", bad_answers="skip")


class AnswerFinder:
    """Finds the answers of one item after another, and then reports those that it could not.

    Attributes:
        positions: The first and the last position of the answer in each window that is kept.
        bad: Why each item was left out.
    """

    def __init__(self, spec: PairSpec) -> None:
        self._spec = spec
        self.positions: list[Span] = []
        self.bad: list[DataError] = []
        self._longest_answer = self._longest_query = 0  # In tokens, with a query's special tokens.

    def kept_windows(
        self, given: Any, text: str, offsets: Any, windows: list[Window], context: int, row: int
    ) -> list[Window]:
        """Return an item's windows, or none if its answer is bad. `text` is its context."""
        answers, layout = _listed(given, row), self._spec.layouts[len(offsets)]
        for answer, start in answers:
            if start < 0 or not text.startswith(answer, start):
                return self._left_out(_misplaced(answer, start, text, row))
        tokens = _tokens_of(answers, offsets[context])
        if answers and not tokens:
            problem = f"row {row}: the tokenizer erases the answer {excerpt(answers[0][0])}"
            return self._left_out(DataError(problem, _SKIP))
        size = min((end - first for first, end in tokens), default=0)
        query = len(layout) - len(offsets) + sum(map(len, offsets)) - len(offsets[context])
        self._longest_answer = max(self._longest_answer, size)
        self._longest_query = max(self._longest_query, query)
        placed = [_positions_in(window, layout, tokens, context) for window in windows]
        if answers and not any(has_answer for _, has_answer in placed):
            problem = f"row {row}: the answer {excerpt(answers[0][0])} lies whole in no window"
            self.bad.append(DataError(problem))
            return []
        self.positions += (positions for positions, _ in placed)
        return windows

    def _left_out(self, error: DataError) -> list[Window]:
        if not self._spec.skips_bad_answers:
            raise error
        self.bad.append(error)
        return []

    def report(self, is_all: bool) -> None:
        """Refuse or count the bad answers. The advice needs the longest answer of all the items."""
        if not self.bad:
            return
        first, count = self.bad[0].problem, len(self.bad)
        if self._spec.skips_bad_answers:
            if not self.positions:
                problem = f"every row {'' if is_all else 'of this batch '}has a bad answer"
                hint = "" if is_all else ". PairDataset skips such rows before it makes batches"
                raise DataError(f"{problem}, so none is left. The first is {first}{hint}")
            rows = "1 row is" if count == 1 else f"{count:,} rows are"
            warn(f"{rows} left out for a bad answer. The first is {first}")
            return
        stride, needed = self._longest_answer - 1, self._longest_query + self._longest_answer
        if needed <= self._spec.max_length:
            advice = Advice("With {}, every answer lies in one", stride=stride)
        elif self._spec.tokenizer and needed <= self._spec.tokenizer.max_length:
            sentence = "Every answer lies in one with {} and at least {}"
            advice = Advice(sentence, stride=stride, max_length=needed)
        else:
            advice = Advice("A window holds an answer that is no longer than {}", stride=...)
        others = f", as do those of {count - 1:,} more rows" if count > 1 else ""
        raise DataError(first + others, advice, _SKIP)


def _listed(given: Any, row: int) -> list[tuple[str, int]]:
    """Return each answer's text and start. `given` is a list of dicts, or a dict of lists."""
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
    return [(text, int(start)) for text, start in pairs if text.strip()]


def _misplaced(answer: str, start: int, context: str, row: int) -> DataError:
    problem = f"row {row}: the answer {excerpt(answer)} "
    if start < 0:
        problem += f"has the answer_start {start}, which is no position in the context"
    else:
        problem += f"is not at {start}, which has {excerpt(context[start : start + len(answer)])}"
    if answer in context:
        return DataError(f"{problem}. It is at {context.index(answer)}, in characters", _SKIP)
    problem += ". The context does not hold that text"
    if start < 0:
        return DataError(f"{problem}. A question without an answer has an empty list", _SKIP)
    order = Advice("If another segment does, make that the last of {}", keys=...)
    return DataError(problem, order, _SKIP)


def _tokens_of(answers: list[tuple[str, int]], offsets: list[Span]) -> list[Span]:
    """Return the tokens that overlap each answer. If the tokenizer has erased one, it has none."""
    found = (
        (
            bisect.bisect_right(offsets, at + len(text) - len(text.lstrip()), key=itemgetter(1)),
            bisect.bisect_left(offsets, at + len(text.rstrip()), key=itemgetter(0)),
        )
        for text, at in answers
    )
    return [(first, end) for first, end in found if first < end]


def _positions_in(
    window: Window, layout: Layout, tokens: list[Span], context: int
) -> tuple[Span, bool]:
    """Return the first and the last position of an answer, and whether the window has one.

    It is the first answer that the window holds whole. Its first special token stands in for none.
    """
    sizes = (part.stop - part.start for part in window)
    starts = [0, *itertools.accumulate(next(sizes) if id is None else 1 for id, *_ in layout)]
    segments = [start for start, (id, *_) in zip(starts, layout, strict=False) if id is None]
    specials = [start for start, (id, *_) in zip(starts, layout, strict=False) if id is not None]
    if not specials:
        raise ValueError("spans needs a special token, for the windows that have no answer")
    part, shift = window[context], segments[context] - window[context].start
    for first, end in tokens:
        if part.start <= first and end <= part.stop:
            return (first + shift, end - 1 + shift), True
    return (specials[0], specials[0]), False
