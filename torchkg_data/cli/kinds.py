"""Lists the kinds of data that `inspect` describes, and tells which kind a path holds."""

import contextlib
import itertools
from collections.abc import Callable
from typing import NamedTuple

from torchkg_data._io.compression import without_codec_suffix
from torchkg_data._io.opening import matches
from torchkg_data._io.report import Summary
from torchkg_data._io.signatures import other_kind
from torchkg_data.errors import DataError
from torchkg_data.kg.columns import named_columns
from torchkg_data.kg.graph import KnowledgeGraph
from torchkg_data.kg.ingest.options import options_of_tables
from torchkg_data.kg.ingest.readers import FORMATS, TABLE_FORMATS
from torchkg_data.kg.ingest.readers.base import recognised
from torchkg_data.kg.ingest.readers.folder import FolderOfTables
from torchkg_data.kg.ingest.source import Source
from torchkg_data.measurements.reading import parse_row
from torchkg_data.measurements.table import MeasurementTable
from torchkg_data.text.treebank.formats import are_heads, is_conll
from torchkg_data.text.treebank.treebank import Treebank
from torchkg_data.tfrecord.reading.finding.sniffing import is_empty, is_tfrecord
from torchkg_data.tfrecord.reading.summary import summarise


class Kind(NamedTuple):
    """A name, a signature or a header marks a file. Its first lines may only resemble a kind."""

    summarise: Callable[[Source], Summary]
    is_marked: Callable[[Source], bool] = lambda _: False
    resembles: Callable[[Source], bool] = lambda _: False


def kind_of(source: Source) -> str:
    """Return the first kind whose mark the data has, or else the first that it resembles."""
    of_graphs = map(source.options.get, ("format", "files", "ids", "entities", "relations"))
    if any(of_graphs) or options_of_tables(source.options):
        return "graph"
    if source.listing is not None:
        return _kind_of_folder(source, source.listing)
    files = matches(source.path)
    file = source.at(next(itertools.filterfalse(is_empty, files), files[0]))
    if is_empty(file.path) and (file.path != source.path or file.head):
        return "tfrecord"  # Only records come as empty shards, or as an empty zlib stream.
    if marked := next((name for name, kind in KINDS.items() if kind.is_marked(file)), None):
        return marked
    if file.path.lower().endswith(".json"):
        raise ValueError(f"{file.path} is JSON. Name the data itself, and not its config")
    # Whatever is left goes to the formats of graphs, which refuse a file that they do not know.
    return next((name for name, kind in KINDS.items() if kind.resembles(file)), "graph")


def _kind_of_folder(folder: Source, listing: dict[str, str]) -> str:
    if banks := list(filter(_is_named_conll, listing)):
        raise ValueError(f"{folder.path} is a folder of treebanks: name one, such as {banks[0]}")
    trains = (listing[name] for name in listing if "train" in name.lower() and name[-1] != "/")
    # Spark names the parts of TFRecord files as it names those of tables.
    files = itertools.chain(trains, FolderOfTables(TABLE_FORMATS).train_files(folder).values())
    is_graph = recognised(folder, FORMATS) and not any(map(is_tfrecord, files))
    if is_graph:
        return "graph"
    first = next(
        (path for name, path in listing.items() if name[0] not in "._" and name[-1] != "/"), None
    )
    is_log = first and not is_tfrecord(first) and _resembles_log(folder.at(first))
    return "measurements" if is_log else "tfrecord"


def _lines(file: Source) -> list[str]:
    try:
        return [line for _, line in file.sample]
    except DataError:
        if file.is_garbled or other_kind(file.head):
            return []
        raise


def _is_named_conll(path: str) -> bool:
    return without_codec_suffix(path).lower().endswith((".conll", ".conllu", ".conllup", ".conllx"))


def _is_marked_graph(file: Source) -> bool:
    if (format := recognised(file, FORMATS)) and not format.is_fallback:
        return True
    return any(named_columns(line.replace('"', "").split(","), None) for line in _lines(file)[:20])


def _resembles_log(file: Source) -> bool:
    # Two names and a number are more likely a triple than a trial. In a .csv, so are three names
    # and a number, which is a weight.
    names_of_triples = (2, 3) if file.path.lower().endswith(".csv") else (2,)
    trials = 0
    for line in (lines := _lines(file)):
        with contextlib.suppress(ValueError):
            names, values = parse_row(line)
            trials += len(values) > 1 or len(names) not in names_of_triples
    return 2 * trials >= len(lines) > 0


def _resembles_treebank(file: Source) -> bool:
    lines = _lines(file)
    has_heads = len(lines) > 2 and are_heads(lines[1]) and not are_heads(lines[2])
    has_words = any(line.startswith("1\t") and line.count("\t") > 6 for line in lines)
    return has_heads or (has_words and is_conll(lines))


def _graph_summary(source: Source) -> Summary:
    return Summary(format="graph", **KnowledgeGraph.load(source.path, **source.options).summary())


def _log_summary(source: Source) -> Summary:
    table = MeasurementTable.load(source.path, encoding=source.options["encoding"])
    return Summary(format="measurements", **table.summary())


def _treebank_summary(source: Source, format: str | None = None) -> Summary:
    return Treebank.load(source.path, format=format, encoding=source.options["encoding"]).summary()


KINDS = {
    "tfrecord": Kind(
        lambda source: Summary(summarise(source.path)),
        is_marked=lambda file: is_tfrecord(file.path) or ".tfrec" in file.path.lower(),
    ),
    "measurements": Kind(_log_summary, resembles=_resembles_log),
    "treebank": Kind(
        _treebank_summary,
        is_marked=lambda file: _is_named_conll(file.path),
        resembles=_resembles_treebank,
    ),
    "conllx": Kind(lambda source: _treebank_summary(source, "conllx")),
    "graph": Kind(_graph_summary, is_marked=_is_marked_graph),
}
