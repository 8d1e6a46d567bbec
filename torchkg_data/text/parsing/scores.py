"""Computes the attachment scores of a dependency parser."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice, flag
from torchkg_data._runtime.ranks import from_every_rank
from torchkg_data.loading.annotated_batch import AnnotatedBatch
from torchkg_data.text.label_ids import Labels, as_dict
from torchkg_data.text.parsing.batch import IGNORED
from torchkg_data.text.parsing.decoding import checked_predictions
from torchkg_data.text.treebank.tags import TAGS


class AttachmentScores:
    """Sums UAS, LAS and tag accuracies. Unannotated words and `repeated` rows do not count.

    Args:
        punctuation: Count punctuation in UAS and LAS too. False needs the collator's `punct_mask`.
        subtypes: Compare whole relations. With False, `nmod:poss` counts as `nmod`, which is the
            rule of the CoNLL 2018 shared task and of the official UD scorer.
        rels: The collator's relations, for `subtypes=False`. A batch carries them, so they are
            needed only for a dict that was built from a batch, such as `{**batch}`.
    """

    def __init__(
        self, *, punctuation: bool = True, subtypes: bool = True, rels: Labels | None = None
    ) -> None:
        self.punctuation = flag("punctuation", punctuation)
        self._subtypes = flag("subtypes", subtypes)
        self._rels = None if rels is None else dict(as_dict(rels))
        self.reset()

    def reset(self) -> None:
        """Forget all batches."""
        self._counts = [0, 0, 0, 0]  # the right and the counted words for UAS, and then for LAS
        self._tags: dict[str, tuple[int, int]] = {}  # the same two counts for each kind of tag

    def update(
        self,
        batch: Mapping[str, Any],
        arcs: Tensor,
        rels: Tensor | None = None,
        tags: Mapping[str, Tensor] | None = None,
    ) -> "AttachmentScores":
        """Add the predictions for a batch, and return this object.

        Args:
            batch: A `DependencyBatch`.
            arcs: The predicted heads [B, W + 1], laid out like the batch's `arcs`.
            rels: The predicted relation ids [B, W + 1]. Without them, there is no LAS.
            tags: The predicted ids [B, W + 1] of any of the batch's tags, such as `{"upos": ids}`.
        """
        added = {}
        for name, ids in (tags or {}).items():
            gold = batch[choice("a key of tags", name, [own for own in TAGS if own in batch])]
            tagged = gold != IGNORED
            if "repeated" in batch:
                tagged &= ~batch["repeated"][:, None]
            hits, total = self._tags.get(name, (0, 0))
            hits += int(((checked_predictions(name, ids, batch) == gold) & tagged).sum())
            added[name] = hits, total + int(tagged.sum())
        counted = batch["arcs"] != IGNORED
        if "repeated" in batch:
            counted &= ~batch["repeated"][:, None]
        if not self.punctuation:
            if "punct_mask" not in batch:
                raise ValueError("to leave out punctuation, give the collator punct_mask=True")
            counted &= ~batch["punct_mask"]
        right = (checked_predictions("arcs", arcs, batch) == batch["arcs"]) & counted
        masks = [right, counted]
        if rels is not None:
            labelled = counted & (batch["rels"] != IGNORED)
            same = self._same_rels(checked_predictions("rels", rels, batch), batch)
            masks += [right & labelled & same, labelled]
        for at, mask in enumerate(masks):
            self._counts[at] += int(mask.sum())
        self._tags |= added
        return self

    def _same_rels(self, predicted: Tensor, batch: Mapping[str, Any]) -> Tensor:
        gold: Tensor = batch["rels"]
        if self._subtypes:
            return predicted == gold
        notes = batch.notes if isinstance(batch, AnnotatedBatch) else {}
        if (rels := self._rels or notes.get("rels")) is None:
            raise ValueError(
                "subtypes=False needs the labels of the batch's relation ids. Give "
                "AttachmentScores the collator's relations, as rels=collate.rels"
            )
        return _without_subtypes(predicted, rels) == _without_subtypes(gold, rels)

    def compute(self, *, all_ranks: bool = True) -> dict[str, float]:
        """Return `uas`, `las`, and each accuracy under its tag's name, such as `upos`.

        With `all_ranks`, every rank of a process group must call it.
        """
        own = {"uas": self._counts[:2], "las": self._counts[2:], **self._tags}
        parts, figures = from_every_rank(own) if all_ranks else [own], dict[str, float]()
        for name in dict.fromkeys(name for part in parts for name in part):
            right, counted = map(
                sum, zip(*(part[name] for part in parts if name in part), strict=True)
            )
            figures |= {name: right / counted} if counted else {}
        if not figures:
            raise ValueError("there is no annotated word to score")
        return figures


def _without_subtypes(ids: Tensor, rels: Mapping[str, int]) -> Tensor:
    """Give one id to all the relations that are the same up to the first colon."""
    first: dict[str, int] = {}
    merged = {id: first.setdefault(str(rel).partition(":")[0], id) for rel, id in rels.items()}
    distinct, places = torch.unique(ids, return_inverse=True)
    return torch.tensor([merged.get(id, id) for id in distinct.tolist()], device=ids.device)[places]
