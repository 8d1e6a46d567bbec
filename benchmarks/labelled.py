"""Loading a million labelled triples, beside PyKEEN's TriplesFactory.from_path."""

from pykeen.triples import TriplesFactory

import torchkg_data as tkd
from benchmarks.graphs import skewed_folder
from benchmarks.measure import duration, medians, print_table, ratio, seconds


def run(options):
    path = options.scratch / "labelled.tsv"
    tkd.KnowledgeGraph.load(skewed_folder(options.scratch, 10**6)).export(path, "tsv")
    works = {
        "PyKEEN": lambda: TriplesFactory.from_path(path),
        "Ours": lambda: tkd.KnowledgeGraph.load(path, progress=False),
    }
    times = medians({name: seconds(work) for name, work in works.items()}, 3)
    row = {name: duration(took) for name, took in times.items()}
    print_table("A million labelled triples", [row | {"Ratio": ratio(*times.values())}])
