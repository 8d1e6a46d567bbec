"""The options of ranking a split, which link prediction and forecasting share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

import torch

from torchkg_data._io.opening import PathLike
from torchkg_data._runtime.options import Default

Ties = Literal["realistic", "optimistic", "pessimistic"]


class RankingOptions(TypedDict, total=False):
    """The options of an evaluation by ranks.

    Attributes:
        ks: The values of k.
        side: The end to predict, as in `LinkPredictionDataset`. By default it is both.
        ties: How to rank the true answer among equal scores, as in `RankAccumulator`.
        device: The device of the int64 ids that `score` gets. By default, it is the CPU.
        batch_size: The number of queries in one call. By default, a call has about 2**20 scores.
        filtered: Leave the other true answers of all splits out of each ranking.
        filter_by: The facts to leave out instead, as in `LinkPredictionDataset`.
        pools: Rank only within a type or a relation's pool, as in `LinkPredictionDataset`.
        candidates: Rank only against fixed lists, or against this many drawn entities, as in
            `LinkPredictionDataset`.
        seed: Fixes the candidates that are drawn.
        by_side: Add figures such as "head/mrr".
        by_relation: Add figures such as "relation/3/mrr", as in `RankAccumulator.compute`.
        all_ranks: Share the work among a process group. Every rank must then make the call.
        progress: Show a progress bar if the work takes a while.
    """

    ks: Annotated[Sequence[int], Default((1, 3, 10))]
    side: Annotated[Literal["head", "tail", "both"] | None, Default(None)]
    ties: Annotated[Ties, Default("realistic")]
    device: Annotated[torch.device | str | None, Default(None)]
    batch_size: Annotated[int | None, Default(None)]
    filtered: Annotated[bool, Default(True)]
    filter_by: Annotated[Any, Default(None)]
    pools: Annotated[PathLike | None, Default(None)]
    candidates: Annotated[Mapping[str, Any] | str | int | None, Default(None)]
    seed: Annotated[int, Default(0)]
    by_side: Annotated[bool, Default(False)]
    by_relation: Annotated[bool | Literal["label"], Default(False)]
    all_ranks: Annotated[bool, Default(True)]
    progress: Annotated[bool, Default(True)]
