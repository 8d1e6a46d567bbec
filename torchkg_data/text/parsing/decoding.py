"""Turns a parser's predictions for a batch back into the heads and labels of each sentence."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice
from torchkg_data.text.parsing.batch import IGNORED
from torchkg_data.text.treebank.columns import UNANNOTATED


class _Fields(NamedTuple):
    index: int  # type: ignore[assignment]
    heads: list[int | None]
    rels: list[str]


class Parse(_Fields):
    """A tuple of a sentence's `index`, its `heads` and its `rels`, as `Treebank.save` takes them.

    Its attribute `tags` has the labels of each kind of tag that was decoded.
    """

    tags: dict[str, list[str]]


def checked_predictions(key: str, predicted: Any, batch: Mapping[str, Any]) -> Tensor:
    ids = torch.as_tensor(predicted, device=batch[key].device)
    if ids.shape != batch[key].shape or ids.is_floating_point():
        raise ValueError(
            f"{key} must be integers of the shape {list(batch[key].shape)}, with the root in "
            f"column 0, not {ids.dtype} {list(ids.shape)}"
        )
    return ids


def decode(
    batch: Mapping[str, Any],
    arcs: Any,
    predicted: Mapping[str, Any],
    vocabularies: Mapping[str, Mapping[str, int]],
) -> list[Parse]:
    """`predicted` and `vocabularies` have the key "rels", and a key for each kind of tag."""
    ids = {
        choice("a key of tags", key, vocabularies): checked_predictions(key, own, batch).tolist()
        for key, own in predicted.items()
    }
    labels = {k: {IGNORED: UNANNOTATED} | {i: s for s, i in vocabularies[k].items()} for k in ids}
    heads, parses = checked_predictions("arcs", arcs, batch).tolist(), []
    lengths, repeated = batch["word_mask"].sum(1).tolist(), batch.get("repeated")
    for row, (index, length) in enumerate(zip(batch["index"].tolist(), lengths, strict=True)):
        if repeated is not None and repeated[row]:
            continue
        own = [None if head == IGNORED else head for head in heads[row][1 : length + 1]]
        if bad := [head for head in own if head and not 0 < head <= length]:
            problem = f"sentence {index} has {length} words, but a head is {bad[0]}"
            raise ValueError(f"{problem}. Mask the scores of the padding with word_mask")
        found = {}
        for key, rows in ids.items():
            try:
                found[key] = [labels[key][id] for id in rows[row][1 : length + 1]]
            except KeyError as error:
                raise ValueError(
                    f"sentence {index}: no label of {key} has the id {error}"
                ) from None
        parses.append(Parse(index, own, found.pop("rels")))
        parses[-1].tags = found
    return parses
