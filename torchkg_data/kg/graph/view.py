"""All that can be read from a graph: its ids, labels, columns, edges and figures."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import Unpack

from torchkg_data._io.report import Summary
from torchkg_data._runtime.arguments import choice, integer, seed_value
from torchkg_data._runtime.threads import thread_count
from torchkg_data.kg.batches import Subgraph
from torchkg_data.kg.columns import TIME
from torchkg_data.kg.data import GraphData
from torchkg_data.kg.export.columns import columns_of, values_of
from torchkg_data.kg.graph import lookups, past, plots, summary
from torchkg_data.kg.graph.given import checked_split, ids_below, like
from torchkg_data.kg.graph.neighbourhoods import Neighbourhoods, checked_fanouts, whole_train
from torchkg_data.kg.index.answer_table import Side
from torchkg_data.kg.ingest import pipeline
from torchkg_data.kg.ingest.options import FileOptions
from torchkg_data.kg.ingest.workspace.memory import MemoryWorkspace
from torchkg_data.kg.label_columns import as_numpy
from torchkg_data.kg.triples import SPLITS, Triples, read_only
from torchkg_data.vocabulary import Vocabulary


class GraphView:
    """The base of `KnowledgeGraph`, which adds the ways to make and to store a graph."""

    _data: GraphData

    @property
    def train(self) -> Triples:
        """The training triples, a read-only array [N, 3], in input order."""
        return self._data.splits["train"]

    @property
    def valid(self) -> Triples:
        """The validation triples as they were given, a read-only array [N, 3]. N may be 0."""
        return self._data.splits["valid"]

    @property
    def test(self) -> Triples:
        """The test triples as they were given, a read-only array [N, 3]. N may be 0."""
        return self._data.splits["test"]

    @property
    def entities(self) -> Vocabulary:
        """The entities' labels. In a graph without labels, a label is the digits of its id."""
        return self._data.entities

    @property
    def relations(self) -> Vocabulary:
        """The relations' labels."""
        return self._data.relations

    @property
    def num_entities(self) -> int:
        """The number of entities, whose ids run from 0."""
        return len(self._data.entities)

    @property
    def num_relations(self) -> int:
        """The number of relations, whose ids run from 0."""
        return len(self._data.relations)

    @property
    def num_duplicates(self) -> int:
        """The number of repeated training triples that were dropped."""
        return self._data.duplicates

    @property
    def num_unseen_entities(self) -> int:
        """The number of entities that are in valid or test, but not in train."""
        return summary.unseen_entities(self._data.checked())

    @property
    def times(self) -> NDArray[Any] | None:
        """The distinct times in order, as int64 or datetime64. A graph without times has None."""
        return self._data.times

    @property
    def types(self) -> Vocabulary | None:
        """The labels of the entities' types. A graph without types has None."""
        return None if self._data.types is None else self._data.types.names

    @property
    def entity_types(self) -> NDArray[np.int32] | None:
        """Each entity's id in `types`, a read-only array [num_entities], or None."""
        return None if self._data.types is None else self._data.types.ids

    def column(self, name: str | int, split: str = "train") -> NDArray[Any]:
        """Return a read-only array that has a value for each row of a split.

        Args:
            name: "time" for positions in `times`, or an extra column. Where the table had no
                header, that column is named by its position. A missing number is NaN.
            split: "train", "valid" or "test".
        """
        facts = self._data.facts(choice("split", split, SPLITS))
        if name == TIME and facts.times is not None:
            return facts.times
        if str(name) not in facts.extra:
            names = [TIME] * (facts.times is not None) + list(facts.extra)
            raise KeyError(
                f"the graph has the columns {names}, and no {name!r}. Load it with extra"
            )
        self._data.checked()
        return read_only(as_numpy(facts.extra[str(name)]))

    def entity_column(self, name: str) -> NDArray[Any]:
        """Return a read-only array that has a value for each entity, by id.

        Vectors are [num_entities, D]. A missing number is NaN, and a missing text is None.

        Args:
            name: The name of the column, such as "text". `summary` lists the names.
        """
        return read_only(as_numpy(self._data.label_column("entity", str(name))))

    def relation_column(self, name: str) -> NDArray[Any]:
        """Return what `entity_column` does, for each relation.

        Args:
            name: The name of the column.
        """
        return read_only(as_numpy(self._data.label_column("relation", str(name))))

    def negatives(self, split: str = "train") -> Triples:
        """Return the triples that the files mark as false, a read-only array [N, 3]. N may be 0.

        Args:
            split: "train", "valid" or "test".
        """
        found = self._data.negatives.get(choice("split", split, SPLITS))
        return read_only(found.triples) if found else self.train[:0]

    def encode(
        self, rows: Any, *, progress: bool = False, **options: Unpack[FileOptions]
    ) -> Triples:
        """Return the ids [N, 3] of each row's triple. An unknown label is a `DataError`.

        Args:
            rows: A table in memory or the path of one, laid out as the graph's own table was, or as
                `to_arrow` lays it out.
            progress: Whether slow reading shows a progress bar.
            options: Those of `load` that say how to read a table, if it has another layout.

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> kg = KnowledgeGraph.from_labelled([("Paris", "in", "France")])
            >>> kg.encode([("France", "in", "Paris")]).tolist()
            [[0, 0, 1]]
        """
        return pipeline.encode(self._data.checked(), rows, options, MemoryWorkspace(progress))

    def contains(
        self, triples: Any, splits: str | Sequence[str] = ("train",), *, times: Any = None
    ) -> Any:
        """Say whether each triple is in any of the splits.

        Args:
            triples: Ids [..., 3]. A tensor gives a bool tensor [...] on its device, and anything
                else gives an array.
            splits: Any of "train", "valid" and "test".
            times: On a graph with times, dates or positions in `times`, for the first axes of
                `triples`. A fourth column serves too. Without them, a fact at any time counts.

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> KnowledgeGraph([[0, 0, 1]]).contains([[0, 0, 1], [1, 0, 0]]).tolist()
            [True, False]
        """
        return like(triples, lookups.contains(self._data, triples, splits, times))

    def answers(
        self,
        entities: Any,
        relations: Any,
        side: Side,
        splits: str | Sequence[str] = ("train",),
        *,
        times: Any = None,
    ) -> Any:
        """Return [2, M]: (row, entity) for each distinct answer of each query, in ascending order.

        Args:
            entities: The id that each query gives. A tensor gives a tensor on its device, and
                anything else gives an array.
            relations: The relation of each query, or one relation for all.
            side: The end that is asked for: "head" or "tail".
            splits: Any of "train", "valid" and "test".
            times: On a graph with times, dates or positions in `times`. By default, any counts.

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> KnowledgeGraph([[0, 0, 1], [0, 0, 2]]).answers([1, 0], 0, "tail").tolist()
            [[1, 1], [1, 2]]
        """
        return like(entities, lookups.answers(self._data, entities, relations, side, splits, times))

    def history(
        self,
        entities: Any,
        relations: Any,
        side: Side,
        before: Any,
        last: int | None = None,
        splits: str | Sequence[str] = ("train",),
    ) -> Any:
        """Return [4, M]: (row, relation, answer, time) for each earlier fact of each query.

        The rows ascend, and the latest facts of a row come first.

        Args:
            entities: The id that each query gives. A tensor gives a tensor on its device, and
                anything else gives an array.
            relations: The relation of each query, one relation for all, or None for every relation.
            side: The end that is asked for: "head" or "tail".
            before: The time of each query, or one for all: a date, or a position in `times`.
            last: The most facts that a query gets. Of one time's facts, the later rows count first.
            splits: Any of "train", "valid" and "test".

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> visits = [("a", "visits", "b", "2014-05-01"), ("a", "visits", "c", "2014-06-01")]
            >>> kg = KnowledgeGraph.from_labelled(visits, time=3)
            >>> kg.history(0, 0, "tail", before="2014-07-01").T.tolist()
            [[0, 0, 2, 1], [0, 0, 1, 0]]
        """
        found = past.history(self._data, entities, relations, side, before, last, splits)
        return like(entities, found)

    def edges(self, inverses: bool | None = None) -> tuple[Tensor, Tensor]:
        """Return train as new int64 tensors: `edge_index` [2, E] and `edge_type` [E].

        Edge i is `train[i]`, and leads from its head to its tail.

        Args:
            inverses: Add edge N + i, which leads back and has the type r + `num_relations`. By
                default they are added unless the graph comes from `with_inverses`.
        """
        return lookups.edges(self._data, lookups.adds_inverses(self._data, inverses))

    def edges_between(self, heads: Any, tails: Any, inverses: bool | None = None) -> Any:
        """Return the ascending positions in `edges()` of all edges that join a pair, either way.

        Args:
            heads: One entity of each pair. A tensor gives a tensor on its device, and anything else
                gives an array.
            tails: The other entity of each pair.
            inverses: The value that was given to `edges`.

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> KnowledgeGraph([[0, 0, 1], [1, 0, 2], [1, 1, 0]]).edges_between([0], [1]).tolist()
            [0, 2, 3, 5]
        """
        inverses = lookups.adds_inverses(self._data, inverses)
        return like(heads, lookups.edges_between(self._data, heads, tails, inverses))

    def subgraph(
        self, seeds: Any, fanouts: Sequence[int], seed: int = 0, *, inverses: bool | None = None
    ) -> Subgraph:
        """Sample the edges of train that lead to some entities, hop by hop.

        Each entity is expanded once, in the hop after it is reached, so each edge comes once. A
        graph from `before` adds `edge_times`.

        Args:
            seeds: The ids of the entities. They come first in `entity_ids`, in this order and
                without their repeats.
            fanouts: For each hop, the most incoming edges that a node gets. They are drawn
                uniformly and without replacement. -1 takes all.
            seed: Fixes the draws.
            inverses: Count the inverse edges too, as in `edges`.

        Examples:
            >>> from torchkg_data import KnowledgeGraph
            >>> kg = KnowledgeGraph([[0, 0, 1], [1, 0, 2]])
            >>> found = kg.subgraph([2], [-1, -1], inverses=False)
            >>> found["entity_ids"].tolist(), found["edge_index"].tolist()
            ([2, 1, 0], [[1, 2], [0, 1]])
        """
        data, key = self._data, (seed_value(seed), 0, 0)
        sampler, inverses = (
            Neighbourhoods(checked_fanouts(fanouts)),
            lookups.adds_inverses(data, inverses),
        )
        seeds = ids_below("seeds", seeds, self.num_entities)
        if not isinstance(data, past.PastData):
            return cast(
                Subgraph, sampler.sample(whole_train(data, inverses), seeds, key, thread_count())
            )
        found = sampler.sample(data.past.message_graph(inverses), seeds, key, thread_count())
        ids, times = found["edge_ids"].numpy(), found["edge_times"].numpy()
        ids[:] = data.past.edge_positions(ids, times, inverses)
        return cast(Subgraph, found)

    def to_arrow(self, split: str = "train") -> Any:
        """Return a split as an Arrow table of labels.

        Its columns are `head`, `relation` and `tail`, then any `time`, `head_type` and `tail_type`,
        and then the extra columns.

        Args:
            split: "train", "valid" or "test".
        """
        import pyarrow as pa

        facts = self._data.checked().facts(choice("split", split, SPLITS))
        columns = columns_of(self._data, facts)
        return pa.table(values_of(columns.values()), list(columns))

    def to_pandas(self, split: str = "train") -> Any:
        """Return a split as a data frame of labels, with the columns of `to_arrow`.

        Args:
            split: "train", "valid" or "test".
        """
        return self.to_arrow(split).to_pandas(date_as_object=False)

    def summary(self, *, progress: bool = True) -> Summary:
        """Return sizes, degrees, kinds of relation and leaks, in a dict that prints as tables.

        Args:
            progress: Whether slow indexing shows a progress bar.
        """
        checked_split(self._data, "train")
        return Summary(summary.summarise(self._data, progress))

    def plot_degrees(self, ax: Any = None) -> Any:
        """Plot how many entities have each degree, and return the axes.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.
        """
        return plots.plot_degrees(self._data.checked(), ax)

    def plot_relations(self, ax: Any = None, *, most: int = 20) -> Any:
        """Plot how many training triples the commonest relations have, and return the axes.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.
            most: The number of relations to show.
        """
        return plots.plot_relations(self._data.checked(), ax, integer("most", most, 1))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(rows):,}" for name, rows in self._data.splits.items())
        duplicates = f", duplicates={self.num_duplicates:,}" if self.num_duplicates else ""
        return (
            f"KnowledgeGraph({self.num_entities:,} entities, {self.num_relations:,} relations, "
            f"{sizes}{duplicates})"
        )

    def _repr_html_(self) -> str | None:
        return self.summary()._repr_html_() if len(self.train) else None
