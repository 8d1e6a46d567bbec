"""The public class of a knowledge graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex

from typing_extensions import Unpack

from torchkg_data._io.opening import PathLike, location
from torchkg_data._migrations import graph_state
from torchkg_data._runtime.arguments import choice, flag, integer, seed_value
from torchkg_data._runtime.options import unpacks_options
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import Advice, DataError
from torchkg_data.kg import export, inverses
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.dropping import without
from torchkg_data.kg.graph import mirror_leaks, past, reshaping, splitting, timing
from torchkg_data.kg.graph.dates import one_time
from torchkg_data.kg.graph.view import GraphView
from torchkg_data.kg.ingest import keyed_tables, pipeline
from torchkg_data.kg.ingest.keyed_tables import KeyedOptions
from torchkg_data.kg.ingest.options import FileOptions, LabelOptions, LoadOptions, checked_options
from torchkg_data.kg.ingest.workspace.memory import MemoryWorkspace
from torchkg_data.kg.store import graph_file
from torchkg_data.kg.triples import SPLITS


class KnowledgeGraph(GraphView):
    """Triples of (head, relation, tail) ids, in a training split and optionally two more.

    Args:
        train: An array, tensor, list or table [N, 3] of ids, which is copied. Repeated triples
            are dropped, and counted in `num_duplicates`.
        valid: The validation triples, in the same form. Repeats are kept.
        test: The test triples, in the same form. Repeats are kept.
        num_entities: The number of entities. The default is the largest id in any split, plus 1.
            If most ids below that default are unused, there is a `DataError`.
        num_relations: The number of relations, with the same default.
        entities: The label of each entity: a `Vocabulary`, a list, or a dict from label to id.
        relations: The label of each relation, in any of those forms.
        progress: Whether work that takes over a second shows a progress bar.

    Examples:
        >>> KnowledgeGraph([[0, 0, 1], [1, 0, 2], [0, 0, 1]])
        KnowledgeGraph(3 entities, 1 relations, train=2, valid=0, test=0, duplicates=1)
    """

    def __init__(
        self,
        train: Any,
        valid: Any = None,
        test: Any = None,
        num_entities: int | None = None,
        num_relations: int | None = None,
        *,
        entities: Any = None,
        relations: Any = None,
        progress: bool = True,
    ) -> None:
        counts, labels = (num_entities, num_relations), (entities, relations)
        data = pipeline.from_ids((train, valid, test), counts, labels, MemoryWorkspace(progress))
        self._data = data.frozen()

    @classmethod
    @unpacks_options()
    def load(
        cls,
        path: PathLike | Mapping[str, Any],
        *,
        progress: bool = True,
        **options: Unpack[LoadOptions],
    ) -> "KnowledgeGraph":
        """Read a saved graph, a table of triples, RDF, or a folder such as OpenKE's or OGB's.

        What no option settles is detected. If it cannot be, a DataError names the option to pass.

        Args:
            path: A file or a folder, local or by fsspec URL. Tables and id files may be compressed.
                The dict that OGB's `get_edge_split()` returns serves too.
            progress: Whether slow reading shows a progress bar.
            options: The format, the layout of the tables, and the ids to keep.
        """
        data = pipeline.load(path, checked_options(options), MemoryWorkspace(progress))
        return graph_of(data, cls)

    @classmethod
    @unpacks_options()
    def build(
        cls,
        source: PathLike,
        path: PathLike,
        memory: str | int = "2GB",
        *,
        temp_dir: PathLike | None = None,
        progress: bool = True,
        **options: Unpack[LoadOptions],
    ) -> "KnowledgeGraph":
        """Turn files that are larger than the memory into a saved graph, and return it, mapped.

        The graph has the ids, the rows and the batches that `load` and then `save` would give. This
        needs `torchkg-data[large]`. If it fails, an older file at `path` stays whole.

        Args:
            source: Whatever `load` reads, except OGB's pickles.
            path: The file to write.
            memory: The memory to use, such as "2GB", "512MiB" or a number of bytes. A map of ids,
                and the distinct times, are held in the memory beside this.
            temp_dir: The folder for temporary files. By default, it is that of `path`.
            progress: Whether each slow stage shows a progress bar.
            options: Those of `load`.
        """
        from torchkg_data.kg.graph.building import build

        folder = None if temp_dir is None else location(temp_dir)
        build(location(source), location(path), memory, folder, checked_options(options), progress)
        return cls.load(path, format="saved", progress=progress)

    @classmethod
    @unpacks_options()
    def from_labelled(
        cls,
        train: Any,
        valid: Any = None,
        test: Any = None,
        *,
        progress: bool = True,
        **options: Unpack[LabelOptions],
    ) -> "KnowledgeGraph":
        """Make a graph from tables of labels. By default, ids follow the labels' sorted order.

        Args:
            train: Rows, an array, a dict of columns, or a pandas or Arrow table. A label is text
                or an integer.
            valid: The validation triples, in any of those forms.
            test: The test triples, in any of those forms.
            progress: Whether slow work shows a progress bar.
            options: The columns and the ids to keep, as in `load`.

        Examples:
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> kg.train.tolist(), list(kg.entities)
            ([[1, 0, 0]], ['France', 'Paris'])
        """
        tables, checked = (train, valid, test), checked_options(options)
        return graph_of(pipeline.from_labelled(tables, checked, MemoryWorkspace(progress)), cls)

    def extend(
        self,
        rows: Any,
        split: str = "train",
        *,
        keep_pairs: bool | None = None,
        move_times: bool = False,
        progress: bool = True,
        **options: Unpack[FileOptions],
    ) -> "KnowledgeGraph":
        """Return a graph with more rows. No id changes, and new labels get the next ids.

        Args:
            rows: A table in memory or the path of one, laid out as the graph's own table was, or as
                `to_arrow` lays it out.
            split: The split at whose end the rows go. If the splits follow one another in time,
                rows that would make them overlap are refused.
            keep_pairs: By default, a row whose mirror is in another split is refused, unless the
                splits part their mirrors already. True refuses a row whose two entities are joined
                in another split, and False refuses neither.
            move_times: Accept a new time before the graph's last one, which gives later times new
                ids. By default, it is refused.
            progress: Whether slow work shows a progress bar.
            options: Those of `load` that say how to read a table, if it has another layout.

        Examples:
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> list(kg.extend([("Lyon", "in", "France")]).entities)
            ['France', 'Paris', 'Lyon']
        """
        split, work = choice("split", split, SPLITS), MemoryWorkspace(progress)
        keep_pairs = None if keep_pairs is None else flag("keep_pairs", keep_pairs)
        move_times = flag("move_times", move_times)
        grown = pipeline.extend(self._data.checked(), rows, split, options, move_times, work)
        timing.refuse_new_overlap(self._data, grown)
        for name in SPLITS if keep_pairs is not False else ():
            # A column of splits may have sent rows elsewhere.
            if name == split or len(grown.splits[name]) > len(self._data.splits[name]):
                mirror_leaks.refuse_parted(self._data, grown, name, bool(keep_pairs))
        return graph_of(grown)

    def split(
        self,
        valid: float = 0.1,
        test: float = 0.1,
        *,
        by: Literal["time"] | None = None,
        at: tuple[Any, Any] | None = None,
        relations: Any = None,
        keep_pairs: bool | None = None,
        seed: int = 0,
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """Return a graph with triples held out. Every entity and relation of train stays in train.

        Args:
            valid: The share of train to hold out for validation. An integer counts triples.
            test: The share or number to hold out for testing.
            by: "time" holds out the latest facts, with those of test last. It never cuts within one
                time, and an entity that is new at a held-out time is then not in train.
            at: The first time of valid and the first of test, in place of the shares. They are
                values as in the file, and not positions. None leaves that split out.
            relations: Hold out only triples of these relations, by label or by id. A share is then
                of their triples, and of any mirrors that go with them.
            keep_pairs: By default, a triple stays in one split with its mirror: its reverse under a
                symmetric relation, or under one that is stored as the inverse. True keeps all
                triples between two entities in one split, and False lets mirrors part.
            seed: The seed that decides which triples are held out.
            progress: Whether slow work shows a progress bar.
        """
        by_time = choice("by", by, ("time", None)) == "time" or at is not None
        if at is not None and (valid, test) != (0.1, 0.1):
            raise ValueError("give the shares valid and test, or the times in at, but not both")
        keep_pairs = None if keep_pairs is None else flag("keep_pairs", keep_pairs)
        _refuse_added_inverses(self._data.checked(), keep_pairs, by_time)
        options = splitting.SplitOptions(
            valid, test, seed_value(seed), by_time, at, relations, keep_pairs
        )
        with progress_bar("splitting", splitting.STAGES, show=progress, unit="stage") as bar:
            return graph_of(splitting.split(self._data.checked(), options, bar))

    def merged(self) -> "KnowledgeGraph":
        """Return a graph that has every split as train, so that it can be split anew.

        A row that repeats an earlier one in every column is dropped. False triples go to train too,
        and official candidates are left out.
        """
        return graph_of(reshaping.merged(self._data.checked()))

    def select(self, mask: Any) -> "KnowledgeGraph":
        """Return a graph with only some rows of train. No id changes, and valid and test stay.

        Args:
            mask: A bool for each row of train, or the numbers of the rows.
        """
        return graph_of(reshaping.selected(self._data.checked(), mask))

    def without_times(self) -> "KnowledgeGraph":
        """Return a graph in which each triple has one row: its first, in its earliest split."""
        return graph_of(without(self._data.checked(), [TIME] * (self.times is not None)))

    def before(
        self, time: Any, window: int | None = None, splits: str | Sequence[str] = ("train",)
    ) -> "KnowledgeGraph":
        """Return the graph as it was known before a time, with the same ids and `times`.

        Its train has the earlier facts in the order of time, and it has no valid and no test. It
        shares this graph's indexes, so making it costs nothing.

        Args:
            time: A date, or a position in `times`. The position `len(times)` is after every fact.
            window: Keep only the facts of this many of the latest `times` before it.
            splits: The splits whose facts count. Those of valid and test follow those of train.

        Examples:
            >>> visits = [("a", "visits", "b", "2014-05-01"), ("a", "visits", "c", "2014-06-01")]
            >>> KnowledgeGraph.from_labelled(visits, time=3).before("2014-06-01").train.tolist()
            [[0, 0, 1]]
        """
        whole = past.past_of(self._data, "before", splits)
        window = None if window is None else integer("window", window, 1)
        return graph_of(past.PastData(whole.before(one_time(self._data, "time", time), window)))

    def with_inverses(self) -> "KnowledgeGraph":
        """Return a graph that adds (t, r + num_relations, h) for each training triple (h, r, t)."""
        data = self._data.checked()
        if inverses.has_inverses(data) or inverses.has_named_inverses(data):
            raise DataError(
                "the graph has its inverse relations already: half of train is the inverses of the "
                "other half. Use the graph as it is, without with_inverses or inverses=True"
            )
        return graph_of(inverses.with_inverses(data))

    def with_entity_columns(
        self, table: Any, key: str | int = 0, **options: Unpack[KeyedOptions]
    ) -> "KnowledgeGraph":
        """Return a graph whose entities have the columns of a table. `entity_column` gives them.

        An entity without a row gets nulls, or keeps the values that it has. A key that is no label
        is passed over. A key with two different rows is a `DataError`, as is a table with no match.

        Args:
            table: A data frame, an Arrow table, rows, a dict of columns or from label to text, or
                the path of CSV, TSV, JSON or Parquet. Two columns without names give "text".
            key: The name or the position of the column that has the labels.
            options: How to read a file.

        Examples:
            >>> kg = KnowledgeGraph.from_labelled([("Q90", "in", "Q142")])
            >>> kg.with_entity_columns([("Q90", "Paris"), ("Q142", "France")]).entity_column("text")
            array(['France', 'Paris'], dtype=object)
        """
        return graph_of(keyed_tables.joined(self._data, "entity", table, key, **options))

    def with_relation_columns(
        self, table: Any, key: str | int = 0, **options: Unpack[KeyedOptions]
    ) -> "KnowledgeGraph":
        """Do as `with_entity_columns` does, for the relations.

        A relation from `with_inverses` has the values of its original, with "inverse " before text.

        Args:
            table: As in `with_entity_columns`.
            key: The name or the position of the column that has the labels.
            options: How to read a file.
        """
        return graph_of(keyed_tables.joined(self._data, "relation", table, key, **options))

    def save(self, path: PathLike, *, progress: bool = True) -> None:
        """Write the whole graph and the sampler's index to a file that `load` memory-maps.

        Args:
            path: The file to write. An old file is replaced in one step.
            progress: Whether slow writing shows a progress bar.
        """
        export.write(self._data.checked(), location(path), "saved", progress)

    def export(
        self,
        path: PathLike,
        format: str | None = None,
        *,
        drop: Sequence[str] = (),
        progress: bool = True,
    ) -> None:
        """Write the graph for other programs.

        Args:
            path: A new folder, which loads with the same ids. A path with a table's suffix, such
                as .csv or .txt.gz, gets one table of the training triples instead.
            format: "csv", "tsv", "parquet" or "openke". By default, the suffix of `path` says.
            drop: The parts to leave out: "time", "types", "negatives", "candidates", "valid",
                "test", "entity_columns", "relation_columns", or the name of an extra column. Any
                other part that the files cannot hold is a DataError.
                Without "time", a triple stays in its earliest split only.
            progress: Whether slow writing shows a progress bar.
        """
        format = export.format_named_by(location(path)) if format is None else format
        export.write(self._data.checked(), location(path), format, progress, drop)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # If the file holds another graph by now, the arrays themselves are pickled.
        if self._data.mapped_file and not graph_file.holds(*self._data.mapped_file):
            self._data.mapped_file = None
        if self._data.mapped_file is None:
            return super().__reduce_ex__(protocol)
        return _open_saved, (type(self), *self._data.mapped_file)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(graph_state(state, GraphData))
        self._data.frozen()  # Unpickled arrays are writeable.


def _refuse_added_inverses(data: GraphData, keep_pairs: bool | None, by_time: bool) -> None:
    problem = "call split before with_inverses: an inverse would be held out, or leak its triple"
    if data.has_inverses:
        raise DataError(problem)
    is_settled = keep_pairs is not None or by_time
    if not is_settled and inverses.has_inverses(data) and inverses.names_inverses(data.relations):
        advice = Advice("To hold out both directions together, pass {}", keep_pairs=True)
        raise DataError(problem, advice)


def _open_saved(kind: type[KnowledgeGraph], path: str, fingerprint: str) -> KnowledgeGraph:
    """Unpickle a mapped graph."""
    return graph_of(graph_file.load(path, None, False, fingerprint), kind)


def graph_of(data: GraphData, kind: type[KnowledgeGraph] = KnowledgeGraph) -> KnowledgeGraph:
    """Wrap a graph's data in the public class, or in a user's subclass of it."""
    graph = kind.__new__(kind)
    graph._data = data.frozen()
    return graph


def data_of(kg: object) -> GraphData:
    """Return the data inside a graph that a user has passed."""
    if not isinstance(kg, KnowledgeGraph):
        raise TypeError(
            f"expected a KnowledgeGraph, not {type(kg).__name__}: make one with "
            "KnowledgeGraph(triples) or KnowledgeGraph.load(path)"
        )
    return kg._data
