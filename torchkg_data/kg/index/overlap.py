"""Compares two lists of facts without an index, in memory that follows the shorter list."""

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.facts import Facts
from torchkg_data.kg.index._overlap import mark_shared


def are_among(facts: Facts, others: Facts) -> NDArray[np.bool_]:
    """Say whether each of the facts is among the others, at the same time."""
    if len(others) > len(facts):
        others = others.without_extra().take(_marks(others, facts))
    return _marks(facts, others)


def _marks(facts: Facts, others: Facts) -> NDArray[np.bool_]:
    marks = np.zeros(len(facts), np.uint8)
    if facts and others:
        dtype = np.result_type(facts.triples, others.triples)
        first, second = (np.ascontiguousarray(own.triples, dtype) for own in (facts, others))
        mark_shared(first, facts.times, second, others.times, marks, thread_count())
    return marks.view(bool)
