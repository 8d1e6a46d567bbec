"""Decodes TF-Ranking's ExampleListWithContext, into the context's columns and [B, L, ...]."""

from typing import Any, NamedTuple

import numpy as np
import torch

from torchkg_data.tfrecord.ragged import Ragged
from torchkg_data.tfrecord.reading.faults import Finding, Unfit, findings_of
from torchkg_data.tfrecord.reading.features import FeatureDecoder
from torchkg_data.tfrecord.schema import Schema

MASK = "list_mask"
_NO_LIST = "the record is not a well-formed ExampleListWithContext, so it takes no example_schema"


class Lists(NamedTuple):
    example_schema: Schema
    size: int | None  # None pads each batch to its longest list.


def batch_of_lists(
    lists: Any, context: FeatureDecoder, examples: FeatureDecoder, size: int
) -> dict[str, Any]:
    """Return the batch of a finished job of `prepare_lists`, or raise `Unfit`."""
    lengths, *jobs = lists.parts()
    findings = [Finding(row, _NO_LIST) for row in np.flatnonzero(lengths < 0).tolist()]
    batch: dict[str, Any] = {}
    for decoder, job in zip((context, examples), jobs, strict=True):
        for row, fault, number, found in findings_of(job):
            row, at = divmod(row, size) if decoder is examples else (row, None)
            place = "the context" if at is None else f"example {at}"
            cause = f"in {place}, {decoder.cause(fault, number, found)}"
            findings.append(Finding(row, _NO_LIST if number < 0 else cause))
        if findings:
            continue
        decoder.warn_of_cuts(job.cuts())
        columns = job.batch()
        if decoder is examples:
            columns = {name: _by_list(own, len(lengths), size) for name, own in columns.items()}
        batch |= columns
    if findings:
        raise Unfit(sorted(findings, key=lambda finding: finding.row))
    return batch | {MASK: torch.from_numpy(np.arange(size) < lengths[:, None])}


def _by_list(column: Any, lists: int, size: int) -> Any:
    if isinstance(column, Ragged):
        return Ragged(column, torch.arange(lists + 1, device="cpu") * size)
    return column.reshape(lists, size, *column.shape[1:])
