"""Looks for signs that tables were misread. Each sign has a module, with a function `check`.

Every route passes through here, so a doubt holds for files and for tables in memory alike.
"""

from torchkg_data.kg.ingest.doubts import (
    dropped_ids,
    false_marks,
    final_dots,
    merged_rows,
    merged_types,
    rival_columns,
    shifted_ids,
    split_marks,
    swapped_columns,
    swapped_ids,
    unknown_header,
    unread_tables,
    unused_ids,
)
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.workspace.base import Workspace

DOUBTS = (
    final_dots.check,
    unknown_header.check,
    rival_columns.check,
    swapped_columns.check,
    swapped_ids.check,
    false_marks.check,
    split_marks.check,
    merged_types.check,
    merged_rows.check,  # This passes over the columns that the three above have explained.
    dropped_ids.check,
    shifted_ids.check,
    unused_ids.check,
    unread_tables.check,
)


def review(draft: Draft, work: Workspace) -> None:
    evidence = Evidence(draft, work)
    for check in DOUBTS:
        check(evidence)
