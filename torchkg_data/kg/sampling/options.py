"""The options of a graph's training datasets, which its datamodule takes too."""

from pathlib import Path
from typing import Annotated, Any, Literal

from torchkg_data._runtime.options import Default
from torchkg_data.loading.options import BatchOptions, ThreadedOptions


class SamplingOptions(ThreadedOptions, total=False):
    """The options of every dataset that draws negatives.

    Attributes:
        neg_ent: The number of each positive's negatives that replace an entity.
        filtered: Never draw a training triple. If False, only the positive itself is avoided.
        filter_by: More triples that no negative may be: names of splits, ids [N, 3], or a list
            such as `["valid", ids]`. On a graph with times, ids [N, 3] hold at every time, and ids
            [N, 4] at one.
        degree_power: Draw each entity in proportion to its degree in train, raised to this power.
        pools: "type" draws among the entities of the replaced one's type. "train" draws among those
            that train has on that side of the relation. The path of OpenKE's type_constrain.txt
            does the like, but a file that was made from the held-out triples too is a `DataError`.
            A triple whose pool has no legal member draws from all entities, and is counted in
            `num_fallbacks`.
        subsampling: Add `weights` [B]: 1 / sqrt(n(h, r) + n(r, t) + 6), from the counts in train.
        with_index: Add `index` [B]: each positive's row in its split.
        progress: Show a progress bar while a large graph is indexed.
    """

    neg_ent: Annotated[int, Default(1)]
    filtered: Annotated[bool, Default(True)]
    filter_by: Annotated[Any, Default(None)]
    degree_power: Annotated[float, Default(0.0)]
    pools: Annotated[str | Path | None, Default(None)]
    subsampling: Annotated[bool, Default(False)]
    with_index: Annotated[bool, Default(False)]
    progress: Annotated[bool, Default(True)]


class SharedOptions(SamplingOptions, total=False):
    """The options of shared sampling.

    Attributes:
        compact: Add `entity_ids` [U]: each entity of the batch once, in ascending order. Every
            other entity id in the batch is then a position in `entity_ids`.
    """

    compact: Annotated[bool, Default(False)]


class CrossOptions(SharedOptions, total=False):
    """The options of cross sampling.

    Attributes:
        layout: "flat" for a `FlatBatch`, or "grouped" for a `GroupedBatch`.
        strategy: "uniform", "pooled" or "weighted". By default `pools` and `degree_power` decide.
    """

    layout: Annotated[str, Default("flat")]
    strategy: Annotated[str | None, Default(None)]


class NormalOptions(CrossOptions, total=False):
    """The options of normal sampling.

    Attributes:
        neg_rel: The number of each positive's negatives that replace the relation. They come last.
        bernoulli: Replace the head with probability tph / (tph + hpt) instead of 1 / 2. These are
            the relation's mean tails per head and mean heads per tail.
    """

    neg_rel: Annotated[int, Default(0)]
    bernoulli: Annotated[bool, Default(False)]


class SubgraphOptions(SamplingOptions, total=False):
    """The options of sampling with subgraphs.

    Attributes:
        hide: The edges to leave out before the draw. "triple" hides the batch's positives and their
            inverses, "pair" every edge between a positive's two entities, and None nothing. "auto"
            is "triple", and hides mirrors too unless train has those of the held-out triples.
        inverses: Add an edge of type r + num_relations from each tail to its head. By default they
            are added unless the graph comes from `with_inverses`.
        history: On a graph with times, "past" gives batches of one time, whose edges are all
            earlier. "all" mixes the times, and takes edges from all of train, the future included.
        window: Take edges from only this many of the latest `kg.times` before the batch's own.
    """

    hide: Annotated[Literal["auto", "triple", "pair"] | None, Default("auto")]
    inverses: Annotated[bool | None, Default(None)]
    history: Annotated[Literal["past", "all"], Default("past")]
    window: Annotated[int | None, Default(None)]


class OneToManyOptions(BatchOptions, total=False):
    """The options of 1-to-N training.

    Attributes:
        side: The end to predict: "head", "tail" or "both". If the model scores only tails, use
            "tail" on `kg.with_inverses()` instead of "both".
        dense: Give `labels` [B, num_entities] in place of the sparse `answers`.
        label_smoothing: A value e turns each dense label y into (1 - e) * y + e / num_entities.
    """

    side: Annotated[Literal["head", "tail", "both"], Default("tail")]
    dense: Annotated[bool, Default(False)]
    label_smoothing: Annotated[float, Default(0.0)]
