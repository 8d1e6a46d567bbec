"""Describe a graph, a treebank, TFRecord files or a measurement log."""

import argparse
import json

from torchkg_data._io.opening import location
from torchkg_data.cli.kinds import KINDS, kind_of
from torchkg_data.cli.load_flags import add_load_flags, load_options
from torchkg_data.kg.ingest.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a file, a folder or a URL, or a glob of records or logs")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    add_load_flags(parser, KINDS)


def run(flags: argparse.Namespace) -> None:
    source = Source(location(flags.path), load_options(flags), progress=True)
    summary = (KINDS.get(flags.format) or KINDS[kind_of(source)]).summarise(source)
    print(json.dumps(summary, indent=2) if flags.json else summary)
