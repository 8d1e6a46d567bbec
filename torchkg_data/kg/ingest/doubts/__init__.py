"""Refuses tables that show signs of being misread. Each sign has a module, with a function `check`.

Every route passes through here, so a doubt holds for files and for tables in memory alike.
"""

from torchkg_data.errors import Advice, advising
from torchkg_data.kg.ingest.doubts import (
    dropped_ids,
    false_marks,
    final_dots,
    id_spaces,
    lost_relations,
    merged_rows,
    merged_types,
    rival_columns,
    shifted_ids,
    swapped_columns,
    unknown_header,
    unread_tables,
    unused_ids,
)
from torchkg_data.kg.ingest.doubts.evidence import Evidence
from torchkg_data.kg.ingest.draft import Draft
from torchkg_data.kg.ingest.workspace.base import Workspace

_USE_LABELS = Advice(
    "KnowledgeGraph.from_labelled takes such options, and keeps ids with {}", ids=True
)
DOUBTS = (
    lost_relations.check,
    final_dots.check,
    unknown_header.check,
    rival_columns.check,
    swapped_columns.check,
    false_marks.check,
    id_spaces.check,
    merged_types.check,
    merged_rows.check,  # The three above know better why two rows differ.
    shifted_ids.check,
    unused_ids.check,
    unread_tables.check,
    dropped_ids.check,  # This one only warns, so it speaks of a graph that the others have passed.
)


def review(draft: Draft, work: Workspace) -> None:
    evidence = Evidence(draft, work)
    # The constructor has no options for the other columns of a table.
    has_others = draft.contents.has_own_ids and evidence.first.left_out
    with advising(*[_USE_LABELS] * bool(has_others)):
        for check in DOUBTS:
            check(evidence)
