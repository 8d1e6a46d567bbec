"""Building a saved graph out of core, beside load and save, and PyTorch-BigGraph's importer."""

import contextlib
import importlib.util
import io
import shutil
import statistics
import sys
import threading
import time
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.graphs import skewed_triples, write_columns
from benchmarks.measure import duration, in_fresh_process, megabytes, memory, print_table, ratio

SIZES = (20_000_000, 200_000_000)


def labelled_file(scratch, size):
    """Power-law triples over a tenth as many entities, with labels such as Q1234 and P56."""
    if not (path := scratch / f"labelled-{size}.tsv").exists():
        with open(draft := path.with_suffix(".draft"), "wb") as file:
            for part in np.split(skewed_triples(size, size // 10, 1000), size // 10**6):
                digits = (pa.array(ids).cast(pa.string()) for ids in part.T)
                pairs = zip("QPQ", digits, strict=True)
                write_columns(
                    file, [pc.binary_join_element_wise(*pair, "") for pair in pairs], "\t"
                )
        draft.rename(path)
    return path


def measured(work, source, target, peers):
    """Return the seconds, the process's peak of private memory, and the most disk in use."""
    sys.path += map(str, peers)
    run, peaks, free = work(), [0, 0], shutil.disk_usage(target.parent).free

    def watch():
        while True:
            now = memory("RssAnon"), free - shutil.disk_usage(target.parent).free
            peaks[:] = map(max, peaks, now)
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    run(source, target)
    return time.perf_counter() - start, *peaks


def by_building():
    from torchkg_data import KnowledgeGraph

    return lambda source, target: KnowledgeGraph.build(source, target, "2GB", progress=False)


def by_loading():
    from torchkg_data import KnowledgeGraph

    return lambda source, target: KnowledgeGraph.load(source, progress=False).save(
        target, progress=False
    )


def by_biggraph():
    from torchbiggraph.config import EntitySchema, RelationSchema
    from torchbiggraph.converters.importers import TSVEdgelistReader, convert_input_data

    def run(source, target):
        folder = target.with_suffix(".biggraph")
        schemas = (
            {"all": EntitySchema(num_partitions=1)},
            [RelationSchema(name="r", lhs="all", rhs="all")],
        )
        paths, reader = (str(folder), [str(folder / "edges")], [source]), TSVEdgelistReader(0, 2, 1)
        with contextlib.redirect_stdout(io.StringIO()):
            convert_input_data(*schemas, *paths, reader, dynamic_relations=True)
        shutil.rmtree(folder)

    return run


def run(options):
    def once(work, size):
        target = options.scratch / f"{work.__name__}-{size}.tkg"
        target.unlink(missing_ok=True)
        source = labelled_file(options.scratch, size)
        return in_fresh_process(measured, work, source, target, options.peers)

    sys.path += map(str, options.peers)
    medium, large = SIZES
    ways = {
        "`build`": by_building,
        "`load` and `save`": by_loading,
        "PyTorch-BigGraph's importer": by_biggraph,
    }
    build, load, biggraph = ways
    runs = defaultdict(list)
    # The long runs are made once, and each follows a turn of the short ones.
    for long_run in [[(biggraph, medium)], [(build, large)], []]:
        for name, size in [(build, medium), (load, medium), *long_run]:
            if name != biggraph or importlib.util.find_spec("torchbiggraph"):
                runs[name, size].append(once(ways[name], size))
    results = {
        key: list(map(statistics.median, zip(*own, strict=True))) for key, own in runs.items()
    }
    rows = [
        {
            "Way": name,
            "Triples": f"{size:,}",
            "Time": duration(took),
            "Against `build`": ratio(took, results[build, size][0]),
            "Peak private memory": megabytes(peak),
            "Peak disk": megabytes(disk),
        }
        for (name, size), (took, peak, disk) in sorted(results.items(), key=lambda item: item[0][1])
    ]
    print_table('From a table of labels to a file for training, with memory="2GB"', rows)
