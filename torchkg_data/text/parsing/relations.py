"""Finds the labels behind a batch's relation ids, which scoring without subtypes needs.

A batch holds only tensors under fixed keys. So its `rels` tensor carries the collator's relations
as an attribute. A copy to another process or device loses the attribute. The relations are then
still known if all the collators of this process have had the same ones.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

_ATTRIBUTE = "relation_ids"
_in_use: list[Mapping[str, int]] = []


def register(rels: Mapping[str, int]) -> None:
    """Note a collator's relations. Two different ones are enough to rule out a guess."""
    if len(_in_use) < 2 and rels not in _in_use:
        _in_use.append(rels)


def attach(ids: Tensor, rels: Mapping[str, int]) -> None:
    setattr(ids, _ATTRIBUTE, rels)


def relations_of(ids: Tensor) -> Mapping[str, int] | None:
    """Return the relations that numbered a batch's `rels`, or None if they are not certain."""
    return getattr(ids, _ATTRIBUTE, _in_use[0] if len(_in_use) == 1 else None)


def without_subtypes(ids: Tensor, rels: Mapping[str, int]) -> Tensor:
    """Give one id to all the relations that are the same up to the first colon."""
    first: dict[str, int] = {}
    merged = {id: first.setdefault(str(rel).partition(":")[0], id) for rel, id in rels.items()}
    distinct, places = torch.unique(ids, return_inverse=True)
    return torch.tensor([merged.get(id, id) for id in distinct.tolist()], device=ids.device)[places]
