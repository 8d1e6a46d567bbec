"""The public class of a knowledge graph."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex

from torchkg_data._io.opening import PathLike, location
from torchkg_data._migrations import graph_state
from torchkg_data._runtime.arguments import choice, flag, seed_value
from torchkg_data._runtime.progress import progress_bar
from torchkg_data.errors import warn
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.formats import registry, saved
from torchkg_data.kg.formats.assembling import graph_of_tables
from torchkg_data.kg.formats.options import LoadOptions
from torchkg_data.kg.formats.tables import MemoryTable
from torchkg_data.kg.graph import extending, inverses, splitting
from torchkg_data.kg.graph.from_ids import graph_of_ids
from torchkg_data.kg.graph.view import GraphView
from torchkg_data.kg.triples import SPLITS


class KnowledgeGraph(GraphView):
    """Triples of (head, relation, tail) ids, in a training split and optionally two more.

    Args:
        train: An array, tensor, list or table [N, 3] of ids, which is copied. Repeated triples
            are dropped, and counted in `num_duplicates`.
        valid: The validation triples, in the same form. Repeats are kept.
        test: The test triples, in the same form. Repeats are kept.
        num_entities: The number of entities. The default is the largest id in any split, plus 1.
            If most ids below that default are unused, there is a `DataWarning`.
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
        self._data = graph_of_ids((train, valid, test), counts, labels, progress)

    @classmethod
    def load(
        cls,
        path: PathLike | Mapping[str, Any],
        *,
        columns: Sequence[str] | Sequence[int] | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        quoted: bool | None = None,
        skip_rows: int = 0,
        encoding: str | None = None,
        format: str | None = None,
        files: Mapping[str, str | Sequence[str]] | None = None,
        entities: Any = None,
        relations: Any = None,
        grow: bool = False,
        ids: bool = False,
        time: str | int | None = None,
        types: Sequence[str | int] | None = None,
        truth: str | int | None = None,
        extra: Sequence[str | int] = (),
        verify: bool = False,
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """Read a saved graph, a table of triples, RDF, or a folder such as OpenKE's or OGB's.

        What is left as None is detected. If it cannot be, a DataError names the argument to pass.

        Args:
            path: A file or a folder, local or by fsspec URL. Tables and id files may be gzipped.
                The dict that OGB's `get_edge_split()` returns serves too.
            columns: The names or the positions of a table's head, relation and tail.
            delimiter: The tab, comma, semicolon, space or "|" between the fields of a table.
            header: Whether the first row of a table names its columns.
            quoted: Whether a pair of quotes encloses a field. If False, quotes are text.
            skip_rows: The number of lines to skip at the top of each table.
            encoding: The encoding of text that is neither UTF-8 nor marked as UTF-16.
            format: The name of a format, such as "csv", "parquet", "openke" or "saved". For a
                folder, a table's format applies to each table.
            files: The names of a folder's tables for any of the splits, such as
                `{"train": ["train.txt", "facts.txt"]}`. The other splits are found by their names.
            entities: The ids to keep: a `Vocabulary`, a list of labels, a dict from label to id, or
                the path of a map or of a graph. A label that it lacks is a `DataError`.
            relations: The ids to keep for the relations, in any of those forms.
            grow: Give an unknown label the next id instead.
            ids: Keep the files' own ids, and follow the maps beside them, such as entity2id.txt.
            time: The column of each fact's time: whole numbers, or ISO dates or timestamps. Like
                the next three, it is given by its name or by its position from 0.
            types: The columns of the head's type and of the tail's. An entity's label is then
                its type and its name, as in "gene::TP53".
            truth: A column in which -1, 0 or false moves a row to `negatives`.
            extra: More columns to keep, for `column`. Of repeated rows, the first gives the values.
            verify: Whether to read all of a saved graph and check its checksums.
            progress: Whether slow reading shows a progress bar.
        """
        of_tables = (columns, delimiter, header, quoted, skip_rows, encoding)
        of_ids, beside = (entities, relations, grow, ids), (time, types, truth, extra)
        options = LoadOptions(*of_tables, format, verify, progress, files, *of_ids, *beside)
        if isinstance(path, Mapping):
            return graph_of(registry.read_dicts(path, options), cls)
        return graph_of(registry.read(location(path), options), cls)

    @classmethod
    def build(
        cls,
        source: PathLike,
        path: PathLike,
        memory: str | int = "2GB",
        *,
        temp_dir: PathLike | None = None,
        progress: bool = True,
        **options: Any,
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
        from torchkg_data.kg.building.builder import build

        if unknown := options.keys() - inspect.signature(cls.load).parameters.keys():
            raise TypeError(f"build and load have no option {min(unknown)!r}")
        folder = None if temp_dir is None else location(temp_dir)
        build(
            location(source),
            location(path),
            memory,
            folder,
            LoadOptions(**options, progress=progress),
        )
        return cls.load(path, format="saved", progress=progress)

    @classmethod
    def from_labelled(
        cls,
        train: Any,
        valid: Any = None,
        test: Any = None,
        *,
        columns: Sequence[str] | Sequence[int] | None = None,
        entities: Any = None,
        relations: Any = None,
        grow: bool = False,
        ids: bool = False,
        time: str | int | None = None,
        types: Sequence[str | int] | None = None,
        truth: str | int | None = None,
        extra: Sequence[str | int] = (),
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """Make a graph from tables of labels. By default, ids follow the labels' sorted order.

        Args:
            train: Rows, an array, a dict of columns, or a pandas or Arrow table. A label is text
                or an integer.
            valid: The validation triples, in any of those forms.
            test: The test triples, in any of those forms.
            columns: The names or the positions of the head, relation and tail.
            entities: The ids to keep for the entities, as in `load`.
            relations: The ids to keep for the relations.
            grow: Give an unknown label the next id.
            ids: Take whole numbers for the ids themselves.
            time: The column of each fact's time, as in `load`.
            types: The columns of the head's type and of the tail's.
            truth: A column that marks false triples.
            extra: More columns to keep.
            progress: Whether slow work shows a progress bar.

        Examples:
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> kg.train.tolist(), list(kg.entities)
            ([[1, 0, 0]], ['France', 'Paris'])
        """
        options = LoadOptions(
            columns,
            progress=progress,
            entities=entities,
            relations=relations,
            grow=grow,
            ids=ids,
            time=time,
            types=types,
            truth=truth,
            extra=extra,
        )
        given: tuple[Any, ...] = ([] if train is None else train, valid, test)
        tables = {
            split: [MemoryTable(split, options, table)]
            for split, table in zip(SPLITS, given, strict=True)
            if table is not None
        }
        return graph_of(graph_of_tables(tables, registry.with_vocabularies(options)), cls)

    def extend(
        self, rows: Any, split: str = "train", *, progress: bool = True, **options: Any
    ) -> "KnowledgeGraph":
        """Return a graph with more rows. No id changes, and new labels get the next ids.

        Args:
            rows: A table in memory or the path of one, laid out as the graph's own table was, or as
                `to_arrow` lays it out. A fact that train has already keeps its old extra values.
            split: The split at whose end the rows go.
            progress: Whether slow work shows a progress bar.
            options: Those of `load` that say how to read a table, if it has another layout.

        Examples:
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> list(kg.extend([("Lyon", "in", "France")]).entities)
            ['France', 'Paris', 'Lyon']
        """
        split = choice("split", split, SPLITS)
        return graph_of(extending.extend(self._data.checked(), rows, split, options, progress))

    def split(
        self,
        valid: float = 0.1,
        test: float = 0.1,
        *,
        by: Literal["time"] | None = None,
        relations: Any = None,
        keep_pairs: bool = False,
        seed: int = 0,
        progress: bool = True,
    ) -> "KnowledgeGraph":
        """Return a graph with triples held out. Every entity and relation of train stays in train.

        Args:
            valid: The share of train to hold out for validation. An integer counts triples.
            test: The share or number to hold out for testing.
            by: "time" holds out the latest facts, with those of test last. It never cuts within one
                time, and an entity that is new at a held-out time is then not in train.
            relations: Hold out only triples of these relations, by label or by id. A share is then
                of their triples.
            keep_pairs: Keep all triples between two entities, in either direction, in one split.
            seed: The seed that decides which triples are held out.
            progress: Whether slow work shows a progress bar.
        """
        leak = "the inverse of a held-out triple would leak it"
        if self._data.has_inverses or inverses.names_inverses(self.relations):
            raise ValueError(f"call split before with_inverses: {leak}")
        self._warn_of_inverses(leak)
        by_time = choice("by", by, ("time", None)) == "time"
        keep_pairs = flag("keep_pairs", keep_pairs)
        options = splitting.SplitOptions(
            valid, test, seed_value(seed), by_time, relations, keep_pairs
        )
        with progress_bar("splitting", splitting.STAGES, show=progress, unit="stage") as bar:
            return graph_of(splitting.split(self._data.checked(), options, bar))

    def with_inverses(self) -> "KnowledgeGraph":
        """Return a graph that adds (t, r + num_relations, h) for each training triple (h, r, t)."""
        if self._data.has_inverses:
            raise ValueError("the graph has its inverse relations already")
        self._warn_of_inverses("inverses are being added for the second time")
        return graph_of(inverses.with_inverses(self._data.checked()))

    def _warn_of_inverses(self, harm: str) -> None:
        if inverses.ends_with_inverses(self._data.checked()):
            problem = f"half of train is the inverses of the other half, so {harm}"
            warn(problem)

    def save(self, path: PathLike, *, progress: bool = True) -> None:
        """Write the whole graph and the sampler's index to a file that `load` memory-maps.

        Args:
            path: The file to write. An old file is replaced in one step.
            progress: Whether slow writing shows a progress bar.
        """
        registry.write(self._data.checked(), location(path), "saved", progress)

    def export(self, path: PathLike, format: str | None = None, *, progress: bool = True) -> None:
        """Write the graph for other programs.

        Args:
            path: A new folder, which loads with the same ids. A path with a table's suffix, such
                as .csv or .txt.gz, gets one table of the training triples instead.
            format: "csv", "tsv", "parquet" or "openke". By default, the suffix of `path` says.
            progress: Whether slow writing shows a progress bar.
        """
        format = registry.format_named_by(location(path)) if format is None else format
        registry.write(self._data.checked(), location(path), format, progress)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # If the file holds another graph by now, the arrays themselves are pickled.
        if self._data.mapped_file and not saved.holds(*self._data.mapped_file):
            self._data.mapped_file = None
        if self._data.mapped_file is None:
            return super().__reduce_ex__(protocol)
        return _open_saved, (type(self), *self._data.mapped_file)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(graph_state(state, GraphData))
        self._data.__post_init__()  # Unpickled arrays are writeable.


def _open_saved(kind: type[KnowledgeGraph], path: str, fingerprint: str) -> KnowledgeGraph:
    """Unpickle a mapped graph."""
    return graph_of(saved.load(path, fingerprint, verify=False, progress=False), kind)


def graph_of(data: GraphData, kind: type[KnowledgeGraph] = KnowledgeGraph) -> KnowledgeGraph:
    """Wrap a graph's data in the public class, or in a user's subclass of it."""
    graph = kind.__new__(kind)
    graph._data = data
    return graph


def data_of(kg: object) -> GraphData:
    """Return the data inside a graph that a user has passed."""
    if not isinstance(kg, KnowledgeGraph):
        raise TypeError(
            f"expected a KnowledgeGraph, not {type(kg).__name__}: make one with "
            "KnowledgeGraph(triples) or KnowledgeGraph.load(path)"
        )
    return kg._data
