"""Finds the names that are evidently misspelt, in a time that is linear in the number of names."""

import re
from collections import defaultdict
from functools import lru_cache

_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\s_./:-]")
_LONGEST = 200  # A longer name is data.
# These keys are neighbours. The gaps keep apart follower and followee, likes and liked, x and z.
_KEYS = "qwe rtyuiop as dfghjkl xcvbnm"


@lru_cache(16)  # Batch after batch of messages has the same names.
def near_names(absent: tuple[str, ...], others: tuple[str, ...]) -> list[tuple[str, str]]:
    """Pair each absent name with any other name for which it is a slip.

    Two names that are one edit apart become the same when each loses at most one letter, so only
    names that share such a shortening are compared.
    """
    index, pairs = defaultdict(list), []
    for name in absent if others else ():
        for key in _shortenings(name):
            index[key].append(name)
    for other in others:
        near = {name for key in _shortenings(other) for name in index.get(key, ())}
        pairs += [(name, other) for name in sorted(near) if _is_slip(name, other)]
    return pairs


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _shortenings(name: str) -> set[tuple[str, str]]:
    """Each has the name's numbers, because f1 and f2 are different features."""
    if len(name) > _LONGEST:
        return set()
    text, numbers = "".join(words := _words(name)), " ".join(filter(str.isdigit, words))
    return {(numbers, text[:at] + text[at + 1 :]) for at in range(len(text) + 1)}


def _is_slip(name: str, other: str) -> bool:
    """Say whether the names differ only in case and separators, or by a slip in one word."""
    first, second = _words(name), _words(other)
    if "".join(first) == "".join(second):
        return True
    pairs = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    return len(first) == len(second) and len(pairs) == 1 and _is_typo(*sorted(pairs[0], key=len))


def _is_typo(short: str, long: str) -> bool:
    """Short words and the ends of words tell real features apart: id and uid, height and weight."""
    at = next((n for n, letter in enumerate(short) if letter != long[n]), len(short))
    if len(short) < len(long):
        is_plural_or_doubled = len(short) > 1 and at > 0 and long[at:] in ("s", short[-1])
        is_inner = at > 0 and len(long) >= (5 if at == len(short) else 4)
        # Such a first letter begins a syllable, and is no prefix as in zscore, email or xaxis.
        is_first = at == 0 and len(long) >= 5 and bool(re.match(r"[^aeiounxyz][aeiou]", long))
        return short[at:] == long[at + 1 :] and (is_plural_or_doubled or is_inner or is_first)
    if short[at + 1 :] == long[at + 1 :]:
        is_next_key = short[at] + long[at] in _KEYS or long[at] + short[at] in _KEYS
        return len(long) >= 5 and at > 0 and (at < len(long) - 1 or is_next_key)
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swap and (len(long) >= 4 or at > 0)
