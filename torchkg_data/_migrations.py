"""Opens the pickles of data that earlier releases wrote. Nothing else may know their shape.

A pickle names each class by its module, and holds its attributes. So a class of data that moves
gets a line in `_MOVED`, and one whose attributes change gets a function here.
"""

import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

# The names that pickles look up in each module, and where each of them is defined now.
_MOVED = {
    "kg.graph": {"_open_saved": "kg.graph.knowledge_graph:_open_saved"},
    "kg.index": {"AnswerIndex": "kg.index.answer_index:AnswerIndex"},
    "kg.labels": {"Labels": "vocabulary:Vocabulary"},
    "tfrecord.schema": {
        "FixedLenFeature": "tfrecord.feature_types:FixedLenFeature",
        "VarLenFeature": "tfrecord.feature_types:VarLenFeature",
    },
    "text.decoding": {"Parse": "text.parsing.decoding:Parse"},
    # `treebank_state` drops the parser that a treebank names, so any function may stand for it.
    "text.formats": dict.fromkeys(
        ("parse_conll", "parse_declared", "parse_three_lines"), "text.treebank.formats:parse"
    ),
    "text.sentence": {"Sentence": "text.treebank.sentence:Sentence"},
    "text.treebank": {"Treebank": "text.treebank.treebank:Treebank"},
}
# These modules of `_MOVED` have no file. Each of the others sets its `__getattr__` itself.
_REMOVED = ("kg.labels", "text.decoding", "text.formats", "text.sentence")


def moved_names(module: str) -> Callable[[str], Any]:
    """Return a `__getattr__` for the module of this name, which finds the names that have left."""
    moved = _MOVED[module.partition(".")[2]]

    def find(name: str) -> Any:
        if name not in moved:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"{__package__}.{moved[name]}")

    return find


def register_removed_modules() -> None:
    for name in (f"{__package__}.{inner}" for inner in _REMOVED):
        vars(sys.modules.setdefault(name, ModuleType(name)))["__getattr__"] = moved_names(name)


def graph_state(state: dict[str, Any], graph_data: Callable[..., Any]) -> dict[str, Any]:
    """A graph of b45bc56 has the fields of `GraphData` itself. Later ones may lack some."""
    if "_data" in state:
        for name in ("timelines", "time_orders", "held_out_parts"):
            vars(state["_data"]).setdefault(name, {})
        vars(state["_data"]).setdefault("label_columns", {"entity": {}, "relation": {}})
        return state
    names = "splits entities relations duplicates has_inverses indexes digests in_range"
    fields = [state.pop(f"_{name}") for name in names.split()]
    return state | {"_data": graph_data(*fields)}


def table_state(state: dict[str, Any], table: Callable[..., Any]) -> dict[str, Any]:
    """A measurement table of b45bc56 or 847e152 may lack its logs or its numbering."""
    if {"logs", "log_ids", "_encoder"} <= state.keys():
        return state
    widths = dict(zip(state["structures"], state["_widths"].tolist(), strict=True))
    return {**vars(table(widths, state["_ids"], state["_numbers"])), **state}


def treebank_state(state: dict[str, Any]) -> dict[str, Any]:
    """A treebank of b45bc56 or 847e152 holds its parser, and may lack its columns and its files."""
    if "_parse" not in state:
        return state
    names = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
    return {"_names": names, "_files": None} | {k: v for k, v in state.items() if k != "_parse"}
