"""Decides whether the labels of some tables are classes or numbers, from all of their rows."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from torchkg_data._runtime.arguments import as_list
from torchkg_data.errors import Advice, DataError
from torchkg_data.text.pairs.columns import is_list
from torchkg_data.text.pairs.items import as_mapping
from torchkg_data.text.pairs.labels import labels_of, number_in, text_of
from torchkg_data.text.pairs.tables import chunks_of

_NO_VALUE = re.compile(r"n/?a|nan|none|null|[-?.]|#n/a|-?inf", re.IGNORECASE)
_SCORE = re.compile(  # A comma, a leading zero, a unit or a typeset minus keeps it from being read.
    r"[-+]?(?:[0-9]+,[0-9]+|0[0-9]+\.[0-9]+|[0-9][0-9.,]* ?[%$€£¥]|[$€£¥\u2212\u2013] ?[0-9.,]+)"
)
_STARTS_AS_NUMBER = re.compile(r"\W*\d")


class FoundLabels(NamedTuple):
    classes: list[str]  # The texts, unless they spell numbers.
    has_floats: bool


def found_labels(tables: Mapping[str, Any], keys: Sequence[str], are_scores: bool) -> FoundLabels:
    """Read the labels of each split. `are_scores` says that the caller has asked for floats."""
    places, has_floats = dict[str, str](), False
    mixed: dict[str, tuple[int, Any]] = {}  # The first number of each split that also has texts.
    for split, rows in tables.items():
        first, has_text, number = 0, False, None
        for chunk in chunks_of(rows, False):
            items = [as_mapping(item, keys) for item in chunk]
            for row, value in labels_of(items, keys, first).items():
                for label in as_list(value) if is_list(value) else [value]:
                    if (text := text_of(label)) is None:
                        has_floats |= isinstance(label, (float, np.floating))
                        if number is None and isinstance(label, Real) and float(label) >= 0:
                            number = row, label
                    elif text.strip():  # The collator refuses a blank.
                        has_text = True
                        if text not in places:
                            places[text] = f"row {row} of {split}"
            first += len(chunk)
        if has_text and number:
            mixed[split] = number
    numbers = {text: n for text in places if (n := number_in(text)) is not None}
    has_fractions = any(isinstance(number, float) for number in numbers.values())
    words = [text for text in places if text not in numbers]
    if not words:
        return FoundLabels([], has_floats or has_fractions)
    are_flawed = all(_NO_VALUE.fullmatch(w.strip()) or _SCORE.fullmatch(w.strip()) for w in words)
    if (
        (are_flawed or are_scores or has_fractions)
        if numbers
        else all(map(_STARTS_AS_NUMBER.match if are_scores else _SCORE.fullmatch, words))
    ):
        raise DataError(
            f"{places[words[0]]}: the label {words[0]!r:.60} cannot be read as a number, but the "
            "labels seem to be numbers. If they are, correct that row",
            Advice("If they are classes, list them in {}", labels=...),
        )
    for split, (row, label) in mixed.items():
        raise DataError(
            f"row {row} of {split}: the label {label} is a number among classes such as "
            f"{words[0]!r:.60}, so it may be a class's name or its id",
            Advice("List the classes in {}, with that number if it is a name", labels=...),
        )
    return FoundLabels(list(places), has_floats)
