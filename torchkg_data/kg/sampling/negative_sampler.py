"""Sets up the native sampler over a graph, and checks that every triple has negatives to draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchkg_data._runtime.progress import progress_bar
from torchkg_data._sampler import Sampler
from torchkg_data.errors import DataError
from torchkg_data.kg.facts import Facts, Times, concatenated
from torchkg_data.kg.graph import KnowledgeGraph, data_of
from torchkg_data.kg.index.answer_index import AnswerIndex, build_index
from torchkg_data.kg.index.answer_table import SIDES
from torchkg_data.kg.sampling.pools import Pools
from torchkg_data.kg.sampling.strategies import PREPARATIONS, choose_strategy, weighted
from torchkg_data.kg.sampling.strategies.inputs import SideTables, StrategyInputs
from torchkg_data.kg.triples import COLUMNS, ENTITIES, RELATION, Triples

MAX_NEGATIVES = 2**30 - 1

Columns = tuple[int, ...]


@dataclass(frozen=True)
class SamplerSettings:
    """The checked options of a sampler. Most are those of `NormalSamplingDataset`."""

    neg_ent: int
    filtered: bool
    seed: int
    order: str  # This is "in order", "shuffled" or "with replacement".
    neg_rel: int = 0
    bernoulli: bool = False
    layout: str = "flat"
    strategy: str | None = None
    sides: Columns = ()  # In cross mode, a batch replaces one of these columns.
    chunk_size: int = 0  # The layout "shared" needs this.
    degree_power: float = 0.0
    pools: Pools | None = None  # Building the strategy's tables empties this.
    also_true: Triples | None = None  # No negative may be one of these triples either.
    compact: bool = False
    with_index: bool = False
    by_type: bool = False  # The keys of `pools` are types, and not relations.
    also_true_times: Times | None = None


class NegativeSampler:
    """The native sampler over a graph. It shares the graph's index, even in a pickle.

    The degrees and the Bernoulli odds are those of `counted`, which is by default the same graph.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        settings: SamplerSettings,
        progress: bool = False,
        counted: KnowledgeGraph | None = None,
    ) -> None:
        self._graph, self._settings, data = graph, settings, data_of(graph)
        self._counted = counted or graph
        data.require_int32()
        pools, power = settings.pools, settings.degree_power
        strategy = choose_strategy(settings.strategy, pools=bool(pools), degree_power=bool(power))
        if settings.chunk_size and settings.by_type:
            strategy = "weighted"  # With no `degree_power`, the weights are equal.
        self._strategy = strategy if settings.neg_ent else "uniform"
        self._own_indexes = self._index_also_true(progress)
        self.tables = self._build_tables(progress)
        indexes = self._make_native(progress)
        if settings.neg_ent and not settings.chunk_size:
            each_side: list[Columns] = [(side,) for side in settings.sides]
            for columns in each_side or [ENTITIES]:
                self._require_replacement("entity", indexes.get("entity"), columns)
        if settings.neg_rel:
            self._require_replacement("relation", indexes.get("relation"), (RELATION,))

    def _index_also_true(self, progress: bool) -> dict[Columns, AnswerIndex]:
        data, needed = data_of(self._graph), self._indexed().values()
        if self._settings.also_true is None or not needed:
            return {}
        # The training triples stay first, so that their rows are also those of the index.
        train = Facts(data.checked().train, data.facts().times)
        known = concatenated([train, self._also_true()])
        return {c: build_index(known, c, *data.sizes, progress=progress) for c in needed}

    def _also_true(self) -> Facts:
        if self._settings.also_true is None:
            return Facts(data_of(self._graph).train[:0])
        return Facts(self._settings.also_true, self._settings.also_true_times)

    def _build_tables(self, progress: bool) -> dict[int, SideTables]:
        data, settings = data_of(self._graph), self._settings
        if self._strategy == "weighted" and settings.chunk_size:
            weights = data_of(self._counted).degrees(), settings.degree_power
            if settings.by_type and data.types:
                return dict.fromkeys(ENTITIES, weighted.build_shared_by_type(data.types, *weights))
            return dict.fromkeys(ENTITIES, weighted.build_shared(*weights))
        if not (build := PREPARATIONS[self._strategy].build):
            return {}
        more, degrees = self._also_true(), data_of(self._counted).degrees()
        total = len(ENTITIES) * (len(data.train) + len(more))
        with progress_bar("preparing negatives", total, show=progress, unit="triple") as bar:
            options = settings.pools, settings.by_type, settings.degree_power, bar.update
            inputs = StrategyInputs(data, degrees, more if settings.filtered else None, *options)
            return {column: build(inputs, column) for column in ENTITIES}

    def _indexed(self) -> dict[str, Columns]:
        """Return the columns of each index that the sampler needs, by the index's name."""
        settings, needed = self._settings, dict[str, Columns]()
        if settings.filtered and settings.neg_ent and PREPARATIONS[self._strategy].uses_index:
            needed["entity"] = ENTITIES
        if settings.filtered and settings.neg_rel:
            needed["relation"] = (RELATION,)
        return needed

    def _make_native(self, progress: bool) -> dict[str, AnswerIndex]:
        """Set `prepare` to that method of a new native sampler, and return the indexes in use."""
        data, settings = data_of(self._graph), self._settings
        indexes = {
            name: self._own_indexes.get(columns) or data.index(columns, progress=progress)
            for name, columns in self._indexed().items()
        }
        arrays: dict[str, NDArray[Any]] = {"triples": data.train}
        if settings.also_true is not None:
            arrays["also_true"] = np.ascontiguousarray(settings.also_true, np.int32)
        if data.times is not None:
            arrays["times"] = data.time_ids["train"]
        for name, index in indexes.items():
            arrays |= {f"{name}.words": index.words, f"{name}.links": index.links}
            arrays[f"{name}.shift"] = np.array([index.shift], np.uint32)
        for side, column in SIDES.items() if self.tables else ():
            arrays |= {f"{side}.{name}": a for name, a in self.tables[column].arrays.items()}
        if bernoulli := bool(settings.bernoulli and settings.neg_ent and not settings.sides):
            arrays["head_limits"] = _head_limits(
                data_of(self._counted).index(ENTITIES, progress=progress)
            )
        self.prepare = Sampler(
            arrays,
            strategy=self._strategy,
            layout=settings.layout,
            order=settings.order,
            triples=len(data.train),
            entities=len(data.entities),
            relations=len(data.relations),
            neg_ent=settings.neg_ent,
            neg_rel=settings.neg_rel,
            chunk_size=settings.chunk_size,
            bernoulli=bernoulli,
            filter_entities="entity" in indexes,
            filter_relations="relation" in indexes,
            seed=settings.seed,
            compact=settings.compact,
            with_index=settings.with_index,
        ).prepare
        return indexes

    def _require_replacement(self, kind: str, index: AnswerIndex | None, columns: Columns) -> None:
        """Raise a DataError for a triple that has no legal replacement in any of `columns`."""
        data = data_of(self._graph)
        candidates = len(data.relations if kind == "relation" else data.entities)
        row, cause = 0, f"the graph has only one {kind}, so even filtered=False has nothing to draw"
        if candidates > 1:
            stuck: Any = True
            for column in columns:
                if column in self.tables and self.tables[column].stuck is not None:
                    stuck = stuck & self.tables[column].stuck
                elif index is not None and index.largest_group >= candidates:
                    stuck = stuck & (index.answer_counts(column)[: len(data.train)] == candidates)
                else:
                    return
            if not stuck.any():
                return
            row = int(stuck.argmax())
            cause = (
                f"every {kind} that can be drawn there gives a true triple. Pass filtered=False to "
                "allow those as negatives"
            )
        place = " or ".join(COLUMNS[column] for column in columns)
        triple = data.describe(data.train[row])
        raise DataError(f"no negative can replace the {place} of the triple {triple}: {cause}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "prepare"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._make_native(progress=False)


def _head_limits(index: AnswerIndex) -> NDArray[np.int32]:
    """Return, for each relation, the largest 31-bit coin that replaces the head.

    With n triples, tph is n / (distinct heads) and hpt is n / (distinct tails). So
    tph / (tph + hpt) is tails / (heads + tails). Each query for heads is one distinct tail.
    """
    tails, heads = index.queries.astype(np.int64)
    unseen = heads + tails == 0  # Only a held-out triple can have such a relation.
    return np.asarray(((tails + unseen) << 31) // (heads + tails + 2 * unseen) - 1, np.int32)
