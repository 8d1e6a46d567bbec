"""Train embeddings of a graph, and save the model."""

import argparse

from torchkg_data._io.opening import location
from torchkg_data.cli.load_flags import add_load_flags, load_options
from torchkg_data.embeddings.fitting import fit
from torchkg_data.embeddings.formulas import FORMULAS
from torchkg_data.embeddings.model import Embeddings
from torchkg_data.embeddings.storing import model_in
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.ingest.readers.saved import SavedGraph
from torchkg_data.kg.ingest.source import Source

_OF_FIT = ("model", "dimensions", "epochs", "regularisation", "weight", "seed", "device", "threads")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", metavar="FILE", help="anything that KnowledgeGraph.load reads")
    add("folder", metavar="MODEL", help="a new folder, or that of a model to replace")
    add("--model", choices=FORMULAS, help="by default, complex")
    add("--dimensions", type=int, help="by default, chosen from the graph's size")
    add("--epochs", type=int, help="by default, chosen by validation")
    add("--regularisation", type=float, help="by default, chosen by validation")
    add("--weight", metavar="COLUMN", help="a column, such as a confidence, that weighs each row")
    add("--start", metavar="MODEL", help="a saved model to go on from; FILE has old and new rows")
    add("--threads", type=int, help="by default, all cores")
    add("--seed", type=int, default=0, help="fixes the weights")
    add("--device", default="cpu", help="where to train, such as cuda")
    add_load_flags(parser)


def run(flags: argparse.Namespace) -> None:
    model_in(location(flags.folder))  # A folder that cannot be used is refused before the work.
    start = None if flags.start is None else Embeddings.load(flags.start)
    weight = flags.weight or (start and start.settings.weight)
    source = Source(location(flags.graph), load_options(flags), progress=True)
    # A table keeps a column only on request, and a saved graph has its columns already.
    if weight and not SavedGraph().recognises(source):
        flags.extra = list(dict.fromkeys([*(flags.extra or ()), weight]))
    kg = KnowledgeGraph.load(flags.graph, **load_options(flags))
    print(kg, flush=True)
    model = fit(kg, start=start, **{name: getattr(flags, name) for name in _OF_FIT})
    model.save(flags.folder)
    print(f"{flags.folder}: {model}")
