"""Leaves out the parts of a graph that a caller names, and refuses to lose any other part."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from torchkg_data._runtime.arguments import choice
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.facts import Facts, concatenated
from torchkg_data.kg.index.answer_index import mark_repeats
from torchkg_data.kg.index.overlap import are_among
from torchkg_data.kg.triples import SPLITS

# Beside these, each extra column is a part, and goes by its name.
PARTS = {
    TIME: "the times",
    "types": "the types",
    "negatives": "the false triples",
    "candidates": "the official candidates",
    "entity_columns": "the columns of the entities",
    "relation_columns": "the columns of the relations",
    "valid": "the valid triples",
    "test": "the test triples",
}
KEEP_ALL = Advice("To keep everything, pass {} and a name such as graph.tkg", format="saved")


class NoPlaceError(DataError):
    """A target cannot hold some parts of the graph."""

    def __init__(self, problem: str, *advice: Advice, parts: Sequence[str]) -> None:
        super().__init__(problem, *advice)
        self.parts = parts


def parts_of(data: GraphData, splits: Collection[str] = SPLITS) -> list[str]:
    """Name all that these splits have beside the training triples."""
    has = {
        TIME: data.times is not None,
        "types": data.types is not None,
        "negatives": any(split in data.negatives for split in splits),
        "candidates": any(split in data.candidates for split in splits),
        **{f"{kind}_columns": bool(own) for kind, own in data.label_columns.items()},
        **{split: split in splits and len(data.splits[split]) > 0 for split in SPLITS[1:]},
    }
    return [part for part in PARTS if has[part]]


def require_place(
    target: str, parts: Sequence[str], extra: Collection[str], *advice: Advice
) -> None:
    """Refuse `target`, unless there are none of the parts and the extra columns that it lacks."""
    if lost := [*(PARTS[part] for part in parts), *(f"the column {name!r}" for name in extra)]:
        problem = f"{target} has no place for {' or '.join(lost)}"
        raise NoPlaceError(problem, *advice, parts=list(dict.fromkeys([*parts, *extra])))


@contextlib.contextmanager
def dropping(data: GraphData, drop: Any) -> Iterator[GraphData]:
    """Yield the graph without the parts in `drop`. A refusal in the block gets the list to pass."""
    given = [drop] if isinstance(drop, (str, int)) else drop or ()
    names = [choice("a name in drop", str(own), (*PARTS, *data.extra["train"])) for own in given]
    try:
        yield without(data, names)
    except NoPlaceError as error:
        leave_out = Advice("To leave that out, pass {}", drop=[*names, *error.parts])
        timeless = [Advice("For a graph without its times, call kg.without_times()")]
        advice = [*error.advice, *timeless * (TIME in error.parts), leave_out]
        raise DataError(error.problem, *advice) from None


def without(data: GraphData, drop: Sequence[str]) -> GraphData:
    """Return the graph without the named parts. No id changes."""
    if not drop:
        return data
    is_timeless = TIME in drop and data.times is not None

    def narrowed(facts: Facts) -> Facts:
        extra = {name: values for name, values in facts.extra.items() if name not in drop}
        return Facts(facts.triples, None if is_timeless else facts.times, extra)

    true = {split: narrowed(data.facts(split)) for split in SPLITS if split not in drop}
    false = {
        split: narrowed(facts)
        for split, facts in data.negatives.items()
        if split in true and "negatives" not in drop
    }
    if is_timeless:
        true, false = _each_triple_once(true, false)
    elif data.extra["train"] and not true["train"].extra:
        true["train"] = _distinct(true["train"])
    none = narrowed(data.facts().take(np.empty(0, np.int64)))
    return data.with_facts(
        {split: true.get(split, none) for split in SPLITS},
        times=None if is_timeless else data.times,
        negatives=false,
        candidates={s: c for s, c in data.candidates.items() if not {s, "candidates"} & {*drop}},
        types=None if "types" in drop else data.types,
        label_columns={
            k: own for k, own in data.label_columns.items() if f"{k}_columns" not in drop
        },
        layout=None,
    )


def _each_triple_once(
    true: dict[str, Facts], false: dict[str, Facts]
) -> tuple[dict[str, Facts], dict[str, Facts]]:
    """Keep a triple in its earliest split only, and as false only if it was never true."""
    earlier, kept = list[Facts](), {}

    def new(facts: Facts) -> Facts:
        return facts.take(~are_among(facts, concatenated(earlier))) if earlier else facts

    for split, facts in true.items():
        kept[split] = new(_distinct(facts))
        earlier.append(kept[split].without_extra())
    return kept, {split: own for split, facts in false.items() if (own := new(facts))}


def _distinct(facts: Facts) -> Facts:
    return facts.take(mark_repeats(facts, progress=False) == 0) if facts else facts
