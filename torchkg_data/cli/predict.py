"""Predict new links with a saved model."""

import argparse
from typing import Any

from torchkg_data._io.arrow_text import any_as_text
from torchkg_data._io.atomic import AtomicFile
from torchkg_data._io.opening import location
from torchkg_data._io.report import Summary
from torchkg_data.embeddings.model import Embeddings
from torchkg_data.kg.ingest.readers.escapes import escaped
from torchkg_data.kg.triples import COLUMNS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labels: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "LABEL"}
    parser.add_argument("folder", metavar="MODEL", help="a folder that train wrote")
    ends = parser.add_mutually_exclusive_group()
    ends.add_argument("--head", **labels, help="predict the tails of these entities")
    ends.add_argument("--tail", **labels, help="predict the heads of these entities")
    parser.add_argument(
        "--relation", **labels, required=True, help="alone, it gives the relation's best new links"
    )
    parser.add_argument("-k", "--k", type=int, default=10, help="the links for each query")
    parser.add_argument(
        "--show", nargs="+", default=(), metavar="COLUMN", help="put these beside the labels"
    )
    parser.add_argument("--output", metavar="FILE", help="write a .csv file instead of printing")


def run(flags: argparse.Namespace) -> None:
    if flags.output is not None and not flags.output.lower().endswith(".csv"):
        raise ValueError(
            f"--output writes CSV, so its name must end in .csv, unlike {flags.output}"
        )
    model = Embeddings.load(flags.folder)
    try:
        asked = {name: getattr(flags, name) for name in (*COLUMNS, "k", "show")}
        links = model.predict(**asked)
    except KeyError as error:
        raise ValueError(*error.args) from None
    if flags.output is None:
        return print_links(links)
    import pyarrow as pa
    from pyarrow.csv import write_csv

    for position, (name, values) in enumerate(zip(links.column_names, links.columns, strict=True)):
        if values.type == pa.large_string() or pa.types.is_nested(values.type):
            links = links.set_column(position, name, escaped(any_as_text(values), ","))
    write_csv(links, sink := pa.BufferOutputStream())
    with AtomicFile(location(flags.output)) as file:
        file.write(memoryview(sink.getvalue()))
    print(f"{flags.output}: {len(links):,} links")
    return None


def print_links(links: Any) -> None:
    print(str(Summary(links=links.to_pylist())).strip() or "There are no new links.")
