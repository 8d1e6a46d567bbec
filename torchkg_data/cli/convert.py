"""Convert a graph to another format."""

import argparse
import shlex
from typing import Any

from torchkg_data._io.opening import location
from torchkg_data.cli.load_flags import add_load_flags, load_options
from torchkg_data.errors import DataError
from torchkg_data.kg.export import WRITERS, format_named_by, write
from torchkg_data.kg.export.dropping import PARTS
from torchkg_data.kg.graph import KnowledgeGraph, data_of, graph_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="anything that KnowledgeGraph.load reads")
    parser.add_argument("target", help="a file, or a new folder")
    parser.add_argument(
        "--to",
        choices=WRITERS,
        help="by default the target's suffix says, or else saved",
    )
    parser.add_argument(
        "--drop",
        nargs="+",
        action="extend",
        metavar="PART",
        help=f"leave out an extra column, or any of {', '.join(PARTS)}",
    )
    parser.add_argument(
        "--split", nargs=2, type=float, metavar=("VALID", "TEST"), help="the shares to hold out"
    )
    parser.add_argument("--split-by", choices=["time"], help="hold out the latest facts")
    parser.add_argument(
        "--split-at", nargs=2, metavar=("VALID", "TEST"), help="the first time of each split"
    )
    parser.add_argument("--split-relations", nargs="+", metavar="LABEL", help="hold out only these")
    parser.add_argument(
        "--keep-pairs",
        action=argparse.BooleanOptionalAction,
        help="split no pair of entities; by default, only a triple and its mirror stay together",
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of the split")
    parser.add_argument("--inverses", action="store_true", help="add reciprocal relations")
    parser.add_argument(
        "--memory", metavar="SIZE", help="build out of core, within a size such as 2GB"
    )
    parser.add_argument(
        "--temp-dir", metavar="FOLDER", help="for --memory; by default the target's"
    )
    add_load_flags(parser)


def run(flags: argparse.Namespace) -> None:
    format = flags.to or format_named_by(flags.target) or "saved"
    if not flags.to and (flags.target.endswith("/") or format not in WRITERS):
        raise ValueError(f"pass --to, to say in which format {flags.target} is to be written")
    how = {"by": flags.split_by, "relations": flags.split_relations, "keep_pairs": flags.keep_pairs}
    if any(value is not None for value in how.values()) and not (flags.split or flags.split_at):
        raise ValueError("pass --split, with the shares to hold out")
    if flags.memory or flags.temp_dir:
        return _build(flags, format)
    kg = KnowledgeGraph.load(flags.source, **load_options(flags))
    if flags.split or flags.split_at:
        if unknown := [name for name in flags.split_relations or () if name not in kg.relations]:
            raise ValueError(f"{flags.source} has no relation {unknown[0]!r}")
        kg = kg.split(*flags.split or (), at=flags.split_at, **how, seed=flags.seed)
    if flags.inverses:
        kg = kg.with_inverses()
    try:
        kg = graph_of(
            write(data_of(kg).checked(), location(flags.target), format, True, flags.drop)
        )
    except DataError as error:
        raise DataError(error.worded(_as_flag)) from None
    print(f"{flags.target}: {kg}")
    return None


def _as_flag(name: str, value: Any) -> str:
    """Spell an argument of `export`, which is its format or its list `drop`."""
    if name == "format":
        return f"--to {value}"
    if any(part.startswith("-") for part in value):
        return shlex.join(f"--drop={part}" for part in value)
    return shlex.join(["--drop", *value])


def _build(flags: argparse.Namespace, format: str) -> None:
    if not flags.memory:
        raise ValueError("--temp-dir has no effect without --memory")
    if format != "saved" or flags.split or flags.split_at or flags.inverses or flags.drop:
        raise ValueError("--memory only writes a whole saved graph, without --split and --inverses")
    where = flags.source, flags.target, flags.memory
    kg = KnowledgeGraph.build(*where, temp_dir=flags.temp_dir, **load_options(flags))
    print(f"{flags.target}: {kg}")
