"""Makes a flag for each option of a load, from the spec of those options."""

import argparse
import re
import shlex
from collections.abc import Iterable
from typing import Any

from torchkg_data.errors import as_keyword
from torchkg_data.kg.ingest import options
from torchkg_data.kg.ingest.options import OPTIONS, LoadOptions, checked_options
from torchkg_data.kg.ingest.readers import FORMATS

# A command always verifies, and adds its own choices to those of the format.
_FLAGS = [name for name in OPTIONS if name not in ("verify", "format")]


def add_load_flags(parser: argparse.ArgumentParser, other_formats: Iterable[str] = ()) -> None:
    formats = [*other_formats, *FORMATS]
    parser.add_argument("--format", choices=formats, help="the input's format, if not detected")
    group = parser.add_argument_group("reading a graph")
    for name in _FLAGS:
        words = OPTIONS[name].words.split()
        settings: dict[str, Any] = {"nargs": len(words), "metavar": tuple(words)}
        if not words:
            is_switch = OPTIONS[name].value is False
            settings = {"action": "store_true" if is_switch else argparse.BooleanOptionalAction}
        elif words[-1] == "...":
            settings = {"nargs": "+", "metavar": words[0]}
        group.add_argument(as_flag(name, ...), help=_help(name), **settings)


def _help(name: str) -> str:
    """Return the first sentence of an option's description."""
    classes = (own for own in vars(options).values() if isinstance(own, type))
    text = " ".join(word for own in classes for word in (own.__doc__ or "").split())
    return "".join(re.findall(rf" {name}: (.+?)\.(?: |$)", text)[:1])


def load_options(flags: argparse.Namespace) -> LoadOptions:
    """Turn the parsed flags into the options of `KnowledgeGraph.load`."""
    values = {name: getattr(flags, name) for name in _FLAGS}
    given = {
        n: OPTIONS[n].parse(v) if OPTIONS[n].words else v
        for n, v in values.items()
        if v is not None
    }
    format = flags.format if flags.format in FORMATS else None
    return checked_options({**given, "format": format, "verify": True})


def as_flag(name: str, value: object) -> str:
    """Spell an advised argument for a shell. An argument that has no flag is spelt for Python."""
    if name not in (*_FLAGS, "format"):
        return as_keyword(name, value)
    flag = ("--no-" if value is False else "--") + name.replace("_", "-")
    if value is ... or isinstance(value, bool):
        return flag
    if isinstance(value, dict):
        value = tuple(f"{split}={name}" for split, names in value.items() for name in names or [""])
    return shlex.join([flag, *map(str, value if isinstance(value, tuple) else [value])])
