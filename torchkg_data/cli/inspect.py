"""Describe a data file, whose format is detected."""

import argparse
import json

from torchkg_data._io.report import as_text
from torchkg_data.tfrecord.summary import summarise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a file, a folder, a glob or a URL")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def run(options: argparse.Namespace) -> None:
    summary = summarise(options.path)
    print(json.dumps(summary, indent=2) if options.json else as_text(summary))
