"""Reads the option `filter_by`, which lists more facts that no negative may be."""

from typing import Any

import numpy as np

from torchkg_data.errors import warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.graph.given import as_facts, split_names
from torchkg_data.kg.inverses import has_inverses, inverted
from torchkg_data.kg.triples import RELATION


def facts_to_filter_by(data: GraphData, given: Any) -> Facts | None:
    """Accept the names of splits, or ids. Return None if that makes no facts."""
    if names := split_names("filter_by", given):
        parts = [data.checked().facts(name) for name in names]
        facts = concatenated([Facts(part.triples, part.times) for part in parts])
        facts = Facts(np.asarray(facts.triples, np.int32), facts.times)
        if empty := [name for name in names if not len(data.splits[name])]:
            warn(f"filter_by names the {empty[0]} split, which is empty")
    else:
        facts = as_facts(data, "filter_by", given)
    if facts and has_inverses(data):
        count = len(data.relations) // 2
        forward = facts.take(facts.triples[:, RELATION] < count)
        facts = concatenated([facts, inverted(forward, count)])
    return facts or None
