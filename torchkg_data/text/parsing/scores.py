"""Computes the attachment scores of a dependency parser."""

import copy
import hashlib
import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from torchkg_data._runtime.arguments import choice, flag
from torchkg_data._runtime.ranks import from_every_rank, process_group_place
from torchkg_data.errors import DataError
from torchkg_data.loading.annotated_batch import AnnotatedBatch
from torchkg_data.text.label_ids import Labels, as_dict
from torchkg_data.text.parsing.batch import IGNORED, NO_MATCH
from torchkg_data.text.parsing.decoding import checked_predictions
from torchkg_data.text.parsing.targets import ReplacingIds, universal_ids, without_subtype
from torchkg_data.text.treebank.tags import TAGS

Key = tuple[str, str]  # This names a number of words, as ("uas", "right") does.
Identity = tuple[int, bytes]  # This is a sentence's index, and a digest of its tree and its words.


class AttachmentScores:
    """Sums UAS and LAS as the official UD scorer does, and the accuracies of tags.

    The gold labels are the file's own, whatever `unknown_rel` or `unknown_tag` put in their place.
    Unannotated words do not count. Neither do the rows that even out the ranks, whether they are
    marked as `repeated` or come from a `DistributedSampler`.

    Args:
        punctuation: Count punctuation in UAS and LAS too. False needs the collator's `punct_mask`.
        subtypes: Compare whole relations. By default `nmod:poss` counts as `nmod`, which is the
            rule of the CoNLL 2018 shared task and of the official UD scorer.
        rels: The collator's relations. A batch carries them, so they are needed only for a dict
            that was built from a batch, such as `{**batch}`.
    """

    def __init__(
        self, *, punctuation: bool = True, subtypes: bool = False, rels: Labels | None = None
    ) -> None:
        self.punctuation = flag("punctuation", punctuation)
        self._subtypes = flag("subtypes", subtypes)
        self._rels = None if rels is None else copy.copy(as_dict(rels))
        self.reset()

    def reset(self) -> None:
        """Forget all batches."""
        self._counts = Counter[Key]()
        # Another library's sampler does not mark its repeats, so its rows are kept by sentence.
        self._sentences: dict[Identity, dict[Key, int]] = {}
        self._unplaced: list[bytes] = []  # The digest of each row whose index is -1.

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
        counted = batch["arcs"] != IGNORED
        if not self.punctuation:
            if "punct_mask" not in batch:
                raise ValueError("to leave out punctuation, give the collator punct_mask=True")
            counted &= ~batch["punct_mask"]
        attached = checked_predictions("arcs", arcs, batch) == batch["arcs"]
        masks = {"uas": (attached, counted)}
        if rels is not None:
            same, labelled = self._compared("rels", rels, batch)
            masks["las"] = attached & same, counted & labelled
        for name, ids in (tags or {}).items():
            choice("a key of tags", name, [own for own in TAGS if own in batch])
            masks[name] = self._compared(name, ids, batch)
        keys = [(name, part) for name in masks for part in ("right", "counted")]
        rows = torch.stack([m.sum(1) for a, b in masks.values() for m in (a & b, b)], 1)
        if "repeated" in batch:
            rows = rows * ~batch["repeated"][:, None]
        elif (process_group_place() or (0, 1))[1] > 1:
            if "index" not in batch:
                raise DataError(
                    "the batch has neither 'index' nor 'repeated', so the rows that even out the "
                    "ranks would count twice. Give the whole batch"
                )
            for sentence, row in zip(_identities(batch), rows.tolist(), strict=True):
                if sentence[0] < 0:
                    self._unplaced.append(sentence[1])
                else:
                    self._sentences.setdefault(sentence, {}).update(zip(keys, row, strict=True))
            rows = rows[batch["index"] < 0]
        self._counts.update(dict(zip(keys, rows.sum(0).tolist(), strict=True)))
        return self

    def _compared(self, key: str, ids: Any, batch: Mapping[str, Any]) -> tuple[Tensor, Tensor]:
        """Return where the prediction is the file's own label, and where the file has a label."""
        predicted, gold = checked_predictions(key, ids, batch), batch[key]
        by_type = key == "rels" and not self._subtypes
        if (marks := batch.get(f"unknown_{key}")) is not None:
            gold = gold.where(marks == IGNORED, marks if by_type else NO_MATCH)
        elif (
            key == "rels"
            and isinstance(rels := self._labels(batch), ReplacingIds)
            and ((gold == rels.unknown) & (batch["arcs"] != IGNORED)).any()
        ):
            raise DataError(
                "the collator replaces unknown relations, and the batch lacks 'unknown_rels', "
                "which tells them from the file's own. Give the whole batch"
            )
        if by_type:
            if (rels := self._labels(batch)) is None:
                raise ValueError(
                    "LAS ignores subtypes, so it needs the labels of the relation ids, which a "
                    "dict that was built from a batch lacks. Give AttachmentScores "
                    "rels=collate.rels, or move batches with batch.to(device)"
                )
            predicted, gold = _without_subtypes(torch.stack([predicted, gold]), rels)
        return (predicted == gold) & (gold >= 0), gold != IGNORED

    def _labels(self, batch: Mapping[str, Any]) -> Mapping[str, int] | None:
        notes = batch.notes if isinstance(batch, AnnotatedBatch) else {}
        return self._rels or notes.get("rels")

    def compute(self, *, all_ranks: bool = True) -> dict[str, float]:
        """Return `uas`, `las`, and each accuracy under its tag's name, such as `upos`.

        With `all_ranks`, every rank of a process group must call it.
        """
        own = self._counts, self._sentences, self._unplaced
        parts, total = from_every_rank(own) if all_ranks else [own], Counter[Key]()
        _refuse_unplaced_repeats([rows for *_, rows in parts])
        # A repeat has a higher rank than its original, as a rule.
        once = {key: counts for _, kept, _ in reversed(parts) for key, counts in kept.items()}
        for counts in (*(counts for counts, *_ in parts), *once.values()):
            total.update(counts)
        names = [name for (name, part), words in total.items() if part == "counted" and words]
        if not names:
            raise ValueError("there is no annotated word to score")
        return {name: total[name, "right"] / total[name, "counted"] for name in names}


def _refuse_unplaced_repeats(ranks: list[list[bytes]]) -> None:
    """A `DistributedSampler` evens out the ranks by ending one with an earlier rank's first row."""
    if len(set(map(len, ranks))) == 1 and any(
        earlier and earlier[0] == later[-1] for earlier, later in itertools.combinations(ranks, 2)
    ):
        raise DataError(
            "a sentence seems to be repeated to even out the ranks, but its index is -1, so it "
            "may also be in the data twice. Give the sampler Treebank(sentences)"
        )


def _identities(batch: Mapping[str, Any]) -> list[Identity]:
    """Identify each row. Its index is not enough, if each rank has its own bank."""
    columns = [arcs := batch["arcs"]]
    if "input_ids" in batch and "word_starts" in batch:
        rows = batch.get("word_rows", torch.arange(len(arcs), device=arcs.device)[:, None])
        columns.append(batch["input_ids"][rows, batch["word_starts"]].to(arcs.device))
    tables = torch.stack(columns, 2).cpu().numpy()
    digests = (hashlib.sha256(own[own[:, 0] != IGNORED].tobytes()).digest() for own in tables)
    return list(zip(batch["index"].tolist(), digests, strict=True))


def _without_subtypes(ids: Tensor, rels: Mapping[str, int]) -> Tensor:
    """Give one id to all the relations that are the same up to the first colon."""
    universal = universal_ids(rels)
    merged = {id: universal[without_subtype(rel)] for rel, id in rels.items()}
    distinct, places = torch.unique(ids, return_inverse=True)
    return ids.new_tensor([merged.get(id, id) for id in distinct.tolist()])[places]
